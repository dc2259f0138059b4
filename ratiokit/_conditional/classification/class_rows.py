"""The rows on which LSPC is tuned: a bounded pool of all classes, or held-out folds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import Array
from ratiokit._core.folds import N_FOLDS, assign_folds
from ratiokit._core.samples import Pool, WeightedRows, group_codes

_CHECKING_ROWS = 3000  # enough to choose a penalty and three coefficients


@dataclass(frozen=True)
class Units:
    """A bounded pool of rows, with each one's `shares` of the whole and its share in each class."""

    rows: Array
    shares: Array
    targets: Array
    priors: Array
    groups: Array | None = None

    @classmethod
    def of(cls, classes: list[WeightedRows], priors: Array, limit: int, rng: np.random.Generator) -> Self:
        # Only the largest classes are thinned, so a rare one keeps all its rows.
        sizes = np.sort([len(sample) for sample in classes])
        caps = (limit - np.r_[0, np.cumsum(sizes)[:-1]]) // np.arange(len(sizes), 0, -1)
        pool = Pool.draw(classes, max(caps[np.argmax(caps <= sizes)] if sizes.sum() > limit else limit, 1), rng)
        mass = pool.mass.T * priors
        return cls(pool.rows, mass.sum(axis=1), mass / mass.sum(axis=1, keepdims=True), priors, pool.groups)

    @classmethod
    def stacked(cls, folds: list[list[WeightedRows]], priors: Array) -> Self:
        """The folds' rows in order, weighted so that the classes have their priors."""
        parts = [sample for fold in folds for sample in fold]
        codes = np.repeat(np.arange(len(parts)) % len(priors), [len(sample) for sample in parts])
        whole = joined(parts)
        shares = whole.shares * priors[codes] / np.bincount(codes, whole.shares)[codes]
        return cls(whole.rows, shares, np.eye(len(priors))[codes], priors)


def class_folds(classes: list[WeightedRows], rng: np.random.Generator) -> list[list[WeightedRows]]:
    """Each class's rows in each fold, and last in none. The folds hold all rows, or a few thousand."""
    size = sum(map(len, classes))
    count = min(N_FOLDS, -(-N_FOLDS * _CHECKING_ROWS // size))
    n_folds, sizes = max(N_FOLDS, -(-size // _CHECKING_ROWS)), list(map(len, classes))
    if (groups := group_codes([sample.groups for sample in classes], sizes)) is None:
        # Each class has its folds by itself, so that the first has a row of the rarest.
        masks = [np.array(assign_folds(len(sample), n_folds, rng)[:count]) for sample in classes]
    else:
        folds = assign_folds(size, n_folds, rng, np.repeat(np.arange(len(sizes)), sizes), groups)
        masks = np.split(np.array(folds[:count]), np.cumsum(sizes)[:-1], axis=1)
    parts = [[each[mask] for mask in [*own, ~np.any(own, axis=0)]] for each, own in zip(classes, masks, strict=True)]
    return [list(fold) for fold in zip(*parts, strict=True)]


def joined(parts: list[WeightedRows]) -> WeightedRows:
    """Weighted samples, one after another."""
    return WeightedRows(
        np.vstack([sample.rows for sample in parts]), np.hstack([np.asarray(sample.weights) for sample in parts])
    )
