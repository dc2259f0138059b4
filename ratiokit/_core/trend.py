"""A response's trend and spread as functions of the inputs, with held-out values of both."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.special import softmax

from .kernels import Basis, GaussianKernel, KernelBasis
from .losses import LogLinearKLLoss
from .newton import LogLinearFit, newton_path
from .ridge import RidgePath
from .samples import distinct_rows, effective_size
from .selection import Trial, best_of, while_improving
from .types import Array

_RELEVANCE_ROWS = 350
_CENTERS = 250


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
        rows, y, width = rows[:_RELEVANCE_ROWS], y[:_RELEVANCE_ROWS], rows.shape[1]
        y = (y - y.mean()) / (y.std() or 1)
        start = np.log(np.r_[np.full(width, 0.8 / width**0.5), 0.2 / width, 0.5, 0.3])
        bounds = [(-6, 2.5)] * width + [(-10, 2), (-8, 3), (-9, 1)]
        objective = partial(_marginal_loss, rows, rows @ rows.T, y, start)
        found = np.exp(
            minimize(objective, start, jac=True, bounds=bounds, options={"maxiter": 30, "ftol": 3e-4}).x
        )
        return cls(found[:width], *found[width:].tolist())

    @property
    def freedom(self) -> float:
        """Roughly how many parameters were fitted: the variances, and the scales that are not near 0."""
        return float(2 + np.minimum(self.scales / 0.1, 1).sum())

    def basis(self, rows: Array, n_centers: int) -> Basis:
        """Features whose inner product approximates the kernel, on the first distinct rows as centres."""
        head = rows[: 4 * n_centers] * self.scales
        return partial(_scaled, KernelBasis.on(head[distinct_rows(head)[0][:n_centers]], 1.0), self.scales)


def _scaled(basis: Basis, scales: Array, rows: Array) -> Array:
    return basis(rows * scales)


def _marginal_loss(rows: Array, inner: Array, y: Array, start: Array, logs: Array) -> tuple[float, Array]:
    *_, linear, curved, noise = values = np.exp(logs)
    scaled = rows * values[:-3]
    kernel = curved * GaussianKernel(scaled, 1.0, double=True)(scaled)
    covariance = kernel + linear * inner + 1  # the 1 is a free level
    covariance[np.diag_indices(len(y))] += noise
    root = lapack.dpotrf(covariance, lower=True)[0]
    half = lapack.dpotri(root, lower=True)[0]
    inverse = half + np.tril(half, -1).T
    alpha = inverse @ y
    slope = (inverse - np.outer(alpha, alpha)) / 2  # of the loss, in the covariance
    pulls = slope * kernel
    on_scales = 2 * (scaled * (pulls @ scaled - pulls.sum(axis=1)[:, None] * scaled)).sum(axis=0)
    gradient = np.r_[on_scales, linear * np.vdot(slope, inner), pulls.sum(), noise * np.trace(slope)]
    # Each scale is exponential a priori, which lets idle columns go: the more firmly, the fewer rows there are
    # for each. The variances are log-normal.
    sparsity, drift = (1 + 10 * rows.shape[1] / len(y)) * values[:-3], (logs - start)[-3:]
    value = y @ alpha / 2 + np.log(np.diag(root)).sum() + sparsity.sum() + drift @ drift / 18
    return float(value), gradient + np.r_[sparsity, drift / 9]


@dataclass(frozen=True)
class Trend:
    """A ridge regression, with the growth of its error away from the data."""

    basis: Basis
    intercept: float
    theta: Array
    mean: Array
    variance_root: Array
    held_out: Array
    held_out_inflation: Array

    @classmethod
    def fit(cls, basis: Basis, rows: Array, y: Array, shares: Array, penalties: Array) -> Self:
        """At the penalty of least leave-one-out error."""
        path = RidgePath(basis(rows).astype(float), shares)
        penalty = min(penalties, key=lambda each: shares @ (path.held_out(y, each) - y) ** 2)
        intercept, theta = path.solve(y, penalty)
        root = path.variance_root(penalty) / len(rows) ** 0.5
        leverage = path.leverages(penalty)
        inflation = np.sqrt(1 + leverage / (1 - leverage) / (shares * len(rows)))
        return cls(basis, float(intercept), theta, path.mean, root, path.held_out(y, penalty), inflation)

    @classmethod
    def linear(cls, rows: Array, y: Array, shares: Array) -> Self:
        return cls.fit(np.asarray, rows, y, shares, np.logspace(-5, 1, 13))

    @classmethod
    def smooth(cls, rows: Array, y: Array, shares: Array, relevance: Relevance) -> Self:
        """The Gaussian process's mean, on a few hundred centres, so that cost is linear in rows."""
        basis = partial(_with_linear, relevance.basis(rows, _CENTERS), relevance)
        return cls.fit(basis, rows, y, shares, relevance.noise / len(rows) * np.array([0.5, 1, 2]))

    def __call__(self, rows: Array) -> tuple[Array, Array]:
        """The trend, and the factor by which its own uncertainty widens a prediction's error."""
        features = self.basis(rows)
        variance = (((features - self.mean) @ self.variance_root) ** 2).sum(axis=1)
        return self.intercept + features @ self.theta, np.sqrt(1 + 1 / len(self.held_out) + variance)


def _with_linear(kernel: Basis, relevance: Relevance, rows: Array) -> Array:
    return np.hstack([rows * relevance.linear**0.5, kernel(rows) * relevance.curved**0.5])


@dataclass(frozen=True)
class Spread:
    """The mean absolute residual: a blend of log-linear models, weighted by their held-out Laplace likelihood."""

    members: list[tuple[float, Basis, LogLinearFit]]
    unit: float
    limits: tuple[float, float]
    held_out: Array

    @classmethod
    def fit(cls, bases: list[Basis], rows: Array, residuals: Array, shares: Array) -> Self:
        unit, size = float(shares @ np.abs(residuals)) or 1.0, effective_size(shares)
        # For f = −log spread, the Laplace loss |e| exp(f) − f has the form of the KL loss.
        loss = LogLinearKLLoss(shares, shares * np.clip(np.abs(residuals) / unit, 0.02, 20))
        precisions = 4.0 ** np.arange(5, -3, -1)

        def best(basis: Basis) -> Trial[LogLinearFit]:
            fits = newton_path(basis(rows), loss, precisions / size, tolerance=0.01 / size)
            return best_of(
                while_improving((Trial(np.nan, np.nan, loss(fit.held_out), fit) for fit in fits), 3)
            )

        trials = [best(basis) for basis in bases]
        weights = softmax([-size * trial.loss for trial in trials])
        logs = -sum(weight * trial.model.held_out for weight, trial in zip(weights, trials, strict=True))
        members = [
            (weight, basis, trial.model) for weight, basis, trial in zip(weights, bases, trials, strict=True)
        ]
        low, high = np.quantile(logs, [0.005, 0.995]) + np.array([0, 0.3])
        return cls(members, unit, (low, high), unit * np.exp(np.clip(logs, low, high)))

    def __call__(self, rows: Array) -> Array:
        logs = -sum(
            weight * (fit.intercept + basis(rows) @ fit.coefficients) for weight, basis, fit in self.members
        )
        return self.unit * np.exp(np.clip(logs, *self.limits))
