"""Labelled source rows and unlabelled target rows, made ready for a user's model."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing as take  # documented as public, despite its name

from ratiokit._core import Array, InputError, check_limit, warn
from ratiokit._shift.outcomes import MAX_CLASSES
from ratiokit._tables import Table, TableLike
from ratiokit._tables.identifiers import IDENTIFIER, TIMES_APART, predicts
from ratiokit._tables.response import read_response
from .feeds import EncodedFeed, Feed, RawFeed, feed_for
from .inputs import Inputs, Shift


@dataclass(frozen=True)
class PreparedTables:
    """`X` and `X_target` are in the model's form. `X_target` holds only the rows that are judged."""

    X: Any
    y: Array
    X_target: Any
    classes: Array | None
    feed: Feed
    inputs: Inputs

    @classmethod
    def of(
        cls,
        model: Any,
        X: TableLike,
        y: Any,
        X_target: TableLike,
        options: Mapping[str, Any],
        *,
        shift: Shift = "covariate",
        prefit: bool = False,
    ) -> Self:
        """`options` are those of `importance_weights`."""
        source, target = Table.read(X, "X"), Table.read(X_target, "X_target")
        response = read_response(y, len(source), numeric=not is_classifier(model))
        classes = _classes(response, model if prefit else None) if is_classifier(model) else None
        inputs = Inputs.of(source, target, shift, classes is not None, options)
        feed = feed_for(model, X, inputs.source, inputs.target, inputs.encoding, prefit=prefit)
        fed = inputs.features if isinstance(feed, EncodedFeed) else (feed(X), take(feed(X_target), inputs.judged))
        if not isinstance(feed, RawFeed):
            _warn_of_lost_predictors(inputs.source, inputs.encoding.left_out, response)
        return cls(fed[0], response, fed[1], classes, feed, inputs)


def _classes(response: Array, fitted: Any) -> Array:
    """The response's classes, and those of a model that is already fitted."""
    classes = np.unique(response)
    check_limit("y has", len(classes), "classes", MAX_CLASSES, "Merge rare ones.")
    if fitted is None:
        if len(classes) < 2:
            raise InputError(f"y has the one class {classes.tolist()[0]!r}, and a classifier needs two.")
        return classes
    known = fitted.classes_.tolist()
    if set(known).isdisjoint(classes.tolist()):
        raise InputError(
            f"y has labels such as {classes.tolist()[0]!r}, but the model predicts ones such as {known[0]!r}. "
            "Spell them alike."
        )
    return np.union1d(classes, known)


def _warn_of_lost_predictors(source: Table, left_out: Mapping[Hashable, str], response: Array) -> None:
    for name, reason in left_out.items():
        if reason in (IDENTIFIER, TIMES_APART) and predicts(source.columns[name], Table.read(response, "y")):
            warn(
                f"Column {name!r} predicts the response, but the model does not get it ({reason}). List it in columns."
            )
