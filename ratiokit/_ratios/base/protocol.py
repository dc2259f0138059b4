"""The base of every ratio estimator, and the calls through which tasks use one."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_X_y, validate_data

from ratiokit._core import Array, InputError, check_number, lazy
from ratiokit._core.lazy import is_lazy
from ratiokit._core.losses import squared_loss
from ratiokit._core.samples import WeightedRows

TUNING_ROWS = 5000  # of each sample; more hardly move a chosen bandwidth
FITTING_ROWS = 20_000  # of each sample, which keeps an iterative fit to seconds


class TwoSampleEstimator(BaseEstimator, ABC):
    """A function of x that is learnt from a numerator sample and a denominator sample."""

    @abstractmethod
    def fit_samples(self, numerator: ArrayLike, denominator: ArrayLike) -> Self:
        """Fit to two arrays of rows with the same columns."""

    @abstractmethod
    def predict(self, X: ArrayLike) -> Array:
        """The fitted function at each row of `X`."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to both samples, stacked.

        Parameters
        ----------
        X : (n_rows, n_columns) array
        y : (n_rows,) array
            Two labels. The greater marks the numerator's rows, as 1 does against 0.
        sample_weight : (n_rows,) array, optional
            Sampling weights. Only their proportions within each sample matter.
        """
        rows, labels = validate_data(self, X, y, dtype=float)
        return fit_to(self, *pair(by_label(rows, labels, sample_weight)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)  # y holds two labels
        return tags


class RatioEstimator(TwoSampleEstimator):
    """The base of every estimator of numerator density / denominator density.

    A subclass that has `fit_samples` and `predict`, on arrays of floats, works as any task's `method` or
    `ratio`, and inside `SubspaceRatio`. It gets `fit` and `score` from here. Tasks clone it, so a constructor
    must only store its arguments, as in scikit-learn. Three further things are optional:

    - `fit_samples` may take `numerator_weight` and `denominator_weight`. If it does not, rows with unequal
      weights are repeated in proportion to them.
    - An attribute `mixing` says that it estimates the relative ratio, with that β.
    - `max_task_rows`, by default 20,000, is the most rows of a sample that it is given by a task which fits
      it many times.

    A negative prediction counts as 0, and one that is not finite is an error.

    Examples
    --------
    >>> from scipy.stats import gaussian_kde
    >>> from ratiokit import RatioEstimator, datasets, importance_weights
    >>> class Quotient(RatioEstimator):
    ...     def fit_samples(self, numerator, denominator):
    ...         self.densities_ = gaussian_kde(numerator.T), gaussian_kde(denominator.T)
    ...         return self
    ...
    ...     def predict(self, X):
    ...         return self.densities_[0](X.T) / self.densities_[1](X.T)
    >>> target, source, _ = datasets.make_gaussian_shift(500, 800)
    >>> importance_weights(source, target, method=Quotient()).verdict
    'usable'
    """

    max_task_rows = FITTING_ROWS

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """E_nu[r] − ½ E_de[r²] − ½ on held-out rows, labelled as in `fit`. Higher is better.

        This is the Pearson divergence less half the mean squared error of r, so it is 0 for the constant
        ratio 1, and comparable between estimators. A relative ratio has its mixture in place of E_de.
        """
        return ratio_score(*pair(values_by_label(ratio_at(self, X), y, sample_weight)), mixing_of(self))


Estimator = TypeVar("Estimator", bound=TwoSampleEstimator)


def fit_to(estimator: Estimator, numerator: WeightedRows, denominator: WeightedRows) -> Estimator:
    """`fit_samples`, with the samples' weights in whichever way the estimator can take them."""
    fit: Callable[..., object] = estimator.fit_samples
    is_plain = not any(sample.others or sample.groups is not None for sample in (numerator, denominator))
    if not is_plain and hasattr(estimator, "_fit_task_rows"):
        estimator._fit_task_rows(numerator, denominator)
    elif {"numerator_weight", "denominator_weight"} <= set(inspect.signature(fit).parameters):
        fit(
            numerator.rows, denominator.rows, numerator_weight=numerator.weights, denominator_weight=denominator.weights
        )
    else:
        fit(numerator.repeated(), denominator.repeated())
    return estimator


def ratio_at(estimator: RatioEstimator, rows: Any) -> Array:
    """`predict`, checked, since the estimator may be a user's own."""
    ratio, name = np.asarray(estimator.predict(rows), dtype=float), type(estimator).__name__
    if ratio.size != len(rows):
        raise InputError(f"{name}.predict must give one ratio for each of {len(rows):,} rows, not shape {ratio.shape}.")
    if not np.isfinite(ratio).all():
        raise InputError(f"{name}.predict gave a missing or infinite ratio. Bound it, or keep its divisor above 0.")
    return np.maximum(ratio.ravel(), 0)


def mixing_of(estimator: object) -> float:
    """β, for an estimator of the relative ratio, and otherwise 0."""
    return check_number("mixing", getattr(estimator, "mixing", 0.0), 0, 1, "[)")


def as_published(estimator: object) -> bool:
    """Whether an estimator, or the one within a `SubspaceRatio`, is its paper's own."""
    return getattr(getattr(estimator, "estimator", None) or estimator, "variant", None) == "paper"


def relative(ratio: Array, mixing: float) -> Array:
    """p / (βp + (1 − β)q), from r = p / q."""
    return ratio / (mixing * ratio + 1 - mixing)


def ratio_score(top: WeightedRows, bottom: WeightedRows, mixing: float = 0.0) -> float:
    """`RatioEstimator.score`, from each sample's ratios."""
    ratio, numerator = np.r_[top.rows, bottom.rows], np.r_[top.shares, np.zeros(len(bottom))]
    return -float(squared_loss(ratio, numerator, np.r_[mixing * top.shares, (1 - mixing) * bottom.shares]))


def values_by_label(values: Array, y: Any, sample_weight: Any) -> dict[Any, WeightedRows]:
    """`by_label`, for a fitted function's values at labelled rows."""
    column, labels = check_X_y(np.asarray(values)[:, None], y)
    return by_label(column[:, 0], labels, sample_weight)


def by_label(rows: Array, y: Array, sample_weight: Any, at_least: int = 2) -> dict[Any, WeightedRows]:
    """Each label's rows, from the greatest label down. A label without any weight is absent."""
    whole = WeightedRows.checked(rows, sample_weight, "sample_weight")
    y = lazy.beside("y", rows, y) if is_lazy(rows) else y
    labels = np.asarray(np.unique(y if whole.weights is None else y[whole.weights > 0]))
    if len(labels) < at_least:
        raise InputError(
            "y holds one class, but rows of both the numerator and the denominator are needed. "
            "In cross-validation, use stratified folds such as StratifiedKFold(shuffle=True)."
        )
    if is_lazy(rows):
        return {each: WeightedRows(*lazy.selected(y == each, rows, whole.weights)) for each in labels[::-1].tolist()}
    return {label: whole[y == label] for label in labels[::-1].tolist()}


def pair(samples: dict[Any, WeightedRows]) -> tuple[WeightedRows, WeightedRows]:
    numerator, denominator, *others = samples.values()
    if others:
        raise InputError(f"y must hold two labels, the greater for the numerator, not {len(samples)}.")
    return numerator, denominator
