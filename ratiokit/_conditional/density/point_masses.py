"""A response with point masses, such as claims of 0: a probability for each, and a density for the other values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ratiokit._core import TINIEST, TINY, Array
from ratiokit._core.samples import WeightedRows
from ratiokit._tables import MIN_ROWS
from .mixture import Mixture, paired
from .support import Support

_LEAST_MASS = 0.1  # of the rows; a smaller point mass is well served by a narrow component
_STANDS_OUT = 3  # times the next commonest value, which mere rounding does not bring about
_BOUND_ROWS = 5  # on a bound, where no density can hold them
_MOST_MASSES = 3  # such as a floor, a ceiling and a default
_NODES = (np.arange(32) + 0.5) / 32  # quantiles of a component, over which a mean is taken


def point_masses_of(y: Array, bounds: Sequence[float] = ()) -> Array:
    """The point masses, in order. Where too few other rows are left to show a density, every value is one."""
    values, counts = np.unique(y, return_counts=True)
    if len(values) == 2:
        return values
    order = np.argsort(-counts, kind="stable")
    sizes = counts[order][: _MOST_MASSES + 1]
    is_last = (sizes[:-1] >= max(_LEAST_MASS * len(y), MIN_ROWS)) & (sizes[:-1] >= _STANDS_OUT * sizes[1:])
    is_point = np.isin(values, bounds) & (counts >= _BOUND_ROWS)
    is_point[order[: np.flatnonzero(is_last).max(initial=-1) + 1]] = True
    has_rest = counts[~is_point].sum() >= MIN_ROWS and np.sum(~is_point) >= 2
    return values[is_point] if has_rest or not is_point.any() else values


@dataclass(frozen=True)
class PointMassMixture:
    """Answers as a `Mixture` does. At a point mass, `logpdf` is the log of its probability.

    `probabilities` gives each point mass's probability, and last that of the `rest`, whose mixture is on the line of
    `support`.
    """

    points: Array
    probabilities: Callable[[Array], Array]
    rest: Mixture | None
    support: Support
    seen: tuple[float, float]  # the range of the rest, past which heavy tails would have no mean
    stretch: float = 1.0  # of the rest's mean from its point mass, since a map's small errors grow on the way back

    def logpdf(self, X: Array, y: Any) -> Array:
        X, values = paired(X, y, 1)
        probabilities, on_mass = self.probabilities(X), values == self.points
        logs, values = np.full(len(X), -np.inf), values[:, 0]
        if self.rest is not None:
            logs = self.rest.logpdf(X, self.support.to_line(values)) + self.support.log_slope(values)
        mass = np.log(np.maximum(probabilities, TINIEST))
        return np.where(on_mass.any(axis=1), (mass[:, :-1] * on_mass).sum(axis=1), mass[:, -1] + logs)

    def cdf(self, X: Array, y: Any) -> Array:
        X, values = paired(X, y, 1)
        probabilities = self.probabilities(X)
        massed = (probabilities[:, :-1] * (self.points <= values)).sum(axis=1)
        return np.clip(massed + probabilities[:, -1] * self._rest_cdf(X, values[:, 0]), 0, 1)

    def sample(self, X: Array, rng: np.random.Generator) -> Array:
        return self.inverse_cdf(X, rng.random((len(X), 1)))[:, 0]

    def mean(self, X: Array) -> Array:
        probabilities = self.probabilities(X)
        return probabilities[:, :-1] @ self.points + probabilities[:, -1] * self._rest_mean(X)

    def matched(self, X: WeightedRows, y: Array) -> "PointMassMixture":
        """With the stretch under which the rest's mean is right over these of its rows (after Duan, 1983)."""
        if (end := self.support.only_end) is None:
            return self
        return replace(self, stretch=float(X.shares @ (y - end) / (X.shares @ (self._rest_mean(X.rows) - end))))

    def _rest_mean(self, X: Array) -> Array:
        if self.rest is None:
            return np.zeros(len(X))
        mean = self.rest.expectation(X, lambda u: np.clip(self.support.from_line(u), *self.seen), _NODES)
        end = self.support.only_end
        return mean if end is None else end + self.stretch * (mean - end)

    def _rest_cdf(self, X: Array, y: Array) -> Array:
        if self.rest is None:
            return np.zeros(len(X))
        below = (y >= self.support.high).astype(float)
        if (inside := (self.support.low < y) & (y < self.support.high)).any():
            below[inside] = self.rest.cdf(X[inside], self.support.to_line(y[inside]))
        return below

    def inverse_cdf(self, X: Array, levels: Array) -> Array:
        """For a row of levels for each row of X. A level is either within a point mass's step, or one of the rest's."""
        if self.rest is not None and not len(self.points):
            return self.support.from_line(self.rest.inverse_cdf(X, np.clip(levels, TINY, 1 - TINY)))
        probabilities = self.probabilities(X)
        masses, rest = probabilities[:, None, :-1], np.maximum(probabilities[:, -1:], TINIEST)
        below = np.column_stack([self._rest_cdf(X, np.full(len(X), value)) for value in self.points])
        tops = (rest * below)[:, None] + masses.cumsum(axis=2)
        is_past = levels[..., None] > tops
        is_on = ~is_past & (levels[..., None] >= tops - masses)
        found = np.full(levels.shape, self.points[-1])
        if self.rest is not None:
            within = np.clip((levels - (masses * is_past).sum(axis=2)) / rest, TINY, 1 - TINY)
            found = self.support.from_line(self.rest.inverse_cdf(X, within))
        return np.where(is_on.any(axis=2), self.points[is_on.argmax(axis=2)], found)
