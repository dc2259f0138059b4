"""Least-squares ratio fitting over a whole kernel space."""

import numpy as np

from ratiokit._core import Array, check_flag, with_options
from ratiokit._core.kernels import KernelBasis, KernelMatrix
from ratiokit._core.ridge import RidgePath
from ratiokit._core.samples import Pool
from ratiokit._core.solvers import Solution
from .base.full_kernel import RepresenterRatio
from .base.held_out import held_out_log_losses
from .base.kernel_choice import KernelChoice


@with_options
class KuLSIF(RepresenterRatio):
    """Kernelised uLSIF, and its reduced form R-KuLSIF (Kanamori, Suzuki and Sugiyama, 2012).

    Minimises ½ E_de[w²] − E_nu[w] + ½λ‖w‖² over the kernel's whole space, and clips w at 0. With K the
    kernel matrix of the n denominator rows, the Hessian is K²/n + λK. The reduced form has the same
    solution and the Hessian K/n + λI, whose condition number is at most 1 + 1/λ for a kernel within 1.

    Time is quadratic in rows, and the limit is 50,000 in each sample; `ULSIF` has none. Tuning is by
    leave-one-out log-loss on a low-rank approximation of the kernel.

    Parameters
    ----------
    reduced : bool
        Solve R-KuLSIF. The plain form is there to be compared with it.
    solver : {"auto", "direct", "cg", "bfgs", "gradient"}
        A dense solve (up to 10,000 rows), conjugate gradients, limited-memory BFGS or steepest descent.
        "auto" uses conjugate gradients past 300 rows. Iterative solvers store the kernel matrix only while
        it takes under 400 MB, and otherwise recompute it block by block.
    tol : float
        Iteration ends when the gradient has shrunk by this factor.
    max_iter : int
        It ends with a warning after this many steps.
    kernel, bandwidth, regularization, standardize, random_state, n_jobs
        As for `ULSIF`.

    Attributes
    ----------
    bandwidth_, regularization_ : float
    centers_, coef_, mean_, scale_ : array
        As for `ULSIF`. The centres are the denominator's rows, and then the numerator's.
    n_iter_ : int

    Examples
    --------
    >>> from ratiokit import KuLSIF, datasets
    >>> numerator, denominator, _ = datasets.make_gaussian_shift(200, 400, n_columns=5)
    >>> model = KuLSIF(regularization=0.01).fit_samples(numerator, denominator)
    >>> model.condition_number() < 1 + 1 / 0.01
    True
    """

    reduced: bool = True
    kernel: KernelChoice = "gaussian"

    def _held_out_losses(self, pool: Pool, basis: KernelBasis, penalties: Array) -> Array:
        path = RidgePath(basis.uncentred()(pool.rows), pool.denominator, intercept=False)
        return held_out_log_losses(pool, path.held_out_path(pool.numerator, penalties))

    def _solve(self, gram: KernelMatrix, offset: Array, solver: str) -> Solution:
        shares, penalty = self._shares, self.regularization_
        if check_flag("reduced", self.reduced):
            # Equation 11, in α / √shares so that it stays symmetric under weights.
            root = np.sqrt(shares)
            solution = self._solve_reduced(gram, root, -root * offset, solver, self.tol)
            return Solution(root * solution.point, solution.n_iter, solution.converged)
        right = -(gram @ (shares * offset))  # equation 9
        if solver == "direct":
            return Solution(np.linalg.lstsq(self._hessian(gram.dense()), right)[0], 1, True)
        return self._solve_quadratic(lambda x: gram @ (shares * (gram @ x) + penalty * x), right, solver, self.tol)

    def _hessian(self, gram: Array) -> Array:
        if self.reduced:
            return gram * np.sqrt(np.outer(self._shares, self._shares)) + self.regularization_ * np.eye(len(gram))
        return (gram * self._shares) @ gram + self.regularization_ * gram

    def _evaluate(self, rows: Array) -> Array:
        return np.maximum(self._expansion(rows), 0)
