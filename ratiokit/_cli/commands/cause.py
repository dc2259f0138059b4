"""`ratiokit cause`."""

from pathlib import Path

from ratiokit._cli.job import Job
from ratiokit._cli.options import Reading, Reports, Running
from ratiokit._dependence.structure import causal_direction


def cause(
    file: Path,
    /,
    *,
    x: str,
    y: str,
    outputs: Reports = Reports(),
    running: Running = Running(),
    reading: Reading = Reading(),
) -> None:
    """Infer which of two columns causes the other, assuming additive noise and no confounder.

    Parameters
    ----------
    file
        A table of independent rows.
    x
        A column of numbers with no missing values.
    y
        Another.
    """
    job = Job([file], reading, outputs)
    job.deliver(causal_direction(*job.sides([x], [y]), **running.arguments))
