"""A conditional density whose answers are values that the response can take."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ratiokit._core import TINIEST, TINY, Array
from ratiokit._tables.possible import Possible
from .mixture import Mixture, checked_levels, paired
from .point_masses import PointMassMixture

_LEAST_MASS = 1e-6  # a smaller difference of two probabilities is lost to rounding
_PAST_BOUND = np.log(1e-3)  # a response may be positive by chance, so the density falls by this and not to 0


@dataclass(frozen=True)
class Restricted:
    """Answers as a `Mixture` does, with `possible` values in each column of the response.

    A whole number has the probability of all that rounds to it, and its density is that over its step. Any other
    density that reaches past a bound is truncated there.
    """

    inner: Mixture | PointMassMixture
    possible: list[Possible]

    def logpdf(self, X: Array, y: Any) -> Array:
        if len(self.possible) > 1:
            return self.inner.logpdf(X, y)
        (rows, values), possible = paired(X, y, 1), self.possible[0]
        nearest = possible.step * np.rint(values[:, 0] / possible.step) if possible.step else values[:, 0]
        is_within = (possible.low <= nearest) & (nearest <= possible.high)
        if not possible.step:
            return self.inner.logpdf(rows, values) - np.log(self._kept(X)[1]) + _PAST_BOUND * ~is_within
        mass = self.cdf(rows, nearest) - self.cdf(rows, nearest - possible.step)
        logs = np.log(np.maximum(mass, TINIEST) / possible.step)
        if (is_small := mass < _LEAST_MASS).any():
            logs[is_small] = self.inner.logpdf(rows[is_small], nearest[is_small])
        return np.where(is_within, logs, -np.inf)

    def cdf(self, X: Array, y: Any) -> Array:
        if len(self.possible) > 1:
            return self.inner.cdf(X, y)
        (rows, values), own, (below, kept) = paired(X, y, 1), self.possible[0], self._kept(X)
        found = self.inner.cdf(rows, own.step * (np.floor(values / own.step) + 0.5) if own.step else values)
        return np.select(
            [values[:, 0] < own.low, values[:, 0] >= own.high], [0, 1], np.clip((found - below) / kept, 0, 1)
        )

    def quantile(self, X: Array, q: Any) -> Array:
        if isinstance(self.inner, Mixture) and len(self.possible) > 1:
            return self.inner.quantile(X, q)
        levels = checked_levels(q)
        return self._inverse_cdf(X, levels.reshape(1, -1)).reshape(len(X), *levels.shape)

    def sample(self, X: Array, rng: np.random.Generator) -> Array:
        draws, possible = self.inner.sample(X, rng), self.possible[0]
        if len(self.possible) > 1:
            return np.column_stack([each.nearest(column) for each, column in zip(self.possible, draws.T, strict=True)])
        if not possible.step and (is_out := (draws < possible.low) | (draws > possible.high)).any():
            draws[is_out] = self._inverse_cdf(X[is_out], rng.random((is_out.sum(), 1)))[:, 0]
        return possible.nearest(draws)

    def mean(self, X: Array) -> Array:
        return np.clip(self.inner.mean(X), [each.low for each in self.possible], [each.high for each in self.possible])

    def _inverse_cdf(self, X: Array, levels: Array) -> Array:
        below, kept = self._kept(X)
        within = np.clip(below[:, None] + kept[:, None] * levels, TINIEST, 1 - TINY)
        return self.possible[0].nearest(self.inner.inverse_cdf(X, within))

    def _kept(self, X: Array) -> tuple[Array, Array]:
        """The probability below the lower bound, and that between the bounds."""
        possible, (below, top) = self.possible[0], (np.zeros(len(X)), np.ones(len(X)))
        if not possible.step and (isinstance(self.inner, Mixture) or (self.inner.support.is_line and self.inner.rest)):
            below = self.inner.cdf(X, possible.low) if np.isfinite(possible.low) else below
            top = self.inner.cdf(X, possible.high) if np.isfinite(possible.high) else top
        return below, np.maximum(top - below, _LEAST_MASS)
