"""The one maker of folds."""

from collections.abc import Iterable, Sequence

import numpy as np

from .types import Array

N_FOLDS = 5  # the usual number: each fit sees most rows, and there are few fits


def assign_folds(
    n_rows: int, n_folds: int, rng: np.random.Generator | None, strata: Array | None = None, groups: Array | None = None
) -> list[Array]:
    """Masks of held-out folds, assigned in turn, so that each has its share of every stratum.

    Without `rng`, the rows take their turns in the order in which they stand. A group goes whole to one fold, so there
    are no more folds than groups.
    """
    if groups is not None:
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        mean = None if strata is None else np.bincount(group, strata) / sizes
        return [fold[group] for fold in assign_folds(len(sizes), min(n_folds, len(sizes)), rng, mean)]
    keys = [np.arange(n_rows) if rng is None else rng.random(n_rows), *([] if strata is None else [strata])]
    fold = np.empty(n_rows, int)
    fold[np.lexsort(keys)] = np.arange(n_rows) % n_folds
    return [fold == k for k in range(n_folds)]


def in_row_order(tests: Sequence[Array], values: Iterable[Array]) -> Array:
    """The values of each fold's rows, given as a mask or as positions, as one array in the order of the rows."""
    positions = [np.flatnonzero(test) if test.dtype == bool else test for test in tests]
    return np.concatenate(list(values))[np.argsort(np.concatenate(positions))]
