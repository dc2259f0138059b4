"""`ratiokit adapt`."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from .._core.types import Array
from .._shift.adapt import adapt as adapt_model
from .._shift.models import ModelName, named_model
from .labelled import Response, inputs
from .options import Fitting, Outputs, Reading, name
from .reading import File, read_all
from .writing import check_new_columns, check_outputs, deliver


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
    method: str = "auto",
    n_components: int | Literal["auto"] | None = None,
    prediction_name: str = "prediction",
    probabilities: bool = False,
    outputs: Outputs = Outputs(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> None:
    """Fit a model for a target population of which only the inputs are known.

    Parameters
    ----------
    train
        The labelled table: CSV, TSV or Parquet.
    target
        The rows to predict, which --output writes with their predictions.
    response
        The column to predict. Text, or two values, are classes. For coded classes, add --categories.
    model
        Ridge or logistic regression, the same on a Gaussian kernel basis, a random forest, or boosted trees.
    scoring
        A scikit-learn scorer's name. By default r2, or accuracy for classes.
    positive
        The class that f1, precision and recall are about. By default, the later of the two in order.
    cv
        The number of folds.
    method
        The ratio estimator: auto, or a lower-case class name such as ulsif.
    n_components
        Fit the ratio in a subspace of this dimension, or auto to choose it.
    prediction_name
        The name of the column that --output adds.
    probabilities
        Also write each class's probability to --output.
    """
    check_outputs(outputs, [train, target])
    if not prediction_name.strip():
        raise ValueError("--prediction-name must not be empty.")
    labelled, wanted = read_all([train, target], reading)
    truth = Response.read(labelled.table, name(response, labelled.table), scoring, positive)
    if probabilities and not (outputs.output and truth.classes):
        raise ValueError("--probabilities needs --output, and a response of classes.")
    chance_names = [f"{prediction_name}_{each}" for each in truth.classes or [] if probabilities]
    if outputs.output:
        check_new_columns(wanted, [prediction_name, *chance_names], "Pass another --prediction-name.")

    (X, X_target), arguments = inputs([labelled.table, wanted.table], [truth.name], fitting)
    estimator, grid = named_model(model, truth.classes is not None, len(X), fitting.random_state)
    found = adapt_model(
        estimator,
        X,
        truth.y,
        X_target,
        param_grid=grid,
        scoring=scoring,
        cv=cv,
        method=method,
        n_components=n_components,
        **arguments,
    )
    added = {}
    if outputs.output:
        added[prediction_name] = found.predict(X_target)
        if truth.classes:
            added[prediction_name] = _labels(labelled, truth)[added[prediction_name]]
        if probabilities:
            added |= zip(chance_names, found.predict_proba(X_target).T, strict=True)
    view = found._view()
    deliver(
        outputs,
        replace(view, facts={"Response": truth.describe(), "Model": model, **view.facts}),
        lambda: found.to_dict() | {"model": model, "classes": truth.classes},
        wanted,
        added,
    )


def _labels(file: File, truth: Response) -> Array:
    """The classes as the file holds them: text, flags or numbers."""
    column = file.table.columns[truth.name]
    rows = np.unique(truth.y, return_index=True)[1]
    return column.values[rows] > 0 if column.kind == "flag" else np.array([column.cell(row) for row in rows])
