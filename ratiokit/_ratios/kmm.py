"""Kernel mean matching."""

import numpy as np
from scipy.optimize import brentq

from ratiokit._core import TINY, Array, Seed, Tunable, check_number, with_options
from ratiokit._core.kernels import GaussianKernel, KernelMatrix
from ratiokit._core.samples import WeightedRows, effective_size
from ratiokit._core.solvers import Solution
from .base.protocol import TUNING_ROWS, fit_to
from .base.scaled import ScaledRatio
from .ulsif import ULSIF

_MAX_ROWS = 10_000  # each step multiplies by their kernel matrix
_TASK_ROWS = 2000  # a task fits six times
_MAX_STEPS = 5000  # a well-posed match takes hundreds
_TOLERANCE = 2e-5  # on the gradient, near what single precision resolves


@with_options
class KMM(ScaledRatio):
    """Kernel mean matching (Huang, Smola, Gretton, Borgwardt and Schölkopf, 2006).

    Finds the weights β on the denominator's rows that minimise ‖E_de[β k(x, ·)] − E_nu[k(x, ·)]‖² in the
    Gaussian kernel space, subject to 0 ≤ β ≤ B and 1 − ε ≤ E_de[β] ≤ 1 + ε.

    The weights themselves are spiky, and exist only at those rows. `predict` is the inductive form: the
    penalised least-squares regression of β on the same kernel, clipped to [0, B]. KMM's own objective
    cannot compare bandwidths, and the paper takes the median distance. Here the bandwidth and the penalty
    are those that `ULSIF` chooses for the same two samples.

    Time is quadratic in rows, and the limit is 10,000 in each sample. `ULSIF` has none.

    Parameters
    ----------
    max_weight : float
        B, at least 1.
    mean_tolerance : float in [0, 1], optional
        ε. By default 1/√n, the standard error of the mean of n weights of unit spread.
    bandwidth, standardize, random_state, n_jobs
        As for `ULSIF`.
    regularization
        The inductive form's penalty. It does not affect `weights_` at a given bandwidth.

    Attributes
    ----------
    weights_ : array
        β for each denominator row, in order. A row whose `sample_weight` is 0 gets 0.
    bandwidth_, regularization_ : float
    n_iter_ : int
    """

    max_weight: float = 1000.0
    mean_tolerance: float | None = None
    bandwidth: Tunable = "auto"
    regularization: Tunable = "auto"
    standardize: bool = True
    random_state: Seed = 0
    n_jobs: int | None = None

    max_task_rows = _TASK_ROWS

    def _fit(self, numerator: WeightedRows, denominator: WeightedRows, rng: np.random.Generator) -> None:
        cap, present = check_number("max_weight", self.max_weight, 1, np.inf), denominator.shares > 0
        slack = effective_size(denominator.shares) ** -0.5 if self.mean_tolerance is None else self.mean_tolerance
        slack = check_number("mean_tolerance", slack, 0, 1 + TINY)
        self._refuse_past(_MAX_ROWS, numerator, denominator)
        self._pool([numerator, denominator], TUNING_ROWS, rng)
        numerator, denominator = self._scaled(numerator), self._scaled(denominator)

        smoother = ULSIF(
            bandwidth=self.bandwidth, regularization=self.regularization, standardize=False, random_state=rng
        )
        fit_to(smoother, numerator, denominator)
        self.bandwidth_, self.regularization_ = smoother.bandwidth_, smoother.regularization_

        rows, shares = denominator.rows, denominator.shares
        target = GaussianKernel(numerator.rows, self.bandwidth_).dot(rows, numerator.shares)
        solution = _match(KernelMatrix(rows, self.bandwidth_), target, shares, cap, slack)
        self.weights_, self.n_iter_ = np.zeros(len(present)), solution.n_iter
        self.weights_[present] = solution.checked(self, "Try a smaller max_weight.")
        # Regressing β on the kernel is uLSIF with the weighted denominator in the numerator's place.
        smoother.set_params(bandwidth=self.bandwidth_, regularization=self.regularization_)
        self._smoother = fit_to(smoother, WeightedRows(rows, shares * (solution.point + TINY)), denominator)

    def _evaluate(self, rows: Array) -> Array:
        return np.minimum(self._smoother.predict(rows), self.max_weight)


def _match(gram: KernelMatrix, target: Array, shares: Array, cap: float, slack: float) -> Solution:
    """Accelerated projected gradients with restarts (O'Donoghue and Candès, 2015), in the metric of `shares`."""

    def project(weights: Array) -> Array:
        def excess(shift: float, mean: float) -> float:
            return float(shares @ np.clip(weights + shift, 0, cap)) - mean

        found = excess(0, 0)
        mean = float(np.clip(found, 1 - slack, 1 + slack))
        if abs(mean - found) < TINY:
            return np.clip(weights, 0, cap)
        return np.clip(weights + brentq(excess, -weights.max() - 1, 3 - weights.min(), (mean - TINY / 10,)), 0, cap)

    step = 1 / (gram @ shares).max()  # no eigenvalue exceeds the largest row sum
    weights = ahead = np.ones(len(shares))
    momentum = 0
    for n_iter in range(1, _MAX_STEPS + 1):
        moved = project(ahead - step * (gram @ (shares * ahead) - target))
        if np.sqrt(shares @ (moved - ahead) ** 2) < _TOLERANCE * step:
            return Solution(moved, n_iter, True)
        momentum = 0 if (shares * (ahead - moved)) @ (moved - weights) > 0 else momentum + 1
        weights, ahead = moved, moved + momentum / (momentum + 3) * (moved - weights)
    return Solution(weights, _MAX_STEPS, False)
