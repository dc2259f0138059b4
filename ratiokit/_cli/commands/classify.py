"""`ratiokit classify`."""

from pathlib import Path
from typing import Literal

import numpy as np

from ratiokit._cli.job import Job
from ratiokit._cli.options import Fitting, Outputs, Reading, Sampling
from ratiokit._cli.width import Width
from ratiokit._conditional.classification import classify as fit_classifier
from ratiokit._tables.outcome import labels


def classify(
    train: Path,
    new: Path,
    /,
    *,
    response: str,
    sample_weight: str | None = None,
    class_weight: Literal["balanced"] | None = None,
    prefix: str = "",
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> None:
    """Give new rows a class, and a calibrated probability of each class.

    Parameters
    ----------
    train
        The labelled table.
    new
        The rows to classify, which --output writes with their predictions. Any that have the response are scored.
    response
        The column of classes: text, booleans or whole numbers.
    sample_weight
        The labelled table's column of sampling weights.
    class_weight
        With balanced, fit as if all classes were equally common.
    prefix
        What stands before prediction and probability_CLASS in the names of the columns that --output adds.
    """
    job = Job([train, new], reading, outputs, width=Width(fitting))
    wanted, y = job.files[1], job.classes(response, " Use the density command for a number.")
    added = [f"{prefix}prediction", *(f"{prefix}probability_{each}" for each in np.unique(y))]
    job.add_columns(wanted, added, "--prefix")
    (X, X_new), arguments = job.inputs(fitting)
    (X,) = job.sampled([X], sampling)
    result = fit_classifier(
        X,
        y,
        sample_weight=sample_weight and job.name("--sample-weight", sample_weight),
        class_weight=class_weight,
        **arguments,
    )
    probabilities = result.predict_proba(X_new)
    predictions, facts = result.classes[probabilities.argmax(axis=1)], {}
    accuracy, truth = None, wanted.table.columns.get(y.name)
    if truth is not None and (known := ~truth.missing).any():
        # Compared as text, since a stray label can make one file's numbers the other's categories.
        accuracy = np.mean(labels(truth[known]).astype(str) == predictions[known].astype(str))
        facts["New rows"] = f"{accuracy:.1%} right, of the {known.sum():,} that have the response"
    keys = {"new_accuracy": accuracy, "predictions": predictions, "probabilities": probabilities}
    job.deliver(result, [predictions, *probabilities.T], view=result._view_with(probabilities), facts=facts, keys=keys)
