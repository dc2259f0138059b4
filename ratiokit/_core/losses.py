"""Bregman losses of a ratio or of its logarithm. Each both fits a model and scores it on held-out rows.

A convex function g gives the loss E_de[g′(r) r − g(r)] − E_nu[g′(r)], which the true ratio minimises
(Sugiyama, Suzuki and Kanamori, 2012). A loss here holds its rows' masses in the two expectations.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Protocol, Self, TypeAlias

import numpy as np
from scipy.special import boxcox, expit, softmax

from .floats import TINY, log_sum_exp
from .samples import Pool
from .types import Array

_LEAST_VARIANCE = 1e-8  # of a standardised response's noise, which keeps an exact fit's loss finite
_LEAST_PART = 500  # rows of each class, for a part of the rows to speak for all


class Loss(Protocol):
    def __call__(self, fitted: Array, /) -> float:
        """The loss, given the model's value at each row."""

    def derivatives(self, fitted: Array, /) -> tuple[Array, Array]:
        """Its slope and its (non-negative) curvature in each row's value."""


@dataclass(frozen=True)
class LogisticLoss:
    """Of the log-ratio: the mean log-loss of telling the samples apart, g(t) = t log t − (1 + t) log(1 + t).

    Each sample counts by its effective size, as maximum likelihood would have it. The odds of the
    numerator are then the ratio times `exp(offset)`, and `size` times a fall in loss is a gain in nats.
    """

    numerator: Array
    both: Array
    offset: float
    size: float
    n_classes: ClassVar[int] = 2

    @classmethod
    def between(cls, numerator: Array, denominator: Array) -> Self:
        """From each row's count in either sample."""
        size = float(numerator.sum() + denominator.sum())
        offset = float(np.log(numerator.sum() / denominator.sum()))
        return cls(numerator / size, (numerator + denominator) / size, offset, size)

    @classmethod
    def on(cls, pool: Pool) -> Self:
        return cls.between(*pool.counts)

    def __call__(self, log_ratio: Array) -> float:
        logit = log_ratio + self.offset
        softplus = np.maximum(logit, 0) + np.log(1 + np.exp(-np.abs(logit)))
        return float(self.both @ softplus - self.numerator @ logit)

    def derivatives(self, log_ratio: Array) -> tuple[Array, Array]:
        probability = 1 / (1 + np.exp(np.minimum(-self.offset - log_ratio, 50)))
        expected = self.both * probability
        return expected - self.numerator, expected * (1 - probability)

    def gain(self, log_ratio: Array) -> float:
        """Nats of log-likelihood gained over the constant ratio 1."""
        return self.size * (self(np.zeros(len(log_ratio))) - self(log_ratio))

    def near(self, outputs: Array) -> Self:
        return self

    def observed(self) -> tuple[Array, Array, Array]:
        """Each observation's row, its class (1 for the numerator), and its count."""
        return _observed(self.size * np.c_[self.both - self.numerator, self.numerator])

    def probabilities(self, log_ratio: Array) -> Array:
        return expit(np.outer(log_ratio + self.offset, [-1, 1]))


@dataclass(frozen=True)
class MultinomialLoss:
    """Of each class's log-ratio to the whole, up to a constant for each row. `shares` is (n_rows, n_classes)."""

    shares: Array
    size: float

    @property
    def n_classes(self) -> int:
        return self.shares.shape[1]

    @cached_property
    def _log_priors(self) -> Array:
        return np.log(self.shares.sum(axis=0))

    def __call__(self, log_ratios: Array) -> float:
        logits = log_ratios + self._log_priors
        return float(self.shares.sum(axis=1) @ log_sum_exp(logits) - np.vdot(self.shares, logits))

    def derivatives(self, log_ratios: Array) -> tuple[Array, Array]:
        expected = self.shares.sum(axis=1, keepdims=True) * (probabilities := self.probabilities(log_ratios))
        return expected - self.shares, expected * (1 - probabilities)

    def gain(self, log_ratios: Array) -> float:
        return self.size * (self(np.zeros_like(log_ratios)) - self(log_ratios))

    def near(self, outputs: Array) -> Self:
        return self

    def observed(self) -> tuple[Array, Array, Array]:
        return _observed(self.size * self.shares)

    def probabilities(self, log_ratios: Array) -> Array:
        return softmax(log_ratios + self._log_priors, axis=1)


def _observed(counts: Array) -> tuple[Array, Array, Array]:
    rows, classes = np.nonzero(counts > TINY)
    return rows, classes, counts[rows, classes]


def class_loss(counts: Array) -> LogisticLoss | MultinomialLoss:
    """From each row's count in each class."""
    if counts.shape[1] == 2:
        return LogisticLoss.between(counts[:, 1], counts[:, 0])
    return MultinomialLoss(counts / counts.sum(), float(counts.sum()))


@dataclass(frozen=True)
class SquaredLoss:
    """Of a standardised number's mean. With the noise's `variance`, `size` times a fall in loss is a gain in nats."""

    y: Array
    shares: Array
    size: float
    variance: float = 1.0
    n_classes: ClassVar[int] = 0

    def __call__(self, fitted: Array) -> float:
        return float(self.shares @ (fitted - self.y) ** 2 / (2 * self.variance))

    def derivatives(self, fitted: Array) -> tuple[Array, Array]:
        return self.shares * (fitted - self.y) / self.variance, self.shares / self.variance

    def gain(self, fitted: Array) -> float:
        return self.size * float(np.log((self(self.shares @ self.y) + TINY) / (self(fitted) + TINY))) / 2

    def near(self, outputs: Array) -> Self:
        """With the variance that the best of some outputs leaves."""
        return replace(self, variance=float(np.min((outputs - self.y) ** 2 @ self.shares)) + _LEAST_VARIANCE)

    def observed(self) -> tuple[Array, Array, Array]:
        return np.arange(len(self.y)), self.y, self.size * self.shares


# The losses under which the stack learns.
StackLoss: TypeAlias = SquaredLoss | LogisticLoss | MultinomialLoss


def part_of(loss: StackLoss, at: slice) -> StackLoss:
    """The same loss on some of its rows."""
    if isinstance(loss, SquaredLoss):
        return SquaredLoss(
            loss.y[at], loss.shares[at] / loss.shares[at].sum(), loss.size * loss.shares[at].sum(), loss.variance
        )
    rows, classes, weights = loss.observed()
    counts = np.zeros((rows.max() + 1, loss.n_classes))
    counts[rows, classes] = weights
    return class_loss(counts[at]) if counts[at].sum(axis=0).min() >= _LEAST_PART else loss


@dataclass(frozen=True)
class PowerLoss:
    """Of the ratio itself: g(t) = (t¹⁺ᵃ − t) / a(1 + a), the KL loss at a = 0 and the squared loss at a = 1."""

    numerator: Array
    denominator: Array
    exponent: float

    def __call__(self, ratio: Array) -> float:
        a = self.exponent
        return float(self.denominator @ ratio ** (1 + a) / (1 + a) - self.numerator @ boxcox(ratio, a))

    def derivatives(self, ratio: Array) -> tuple[Array, Array]:
        a, influence = self.exponent, ratio ** (self.exponent - 1)
        slope = influence * (self.denominator * ratio - self.numerator)
        return slope, influence * (a * self.denominator + (1 - a) * self.numerator / ratio)


@dataclass(frozen=True)
class RatioLogisticLoss:
    """The logistic loss as a function of the ratio itself, with the samples counting equally."""

    numerator: Array
    denominator: Array

    def __call__(self, ratio: Array) -> float:
        return float((self.numerator + self.denominator) @ np.log1p(ratio) - self.numerator @ np.log(ratio))

    def derivatives(self, ratio: Array) -> tuple[Array, Array]:
        # The denominator's term is concave. With E_de[r f] = E_nu[f] it leaves this in expectation.
        curvature = self.numerator / (ratio**2 * (1 + ratio))
        return (self.denominator * ratio - self.numerator) / (ratio * (1 + ratio)), curvature


@dataclass(frozen=True)
class LogLinearKLLoss:
    """Of the log-ratio: E_de[r] − E_nu[log r], from g(t) = t log t − t."""

    numerator: Array
    denominator: Array

    def __call__(self, log_ratio: Array) -> float:
        return float(self._expected(log_ratio).sum() - self.numerator @ log_ratio)

    def derivatives(self, log_ratio: Array) -> tuple[Array, Array]:
        expected = self._expected(log_ratio)
        return expected - self.numerator, expected

    def _expected(self, log_ratio: Array) -> Array:
        return self.denominator * np.exp(np.minimum(log_ratio, 300))


def squared_loss(ratio: Array, numerator: Array, base: Array) -> Array:
    """½ E_q[r²] − E_nu[r] + ½: the squared error up to a constant, and 0 for r = 1."""
    return base @ ratio**2 / 2 - numerator @ ratio + 0.5
