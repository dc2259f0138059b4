"""General solvers. Each says how it ended, and leaves any warning to its caller."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from .diagnostics import note
from .floats import TINY
from .types import Array

# A point in; the value and the gradient out. The value is infinite outside the domain.
Objective = Callable[[Array], tuple[float, Array]]

_FLAT = 0.1  # of the first slope: a line search this exact keeps BFGS's directions conjugate
_MAX_TRIES = 60  # halvings that exhaust double precision


@dataclass(frozen=True)
class Solution:
    point: Array
    n_iter: int
    converged: bool

    def checked(self, owner: object, remedy: str) -> Array:
        """The point, with a warning in the name of the estimator `owner` if it is not the optimum."""
        if not self.converged:
            note(
                "not_converged",
                f"{type(owner).__name__} stopped after {self.n_iter:,} steps, before it converged. {remedy}",
            )
        return self.point


def conjugate_gradients(product: Callable[[Array], Array], right: Array, tol: float, max_iter: int) -> Solution:
    """Solve Ax = right, for the positive definite A that `product` applies, to a relative residual."""
    steps: list[None] = []
    operator = LinearOperator((len(right), len(right)), product, dtype=float)
    point, failed = cg(operator, right, rtol=tol, maxiter=max_iter, callback=lambda _: steps.append(None))
    return Solution(point, len(steps), not failed)


def descend(objective: Objective, start: Array, tol: float, max_iter: int, memory: int) -> Solution:
    """Limited-memory BFGS, or steepest descent if `memory` is 0, until the gradient has shrunk by `tol`.

    Unlike SciPy's, this one stays inside a domain, and goes on where values no longer differ in double
    precision but slopes do.
    """
    point, (value, gradient) = start, objective(start)
    goal, length = tol * np.linalg.norm(gradient), 1 / max(float(np.linalg.norm(gradient)), 1)
    history: deque[tuple[Array, Array]] = deque(maxlen=memory)
    for n_iter in range(max_iter):
        if np.linalg.norm(gradient) <= goal:
            return Solution(point, n_iter, True)
        direction = -_inverse_hessian_times(gradient, history)
        found = _line_search(objective, point, direction, value, float(gradient @ direction), 1 if history else length)
        if found is None:
            return Solution(point, n_iter, False)
        length, value, reached = found
        if (reached - gradient) @ direction > 0:
            history.append((length * direction, reached - gradient))
        point, gradient = point + length * direction, reached
    return Solution(point, max_iter, bool(np.linalg.norm(gradient) <= goal))


def _inverse_hessian_times(vector: Array, history: deque[tuple[Array, Array]]) -> Array:
    """Nocedal's two-loop recursion over past steps s and changes of gradient y."""
    alphas = []
    for s, y in reversed(history):
        alphas.append(s @ vector / (s @ y))
        vector = vector - alphas[-1] * y
    if history:
        s, y = history[-1]
        vector = vector * (s @ y) / (y @ y)
    for (s, y), alpha in zip(history, reversed(alphas), strict=True):
        vector = vector + (alpha - y @ vector / (s @ y)) * s
    return vector


def _line_search(
    objective: Objective, point: Array, direction: Array, value: float, slope: float, length: float
) -> tuple[float, float, Array] | None:
    """A step near which the slope vanishes, by secants: exact for a quadratic at the second try."""
    low, low_slope, high, best = 0.0, slope, np.inf, None
    for _ in range(_MAX_TRIES):
        found, gradient = objective(point + length * direction)
        if not np.isfinite(found):
            high, length = length, (low + length) / 2
            continue
        reached, gained = float(gradient @ direction), found <= value + TINY * abs(value)
        if gained:
            best = length, found, gradient
            if abs(reached) <= -_FLAT * slope:
                break
        secant = low + (length - low) * low_slope / (low_slope - reached) if reached > low_slope else np.inf
        if gained and reached < 0:
            low, low_slope = length, reached
        else:
            high = length
        length = secant if low < secant < min(high, 100 * length) else min((low + high) / 2, 10 * length)
    return best
