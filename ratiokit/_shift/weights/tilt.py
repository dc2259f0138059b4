"""Exponential tilting: the least change to some weights that moves their means to a target's."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from ratiokit._core import Array
from ratiokit._core.floats import bounded_exp
from ratiokit._core.moments import Moments
from ratiokit._core.newton import Local, damped_newton
from ratiokit._core.spectrum import ridge_solve
from ratiokit._inference.quantities import Quantities
from ratiokit._tables import Table

NO_RIDGE = 1e-10  # only keeps the Hessian definite
_LONGEST_STEP = 5  # in any coefficient, where exp is far from quadratic


@dataclass(frozen=True)
class Tilt:
    """Takes a weight w to min(w exp(θ₀ + θ·(f − m)), cap), for the features f and their `wanted` mean m.

    θ minimises E[ψ(w exp(θ₀ + θ·(f − m)))] − θ₀ + ½ ridge ‖θ‖², where ψ(u) is u up to the cap, and
    cap · (1 + log(u / cap)) beyond. That is the dual of entropy balancing (Hainmueller, 2012) with bounded
    weights, and of raking. At its minimum the weights average 1, and their mean of f is m − ridge θ.
    """

    features: Quantities
    wanted: Array
    ridge: float | Array
    theta: Array
    scale: float  # of the given weights, which brings them to a mean of 1
    cap: float = np.inf
    converged: bool = True

    @classmethod
    def fit(
        cls,
        features: Quantities,
        source: Table,
        weights: Array,
        wanted: Array,
        ridge: float | Array,
        tolerance: float,
        cap: float = np.inf,
        axes: Array | None = None,
    ) -> Self:
        """Newton's method, a pass over `source` a step, until the gradient is within `tolerance`.

        With `axes`, θ moves only along those columns.
        """
        scale = 1 / float(weights.mean())
        span = block_diag(1, np.eye(len(wanted)) if axes is None else axes)

        def sums(theta: Array, values: Array, own: Array) -> Array:
            design = np.c_[np.ones(len(values)), values - wanted]
            free = scale * own * bounded_exp(design @ theta)
            capped, excess = np.minimum(free, cap), np.log(free[free > cap] / cap).sum()
            value = capped.sum() + (excess and cap * excess)
            return np.r_[value, capped @ design, Moments.of(design, free * (free <= cap)).second.ravel()]

        def evaluate(point: Array) -> Local:
            found = features.total(source, partial(sums, span @ point), weights) / len(source)
            gradient, hessian = np.split(found[1:], [len(span)])
            gradient[0] -= 1
            hessian = hessian.reshape(len(span), -1)
            return found[0] - point[0], gradient @ span, hessian if axes is None else span.T @ hessian @ span

        def propose(point: Array, local: Local, penalty: Array) -> tuple[Array, float]:
            step = -ridge_solve(local[2], gradient := local[1] + penalty * point, penalty + NO_RIDGE)
            return step / max(np.abs(step).max() / _LONGEST_STEP, 1), np.abs(gradient).max()

        start = np.zeros(span.shape[1])
        solution = damped_newton(evaluate, start, np.r_[0, np.full(len(start) - 1, ridge)], tolerance, propose)[0]
        return cls(features, wanted, ridge, span @ solution.point, scale, cap, solution.converged)

    def __call__(self, table: Table, weights: Array) -> Array:
        """The tilted weights of an aligned table."""

        def factor(encoded: Array) -> Array:
            return bounded_exp(self.theta[0] + (self.features.basis(encoded) - self.wanted) @ self.theta[1:])

        def part(rows: Table, own: Array) -> Array:
            return np.minimum(self.scale * own * self.features.encoding.apply(rows, factor), self.cap)

        return table.derive(part, weights)
