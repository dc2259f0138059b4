"""`ratiokit adapt`."""

from dataclasses import replace
from pathlib import Path

from ratiokit._cli.job import Job
from ratiokit._cli.models import ModelName, named_model
from ratiokit._cli.options import Outputs, RatioFitting, Reading, Sampling
from ratiokit._cli.width import Width
from ratiokit._core import InputError
from ratiokit._shift.scores import adapt as adapt_model
from ratiokit._shift.scores import scored_outcome
from ratiokit._tables.outcome import complete


def adapt(
    train: Path,
    target: Path,
    /,
    *,
    response: str,
    model: ModelName = "linear",
    scoring: str | None = None,
    positive: str | None = None,
    cv: int = 5,
    prediction_name: str = "prediction",
    probabilities: bool = False,
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    fitting: RatioFitting = RatioFitting(),
    reading: Reading = Reading(),
) -> None:
    """Fit a model for a target population of which only the inputs are known.

    Parameters
    ----------
    train
        The labelled table.
    target
        The rows to predict, which --output writes with their predictions.
    response
        The column to predict. Text, or two values, are classes. For coded classes, add --categories.
    model
        Ridge or logistic regression, the same on a Gaussian kernel basis, a random forest, or boosted trees.
    scoring
        A scikit-learn scorer's name. By default r2, or accuracy for classes.
    positive
        The class that f1, precision and recall are about. By default true or 1, or the label that the other negates.
    cv
        The number of folds.
    prediction_name
        The name of the column that --output adds.
    probabilities
        Also write each class's probability to --output.
    """
    job = Job([train, target], reading, outputs, width=Width(fitting))
    labelled = job.files[0].table
    response = job.name("--response", response)
    truth = scored_outcome(complete(labelled, response, "response"), response, scoring, positive)
    if probabilities and not (outputs.output and truth.names):
        raise InputError("--probabilities needs --output, and a response of classes.")
    probability_names = [f"{prediction_name}_{name}" for name in truth.names if probabilities]
    job.add_columns(job.files[1], [prediction_name, *probability_names], "--prediction-name")

    tables, arguments = job.inputs(fitting)
    X, X_target = job.sampled(tables, sampling)
    estimator, grid = named_model(model, truth.classes is not None, len(X), fitting.random_state)
    result = adapt_model(estimator, X, truth.values, X_target, param_grid=grid, scoring=scoring, cv=cv, **arguments)
    result = replace(result, positive=truth.positive)
    rows = [result.predict(X_target)] if outputs.output else []
    if rows and truth.classes is not None:
        rows[0] = truth.classes[rows[0]]
    if probabilities:
        rows += list(result.predict_proba(X_target).T)
    facts = {"Response": truth.describe(), "Model": model}
    job.deliver(result, rows, facts=facts, keys={"model": model, "classes": truth.names or None})
