"""`ratiokit explain`."""

from pathlib import Path

from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, RatioFitting, Reading, Sampling
from ratiokit._cli.width import Width
from ratiokit._shift.effects import explain_change


def explain(
    before: Path,
    after: Path,
    /,
    *,
    values: str,
    positive: str | None = None,
    weight_name: str = "weight",
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    fitting: RatioFitting = RatioFitting(),
    reading: Reading = Reading(),
) -> None:
    """Split the change in a column's mean into what the rows' composition explains, and the rest.

    Parameters
    ----------
    before
        The earlier table.
    after
        The later table.
    values
        The column of numbers, or of two answers, whose mean has moved.
    positive
        The answer whose share is wanted. By default true or 1, or the label that the other negates.
    weight_name
        The name of the column that --output adds to the earlier rows: weights for the later composition.
    """
    job = Job([before, after], reading, outputs, width=Width(fitting))
    job.add_columns(job.files[0], [weight_name], "--weight-name")
    values = job.name("--values", values)
    job.use([values])
    tables, arguments = job.inputs(fitting)
    earlier, later = job.sampled(tables, sampling)
    result = explain_change(earlier, later, values, positive=positive, **arguments)
    job.deliver(result, [result.weights])
