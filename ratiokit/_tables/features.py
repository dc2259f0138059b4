"""How one column becomes numeric features."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeGuard

import numpy as np
import pandas as pd

from ratiokit._core import Array
from .column import MAX_LEVELS, MIN_COUNT, MISSING, Column, Kind
from .lsa import TextFeatures
from .rounding import Rounding, thinned

OTHER = "(other)"
POOLS = 20  # the most into which the rarer levels are ever split. They take the place of as many levels
_PROMINENT_SHARE, _PROMINENT_ROWS = 0.02, 10  # of one table, however small: chance takes no rare level so far
_RANGE_ROWS = 100  # of both tables; with fewer, a range would only add noise to a test


@dataclass(frozen=True)
class NumberFeatures:
    """The value in its own units. Missing values are filled with the median, and marked in a second feature."""

    name: Hashable
    kind: Kind
    fill: float
    has_missing: bool
    rounding: Rounding

    @property
    def labels(self) -> list[str]:
        return ["", MISSING] if self.has_missing else [""]

    def write(self, column: Column, out: Array) -> None:
        out[0] = self.rounding(column.values)
        missing = np.isnan(out[0])
        out[0, missing] = self.fill
        out[1:] = missing


@dataclass(frozen=True)
class CategoryFeatures:
    """An indicator for each level, then one for the pooled rare levels and one for missing values, if any.

    `pools` has the label of each level that shares an indicator other than that of the rare ones.
    """

    name: Hashable
    labels: list[str]
    kind: Kind = "category"
    pools: Mapping[str, str] = field(default_factory=dict)

    @property
    def spellings(self) -> list[str]:
        return [*self.labels, *self.pools]

    def write(self, column: Column, out: Array) -> None:
        """Tasks pass over a table in many blocks, so the column remembers where its levels last went."""
        owner, places = column.memo.get(CategoryFeatures, (None, None))
        if owner is not self:
            # A level that was never seen is one of the rare ones; without those, it sets no indicator.
            other, missing = (self.labels.index(label) if label in self.labels else -1 for label in (OTHER, MISSING))
            levels = Column("category", np.r_[: len(column.levels), -1], column.levels)
            places = levels.respelled(self.pools).codes_in(self.labels, other, missing)
            column.memo[CategoryFeatures] = self, places
        out[:] = places[column.values] == np.arange(len(out))[:, None]


Features = NumberFeatures | CategoryFeatures | TextFeatures


def is_pooled(features: Features) -> TypeGuard[CategoryFeatures]:
    return isinstance(features, CategoryFeatures) and (OTHER in features.labels or bool(features.pools))


def fit_features(
    name: Hashable, columns: Sequence[Column], max_levels: int = MAX_LEVELS, min_count: int = MIN_COUNT
) -> Features:
    """Features for one column of several tables, where it is of one kind in all."""
    has_missing = any(column.missing.any() for column in columns)
    if columns[0].kind != "category":
        seen = np.concatenate(
            [thinned(column.values[~column.missing] if has_missing else column.values) for column in columns]
        )
        rounding = Rounding.of(*(column.values for column in columns if column.kind == "number"), np.empty(0))
        return NumberFeatures(
            name, columns[0].kind, float(np.median(rounding(seen))) if len(seen) else 0.0, has_missing, rounding
        )
    counts: dict[str, int] = {}
    prominent: set[str] = set()
    for column in columns:
        least = max(_PROMINENT_ROWS, _PROMINENT_SHARE * len(column.values))
        for level, count in zip(column.levels, column.counts.tolist(), strict=True):
            if count:
                counts[level] = counts.get(level, 0) + count
            if count >= least:
                prominent.add(level)
    # By the pooled counts. Each table's own shares would pick the levels that chance favours in the smaller one.
    ranked = sorted(counts, key=lambda level: (level not in prominent, -counts[level], level))
    kept = sorted([level for level in ranked if counts[level] >= min_count][:max_levels])
    return CategoryFeatures(
        name, list(dict.fromkeys(kept + [OTHER] * (len(kept) < len(counts)) + [MISSING] * has_missing))
    )


def with_ranges(features: CategoryFeatures, columns: Sequence[Column]) -> CategoryFeatures:
    """A category whose pooled levels are cut into alphabetical ranges, so that a change among them can show.

    The cut is blind to which table a row is in, so a permutation test stays valid.
    """
    own = [each for each in fit_features(features.name, columns, MAX_LEVELS - POOLS).labels if each != OTHER]
    counts = pd.concat([pd.Series(each.counts, each.levels) for each in columns]).groupby(level=0).sum()
    counts = counts[(counts > 0) & ~counts.index.isin(own)]
    if (n_ranges := min(counts.sum() // _RANGE_ROWS, POOLS)) < 2:
        return features
    ranges = (n_ranges * (counts.cumsum() - counts / 2) // counts.sum()).map("(other, range {:.0f})".format)
    return CategoryFeatures(features.name, [*ranges.unique(), *own], pools=ranges.to_dict())
