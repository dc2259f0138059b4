"""Functions of a column's ranks: a basis that no change of units, and no wild value, can disturb."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri
from scipy.stats import rankdata

from .types import Array


def mid_ranks(values: Array) -> Array:
    """Each value's rank within its column, in (0, 1). Ties share theirs."""
    return (rankdata(values, axis=0) - 0.5) / len(values)


def normal_score(ranks: Array) -> Array:
    """Of ranks in (0, 1), levelled off past the most extreme half per cent."""
    return ndtri(np.clip(ranks, 0.005, 0.995))


def normal_scores(scaled: Array, ranks: Array, is_two_valued: Array) -> Array:
    """`normal_score` of each column, except that one of two values stays as it is."""
    return np.where(is_two_valued, scaled, normal_score(ranks))


def rank_basis(ranks: Array, size: int) -> Array:
    """`size` features along a new last axis, coarsest first: the normal score, its square, then cosines."""
    score = normal_score(ranks).astype(np.float32)[..., None]
    waves = np.cos(
        np.float32(np.pi) * ranks.astype(np.float32)[..., None] * np.arange(3, size + 1, dtype=np.float32)
    )
    return np.concatenate([score, (score**2 - 1) / 2, waves], axis=-1)[..., :size]


def orthonormaliser(covariance: Array) -> Array:
    """The triangular matrix that makes features orthonormal in their order (Gram and Schmidt).

    A feature that the earlier ones already span, as ties bring about, comes out as 0.
    """
    variances = np.maximum(np.diag(covariance), 1e-8)
    root = np.linalg.cholesky(covariance + np.diag(1e-4 * variances + 1e-9))
    inverse = solve_triangular(root, np.eye(len(root)), lower=True).T
    return inverse * (np.einsum("ij,ij->j", inverse, covariance @ inverse) > 0.5)


@dataclass(frozen=True)
class Ranker:
    """Each column's mid-rank in a reference sample, in (0, 1), interpolated between its quantiles."""

    knots: list[Array]
    ranks: list[Array]

    @classmethod
    def fit(cls, rows: Array, n_knots: int = 128) -> Self:
        ordered = np.sort(rows.T, axis=1)
        knots = [np.unique(column[np.linspace(0, len(rows) - 1, n_knots).astype(int)]) for column in ordered]
        ranks = [
            (column.searchsorted(at, "left") + column.searchsorted(at, "right")) / (2 * len(rows))
            for column, at in zip(ordered, knots, strict=True)
        ]
        return cls(knots, ranks)

    def __call__(self, rows: Array) -> Array:
        return np.column_stack(
            [np.interp(*each) for each in zip(rows.T, self.knots, self.ranks, strict=True)]
        )

    def select(self, columns: Array) -> "Ranker":
        return Ranker([self.knots[j] for j in columns], [self.ranks[j] for j in columns])
