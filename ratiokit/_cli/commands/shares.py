"""`ratiokit shares`."""

from pathlib import Path

from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, RatioFitting, Reading, Sampling
from ratiokit._cli.width import Width
from ratiokit._shift.shares import class_shares


def shares(
    labelled: Path,
    target: Path,
    /,
    *,
    response: str,
    weight_name: str = "weight",
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    fitting: RatioFitting = RatioFitting(),
    reading: Reading = Reading(),
) -> None:
    """Estimate each class's share of an unlabelled target, where only the shares have changed.

    Parameters
    ----------
    labelled
        Rows with a class, which --output writes with weights that give them the target's shares.
    target
        Rows of the population of interest. The columns may be raw, or a model's logged outputs.
    response
        The column of classes: text, booleans or whole numbers.
    weight_name
        The name of the column that --output adds.
    """
    job = Job([labelled, target], reading, outputs, width=Width(fitting))
    y = job.classes(response)
    job.add_columns(job.files[0], [weight_name], "--weight-name")
    tables, arguments = job.inputs(fitting)
    X, X_target = job.sampled(tables, sampling)
    found = class_shares(X, y, X_target, **arguments)
    job.deliver(found, [found.weights])
