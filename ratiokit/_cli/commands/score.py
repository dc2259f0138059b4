"""`ratiokit score`."""

from dataclasses import replace
from pathlib import Path

from ratiokit._cli.job import Job
from ratiokit._cli.options import RatioFitting, Reading, Reports, Sampling
from ratiokit._cli.width import Width
from ratiokit._display import diagnosed
from ratiokit._shift.scores import Logged, Shift
from ratiokit._shift.weights import WeightOptions


def score(
    labelled: Path,
    target: Path,
    /,
    *,
    response: str,
    prediction: str,
    scoring: str | None = None,
    positive: str | None = None,
    shift: Shift = "covariate",
    outputs: Reports = Reports(),
    sampling: Sampling = Sampling(),
    fitting: RatioFitting = RatioFitting(),
    reading: Reading = Reading(),
) -> None:
    """Estimate how well logged predictions do on a target whose responses are unknown.

    Parameters
    ----------
    labelled
        Rows with a response and a prediction, which the model was not trained on.
    target
        Rows of the population of interest. With their predictions too, the estimate is steadier.
    response
        The column of true values. Text, or two values, are classes. For coded classes, add --categories.
    prediction
        The column of predicted numbers or labels, or of the positive class's probabilities or scores.
    scoring
        A scikit-learn scorer's name. By default r2 for numbers, accuracy for labels, and otherwise roc_auc.
    positive
        The positive one of two classes. By default true or 1, or the label that the other negates.
    shift
        What has changed: the inputs (covariate), or only the shares of the classes (label).
    """
    job = Job([labelled, target], reading, outputs, width=Width(fitting))
    response, prediction = job.name("--response", response), job.name("--prediction", prediction)
    tables = [file.table for file in job.files]
    logged = Logged.named(tables, response, prediction, scoring, positive, coded=shift == "label")
    tables, arguments = job.inputs(fitting)
    X, X_target = job.sampled(tables, sampling)
    n_jobs, progress = arguments.pop("n_jobs"), arguments.pop("progress")
    found = diagnosed(logged.score)(X, X_target, shift, WeightOptions(**arguments), n_jobs, progress)
    view, on_target = found._view(), len(logged.records) > 1
    if not on_target:
        note = f"{target} has no predictions in {prediction!r}, so this is the plain weighted score."
        view = replace(view, explanation=f"{note} {view.explanation}")
    facts = {"Response": logged.truth.describe(), "Prediction": f"{prediction}, as {logged.kind}"}
    keys = {"classes": logged.truth.names or None, "prediction_kind": logged.kind, "target_predictions": on_target}
    job.deliver(found, view=view, facts=facts, keys=keys)
