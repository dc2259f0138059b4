"""`ratiokit match`."""

from pathlib import Path

from .._dependence.matching import match_objects
from .options import Fitting, Outputs, Reading
from .reading import read_all
from .writing import check_new_columns, check_outputs, deliver


def match(
    a: Path,
    b: Path,
    /,
    *,
    match_name: str = "match",
    outputs: Outputs = Outputs(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> None:
    """Pair the rows of two tables that have no column in common, by their shapes alone.

    --output gets the rows of A, each with the position of its partner among the rows of B, counted from 0.

    Parameters
    ----------
    a
        A table of 10 to 500 rows: CSV, TSV or Parquet.
    b
        A table of as many rows.
    match_name
        The name of the column that --output adds.
    """
    check_outputs(outputs, [a, b])
    if not match_name.strip():
        raise ValueError("--match-name must not be empty.")
    first, second = read_all([a, b], reading)
    if outputs.output:
        check_new_columns(first, [match_name], "Name the new one with --match-name.")
    found = match_objects(first.table, second.table, **fitting.arguments(first.table, second.table))
    deliver(outputs, found._view(), found.to_dict, first, {match_name: found.matching})
