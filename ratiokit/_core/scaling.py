"""Columns in common units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .checks import check_flag
from .types import Array

# Any value this far out is equally remote, and its square still fits in single precision.
_FARTHEST = 1e15
_WILD_WIDTH = 100  # times the central 80%, at which the central 96% has wild values in it
CLIP_BOUND = 8.0  # standard deviations; a wilder value must not steer a fit


@dataclass(frozen=True)
class Scaler:
    """(x − center) / scale, in double precision so that a large offset costs no accuracy.

    A value beyond `bound` is clipped to it.
    """

    center: Array
    scale: Array
    bound: float = _FARTHEST

    @classmethod
    def fit(cls, rows: Array, standardize: bool = True, bound: float = _FARTHEST) -> Self:
        """Means and standard deviations, with two exceptions.

        A wild value is first clipped to three times the width of the central 96%, or of the central 80% if
        wild values are more, so that it cannot flatten its column. A column of two values is scaled by half their
        distance, so that a rare category is no farther from the rest than a common one.
        """
        ordered = np.sort(np.asarray(rows, dtype=float).T, axis=1)
        tail = min(max(len(rows) // 50, 1), (len(rows) - 1) // 2)
        least, low, high, most = (ordered[:, [at]] for at in (0, tail, -1 - tail, -1))
        inner, lower, upper, outer = (ordered[:, [round(share * (len(rows) - 1))]] for share in (0.1, 0.25, 0.75, 0.9))
        is_wild = (high - low > _WILD_WIDTH * (outer - inner)) & (upper > lower)
        low, high = np.where(is_wild, inner, low), np.where(is_wild, outer, high)
        margin = np.where(high > low, 3 * (high - low), np.inf)
        clipped = np.clip(ordered, low - margin, high + margin)
        center = clipped.mean(axis=1)
        if not check_flag("standardize", standardize):
            return cls(center, np.ones_like(center))
        unit = np.ldexp(1.0, np.frexp(np.ptp(clipped, axis=1))[1])  # keeps the squares in range
        scale = np.where(two_valued(ordered.T), (most - least)[:, 0] / 2, unit * (clipped / unit[:, None]).std(axis=1))
        return cls(center, np.where(scale > 0, scale, 1.0), bound)

    def __call__(self, rows: Array) -> Array:
        scaled = rows - self.center
        scaled /= self.scale
        return np.clip(scaled, -self.bound, self.bound, out=scaled)

    def inverse(self, scaled: Array) -> Array:
        return self.center + self.scale * scaled


def clip(scaled: Array, bound: float = CLIP_BOUND) -> Array:
    return np.clip(scaled, -bound, bound)


def standardized(rows: Array, bound: float = CLIP_BOUND) -> Array:
    """The rows on their own scale, with wild values clipped."""
    return Scaler.fit(rows, bound=bound)(rows)


def canonical_order(scaled: Array) -> Array:
    """An order of the columns that follows from their values, and not from where they or the rows stand.

    Ties, random starts and limits on the number of pairs would otherwise make an answer depend on that.
    """
    rows = clip(scaled)
    return np.argsort(rows.sum(axis=1) @ rows**2, kind="stable")


def two_valued(rows: Array) -> Array:
    """Which columns take at most two values."""
    return ((rows == rows.min(axis=0)) | (rows == rows.max(axis=0))).all(axis=0)
