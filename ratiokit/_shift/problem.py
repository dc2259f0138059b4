"""Labelled source rows and unlabelled target rows, made ready for a user's model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing as take  # documented as public, despite its name

from .._core.checks import generator
from .._core.samples import draw
from .._core.types import Array
from .._tables.encoding import Encoding
from .._tables.response import read_response
from .._tables.table import Table, TableLike, aligned
from .evaluation import Judge
from .scoring import Metric
from .weights import ImportanceWeights, importance_weights

_TARGET_ROWS = 10_000


@dataclass(frozen=True)
class Feed:
    """What a user's model is given: encoded columns, or the table itself if it is `raw`."""

    encoding: Encoding
    raw: bool

    def __call__(self, X: TableLike, role: str = "X") -> Any:
        if not self.raw:
            return self.encoding.encode(X, role)
        # A model that was fitted on named columns wants those, in their order.
        columns = list(getattr(X, "columns", []))
        layout = self.encoding.layout
        return X[layout] if columns != layout and set(layout) <= set(columns) else X


def prepares_its_inputs(model: Any) -> bool:
    """Whether a model is a pipeline, or wraps one."""
    return isinstance(model, Pipeline) or (
        hasattr(model, "estimator") and prepares_its_inputs(model.estimator)
    )


@dataclass(frozen=True)
class Problem:
    """`X` and `X_target` are in the model's form. `X_target` holds only the `target_rows` that are judged."""

    X: Any
    y: Array
    X_target: Any
    target_rows: Array
    classes: Array | None
    feed: Feed
    importance: ImportanceWeights
    judge: Judge
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        model: Any,
        X: TableLike,
        y: Any,
        X_target: TableLike,
        metric: Metric,
        *,
        raw: bool,
        **options: Any,
    ) -> Self:
        """`options` go to `importance_weights`."""
        source, target = aligned([Table.read(X, "X"), Table.read(X_target, "X_target")])
        response = read_response(y, len(source), numeric=not is_classifier(model))
        classes = np.union1d(response, getattr(model, "classes_", response)) if is_classifier(model) else None
        importance, rng = importance_weights(source, target, **options), generator(options["random_state"])
        encoding, at = importance._fit.rule.encoding, draw(len(target), _TARGET_ROWS, rng)
        features = encoding.encode(source), encoding.encode(target[at])
        judge = Judge(
            metric,
            response,
            importance.weights,
            None if importance.verdict == "no shift" else features,
            classes,
            rng,
        )
        feed = Feed(encoding, raw)
        inputs = (X, take(feed(X_target), at)) if raw else features
        return cls(inputs[0], response, inputs[1], at, classes, feed, importance, judge, rng)
