"""All that a monitor keeps of its reference's columns: a profile of each, and summaries of each batch."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ratiokit._core import Array, in_threads
from ratiokit._tables import Column, Table
from .pairs import Pair, Variable, choose_pairs, correlation
from .profiles import Figures, Profile, Tally
from .rounding import outward

UNLIKE = 1.5  # times more rows, or fewer, than any of the reference's batches has
_HOURS, _MEAN_ROWS, _MAGNITUDE_DIGITS = 24, 5, 1  # to which times are rounded; behind a mean; of its logarithm
_BROKEN_SHARE = 0.02  # of a reference's batches may have been broken themselves, and must not excuse new ones


class Summaries(NamedTuple):
    """Of some batches, one to a row."""

    rows: Array  # (batches,)
    columns: Array  # (batches, columns, figures)
    shares: Array  # (batches, the common values of each column in turn)
    mixes: Array  # (batches, the bins of characters of each column of text in turn)
    pairs: Array  # (batches, pairs, 2): the rows that have both values, and their correlation

    @classmethod
    def of(
        cls, profiles: Sequence[Profile], pairs: Sequence[Pair], columns: Sequence[Column], tallies: Sequence[Tally]
    ) -> Self:
        """Of one batch, whose columns conform."""
        used = {variable for pair in pairs for variable in pair}
        values = {variable: variable.of(profiles[variable.column], columns[variable.column]) for variable in used}
        return cls(
            np.array([len(columns[0].values)], float),
            np.array([list(map(Profile.figures, profiles, tallies))], float),
            np.concatenate(list(map(Profile.shares, profiles, tallies)))[None],
            np.concatenate(list(map(Profile.mix, profiles, tallies)))[None],
            np.array([correlation(values[first], values[second]) for first, second in pairs], float).reshape(1, -1, 2),
        )

    @property
    def figures(self) -> Figures:
        """Each is an array of (batches, columns)."""
        return Figures(*np.moveaxis(self.columns, -1, 0))


@dataclass(frozen=True)
class Reference:
    """Its `n_batches` are 0 if its rows are independent, and the batches of `history` were drawn at random."""

    profiles: list[Profile]
    pairs: list[Pair]
    history: Summaries
    n_rows: int
    n_batches: int

    @classmethod
    def fit(cls, table: Table, batches: Sequence[Array], n_batches: int) -> Self:
        def profiled(name: Hashable) -> tuple[Profile, Column]:
            profile = Profile.fit(name, table.columns[name], batches, are_real=n_batches > 0).private()[0]
            column = profile.conform(table.columns[name])
            assert isinstance(column, Column)
            return profile, column

        def summarised(rows: Array) -> Summaries:
            own = [column[rows] for column in columns]
            tallies = [profile.tally(column, is_own=True) for profile, column in zip(profiles, own, strict=True)]
            return Summaries.of(profiles, pairs, own, tallies)

        profiles, columns = zip(*in_threads(profiled, table.columns), strict=True)
        pairs = choose_pairs(profiles, columns, batches)
        history = Summaries(*map(np.concatenate, zip(*in_threads(summarised, batches), strict=True)))
        return cls(list(profiles), pairs, history, len(table), n_batches)._with_round_ends()

    def private(self) -> Self:
        """One of format version 1, as `fit` would now keep it. The values that it no longer knows count as new."""
        profiles, kept = zip(*(profile.private() for profile in self.profiles), strict=True)
        history, columns = self.history, self.history.columns.copy()
        for at, (old, own) in enumerate(zip(self.profiles, kept, strict=True)):
            new = Figures._fields.index("new")
            columns[:, at, new] = np.minimum(columns[:, at, new] + old.counts[~own].sum() / old.n_values, 1)

        def renumbered(each: Variable) -> Variable:
            return each if each.value is None else each._replace(value=int(kept[each.column][: each.value].sum()))

        is_paired = [all(each.value is None or kept[each.column][each.value] for each in pair) for pair in self.pairs]
        pairs = [(renumbered(first), renumbered(second)) for first, second in compress(self.pairs, is_paired)]
        shares = history.shares[:, np.array([kept[at][value] for at, value in self.common], bool)]
        history = history._replace(columns=columns, shares=shares, pairs=history.pairs[:, np.array(is_paired, bool)])
        return replace(self, profiles=list(profiles), pairs=pairs, history=history)._with_round_ends()

    def _with_round_ends(self) -> Self:
        """A batch's lowest and highest values are single rows', and so, nearly, are the means of a few rows."""
        figures = Figures(*np.moveaxis(columns := self.history.columns.copy(), -1, 0))
        for at, profile in enumerate(self.profiles):
            for ends, way in ((figures.low[:, at], np.floor), (figures.high[:, at], np.ceil)):
                ends[:] = (
                    way(ends * _HOURS) / _HOURS
                    if profile.kind == "date"
                    else outward(ends, profile.middle, way, profile.known)
                )
        for each in (figures.mean, figures.magnitude, figures.level, figures.spread):
            each[figures.present < _MEAN_ROWS] = np.nan
        figures.magnitude[:] = figures.magnitude.round(_MAGNITUDE_DIGITS)  # all but one of the values may be 0
        return replace(self, history=self.history._replace(columns=columns))

    @cached_property
    def common(self) -> list[tuple[int, int]]:
        """For each of the summaries' shares, its column and its position among the known values."""
        return [(at, value) for at, profile in enumerate(self.profiles) for value in profile.common]

    @cached_property
    def least(self) -> list[Figures]:
        """Of each column, the lowest that each figure is in an ordinary batch."""
        return self._quantiles(_BROKEN_SHARE, "lower")

    @cached_property
    def typical(self) -> list[Figures]:
        return self._quantiles(0.5, "linear")

    @cached_property
    def most(self) -> list[Figures]:
        return self._quantiles(1 - _BROKEN_SHARE, "higher")

    @cached_property
    def missing(self) -> Array:
        """Of each column, the share of missing values in all rows, and the highest in an ordinary batch."""
        shares = 1 - self.history.figures.present / self.history.rows[:, None]
        overall = np.average(shares, axis=0, weights=self.history.rows)
        return np.column_stack([overall, np.quantile(shares, 1 - _BROKEN_SHARE, axis=0, method="higher")])

    def _quantiles(self, level: float, interpolation: str) -> list[Figures]:
        figures = self.history.columns
        found = pd.DataFrame(figures.reshape(len(figures), -1)).quantile(level, interpolation=interpolation)
        return [Figures(*each) for each in found.to_numpy().reshape(figures.shape[1:])]

    @cached_property
    def sizes(self) -> tuple[float, float]:
        """The fewest and the most rows of an ordinary batch."""
        rows = self.history.rows
        return float(np.quantile(rows, _BROKEN_SHARE, method="lower")), float(
            np.quantile(rows, 1 - _BROKEN_SHARE, method="lower")
        )

    def shortfall(self, n_rows: float) -> float:
        """How many times smaller a batch is than the smallest of the reference's, or else 1."""
        return max(float(self.history.rows.min()) / n_rows, 1.0)

    def is_exceeded_by(self, n_rows: float) -> bool:
        """Whether a batch is so large that it may be several together, whose spreads include that between them."""
        return bool(self.n_batches and n_rows >= UNLIKE * self.history.rows.max())
