"""A grid search in which importance weights reach both the fits and their scores."""

from dataclasses import field
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.utils import _safe_indexing as take
from sklearn.utils import indexable
from sklearn.utils.validation import check_is_fitted

from ratiokit._core import Array, InputError, Seed, check_number, generator, in_threads, threads, with_options
from ratiokit._core.weighted_fit import fit_weighted, params_at, weight_argument
from ratiokit._ratios.base.protocol import RatioEstimator
from ratiokit._shift.scores import Metric, Scoring, attempted, grid_points, note_failures, splits_for
from ratiokit._tables import Design
from .importance_weighted import source_weights
from .meta_estimator import MetaEstimator


@with_options
class IWSearchCV(MetaEstimator):
    """A grid search by importance-weighted cross-validation (Sugiyama, Krauledat and Müller, 2007).

    The weights are estimated once, from all of `X` and `X_target`. Each fold is then fitted with them, and
    scored with them.

    Plain IWCV averages ratio × loss. Here the weights are those of `importance_weights`: held-out ratios, tilted
    toward the target's means. A fold's score is a weighted mean, whose divisor is its weights' sum and not its
    number of rows, and folds count by that sum. The weights also enter each fit, unless `weight_power` is 0.

    Parameters
    ----------
    estimator, ratio, random_state
        As for `ImportanceWeighted`.
    param_grid : dict or list of dicts
        As for `GridSearchCV`. The key "weight_power" searches over the exponent.
    weight_power : float in [0, 1]
        Flattens the weights for fitting. Scoring always uses the full weights.
    scoring : str or scorer, optional
        Any that takes `sample_weight`. By default accuracy for a classifier, and R² otherwise.
    cv : int, splitter or list of splits
        A number of folds is shuffled.
    n_jobs : int, optional
        Threads. By default, every core.

    Attributes
    ----------
    best_params_, best_score_, best_index_, best_estimator_
        As in `GridSearchCV`.
    cv_results_ : dict
        ``params``, ``param_<name>``, ``split<k>_test_score``, ``mean_test_score``, ``std_test_score`` and
        ``rank_test_score``. The mean counts each fold by its total weight.
    weights_ : array
    """

    estimator: Any = field(kw_only=False)
    param_grid: Any = field(kw_only=False)
    ratio: RatioEstimator | None = field(default=None, kw_only=False)
    weight_power: float = 1.0
    scoring: Scoring = None
    cv: Any = 5
    random_state: Seed = 0
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, X_target: Any = None, groups: Any = None, **params: Any) -> Self:
        """Search, then refit the best setting on all of `X, y`. Without `X_target`, unweighted.

        Rows that share a value of `groups` stay in one fold. `params` go to every fit, as in `ImportanceWeighted`. A
        point of the grid at which the model fails scores NaN, with a warning.
        """
        if y is None:
            raise InputError("IWSearchCV requires y to be passed, but the target y is None.")
        metric, grid = Metric.of(self.scoring, self.estimator), grid_points(self.param_grid)
        (X,), y = indexable(X), np.asarray(self._response(y))
        settings = [self._setting(point) for point in grid]
        indexable(X, y)  # checks their lengths
        if len(y) < 2:
            raise InputError(f"Cross-validation needs at least 2 rows, not n_samples={len(y)}.")
        indexable(y, groups)
        design = Design(groups=None if groups is None else pd.factorize(np.asarray(groups))[0])
        folds = splits_for(self.cv, self.estimator, X, y, generator(self.random_state), design)
        weights = np.ones(len(y))

        def fold_score(job: tuple[tuple[Any, float], tuple[Array, Array]]) -> float:
            (model, power), (train, test) = job
            fitted = fit_weighted(
                clone(model), take(X, train), y[train], weights[train] ** power, params_at(params, train, len(y))
            )
            return metric(fitted, take(X, test), y[test], weights[test] if np.ptp(weights) else None)

        with threads(self.n_jobs):
            if X_target is not None:
                weights = source_weights(self.estimator, X, y, X_target, self.ratio, self.random_state)
            found = list(in_threads(partial(attempted, fold_score), product(settings, folds)))
        note_failures(found, [point for point in grid for _ in folds])
        scores = np.reshape(
            [np.nan if isinstance(each, Exception) else each for each in found], (len(grid), len(folds))
        )
        means = np.average(scores, axis=1, weights=[weights[test].sum() for _, test in folds])
        if np.isnan(means).all():
            raise InputError(f"The score {metric.name} is undefined on some fold. Use fewer, or another scoring.")
        ranks = rankdata(-np.nan_to_num(means, nan=-np.inf), method="min")
        self.cv_results_ = {
            "params": grid,
            **{f"param_{name}": [each.get(name) for each in grid] for name in sorted(set().union(*grid))},
            **{f"split{k}_test_score": column for k, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": ranks,
        }
        self.best_index_ = best = int(ranks.argmin())
        self.best_params_, self.best_score_, self.weights_ = grid[best], float(means[best]), weights
        model, power = settings[best]
        self.best_estimator_ = self.estimator_ = fit_weighted(model, X, y, weights**power, params)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The best model's score under `scoring`."""
        check_is_fitted(self)
        return Metric.of(self.scoring, self.estimator)(self.estimator_, X, y, sample_weight)

    def _setting(self, params: dict[str, Any]) -> tuple[Any, float]:
        own = clone(params, safe=False)
        power = check_number("weight_power", own.pop("weight_power", self.weight_power), 0, 1)
        model = clone(self.estimator).set_params(**own)
        weight_argument(model)
        return model, power
