"""`ratiokit cause`."""

from pathlib import Path

from .._dependence.causal import causal_direction
from .independence import chosen
from .options import Reading, Reports
from .reading import read_all
from .writing import check_outputs, deliver


def cause(
    file: Path,
    /,
    *,
    x: str,
    y: str,
    random_state: int = 0,
    n_jobs: int | None = None,
    outputs: Reports = Reports(),
    reading: Reading = Reading(),
) -> None:
    """Judge which of two columns causes the other, assuming additive noise and no common cause.

    Parameters
    ----------
    file
        A table of independent rows: CSV, TSV or Parquet.
    x
        A column of numbers without gaps.
    y
        Another.
    random_state
        The seed of every random choice.
    n_jobs
        Threads. By default, every core.
    """
    check_outputs(outputs, [file])
    table = read_all([file], reading)[0].table
    first, second = chosen(table, (x,), "--x"), chosen(table, (y,), "--y")
    if first.columns.keys() == second.columns.keys():
        raise ValueError(f"--x and --y both name {x!r}. Name two columns.")
    found = causal_direction(first, second, random_state=random_state, n_jobs=n_jobs)
    deliver(outputs, found._view(), found.to_dict)
