"""Kernel ridge regression on projected rows, as an objective for the search over subspaces."""

import numpy as np

from .kernels import GaussianKernel
from .moments import Moments
from .spectrum import ridge_solve
from .types import Array


class ProjectedFit:
    """Half the variance of `targets` that a ridge regression on kernels of Uᵀx explains, less its penalty.

    With the right targets this is a least-squares estimate of a Pearson divergence or of mutual information.
    It is a maximum over the coefficients, so its gradient need not pass through their solution.
    """

    def __init__(
        self, rows: Array, targets: Array, shares: Array, centers: Array, bandwidth: float, penalty: float
    ) -> None:
        self._rows, self._shares, self._centers = rows, shares, centers
        self._bandwidth, self._penalty = bandwidth, penalty
        self._mean = shares @ targets
        self._targets = targets - self._mean

    def __call__(self, frame: Array) -> tuple[float, Array]:
        value, slopes = self._slopes(frame)
        rows, centers = self._rows @ frame, self._centers @ frame
        on_rows = slopes @ np.column_stack([centers, np.ones(len(centers))]).astype(slopes.dtype)
        on_centers = slopes.T @ np.column_stack([rows, np.ones(len(rows))]).astype(slopes.dtype)
        gradient = self._rows.T @ (on_rows[:, -1:] * rows - on_rows[:, :-1])
        return value, gradient + self._centers.T @ (on_centers[:, -1:] * centers - on_centers[:, :-1])

    def linearize(self, frame: Array) -> Array:
        """Σᵢₗ Pᵢₗ (xᵢ − cₗ)(xᵢ − cₗ)ᵀ."""
        rows, centers, slopes = self._rows, self._centers, self._slopes(frame)[1]
        cross = rows.T @ slopes @ centers
        return (rows.T * slopes.sum(axis=1)) @ rows + (centers.T * slopes.sum(axis=0)) @ centers - cross - cross.T

    def predict(self, frame: Array, rows: Array) -> Array:
        kernel, _, offset, theta = self._fit(frame)
        return self._mean + (kernel(rows @ frame) - offset) @ theta

    def _fit(self, frame: Array) -> tuple[GaussianKernel, Array, Array, Array]:
        kernel = GaussianKernel(self._centers @ frame, self._bandwidth)
        values = kernel(self._rows @ frame)
        offset = self._shares.astype(values.dtype) @ values
        centred = values - offset
        covariance = Moments.of(centred, self._shares).second
        cross = centred.T @ (self._shares[:, None] * self._targets).astype(values.dtype)
        return kernel, values, offset, ridge_solve(covariance, cross, self._penalty)

    def _slopes(self, frame: Array) -> tuple[float, Array]:
        """The value, and its derivative P in each ½‖Uᵀ(xᵢ − cₗ)‖²."""
        _, values, offset, theta = self._fit(frame)
        fitted = values @ theta.astype(values.dtype) - offset @ theta
        errors = self._shares[:, None] * (fitted - self._targets)
        value = (
            self._shares @ (fitted * (self._targets - fitted / 2)).sum(axis=1) - self._penalty * np.sum(theta**2) / 2
        )
        values *= errors.astype(values.dtype) @ (theta.T / self._bandwidth**2).astype(values.dtype)
        return float(value), values
