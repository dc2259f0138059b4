"""`ratiokit match`."""

from pathlib import Path

from ratiokit._cli.job import Job
from ratiokit._cli.options import Fitting, Outputs, Reading
from ratiokit._dependence.structure import match_objects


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
        A table of 10 to 500 rows.
    b
        A table of as many rows.
    match_name
        The name of the column that --output adds.
    """
    job = Job([a, b], reading, outputs)
    job.add_columns(job.files[0], [match_name], "--match-name")
    (first, second), arguments = job.inputs(fitting, shared=False)
    result = match_objects(first, second, **arguments)
    job.deliver(result, [result.matching])
