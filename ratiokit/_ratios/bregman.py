"""Ratio fitting under a choice of Bregman divergences."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from ratiokit._core import Array, check_choice, check_number, refuse_options, with_options
from ratiokit._core.held_out import cross_fitted
from ratiokit._core.kernels import GaussianKernel
from ratiokit._core.losses import Loss, PowerLoss, RatioLogisticLoss
from ratiokit._core.newton import nonnegative_fit
from ratiokit._core.samples import Pool, WeightedRows
from ratiokit._core.selection import grid
from ratiokit._core.solvers import Solution
from .base.protocol import FITTING_ROWS
from .base.scaled import ScaledRatio
from .base.tuning import KernelOptions, check_centers
from .own_loss import Convex, OwnLoss, check_convex

_FLOOR = 1e-3  # of the ratio, which keeps every loss finite
_PENALTIES = np.logspace(-4, -1, 4)  # few, since each costs a fit in each fold


@with_options
class BregmanRatio(KernelOptions, ScaledRatio):
    """Ratio fitting under a Bregman divergence (Sugiyama, Suzuki and Kanamori, 2012).

    Fits r(x) = 0.001 + Σₗ αₗ k(x, cₗ), with α ≥ 0 and centres from the denominator, by minimising

        E_de[g′(r) r − g(r)] − E_nu[g′(r)] + ½λ‖α‖².

    The small constant keeps every loss finite. Tuning is by three-fold cross-validation of the same loss.
    The fit uses at most 20,000 rows of each sample.

    Parameters
    ----------
    loss : {"power", "squared", "kl", "logistic"} or function
        g(t) is (t¹⁺ᵃ − t) / a(1 + a), (t − 1)²/2, t log t − t, or t log t − (1 + t) log(1 + t). The power
        loss runs from "kl" at a = 0 to "squared" at a = 1. It weighs each row's influence by rᵃ, so it resists
        numerator rows that stray to where the model's ratio is small, outside the denominator. A function
        is g itself, for an array of ratios. It must be strictly convex, and written with `autograd.numpy`.
    exponent : float in (0, 1]
        a. It belongs to the power loss, and is refused beside another.
    bandwidth, regularization, n_centers, standardize, random_state, n_jobs
        As for `ULSIF`.

    Attributes
    ----------
    bandwidth_, regularization_, centers_, coef_, mean_, scale_
        As for `ULSIF`.
    """

    loss: Literal["power", "squared", "kl", "logistic"] | Convex = "power"
    exponent: float = 0.5

    def _fit(self, numerator: WeightedRows, denominator: WeightedRows, rng: np.random.Generator) -> None:
        pool = self._pool([numerator, denominator], FITTING_ROWS, rng)
        # A kernel centred on stray numerator rows would fit them under any loss, however robust.
        centers = pool.centers(check_centers(self.n_centers), rng, pool.denominator)
        loss = self._loss_on(pool)
        penalties, folds = grid("regularization", self.regularization, _PENALTIES), pool.folds(3, rng)

        def losses(bandwidth: float) -> list[float]:
            kernel = GaussianKernel(centers, bandwidth, double=True)

            def fit(part: Pool) -> Callable[[Array], Array]:
                alphas = np.column_stack([solution.point for solution in self._path(part, kernel, penalties)])
                return lambda rows: _FLOOR + kernel(rows) @ alphas

            return [loss(ratio) for ratio in cross_fitted(pool, folds, fit).T]

        self._tune(centers, penalties, losses)
        self._kernel = GaussianKernel(centers, self.bandwidth_, double=True)
        *_, found = self._path(pool, self._kernel, penalties[penalties >= self.regularization_])
        self._show_expansion(self._kernel, found.checked(self, "Try a larger regularization."))

    def _path(self, pool: Pool, kernel: GaussianKernel, penalties: Array) -> Iterator[Solution]:
        design, loss = kernel(pool.rows), self._loss_on(pool)
        alpha = np.full(len(kernel), 1 / max(pool.denominator @ design.sum(axis=1), 1))
        for penalty in penalties:
            solution = nonnegative_fit(design, loss, penalty, alpha, _FLOOR)
            alpha = solution.point
            yield solution

    def _loss_on(self, pool: Pool) -> Loss:
        if callable(self.loss):
            refuse_options(self, "a loss of your own", exponent=0.5)
            return OwnLoss(pool.numerator, pool.denominator, check_convex(self.loss))
        name = check_choice("loss", self.loss, ("power", "squared", "kl", "logistic"))
        if name != "power":
            refuse_options(self, f"loss={name!r}", exponent=0.5)
        if name == "logistic":
            return RatioLogisticLoss(*pool.mass)
        exponents = {"kl": 0.0, "squared": 1.0, "power": check_number("exponent", self.exponent, 0, 1, "(]")}
        return PowerLoss(pool.numerator, pool.denominator, exponents[name])

    def _evaluate(self, rows: Array) -> Array:
        return _FLOOR + self._kernel.dot(rows, self.coef_)
