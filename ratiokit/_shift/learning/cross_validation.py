"""Cross-validation of a user's model, with weights."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, ParameterGrid, StratifiedKFold, check_cv
from sklearn.utils import _safe_indexing as take

from ratiokit._core import Array, InputError, check_count
from ratiokit._core.weighted_fit import fit_weighted
from .scoring import Recorded


def folds_of(cv: Any, model: Any, X: Any, y: Array, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """(train, test) positions. A number of folds is shuffled, so that sorted rows do no harm."""
    if isinstance(cv, str):
        raise InputError(f"cv must be a number of folds, a splitter or a list of splits here, not {cv!r}.")
    if isinstance(cv, int | np.integer):
        n_splits = check_count("cv", cv, 2, len(y))
        stratified = is_classifier(model) and y.ndim == 1 and np.unique(y, return_counts=True)[1].max() >= n_splits
        cv = (StratifiedKFold if stratified else KFold)(n_splits, shuffle=True, random_state=rng.integers(2**31))
    return list(check_cv(cv).split(X, y))


def grid_points(param_grid: Any) -> list[dict[str, Any]]:
    try:
        return list(ParameterGrid(param_grid))
    except (TypeError, ValueError) as error:
        raise InputError(f"param_grid: {error}") from None


def out_of_fold(
    model: Any, X: Any, y: Array, weights: Array, folds: list[tuple[Array, Array]], classes: Array | None
) -> Recorded:
    """Each row's outputs from the model as fitted, with `weights`, on the other folds."""
    tests = [test for _, test in folds]
    if not np.array_equal(np.sort(np.concatenate(tests)), np.arange(len(y))):
        raise InputError("cv must hold out every row exactly once, as KFold does.")
    fits = (fit_weighted(clone(model), take(X, train), y[train], weights[train]) for train, _ in folds)
    return Recorded.joined(
        [Recorded.of(fit, take(X, test), classes) for fit, test in zip(fits, tests, strict=True)], tests, X
    )
