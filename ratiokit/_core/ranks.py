"""Functions of a column's ranks: a basis that no change of units, and no wild value, can disturb."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri
from scipy.stats import rankdata

from .types import Array

_TAIL = 0.005  # normal scores level off here, or the few most extreme rows would carry their squares
# Of a feature's own variance, and of a unit one: what is left of it below these is rounding.
_SPANNED, _VANISHED = 1e-4, 1e-9
_KNOTS = 128  # quantiles, between which a rank errs by under 1%


def mid_ranks(values: Array) -> Array:
    """Each value's rank within its column, in (0, 1). Ties share theirs."""
    return (rankdata(values, axis=0) - 0.5) / len(values)


def normal_score(ranks: Array) -> Array:
    """Of ranks in (0, 1)."""
    return ndtri(np.clip(ranks, _TAIL, 1 - _TAIL))


def normal_scores(values: Array) -> Array:
    """Of each value's rank within its column."""
    return normal_score(mid_ranks(values))


def rank_basis(ranks: Array, size: int) -> Array:
    """`size` features along a new last axis, coarsest first: the normal score, its square, then cosines."""
    score = normal_score(ranks).astype(np.float32)[..., None]
    waves = np.cos(np.float32(np.pi) * ranks.astype(np.float32)[..., None] * np.arange(3, size + 1, dtype=np.float32))
    return np.concatenate([score, (score**2 - 1) / 2, waves], axis=-1)[..., :size]


def orthonormaliser(covariance: Array) -> Array:
    """The triangular matrix that makes features orthonormal in their order (Gram and Schmidt).

    A feature that the earlier ones already span, as ties bring about, comes out as 0.
    """
    variances = np.maximum(np.diag(covariance), 10 * _VANISHED)
    root = np.linalg.cholesky(covariance + np.diag(_SPANNED * variances + _VANISHED))
    inverse = solve_triangular(root, np.eye(len(root)), lower=True).T
    return inverse * (np.einsum("ij,ij->j", inverse, covariance @ inverse) > 0.5)


def orthonormalised(raw: Array) -> tuple[Array, Array]:
    """Centred, orthonormal features in the same order, and the mask of those that added anything."""
    centred = raw - raw.mean(axis=0, dtype=float)
    matrix = orthonormaliser(centred.T @ centred / len(raw)) if raw.shape[1] else np.zeros((0, 0))
    kept = np.count_nonzero(matrix, axis=0) > 0
    return (centred @ matrix[:, kept]).astype(np.float32), kept


def orthonormal_ranks(values: Array, size: int) -> Array:
    """`rank_basis` of one column with no missing values, made orthonormal."""
    return orthonormalised(rank_basis(mid_ranks(values), size))[0]


@dataclass(frozen=True)
class Ranker:
    """Each column's mid-rank in a reference sample, in (0, 1), interpolated between its quantiles."""

    knots: list[Array]
    ranks: list[Array]

    @classmethod
    def fit(cls, rows: Array, n_knots: int = _KNOTS) -> Self:
        ordered = np.sort(rows.T, axis=1)
        knots = [np.unique(column[np.linspace(0, len(rows) - 1, n_knots).astype(int)]) for column in ordered]
        ranks = [
            (column.searchsorted(at, "left") + column.searchsorted(at, "right")) / (2 * len(rows))
            for column, at in zip(ordered, knots, strict=True)
        ]
        return cls(knots, ranks)

    def __call__(self, rows: Array) -> Array:
        return np.column_stack([np.interp(*each) for each in zip(rows.T, self.knots, self.ranks, strict=True)])

    def select(self, columns: Array) -> "Ranker":
        return Ranker([self.knots[j] for j in columns], [self.ranks[j] for j in columns])


@dataclass(frozen=True)
class NormalScores:
    """Normal scores against a reference sample, which even out skewed columns. One of two values stays as it is."""

    ranker: Ranker
    two_valued: Array

    def __call__(self, scaled: Array, ranks: Array | None = None) -> Array:
        return np.where(self.two_valued, scaled, normal_score(self.ranker(scaled) if ranks is None else ranks))

    def select(self, columns: Array) -> "NormalScores":
        return NormalScores(self.ranker.select(columns), self.two_valued[columns])


@dataclass(frozen=True)
class Binner:
    """Each value's bin, for trees. Left to itself, scikit-learn bins by weighted quantiles, at more than their cost."""

    edges: list[Array]

    @classmethod
    def fit(cls, rows: Array, n_bins: int) -> Self:
        """Half of the edges are quantiles of the rows, and half of the distinct values, which ties cannot use up."""
        edges, levels = [], np.linspace(0, 1, n_bins // 2, endpoint=False)
        for column in np.sort(rows.T, axis=1):
            distinct = np.unique(column)
            below = np.r_[distinct.searchsorted(column[(levels * len(column)).astype(int)]), levels * len(distinct)]
            below = np.unique(below[below < len(distinct) - 1].astype(int))
            edges.append((distinct[below] + distinct[below + 1]) / 2)
        return cls(edges)

    def __call__(self, rows: Array) -> Array:
        return np.array([edges.searchsorted(each) for edges, each in zip(self.edges, rows.T, strict=True)], float).T
