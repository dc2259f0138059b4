"""Importance weighting around any scikit-learn model, and a search in which the weights reach every step."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from scipy.sparse import issparse
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils import _safe_indexing as take  # documented as public, despite its name
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from .._core.checks import check_number, generator
from .._core.types import Array, Seed
from .._core.weighted_fit import fit_weighted, weight_argument
from .._ratios.base import RatioEstimator
from .._tables.table import Table, aligned
from .evaluation import folds_of
from .scoring import Metric, Scoring
from .weights import importance_weights

_SPARSE_COMPONENTS = 50


def model_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class Wrapper(MetaEstimatorMixin, BaseEstimator):
    """Passes for the regressor or classifier that it wraps, once that is fitted as `estimator_`."""

    estimator: Any
    estimator_: Any

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(model_has("predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(model_has("decision_function"))
    def decision_function(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The wrapped model's own score."""
        check_is_fitted(self)
        return self.estimator_.score(X, y, sample_weight=sample_weight)

    @property
    def classes_(self) -> Array:
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in ("estimator_type", "classifier_tags", "regressor_tags", "target_tags", "input_tags"):
            setattr(tags, name, getattr(inner, name))
        return tags


def source_weights(
    model: Any, X: Any, y: Any, X_target: Any, ratio: RatioEstimator | None, random_state: Seed
) -> Array:
    """Importance weights on the inputs that the model's last step sees, with both tables prepared alike."""
    if np.ndim(y) == 1 and (gaps := next(iter(Table.read(y, "y", 0).columns.values())).gaps).any():
        raise ValueError(f"y is missing in {gaps.sum():,} row(s). Remove those rows, or fill them in.")
    while isinstance(model, Pipeline):
        if len(model) > 1:
            # Not fit_transform: a step such as TargetEncoder treats its own rows differently there.
            steps = clone(model[:-1]).fit(X, y)
            X, X_target = steps.transform(X), steps.transform(X_target)
        model = model[-1]
    if issparse(X) and X.shape[1] > 4 * _SPARSE_COMPONENTS:  # such as the words of texts
        from scipy.sparse import vstack
        from sklearn.decomposition import TruncatedSVD

        reduce = TruncatedSVD(_SPARSE_COMPONENTS, random_state=0).fit(vstack([X, X_target])).transform
        X, X_target = reduce(X), reduce(X_target)
    source, target = (
        Table.read(each.toarray() if issparse(each) else each, role)
        for each, role in ((X, "X"), (X_target, "X_target"))
    )
    source, target = aligned([source, target])
    for name in source.columns:
        target.column(name, "X")
    return importance_weights(source, target, method=ratio or "auto", random_state=random_state).weights


class ImportanceWeighted(Wrapper):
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
    random_state : int, Generator or None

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

    def __init__(
        self,
        estimator: Any,
        ratio: RatioEstimator | None = None,
        *,
        weight_power: float = 1.0,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.ratio = ratio
        self.weight_power = weight_power
        self.random_state = random_state

    def fit(self, X: Any, y: Any, X_target: Any = None) -> Self:
        """Fit to the labelled source `X, y`; without `X_target`, unweighted."""
        power = check_number("weight_power", self.weight_power, 0, 1)
        weight_argument(self.estimator)
        if X_target is None:
            self.weights_, self.estimator_ = None, clone(self.estimator).fit(X, y)
        else:
            weights = source_weights(self.estimator, X, y, X_target, self.ratio, self.random_state) ** power
            self.weights_ = weights / weights.mean()
            self.estimator_ = fit_weighted(clone(self.estimator), X, y, weights)
        return self


class IWSearchCV(Wrapper):
    """A grid search by importance-weighted cross-validation (Sugiyama, Krauledat and Müller, 2007).

    The weights are estimated once, from all of `X` and `X_target`. Each fold is then fitted with them, and
    scored with them.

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
        Fits to run at once, through joblib.

    Attributes
    ----------
    best_params_, best_score_, best_index_, best_estimator_
        As in `GridSearchCV`.
    cv_results_ : dict
        ``params``, ``param_<name>``, ``split<k>_test_score``, ``mean_test_score``, ``std_test_score`` and
        ``rank_test_score``. The mean counts each fold by its total weight.
    weights_ : array
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        ratio: RatioEstimator | None = None,
        *,
        weight_power: float = 1.0,
        scoring: Scoring = None,
        cv: Any = 5,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.ratio = ratio
        self.weight_power = weight_power
        self.scoring = scoring
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, X_target: Any = None) -> Self:
        """Search, then refit the best setting on all of `X, y`. Without `X_target`, unweighted."""
        if y is None:
            raise ValueError("IWSearchCV requires y to be passed, but the target y is None.")
        (X,), y = indexable(X), np.asarray(y)
        metric, grid = Metric.of(self.scoring, self.estimator), list(ParameterGrid(self.param_grid))
        settings = [self._setting(params) for params in grid]
        indexable(X, y)  # checks their lengths
        weights = np.ones(len(y))
        if X_target is not None:
            weights = source_weights(self.estimator, X, y, X_target, self.ratio, self.random_state)
        if len(y) < 2:
            raise ValueError(f"Cross-validation needs at least 2 rows, not n_samples={len(y)}.")
        if is_classifier(self) and y.dtype == object:  # stratifying would fail less clearly
            check_classification_targets(y)
        folds = folds_of(self.cv, self.estimator, X, y, generator(self.random_state))
        jobs = (
            delayed(_fold_score)(*setting, X, y, weights, *fold, metric)
            for setting in settings
            for fold in folds
        )
        scores = np.reshape(Parallel(self.n_jobs)(jobs), (len(grid), len(folds)))
        means = np.average(scores, axis=1, weights=[weights[test].sum() for _, test in folds])
        if np.isnan(means).all():
            raise ValueError(
                f"The score {metric.name} is undefined on some fold. Use fewer, or another scoring."
            )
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
        self.best_estimator_ = self.estimator_ = fit_weighted(model, X, y, weights**power)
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


def _fold_score(
    model: Any, power: float, X: Any, y: Array, weights: Array, train: Array, test: Array, metric: Metric
) -> float:
    fitted = fit_weighted(clone(model), take(X, train), y[train], weights[train] ** power)
    return metric(fitted, take(X, test), y[test], weights[test] if np.ptp(weights) else None)
