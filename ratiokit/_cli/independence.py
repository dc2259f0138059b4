"""`ratiokit independence`."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from .._dependence.independence import independence_test
from .._display.view import listing
from .._tables.table import Table
from .options import Outputs, Reading, Repeated, names
from .reading import read_all
from .writing import check_outputs, deliver


def independence(
    file: Path,
    /,
    *,
    x: Repeated,
    y: Repeated,
    n_resamples: int = 999,
    random_state: int = 0,
    n_jobs: int | None = None,
    outputs: Outputs = Outputs(),
    reading: Reading = Reading(),
) -> None:
    """Test whether two columns, or two groups of columns, depend on each other in any way.

    --output gets the result as a table of one row.

    Parameters
    ----------
    file
        A table of independent rows: CSV, TSV or Parquet.
    x
        The columns of one side. Repeat the flag, or separate names with commas.
    y
        The columns of the other side.
    n_resamples
        Permutations. The least p-value is one over their number plus one.
    random_state
        The seed of every random choice.
    n_jobs
        Threads. By default, every core.
    """
    check_outputs(outputs, [file])
    table = read_all([file], reading)[0].table
    first, second = chosen(table, x, "--x"), chosen(table, y, "--y")
    if shared := [name for name in first.columns if name in second.columns]:
        raise ValueError(f"--x and --y both name {shared[0]!r}. A column always depends on itself.")
    found = independence_test(
        first, second, n_resamples=n_resamples, random_state=random_state, n_jobs=n_jobs
    )
    view = found._view()
    sides = {"x": listing(list(map(str, first.columns))), "y": listing(list(map(str, second.columns)))}
    deliver(
        outputs, replace(view, facts={**sides, **view.facts}), found.to_dict, pd.DataFrame([found.to_dict()])
    )


def chosen(table: Table, typed: tuple[str, ...], flag: str) -> Table:
    """The columns that a flag names, as a table of their own."""
    return replace(table, columns={name: table.column(name, flag) for name in names(typed, table)})
