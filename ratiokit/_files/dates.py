"""Dates as people, forms and spreadsheets write them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ratiokit._core import InputError
from ratiokit._tables import Column
from ratiokit._tables.column import ISO_DATE
from .notes import Notes

_DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d. %m. %Y"]
_DAYS += ["%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%A, %B %d, %Y"]
_DAYS += [day.replace("%b", month) for day in ("%d %b %Y", "%b %d, %Y", "%b %d %Y") for month in ("%b", "%B")]
_DAYS += [f"%{a}{by}%{b}{by}%{year}" for by in "/-" for year in "Yy" for a, b in ("dm", "md")]
_TIMES = [" %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_MONTHS = ["%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%Y", "%b-%y"]  # read as their first day
_UNTIMED, _TIMED = _DAYS + _MONTHS, [day + time for day in _DAYS for time in _TIMES]
# Hours east of Greenwich. Forms name the zones of North America and Europe, and give others as GMT+4.
_ZONES = {"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "HST": -10}
_ZONES |= {"AST": -4, "EST": -5, "CST": -6, "MST": -7, "PST": -8, "AKST": -9}
_ZONES |= {"ADT": -3, "EDT": -4, "CDT": -5, "MDT": -6, "PDT": -7, "AKDT": -8}
_ZONE = re.compile(rf" ({'|'.join(_ZONES)})$| (?:GMT|UTC)?([-+−])(\d\d?):?(\d\d)?$")
_DOTTED_HALF = re.compile(r"(?i)(?<=\d )([ap])\. ?m\.")  # 1:05 p.m.
_CLOCK = re.compile(r"\d:\d\d")
_MOMENT = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\D{1,4}\d\d?:\d\d.{0,20}")
_FAR_YEAR = 2050  # from which a year of two digits may well be one of the last century
_PROBES = 10  # cells on which every format is tried
_LONGEST = 60  # characters of a date
_SHARE = 0.5  # of a column's cells; with so many dates, the others are taken for slips


def as_dates(column: Column, start: int, given: str | None, notes: Notes) -> pd.Series | None:
    """A text column from row `start` on as moments in UTC, or None. `given` is the user's format."""
    levels, counts = pd.Series(column.levels, dtype=object), column.counts
    # A few cells, spread down the column, say which formats are worth a pass over all.
    codes = column.values[~column.missing]
    spread = levels[codes[:: len(codes) // _PROBES + 1]]
    if not (probes := [level for level in spread if len(level) <= _LONGEST and re.search(r"\d.*\d", level)]):
        return None
    readings = {given: _parse(levels, given)} if given else {}
    if not any(dates.notna().any() for dates in readings.values()):
        formats = [form for form in _formats(probes) if _parse(pd.Series(probes), form).notna().any()]
        readings = {form: _parse(levels, form) for form in formats}
    read = {form: counts[dates.notna()].sum() for form, dates in readings.items()}
    if not read or (given not in read and max(read.values()) < _SHARE * counts.sum()):
        return None
    form, *others = (each for each in read if read[each] == max(read.values()))
    dates = readings[form]
    if dates.isna().any():
        row = np.r_[dates.isna(), False][column.values].argmax()
        notes.refuse(
            f"holds dates, but row {start + row + 1:,} has {levels[column.values[row]]!r:.60}, which does not "
            f"fit the format {form}. Pass na= if that marks a missing value, date_format=, or categories=.",
            "date_format",
        )
        return None
    for other in others:
        if (differs := readings[other] != dates).any():
            notes.refuse(
                f"has dates such as {levels[differs].iloc[0]!r}, which can be read in two ways. "
                f"Pass date_format='{form}' or '{other}'.",
                "date_format",
            )
            return None
    if "%y" in form and (dates.dt.year >= _FAR_YEAR).any():
        dates = _in_their_century(dates, notes)
    return pd.Series(dates.dt.tz_localize(None).array.take(column.values, allow_fill=True))


def _in_their_century(dates: pd.Series, notes: Notes) -> pd.Series:
    """Two digits up to 68 were read as 20xx. Beside years of the last century, those yet to come are past too."""
    if (dates.dt.year < 2000).any():
        return dates.mask(dates > pd.Timestamp.now("UTC"), dates - pd.DateOffset(years=100))
    notes.caution(
        f"has years of two digits, which are read as up to {dates.dt.year.max()}. If they are past, write all four."
    )
    return dates


def fits_format(cells: Sequence[str], form: str) -> bool:
    return bool(_parse(pd.Series(cells, dtype=object), form).notna().all())


def looks_timed(cell: str) -> bool:
    """Whether a cell has a day and a time, in whatever format."""
    return bool(_MOMENT.fullmatch(cell))


def _formats(probes: list[str]) -> list[str]:
    """Those that might fit some of these cells."""
    timed = [probe for probe in probes if _CLOCK.search(probe)]
    formats = ["ISO8601"] * any(map(ISO_DATE.fullmatch, probes))
    if formats and fits_format(probes, "ISO8601"):
        return formats
    zoned = [f"{form} %z" for form in _TIMED] * any(map(_ZONE.search, timed))
    return formats + _UNTIMED * (len(timed) < len(probes)) + _TIMED * bool(timed) + zoned


def _parse(cells: pd.Series, form: str) -> pd.Series:
    cells = cells.mask(cells.isin(("today", "now")), "")  # pandas reads these as the present, in any format
    if form == "ISO8601":
        cells = cells.str.removesuffix(" UTC")
    if "%z" in form:
        cells = cells.str.replace(_ZONE, _offset, regex=True)
    if "%p" in form:
        cells = cells.str.replace(_DOTTED_HALF, r"\1m", regex=True)
    try:
        return pd.to_datetime(cells, format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"date_format={form!r} is no format: {error}.") from None


def _offset(zone: re.Match[str]) -> str:
    name, sign, hours, minutes = zone.groups()
    if name:
        return f" {_ZONES[name]:+03}00"
    return f" {'+' if sign == '+' else '-'}{int(hours):02}{minutes or '00'}"
