"""`ratiokit intervals`."""

from pathlib import Path

from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, RatioFitting, Reading, Sampling
from ratiokit._cli.width import Width
from ratiokit._core import Array, InputError
from ratiokit._shift.conformal import intervals_around
from ratiokit._shift.weights import WeightOptions
from ratiokit._tables import Table
from ratiokit._tables.outcome import complete


def intervals(
    labelled: Path,
    target: Path,
    /,
    *,
    response: str,
    prediction: str,
    alpha: float = 0.1,
    prefix: str = "",
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    fitting: RatioFitting = RatioFitting(),
    reading: Reading = Reading(),
) -> None:
    """Put intervals around logged predictions that hold most of a target's responses.

    Parameters
    ----------
    labelled
        Rows with a response and a prediction, which the model was not trained on.
    target
        Rows with a prediction, which --output writes with their intervals.
    response
        The column of true numbers.
    prediction
        The column of predicted numbers, in both files.
    alpha
        The share of responses that may be missed.
    prefix
        What stands before low and high in the names of the columns that --output adds.
    """
    job = Job([labelled, target], reading, outputs, width=Width(fitting))
    response, prediction = job.name("--response", response), job.name("--prediction", prediction)
    if prediction == response:
        raise InputError("--prediction and --response must name different columns.")
    known, wanted = (file.table for file in job.files)
    y = _numbers(known, response, "response")
    predictions = _numbers(known, prediction, "prediction"), _numbers(wanted, prediction, "prediction")
    job.add_columns(job.files[1], [f"{prefix}low", f"{prefix}high"], "--prefix")
    tables, arguments = job.inputs(fitting)
    X, X_target = job.sampled(tables, sampling)
    n_jobs, progress = arguments.pop("n_jobs"), arguments.pop("progress")
    result = intervals_around(predictions, X, y, X_target, alpha, WeightOptions(**arguments), n_jobs, progress)
    job.deliver(result, [result.low, result.high])


def _numbers(table: Table, name: str, option: str) -> Array:
    column = complete(table, name, option)
    if column.kind != "number":
        raise InputError(f"{option}={name} holds classes in {table.role}, and intervals need numbers.")
    return column.values.astype(float)
