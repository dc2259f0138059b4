"""Importance weighting around any scikit-learn model."""

from dataclasses import field
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ratiokit._core import Array, InputError, Seed, check_number, threads, with_options
from ratiokit._core.weighted_fit import fit_weighted, weight_argument
from ratiokit._ratios.base.protocol import RatioEstimator
from ratiokit._shift.weights import importance_weights
from ratiokit._tables import Sample, Table, aligned
from ratiokit._tables.screening import check_complete
from .meta_estimator import MetaEstimator


def source_weights(
    model: Any, X: Any, y: Any, X_target: Any, ratio: RatioEstimator | None, random_state: Seed
) -> Array:
    """Importance weights on the inputs that the model's last step sees, with both tables prepared alike."""
    if not isinstance(ratio, RatioEstimator | None):
        raise InputError(f"ratio must be a ratio estimator, such as ULSIF(), not {ratio!r}.")
    if np.ndim(y) == 1:
        check_complete("y", next(iter(Table.read(y, "y", 0).columns.values())))
    if isinstance(X, Sample) or isinstance(X_target, Sample):
        raise InputError("An estimator takes plain tables, and no Sample. For one, use adapt or importance_weights.")
    while isinstance(model, Pipeline):
        if len(model) > 1:
            # Not fit_transform: a step such as TargetEncoder treats its own rows differently there.
            steps = clone(model[:-1]).fit(X, y)
            X, X_target = steps.transform(X), steps.transform(X_target)
        model = model[-1]
    source, target = aligned([Table.read(X, "X"), Table.read(X_target, "X_target")])
    for name in source.columns:
        target.column(name, "X")
    return importance_weights(source, target, method=ratio or "auto", random_state=random_state).weights


@with_options
class ImportanceWeighted(MetaEstimator):
    """Any regressor, classifier or pipeline, fitted with importance weights toward `X_target`.

    Put preprocessing *inside* it. scikit-learn's own `Pipeline` would not transform `X_target`, and its
    `GridSearchCV` would split it with the folds: use `IWSearchCV` for that.

    Parameters
    ----------
    estimator
        Its `fit`, or that of a pipeline's last step, must take `sample_weight`. The ratio is estimated on
        the inputs of that last step.
    ratio : ratio estimator, optional
        By default, `AutoRatio`. Its weights are those of `importance_weights`.
    weight_power : float in [0, 1]
        The exponent that flattens the weights. `adapt` chooses one from the data.
    random_state, n_jobs
        As for `ULSIF`. Both are for the ratio; `estimator` has its own.

    Attributes
    ----------
    estimator_
        The fitted clone.
    weights_ : array or None
        The weights used, with mean 1; None without a target.

    Examples
    --------
    Importance-weighted kernel logistic regression:

    >>> from sklearn.kernel_approximation import Nystroem
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from ratiokit import ImportanceWeighted, datasets
    >>> X_target, X, _ = datasets.make_gaussian_shift()
    >>> model = make_pipeline(Nystroem(n_components=10, random_state=0), LogisticRegression())
    >>> ImportanceWeighted(model).fit(X, abs(X[:, 0]) > 1, X_target=X_target).predict([[0.0], [1.5]])
    array([False,  True])
    """

    estimator: Any = field(kw_only=False)
    ratio: RatioEstimator | None = field(default=None, kw_only=False)
    weight_power: float = 1.0
    random_state: Seed = 0
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, X_target: Any = None, **params: Any) -> Self:
        """Fit to the labelled source `X, y`; without `X_target`, unweighted.

        `params`, such as `eval_set`, go to the model's own `fit`. Weights among them multiply the importance weights.
        """
        power = check_number("weight_power", self.weight_power, 0, 1)
        weight_argument(self.estimator)
        if X_target is None:
            self.weights_, self.estimator_ = None, clone(self.estimator).fit(X, self._response(y), **params)
        else:
            with threads(self.n_jobs):
                weights = source_weights(self.estimator, X, y, X_target, self.ratio, self.random_state) ** power
            self.weights_ = weights / weights.mean()
            self.estimator_ = fit_weighted(clone(self.estimator), X, self._response(y), weights, params)
        return self
