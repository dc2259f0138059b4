"""Least-squares ratio fits, and their leave-one-out values in closed form.

The model is r(x) = 1 + θᵀ(φ(x) − μ), where μ is the mean of φ under the ratio's denominator q. It
minimises ½ E_q[r²] − E_nu[r] + ½λ‖θ‖², which is uLSIF with a free intercept: the penalty shrinks
toward "no shift", and r averages 1 under q whatever θ is.
"""

import numpy as np

from .moments import Moments
from .types import Array


def _eigen(matrix: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values, 0), vectors


def solve(numerator_mean: Array, base: Moments, penalty: float) -> tuple[float, Array]:
    """The intercept and θ = (Cov_q[φ] + λI)⁻¹ (E_nu[φ] − μ), from the moments `base` of q."""
    values, vectors = _eigen(base.covariance)
    theta = vectors @ ((numerator_mean - base.mean) @ vectors / (values + penalty))
    return float(1 - base.mean @ theta), theta


def leave_one_out(
    features: Array, numerator: Array, base: Array, penalties: Array, *, intercept: bool = True
) -> Array:
    """Each row's ratio as fitted without that row, for every penalty: (n_rows, n_penalties).

    `numerator` and `base` are the rows' masses b and a in E_nu and E_q. Dropping row i takes a rank-one
    term from the normal equations, so by Sherman and Morrison its value becomes
    (rᵢ − bᵢ ℓᵢ) / (1 − aᵢ ℓᵢ), with the leverage ℓᵢ = 1 + (φᵢ − μ)ᵀ(Cov_q[φ] + λI)⁻¹(φᵢ − μ).
    Without `intercept` the model is θᵀφ, and both μ and the leading 1 drop out.
    """
    dtype, in_base = features.dtype, base > 0
    centred = features - (base.astype(dtype) @ features) if intercept else features
    values, vectors = _eigen(Moments.of(centred[in_base], base[in_base]).second)
    rotated = centred @ vectors.astype(dtype)
    shrink = (1 / (values[:, None] + penalties)).astype(dtype)
    fitted = intercept + rotated @ ((numerator.astype(dtype) @ rotated)[:, None] * shrink)
    leverage = intercept + np.square(rotated, out=rotated) @ shrink
    return (fitted - numerator[:, None] * leverage) / np.maximum(1 - base[:, None] * leverage, 1e-9)


def squared_loss(ratio: Array, numerator: Array, base: Array) -> Array:
    """½ E_q[r²] − E_nu[r] + ½: the squared error up to a constant, and 0 for r = 1."""
    return base @ ratio**2 / 2 - numerator @ ratio + 0.5
