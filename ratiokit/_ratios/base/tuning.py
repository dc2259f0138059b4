"""The options that kernel estimators share, and their way into the core's selection."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ratiokit._core import Array, InputError, Seed, Tunable, check_choice, check_count, refuse_options, with_options
from ratiokit._core.checks import as_numbers
from ratiokit._core.kernels import KernelBasis, KernelKind, median_distance
from ratiokit._core.samples import Pool
from ratiokit._core.selection import Trial, grid, select
from .kernel_choice import KernelChoice, kernel_kind

N_CENTERS = 100  # the papers' number
_MAX_CENTERS = 5000  # their kernel matrix is decomposed for each bandwidth
_BANDWIDTHS = np.array([0.125, 0.25, 0.4, 0.6, 1, 2])  # in median distances
_REMOTE = 50.0  # standard deviations

Variant = Literal["improved", "paper"]
# A bandwidth in; the held-out loss at each penalty out.
Losses = Callable[[float], Sequence[float] | Array]


class KernelTuning:
    """For an estimator with the options `bandwidth` and `regularization`."""

    bandwidth: Tunable
    regularization: Tunable

    @property
    def _kernel_choice(self) -> KernelChoice:
        return getattr(self, "kernel", "gaussian")

    @property
    def _kind(self) -> KernelKind:
        return kernel_kind(self._kernel_choice)

    def _bandwidths(self, rows: Array) -> Array:
        if callable(self._kernel_choice):
            refuse_options(self, "a kernel of your own", bandwidth="auto")
            return np.ones(1)
        # Centres are distinct rows, so beside a few recurring values, wild ones would be most of them.
        if getattr(self, "standardize", False) and (is_near := (np.abs(rows) <= _REMOTE).all(axis=1)).sum() > 1:
            rows = rows[is_near]
        return grid("bandwidth", self.bandwidth, median_distance(rows) * _BANDWIDTHS)

    def _best(self, rows: Array, penalties: Array, losses: Losses) -> Trial[None]:
        """The best setting, with bandwidths scaled to `rows`. A single setting is not tried."""
        bandwidths = self._bandwidths(rows)
        if len(bandwidths) == len(penalties) == 1:
            return Trial(float(bandwidths[0]), float(penalties[0]), np.nan, None)

        def path(bandwidth: float) -> list[Trial[None]]:
            found = zip(penalties.tolist(), losses(bandwidth), strict=True)
            return [Trial(bandwidth, penalty, loss, None) for penalty, loss in found]

        return select(path, bandwidths)

    def _tune(self, rows: Array, penalties: Array, losses: Losses) -> None:
        best = self._best(rows, penalties, losses)
        self.bandwidth_, self.regularization_ = best.bandwidth, best.regularization

    def _tune_on_features(
        self, pool: Pool, centers: Array, default: Array, losses: Callable[[Pool, KernelBasis, Array], Array]
    ) -> None:
        """`_tune`, where `losses` takes the pool, a basis on `centers` and the penalties."""
        penalties = grid("regularization", self.regularization, default)
        self._tune(
            centers, penalties, lambda width: losses(pool, KernelBasis.on(centers, width, self._kind), penalties)
        )


@with_options
class KernelOptions(KernelTuning):
    """The constructor of an estimator on a limited number of centres."""

    bandwidth: Tunable = "auto"
    regularization: Tunable = "auto"
    n_centers: int = N_CENTERS
    standardize: bool = True
    random_state: Seed = 0
    n_jobs: int | None = None


def is_paper(variant: Variant) -> bool:
    return check_choice("variant", variant, ("improved", "paper")) == "paper"


def given_centers(centers: ArrayLike, width: int) -> Array:
    """A user's centres, in the input's units. A flat array is a single column."""
    rows = as_numbers("centers", centers)
    rows = rows[:, None] if rows.ndim == 1 else rows
    if rows.shape[1:] != (width,) or not 0 < len(rows) <= _MAX_CENTERS or not np.isfinite(rows).all():
        raise InputError(
            f"centers must be from 1 to {_MAX_CENTERS:,} rows of {width:,} finite number(s), not of shape {rows.shape}."
        )
    return rows


def check_centers(n_centers: Any) -> int:
    return check_count("n_centers", n_centers, 1, _MAX_CENTERS)
