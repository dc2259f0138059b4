"""The values that a numeric response can take, as far as its own values show."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import Array
from .column import EXACT

# So many rows at the very end are no accident: they are a scale's last point, or a cap.
_END_ROWS, _END_SHARE = 15, 0.05
_STANDS_OUT, _NEIGHBOURS = 3, 3  # so many times as common as each of so many next values is censoring, not chance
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
        censored = censored_ends(y)
        low, high = (
            end if end in censored or np.sum(y == end) >= enough else known
            for end, known in ((least, low), (most, high))
        )
        return cls(low, high, float(np.gcd.reduce(y.astype(np.int64))) if is_whole else 0.0)

    def nearest(self, values: Array, rounding: np.ufunc = np.rint) -> Array:
        """The possible value for each, by this `rounding`."""
        return np.clip(self.step * rounding(values / self.step) if self.step else values, self.low, self.high) + 0.0


def censored_ends(y: Array) -> list[float]:
    """The least and the greatest value, where it is bottom- or top-coded: far commoner than the values next to it."""
    values, counts = np.unique(y, return_counts=True)
    return [
        float(end)
        for end, inward in ((values[0], counts), (values[-1], counts[::-1]))
        if inward[0] >= max(_END_ROWS, _STANDS_OUT * inward[1 : 1 + _NEIGHBOURS].max(initial=0))
    ]
