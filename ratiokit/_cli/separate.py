"""`ratiokit separate`."""

from pathlib import Path

from .._dependence.lica import MAX_SOURCES
from .._dependence.sources import separate_sources
from .job import Job
from .options import Fitting, Outputs, Reading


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
    job = Job([file], reading, outputs)
    job.add_columns(job.files[0], [f"{prefix}{k + 1}" for k in range(MAX_SOURCES)], "--prefix")
    (mixed,), arguments = job.inputs(fitting)
    found = separate_sources(mixed, **arguments)
    job.deliver(found, found.sources.T)
