"""Bregman losses of a log-ratio. Each both fits a model and scores it on held-out rows.

A convex function g gives the loss E_de[g′(r) r − g(r)] − E_nu[g′(r)], which the true ratio minimises
(Sugiyama, Suzuki and Kanamori, 2012). A loss here holds its rows' masses in the two expectations.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from .samples import Pool
from .types import Array


class Loss(Protocol):
    def __call__(self, log_ratio: Array) -> float:
        """The loss, given the log-ratio of each row."""

    def derivatives(self, log_ratio: Array) -> tuple[Array, Array]:
        """Its slope and its (non-negative) curvature in each row's log-ratio."""


@dataclass(frozen=True)
class LogisticLoss:
    """The mean log-loss of telling the samples apart: g(t) = t log t − (1 + t) log(1 + t).

    Each sample counts by its effective size, as maximum likelihood would have it. The odds of the
    numerator are then the ratio times `exp(offset)`, and `size` times a fall in loss is a gain in nats.
    """

    numerator: Array
    both: Array
    offset: float
    size: float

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
        chance = 1 / (1 + np.exp(np.minimum(-self.offset - log_ratio, 50)))
        expected = self.both * chance
        return expected - self.numerator, expected * (1 - chance)

    def gain(self, log_ratio: Array) -> float:
        """Nats of log-likelihood gained over the constant ratio 1."""
        return self.size * (self(np.zeros(len(log_ratio))) - self(log_ratio))
