"""Any scikit-learn scorer, with weights, on predictions that were made beforehand."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import Tags

from .._core.types import Array
from .._tables.table import hint

Scoring = str | Callable[..., float] | None
_OUTPUTS = ("predict", "predict_proba", "decision_function")


@dataclass(frozen=True)
class Metric:
    """A scorer that takes weights. `perfect` is its best possible value, where that is known."""

    name: str
    scorer: Callable[..., float]
    perfect: float | None

    @classmethod
    def of(cls, scoring: Scoring, model: Any) -> Self:
        if scoring is None:
            scoring = "accuracy" if is_classifier(model) else "r2"
        if isinstance(scoring, str):
            if scoring not in get_scorer_names():
                raise ValueError(
                    f"scoring names no scikit-learn scorer: {scoring!r}.{hint(scoring, get_scorer_names())}"
                )
            perfect = None if "likelihood_ratio" in scoring else 0.0 if scoring.startswith("neg_") else 1.0
            return cls(scoring, get_scorer(scoring), perfect)
        if not callable(scoring):
            raise TypeError(f"scoring must be a scorer or the name of one, not {scoring!r}.")
        name = getattr(scoring, "__name__", repr(scoring))
        if "sample_weight" not in inspect.signature(scoring).parameters:
            raise TypeError(f"The scorer {name} cannot be weighted: it takes no sample_weight.")
        return cls(name, scoring, None)

    def __call__(self, model: Any, X: Any, y: Array, weights: Array | None) -> float:
        try:
            return float(self.scorer(model, X, y, **({} if weights is None else {"sample_weight": weights})))
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
            raise TypeError(
                f"The scorer {self.name} cannot be weighted: it takes no sample_weight."
            ) from None


class Recorded(BaseEstimator):
    """A model's outputs on some rows, standing in for the model: its `X` is those rows' positions.

    A scorer can then be asked many times, of rows that different folds' models predicted.
    """

    def __init__(self, outputs: dict[str, Array], classes: Array | None) -> None:
        self.outputs = outputs
        self.classes = classes

    @classmethod
    def of(cls, model: Any, X: Any, classes: Array | None) -> Self:
        outputs = {name: np.asarray(getattr(model, name)(X)) for name in _OUTPUTS if hasattr(model, name)}
        if classes is not None and len(model.classes_) < len(classes):  # a fold lacked a rare class
            outputs.pop("decision_function", None)
            if "predict_proba" in outputs:
                outputs["predict_proba"] = outputs["predict_proba"] @ (model.classes_[:, None] == classes)
        return cls(outputs, classes)

    @classmethod
    def joined(cls, parts: list[Self], positions: list[Array]) -> Self:
        """The records of several folds, in the order of the rows that `positions` lists."""
        order = np.argsort(np.concatenate(positions))
        shared = [name for name in parts[0].outputs if all(name in part.outputs for part in parts)]
        return cls(
            {name: np.concatenate([part.outputs[name] for part in parts])[order] for name in shared},
            parts[0].classes,
        )

    @property
    def classes_(self) -> Array | None:
        return self.classes

    def __getattr__(self, name: str) -> Callable[[Array], Array]:
        if name not in _OUTPUTS or name not in self.outputs:
            raise AttributeError(name)

        def replay(rows: Array) -> Array:
            return self.outputs[name][rows]

        replay.__name__ = name  # scorers tell the kinds of output apart by it
        return replay

    def __repr__(self) -> str:
        return "the model"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        return tags
