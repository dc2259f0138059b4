"""What a reference's column holds, and the figures that sum up one batch of it."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ratiokit._core import Array
from ratiokit._core.floats import round_step
from ratiokit._core.ranks import Ranker
from ratiokit._tables import Column
from ratiokit._tables.column import MAX_LEVELS, MIN_COUNT, label
from ratiokit._tables.identifiers import TIME_NAME, giveaway
from ratiokit._tables.privacy import SHARED_ROWS, hidden_levels
from ratiokit._tables.text import is_text
from .rounding import CODES, outward

# The values of the last five kinds are expected to be new in each batch, so none is stored. Text is sentences.
# Labels and identifiers are other strings, and of the two only identifiers may all be digits.
Kind = Literal["number", "flag", "category", "date", "counter", "text", "label", "identifier"]
STEADY = ("number", "flag", "category")
MEASURED = ("number", "text")  # these have normal scores, and a text's are those of its length
# The stored figures are defined by these two, so a change to either needs a new version of the format.
RARE = 0.02  # of the reference's values. A commoner value has its own share watched
MIX_BINS = 32  # of code points, by their remainder: each letter of an alphabet has its own, in either case

HANDFUL = 0.01  # of the rows. So few with a new value change nothing
_MOST_COMMON = 20  # values of a column, which bounds the file
_RECURRING = 0.25  # of the batches. The share of a value that fewer have is a few spikes, and has no usual range
_MOSTLY_NEW = 0.5  # of a batch's values, for a column to be no category
_LEAST_NEW = 3  # such values. Fewer may be a renaming, or the seasons
_IN_STEP = 0.95  # of a counter's batches have a median no lower than that of the one before
_SINGLE, _APART = 2e-7, 1e-3  # the error of single precision, and its most beside the step between two values
_SCORE_RANGE, _MOST_BEYOND = 5.0, 3.0  # about the range of the normal scores, and how far they go on past it
_RANGE_ROWS = 2000  # the range of fewer is often passed by chance, and that counts for less
_PLURALS = {"number": "numbers", "flag": "booleans", "date": "dates", "category": "text"}


class Figures(NamedTuple):
    """Of one batch's values in one column, or arrays of such. A figure that does not apply is NaN."""

    present: Any = 0  # the cells that hold a value
    top: Any = np.nan  # the share of the commonest value
    pile: Any = np.nan  # that of the commonest among those that are rare in the rest of the reference
    new: Any = np.nan  # that of all values which the rest of the reference does not know
    low: Any = np.nan
    high: Any = np.nan
    mean: Any = np.nan
    magnitude: Any = np.nan  # the mean of log |x|, without the zeros
    level: Any = np.nan  # the mean of the normal scores
    spread: Any = np.nan  # their variance


class Tally(NamedTuple):
    """A batch's distinct values, in rising order, with their counts there and in the rest of the reference."""

    values: Array
    counts: Array
    elsewhere: Array
    levels: tuple[str, ...]  # for which the values stand, if they are text


@dataclass(frozen=True)
class Profile:
    """`known` are the values that at least `least` of the column's `n_values` cells hold, with their `counts`.

    A category's are positions in `levels`. `common` are positions in `known`. `knots` have those normal `scores`:
    all but the first and the last are quantiles.
    """

    name: Hashable
    kind: Kind
    n_values: int
    least: int = MIN_COUNT
    levels: tuple[str, ...] = ()
    known: Array = field(default_factory=lambda: np.empty(0))
    counts: Array = field(default_factory=lambda: np.empty(0))
    common: tuple[int, ...] = ()
    knots: Array = field(default_factory=lambda: np.empty(0))
    scores: Array = field(default_factory=lambda: np.empty(0))

    @classmethod
    def fit(cls, name: Hashable, column: Column, batches: Sequence[Array], *, are_real: bool) -> Self:
        """From the whole reference, and the rows of each of its batches, which are real or else drawn."""
        cells = column.values[~column.missing].astype(float)
        if column.kind == "date":
            return cls(name, "date", len(cells))
        if is_text(column):
            return cls(name, "text", len(cells))._with_scores(_lengths(cells, column.levels))
        values, counts = np.unique(cells, return_counts=True)
        parts = [np.unique(each.values[~each.missing], return_counts=True) for each in map(column.__getitem__, batches)]
        places = [np.searchsorted(values, own) for own, _ in parts]
        if column.kind == "category" and (
            len(values) > MAX_LEVELS or _is_ever_new(places, [own for _, own in parts], counts)
        ):
            return cls(name, "identifier" if np.isfinite(column.levels_as("number")).any() else "label", len(cells))
        if column.kind == "number" and _counts_on(name, column, batches if are_real else None):
            return cls(name, "counter", len(cells))

        least = _least_rows(column.kind, len(values), len(cells))
        kept = np.flatnonzero(counts >= least)
        recurs = np.bincount(np.concatenate(places), minlength=len(values))[kept] >= _RECURRING * len(batches)
        values, counts = values[kept], counts[kept].astype(float)
        ranked = np.argsort(-counts, kind="stable")
        common = tuple(ranked[(recurs & (counts >= RARE * len(cells)))[ranked]][:_MOST_COMMON].tolist())
        if column.kind == "category":
            levels = tuple(column.levels[int(code)] for code in values)
            return cls(name, "category", len(cells), least, levels, np.arange(len(kept), dtype=float), counts, common)
        if column.kind == "flag":
            return cls(name, "flag", len(cells), least, (), values, counts, common)
        return cls(name, "number", len(cells), least, (), values, counts, common)._with_scores(cells)

    def private(self) -> tuple[Self, Array]:
        """Without what few rows share, and with rounded knots; and which of the known values are left."""
        least = max(self.least, _least_rows(self.kind, len(self.known), self.n_values))
        hidden = hidden_levels(dict(zip(self.levels, self.counts.tolist(), strict=False)))
        kept = (self.counts >= least) & ~np.isin(self.levels or np.full(len(self.known), ""), list(hidden))
        levels, places = tuple(compress(self.levels, kept)), np.cumsum(kept) - 1
        known = np.arange(len(levels), dtype=float) if self.kind == "category" else self.known[kept]
        common = tuple(int(places[at]) for at in self.common if kept[at])
        profile = replace(self, least=least, levels=levels, known=known, counts=self.counts[kept], common=common)
        if self.kind == "category" and not levels:
            return replace(
                profile,
                kind="identifier" if np.isfinite(pd.to_numeric(list(self.levels), errors="coerce")).any() else "label",
            ), kept
        return profile._with_round_knots() if self.kind in MEASURED else profile, kept

    @property
    def middle(self) -> float:
        return float(np.interp(0, self.scores, self.knots)) if len(self.knots) else 0.0

    def _with_round_knots(self) -> Self:
        """At least ten rows lie between two, and each is rounded to a step as wide as the way to the next."""
        knots, count = self.quantiles, min(len(self.quantiles), max(self.n_values // SHARED_ROWS, 3))
        knots = np.union1d(knots[np.linspace(0, len(knots) - 1, count).astype(int)], np.intersect1d(knots, self.known))
        gaps = np.diff(knots) if len(knots) > 1 else np.abs(knots)
        steps = round_step(np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]]))[: len(knots)]
        rounded = np.where(np.isin(knots, np.r_[self.known, CODES]), knots, steps * np.rint(knots / steps))
        low, high = (
            outward(knots[[at]], self.middle, way, self.known)[0] for at, way in ((0, np.floor), (-1, np.ceil))
        )
        knots = np.unique(np.r_[low, np.clip(rounded[1:-1], low, high), high])
        scores = np.interp(knots, self.quantiles, self.scores[1:-1])
        reach = (self.quantiles[0] - self.knots[0]) * (
            (np.ptp(knots) / np.ptp(self.quantiles)) if np.ptp(self.quantiles) else 1
        )
        return replace(
            self, knots=np.r_[low - reach, knots, high + reach], scores=np.r_[self.scores[0], scores, self.scores[-1]]
        )

    def _with_scores(self, cells: Array) -> Self:
        """Normal scores of the ranks. Past the range they go on for a while, in a straight line.

        If they levelled off in the tails, a batch that lies there would seem to vary less than usual.
        """
        ranker = Ranker.fit(cells[:, None])
        knots, scores = ranker.knots[0], ndtri(ranker.ranks[0])
        beyond = _MOST_BEYOND * min(len(cells) / _RANGE_ROWS, 1)
        reach = (np.ptp(knots) or abs(knots[0]) or 1) * beyond / _SCORE_RANGE
        scores = np.r_[scores[0] - beyond, scores, scores[-1] + beyond]
        return replace(self, knots=np.r_[knots[0] - reach, knots, knots[-1] + reach], scores=scores)

    @property
    def quantiles(self) -> Array:
        return self.knots[1:-1]

    @property
    def holds_text(self) -> bool:
        return self.kind in ("category", "text", "label", "identifier")

    def conform(self, column: Column) -> Column | str:
        """A batch's column in the reference's terms, or else how its kind has changed."""
        if self.holds_text:
            return self._as_text(column)
        kind: Any = "number" if self.kind == "counter" else self.kind
        found = column.as_kind(kind)
        if found is None or (kind == "flag" and not np.isin(found.values[~found.missing], (0, 1)).all()):
            text = column.first_text(kind) if column.kind == "category" else None
            example = f", such as {text[1]!r:.60}" if text else ""
            return f"held {_PLURALS[kind]}, and now holds {_PLURALS[column.kind]}{example}"
        if found.kind == "flag" and kind == "number" and not np.isin(self.quantiles, (0, 1)).all():
            return "held numbers, and now holds booleans"
        return Column(kind, self._snapped(found.values.astype(float)))

    def _as_text(self, column: Column) -> Column | str:
        """The known levels come first, so that their codes are `known`. Another spelling is new, as to a model."""
        if column.kind != "category":
            # A batch's codes may all happen to be digits, and then 007 has been read as 7.
            numbers = Column("category", self.known, self.levels).levels_as("number")
            text = column.as_category().respelled(dict(zip(map(label, numbers), self.levels, strict=True)))
            if self.kind != "identifier" and text.levels and set(text.levels).isdisjoint(self.levels):
                return f"held text, and now holds {_PLURALS[column.kind]}"
            column = text
        if not self.levels:
            return column
        levels = tuple(dict.fromkeys([*self.levels, *column.levels]))
        return Column("category", column.codes_in(levels), levels)

    def _snapped(self, values: Array) -> Array:
        """A known number is the same in single precision."""
        if not len(self.known):
            return values
        nearest = self.known[np.searchsorted((self.known[1:] + self.known[:-1]) / 2, values)]
        slack = np.minimum(_SINGLE * np.abs(nearest), _APART * np.diff(self.known).min(initial=np.inf))
        return np.where(np.abs(values - nearest) <= slack, nearest, values)

    def tally(self, column: Column, *, is_own: bool = False) -> Tally:
        """Of a conforming column. One of the reference's own batches is not counted among the rest."""
        values, counts = np.unique(column.values[~column.missing], return_counts=True)
        at = np.searchsorted(self.known, values)
        elsewhere = np.where(np.r_[self.known, np.nan][at] == values, np.r_[self.counts, 0][at] - is_own * counts, 0)
        return Tally(values, counts, np.where(elsewhere >= self.least, elsewhere, 0), column.levels)

    def figures(self, tally: Tally) -> Figures:
        if not (present := int(tally.counts.sum())):
            return Figures()
        shares = tally.counts / present
        figures = Figures(present, shares.max(), shares[tally.elsewhere < RARE * self.n_values].max(initial=0))
        if self.kind in STEADY:
            figures = figures._replace(new=tally.counts[tally.elsewhere == 0].sum() / present)
        if self.holds_text and self.kind != "text":
            return figures
        values = self._measures(tally.values, tally.levels)
        figures = figures._replace(low=values.min(), high=values.max())
        if self.kind not in MEASURED:
            return figures
        scores, sized = np.interp(values, self.knots, self.scores), values != 0
        level = np.sum(shares * scores)
        return figures._replace(
            mean=np.sum(shares * values),
            magnitude=np.average(np.log(np.abs(values[sized])), weights=shares[sized]) if sized.any() else np.nan,
            level=level,
            spread=np.sum(tally.counts * (scores - level) ** 2) / (present - 1) if present > 1 else np.nan,
        )

    def shares(self, tally: Tally) -> Array:
        """Of the common values."""
        wanted = self.known[list(self.common)]
        at = np.searchsorted(tally.values, wanted)
        counts = np.where(np.r_[tally.values, np.nan][at] == wanted, np.r_[tally.counts, 0][at], 0)
        return counts / max(tally.counts.sum(), 1)

    def mix(self, tally: Tally) -> Array:
        """Of a text's characters: the mean over rows of their counts in each bin, scaled to a mean square of 1."""
        if self.kind != "text" or not len(tally.values):
            return np.full(MIX_BINS * (self.kind == "text"), np.nan)
        total = np.zeros(MIX_BINS)
        for code, count in zip(tally.values.tolist(), tally.counts.tolist(), strict=True):
            points = np.frombuffer(tally.levels[code].encode("utf-32-le", "replace"), "<u4")
            bins = np.bincount(points % MIX_BINS, minlength=MIX_BINS)
            total += count * bins / np.sqrt(bins @ bins)
        return np.sqrt(MIX_BINS) * total / tally.counts.sum()

    def normal_scores(self, column: Column) -> Array:
        """Of each row of a conforming column, with NaN for a missing value."""
        scores, present = np.full(len(column.values), np.nan), ~column.missing
        scores[present] = np.interp(self._measures(column.values[present], column.levels), self.knots, self.scores)
        return scores

    def _measures(self, values: Array, levels: Sequence[str]) -> Array:
        return _lengths(values, levels) if self.kind == "text" else values

    def spell(self, value: float, levels: Sequence[str] = ()) -> str:
        """A value for a message. `levels` are those of its conforming column, if it is not a known one."""
        if self.holds_text:
            level = (levels or self.levels)[int(value)]
            is_shown = self.kind == "category" and (level in self.levels or not hidden_levels({level: 1}))
            return f"{level!r:.60}" if is_shown else "one value"
        if self.kind in ("date", "flag"):
            return Column(self.kind, self.known).spell(value)
        return f"{value:.0f}" if self.kind == "counter" and value % 1 == 0 else f"{value:.10g}"


def _least_rows(kind: str, n_distinct: int, n_values: int) -> int:
    """That must share a stored value. Among hundreds of numbers, one that recurs may still be one person's."""
    if kind == "flag":
        return MIN_COUNT
    return max(SHARED_ROWS, math.ceil(RARE * n_values) if n_distinct > MAX_LEVELS else 0)


def _lengths(codes: Array, levels: Sequence[str]) -> Array:
    """Of these rows' texts alone: a batch of the reference has all of its levels."""
    return np.array([len(levels[code]) for code in codes.astype(int).tolist()], float)


def _is_ever_new(places: Sequence[Array], own_counts: Sequence[Array], counts: Array) -> bool:
    """Whether most of a category's rows have values of their batch alone, or of their time, as a week's name is.

    Each batch has the values at its `places` in `counts`, which are the whole reference's.
    """
    unshared = sum(own[counts[at] == own].sum() for at, own in zip(places, own_counts, strict=True))
    half = len(places) // 2
    later, weights = np.concatenate(places[half:]), np.concatenate(own_counts[half:])
    is_new = ~np.isin(later, np.concatenate(places[:half]))
    moves_on = weights[is_new].sum() > _MOSTLY_NEW * weights.sum() and len(np.unique(later[is_new])) >= _LEAST_NEW
    return bool(moves_on or unshared > _MOSTLY_NEW * sum(own_count.sum() for own_count in own_counts))


def _counts_on(name: Hashable, column: Column, batches: Sequence[Array] | None) -> bool:
    """Whether numbers are identifiers, times or running totals. `batches` has the rows of each real one."""
    if giveaway(name, [column]):
        return True
    if batches is None:
        steps = np.diff(column.values[~column.missing])
        return bool(TIME_NAME.search(str(name)) and steps.any() and ((steps >= 0).all() or (steps <= 0).all()))
    parts = [part for part in map(column.__getitem__, batches) if not part.missing.all()]
    if len(parts) < len(batches):
        return False
    first, middle, last = np.array([np.nanquantile(part.values, [0.25, 0.5, 1]) for part in parts]).T
    half = len(parts) // 2
    # Customers come back, so their numbers repeat and overlap, but the highest goes on rising.
    if np.median(last[half:]) > last[:half].max() and giveaway(name, [parts[-1]]):
        return True
    # Late rows may reach back into earlier batches. A measurement that trends seldom leaves its first range behind.
    return bool(np.mean(np.diff(middle) >= 0) >= _IN_STEP and (last[0] < first[half] or last[half] < first[-1]))
