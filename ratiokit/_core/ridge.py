"""Ridge regression: from moments, along a path of penalties with leave-one-out, and with a kernel on every row."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import get_lapack_funcs

from .floats import TINIEST
from .held_out import group_steps
from .moments import Moments
from .spectrum import Spectrum
from .types import Array

_LEAST_SLACK = 1e-9  # of 1 − leverage, which a row that fits itself would bring to 0
_SINGLE_RIDGE = 2e-6  # for each row; a smaller ridge is lost in a single-precision factorisation


def ridge_from_moments(base: Moments, level: float, cross_moment: Array, penalty: float) -> tuple[float, Array]:
    """The intercept and θ = (Cov[φ] + λI)⁻¹ Cov[φ, y], from the moments of φ, `level` E[y] and `cross_moment` E[φy]."""
    theta = Spectrum.of(base.covariance).solve(cross_moment - level * base.mean, penalty)
    return float(level - base.mean @ theta), theta


class RidgePath:
    """Minimises Σ aᵢ (yᵢ − b − θᵀφᵢ)² + λ‖θ‖² at every λ from one eigendecomposition, for shares a that sum to 1.

    The intercept b is free, or else 0. Targets have one column, or several that are fitted at once.
    `held_out` leaves any `groups` out whole.
    """

    def __init__(
        self, features: Array, shares: Array | None = None, *, intercept: bool = True, groups: Array | None = None
    ) -> None:
        self._groups = groups
        self.shares = np.full(len(features), 1 / len(features)) if shares is None else shares
        self.mean, self._intercept = intercept * self.shares.astype(features.dtype) @ features, intercept
        centred, counted = features - self.mean, slice(None) if self.shares.all() else self.shares > 0
        self.spectrum = Spectrum.of(Moments.of(centred[counted], self.shares[counted]).second)
        self._rotated = centred @ self.spectrum.vectors.astype(features.dtype)

    def solve(self, targets: Array, penalty: float) -> tuple[Array, Array]:
        """The intercept and the coefficients."""
        level, shrunk = self._shrunk(targets, penalty)
        theta = self.spectrum.vectors @ shrunk
        return level - self.mean @ theta, theta

    def fitted(self, targets: Array, penalty: float) -> Array:
        level, shrunk = self._shrunk(targets, penalty)
        return level + self._rotated @ shrunk.astype(self._rotated.dtype)

    def leverages(self, penalty: float) -> Array:
        """The hat matrix's diagonal: the influence of each row's target on its own fitted value."""
        return np.minimum(self.shares * self._levers(np.array([penalty]))[:, 0], 1 - _LEAST_SLACK)

    def held_out(self, targets: Array, penalty: float) -> Array:
        """Each row's prediction from the fit without it: y − (y − ŷ) / (1 − h)."""
        if self._groups is not None:
            fitted = self.fitted(targets, penalty)
            whitened = np.c_[np.full(len(fitted), self._intercept), self._rotated * np.sqrt(self._shrinkage(penalty))]
            slope = ((fitted - targets).T * self.shares).T
            return fitted + group_steps(whitened, slope, self.shares, self._groups, _LEAST_SLACK)
        return targets - ((targets - self.fitted(targets, penalty)).T / (1 - self.leverages(penalty))).T

    def best_penalty(self, targets: Array, penalties: Iterable[float]) -> float:
        """The one of least leave-one-out error."""
        return min(penalties, key=lambda each: np.sum(self.shares @ (self.held_out(targets, each) - targets) ** 2))

    def held_out_path(self, weighted_targets: Array, penalties: Array) -> Array:
        """`held_out` in a column for each penalty, from `weighted_targets` aᵢyᵢ, which a row may have even if aᵢ = 0.

        Dropping row i takes a rank-one term from the normal equations, so by Sherman and Morrison its
        value becomes (ŷᵢ − aᵢyᵢ ℓᵢ) / (1 − aᵢ ℓᵢ).
        """
        shrink, levers = self.spectrum.shrinkage(penalties).astype(self._rotated.dtype), self._levers(penalties)
        slopes = (weighted_targets.astype(shrink.dtype) @ self._rotated)[:, None] * shrink
        fitted = self._intercept * float(weighted_targets.sum()) + self._rotated @ slopes
        return (fitted - weighted_targets[:, None] * levers) / np.maximum(
            1 - self.shares[:, None] * levers, _LEAST_SLACK
        )

    def smoother(self, penalty: float) -> Array:
        """The (1 + n_features, n_rows) matrix that takes targets to the intercept and the coefficients."""
        theta = self.spectrum.vectors @ (self._rotated * self._shrinkage(penalty)).T * self.shares
        return np.vstack([self._intercept * self.shares - self.mean @ theta, theta])

    def _shrinkage(self, penalty: float) -> Array:
        return self.spectrum.shrinkage(np.array([penalty]))[:, 0]

    def _levers(self, penalties: Array) -> Array:
        """ℓᵢ = 1 + (φᵢ − μ)ᵀ(Cov[φ] + λI)⁻¹(φᵢ − μ). Without an intercept, both μ and the 1 drop out."""
        return self._intercept + self._rotated**2 @ self.spectrum.shrinkage(penalties).astype(self._rotated.dtype)

    def _shrunk(self, targets: Array, penalty: float) -> tuple[Array, Array]:
        """The targets' level, and θ along the eigenvectors."""
        level = self._intercept * self.shares @ targets
        weighted = ((targets - level).T * self.shares).astype(self._rotated.dtype)
        return level, (weighted @ self._rotated * self._shrinkage(penalty)).T


def kernel_ridge(
    gram: Array, targets: Array, shares: Array, penalty: float, groups: Array | None = None
) -> tuple[Array, Array, Array]:
    """The dual form: the intercepts, each row's coefficients α, and each row's leave-one-out values.

    On as many kernels as rows, a factorisation for each penalty is cheaper than one eigendecomposition.
    With G = (K + λ diag(1/shares))⁻¹, the free intercept turns G into M = G − G11ᵀG / 1ᵀG1. Then α = MY, and
    leaving out row i gives Yᵢ − αᵢ / Mᵢᵢ, and leaving out one of `groups` the same with its block of M.
    """
    ridge = penalty / shares
    matrix = gram.astype(gram.dtype if ridge.min() > _SINGLE_RIDGE * len(gram) else float)
    matrix[np.diag_indices(len(gram))] += ridge + len(gram) * np.finfo(gram.dtype).eps / 4
    factorise, invert = get_lapack_funcs(("potrf", "trtri"), (matrix,))
    root = invert(factorise(matrix.T, lower=True, overwrite_a=True)[0], lower=True, overwrite_c=True)[0]
    solved = (root.T @ (root @ np.c_[targets, np.ones(len(gram))].astype(root.dtype))).astype(float)
    ones = solved[:, -1]
    intercept = solved[:, :-1].sum(axis=0) / ones.sum()
    alpha = solved[:, :-1] - np.outer(ones, intercept)
    diagonal = np.maximum(np.einsum("ij,ij->j", root, root) - ones**2 / ones.sum(), TINIEST)
    residuals = alpha / diagonal[:, None]
    for at in (
        () if groups is None else (np.flatnonzero(groups == each) for each in np.flatnonzero(np.bincount(groups) > 1))
    ):
        block = root[:, at].T.astype(float) @ root[:, at] - np.outer(ones[at], ones[at]) / ones.sum()
        residuals[at] = np.linalg.lstsq(block, alpha[at])[0]
    return intercept, alpha, targets - residuals
