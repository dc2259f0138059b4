"""How much each input matters to a response, from a Gaussian process's marginal likelihood."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from .bases import Basis, Chain, times
from .kernels import KernelBasis, gram_matrix
from .samples import first_distinct
from .types import Array

_ROWS = 350  # each step is cubic in them
# The search starts at a kernel about as wide as the data, with most variance in the curve.
_START_SCALE, _START_LINEAR, _START_CURVED, _START_NOISE = 0.8, 0.2, 0.5, 0.3
_SCALE_BOUNDS, _VARIANCE_BOUNDS = (-6, 2.5), [(-10, 2), (-8, 3), (-9, 1)]  # logs that keep the matrix definite
_ROUGHLY = {"maxiter": 30, "ftol": 3e-4}  # later steps hardly move a prediction
_PRIOR_VARIANCE = 9  # of each variance's log, about its start
_ACTIVE_SCALE = 0.1  # a column with a bandwidth of ten standard deviations is all but idle


@dataclass(frozen=True)
class Relevance:
    """A Gaussian process's covariance: linear · xᵀx′ + curved · k(scales · x, scales · x′) + noise.

    A column's scale is the inverse of its own bandwidth, and near 0 if the column does not matter.
    """

    scales: Array
    linear: float
    curved: float
    noise: float

    @classmethod
    def fit(cls, rows: Array, y: Array) -> Self:
        """Maximise the marginal likelihood of the first few hundred standardised rows, under weak priors."""
        rows, y, width = rows[:_ROWS], y[:_ROWS], rows.shape[1]
        y = (y - y.mean()) / (y.std() or 1)
        start = np.log(
            np.r_[np.full(width, _START_SCALE / width**0.5), _START_LINEAR / width, _START_CURVED, _START_NOISE]
        )
        bounds = [_SCALE_BOUNDS] * width + _VARIANCE_BOUNDS
        objective = partial(_marginal_loss, rows, rows @ rows.T, y, start)
        found = np.exp(minimize(objective, start, jac=True, bounds=bounds, options=_ROUGHLY).x)
        return cls(found[:width], *found[width:].tolist())

    @property
    def freedom(self) -> float:
        """Roughly how many parameters were fitted: the variances, and the scales that are not near 0."""
        return float(2 + np.minimum(self.scales / _ACTIVE_SCALE, 1).sum())

    def basis(self, rows: Array, n_centers: int) -> Basis:
        """Features whose inner product approximates the kernel, on the first distinct rows as centres."""
        head = rows[: 4 * n_centers] * self.scales
        return Chain(times(self.scales), KernelBasis.on(first_distinct(head, n_centers), 1.0))


def _marginal_loss(rows: Array, inner: Array, y: Array, start: Array, logs: Array) -> tuple[float, Array]:
    *_, linear, curved, noise = values = np.exp(logs)
    scaled = rows * values[:-3]
    kernel = curved * gram_matrix(scaled, 1.0)
    covariance = kernel + linear * inner + 1  # the 1 is a free level
    covariance[np.diag_indices(len(y))] += noise
    root = lapack.dpotrf(covariance, lower=True)[0]
    half = lapack.dpotri(root, lower=True)[0]
    inverse = half + np.tril(half, -1).T
    alpha = inverse @ y
    slope = (inverse - np.outer(alpha, alpha)) / 2  # of the loss, in the covariance
    weighted = slope * kernel
    on_scales = 2 * (scaled * (weighted @ scaled - weighted.sum(axis=1)[:, None] * scaled)).sum(axis=0)
    gradient = np.r_[on_scales, linear * np.vdot(slope, inner), weighted.sum(), noise * np.trace(slope)]
    # Each scale is exponential a priori, which lets idle columns go: the more firmly, the fewer rows there are
    # for each. The variances are log-normal.
    sparsity, drift = (1 + 10 * rows.shape[1] / len(y)) * values[:-3], (logs - start)[-3:]
    value = y @ alpha / 2 + np.log(np.diag(root)).sum() + sparsity.sum() + drift @ drift / (2 * _PRIOR_VARIANCE)
    return float(value), gradient + np.r_[sparsity, drift / _PRIOR_VARIANCE]
