"""The one damped Newton method, and the fits of linear models under any loss that are built on it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.optimize import nnls

from .floats import TINY
from .held_out import group_steps
from .losses import Loss
from .moments import Moments
from .selection import Trial, best_of, while_improving
from .solvers import Solution
from .spectrum import Spectrum, ridge_solve
from .types import Array

_MAX_STEPS = 100  # a well-posed fit takes under 20
_LENGTHS = 0.5 ** np.arange(30)  # a shorter step is lost in single precision
_NOISE = 1e-13  # a rise of the objective that is only rounding
_INSIDE = 0.99  # of the way to a bound. From the bound itself, a ratio climbs only slowly
_JITTER = 1e-9  # of a Hessian's diagonal, where kernels that all but coincide make it singular
_TOLERANCE, _BOUNDED_TOLERANCE = 1e-6, 1e-7  # far below any difference in held-out loss
_SLOW = 0.1  # a step that keeps more of the last one's gain has an outdated Hessian
_LEAST_SLACK = 1e-3  # of 1 − leverage, past which one step no longer approximates a refit
_LEAST_CURVATURE = 1e-18  # its root is still a normal number in single precision
_NAT_TOLERANCE = 0.02  # nats of likelihood, which change no choice between models

# A loss's value at a point, followed by whatever a step from there needs.
Local: TypeAlias = tuple[Any, ...]
# From a point and its `Local`: the step to take, and how far the optimum still seems to be.
Propose: TypeAlias = Callable[[Array, Local, Array], tuple[Array, float]]


def newton_step(point: Array, local: Local, ridge: Array) -> tuple[Array, float]:
    """For a `Local` of value, gradient and Hessian: the full step, and twice the gain that it expects."""
    gradient = local[1] + ridge * point
    step = -ridge_solve(local[2], gradient, ridge)
    return step, float(-gradient @ step)


def damped_newton(
    evaluate: Callable[[Array], Local],
    point: Array,
    penalty: float | Array,
    tolerance: float,
    propose: Propose = newton_step,
    local: Local | None = None,
) -> tuple[Solution, Local]:
    """Minimise loss + ½ Σ penalty · point², halving each step until it gains. `local` is that of the start."""
    ridge, local = np.full(len(point), penalty), local or evaluate(point)
    for n_iter in range(_MAX_STEPS):
        step, remaining = propose(point, local, ridge)
        if remaining < tolerance:
            return Solution(point, n_iter, True), local
        value = local[0] + ridge @ point**2 / 2
        for length in _LENGTHS:
            moved = point + length * step
            if (trial := evaluate(moved))[0] + ridge @ moved**2 / 2 <= value + _NOISE:
                break
        else:
            break
        point, local = moved, trial
    return Solution(point, n_iter + 1, False), local


def nonnegative_fit(design: Array, loss: Loss, penalty: float, start: Array, floor: float) -> Solution:
    """Minimise loss(floor + design @ α) + ½ penalty ‖α‖² over α ≥ 0."""

    def evaluate(alpha: Array) -> Local:
        return loss(fitted := floor + design @ alpha), fitted

    def propose(alpha: Array, local: Local, ridge: Array) -> tuple[Array, float]:
        slope, curvature = loss.derivatives(local[1])
        hessian = Moments.of(design[curvature > 0], curvature[curvature > 0]).second
        gradient = slope @ design + ridge * alpha
        root = np.linalg.cholesky(hessian + np.diag(ridge + _JITTER * np.diag(hessian) + TINY))
        # The quadratic model ½‖Lᵀ(α′ − α) + L⁻¹g‖² is a non-negative least-squares problem.
        right = root.T @ alpha - solve_triangular(root, gradient, lower=True)
        step = nnls(root.T, right, maxiter=50 * len(alpha))[0] - alpha
        return _INSIDE * step, float(-gradient @ step)

    return damped_newton(evaluate, start, penalty, _BOUNDED_TOLERANCE, propose)[0]


@dataclass(frozen=True)
class LogLinearFit:
    """log r = intercept + φ @ coefficients, and each row's value as if it had been left out."""

    intercept: float
    coefficients: Array
    held_out: Array
    n_iter: int
    converged: bool

    def __call__(self, features: Array) -> Array:
        return self.intercept + features @ self.coefficients.astype(features.dtype)


def newton_path(
    features: Array, loss: Loss, penalties: Iterable[float], tolerance: float = _TOLERANCE, groups: Array | None = None
) -> Iterator[LogLinearFit]:
    """Minimise loss + ½λ‖coefficients‖² for each λ in turn, starting from the last solution.

    A fit ends when Newton's method expects to gain less than `tolerance`. Any `groups` are left out whole.
    """
    model = _LinearModel(features, loss)
    theta, local = model.theta, None
    for penalty in penalties:
        ridge = np.r_[0, np.full(len(theta) - 1, penalty)]
        model.start(ridge)
        solution, local = damped_newton(model.evaluate, theta, ridge, tolerance, model.propose, local)
        theta = solution.point
        if solution.n_iter:
            model.renew_hessian(ridge)
        yield LogLinearFit(float(theta[0]), theta[1:], model.held_out(groups), solution.n_iter, solution.converged)


def tuned_fit(
    features: Array, loss: Loss, size: float, precisions: Array, patience: int = 1, groups: Array | None = None
) -> Trial[LogLinearFit]:
    """The fit of least held-out loss on `size` rows, from the strongest of some prior precisions down."""
    fits = zip(precisions, newton_path(features, loss, precisions / size, _NAT_TOLERANCE / size, groups), strict=True)
    return best_of(while_improving((Trial(np.nan, each, loss(fit.held_out), fit) for each, fit in fits), patience))


class _LinearModel:
    """A loss of design @ θ. The Hessian is the costly part, so it is renewed only when progress is slow."""

    def __init__(self, features: Array, loss: Loss) -> None:
        self._design, self._loss = np.empty((len(features), features.shape[1] + 1), features.dtype), loss
        self._design[:, 0], self._design[:, 1:] = 1, features
        self._move_to(np.zeros(self._design.shape[1]), np.zeros(len(features)))
        self._hessian = self._current_hessian()

    def _move_to(self, theta: Array, fitted: Array) -> None:
        self.theta, self._fitted, self._n_tries = theta, fitted, 0
        self._slope, self._curvature = self._loss.derivatives(fitted)

    def evaluate(self, theta: Array) -> Local:
        # Only the change is computed in the design's precision, so rounding shrinks with the steps.
        fitted = self._fitted + self._design @ (theta - self.theta).astype(self._design.dtype)
        self._n_tries += 1
        return self._loss(fitted), fitted

    def propose(self, theta: Array, local: Local, ridge: Array) -> tuple[Array, float]:
        if theta is not self.theta:
            was_slow = self._n_tries > 1 or self._gains[-1] > _SLOW * self._gains[-2]
            self._move_to(theta, local[1])
            if was_slow:
                self.renew_hessian(ridge)
        gradient = self._slope.astype(self._design.dtype) @ self._design + ridge * theta
        step, self._n_tries = -self._root @ (gradient @ self._root), 0
        self._gains.append(-gradient @ step / 2)
        return step, self._gains[-1]

    def start(self, ridge: Array) -> None:
        """Under a new penalty. The last solution's Hessian still holds."""
        self._gains = [np.inf]
        self._factorise(ridge)

    def renew_hessian(self, ridge: Array) -> None:
        self._hessian = self._current_hessian()
        self._factorise(ridge)

    def _current_hessian(self) -> Array:
        rooted = self._design * np.sqrt(self._curvature + _LEAST_CURVATURE).astype(self._design.dtype)[:, None]
        return (rooted.T @ rooted).astype(float)

    def _factorise(self, ridge: Array) -> None:
        """Set R, with R Rᵀ = (Φᵀ diag(curvature) Φ + diag(ridge))⁻¹."""
        # Raising the diagonal by the rounding error of the product keeps the matrix definite.
        hessian, rounding = self._hessian, 20 * np.finfo(self._design.dtype).eps * np.diag(self._hessian)
        factor, failed = lapack.dpotrf(hessian + np.diag(ridge + rounding))
        self._root: Array = (
            Spectrum.of(hessian + np.diag(ridge)).whitener(rounding.max()) if failed else lapack.dtrtri(factor)[0]
        )

    def held_out(self, groups: Array | None) -> Array:
        """fᵢ + gᵢ ℓᵢ / (1 − hᵢ ℓᵢ), one Newton step from the solution (Rad and Maleki, 2020).

        g is the row's slope, h its curvature, and ℓᵢ = φᵢᵀ H⁻¹ φᵢ its leverage.
        """
        whitened = self._design @ self._root.astype(self._design.dtype)
        if groups is not None:
            return self._fitted + group_steps(whitened, self._slope, self._curvature, groups, _LEAST_SLACK)
        leverage = np.einsum("ij,ij->i", whitened, whitened)
        return self._fitted + self._slope * leverage / np.maximum(1 - self._curvature * leverage, _LEAST_SLACK)
