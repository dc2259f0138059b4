"""Faults that fail a batch however much the reference's batches differ."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, stdtrit

from ratiokit._core import Array
from ratiokit._tables.privacy import SHARED_ROWS
from ratiokit._tables.screening import LARGEST
from .profiles import HANDFUL, RARE, Figures, Profile, Tally
from .reference import Reference
from .rounding import CODES
from .wording import of_missing, of_new_values, of_size, percent

_ODDS = 2.0  # times those of the highest ordinary share, which a burst must clearly pass
# P-values below which a burst is real: of any value, and of one of the few that look like codes.
_BURST_LEVEL, _SENTINEL_LEVEL = 1e-4, 1e-3
_STRAY_MISSING = 0.0025  # a share that any column may have
_OTHER_UNITS = np.log(2)  # the least change of size, beyond the ordinary ones
# Factors by which no counter moves on, short of the 100 between cents and dollars; and no rising measurement.
_OTHER_CLOCK, _OTHER_TREND = 50, 3
_PAST_RANGE = 0.1  # of the reference's range, by which a mere shift may pass it
_OTHER_SIZE = 2.5  # times more rows, or fewer, than any ordinary batch has
_REPEATED_KEYS, _REPEATED_VALUES = 0.05, 0.9  # of the rows: of identifiers, and of measurements, that never repeated
_APART = 0.9  # of the reference's batches must begin after the one before ends, for its dates to move on
_RECORDS = 50  # a batch of more than the reference's rows over this sets records by chance, in proportion
_SIZED_ROWS = 5  # that are not 0, to judge a size by
_CHANCE_TIES = 2  # rows of a batch that may share a value by chance, in a column whose values do not repeat
# Codes for "unknown" that are often a measurement, and those of dates, in days since 1970.
_SHORT_CODES = np.array([0, -1, -9, 99])
_DATE_CODES = np.array(["0001-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "9999-12-31"], "M8[D]").astype(float)


class Fault(NamedTuple):
    """`extent` is the share of the rows that it touches."""

    extent: float
    words: str


def infinite(tally: Tally) -> Fault | None:
    """Values that no figure can be made of."""
    wild = np.abs(tally.values) > LARGEST
    if not wild.any():
        return None
    share = tally.counts[wild].sum() / tally.counts.sum()
    return Fault(share, f"is {tally.values[wild][0]:g} in {percent(share)} of rows")


def odd_size(reference: Reference, n_rows: int, drawn_share: float) -> str | None:
    fewest, most = (size / drawn_share for size in reference.sizes)
    if not reference.n_batches or fewest / _OTHER_SIZE <= n_rows <= most * _OTHER_SIZE:
        return None
    return (
        f"come to {n_rows:,}, against {' to '.join(dict.fromkeys(f'{each:,.0f}' for each in (fewest, most)))} in "
        "an ordinary batch"
    )


def own_sentinel(profile: Profile) -> float | None:
    """A code that ends the reference's own range, farther from the rest than the rest is wide."""
    rest = profile.quantiles[~np.isin(profile.quantiles, CODES)]
    if profile.kind != "number" or not len(rest):
        return None
    ends = profile.quantiles[[0, -1]]
    return next(iter(ends[np.abs(ends - rest[[0, -1]]) > np.ptp(rest)]), None)


@dataclass(frozen=True)
class Rules:
    """For one column of a batch of `n_rows`. Each rule gives its fault, or None."""

    reference: Reference
    column: int
    tally: Tally
    figures: Figures
    n_rows: int
    tolerance: float = 0.0

    def fault(self) -> Fault | None:
        """The first that applies, which is the one that explains the others."""
        rules = [self._stuck, self._sentinel, self._other_clock, self._other_units]
        rules += [self._far_value, self._new_category, self._point_mass, self._repeats, self._stale]
        fault = next(filter(self._counts, (rule() for rule in rules)), None) if self.figures.present else None
        return max((each for each in (fault, self._missing()) if each and self._counts(each)), default=None)

    def _counts(self, fault: Fault | None) -> bool:
        return fault is not None and (fault.extent > self.tolerance or fault.extent >= 1)

    def _repeats(self) -> Fault | None:
        """Of values that no ordinary batch has twice, as when rows were loaded again."""
        history, counts = self.reference.history.figures, self.tally.counts
        most = np.nan_to_num(history.top[:, self.column] * history.present[:, self.column], nan=np.inf)
        is_key = (
            self._profile.kind in ("counter", "identifier", "label")
            and self.figures.present <= _OTHER_SIZE * self.reference.sizes[1]
        )
        share = counts[counts > 1].sum() / self.figures.present
        if (
            np.mean(most < 1.5) < _APART
            or np.sum(counts > 1) <= _CHANCE_TIES
            or share < (_REPEATED_KEYS if is_key else _REPEATED_VALUES)
        ):
            return None
        return Fault(share, f"repeats in {percent(share)} of rows, which it never did: were rows loaded twice?")

    def _stale(self) -> Fault | None:
        """Where each batch had times of its own: those of one of them again, or earlier ones."""
        reference, figures = self.reference, self.reference.history.figures
        if self._profile.kind != "date" or not reference.n_batches:
            return None
        lows, highs = (
            each[np.argsort(figures.low[:, self.column]), self.column] for each in (figures.low, figures.high)
        )
        if not np.mean((lows[1:] >= highs[:-1]) & (lows[1:] > lows[:-1])) >= _APART:
            return None
        low, high = self.figures.low, self.figures.high
        is_again = ((lows <= low) & (high <= highs) & ((low < highs) | (lows == highs))).any()
        if not (is_again or high < lows[0] or (len(lows) < reference.n_batches and high < np.nanmax(lows))):
            return None
        return Fault(
            1,
            f"is stale: it ends at {self._profile.spell(np.floor(high))}, and the reference at "
            f"{self._profile.spell(np.floor(np.nanmax(lows)))}",
        )

    @property
    def _profile(self) -> Profile:
        return self.reference.profiles[self.column]

    @property
    def _least(self) -> Figures:
        return self.reference.least[self.column]

    @property
    def _most(self) -> Figures:
        return self.reference.most[self.column]

    def _missing(self) -> Fault | None:
        count, (usual, most) = self.n_rows - self.figures.present, self.reference.missing[self.column]
        if not _is_burst(count, self.n_rows, max(most, _STRAY_MISSING)):
            return None
        return Fault(count / self.n_rows, of_missing(count / self.n_rows, usual))

    def _stuck(self) -> Fault | None:
        present = self.figures.present
        if len(self.tally.values) > 1 or not _is_burst(present, present, self._most.top * self._crowding()):
            return None
        return Fault(1, f"is stuck at {self._spelled(0)}")

    def _sentinel(self) -> Fault | None:
        profile, (values, counts, elsewhere, _) = self._profile, self.tally
        if profile.holds_text:
            return None
        is_code = np.isin(values, _DATE_CODES if profile.kind == "date" else CODES)
        is_short, is_below = np.isin(values, _SHORT_CODES), values < self._least.low
        is_outside = (elsewhere == 0) & (is_below | (values > self._most.high))
        if profile.kind == "counter":  # it may well pass such a value, or start again from 0
            found = (is_code | is_short) & is_below & (values < 0)
        elif profile.kind == "number":
            is_odd = (counts > _CHANCE_TIES) | (values < 0) & (profile.quantiles % 1).any()
            found = is_outside & (is_code | is_short & is_odd) | (is_code | is_short) & self._recurs
        else:
            found = is_outside & is_code
        return self._commonest(found, "which looks like a code for a missing value")

    @cached_property
    def _recurs(self) -> Array:
        """The rare values that have more rows than such values usually do, and than their own share explains."""
        profile, (_, counts, elsewhere, _), present = self._profile, self.tally, self.figures.present
        ordinary = np.where(elsewhere > 0, self._most.pile, min(self._most.pile, self._most.new))
        found = (elsewhere < RARE * profile.n_values) & (counts > ordinary * present)
        rates = np.minimum(
            np.maximum(_ODDS * elsewhere[found], SHARED_ROWS) / profile.n_values,
            1,
        )
        found[found] = bdtrc(counts[found] - 1, present, rates) < _SENTINEL_LEVEL
        return found

    def _other_clock(self) -> Fault | None:
        """Dates and counters move on, but those that lie in a narrow range far from 0 never move by such a factor."""
        low, high = self._least.low, self._most.high
        if self._profile.kind not in ("date", "counter") or not high < _OTHER_TREND * low:
            return None
        factor = _OTHER_TREND if self._profile.kind == "counter" and (self.tally.values % 1).any() else _OTHER_CLOCK
        found = (self.tally.values > factor * high) | (np.abs(self.tally.values) < low / factor)
        if (share := self.tally.counts[found].sum() / self.figures.present) <= 0.5:
            return None
        spelled = self._spelled(int(found.argmax()))
        return Fault(share, f"has values such as {spelled}, against {self._profile.spell(high)}: is it in other units?")

    def _other_units(self) -> Fault | None:
        least, most, size = self._least.magnitude, self._most.magnitude, self.figures.magnitude
        margin = max(_OTHER_UNITS, (most - least) / 2 * np.sqrt(self.reference.shortfall(self.n_rows)))
        if self._profile.kind != "number" or not max(least - size, size - most) > margin:
            return None
        usual, width = self.reference.typical[self.column], self.figures.high - self.figures.low
        if size > most and usual.low < 0 < usual.high and width < np.exp(_OTHER_UNITS) * (usual.high - usual.low):
            return None  # values about 0 also grow when they only move away from it
        reach, ordinary = (
            max(abs(each.low), abs(each.high)) for each in (self.figures, self._least._replace(low=self._most.low))
        )
        slack = _PAST_RANGE * (self._most.high - self._least.low)
        is_within = self._least.low - slack <= self.figures.low and self.figures.high <= self._most.high + slack
        if is_within and ordinary / np.exp(_OTHER_UNITS) <= reach:
            return None  # other units would take its ends along
        values, counts = (each[self.tally.values != 0] for each in (self.tally.values, self.tally.counts))
        if (sized := counts.sum()) < _SIZED_ROWS:
            return None
        error = np.sqrt(np.sum(counts * (np.log(np.abs(values)) - size) ** 2) / sized / (sized - 1))
        if max(least - size, size - most) < error * stdtrit(sized - 1, 1 - _BURST_LEVEL):
            return None
        return Fault(1, of_size(np.exp(size - usual.magnitude)))

    def _far_value(self) -> Fault | None:
        """How far is too far grows with the length of the reference's tail on that side, and with the batch.

        A value that recurs is no chance record, and need only be as far out as the range is wide.
        """
        profile, low, high = self._profile, self._least.low, self._most.high
        if profile.kind != "number":
            return None
        centre, found = np.interp(0, profile.scores, profile.knots), np.zeros(len(self.tally.values), bool)
        records = max(_RECORDS * self.figures.present / profile.n_values, 1)
        for side, edge in ((-1, low), (1, high)):
            tail, length = side * (profile.quantiles - centre), side * (edge - centre)
            reach = records * length * (length / np.median(tail[tail > 0])) if (tail > 0).any() else 0
            beyond, width = side * (self.tally.values - edge), high - low or abs(high) or 1
            found |= (beyond > width) & ((beyond > reach) | self._recurs)
        return self._commonest(found, f"far outside the usual range of {low:.4g} to {high:.4g}")

    def _new_category(self) -> Fault | None:
        profile, count = self._profile, int(self.tally.counts[self.tally.elsewhere == 0].sum())
        ordinary = max(self._most.new, profile.least / profile.n_values)
        if (
            profile.kind != "category"
            or self.figures.new <= HANDFUL
            or not _is_burst(count, self.figures.present, ordinary)
        ):
            return None
        return Fault(self.figures.new, of_new_values(profile, self.tally))

    def _point_mass(self) -> Fault | None:
        counts = self.tally.counts * (self.tally.elsewhere < RARE * self._profile.n_values)
        ordinary = max(self._most.pile * self._crowding(), RARE)
        if not _is_burst(int(counts.max()), self.figures.present, ordinary):
            return None
        return self._commonest(counts > 0, f"where no such value usually has over {percent(self._most.pile)}")

    def _crowding(self) -> float:
        """How many times its usual share a value may have. Rows of one day share it, if the batch is only that day."""
        reference = self.reference
        if self._profile.kind not in ("date", "counter"):
            return 1
        if reference.n_batches:
            return reference.shortfall(self.n_rows)
        return np.inf if self._most.top * self._most.present > _CHANCE_TIES else 1

    def _commonest(self, found: Array, remark: str) -> Fault | None:
        if not found.any():
            return None
        at = int((self.tally.counts * found).argmax())
        share = self.tally.counts[at] / self.n_rows
        return Fault(share, f"is {self._spelled(at)} in {percent(share)} of rows, {remark}")

    def _spelled(self, at: int) -> str:
        return self._profile.spell(self.tally.values[at], self.tally.levels)


def _is_burst(count: int, n_rows: int, ordinary: float) -> bool:
    """Whether `count` of the rows are clearly more than the highest ordinary share."""
    if not (count and ordinary < 1):
        return False
    return bool(bdtrc(count - 1, n_rows, _ODDS * ordinary / (1 + (_ODDS - 1) * ordinary)) < _BURST_LEVEL)
