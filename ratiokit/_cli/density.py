"""`ratiokit density`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from .._conditional.density import conditional_density
from .._conditional.judging import MIN_ROWS, Judgement
from .._core.checks import generator
from .._display.view import number
from .labelled import inputs
from .options import Fitting, Outputs, Reading, Repeated, name
from .reading import read, read_all
from .writing import check_new_columns, check_outputs, deliver

_QUANTILES = ("0.05,0.5,0.95",)
_MAX_QUANTILES = 99


def density(
    file: Path,
    /,
    *,
    response: str,
    new: Path | None = None,
    quantiles: Repeated = (),
    prefix: str = "quantile_",
    outputs: Outputs = Outputs(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> None:
    """Estimate the whole distribution of a response given the other columns, and judge it on held-out rows.

    --output gets the table's rows, or those of --new, with a further column for each quantile.

    Parameters
    ----------
    file
        The table: CSV, TSV or Parquet.
    response
        The column of numbers to explain.
    new
        Rows to give quantiles for, in --output or --json. They need no response.
    quantiles
        Levels between 0 and 1, separated by commas. By default 0.05,0.5,0.95.
    prefix
        What stands before each level in the names of the columns that --output adds.
    """
    check_outputs(outputs, [file, new])
    levels = _levels(quantiles or _QUANTILES)
    has_rows = bool(outputs.output or (new and outputs.json))
    if (new or quantiles) and not has_rows:
        raise ValueError("Quantiles need somewhere to go: pass --output FILE, or --new FILE with --json.")
    (known,) = read_all([file], reading)
    written = read(new, reading, like=known) if new else known
    added = [f"{prefix}{level}" for level in levels]
    if outputs.output:
        check_new_columns(written, added, "Name the new ones with --prefix.")
    response = name(response, known.table)
    column = known.table.column(response, "--response")
    if len(known.table) < MIN_ROWS:
        raise ValueError(f"{file} has {len(known.table)} row(s), and at least {MIN_ROWS} are needed.")

    (X,), arguments = inputs([known.table], [response], fitting)
    found = conditional_density(X, replace(X, columns={response: column}), **arguments)
    values = found.quantile(written.table, levels).T if has_rows else np.empty((0, 0))
    arguments["columns"] = list(found.columns)  # so that the refits neither screen nor warn again
    refit = partial(conditional_density, **arguments)
    numbers = column.as_kind("number")
    assert numbers is not None  # or the fit would have refused it
    judged = Judgement.of(refit, X, numbers.values.astype(float), generator(fitting.random_state))

    view, scores = found._view(), (judged.logs.mean(), judged.baseline_logs.mean())
    view = replace(
        view,
        headline=f"90% intervals cover {judged.coverage(np.array([0.9]))[0]:.1%} of held-out rows",
        explanation=f"The log-likelihood of those {len(judged.logs):,} rows is {number(scores[0])} a row. "
        f"A normal density that ignores the inputs gets {number(scores[1])}; higher is better.",
        facts={"Response": response, **view.facts},
        sections=[view.sections[0], judged.section(), *view.sections[1:]],
    )
    data = found.to_dict() | {
        "log_likelihood": scores[0],
        "baseline_log_likelihood": scores[1],
        "n_held_out": len(judged.logs),
        "coverage": judged.table(),
    }
    if new:
        data["quantiles"] = dict(zip(levels, values, strict=True))
    deliver(outputs, view, lambda: data, written, dict(zip(added, values, strict=False)))


def _levels(typed: tuple[str, ...]) -> list[float]:
    levels = np.unique(pd.to_numeric(",".join(typed).split(","), errors="coerce"))
    if not ((levels > 0) & (levels < 1)).all():
        raise ValueError(
            f"--quantiles must be numbers strictly between 0 and 1, as in 0.1,0.9, not {','.join(typed)!r}."
        )
    if len(levels) > _MAX_QUANTILES:
        raise ValueError(f"--quantiles has {len(levels):,} levels, and the limit is {_MAX_QUANTILES}.")
    return levels.tolist()
