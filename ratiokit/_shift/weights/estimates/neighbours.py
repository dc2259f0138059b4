"""How much of a residual's variance any function of the columns could explain, from the products of neighbours."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ratiokit._core import Array, blocks
from ratiokit._inference.quantities import Quantities
from ratiokit._tables import Table

_ROWS, _COUNT = 3000, 3  # rows, and neighbours of each, which give that share of the variance to about 0.01
_TIE_BREAK = 0.01  # standard deviations, so that equal rows do not all take the same neighbours
_BLOCK_ROWS = 500  # whose distances are held at once


@dataclass(frozen=True)
class Neighbours:
    """Some rows `at` a table, their features and shares, and each one's nearest others outside its own group."""

    at: Array
    values: Array
    shares: Array
    nearest: Array

    @classmethod
    def of(cls, features: Quantities, table: Table, shares: Array) -> Self:
        rng = np.random.default_rng(0)
        at = table.draw(_ROWS, rng)
        values, groups = features(table[at]), table.design.groups
        keys, rows = at if groups is None else groups[at], values.astype(np.float32)
        rows += np.float32(_TIE_BREAK) * rng.standard_normal(rows.shape, np.float32)
        halves = np.sum(rows**2, axis=1) / 2

        def nearest(block: slice) -> Array:
            distances = np.where(keys[block, None] == keys, np.inf, halves - rows[block] @ rows.T)
            return np.argpartition(distances, _COUNT, axis=1)[:, :_COUNT]

        own = np.asarray(shares[at])
        return cls(at, values, own / own.sum(), np.vstack(list(map(nearest, blocks(len(at), _BLOCK_ROWS)))))

    def explained_variance(self, residuals_at: Callable[..., Array], *per_row: Any) -> Array:
        """E[e e′] = Var E[e | x], since neighbours share that mean and not their noise."""
        residuals = residuals_at(self.values, *(np.asarray(each[self.at]) for each in per_row))
        return np.maximum(self.shares @ (residuals * residuals[self.nearest].mean(axis=1)), 0)
