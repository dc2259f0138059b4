"""`ratiokit dose`."""

from pathlib import Path

from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, RatioFitting, Reading, Repeated, Sampling
from ratiokit._cli.width import Width
from ratiokit._shift.effects import dose_response


def dose(
    table: Path,
    /,
    *,
    dose: str,
    outcome: str,
    at: Repeated[float] = (),
    positive: str | None = None,
    weight_name: str = "weight",
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    fitting: RatioFitting = RatioFitting(),
    reading: Reading = Reading(),
) -> None:
    """Estimate an outcome's mean had every row got each dose of a treatment.

    Parameters
    ----------
    table
        The rows. Its other columns are adjusted for, so exclude any that the dose changed.
    dose
        The column of amounts.
    outcome
        The column of numbers, or of two answers, that the dose may have changed.
    at
        A dose to estimate at. Repeat for several. By default 21, over those that the data can speak for.
    positive
        The outcome's answer whose share is wanted. By default true or 1, or the label that the other negates.
    weight_name
        The name of the column that --output adds: weights under which the dose is independent of the columns.
    """
    job = Job([table], reading, outputs, width=Width(fitting))
    job.add_columns(job.files[0], [weight_name], "--weight-name")
    dose, outcome = job.name("--dose", dose), job.name("--outcome", outcome)
    tables, arguments = job.inputs(fitting)
    (rows,) = job.sampled(tables, sampling)
    result = dose_response(rows, dose, outcome, at=at or None, positive=positive, **arguments)
    job.deliver(result, [result.weights])
