"""How the levels of a column divide between two tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ratiokit._core import Array
from ratiokit._tables import Encoding, Table
from ratiokit._tables.spelling import respellings

_SURE = 0.005  # the probability of finding that levels differ, when they do not
_EXACT_SIZE = 1e9  # rows, for which exact shares stand


@dataclass(frozen=True)
class Counts:
    """Each level's `rows` in either table, and the `sizes` of the whole tables, all in independent rows."""

    levels: pd.Index
    rows: Array
    sizes: Array

    @classmethod
    def of(cls, encoding: Encoding, first: Table, second: Table) -> "Counts":
        """`encoding` has the one column, as a category."""
        (own, own_size), (other, other_size) = _tally(encoding, first), _tally(encoding, second)
        other = other.rename(respellings(other.index, own.index)).groupby(level=0).sum()
        table = pd.concat([own, other], axis=1).fillna(0).sort_index()
        return cls(table.index, table.to_numpy(), np.array([own_size, other_size]))

    def __getitem__(self, at: Array) -> "Counts":
        return Counts(self.levels[at], self.rows[at], self.sizes)

    @property
    def shares(self) -> Array:
        return (self.rows / self.sizes).mean(axis=1)

    @property
    def expected(self) -> Array:
        """In the smaller table, were the two alike."""
        return self.rows.sum(axis=1) * (self.sizes.min() / self.sizes.sum())

    @property
    def residuals(self) -> Array:
        """Pearson's, which are about standard normal if these levels divide alike."""
        q, p = self.rows.sum(axis=0) / self.rows.sum()
        return (self.rows[:, 1] * q - self.rows[:, 0] * p) / np.sqrt(self.rows.sum(axis=1) * p * q)

    def spread(self) -> float:
        """The standard deviation of these levels' true log ratios, or 0 if they differ within chance.

        Pearson's χ² has L − 1 degrees of freedom, and exceeds them by ρ Σ (n − 1), where ρ p (1 − p) is the variance
        of the levels' true propensities p. Their log-odds then have a variance of about ρ / p (1 − p).
        """
        own = self[self.rows.sum(axis=1) > 1]
        if len(own.rows) < 2 or not own.rows.sum(axis=0).all():
            return 0.0
        n, (q, p) = own.rows.sum(axis=1), own.rows.sum(axis=0) / own.rows.sum()
        statistic, freedom = own.residuals @ own.residuals, len(n) - 1
        # Small counts vary more than a χ² does (Haldane, 1937), so one is scaled to their variance.
        scale = max(np.mean(1 + (1 - 6 * p * q) / (2 * n * p * q)), 1)
        if chdtrc(freedom / scale, statistic / scale) > _SURE:
            return 0.0
        return float(np.sqrt((statistic - freedom) / np.sum(n - 1) / (p * q)))

    def bands(self, count: int) -> Array:
        """Each level's band, from those commonest in the first table. Bands hold about equal shares of the rows."""
        grade = np.unique(np.round(np.arctan2(*(self.rows / self.sizes).T[::-1]), 9), return_inverse=True)[1]
        mass = np.bincount(grade, self.shares)
        return (count * (np.cumsum(mass) - mass / 2) / mass.sum()).astype(int)[grade]


def _tally(encoding: Encoding, table: Table) -> tuple[pd.Series, float]:
    """Each level's rows and the table's, by Kish's effective size. A cluster's rows of one level count as one."""

    def of_part(part: Table, weights: Array | None, groups: Array | None) -> tuple[pd.Series, float, float]:
        (column,) = encoding.conform(part).columns.values()
        weights = np.ones(len(part)) if weights is None else weights
        units = weights if groups is None else pd.Series(weights).groupby([column.values, groups]).sum().to_numpy()
        totals = np.bincount(column.values + 1, weights, len(column.levels) + 1)
        return pd.Series(totals[1:], pd.Index(column.levels, object)), totals.sum(), float(units @ units)

    tallies, totals, squares = zip(*table.map(of_part, table.design.weights, table.design.groups), strict=True)
    size = sum(totals) ** 2 / sum(squares) if table.design.counts is None else min(table.effective_size, _EXACT_SIZE)
    rows = pd.concat(tallies).groupby(level=0).sum() * (size / sum(totals))
    return rows[rows > 0], size
