"""`logged_score`: a model's logged outputs, in whatever form Python holds them."""

from typing import Any

import numpy as np

from ratiokit._core import InputError, Seed, warn
from ratiokit._ratios.methods import Components, Method
from ratiokit._shift.labels import read_probabilities
from ratiokit._tables import Names, Table, TableLike
from ratiokit._tables.column import label
from ratiokit._tables.response import read_response, response_column
from .inputs import Shift
from .logged import Logged
from .response import Response
from .score import TargetScore
from .scoring import Recorded, Scoring

_ROLES = "predictions", "target_predictions"
_FEW_CODES = 20  # more whole numbers are seldom classes


def logged_score(
    X: TableLike,
    y: Any,
    predictions: Any,
    X_target: TableLike,
    target_predictions: Any = None,
    *,
    scoring: Scoring = None,
    positive: Any = None,
    shift: Shift = "covariate",
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> TargetScore:
    """Estimate a model's score on a target, as `target_score` does, from its outputs alone.

    Parameters
    ----------
    X, y : table, and one response for each of its rows
        Labelled rows that the model was not trained on: the ratio's denominator. Text, flags and two values are
        classes. Other whole numbers are classes if `scoring`, `shift` or a table of probabilities says so.
    predictions : column or table
        For each row of `X`: a number, a label, or the positive class's probability or score. Or a column of
        probabilities for each class, in sorted order or named after it.
    X_target : table
        The target's inputs: the ratio's numerator.
    target_predictions : column or table, optional
        The same for the target. Without them, the estimate is the plain weighted score, which is noisier.
    scoring : str or scorer, optional
        By default R² for numbers, AUC for the probabilities or scores of two classes, and otherwise accuracy.
        Your own scorer is given the encoded columns, and classes as 0, 1, 2 and so on.
    positive : optional
        The positive one of two classes. By default the later in order, such as 1, True or "yes".
    shift, method, n_components, columns, exclude, random_state, n_jobs
        As for `target_score`.

    Examples
    --------
    >>> from ratiokit import datasets, logged_score
    >>> X_target, X, _ = datasets.make_gaussian_shift(1000, 1000, mean=0.0, spread=0.5)
    >>> found = logged_score(X, X**2, X, X_target, X_target, scoring="neg_mean_absolute_error")
    >>> round(found.source_score, 1), round(found.estimate, 1)
    (-1.2, -0.4)
    """
    tables = Table.read(X, "X"), Table.read(X_target, "X_target")
    given = [predictions] if target_predictions is None else [predictions, target_predictions]
    outputs = [Table.read(each, role, min_rows=0) for each, role in zip(given, _ROLES, strict=False)]
    for own, table in zip(outputs, tables, strict=False):
        if len(own) != len(table):
            raise InputError(
                f"{own.role} has {len(own):,} row(s), and needs one for each of the {len(table):,} of {table.role}."
            )
    if len(outputs[0].columns) != len(outputs[-1].columns):
        raise InputError("predictions and target_predictions must have the same number of columns.")
    positive = None if positive is None else label(positive)
    if len(outputs[0].columns) > 1:
        logged = _of_probabilities(y, outputs, scoring, positive)
    else:
        logged = _of_columns(y, outputs, scoring, positive, coded=shift == "label")
    options: dict[str, Any] = {"method": method, "n_components": n_components, "columns": columns, "exclude": exclude}
    return logged.score(*tables, shift=shift, **options, random_state=random_state, n_jobs=n_jobs)


def _labelled(y: Any, n_rows: int) -> Table:
    return Table({"y": response_column(y, n_rows)}, n_rows, "X")


def _of_columns(y: Any, outputs: list[Table], scoring: Scoring, positive: str | None, *, coded: bool) -> Logged:
    """As the columns of the command's two files."""
    tables = [_labelled(y, len(outputs[0])), Table({}, len(outputs[-1]), "X_target")]
    for table, own in zip(tables, outputs, strict=False):
        (table.columns["predictions"],) = own.columns.values()
    logged = Logged.read(tables, "y", "predictions", scoring, positive, coded=coded)
    if logged.kind == "numbers" and not isinstance(scoring, str):
        values = np.union1d(logged.truth.y, logged.on_source.outputs["predict"])
        if len(values) <= _FEW_CODES and (values % 1 == 0).all():
            warn("y and the predictions are read as numbers. If they are classes, pass scoring='accuracy'.")
    return logged


def _of_probabilities(y: Any, outputs: list[Table], scoring: Scoring, positive: str | None) -> Logged:
    truth = Response.read(_labelled(y, len(outputs[0])), "y", scoring, positive, coded=True)
    if truth.classes is None:
        raise InputError("predictions has several columns, as classes' probabilities do, but y is read as a number.")
    classes, places = np.unique(read_response(y, len(truth.y), numeric=False), return_inverse=True)
    order = places[np.unique(truth.y, return_index=True)[1]]  # of the user's columns, for the response's codes
    records: list[Recorded] = []
    for own in outputs:
        chances = read_probabilities(own, classes.tolist(), own.role)[0][:, order]
        records.append(
            Recorded({"predict": chances.argmax(axis=1), "predict_proba": chances}, np.arange(len(order)), None)
        )
    scoring = scoring or ("roc_auc" if len(order) == 2 else "accuracy")
    return Logged(truth, "probabilities", records[0], records[1] if len(records) > 1 else None, scoring)
