"""The Kullback-Leibler importance estimation procedure."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ratiokit._core import Array, Seed, Tunable, check_choice, check_count, refuse_options, with_options
from ratiokit._core.bases import Basis, Chain
from ratiokit._core.floats import bounded_exp, log_mean_exp
from ratiokit._core.folds import N_FOLDS
from ratiokit._core.held_out import cross_fitted
from ratiokit._core.kernels import GaussianKernel, KernelBasis
from ratiokit._core.losses import LogLinearKLLoss, PowerLoss
from ratiokit._core.newton import newton_path, nonnegative_fit
from ratiokit._core.samples import Pool, WeightedRows
from ratiokit._core.scaling import Scaler
from ratiokit._core.selection import Trial, best_of, grid, while_improving
from ratiokit._core.solvers import Solution
from .base.protocol import FITTING_ROWS
from .base.scaled import ScaledRatio
from .base.tuning import N_CENTERS, KernelTuning, Variant, check_centers, is_paper
from .kliep_mixtures import Bumps

_MODELS = ("kernel", "log-linear", "gaussian-mixture", "pca-mixture")
_MAX_MIXTURE_COLUMNS = 100  # a bump has their square in parameters
_BUMP_COUNTS = [1, 2, 4, 8]  # tried while the held-out likelihood gains
# Under weaker penalties than these, the likelihood runs away.
_LOG_LINEAR_PENALTIES, _MIXTURE_PENALTIES = np.logspace(-4, 0, 9), np.logspace(-3, -1, 3)
_TOLERANCE = 1e-9  # of the final fit, so that it meets its constraint
_CREDIT = 0.1  # of a row, for each kernel, or one that reaches no denominator row would be free
_LEAST_RATIO, _LEAST_MEAN = 1e-10, 1e-6  # keep the logarithm and the rescaling finite
_LEAST_LOG_RATIO = -10  # in tuning, so that one stray row cannot decide
_CLIP_BOUND = 10.0  # standard deviations, past which a mixture's bumps level off


@with_options
class KLIEP(KernelTuning, ScaledRatio):
    """KLIEP (Sugiyama, Nakajima, Kashima, von Bünau and Kawanabe, 2007), with four models of the ratio.

    Maximises E_nu[log r] subject to E_de[r] = 1, on at most 20,000 rows of each sample. Tuning is by
    likelihood cross-validation.

    It departs from the paper in two ways, unless `variant="paper"`. Denominator rows and centres are held out
    too, so that the constraint is also checked on rows that the fit did not see. And the kernel model has a penalty
    of 0.1 Σα / n, for n denominator rows, since a kernel that reaches none of them could otherwise grow without
    bound. The fit is then rescaled to meet the constraint.

    Parameters
    ----------
    model : {"kernel", "log-linear", "gaussian-mixture", "pca-mixture"}
        "kernel" is Σₗ αₗ k(x, cₗ), with α ≥ 0 and centres from the numerator. "log-linear" is the exponential
        of a kernel expansion (Tsuboi and others, 2009). "gaussian-mixture" learns each Gaussian's centre
        and covariance (Yamada and Sugiyama, 2009), and "pca-mixture" keeps those covariances to a low rank
        plus a multiple of the identity (Yamada and others, 2010). The mixtures take up to 100 columns, and
        are fitted by L-BFGS, not by the papers' fixed-point updates.
    variant, centers
        As for `ULSIF`. Only the kernel model has a `"paper"` variant, and the mixtures take no centres.
    bandwidth
        As for `ULSIF`. The mixtures learn their own, and refuse it.
    regularization
        A ridge on the log-ratio's coefficients, which we add to the last three models, whose likelihood
        is otherwise unbounded. The kernel model refuses it.
    n_centers : "auto" or int
        The number of kernels or Gaussians. "auto" is 100 kernels, or 1 to 8 Gaussians by cross-validation.
    n_components : int
        The rank in "pca-mixture".
    standardize, random_state, n_jobs
        As for `ULSIF`.

    Attributes
    ----------
    bandwidth_, regularization_ : float
        Where the model has them.
    n_centers_ : int
    centers_, coef_, mean_, scale_ : array
        As for `ULSIF`, in the kernel model.
    """

    model: Literal["kernel", "log-linear", "gaussian-mixture", "pca-mixture"] = "kernel"
    variant: Variant = "improved"
    centers: ArrayLike | None = None
    bandwidth: Tunable = "auto"
    regularization: Tunable = "auto"
    n_centers: int | Literal["auto"] = "auto"
    n_components: int = 1
    standardize: bool = True
    random_state: Seed = 0
    n_jobs: int | None = None

    def _fit(self, numerator: WeightedRows, denominator: WeightedRows, rng: np.random.Generator) -> None:
        model = check_choice("model", self.model, _MODELS)
        if model != "pca-mixture":
            refuse_options(self, f"model={model!r}", n_components=1)
        if model != "kernel":
            refuse_options(self, f"model={model!r}", variant="improved")
        pool = self._pool([numerator, denominator], FITTING_ROWS, rng)
        count = None if self.n_centers == "auto" else check_centers(self.n_centers)
        if model == "kernel":
            self._fit_kernels(pool, count or N_CENTERS, rng)
        elif model == "log-linear":
            self._fit_log_linear(pool, count or N_CENTERS, rng)
        else:
            self._fit_mixture(pool, [count] if count else _BUMP_COUNTS, rng)

    def _fit_kernels(self, pool: Pool, count: int, rng: np.random.Generator) -> None:
        refuse_options(self, "model='kernel'", regularization="auto")
        seed, folds = rng.integers(2**32), pool.folds(N_FOLDS, rng)
        given, as_published = self._given_centers(self.centers, "auto"), is_paper(self.variant)

        def fit(bandwidth: float, part: Pool) -> tuple[GaussianKernel, Solution]:
            seen = pool if as_published else part  # a centre on a held-out row gives that row away
            centers = seen.centers(count, np.random.default_rng(seed), seen.numerator) if given is None else given
            kernel, top = GaussianKernel(centers, bandwidth, double=True), part.samples()[0]
            credit = 0 if as_published else _CREDIT / part.counts[1].sum()
            return kernel, _fit_weights(kernel(top.rows), top.shares, seen.denominator @ kernel(seen.rows), credit)

        def log_ratio(bandwidth: float, part: Pool) -> Callable[[Array], Array]:
            kernel, solution = fit(bandwidth, part)
            return lambda rows: np.log(kernel(rows) @ solution.point)

        def losses(bandwidth: float) -> list[float]:
            held_out = cross_fitted(pool, folds, partial(log_ratio, bandwidth))
            return [-float(pool.numerator @ held_out) if as_published else _misfit(pool, held_out)]

        self.bandwidth_ = self._best(pool.rows, np.zeros(1), losses).bandwidth
        kernel, found = fit(self.bandwidth_, pool)
        self._show_expansion(kernel, found.checked(self, "Try a larger bandwidth."))
        self._ratio: Basis = partial(kernel.dot, coefficients=self.coef_)
        self.n_centers_ = len(kernel)

    def _fit_log_linear(self, pool: Pool, count: int, rng: np.random.Generator) -> None:
        given, loss = self._given_centers(self.centers, "auto"), LogLinearKLLoss(*pool.mass)
        centers = pool.centers(count, rng) if given is None else given

        def losses(pool: Pool, basis: KernelBasis, penalties: Array) -> Array:
            return np.array([_misfit(pool, fit.held_out) for fit in newton_path(basis(pool.rows), loss, penalties)])

        self._tune_on_features(pool, centers, _LOG_LINEAR_PENALTIES, losses)
        basis = KernelBasis.on(centers, self.bandwidth_)
        (fit,) = newton_path(basis(pool.rows), loss, [self.regularization_], _TOLERANCE)
        Solution(fit.coefficients, fit.n_iter, fit.converged).checked(self, "Try a larger regularization.")
        self._ratio, self.n_centers_ = Chain(basis, fit, bounded_exp), len(centers)

    def _fit_mixture(self, pool: Pool, counts: list[int], rng: np.random.Generator) -> None:
        refuse_options(self, f"model={self.model!r}", bandwidth="auto", centers=None)
        width = check_count("The number of columns of a mixture", pool.rows.shape[1], 1, _MAX_MIXTURE_COLUMNS)
        rank = check_count("n_components", self.n_components, 1, width) if self.model == "pca-mixture" else None
        # The penalty and the starts are made for rows of unit spread.
        spread = 1.0 if self.standardize else float(np.sqrt(pool.rows.var(axis=0).mean())) or 1.0
        scaler = Scaler(np.zeros(width), np.full(width, spread), _CLIP_BOUND)
        mixture, pool = Bumps(width, rank), pool.with_rows(scaler(pool.rows))
        penalties = grid("regularization", self.regularization, _MIXTURE_PENALTIES)
        folds = pool.folds(3, rng)

        def path(start: Array, part: Pool, up_to: float) -> list[Solution]:
            # From the weakest penalty up: a strong one merges the bumps, and they never part again.
            solutions = [Solution(start, 0, True)]
            for penalty in penalties[penalties <= up_to][::-1]:
                solutions.append(mixture.fit(solutions[-1].point, part, penalty))
            return solutions[:0:-1]

        def trial(count: int) -> Trial[Array]:
            start = mixture.start(_cluster_means(pool, count, rng), rng)

            def fit(part: Pool) -> Callable[[Array], Array]:
                fits = path(start, part, np.inf)
                return lambda rows: np.column_stack([mixture.log_ratio(solution.point, rows) for solution in fits])

            held_out = zip(penalties.tolist(), cross_fitted(pool, folds, fit).T, strict=True)
            return best_of(Trial(np.nan, penalty, _misfit(pool, logs), start) for penalty, logs in held_out)

        best = best_of(while_improving(map(trial, counts), patience=2))
        parameters = path(best.model, pool, best.regularization)[0].checked(self, "Try fewer n_centers.")
        self._ratio = Chain(scaler, partial(mixture.log_ratio, parameters), bounded_exp)
        self.regularization_, self.n_centers_ = best.regularization, len(parameters)

    def _evaluate(self, rows: Array) -> Array:
        return self._ratio(rows)


def _fit_weights(values: Array, shares: Array, means: Array, credit: float) -> Solution:
    """The kernel model's α, from the kernels' `values` at the numerator's rows and their `means` over the denominator.

    Minimising E_de[r] − E_nu[log r] meets the constraint by itself.
    """
    cost = means + credit
    design = np.vstack([values / cost, np.ones(len(cost))])  # the last row is E_de[r]
    loss = PowerLoss(np.r_[shares, 0], np.r_[np.zeros(len(shares)), 1], 0)
    solution = nonnegative_fit(design, loss, 0, np.full(len(cost), 1 / len(cost)), _LEAST_RATIO)
    alpha = solution.point / cost
    return Solution(alpha / max(float(means @ alpha), _LEAST_MEAN), solution.n_iter, solution.converged)


def _cluster_means(pool: Pool, count: int, rng: np.random.Generator) -> Array:
    """The numerator's k-means, after ten of Lloyd's steps. A bump that starts on a lone row stays there."""
    from sklearn.cluster import KMeans  # a slow import

    start = pool.centers(count, rng, pool.numerator)
    return (
        KMeans(len(start), init=start, max_iter=10, tol=0).fit(pool.rows, sample_weight=pool.numerator).cluster_centers_
    )


def _misfit(pool: Pool, log_ratio: Array) -> float:
    """Minus the numerator's mean log-ratio, once the ratio is scaled to average 1 over the denominator."""
    log_ratio = np.maximum(log_ratio, _LEAST_LOG_RATIO)
    return log_mean_exp(log_ratio, pool.denominator) - float(pool.numerator @ log_ratio)
