"""From least-squares outputs to class probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import TINY, Array
from ratiokit._core.floats import log_sum_exp
from ratiokit._core.newton import Local, damped_newton, newton_step

_START, _PRECISION = np.array([2.0, 0.5, 0.0]), 0.04  # typical coefficients, and a weak prior about them
_LEAST = np.array([0, 0, -np.inf])  # neither of the outputs' coefficients may be negative, so classes keep their order
_ROUNDING = 1e-5  # of the Hessian's single-precision sums, for each row
_TOLERANCE = 0.05  # nats
_FLOOR, _MOST_FLOOR = 0.3, 0.05  # ε: this share of a class's prior, up to so much


def clipped(outputs: Array, priors: Array) -> Array:
    """The paper's rule: max(0, output), normalised. Where every output is 0 or less, the priors."""
    positive = np.maximum(outputs, 0) + TINY * priors
    return positive / positive.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Softmax:
    """p ∝ exp(a · output + b · log(max(0, output) + ε) + c · log prior), with (a, b, c) shared by all classes.

    The logarithm lets a rare class, whose outputs are all small, be as well calibrated as a common one.
    """

    theta: Array
    priors: Array

    @classmethod
    def fit(cls, outputs: Array, targets: Array, counts: Array, priors: Array) -> tuple[Self, float]:
        """Newton's method on held-out outputs, for rows that stand for `counts`. Also gives the mean log-loss."""
        features, size = _features(outputs, priors, np.float32), counts.sum()
        # A prior of half a row keeps the fit finite when every row is right.
        observed = np.einsum("kic,ic->k", features, counts[:, None] * (targets + (priors - targets) / (2 * size)))

        def evaluate(theta: Array) -> Local:
            logits = np.tensordot(theta.astype(np.float32), features, 1)
            total = log_sum_exp(logits)
            value = counts @ total - theta @ observed + _PRECISION * np.sum((theta - _START) ** 2) / 2
            return value, logits - total[:, None]

        def propose(theta: Array, local: Local, ridge: Array) -> tuple[Array, float]:
            weighted = features * np.exp(local[1])
            means = weighted.sum(axis=2).astype(float)
            slope = means @ counts - observed + _PRECISION * (theta - _START)
            second = (weighted * counts[:, None].astype(np.float32)).reshape(3, -1) @ features.reshape(3, -1).T
            hessian = second - (means * counts) @ means.T + (_PRECISION + _ROUNDING * size) * np.eye(3)
            step, gain = newton_step(theta, (local[0], slope, hessian), ridge)
            step = np.maximum(theta + step, _LEAST) - theta
            return step, gain if slope @ step < 0 else 0

        solution, local = damped_newton(evaluate, _START, 0, _TOLERANCE, propose)
        return cls(solution.point, priors), float(local[0] / size)

    def __call__(self, outputs: Array) -> Array:
        logits = np.tensordot(self.theta, _features(outputs, self.priors), 1)
        return np.exp(logits - log_sum_exp(logits)[:, None])


def _features(outputs: Array, priors: Array, dtype: type = float) -> Array:
    floor = np.minimum(_FLOOR * priors, _MOST_FLOOR)
    parts = outputs, np.log(np.maximum(outputs, 0) + floor), np.broadcast_to(np.log(priors), outputs.shape)
    return np.array(parts, dtype=dtype)
