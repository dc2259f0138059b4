"""Where the table lies among a file's lines: its separator, its header, and what follows its last row."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, product
from pathlib import Path
from statistics import fmean, mode
from typing import Any

import numpy as np
import pyarrow as pa

from ratiokit._core import InputError, note
from ratiokit._files.hints import Hints
from ratiokit._files.numbers import parse_numbers
from ratiokit._tables.column import NUMBER_NA_VALUES
from .headers import Row, count_lower_rows, joined

PEEKED_ROWS = 50  # show most columns to vary, and take little memory however many those are
_HEAD_ROWS = 200  # where titles and headers are sought
_TAIL_BYTES, _CELL_BYTES = 20_000, 40  # where footers are sought, and so much more for each column
_FIGURE = re.compile(r"[-+\d.,/:\s]*")
_DECIMAL_COMMA = re.compile(r"[^\w,]*\d[\d.]*,\d+[^\w,]*")
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum):?")
_NOTE = re.compile(r"^[*#©`]|: |\S +\S+ +\S+ ")
_STANDS_OUT, _ROUNDING = 1.5, 0.02  # a total over its largest term, and the share by which it may miss their sum
_LEGEND_CELLS = 2  # a mark and its meaning


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    above: int  # the number of lines above the header
    header_rows: int
    body_start: int  # the number of lines above the first record
    sheet: str | None  # of a workbook
    first_rows: list[Row]  # below the header

    @classmethod
    def of(cls, lines: Iterator[str], hints: Hints, path: Path, sheet: str | None) -> "Layout":
        """The layout of the `lines` of `path`.

        DuckDB's sniffer will not do: to get lines of equal length it drops those above, which can be the
        header of a file with decimal commas, or all the rows above one with an extra cell.
        """
        skip = hints.skip or 0
        head = [line.removeprefix("\ufeff") for line in islice(lines, skip, skip + _HEAD_ROWS)]
        separator = "," if sheet else _separator(head)
        reader, rows, starts = _reader(chain(head, lines), separator), [], [skip]
        for row in islice(reader, _HEAD_ROWS):
            rows.append(row)
            starts.append(skip + reader.line_num)
        if not any(map(_filled, rows)):
            raise InputError(f"{path} cannot be read: it is empty.")
        first, count = _find_header(rows, hints, path)
        end = min(first + count, len(rows))
        header, records = joined(rows[first:end]), rows[end : end + PEEKED_ROWS]
        return cls(separator, header, starts[first], count, starts[end], sheet, records)

    def cut_footer(self, body: Path, path: Path) -> None:
        """Take totals and notes off the end of `body`, which is a copy of the records of `path`."""
        with body.open("rb+") as file:
            start = file.seek(max(body.stat().st_size - _TAIL_BYTES - _CELL_BYTES * len(self.header), 0))
            lines = file.readlines()[start > 0 :]
            rows = [next(_reader([line.decode()], self.separator)) for line in lines]
            labels = [cells[0] if (cells := _filled(row)) else None for row in rows]
            kept = _legend_start(rows, labels)
            if b"".join(lines[kept:]).count(b'"') % 2:  # a lone quote closes a cell of several lines
                kept = len(rows)
            while (
                kept and self._is_note(rows[kept - 1], rows[: kept - 1], labels) and not lines[kept - 1].count(b'"') % 2
            ):
                kept -= 1
            if label := next(filter(None, labels[kept:]), None):
                file.truncate(file.tell() - sum(map(len, lines[kept:])))
                note(
                    "footer_dropped",
                    f"{path} is read only up to {label!r}, which looks like a total or a note below the table.",
                )

    def _is_note(self, row: Row, above: list[Row], labels: list[str | None]) -> bool:
        """Or is blank. A label that recurs is a category."""
        if not (cells := _filled(row)):
            return True
        is_sparse = len(row) < len(self.header) or (len(cells) == 1 and len(row) > 2)
        is_total = _TOTAL.fullmatch(cells[0]) and not _is_record(row, above)
        return bool(is_total or (is_sparse and _NOTE.search(cells[0]))) and labels.count(cells[0]) == 1


def _is_record(row: Row, above: list[Row]) -> bool:
    """Whether a row that is named like a total is as full as those `above` it, and has figures that sum nothing."""
    full = [each for each in above if len(each) == len(row) and not _TOTAL.fullmatch("".join(_filled(each)[:1]))]
    if not full or len(_filled(row)) < mode(len(_filled(each)) for each in full):
        return False
    are_sums = []
    for cells, decimal in product(zip(*full, row, strict=True), ".,"):
        values = parse_numbers(pa.array([cell.strip().lower() for cell in cells]), decimal, footnotes=True)[1]
        if len(terms := values[:-1][np.isfinite(values[:-1])]) and np.isfinite(last := values[-1]):
            # Of a long file only the end is at hand, so a figure far above the others counts as their sum.
            are_sums.append(
                abs(last) > _STANDS_OUT * np.abs(terms).max() or 0 < abs(last) * _ROUNDING >= abs(last - terms.sum())
            )
    return bool(are_sums) and not any(are_sums)


def _legend_start(rows: list[Row], labels: list[str | None]) -> int:
    """Where a key to the table's marks starts: below a blank row, with few cells to a row and never a figure."""
    for at in reversed(range(2, len(rows))):
        cells = _filled(rows[at])
        is_record = len(cells) > _LEGEND_CELLS or any(re.match(r"\W*\d", cell) for cell in cells)
        if is_record or (cells and labels.count(cells[0]) > 1):
            break
        # In a file that is double-spaced, a blank row sets nothing apart.
        if not cells and min(len(_filled(row)) for row in rows[at - 2 : at]) > _LEGEND_CELLS:
            return at
    return len(rows)


def _find_header(rows: list[Row], hints: Hints, path: Path) -> tuple[int, int]:
    """The position of the header's first row, and the number of its rows."""
    filled = [len(_filled(row)) for row in rows]
    # A title fills fewer cells than the header, which may itself leave one blank above row numbers.
    is_first = hints.skip is not None or (rows[0][:1] == [""] and filled[0] == len(rows[0]) - 1)
    enough = 1 if is_first else min(max(filled), mode(len(row) for row in rows if row)) // 2 + 1
    at = next(at for at, count in enumerate(filled) if count >= enough)
    lower = count_lower_rows(rows[at], rows[at + 1 :], {*hints.na_values, *NUMBER_NA_VALUES})
    # Names that span columns fill few cells too, so the header may start higher up.
    if hints.header_rows is None:
        first = at - (at > 0 and _completes(rows[at - 1], rows[at]))
    else:
        first = at
        while first and at - first + 1 + lower < hints.header_rows and any(map(str.strip, rows[first - 1][1:])):
            first -= 1
    found, start, likeness = at - first + 1 + lower, _start(rows[first]), _likeness(rows[first], rows[first + 1 :])
    if hints.skip is None and hints.header_rows is None and likeness == 1:
        raise InputError(
            f"{path} seems to have no header, as it starts with {start!r}. Add one, or pass skip=0.", option="skip"
        )
    if hints.header_rows is None and found > 1:
        raise InputError(
            f"{path} seems to have {found} header rows, as {_start(rows[first + found - 1])!r} is unlike the rows "
            f"below it. Pass header_rows={found} if so, header_rows=1 if not, or skip= if the header is further down. "
            "Of several files, give each its own number, in turn.",
            option="header_rows",
        )
    if hints.skip and likeness > 0.5:
        note(
            "ambiguous_header",
            f"The header of {path} starts with {start!r}. If that is a row, give skip= once for each file.",
        )
    count = hints.header_rows or 1
    if dropped := [row for row in rows[first + found : first + count] if _filled(row)]:
        note(
            "ambiguous_header",
            f"The header of {path} takes in {_start(dropped[0])!r}, which looks like a record. "
            "If it is one, lower header_rows=, or give it once for each file.",
        )
    return first, count


def _completes(upper: Row, lower: Row) -> bool:
    """Whether a row of several cells names some column that the row below it leaves blank."""
    pairs = list(zip(upper, lower, strict=False))
    is_over_blank = any(above.strip() and not below.strip() for above, below in pairs)
    return is_over_blank and len(_filled(upper)) > 1 and len(upper) >= len(lower)


def _filled(row: Row) -> Row:
    return [cell.strip() for cell in row if cell.strip()]


def _start(row: Row) -> str:
    return ",".join(row[:3])[:60]


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(lines: list[str]) -> str:
    """The mark that gives the most lines one number of cells."""
    votes = {}
    for mark in "\t;|,":
        widths = [len(row) for row in _reader(lines, mark) if row] or [1]
        votes[mark] = widths.count(mode(widths)) * (mode(widths) > 1)
    # Under a header of one cell, 1,5 is one number.
    commas = [line for line in lines if "," in line]
    if commas and "," not in lines[0] and all(map(_DECIMAL_COMMA.fullmatch, commas)):
        return ";"
    return max(votes, key=votes.__getitem__) if any(votes.values()) else ","


def _likeness(header: Row, rows: list[Row]) -> float:
    """The share of a header's cells that are like data: numbers, dates, or texts that recur in their column."""
    others = [row for row in rows if row != header]
    return fmean(
        bool(_FIGURE.fullmatch(cell)) or any(row[at : at + 1] == [cell] for row in others)
        for at, cell in enumerate(header)
    )
