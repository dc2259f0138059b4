"""Ridge regression at every penalty from one eigendecomposition, with leave-one-out in closed form."""

import numpy as np

from .moments import Moments
from .types import Array


class RidgePath:
    """Minimises Σ aᵢ (yᵢ − b − θᵀφᵢ)² + λ‖θ‖² for shares a that sum to 1, with a free intercept b.

    Targets have one column, or several that are fitted at once.
    """

    def __init__(self, features: Array, shares: Array | None = None) -> None:
        self.shares = np.full(len(features), 1 / len(features)) if shares is None else shares
        self.mean = self.shares.astype(features.dtype) @ features
        centred = features - self.mean
        values, self._vectors = np.linalg.eigh(Moments.of(centred, self.shares).second)
        self._values = np.maximum(values, 0)
        self._rotated = centred @ self._vectors.astype(features.dtype)

    def solve(self, targets: Array, penalty: float) -> tuple[Array, Array]:
        """The intercept and the coefficients."""
        theta = self._vectors @ self._shrunk(targets, penalty)
        return self.shares @ targets - self.mean @ theta, theta

    def fitted(self, targets: Array, penalty: float) -> Array:
        return self.shares @ targets + self._rotated @ self._shrunk(targets, penalty).astype(
            self._rotated.dtype
        )

    def leverages(self, penalty: float) -> Array:
        """The hat matrix's diagonal: the pull of each row's target on its own fitted value."""
        shrink = (1 / (self._values + penalty)).astype(self._rotated.dtype)
        return np.minimum(self.shares * (1 + self._rotated**2 @ shrink), 1 - 1e-9)

    def held_out(self, targets: Array, penalty: float) -> Array:
        """Each row's prediction from the fit without it: y − (y − ŷ) / (1 − h)."""
        return targets - ((targets - self.fitted(targets, penalty)).T / (1 - self.leverages(penalty))).T

    def variance_root(self, penalty: float) -> Array:
        """R for which ‖(φ − mean) R‖² / n is the fit's variance at φ, per unit of noise, on n rows."""
        return self._vectors / np.sqrt(self._values + penalty)

    def smoother(self, penalty: float) -> Array:
        """The (1 + n_features, n_rows) matrix that takes targets to the intercept and the coefficients."""
        theta = self._vectors @ (self._rotated / (self._values + penalty)).T * self.shares
        return np.vstack([self.shares - self.mean @ theta, theta])

    def _shrunk(self, targets: Array, penalty: float) -> Array:
        weighted = (targets - self.shares @ targets).T * self.shares
        return (weighted.astype(self._rotated.dtype) @ self._rotated / (self._values + penalty)).T
