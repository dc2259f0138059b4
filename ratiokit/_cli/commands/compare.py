"""`ratiokit compare`."""

import warnings
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from cyclopts import Parameter

from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, RatioFitting, Reading, Sampling
from ratiokit._cli.width import Width
from ratiokit._compare.two_sample import (
    Batches,
    Gate,
    TwoSampleTest,
    Untested,
    broken_columns,
    compare_batches,
    decisive_tests,
)
from ratiokit._core import InputError, check_number
from ratiokit._display import design_facts, listing
from ratiokit._tables import Encoding, Table
from ratiokit._tables.thinning import FEW_CELLS, MANY_CELLS, in_memory

# Left to Cyclopts, the word None, as from a script's unset variable, would turn a gate off.
Threshold = Annotated[float | None, Parameter(converter=lambda _, tokens: float(tokens[0].value))]


def compare(
    a: Path,
    b: Path,
    /,
    *,
    fail_below: Threshold = None,
    fail_above: Threshold = None,
    by: str | None = None,
    n_resamples: int | None = None,
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    fitting: RatioFitting = RatioFitting(),
    reading: Reading = Reading(),
) -> int:
    """Test whether two tables differ, by how much, and in which columns.

    --output gets a row for each column, or with --by for each batch. With either --fail flag, a column of A that
    is missing from B, or has changed kind, fails the gate too, unless --exclude or --columns leaves it out.

    Parameters
    ----------
    a
        The reference.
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
    """
    gate = Gate(
        None if fail_below is None else check_number("--fail-below", fail_below, 0, 1, "()"),
        None if fail_above is None else check_number("--fail-above", fail_above, 0, 1, "[)"),
    )
    job = Job([a, b], reading, outputs, width=Width(fitting), in_parts=True)
    tables, arguments = job.inputs(fitting)
    reference, new = job.sampled(tables, sampling)
    design = [*reference.design.roles, *new.design.roles]
    batch = None if by is None else job.name("--by", by, file=1)
    watched = set(arguments["columns"] or reference.columns) - {*arguments["exclude"], *design, batch}
    broken = broken_columns(reference, new, watched) if gate.is_set else {}
    arguments = _leaving_out(broken, arguments)
    reference, new = in_memory(reference, FEW_CELLS), in_memory(new, FEW_CELLS if batch is None else MANY_CELLS)
    found: Untested | TwoSampleTest | Batches
    if broken and not _has_test(reference, new, arguments, [*design, batch]):
        found, drift = Untested(len(reference), len(new), {}, {}), False
        table = pd.DataFrame({"column": list(broken), "effect_size": np.nan, "pvalue": np.nan})
    elif batch is None:
        (found,), _ = decisive_tests(reference, [new], gate, n_resamples, arguments)
        drift = gate.trips(found.pvalue, found.effect_size)
        table = found._table().set_axis(["column", "effect_size", "pvalue"], axis=1)
    else:
        found = compare_batches(reference, new, batch, gate, n_resamples, arguments)
        drift, table = found.batches.drift.any(), found.batches
    facts = {"Tables": f"a is {a}, b is {b}"}  # as the legends call them
    facts |= design_facts({"a": reference, "b": new}) if batch else {}
    if not gate.is_set:
        job.deliver(found, table, facts=facts)
        return 0
    found = replace(found, left_out=found.left_out | {name: why for name, why in broken.items() if name in new.columns})
    view, failed = found._view(), bool(drift or broken)
    if broken:
        changes = listing([f"{name} ({why})" for name, why in broken.items()], 6)
        explanation = f"In {b}, these are not as in {a}: {changes}. If that is meant, pass --exclude."
        rest = f" Of the other columns: {view.headline}." * bool(found.columns)
        view = replace(view, headline="a column is missing or has changed kind", explanation=explanation + rest)
    job.deliver(
        found,
        table,
        view=replace(view, tone="bad") if failed else view,
        facts={"Gate": f"{'failed' if failed else 'passed'} (drift is {gate})", **facts},
        keys={"failed": failed, "broken_columns": broken},
    )
    return int(failed)


def _leaving_out(broken: Collection[Hashable], arguments: dict[str, Any]) -> dict[str, Any]:
    columns = arguments["columns"] and [name for name in arguments["columns"] if name not in broken]
    return arguments | {"columns": columns, "exclude": [*arguments["exclude"], *broken]}


def _has_test(reference: Table, new: Table, arguments: dict[str, Any], reserved: Sequence[Hashable]) -> bool:
    """Whether the columns that are left can be compared. If not, the gate has its answer all the same."""
    options = {name: arguments[name] for name in ("columns", "exclude")}
    with warnings.catch_warnings(action="ignore"), suppress(InputError):
        Encoding.fit([reference, new], **options, reserved=dict.fromkeys(reserved, "reserved"), may_be_constant=True)
        return True
    return False
