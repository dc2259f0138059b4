"""The kernel M-estimator of the Kullback-Leibler divergence."""

from dataclasses import dataclass

import numpy as np

from ratiokit._core import TINY, Array, InputError, with_options
from ratiokit._core.kernels import KernelBasis, KernelMatrix, median_distance
from ratiokit._core.newton import newton_path
from ratiokit._core.samples import Pool
from ratiokit._core.selection import grid
from ratiokit._core.solvers import Solution
from .base.full_kernel import RepresenterRatio
from .base.held_out import held_out_log_losses
from .base.tuning import Variant, is_paper

_TUNING_TOLERANCE = 1e-5  # far below the differences between settings
_MAX_NEWTON_STEPS, _INNER_TOLERANCE = 200, 1e-4  # a step need not be exact, since the next corrects it
_PAPER_RATE = 0.9  # of the penalty's fall with the rows


@dataclass(frozen=True)
class _ConjugateLoss:
    """E_de[−log(−w)] − E_nu[w] as a function of w + 1 at each row, up to a constant."""

    numerator: Array
    denominator: Array

    def __call__(self, fitted: Array) -> float:
        slack = self._slack(fitted)
        return float(-self.denominator @ np.log(slack) - self.numerator @ fitted) if slack.min() > 0 else np.inf

    def derivatives(self, fitted: Array) -> tuple[Array, Array]:
        slack = self._slack(fitted)
        return self.denominator / slack - self.numerator, self.denominator / slack**2

    def _slack(self, fitted: Array) -> Array:
        return np.where(self.denominator > 0, 1 - fitted, 1)


@with_options
class KLRatio(RepresenterRatio):
    """The unconstrained KL estimator (Nguyen, Wainwright and Jordan, 2010; Kanamori and others, 2012).

    Minimises E_de[−1 − log(−w)] − E_nu[w] + ½λ‖w + 1‖² over the Gaussian kernel space. The ratio is −1/w,
    and the Hessian K diag(r²) K / n + λK.

    The paper penalises ‖w‖, so that far from the data w tends to 0 and the ratio to infinity. Here it
    tends to 1. Between rows w can still come near 0, so the ratio is capped at its largest value on the
    denominator's rows.

    `variant="paper"` has that penalty, and no cap but 10¹² where w ≥ 0. It is not tuned: as in Kanamori and
    others, σ is the median distance between denominator rows, and λ the smaller sample's size to the power −0.9.

    Time is quadratic in rows, and the limit is 50,000 in each sample. `KLIEP` scales further.

    Parameters
    ----------
    solver : {"auto", "direct", "cg", "bfgs", "gradient"}
        "bfgs" and "gradient" minimise the objective in α, as the paper does. "direct" and "cg" take Newton
        steps on its far better conditioned dual, solving each as `KuLSIF` solves its reduced form.
    variant : {"improved", "paper"}
    bandwidth, regularization, tol, max_iter, standardize, random_state, n_jobs
        As for `KuLSIF`.

    Attributes
    ----------
    bandwidth_, regularization_ : float
    centers_, coef_, mean_, scale_ : array
        As for `KuLSIF`. They give w, or w + 1 in the improved variant.
    n_iter_ : int
    """

    variant: Variant = "improved"

    @property
    def _far(self) -> float:
        """−w far from the data."""
        return 0.0 if is_paper(self.variant) else 1.0

    def _choose_setting(self, pool: Pool, n_rows: int, rng: np.random.Generator) -> None:
        if not is_paper(self.variant):
            super()._choose_setting(pool, n_rows, rng)
            return
        bandwidths = grid("bandwidth", self.bandwidth, np.array([median_distance(pool.samples()[1].rows)]))
        penalties = grid("regularization", self.regularization, np.array([n_rows**-_PAPER_RATE]))
        if len(bandwidths) > 1 or len(penalties) > 1:
            raise InputError("variant='paper' is not tuned, so give at most one bandwidth and one regularization.")
        self.bandwidth_, self.regularization_ = float(bandwidths[0]), float(penalties[0])

    def _held_out_losses(self, pool: Pool, basis: KernelBasis, penalties: Array) -> Array:
        features, ratios = basis(pool.rows), []
        for fit in newton_path(features, _ConjugateLoss(*pool.mass), penalties, _TUNING_TOLERANCE):
            nearest = (1 - fit(features))[pool.denominator > 0].min()
            ratios.append(1 / np.maximum(1 - fit.held_out, max(nearest, TINY)))
        return held_out_log_losses(pool, np.column_stack(ratios))

    def _solve(self, gram: KernelMatrix, offset: Array, solver: str) -> Solution:
        return (self._primal if solver in ("bfgs", "gradient") else self._dual)(gram, offset, solver)

    def _primal(self, gram: KernelMatrix, offset: Array, solver: str) -> Solution:
        shares, penalty = self._shares, self.regularization_

        def objective(alpha: Array) -> tuple[float, Array]:
            # The terms of −E_nu[w] and of the penalty that are linear in α cancel.
            spread = gram @ alpha
            if (slack := self._far - spread - offset).min() <= 0:
                return np.inf, alpha
            return penalty * alpha @ spread / 2 - shares @ np.log(slack), gram @ (shares / slack + penalty * alpha)

        # This multiple of the shares cancels `offset` at every row, which puts w at −1 or below.
        solution = self._descend(objective, -shares * ((offset + 1 - self._far) / (gram @ shares)).max(), solver)
        self._ratio = 1 / (self._far - gram @ solution.point - offset)
        return solution

    def _dual(self, gram: KernelMatrix, offset: Array, solver: str) -> Solution:
        """Newton's method on the optimality condition r = −1/w, where α = −shares · r / λ."""
        shares, penalty, root = self._shares, self.regularization_, np.sqrt(self._shares)
        ratio, converged, tol = np.ones(len(offset)), False, max(self.tol, gram.rounding / penalty)
        for n_iter in range(1, min(self.max_iter, _MAX_NEWTON_STEPS) + 1):  # noqa: B007
            misfit = 1 - ratio * (self._far + gram @ (shares * ratio) / penalty - offset)  # 1 + r w
            if converged := bool(np.sqrt(shares @ misfit**2) <= tol * ratio.max()):
                break
            right = penalty * root * misfit
            change = self._solve_reduced(gram, root * ratio, right, solver, _INNER_TOLERANCE).point / root
            # `change` is relative. A fall is taken as a rise of 1/r, which keeps r positive.
            ratio = ratio * np.where(change > 0, 1 + change, 1 / (1 + np.abs(change)))
        self._ratio = ratio
        return Solution(-shares * ratio / penalty, n_iter, converged)

    def _hessian(self, gram: Array) -> Array:
        return (gram * self._shares * self._ratio**2) @ gram + self.regularization_ * gram

    def _evaluate(self, rows: Array) -> Array:
        return 1 / np.maximum(self._far - self._expansion(rows), max(self._far / self._ratio.max(), TINY))
