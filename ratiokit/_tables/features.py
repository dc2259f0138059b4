"""How one column becomes numeric features."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ratiokit._core import Array
from ratiokit._core.samples import thinned
from .column import MAX_LEVELS, MIN_COUNT, MISSING, Column, Kind
from .lsa import COMPONENTS, TextFeatures
from .privacy import hidden_levels
from .rounding import Rounding

OTHER, EFFECT, PROPENSITY = "(other)", "(level effect)", "(level propensity)"
# Labels of features that are numbers which sum a column up, and of which it may have several.
SUMMARIES = COMPONENTS, EFFECT, PROPENSITY
_PROMINENT_SHARE, _PROMINENT_ROWS = 0.02, 10  # of one table, however small: chance takes no rare level so far


@dataclass(frozen=True)
class LevelEffects:
    """Features that are looked up by a column's levels or values, the `keys`. Any other value gets 0.

    Attributes
    ----------
    values : (n_features, n_folds + 1, n_keys)
        As learnt without each fold, and last from all.
    rows
        The rows that each key would have in the smallest table, were the tables alike.
    reliability
        The share of the levels' observed differences that is no noise.
    """

    label: str
    keys: pd.Index
    values: Array
    rows: Array
    reliability: float = 1.0

    def __call__(self, column: Column, folds: Array | None) -> Array:
        at = column.positions_in(self.keys)
        return self.values[:, -1 if folds is None else folds, at] * (at >= 0)


@dataclass(frozen=True)
class _WithEffects:
    """Their features stand after the column's own, and before its mark of missing values."""

    effects: tuple[LevelEffects, ...] = field(default=(), kw_only=True)

    def with_effects(self, effects: LevelEffects) -> Self:
        return replace(self, effects=(*self.effects, effects))

    @property
    def _effect_labels(self) -> list[str]:
        return [effects.label for effects in self.effects for _ in effects.values]

    def _write_effects(self, column: Column, folds: Array | None, out: Array) -> None:
        if self.effects:
            values = np.vstack([effects(column, folds) for effects in self.effects])
            out[: len(values)] = values


@dataclass(frozen=True)
class NumberFeatures(_WithEffects):
    """The value in its own units. Missing values are filled with the median, and marked in a last feature."""

    name: Hashable
    kind: Kind
    fill: float
    has_missing: bool
    rounding: Rounding
    limits: tuple[float, float] | None = None  # to which a value is clipped

    @property
    def labels(self) -> list[str]:
        return ["", *self._effect_labels, *[MISSING] * self.has_missing]

    def write(self, column: Column, out: Array, folds: Array | None = None) -> None:
        out[0] = self.rounding(column.values if self.limits is None else np.clip(column.values, *self.limits))
        missing = np.isnan(out[0])
        out[0, missing] = self.fill
        out[1:] = missing
        self._write_effects(column, folds, out[1:])


@dataclass(frozen=True)
class CategoryFeatures(_WithEffects):
    """The `indicators` of some levels, then of the other levels together and of missing values, if there are any.

    Of a category with too many levels for an indicator each, `prominent` has those that matter by themselves.
    `aliases` has the labels under which those that may identify someone are shown.
    """

    name: Hashable
    indicators: list[str]
    kind: Kind = "category"
    prominent: frozenset[str] | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def labels(self) -> list[str]:
        return [self.aliases.get(level, level) for level in self._levels]

    @cached_property
    def _levels(self) -> list[str]:
        return [*self._own, *self._effect_labels, *[MISSING] * (MISSING in self.indicators)]

    @property
    def is_pooled(self) -> bool:
        return OTHER in self.indicators

    @cached_property
    def spellings(self) -> list[str]:
        return [*self.indicators, *(key for effects in self.effects for key in effects.keys)]

    def trimmed(self) -> Self:
        """With the indicators that are worth having beside level effects."""
        if self.prominent is None:
            return self
        return replace(self, indicators=[each for each in self.indicators if each in self.prominent | {OTHER, MISSING}])

    def write(self, column: Column, out: Array, folds: Array | None = None) -> None:
        """Tasks pass over a table in many blocks, so the column remembers where its levels last went."""
        owner, places = column.memo.get(CategoryFeatures, (None, None))
        if owner is not self:
            # A level that was never seen is one of the rare ones; without those, it sets no indicator.
            other, missing = (self._levels.index(label) if label in self._levels else -1 for label in (OTHER, MISSING))
            levels = Column("category", np.r_[: len(column.levels), -1], column.levels)
            places = levels.codes_in(self._levels, other, missing)
            column.memo[CategoryFeatures] = self, places
        out[:] = places[column.values] == np.arange(len(out))[:, None]
        self._write_effects(column, folds, out[len(self._own) :])

    @property
    def _own(self) -> list[str]:
        """Beside effects, an indicator that every level sets would say nothing."""
        own = [indicator for indicator in self.indicators if indicator != MISSING]
        return [] if self.effects and own == [OTHER] else own


Features = NumberFeatures | CategoryFeatures | TextFeatures


def effects_of(features: Features) -> tuple[LevelEffects, ...]:
    return () if isinstance(features, TextFeatures) else features.effects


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
    counts: dict[str, int] = {}  # in order of appearance, so that the levels' names break no tie
    prominent: set[str] = set()
    for column in columns:
        own, least = column.counts.tolist(), max(_PROMINENT_ROWS, _PROMINENT_SHARE * len(column.values))
        for at in pd.unique(column.values[~column.missing]).tolist():
            counts[column.levels[at]] = counts.get(column.levels[at], 0) + own[at]
            if own[at] >= least:
                prominent.add(column.levels[at])
    # By the pooled counts. Each table's own shares would pick the levels that chance favours in the smaller one.
    ranked = sorted(counts, key=lambda level: (level not in prominent, -counts[level]))
    kept = sorted([level for level in ranked if counts[level] >= min_count][:max_levels])
    hidden = hidden_levels(counts) if max_levels <= MAX_LEVELS else frozenset()  # more were asked for by name
    least = max(_PROMINENT_ROWS, sum(counts.values()) / max_levels)
    return CategoryFeatures(
        name,
        list(dict.fromkeys(kept + [OTHER] * (len(kept) < len(counts)) + [MISSING] * has_missing)),
        aliases={each: f"(level {rank})" for rank, each in enumerate(ranked[:max_levels], 1) if each in hidden},
        prominent=frozenset(prominent | {each for each in kept if counts[each] >= least})
        if len(counts) > max_levels
        else None,
    )
