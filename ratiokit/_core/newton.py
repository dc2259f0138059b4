"""Log-linear ratio fits under any loss, with approximate leave-one-out along a path of penalties."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from .losses import Loss
from .types import Array

_MAX_STEPS = 50


@dataclass(frozen=True)
class LogLinearFit:
    """log r = intercept + φ @ coefficients, and each row's value as if it had been left out."""

    intercept: float
    coefficients: Array
    held_out: Array
    n_iter: int
    converged: bool


def _inverse_root(design: Array, curvature: Array, ridge: Array) -> Array:
    """R with R Rᵀ = (Φᵀ diag(curvature) Φ + diag(ridge))⁻¹."""
    rooted = design * np.sqrt(curvature + 1e-18).astype(design.dtype)[:, None]
    hessian = (rooted.T @ rooted).astype(float)
    # Raising the diagonal by the rounding error of the product keeps the matrix definite.
    rounding = 20 * np.finfo(design.dtype).eps * np.diag(hessian)
    factor, failed = lapack.dpotrf(hessian + np.diag(ridge + rounding))
    if failed:
        values, vectors = np.linalg.eigh(hessian + np.diag(ridge))
        return vectors / np.sqrt(np.maximum(values, rounding.max()))
    return lapack.dtrtri(factor)[0]


def newton_path(
    features: Array, loss: Loss, penalties: Iterable[float], tolerance: float = 1e-6
) -> Iterator[LogLinearFit]:
    """Minimise loss + ½λ‖coefficients‖² for each λ in turn, starting from the last solution.

    A fit ends when Newton's method expects to gain less than `tolerance`. The held-out value is one
    Newton step away from the solution: fᵢ + gᵢ ℓᵢ / (1 − hᵢ ℓᵢ), for the row's slope g, curvature h and
    leverage ℓᵢ = φᵢᵀ H⁻¹ φᵢ (Rad and Maleki, 2020).
    """
    design = np.empty((len(features), features.shape[1] + 1), features.dtype)
    design[:, 0], design[:, 1:] = 1, features
    theta, fitted = np.zeros(design.shape[1]), np.zeros(len(design))
    value, (slope, curvature) = loss(fitted), loss.derivatives(fitted)
    for penalty in penalties:
        ridge = np.r_[0, np.full(len(theta) - 1, penalty)]
        root, last_gain, converged = _inverse_root(design, curvature, ridge), np.inf, False
        for n_iter in range(_MAX_STEPS):  # noqa: B007
            gradient = slope.astype(design.dtype) @ design + ridge * theta
            step = -root @ (gradient @ root)
            gain = -gradient @ step / 2
            if converged := gain < tolerance:
                break
            change, before = design @ step.astype(design.dtype), value + ridge @ theta**2 / 2
            for length in 0.5 ** np.arange(30):
                value = loss(fitted + length * change)
                if value + ridge @ (theta + length * step) ** 2 / 2 <= before:
                    break
            theta, fitted = theta + length * step, fitted + length * change
            slope, curvature = loss.derivatives(fitted)
            # The Hessian is the costly part, so it is renewed only when progress is slow.
            if length < 1 or gain > last_gain / 10:
                root = _inverse_root(design, curvature, ridge)
            last_gain = gain
        if np.isfinite(last_gain):
            root = _inverse_root(design, curvature, ridge)
        whitened = design @ root.astype(design.dtype)
        leverage = np.einsum("ij,ij->i", whitened, whitened)
        held_out = fitted + slope * leverage / np.maximum(1 - curvature * leverage, 1e-3)
        yield LogLinearFit(float(theta[0]), theta[1:], held_out, n_iter, bool(converged))
