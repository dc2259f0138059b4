"""Linear maps that give rows unit covariance."""

import numpy as np

from .moments import Moments
from .types import Array


def whitener(rows: Array, shares: Array | None = None) -> Array:
    """The (d, rank) matrix that gives the rows unit covariance, leaving out the directions that they lack."""
    covariance = Moments.of(rows, shares).covariance
    spread = np.sqrt(np.maximum(np.diag(covariance), 0))
    spread[spread < 1e-7] = np.inf
    values, vectors = np.linalg.eigh(covariance / np.outer(spread, spread))
    keep = values > 1e-8
    return (
        vectors[:, keep] / np.sqrt(values[keep]) / spread[:, None] if keep.any() else np.eye(len(values), 1)
    )


def shrunk_whitener(rows: Array, shrinkage: float) -> Array:
    """A square whitener of the covariance plus `shrinkage` times its mean variance, for rows that are few."""
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(rows.T)))
    return vectors / np.sqrt(np.maximum(values, 0) + shrinkage * values.mean() + 1e-12)
