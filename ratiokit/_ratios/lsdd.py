"""Least-squares estimation of the difference of two densities."""

import numpy as np
from numpy.typing import ArrayLike

from ratiokit._core import Array
from ratiokit._core.kernels import GaussianKernel, KernelBasis, kernel_overlaps, median_distance
from ratiokit._core.moments import kernel_moments
from ratiokit._core.samples import WeightedRows
from ratiokit._core.selection import grid
from ratiokit._core.spectrum import Spectrum, ridge_solve
from .base.protocol import TUNING_ROWS, pair, values_by_label
from .base.scaled import ScaledEstimator
from .base.tuning import KernelOptions, check_centers

_PENALTIES = np.logspace(-3, 1, 9)  # the paper's grid


class LSDD(KernelOptions, ScaledEstimator):
    """The least-squares density difference (Sugiyama, Kanamori, Suzuki, du Plessis, Liu and Takeuchi, 2012).

    Fits f(x) = Σₗ θₗ k(x, cₗ) to numerator density − denominator density. The integral of kₗkₘ is in closed
    form, Hₗₘ = V exp(−‖cₗ − cₘ‖² / 4σ²) with V = (πσ²)^(d/2), and θ = (H + λVI)⁻¹ (E_nu[k] − E_de[k]). The penalty is
    relative to V, so that one grid serves in any dimension. Tuning is by leave-one-out, and the fit then
    sees every row.

    `predict` is signed, and in the data's own units. It is no ratio, so LSDD cannot be a `method`.

    Parameters
    ----------
    bandwidth, regularization, n_centers, standardize, random_state, n_jobs
        As for `ULSIF`.

    Attributes
    ----------
    bandwidth_, regularization_ : float
    squared_norm_ : float
        ∫f².
    """

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """2 (E_nu[f] − E_de[f]) − ∫f² on held-out rows: the L2 distance, less the squared error of f."""
        top, bottom = pair(values_by_label(self.predict(X), y, sample_weight))
        return float(2 * (top.shares @ top.rows - bottom.shares @ bottom.rows) - self.squared_norm_)

    def _fit(self, numerator: WeightedRows, denominator: WeightedRows, rng: np.random.Generator) -> None:
        pool = self._pool([numerator, denominator], TUNING_ROWS, rng)
        centers = pool.centers(check_centers(self.n_centers), rng)
        penalties = grid("regularization", self.regularization, _PENALTIES)
        # Densities are over the columns that vary. A constant one would reward ever narrower kernels.
        contrast, width = pool.numerator - pool.denominator, np.count_nonzero(np.ptp(pool.rows, axis=0))
        yardstick = median_distance(centers)  # keeps σ⁻ᵈ, the losses' factor 1/V, in range

        def losses(bandwidth: float) -> Array:
            spectrum = Spectrum.of(kernel_overlaps(centers, bandwidth))
            rotated = GaussianKernel(centers, bandwidth)(pool.rows) @ spectrum.vectors
            # Leaving out row i takes its own term from h, so the square of that term drops from hᵀθ.
            whole, own = (contrast @ rotated) ** 2, contrast**2 @ rotated**2
            shrink = spectrum.shrinkage(penalties).T
            loss = shrink**2 @ (spectrum.values * whole) - 2 * shrink @ (whole - own)
            return loss * np.exp(np.clip(-width * np.log(bandwidth / yardstick), -600, 600))

        self._tune(centers, penalties, losses)
        basis, overlaps = KernelBasis.plain(centers, self.bandwidth_), kernel_overlaps(centers, self.bandwidth_)
        top, bottom = (
            kernel_moments(basis, self._scaler, sample, second=False).mean for sample in (numerator, denominator)
        )
        theta = ridge_solve(overlaps, top - bottom, self.regularization_)
        # Dividing by the columns' scales returns to the data's own units.
        log_volume = width * np.log(np.sqrt(np.pi) * self.bandwidth_) + np.log(self._scaler.scale).sum()
        self._kernel, self._theta = basis.kernel, theta * np.exp(-log_volume)
        self.squared_norm_ = float(self._theta @ overlaps @ theta)

    def _evaluate(self, rows: Array) -> Array:
        return self._kernel.dot(rows, self._theta)
