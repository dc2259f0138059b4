"""The values that a numeric response can take, as far as its own values show."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import Array
from .column import EXACT

# So many rows at the very end are no accident: they are a scale's last point, or a cap.
_END_ROWS, _END_SHARE = 15, 0.05
_PERCENT = 99, 100  # a greatest value between these is a percentage's


@dataclass(frozen=True)
class Possible:
    """From `low` to `high`, and in whole multiples of `step`, unless that is 0."""

    low: float = -np.inf
    high: float = np.inf
    step: float = 0.0

    @classmethod
    def of(cls, y: Array) -> Self:
        """An amount keeps its sign, a rate stays under 1 or 100, and a count stays whole."""
        least, most, enough = float(y.min()), float(y.max()), max(_END_ROWS, _END_SHARE * len(y))
        low, high = 0.0 if least >= 0 else -np.inf, 0.0 if most <= 0 else np.inf
        is_whole = not (y % 1).any() and max(-least, most) < EXACT
        if least >= 0 and not is_whole and most <= 1:
            high = 1.0
        elif least >= 0 and _PERCENT[0] < most <= _PERCENT[1] and (not is_whole or np.sum(y == most) > 2):
            high = 100.0
        low, high = (end if np.sum(y == end) >= enough else known for end, known in ((least, low), (most, high)))
        return cls(low, high, float(np.gcd.reduce(y.astype(np.int64))) if is_whole else 0.0)

    def nearest(self, values: Array, rounding: np.ufunc = np.rint) -> Array:
        """The possible value for each, by this `rounding`."""
        return np.clip(self.step * rounding(values / self.step) if self.step else values, self.low, self.high) + 0.0
