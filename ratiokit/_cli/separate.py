"""`ratiokit separate`."""

from pathlib import Path

from .._dependence.lica import MAX_SOURCES
from .._dependence.sources import separate_sources
from .options import Fitting, Outputs, Reading
from .reading import read_all
from .writing import check_new_columns, check_outputs, deliver


def separate(
    file: Path,
    /,
    *,
    prefix: str = "source_",
    outputs: Outputs = Outputs(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> None:
    """Recover the independent signals that were mixed into a table's columns.

    Parameters
    ----------
    file
        A table with up to 20 columns of numbers: CSV, TSV or Parquet.
    prefix
        What stands before 1, 2 and so on in the names of the columns that --output adds.
    """
    check_outputs(outputs, [file])
    (mixed,) = read_all([file], reading)
    added = [f"{prefix}{k + 1}" for k in range(MAX_SOURCES)]
    if outputs.output:
        check_new_columns(mixed, added, "Name the new ones with --prefix.")
    found = separate_sources(mixed.table, **fitting.arguments(mixed.table))
    deliver(outputs, found._view(), found.to_dict, mixed, dict(zip(added, found.sources.T, strict=False)))
