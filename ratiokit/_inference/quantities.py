"""The means and shares of a table that weights balance."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ratiokit._core import Array
from ratiokit._core.bases import Basis, Beside, Chain, taken
from ratiokit._core.moments import Moments
from ratiokit._core.samples import group_sums, merged
from ratiokit._core.scaling import Scaler
from ratiokit._tables import MISSING, Encoding, Table
from ratiokit._tables.features import NumberFeatures
from ratiokit._tables.table import shared_groups
from .balance import Label, Means
from .variance import Strata

# Independent units may be merged without biasing a variance. So many keep it steady, and their sums stay small.
_LEAST_UNITS, _UNIT_CELLS = 2000, 2**19


@dataclass(frozen=True)
class Units:
    """Each row's independent unit, of `count` in all: its group, or itself. On long tables, several are merged.

    The last `n_replicates` have no rows, and hold the errors of any replicates.
    """

    codes: Array
    count: int
    strata: Strata | None
    n_replicates: int

    @classmethod
    def of(cls, tables: Sequence[Table], width: int) -> list["Units"]:
        """For sums that are `width` wide. A group that is in several of the tables is one unit."""
        limit = max(_LEAST_UNITS, _UNIT_CELLS // width)
        shared = shared_groups(tables)
        n_shared = max((int(groups.max()) + 1 for groups in shared if groups is not None), default=0)
        has_strata = any(table.design.groups is not None and table.design.stratum_codes is not None for table in tables)
        count, codes = n_shared if has_strata else min(n_shared, limit), []
        for table, groups in zip(tables, shared, strict=True):
            if groups is not None:
                codes.append(groups if has_strata else merged(groups, n_shared, limit))
            elif (strata := table.design.stratum_codes) is not None:
                codes.append(count + _units_within(strata, limit))
                count = int(codes[-1].max()) + 1
            else:
                codes.append(table.derive(partial(_own_units, count, len(table), limit), dtype=int))
                count += min(len(table), limit)
        count += (extra := max(each.design.n_replicates for each in tables))
        return [
            cls(own, count, Strata.of(each.design, own, count), extra) for own, each in zip(codes, tables, strict=True)
        ]

    def terms(self, totals: Array) -> Array:
        """Independent ones, from each unit's total of influence values."""
        return self.strata.terms(totals) if self.strata else totals

    def of_replicates(self, errors: Array) -> Array:
        """Independent terms, from a row for each replicate."""
        found = np.zeros((self.count, errors.shape[1]))
        found[self.count - self.n_replicates :][: len(errors)] = errors
        return found


def _units_within(strata: Array, limit: int) -> Array:
    """The rows of each stratum go in a random order to its share of about `limit` units, and at least to two."""
    order = np.lexsort([np.random.default_rng(0).random(len(strata)), strata])
    sizes, turns = np.bincount(strata), np.empty(len(strata), int)
    turns[order] = np.arange(len(strata))
    counts = np.minimum(np.maximum(sizes * limit // len(strata), 2), sizes)
    return (np.cumsum(counts) - counts)[strata] + turns % counts[strata]


def _own_units(first: int, n_rows: int, limit: int, part: Table) -> Array:
    return first + merged(part.start + np.arange(len(part)), n_rows, limit)


@dataclass(frozen=True)
class Quantities:
    """Functions of a table's rows, each labelled by its column and its category ("" for a number).

    Where a row has no value for a quantity, the indicator at its `marks` is 1, and the quantity is its `blank`.
    A mark of −1 says that every row has a value. Those that are `skipped` belong to an unanswered question.
    """

    encoding: Encoding
    labels: list[Label]
    marks: Array
    blank: Array
    skipped: Array
    basis: Basis = np.asarray

    @classmethod
    def of(cls, encoding: Encoding, unanswered: Collection[Hashable] = ()) -> Self:
        """An encoding's own features."""
        width = len(encoding.labels)
        marks, blank, skipped = np.full(width, -1), np.zeros(width), np.zeros(width, bool)
        for features, at in zip(encoding.features, encoding.positions, strict=False):
            is_number = isinstance(features, NumberFeatures)
            if isinstance(features, NumberFeatures):
                blank[at[0]] = features.fill
            if MISSING in features.labels and (is_number or features.name in unanswered):
                marks[at], blank[at[-1]], skipped[at] = at[-1], 1, features.name in unanswered
        return cls(encoding, encoding.labels, marks, blank, skipped)

    @property
    def is_mark(self) -> Array:
        return self.marks == np.arange(len(self.marks))

    def __call__(self, table: Table) -> Array:
        return self.basis(self.encoding(self.encoding.conform(table)))

    def __add__(self, other: "Quantities") -> "Quantities":
        width = len(self.encoding.labels)
        return Quantities(
            self.encoding.with_features(self.encoding.features + other.encoding.features),
            self.labels + other.labels,
            np.r_[self.marks, np.where(other.marks < 0, -1, other.marks + len(self.labels))],
            np.r_[self.blank, other.blank],
            np.r_[self.skipped, other.skipped],
            Beside(Chain(taken(slice(width)), self.basis), Chain(taken(slice(width, None)), other.basis)),
        )

    def within(self, limits: Mapping[Hashable, tuple[float, float]]) -> "Quantities":
        """With the numbers of these columns clipped."""
        features = [
            replace(each, limits=each.limits or limits.get(each.name)) if isinstance(each, NumberFeatures) else each
            for each in self.encoding.features
        ]
        return replace(self, encoding=self.encoding.with_features(features))

    def scaled(self, scaler: Scaler) -> "Quantities":
        return replace(self, basis=Chain(self.basis, scaler), blank=scaler(self.blank))

    def total(self, table: Table, work: Callable[..., Any], *per_row: Any, width: int = 1) -> Any:
        """One pass over a table: the sum of `work` on each block's quantities and its piece of each array."""
        width = max(width, len(self.labels))
        return self.encoding.total(table, lambda encoded, *own: work(self.basis(encoded), *own), *per_row, width=width)

    def moments(self, table: Table, weights: Array | None, *, second: bool = True) -> Moments:
        return self.total(table, partial(Moments.of, second=second), weights)

    def means(self, table: Table, weights: Array) -> Means:
        """Under the table's design, and under `weights`."""
        (before, variance), (after, _) = self.summaries(table, table.design.weights, weights)
        return Means(before, variance, after)

    def unit_sums(self, table: Table, units: Units, work: Callable[..., Array], *per_row: Any, width: int = 1) -> Array:
        """Each unit's sum of the rows that `work` makes of a block's quantities and its piece of each array."""

        def block(values: Array, codes: Array, *own: Any) -> Array:
            return group_sums(work(values, *own), codes, units.count)

        return self.total(table, block, units.codes, *per_row, width=width)

    def summaries(self, table: Table, *weightings: Array | None) -> list[tuple[Array, Array]]:
        """Each quantity's mean and variance over the rows that have it, under each weighting, in one pass."""
        marked = np.flatnonzero((self.marks >= 0) & ~self.is_mark)
        origin = np.where(self.is_mark, 0, self.blank)  # measured from it, a row without a value adds nothing

        def sums(values: Array, *pieces: Array | None) -> Array:
            values -= origin
            weights = np.array([np.ones(len(values)) if piece is None else piece for piece in pieces])
            totals = np.repeat(weights.sum(axis=1, keepdims=True), values.shape[1], axis=1)
            totals[:, marked] = weights @ (1 - values[:, self.marks[marked]])
            return np.array([totals, weights @ values, weights @ values**2])

        total, first, second = self.total(table, sums, *weightings)
        mean = quotient(first, total)
        return list(zip(mean + origin, np.maximum(quotient(second, total) - mean**2, 0), strict=True))


def quotient(top: Array, bottom: Array) -> Array:
    return top / np.where(bottom > 0, bottom, np.nan)
