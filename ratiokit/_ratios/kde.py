"""The two-step baseline: estimate both densities, then divide."""

from collections.abc import Callable

import numpy as np

from ratiokit._core import Array, Seed, Tunable, with_options
from ratiokit._core.floats import bounded_exp
from ratiokit._core.folds import N_FOLDS
from ratiokit._core.held_out import cross_fitted
from ratiokit._core.kernels import GaussianKernel, median_distance
from ratiokit._core.samples import Pool, WeightedRows
from ratiokit._core.selection import Trial, grid, select
from .base.protocol import TUNING_ROWS
from .base.scaled import ScaledRatio

_MAX_ROWS = 50_000  # prediction visits each
_TUNING_ROWS = 2000  # tuning is quadratic in them
_DEPTH = 10.0  # nats below the peak of a kernel as wide as the median distance
_BANDWIDTHS = 2.0 ** np.arange(-6, 0.5, 0.5)  # in median distances


@with_options
class KDERatio(ScaledRatio):
    """The quotient of two Gaussian kernel density estimates: the baseline that direct methods beat.

    Each sample gets its own bandwidth, by five-fold likelihood cross-validation on up to 2,000 rows.
    Prediction visits every training row, and the limit is 50,000 in each sample. `ULSIF` has none.

    Parameters
    ----------
    bandwidth, standardize, random_state, n_jobs
        As for `ULSIF`.

    Attributes
    ----------
    bandwidth_ : array
        The numerator's, and the denominator's.
    """

    bandwidth: Tunable = "auto"
    standardize: bool = True
    random_state: Seed = 0
    n_jobs: int | None = None

    max_task_rows = TUNING_ROWS

    def _fit(self, numerator: WeightedRows, denominator: WeightedRows, rng: np.random.Generator) -> None:
        self._refuse_past(_MAX_ROWS, numerator, denominator)
        self._pool([numerator, denominator], TUNING_ROWS, rng)
        self._samples = [self._scaled(numerator), self._scaled(denominator)]
        # A column that is constant throughout would multiply the ratio by that of the bandwidths.
        self._varying = np.ptp(np.vstack([sample.rows for sample in self._samples]), axis=0) > 0
        self.bandwidth_ = np.array([self._choose(Pool.draw([each], _TUNING_ROWS, rng), rng) for each in self._samples])

    def _choose(self, pool: Pool, rng: np.random.Generator) -> float:
        folds, yardstick = pool.folds(N_FOLDS, rng), median_distance(pool.rows)
        # A far outlier would set the bandwidth by itself, were there no floor under its log-density.
        floor = -self._log_volume(yardstick) - _DEPTH

        def path(bandwidth: float) -> list[Trial[None]]:
            def fit(part: Pool) -> Callable[[Array], Array]:
                return lambda rows: self._log_density(part.samples()[0], bandwidth, rows)

            logs = np.maximum(cross_fitted(pool, folds, fit), floor)
            return [Trial(bandwidth, 0, -pool.mass[0] @ logs, None)]

        return select(path, grid("bandwidth", self.bandwidth, yardstick * _BANDWIDTHS)).bandwidth

    def _evaluate(self, rows: Array) -> Array:
        top, bottom = (self._log_density(*each, rows) for each in zip(self._samples, self.bandwidth_, strict=True))
        return bounded_exp(top - bottom)

    def _log_density(self, sample: WeightedRows, bandwidth: float, rows: Array) -> Array:
        kernel = GaussianKernel(sample.rows * self._varying, bandwidth)
        return kernel.log_dot(rows * self._varying, sample.shares) - self._log_volume(bandwidth)

    def _log_volume(self, bandwidth: float) -> float:
        return float(self._varying.sum() * np.log(np.sqrt(2 * np.pi) * bandwidth))
