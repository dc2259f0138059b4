"""A map from between a response's bounds onto the line, on which its density is fitted."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ratiokit._core import TINIEST, Array
from ratiokit._core.ranks import normal_scores
from ratiokit._core.relevance import Relevance
from ratiokit._core.samples import WeightedRows, draw, group_codes
from ratiokit._core.scaling import Scaler, standardized
from ratiokit._core.trend import Trend

_ROWS = 1000  # tell the maps apart
_LEAST_GAIN = 4.0  # nats, by which a map must beat none
_FAR = 1.0  # ranges of the response. Further from every bound, each map is a straight line
# Scales, as quantiles of the distances from a bound: it bends only the nearest values, or some; and over the largest.
# Far past that the map is straight again, since the exponential of a heavy tail would have no mean.
_BENT, _LOGARITHMIC = (0.01, 0.2), 2.0


@dataclass(frozen=True)
class Support:
    """u = a + log(1 − e⁻ᵃ) − log(1 − e⁻ᵇ), for the distances a and b from the ends, in units of `scale`.

    It is the logarithm or the logit if the scale is large, and otherwise a straight line but near an end. An infinite
    end drops out. A value on an end counts as lying `margin` within it.
    """

    low: float = -np.inf
    high: float = np.inf
    scale: float = 1.0
    margin: float = TINIEST

    @classmethod
    def fit(
        cls, rows: WeightedRows, y: Array, low: float, high: float, rng: np.random.Generator, *, is_sure: bool
    ) -> Self:
        """The map that makes a smooth trend's held-out residuals likeliest. Unless an end `is_sure`, maybe none."""
        distances = np.minimum(y - low, high - y)
        if not (distances.min() < _FAR * np.ptp(y) or is_sure) or not (inner := distances[distances > 0]).size:
            return cls()
        whole = cls(low, high, _LOGARITHMIC * inner.max(), inner.min() / 2)
        maps = [whole, *(replace(whole, scale=each) for each in np.quantile(inner, _BENT)), *[cls()] * (not is_sure)]
        rows, y = rows[at := rng.permutation(draw(len(y), _ROWS, rng))], y[at]
        groups = group_codes([rows.groups], [len(y)])
        relevance = Relevance.fit(inputs := standardized(rows.rows), normal_scores(y))

        def likelihood(each: Support) -> float:
            """Laplace's, which no wild value decides."""
            scaler = Scaler.fit(u := each.to_line(y)[:, None])
            trend = Trend.smooth(inputs, scaled := scaler(u)[:, 0], rows.shares, relevance, groups)
            spread = rows.shares @ np.abs(scaled - trend.held_out) * scaler.scale[0]
            return float(
                rows.shares @ each.log_slope(y) - np.log(spread + TINIEST) + each.is_line * _LEAST_GAIN / len(y)
            )

        return max(maps, key=likelihood)

    @property
    def is_line(self) -> bool:
        return bool(np.isinf([self.low, self.high]).all())

    @property
    def only_end(self) -> float | None:
        """One end, if the other is open."""
        ends = [end for end in (self.low, self.high) if np.isfinite(end)]
        return ends[0] if len(ends) == 1 else None

    def to_line(self, y: Array) -> Array:
        if self.is_line:
            return y
        a, b = self._distances(y)
        return (a if np.isfinite(self.low) else -b) + np.log(-np.expm1(-a)) - np.log(-np.expm1(-b))

    def from_line(self, u: Array) -> Array:
        if self.is_line:
            return u
        if np.isinf(self.low):
            return self.high - self.scale * np.logaddexp(0, -u)
        width = (self.high - self.low) / self.scale
        return np.clip(self.low + self.scale * (np.logaddexp(0, u) - np.logaddexp(0, u - width)), self.low, self.high)

    def log_slope(self, y: Array) -> Array:
        """log du/dy, and −∞ outside."""
        if self.is_line:
            return np.zeros(len(y))
        slope = 1 - sum(np.exp(-each) / np.expm1(-each) for each in self._distances(y))
        return np.where((self.low <= y) & (y <= self.high), np.log(slope / self.scale), -np.inf)

    def _distances(self, y: Array) -> tuple[Array, Array]:
        a, b = (np.where(each > 0, each, self.margin) / self.scale for each in (y - self.low, self.high - y))
        return a, b
