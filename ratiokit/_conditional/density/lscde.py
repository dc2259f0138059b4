"""Least-squares conditional density estimation."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ratiokit._core import Array, Seed, Tunable, refuse_options, with_options
from ratiokit._core.kernels import median_distance
from ratiokit._core.scaling import Scaler
from ratiokit._core.selection import grid
from ratiokit._ratios.base.tuning import Variant, check_centers, given_centers, is_paper
from .base import DensityEstimator
from .kernel_density import TUNING_ROWS, Gate, KernelDensity
from .mixture import Expert, Mixture, Placement
from .standardiser import Trends
from .training import Training

_N_CENTERS = 150  # each setting solves for them in every fold
_PAPER_GRID = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10])  # of σ and of λ
_BASE_WEIGHT = 1e-3  # of the broad Student's t
_BANDWIDTHS, _RESPONSE_BANDWIDTHS = np.geomspace(0.04, 2, 8), np.geomspace(0.02, 1, 10)  # in median distances
_PENALTIES = np.logspace(-3, 0, 4)  # relative to the kernel's volume


@with_options
class LSCDE(DensityEstimator):
    """Least-squares conditional density estimation (Sugiyama, Takeuchi, Suzuki and others, 2010).

    Fits the ratio p(x, y) / p(x) as Σₗ αₗ k(x, uₗ) k(y, vₗ). With H = ∫E[φφᵀ]dy and h = E[φ], both in closed
    form, α = max(0, (H + λVI)⁻¹h), where V = (πσ²)^(d/2). The result is normalised over y analytically.
    Tuning is by five-fold likelihood on 1,000 rows; the fit then sees up to a million.

    Unlike the paper, x and y have their own bandwidths, and a thousandth of the mass goes to a broad
    Student's t, so that the density is never 0. `conditional_density` builds on this estimator, and is
    much better where there is a trend or there are irrelevant inputs.

    `variant="paper"` has one bandwidth for both, α = max(0, (H + λI)⁻¹h), and no t.

    Parameters
    ----------
    centers : (n_centers, n_inputs + n_responses) array, optional
        The pairs (uₗ, vₗ), in the data's units, in place of a random choice of rows.
    variant, bandwidth, regularization, n_centers, standardize, random_state, n_jobs
        As for `ULSIF`. `bandwidth` is that of the inputs.
    response_bandwidth : "auto", float or sequence of float
        σ of the response. "auto" keeps above half the step of a rounded response.

    Attributes
    ----------
    bandwidth_, response_bandwidth_, regularization_ : float
    centers_, coef_, mean_, scale_ : array
        As for `ULSIF`, with the response's columns after the inputs'. Only the coefficients' proportions matter.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import LSCDE
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> LSCDE().fit(x[:, None], x + noise).quantile([[0.0]], [0.16, 0.84]).round()
    array([[-1.,  1.]])
    """

    _fitting_rows = 1_000_000

    variant: Variant = "improved"
    centers: ArrayLike | None = None
    bandwidth: Tunable = "auto"
    response_bandwidth: Tunable = "auto"
    regularization: Tunable = "auto"
    n_centers: int = _N_CENTERS
    standardize: bool = True
    random_state: Seed = 0
    n_jobs: int | None = None

    def _fit(self, data: Training) -> Mixture:
        spread = median_distance(data.y[:TUNING_ROWS])
        inputs, response = data.scalers
        scaler = Scaler(np.r_[inputs.center, response.center], np.r_[inputs.scale, response.scale])
        centers, count = None, check_centers(self.n_centers)
        if self.centers is not None:
            refuse_options(self, "centers", n_centers=_N_CENTERS)
            centers = scaler(given_centers(self.centers, len(scaler.scale)))
        if is_paper(self.variant):
            refuse_options(self, "variant='paper'", response_bandwidth="auto")
            bandwidths, widths, penalties = _PAPER_GRID, None, _PAPER_GRID
        else:
            bandwidths, penalties = median_distance(data.inputs) * _BANDWIDTHS, _PENALTIES
            widths = np.unique(np.maximum(spread * _RESPONSE_BANDWIDTHS, data.least.max()))
            widths = grid("response_bandwidth", self.response_bandwidth, widths)
        bandwidths = grid("bandwidth", self.bandwidth, bandwidths)
        penalties = grid("regularization", self.regularization, penalties)
        density = KernelDensity.fit(data.inputs, data.y, data.shares, count, bandwidths, widths, penalties, centers)
        self.centers_, self.coef_ = scaler.inverse(density.centers), density.alpha
        self.mean_, self.scale_ = scaler.center, scaler.scale
        self.bandwidth_ = density.gate.kernel.bandwidth
        self.response_bandwidth_ = float(density.width)
        self.regularization_ = density.regularization
        width = data.y.shape[1]
        experts = [
            Expert(partial(_unmoved, width, density.gate), np.eye(width), density.means, density.width),
            Expert(partial(_unmoved, width, None), np.eye(width), np.zeros((1, width)), spread, freedom=3),
        ]
        if is_paper(self.variant):
            return Mixture(experts[:1], np.ones(1), *data.scalers)
        return Mixture(experts, np.array([1 - _BASE_WEIGHT, _BASE_WEIGHT]), *data.scalers)


def _unmoved(width: int, gate: Gate | None, rows: Array, _: Trends) -> Placement:
    """Components that stay where they are, whatever the inputs."""
    size = len(rows), width
    return Placement(np.zeros(size), np.ones(size), np.zeros((len(rows), 1)) if gate is None else gate(rows))
