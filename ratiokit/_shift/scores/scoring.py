"""Any scikit-learn scorer, with weights, on predictions that were made beforehand."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import accuracy_score, get_scorer, get_scorer_names, r2_score
from sklearn.utils import Tags
from sklearn.utils import _safe_indexing as take  # documented as public, despite its name

from ratiokit._core import Array, InputError
from ratiokit._core.folds import in_row_order
from ratiokit._tables.table import hint

Scoring = str | Callable[..., float] | None
_OUTPUTS = ("predict", "predict_proba", "decision_function")
_SHARES = (
    *("accuracy", "balanced_accuracy", "top_k_accuracy", "roc_auc", "average_precision"),
    *("f1", "precision", "recall", "jaccard"),
)
# These refuse responses that lack one of the model's classes, so each absent one gets a row of no weight.
_NEED_EVERY_CLASS = ("neg_log_loss", "neg_brier_score", "d2_log_loss_score", "d2_brier_score")


@dataclass(frozen=True)
class Metric:
    """A scorer that takes weights. `perfect` is its best possible value, where that is known."""

    name: str
    scorer: Callable[..., float]
    perfect: float | None
    is_custom: bool = False

    @classmethod
    def of(cls, scoring: Scoring, model: Any) -> Self:
        if not hasattr(model, "__sklearn_tags__") or isinstance(model, type):
            raise InputError(f"model must be a scikit-learn estimator, such as Ridge(), not {model!r}.")
        if scoring is None:
            scoring = "accuracy" if is_classifier(model) else "r2"
        return cls.given(scoring)

    @classmethod
    def given(cls, scoring: str | Callable[..., float]) -> Self:
        if isinstance(scoring, str):
            if scoring not in get_scorer_names():
                raise InputError(
                    f"scoring names no scikit-learn scorer: {scoring!r}.{hint(scoring, get_scorer_names())}"
                )
            perfect = None if "likelihood_ratio" in scoring else 0.0 if scoring.startswith("neg_") else 1.0
            return cls(scoring, get_scorer(scoring), perfect)
        if not callable(scoring):
            raise InputError(f"scoring must be a scorer or the name of one, not {scoring!r}.")
        name = getattr(scoring, "__name__", repr(scoring))
        if "sample_weight" not in inspect.signature(scoring).parameters:
            raise InputError(f"The scorer {name} cannot be weighted: it takes no sample_weight.")
        return cls(name, scoring, None, is_custom=True)

    @property
    def is_share(self) -> bool:
        """Whether a classifier's score lies between 0 and 1, as accuracy and AUC do."""
        return self.name.startswith(_SHARES) and not self.is_custom

    @property
    def is_for_numbers(self) -> bool:
        return self.name in ("r2", "explained_variance") or "_error" in self.name or "_deviance" in self.name

    def __call__(self, model: Any, X: Any, y: Array, weights: Array | None) -> float:
        try:
            return float(self.scorer(model, X, y, **({} if weights is None else {"sample_weight": weights})))
        except InputError:
            raise
        except TypeError:
            self.scorer(model, X, y)  # raises again, unless the weights are the cause
            raise InputError(f"The scorer {self.name} cannot be weighted: it takes no sample_weight.") from None
        except ValueError as error:
            if self.is_custom:
                raise
            raise InputError(f"scoring={self.name} cannot score these rows: {error}") from error


class Recorded(BaseEstimator):
    """A model's outputs on the rows `inputs`, standing in for the model.

    A scorer can then be asked many times, of rows that different folds' models predicted.
    """

    def __init__(self, outputs: dict[str, Array], classes: Array | None, inputs: Any) -> None:
        self.outputs = outputs
        self.classes = classes
        self.inputs = inputs

    @classmethod
    def of(cls, model: Any, X: Any, classes: Array | None) -> Self:
        outputs = {name: np.asarray(getattr(model, name)(X)) for name in _OUTPUTS if hasattr(model, name)}
        if classes is not None and len(model.classes_) < len(classes):  # it never saw a rare class
            outputs.pop("decision_function", None)
            if "predict_proba" in outputs:
                outputs["predict_proba"] = outputs["predict_proba"] @ (model.classes_[:, None] == classes)
        return cls(outputs, classes, X)

    @classmethod
    def joined(cls, parts: list[Self], positions: list[Array], inputs: Any) -> Self:
        """The records of several folds, in the order of the rows that `positions` lists."""
        shared = [name for name in parts[0].outputs if all(name in part.outputs for part in parts)]
        outputs = {name: in_row_order(positions, (part.outputs[name] for part in parts)) for name in shared}
        return cls(outputs, parts[0].classes, inputs)

    def at(self, rows: Array, inputs: Any) -> "Recorded":
        return Recorded({name: values[rows] for name, values in self.outputs.items()}, self.classes, inputs)

    def coded(self, positive: Any) -> "Recorded":
        """The same outputs for the classes 0 and 1, with this one of two as 1, which is every scorer's event."""
        is_second = np.asarray(self.classes)[1] == positive
        turned: dict[str, Callable[[Array], Array]] = {"predict_proba": np.fliplr, "decision_function": np.negative}
        outputs = {
            name: values if is_second or name == "predict" else turned[name](values)
            for name, values in self.outputs.items()
        }
        return Recorded(
            outputs | {"predict": (self.outputs["predict"] == positive).astype(int)}, np.arange(2), self.inputs
        )

    @property
    def features(self) -> Array:
        """A classifier's most telling output, as columns of numbers."""
        for name in ("predict_proba", "decision_function"):
            if name in self.outputs:
                values = self.outputs[name].reshape(len(self.outputs[name]), -1)
                return values[:, 1:] if values.shape[1] == 2 else values
        return (self.outputs["predict"][:, None] == self.classes) * 1.0

    def probability_of(self, at: int) -> Array:
        """A classifier's probability of the class at this position, or else whether it predicts that class."""
        if "predict_proba" in self.outputs:
            return self.outputs["predict_proba"][:, at]
        return 1.0 * (self.outputs["predict"] == np.asarray(self.classes)[at])

    def scored(self, metric: Metric, rows: Array, y: Array, weights: Array) -> float:
        """The score on these rows, which may repeat."""
        if self.classes is not None and metric.name in _NEED_EVERY_CLASS:
            absent = np.setdiff1d(self.classes, y)
            rows, y = np.r_[rows, [0] * len(absent)].astype(int), np.r_[y, absent]
            weights = np.r_[weights, np.zeros(len(absent))]
        # Only a user's own scorer can want the inputs, which take time to copy.
        X = take(self.inputs, rows) if metric.is_custom else rows
        try:
            return metric(self.at(rows, X), X, y, weights if np.ptp(weights) else None)
        except AttributeError as error:
            raise InputError(
                f"The scorer {metric.name} needs more than the model's {' and '.join(self.outputs)}. "
                "Choose another scoring, or a model that gives what it needs."
            ) from error

    def score(self, X: Any, y: Array, sample_weight: Array | None = None) -> float:
        measure = r2_score if self.classes is None else accuracy_score
        return measure(y, self.predict(X), sample_weight=sample_weight)

    @property
    def classes_(self) -> Array | None:
        return self.classes

    def __getattr__(self, name: str) -> Callable[[Any], Array]:
        if name not in _OUTPUTS or name not in self.outputs:
            raise AttributeError(name)

        def replay(X: Any) -> Array:
            if X is not self.inputs:
                raise InputError(f"Here a scorer may call {name} only on the very X that it is given.")
            return self.outputs[name]

        replay.__name__ = name  # scorers tell the kinds of output apart by it
        return replay

    def __repr__(self) -> str:
        return "the model"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        return tags
