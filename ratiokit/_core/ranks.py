"""Functions of a column's ranks: a basis that no change of units, and no wild value, can disturb."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri

from .types import Array


def normal_score(ranks: Array) -> Array:
    """Of ranks in (0, 1), levelled off past the most extreme half per cent."""
    return ndtri(np.clip(ranks, 0.005, 0.995))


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
