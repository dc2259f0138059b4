"""Conditions on a table's columns, and the grid of all that a search may try."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import Array
from ratiokit._core.floats import round_step
from ratiokit._tables import Column, Encoding, Table, TableLike
from ratiokit._tables.privacy import SHARED_ROWS, hidden_levels

_CUTS = 48  # of a number, at its quantiles
_CUT_DIGITS = 12  # a multiple of a round step is a round number again
_LEAST_TAIL = 0.01  # of the rows, beyond the outermost cut


@dataclass(frozen=True)
class Binned:
    """A column as bins: those of `levels`, or between a number's `cuts`; and a last one for missing values or others.

    A number's bin has the values above one cut, up to and with the next.
    """

    name: Hashable
    kind: str
    cuts: Array
    levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: Hashable, column: Column) -> Self:
        """No level that could identify a person has a bin. Each cut is a round number, or a value that many share."""
        if column.kind in ("category", "flag"):
            category = column.as_category()
            counts = {
                level: count for level, count in zip(category.levels, category.counts.tolist(), strict=True) if count
            }
            hidden = hidden_levels(counts)
            return cls(name, "category", np.empty(0), tuple(sorted(each for each in counts if each not in hidden)))
        values = column.values[~column.missing]
        if not len(values):
            return cls(name, column.kind, np.empty(0))
        cuts = np.unique(np.quantile(values, np.linspace(_LEAST_TAIL, 1 - _LEAST_TAIL, _CUTS), method="lower"))
        distinct, sizes = np.unique(values, return_counts=True)
        if len(cuts) > 1:
            step = np.maximum(round_step(np.gradient(cuts)), column.kind == "date")
            rounded = np.array([float(f"{each:.{_CUT_DIGITS}g}") for each in step * np.round(cuts / step)])
            cuts = np.unique(np.where(sizes[distinct.searchsorted(cuts)] >= SHARED_ROWS, cuts, rounded))
        return cls(name, column.kind, cuts[cuts < distinct[-1]])

    @property
    def size(self) -> int:
        """The bins before the last."""
        return len(self.levels) if self.kind == "category" else len(self.cuts) + 1

    def codes(self, column: Column) -> Array:
        """Levels without a bin come after the missing values."""
        if self.kind == "category":
            return column.as_category().codes_in(self.levels, self.size + 1, self.size)
        return np.where(column.missing, self.size, self.cuts.searchsorted(column.values))

    def ranges(self) -> Array:
        """Rows of the first bin, the bin after the last, and whether the condition is that range's negation."""
        singles = np.c_[np.arange(self.size + 1), np.arange(self.size + 1) + 1, np.zeros(self.size + 1, int)]
        if self.kind == "category":
            return np.r_[singles, singles[: self.size * (self.size > 2)] + np.array([0, 0, 1])]
        first, stop = np.triu_indices(self.size + 1, 1)
        return np.r_[np.c_[first, stop, 0 * first], singles[-1:]]

    def words(self, first: int, stop: int, is_negated: int) -> str:
        name = self.name if isinstance(self.name, str) else f"column {self.name}"
        if first == self.size:
            return f"{name} is missing"
        if self.kind == "category":
            return f"{name} {'≠' if is_negated else '='} {self.levels[first]}"
        spell = Column("date" if self.kind == "date" else "number", self.cuts).spell
        if not first:
            return f"{name} is not missing" if stop == self.size else f"{name} ≤ {spell(self.cuts[stop - 1])}"
        low = spell(self.cuts[first - 1])
        return f"{name} > {low}" if stop == self.size else f"{low} < {name} ≤ {spell(self.cuts[stop - 1])}"


@dataclass(frozen=True)
class Rule:
    """Conditions that all hold: for each, a column's bins and a row of its `ranges`."""

    encoding: Encoding
    conditions: list[tuple[Binned, tuple[int, int, int]]]

    def __str__(self) -> str:
        return " and ".join(column.words(*bins) for column, bins in self.conditions)

    def holds(self, table: Table) -> Array:
        """At each row of a conforming table."""
        found = np.ones(len(table), bool)
        for column, (first, stop, is_negated) in self.conditions:
            codes = column.codes(table.columns[column.name])
            found &= ((first <= codes) & (codes < stop)) != is_negated
        return found

    def __call__(self, data: TableLike) -> Array:
        names = [column.name for column, _ in self.conditions]
        encoding = self.encoding.with_features([each for each in self.encoding.features if each.name in names])
        return self.holds(encoding.conform(encoding.align(data, "table")))
