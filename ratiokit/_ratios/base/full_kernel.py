"""What the estimators with a kernel on every row share: their limit, kernel matrix and options."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Literal

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ratiokit._core import Array, Seed, Tunable, check_choice, check_count, check_number, with_options
from ratiokit._core.kernels import KernelBasis, KernelMatrix, gram_matrix
from ratiokit._core.samples import Pool, WeightedRows
from ratiokit._core.solvers import Objective, Solution, conjugate_gradients, descend
from ratiokit._core.spectrum import ridge_solve
from .protocol import TUNING_ROWS
from .scaled import ScaledRatio
from .tuning import KernelTuning

Solver = Literal["auto", "direct", "cg", "bfgs", "gradient"]
_MAX_ROWS = 50_000  # a product with the kernel matrix then takes seconds
_MAX_DENSE_ROWS = 10_000  # 800 MB
_TUNING_CENTERS = 150  # of the low-rank kernel that stands in for the full one
_PENALTIES = np.logspace(-4, 0, 9)  # a weaker one would need double precision
_FEW_ROWS = 300  # a dense solve is quicker than iterating
_SINGLE_ROWS, _SINGLE_PENALTY = 1500, 1e-4  # w is a difference of sums of size 1/λ, which needs a fair λ
_MEMORY = 20  # steps of BFGS


@with_options
class RepresenterRatio(KernelTuning, ScaledRatio):
    """An M-estimator over a whole kernel space (Kanamori, Suzuki and Sugiyama, 2012).

    For a convex ψ, it minimises E_de[ψ(w)] − E_nu[w] + ½λ‖w‖², and the ratio is ψ′(w). By the paper's
    Lemma 1, the solution is w = Σᵢ αᵢ k(·, Xᵢ) + E_nu[k(·, Y)] / λ, so only the coefficients α of the
    denominator's rows X are unknown.
    """

    bandwidth: Tunable = "auto"
    regularization: Tunable = "auto"
    solver: Solver = "auto"
    tol: float = 1e-8
    max_iter: int = 4000
    standardize: bool = True
    random_state: Seed = 0
    n_jobs: int | None = None

    @abstractmethod
    def _held_out_losses(self, pool: Pool, basis: KernelBasis, penalties: Array) -> Array:
        """The held-out loss at each penalty, with `basis` standing in for the full kernel."""

    @abstractmethod
    def _solve(self, gram: KernelMatrix, offset: Array, solver: str) -> Solution:
        """α, given `offset`: the numerator's part of w at the denominator's rows."""

    @abstractmethod
    def _hessian(self, gram: Array) -> Array: ...

    def condition_number(self) -> float:
        """Of the objective's Hessian in α at the solution, for at most 10,000 denominator rows.

        Past about 1e15 it is lost in rounding, and means only "singular".
        """
        check_is_fitted(self)
        self._refuse_past(_MAX_DENSE_ROWS, self._denominator, what="condition_number")
        gram = gram_matrix(self._denominator.rows, self.bandwidth_, self._kind)
        return float(np.linalg.cond(self._hessian(gram)))

    max_task_rows = TUNING_ROWS

    def _fit(self, numerator: WeightedRows, denominator: WeightedRows, rng: np.random.Generator) -> None:
        solver = check_choice("solver", self.solver, ("auto", "direct", "cg", "bfgs", "gradient"))
        check_number("tol", self.tol, 0, 1, "()")
        check_count("max_iter", self.max_iter, 1, 10**7)
        self._refuse_past(_MAX_ROWS, numerator, denominator)
        if solver == "direct":
            self._refuse_past(_MAX_DENSE_ROWS, denominator, what="solver='direct'")
        pool = self._pool([numerator, denominator], TUNING_ROWS, rng)
        self._choose_setting(pool, min(len(numerator), len(denominator)), rng)
        penalty = self.regularization_

        numerator, self._denominator = (self._scaled(sample) for sample in (numerator, denominator))
        rows, self._shares = self._denominator.rows, self._denominator.shares
        double = solver not in ("auto", "cg") or len(rows) <= _SINGLE_ROWS or penalty < _SINGLE_PENALTY
        top = self._kind(numerator.rows, self.bandwidth_, double=double)
        offset = top.dot(rows, numerator.shares) / penalty
        if solver == "auto":
            solver = "direct" if len(rows) <= _FEW_ROWS else "cg"
        solution = self._solve(KernelMatrix(rows, self.bandwidth_, self._kind, double=double), offset, solver)
        self.n_iter_ = max(solution.n_iter, 1)
        self._kernel = self._kind(np.vstack([rows, numerator.rows]), self.bandwidth_, double=double)
        alpha = solution.checked(self, "Raise max_iter or regularization, or use solver='auto'.")
        self._show_expansion(self._kernel, np.r_[alpha, numerator.shares / penalty])

    def _choose_setting(self, pool: Pool, n_rows: int, rng: np.random.Generator) -> None:
        """Set the bandwidth and the penalty, where the smaller sample has `n_rows`."""
        self._tune_on_features(pool, pool.centers(_TUNING_CENTERS, rng), _PENALTIES, self._held_out_losses)

    def _expansion(self, rows: Array) -> Array:
        return self._kernel.dot(rows, self.coef_)

    def _solve_reduced(self, gram: KernelMatrix, scale: Array, right: Array, solver: str, tol: float) -> Solution:
        """Solve (SKS + λI) x = right for S = diag(scale). Its condition number is at most 1 + ‖scale‖²/λ."""
        if solver == "direct":
            return Solution(ridge_solve(gram.dense() * np.outer(scale, scale), right, self.regularization_), 1, True)

        def product(x: Array) -> Array:
            return scale * (gram @ (scale * x)) + self.regularization_ * x

        return self._solve_quadratic(product, right, solver, tol)

    def _solve_quadratic(self, product: Callable[[Array], Array], right: Array, solver: str, tol: float) -> Solution:
        """Minimise ½ xᵀAx − rightᵀx by iteration, where `product` applies A."""
        if solver == "cg":
            return conjugate_gradients(product, right, tol, self.max_iter)

        def objective(x: Array) -> tuple[float, Array]:
            gradient = product(x) - right
            return x @ (gradient - right) / 2, gradient

        return self._descend(objective, np.zeros(len(right)), solver)

    def _descend(self, objective: Objective, start: Array, solver: str) -> Solution:
        return descend(objective, start, self.tol, self.max_iter, memory=_MEMORY if solver == "bfgs" else 0)
