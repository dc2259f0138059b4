"""`ratiokit density`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ratiokit._cli.job import Job
from ratiokit._cli.options import Fitting, Outputs, Reading, Repeated, Sampling
from ratiokit._cli.width import Width
from ratiokit._conditional.density import COVERAGE_ROWS, Coverage, conditional_density
from ratiokit._conditional.density.density import MAX_DENSITY_FEATURES
from ratiokit._core import InputError, check_limit
from ratiokit._tables.sampling import observed

_QUANTILES = ("0.05,0.5,0.95",)
_MAX_QUANTILES = 99  # each is a search for a root


def density(
    file: Path,
    /,
    *,
    response: str,
    apply: Path | None = None,
    quantiles: Repeated[str] = (),
    prefix: str = "quantile_",
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> None:
    """Estimate the whole distribution of a response given the other columns, and evaluate it on held-out rows.

    --output gets the table's rows, or those of --apply, with a further column for each quantile.

    Parameters
    ----------
    file
        The table.
    response
        The column of numbers to explain.
    apply
        Give quantiles for this file's rows, in --output or --json. They need no response.
    quantiles
        Levels between 0 and 1, separated by commas. By default 0.05,0.5,0.95.
    prefix
        What stands before each level in the names of the columns that --output adds.
    """
    levels = _levels(quantiles or _QUANTILES)
    has_rows = bool(outputs.output or (apply and outputs.json))
    if (apply or quantiles) and not has_rows:
        raise InputError("Quantiles need somewhere to go: pass --output FILE, or --apply FILE with --json.")
    job = Job([file], reading, outputs, apply, width=Width(fitting, MAX_DENSITY_FEATURES))
    job.add_columns(job.applied, [f"{prefix}{level}" for level in levels], "--prefix")
    (table,) = job.sampled([job.files[0].table], sampling)
    observed(table, COVERAGE_ROWS)
    y = job.files[0].table.select([job.name("--response", response)], None)
    (X,), arguments = job.inputs(fitting)
    X = replace(X, design=table.design)
    result = conditional_density(X, y, **arguments)
    values = result.quantile(job.applied.table, levels).T if has_rows else np.empty((0, 0))
    coverage = Coverage.of(result, X, y, random_state=fitting.random_state, n_jobs=fitting.n_jobs)
    keys = coverage.to_dict() | ({"quantiles": dict(zip(levels, values, strict=True))} if apply else {})
    job.deliver(result, values, view=coverage.view(result._view()), keys=keys)


def _levels(typed: tuple[str, ...]) -> list[float]:
    levels = np.unique(pd.to_numeric(",".join(typed).split(","), errors="coerce"))
    if not ((levels > 0) & (levels < 1)).all():
        raise InputError(
            f"--quantiles must be numbers strictly between 0 and 1, as in 0.1,0.9, not {','.join(typed)!r}."
        )
    check_limit("--quantiles has", len(levels), "levels", _MAX_QUANTILES)
    return levels.tolist()
