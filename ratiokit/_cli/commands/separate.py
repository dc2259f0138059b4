"""`ratiokit separate`."""

from pathlib import Path

from ratiokit._cli.job import Job
from ratiokit._cli.options import Fitting, Outputs, Reading
from ratiokit._cli.width import Width
from ratiokit._dependence.structure import MAX_SOURCES, separate_sources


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
        A table with up to 20 columns of numbers.
    prefix
        What stands before 1, 2 and so on in the names of the columns that --output adds.
    """
    job = Job([file], reading, outputs, width=Width(fitting, MAX_SOURCES, only_numbers=True))
    job.add_columns(job.files[0], [f"{prefix}{k + 1}" for k in range(MAX_SOURCES)], "--prefix")
    (mixed,), arguments = job.inputs(fitting)
    result = separate_sources(mixed, **arguments)
    job.deliver(result, result.sources.T)
