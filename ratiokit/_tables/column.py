"""One column of a raw table, understood as numbers, booleans, dates or categories."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import compress
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from ratiokit._core import Array, InputError
from .rounding import Rounding
from .spelling import MAX_FOLDED, fold

Kind = Literal["number", "flag", "date", "category", "sparse"]
MISSING = "(missing)"
# With this share of its cells numbers, or dates, a column's other cells are taken for slips.
MOSTLY = 0.8
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_OFFSET = re.compile(r":\d\d(?:\.\d+)? ?([-+])([01]\d):?([0-5]\d)?$")
FLAGS = {"true": 1.0, "false": 0.0}
MAX_LEVELS, MIN_COUNT = 100, 3  # the levels of a category that get an indicator, and the rows that each needs
FEW_VALUES = 20  # so few distinct whole numbers may well be codes
_NUMBERS = {"floating", "integer", "mixed-integer-float", "empty"}
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)  # a leading zero marks a code
# Among numbers or dates these mark a missing value. Those from the colon on are statistics offices'.
NUMBER_NA_VALUES = ["-", "–", "—", "?", ".", "none", "n.a.", ":", "..", "...", "…", "(x)", "[x]"]
_SLIPS = 0.01  # of the cells. More that have digits, such as "90+" or "V45", mean something
_COMMON_SPELLING = 0.02  # of the rows of all spellings of a level, and at least `_SPELLING_ROWS`
_SPELLING_ROWS = 10
_WRITTEN_NA_VALUES = {"nan", "none", "null", "na", "n/a", "<na>"}
EXACT = 2**53  # past this, floats skip whole numbers
_CODE_DIGITS = 4  # whole numbers that recur and all have one such length are codes, such as postal ones
_HEAD_ROWS = 1000  # show whether numbers are whole
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def label(value: Any) -> str:
    """A cell as a category's name. 2 and 2.0 are one category, and so are "a" and "a "."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


@dataclass(frozen=True)
class Column:
    """`values` are numbers with NaN where missing, or for a category positions in `levels` with −1 where missing.

    Booleans (the kind "flag") are 0 and 1, and dates are days since 1970. A whole sparse `matrix` is one column, of
    positions in it. `order` is that of the levels, if the user declared one. `origin` has each row's position as
    listed, if that differs. If a level has several spellings, `written` is the column before any were merged.
    """

    kind: Kind
    values: Array
    levels: tuple[str, ...] = ()
    matrix: csr_array | None = None
    memo: dict[Any, Any] = field(default_factory=dict, compare=False, repr=False)  # which its slices share
    order: tuple[str, ...] = ()
    origin: Array | None = None
    written: "Column | None" = None
    zone: tzinfo | None = None  # of dates that had one

    @classmethod
    def read(cls, cells: Any) -> "Column":
        if issparse(cells):
            return cls("sparse", np.arange(cells.shape[0]), matrix=cells)
        if isinstance(cells, np.ndarray) and not np.ma.isMaskedArray(cells) and cells.dtype.kind in "fiu":
            return cls._of_numbers(cells, None if cells.dtype.kind == "f" else cells)  # no copy, however long it is
        series = pd.Series(cells, copy=False)
        found = pd.api.types.infer_dtype(series, skipna=True)
        if found == "boolean":
            return cls("flag", series.to_numpy(float, na_value=np.nan))
        if found in _NUMBERS:
            return cls._of_numbers(series.to_numpy(float, na_value=np.nan), series if found == "integer" else None)
        if series.dtype.kind == "M" and found != "date":
            return cls("date", _days(pd.to_datetime(series, utc=True)), zone=getattr(series.dtype, "tz", None))
        if found in ("timedelta64", "timedelta"):
            return cls("number", (pd.to_timedelta(series) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan))
        try:
            codes, distinct = pd.factorize(series)
        except (TypeError, NotImplementedError):  # lists and other cells that cannot be hashed
            codes, distinct = pd.factorize(series.astype(object).map(str, na_action="ignore"))
        column = cls.of_labels(codes, [label(value) for value in distinct])
        if found == "categorical" and series.cat.ordered:
            return replace(column, order=tuple(map(label, series.cat.categories)))
        if found == "categorical" or not column.levels:
            return column
        if all(map(ISO_DATE.fullmatch, column.levels)):
            dates = column.as_kind("date")
            return replace(dates, zone=zone_of(column.levels[-1])) if dates else column
        return column._unless_numbers(is_text=any(isinstance(each, str) for each in distinct))

    @classmethod
    def _of_numbers(cls, values: Array, whole: Any) -> "Column":
        """Whole numbers too long for a float are codes, unless they are many and floats still tell them apart."""
        if whole is not None and (np.abs(values) >= EXACT).any():
            codes, distinct = pd.factorize(whole)
            if len(distinct) <= FEW_VALUES or len(np.unique(values[codes >= 0].astype(float))) < len(distinct):
                return cls.of_labels(codes, [label(value) for value in distinct])
        return cls("number", Rounding.of(values)(values) if values.dtype.kind == "f" else values)

    def _unless_numbers(self, *, is_text: bool) -> "Column":
        """Numbers, if that is all that these levels are. Text may be how a user marks codes, and those stay."""
        if not all(_NUMBER.fullmatch(level) or level.lower() in _WRITTEN_NA_VALUES for level in self.levels):
            return self
        written = [level for level in self.levels if level.lower() not in _WRITTEN_NA_VALUES]
        are_whole, lengths = all(each.lstrip("+-").isdigit() for each in written), set(map(len, written))
        are_fixed = len(lengths) == 1 and min(lengths) >= _CODE_DIGITS and len(written) <= self.counts.sum() / 2
        if is_text and all(float(each).is_integer() for each in written) and (len(written) <= FEW_VALUES or are_fixed):
            return self
        parse = int if are_whole else float
        exact = np.array([*(None if each.lower() in _WRITTEN_NA_VALUES else parse(each) for each in self.levels), None])
        return self._of_numbers(exact.astype(float)[self.values], exact[self.values] if are_whole else None)

    @classmethod
    def of_labels(cls, codes: Array, labels: list[str]) -> Self:
        """A category with sorted levels, from labels that may repeat. A blank label is a missing value."""
        levels = tuple(sorted(set(labels) - {""}))
        return cls("category", cls("category", codes, tuple(labels)).codes_in(levels), levels)

    def respelled(self, spellings: Mapping[str, str]) -> "Column":
        return self.of_labels(self.values, [spellings.get(each, each) for each in self.levels]) if spellings else self

    def variants(self) -> dict[str, str]:
        """For each level that is another spelling of a commoner one, that one."""
        if not 1 < len(self.levels) <= MAX_FOLDED:
            return {}
        ranked, first = [self.levels[at] for at in np.argsort(-self.counts, kind="stable")], dict[str, str]()
        return {each: first[fold(each)] for each in ranked if first.setdefault(fold(each), each) != each}

    def common_spellings(self) -> set[str]:
        """The spellings that are too common beside another to be slips, as the genotypes AA, Aa and aa are."""
        variants, counts = self.variants(), dict(zip(self.levels, self.counts.tolist(), strict=True))
        totals = Counter[str]()
        for level, count in counts.items():
            totals[variants.get(level, level)] += count
        common = {
            each: own
            for each, own in variants.items()
            if counts[each] >= max(_SPELLING_ROWS, _COMMON_SPELLING * totals[own])
        }
        return {*common, *common.values()}

    def merged(self, apart: Collection[str] = ()) -> "Column":
        """The column as written, with each level in its commonest spelling, unless that is to stay `apart`."""
        written = self.written or self
        if not (variants := written.variants()):
            return written
        return replace(
            written.respelled({each: own for each, own in variants.items() if each not in apart}),
            written=written,
            memo={},
        )

    def without_strays(self) -> "tuple[Column, str | None] | None":
        """The numbers or dates that a category mostly holds, and any stray cell that is no mark of a missing value."""
        counts, is_mark = self.counts, self._marks
        kinds: list[Kind] = ["number", "date"] if self.kind == "category" else []
        for kind in kinds:
            fits = np.isfinite(self.levels_as(kind))
            if not fits.any() or fits.all() or counts @ fits < MOSTLY * (counts @ ~is_mark):
                continue
            strays = list(compress(self.levels, ~fits & ~is_mark))
            coded = counts[~fits] @ [any(map(str.isdigit, each)) for each in compress(self.levels, ~fits)]
            cleaned = self.of_labels(
                self.values, [each * bool(own) for each, own in zip(self.levels, fits, strict=True)]
            )
            column = cleaned._unless_numbers(is_text=True) if kind == "number" else cleaned.as_kind(kind)
            if (
                column
                and column.kind != "category"
                and (coded <= max(_SLIPS * counts.sum(), 1) or 2 * fits.sum() > counts.sum())
            ):
                return column, next(iter(strays), None)
        return None

    @property
    def _marks(self) -> Array:
        """Which levels mark a missing value, if the others are numbers or dates."""
        return np.array(
            [level.lower() in _WRITTEN_NA_VALUES or level.lower() in NUMBER_NA_VALUES for level in self.levels], bool
        )

    def __getitem__(self, rows: slice | Array) -> "Column":
        origin = None if self.origin is None else self.origin[rows]
        return replace(self, values=self.values[rows], origin=origin, written=self.written and self.written[rows])

    def row_number(self, row: int | np.integer) -> int:
        """As the user counts: from 1, among the listed rows."""
        return int(row if self.origin is None else self.origin[row]) + 1

    @property
    def missing(self) -> Array:
        return self.values < 0 if self.kind == "category" else np.isnan(self.values)

    @property
    def counts(self) -> Array:
        """The number of rows at each level of a category."""
        return np.bincount(self.values + 1, minlength=len(self.levels) + 1)[1:]

    @property
    def used_levels(self) -> set[str]:
        """The levels that some row has."""
        return set(compress(self.levels, self.counts)) if self.kind == "category" else set()

    @property
    def may_be_codes(self) -> bool:
        """Whether it holds whole numbers that recur, of more values than a straight line tells apart."""
        if self.kind != "number" or (np.nan_to_num(self.values[:_HEAD_ROWS]) % 1).any():
            return False
        values = self.values[~self.missing]
        return 2 < len(pd.unique(values)) <= len(values) / 2

    @property
    def local_days(self) -> Array:
        """A date's values as its own zone's clock reads them."""
        if self.zone is None:
            return self.values
        moments = pd.to_datetime(np.round(self.values * 86_400e3), unit="ms", utc=True)
        return _days(pd.Series(moments.tz_convert(self.zone).tz_localize(None)))

    def filled(self, answers: "Column") -> "Column":
        """The column with these answers, in order, in its missing values."""
        levels = tuple(sorted({*self.levels, *answers.levels}))
        values = self.codes_in(levels) if levels else self.values.astype(float)
        values[self.missing] = answers.codes_in(levels) if levels else answers.values
        return Column(self.kind, values, levels)

    def codes_in(self, levels: Sequence[str], other: int = -1, missing: int = -1) -> Array:
        """Each row's position among some other levels, or `other` if its own is not one of them."""
        position = {level: at for at, level in enumerate(levels)}
        return np.array([*(position.get(level, other) for level in self.levels), missing], np.int32)[self.values]

    def positions_in(self, keys: pd.Index) -> Array:
        """Each row's position among some levels or numbers, or −1. A category remembers the last ones asked for."""
        if self.kind != "category":
            return keys.get_indexer(self.values.astype(float))
        owner, places = self.memo.get(pd.Index, (None, None))
        if owner is not keys:
            self.memo[pd.Index] = _, places = keys, np.r_[keys.get_indexer(pd.Index(self.levels, object)), -1]
        return places[self.values]

    def levels_as(self, kind: Kind) -> Array:
        """Each level as a number, a boolean or an ISO date, and NaN where it is not one."""
        levels = pd.Series(self.levels, dtype=object)
        if kind == "date":
            return np.array([_iso_days(level) for level in self.levels], float)
        if kind == "flag":
            return np.array([FLAGS.get(level.lower(), np.nan) for level in self.levels])
        numbers = pd.to_numeric(levels, errors="coerce").to_numpy(float)
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def first_text(self, kind: Kind) -> tuple[int, str] | None:
        """The number of the first row of a category whose cell is not of `kind`, and that cell."""
        rows = np.flatnonzero(np.r_[np.isnan(self.levels_as(kind)) & ~self._marks, False][self.values])
        return (self.row_number(rows[0]), self.levels[self.values[rows[0]]]) if len(rows) else None

    def as_category(self) -> "Column":
        if self.kind == "category":
            return self
        if self.kind == "sparse":
            raise InputError("A sparse matrix cannot stand for one column of labels.")
        codes, distinct = pd.factorize(self.values)
        return Column.of_labels(codes, [self.spell(value) for value in distinct])

    def spell(self, value: float) -> str:
        """A numeric value as the user would write it."""
        if self.kind == "date":
            return str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00").replace("T", " ")
        return str(bool(value)) if self.kind == "flag" else label(value)

    def cell(self, row: int) -> Any:
        """One cell as the user would know it: text, a number, or None for a missing value."""
        value = self.values[row].item()
        if self.kind == "category":
            return self.levels[value] if value >= 0 else None
        if np.isnan(value):
            return None
        return (int(value) if value == round(value) else value) if self.kind == "number" else self.spell(value)

    def as_kind(self, kind: Kind) -> "Column | None":
        """The same cells as another kind of column, or None if they cannot be."""
        if kind == self.kind or {kind, self.kind} == {"number", "flag"}:
            return self
        if "sparse" in (kind, self.kind):
            return None
        if kind == "category":
            return self.as_category()
        if self.missing.all():
            return Column(kind, np.full(len(self.values), np.nan))
        if self.kind == "category":
            values = np.r_[self.levels_as(kind), np.nan][self.values]
            return Column(kind, values) if (np.isnan(values) == np.r_[self._marks, True][self.values]).all() else None
        return None


def _days(moments: pd.Series) -> Array:
    return (moments.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def zone_of(text: str) -> tzinfo | None:
    """The offset from UTC with which a time ends, if it has one."""
    if not (match := _OFFSET.search(text)):
        return None
    return timezone(int(f"{match[1]}1") * timedelta(hours=int(match[2]), minutes=int(match[3] or 0)))


def _iso_days(text: str) -> float:
    """Not by pandas, whose older versions end in the year 2262."""
    try:
        moment = datetime.fromisoformat(text if ISO_DATE.fullmatch(text) else "")
    except ValueError:
        return np.nan
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(days=1)


def stacked_values(columns: Sequence[Column]) -> Array:
    """One column of several tables, one below another, with equal numbers for equal cells."""
    levels = sorted(set().union(*(column.levels for column in columns)))
    return np.concatenate([column.codes_in(levels) if levels else column.values for column in columns])


def stacked_column(columns: Sequence[Column]) -> Column:
    """The same, as a column."""
    return Column(
        columns[0].kind, stacked_values(columns), tuple(sorted(set().union(*(column.levels for column in columns))))
    )
