"""`ratiokit compare`."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from .._compare.drift import Gate, compare_batches, decisive_tests
from .._core.checks import check_number
from .._display.view import View
from .options import Fitting, Outputs, Reading, name
from .reading import read_all
from .writing import check_outputs, deliver


def compare(
    a: Path,
    b: Path,
    /,
    *,
    fail_below: float | None = None,
    fail_above: float | None = None,
    by: str | None = None,
    n_resamples: int | None = None,
    method: str = "auto",
    n_components: int | Literal["auto"] | None = None,
    outputs: Outputs = Outputs(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> int:
    """Test whether two tables differ, by how much, and in which columns.

    --output gets a row for each column, or with --by for each batch.

    Parameters
    ----------
    a
        The reference: CSV, TSV or Parquet.
    b
        The table to compare with it.
    fail_below
        Exit with status 1 if the p-value is below this. With --fail-above, both must hold.
    fail_above
        Exit with status 1 if the effect size, from 0 to 1, is above this.
    by
        Compare each day or batch in this column of B with all of A, correcting for their number.
    n_resamples
        Permutations. By default 999, and more where those are too few to decide.
    method
        The ratio estimator: auto, or a lower-case class name such as ulsif.
    n_components
        Fit the ratio in a subspace of this dimension, or auto to choose it.
    """
    check_outputs(outputs, [a, b])
    gate = Gate(
        None if fail_below is None else check_number("--fail-below", fail_below, 0, 1, "()"),
        None if fail_above is None else check_number("--fail-above", fail_above, 0, 1, "[)"),
    )
    reference, new = (file.table for file in read_all([a, b], reading))
    options: dict[str, Any] = {"method": method, "n_components": n_components}
    options |= fitting.arguments(reference, new)
    if by is None:
        (test,), _ = decisive_tests(reference, [new], gate, n_resamples, options)
        view, data, drift = test._view(), test.to_dict(), gate.trips(test.pvalue, test.effect_size)
        table = test._table().set_axis(["column", "effect_size", "pvalue"], axis=1)
    else:
        trend = compare_batches(reference, new, name(by, new, reference), gate, n_resamples, options)
        view, data, drift, table = trend._view(), trend.to_dict(), trend.batches.drift.any(), trend.batches
    failed = bool(gate.is_set and drift)
    if gate.is_set:
        view, data = _with_verdict(view, gate, failed), data | {"failed": failed}
    deliver(outputs, view, lambda: data, table)
    return int(failed)


def _with_verdict(view: View, gate: Gate, failed: bool) -> View:
    verdict = f"{'failed' if failed else 'passed'} (drift is {gate})"
    return replace(view, facts={"Gate": verdict, **view.facts}, tone="bad" if failed else view.tone)
