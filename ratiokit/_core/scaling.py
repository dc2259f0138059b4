"""Columns in common units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .types import Array

# Any value this far out is equally remote, and its square still fits in single precision.
_FARTHEST = 1e15


@dataclass(frozen=True)
class Scaler:
    """(x − center) / scale, in double precision so that a large offset costs no accuracy."""

    center: Array
    scale: Array

    @classmethod
    def fit(cls, rows: Array, standardize: bool = True) -> Self:
        """Means and standard deviations, with two exceptions.

        A wild value is first pulled in to three times the width of the central 96%, so that it
        cannot flatten its column. A column of two values is scaled by half their distance, so that
        a rare category is no farther from the rest than a common one.
        """
        ordered = np.sort(np.asarray(rows, dtype=float).T, axis=1)
        tail = min(max(len(rows) // 50, 1), (len(rows) - 1) // 2)
        least, low, high, most = (ordered[:, [at]] for at in (0, tail, -1 - tail, -1))
        reach = np.where(high > low, 3 * (high - low), np.inf)
        tame = np.clip(ordered, low - reach, high + reach)
        center = tame.mean(axis=1)
        if not standardize:
            return cls(center, np.ones_like(center))
        two_valued = ((ordered == least) | (ordered == most)).all(axis=1)
        unit = np.ldexp(1.0, np.frexp(np.ptp(tame, axis=1))[1])  # keeps the squares in range
        scale = np.where(two_valued, (most - least)[:, 0] / 2, unit * (tame / unit[:, None]).std(axis=1))
        return cls(center, np.where(scale > 0, scale, 1.0))

    def __call__(self, rows: Array) -> Array:
        scaled = rows - self.center
        scaled /= self.scale
        return np.clip(scaled, -_FARTHEST, _FARTHEST, out=scaled)


@dataclass(frozen=True)
class Ranker:
    """Each column's mid-rank in a reference sample, in (0, 1), interpolated between its quantiles."""

    knots: list[Array]
    ranks: list[Array]

    @classmethod
    def fit(cls, rows: Array, n_knots: int = 128) -> Self:
        ordered = np.sort(rows.T, axis=1)
        knots = [np.unique(column[np.linspace(0, len(rows) - 1, n_knots).astype(int)]) for column in ordered]
        ranks = [
            (column.searchsorted(at, "left") + column.searchsorted(at, "right")) / (2 * len(rows))
            for column, at in zip(ordered, knots, strict=True)
        ]
        return cls(knots, ranks)

    def __call__(self, rows: Array) -> Array:
        return np.column_stack(
            [np.interp(*each) for each in zip(rows.T, self.knots, self.ranks, strict=True)]
        )

    def select(self, columns: Array) -> "Ranker":
        return Ranker([self.knots[j] for j in columns], [self.ranks[j] for j in columns])
