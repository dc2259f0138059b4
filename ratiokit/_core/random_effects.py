"""Shrunk means of many levels: the one-way random-effects model, from sums by fold and level.

Rows in different folds are independent, whatever their weights and groups. So the product of a level's sums in two
folds has the mean τ² m m′, for their masses m and m′ and the variance τ² of the levels' true effects.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, logit

from .floats import TINIEST, TINY
from .ranks import rank_basis
from .spectrum import ridge_solve
from .types import Array

_CURVE_TERMS, _LEVELS_A_TERM = 6, 3  # a measurement's effect is smooth, and most of the freedom must remain


@dataclass(frozen=True)
class RandomEffects:
    """Each array has a row for each fold and a column for each level: Σ w e, Σ w and Σ w², of residuals e.

    `trend` is the part of each level's effect that has been taken out of those.
    """

    sums: Array
    mass: Array
    squares: Array
    trend: Array | float = 0.0

    def detrended(self) -> Self:
        """For the ordered values of a number: what a smooth curve through their means leaves."""
        mass, size = self.mass.sum(axis=0), min(self.mass.shape[1] // _LEVELS_A_TERM, _CURVE_TERMS)
        ranks = (mass.cumsum() - mass / 2) / mass.sum()
        basis = np.c_[np.ones(len(mass)), rank_basis(ranks, size)]
        trend = basis @ ridge_solve(basis.T * mass @ basis, self.sums.sum(axis=0) @ basis, TINY * mass.sum())
        return type(self)(self.sums - self.mass * trend, self.mass, self.squares, trend)

    @property
    def variance(self) -> float:
        """τ²."""
        return max(_cross_products(self.sums) / max(_cross_products(self.mass), TINIEST), 0.0)

    @property
    def pvalue(self) -> float:
        """Of τ² = 0. The cross-products are then about a centred χ², whose freedom is the levels that count."""
        own = self.sums**2
        totals, spread = own.sum(axis=0), np.sqrt(2 * max(_cross_products(own), 0.0))
        if spread <= TINY * self.squares.sum():
            return 1.0
        freedom = totals.sum() ** 2 / (totals @ totals)
        return float(chdtrc(freedom, max(freedom + _cross_products(self.sums) / spread * np.sqrt(2 * freedom), 0)))

    @property
    def reliability(self) -> float:
        """The share of a level's observed mean that is no noise, averaged over the rows."""
        mass = self.mass.sum(axis=0)
        return float(np.average(self._shrinkage(mass, self.squares.sum(axis=0)), weights=mass))

    def effects(self, share: float | None = None) -> Array:
        """A row of best linear predictions without each fold, and a last one from all.

        Residuals of an event with this overall `share` give changes of log-odds, bounded by half a row on either side.
        """
        sums, mass, squares = (
            np.vstack([each.sum(axis=0) - each, each.sum(axis=0)]) for each in (self.sums, self.mass, self.squares)
        )
        mass, squares = np.maximum(mass, 0), np.maximum(squares, TINIEST)
        found = self.trend + self._shrinkage(mass, squares) * sums / np.maximum(mass, TINY)
        if share is None:
            return found
        low, high = (each / (1 + 2 * each * np.minimum(mass**2 / squares, 1 / TINY)) for each in (share, 1 - share))
        return logit(np.clip(share + found, low, 1 - high)) - logit(share)

    def _shrinkage(self, mass: Array, squares: Array) -> Array:
        noise = max(np.sum(self.sums**2 - self.variance * self.mass**2) / self.squares.sum(), TINY)
        return (signal := self.variance * mass**2) / (signal + noise * squares + TINIEST)


def _cross_products(sums: Array) -> float:
    """Σ over levels, and over ordered pairs of different folds."""
    return float(np.sum(sums.sum(axis=0) ** 2) - np.sum(sums**2))
