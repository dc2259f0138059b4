"""Least-squares importance fitting with non-negative, sparse coefficients."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ratiokit._core import TINY, Array, InputError, with_options
from ratiokit._core.folds import N_FOLDS
from ratiokit._core.held_out import cross_fitted
from ratiokit._core.kernels import KernelBasis
from ratiokit._core.losses import squared_loss
from ratiokit._core.moments import Moments, kernel_moments
from ratiokit._core.samples import Pool, WeightedRows
from ratiokit._core.selection import grid
from .base.held_out import held_out_log_losses
from .base.protocol import TUNING_ROWS
from .base.scaled import ScaledRatio
from .base.tuning import N_CENTERS, KernelOptions, Variant, check_centers, is_paper

_PENALTIES = np.logspace(-3, -0.5, 11)  # the ℓ1 penalty leaves nothing past max h, which is below 1
_JITTER, _ROUNDING = 1e-5, 1e-13  # on the diagonal of H, which is all but singular: ours, and the least that works


@with_options
class LSIF(KernelOptions, ScaledRatio):
    """Constrained least-squares importance fitting (Kanamori, Hido and Sugiyama, 2009).

    Fits r(x) = Σₗ αₗ k(x, cₗ), with centres from the numerator, by minimising

        ½ αᵀHα − hᵀα + λ Σα,  subject to α ≥ 0,

    where H = E_de[kkᵀ] and h = E_nu[k]. The solution is piecewise linear in λ, and is followed exactly from one
    break to the next. Tuning is by five-fold cross-validation; the fit then sees every row.

    It departs from the paper in three ways, unless `variant="paper"`. The ℓ1 penalty shrinks the whole ratio toward 0,
    so we rescale it to average 1 over the denominator. H gets 10⁻⁵ on its diagonal. And held-out rows are scored by
    log-loss, which is steadier than the squared loss.

    Parameters
    ----------
    variant, bandwidth, regularization, n_centers, centers, standardize, random_state, n_jobs
        As for `ULSIF`.

    Attributes
    ----------
    bandwidth_, regularization_, centers_, coef_, mean_, scale_
        As for `ULSIF`. The coefficients are those after rescaling.
    path_ : dict
        ``regularization`` holds the breaks, from the λ at which α leaves 0 down to the least λ of the grid.
        ``coefficients`` has a row of α for each, before rescaling.
    """

    variant: Variant = "improved"
    centers: ArrayLike | None = None

    def _fit(self, numerator: WeightedRows, denominator: WeightedRows, rng: np.random.Generator) -> None:
        pool = self._pool([numerator, denominator], TUNING_ROWS, rng)
        n_centers, seed = check_centers(self.n_centers), rng.integers(2**32)
        penalties, folds = grid("regularization", self.regularization, _PENALTIES), pool.folds(N_FOLDS, rng)
        given, jitter = self._given_centers(self.centers, N_CENTERS), _ROUNDING if is_paper(self.variant) else _JITTER

        def centers(part: Pool) -> Array:
            # Each fold draws its own: a kernel centred on a held-out row would give that row away.
            return part.centers(n_centers, np.random.default_rng(seed), part.numerator) if given is None else given

        def losses(bandwidth: float) -> Array:
            def fit(part: Pool) -> Callable[[Array], Array]:
                basis = KernelBasis.plain(centers(part), bandwidth)
                top, bottom = (Moments.of(basis.kernel(sample.rows), sample.weights) for sample in part.samples())
                alphas = self._along(follow_path(top, bottom, penalties[-1], jitter), penalties, bottom)
                return lambda rows: basis.kernel(rows) @ alphas

            held_out = cross_fitted(pool, folds, fit)
            return squared_loss(held_out, *pool.mass) if is_paper(self.variant) else held_out_log_losses(pool, held_out)

        self._tune(pool.rows, penalties, losses)
        basis = KernelBasis.plain(centers(pool), self.bandwidth_)
        top = kernel_moments(basis, self._scaler, numerator, second=False)
        bottom = kernel_moments(basis, self._scaler, denominator)
        self.path_ = follow_path(top, bottom, penalties[-1], jitter)
        if self.regularization_ >= top.mean.max():
            raise InputError(
                f"regularization must be below {top.mean.max():.3g} at this bandwidth, or every coefficient is 0."
            )
        self._kernel = basis.kernel
        self._show_expansion(basis.kernel, self._along(self.path_, np.array([self.regularization_]), bottom)[:, 0])

    def _along(self, path: dict[str, Array], penalties: Array, denominator: Moments) -> Array:
        """A column of coefficients for each penalty."""
        alphas = np.array([np.interp(-penalties, -path["regularization"], each) for each in path["coefficients"].T])
        return alphas if is_paper(self.variant) else alphas / np.maximum(denominator.mean @ alphas, TINY)

    def _evaluate(self, rows: Array) -> Array:
        return self._kernel.dot(rows, self.coef_)


def follow_path(numerator: Moments, denominator: Moments, least: float, jitter: float = _JITTER) -> dict[str, Array]:
    """The solutions at every break from λ = max h down to `least`.

    Between breaks, the active coefficients are H⁻¹(h − λ) on their own block of H. A break comes when one
    of them falls to 0, or when an idle one's slack λ − h + Hα does.
    """
    h = numerator.mean
    hessian = denominator.second / denominator.weight + jitter * np.eye(len(h))
    active, alpha, penalty = np.zeros(len(h), bool), np.zeros(len(h)), max(float(h.max()), least)
    breaks, alphas, switched = [penalty], [alpha], int(h.argmax())
    while penalty > least:
        active[switched] ^= True
        rate = np.zeros(len(h))  # of α, as λ falls
        rate[active] = np.linalg.solve(hessian[np.ix_(active, active)], np.ones(active.sum()))
        room = np.where(active, alpha, penalty - h + hessian @ alpha)
        closing = np.where(active, -rate, 1 - hessian @ rate)
        closing[switched] = 0  # or rounding could switch it straight back
        falls = np.divide(np.maximum(room, 0), closing, out=np.full(len(h), np.inf), where=closing > TINY)
        switched = int(falls.argmin())
        reached = max(penalty - max(falls[switched], TINY), least)
        alpha, penalty = np.maximum(alpha + (penalty - reached) * rate, 0), reached
        breaks.append(penalty)
        alphas.append(alpha)
    return {"regularization": np.array(breaks), "coefficients": np.array(alphas)}
