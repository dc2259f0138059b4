"""A column of text cells as numbers, dates, booleans or categories, with its missing values."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiokit._tables import Column
from ratiokit._tables.column import FLAGS, MOSTLY, NUMBER_NA_VALUES, zone_of
from ratiokit._tables.spelling import tidy
from .dates import as_dates, fits_format, looks_timed
from .formats import Layout
from .hints import Hints
from .notes import Notes
from .numbers import BOUND, FOOTNOTE, LONE_FOOTNOTE, NUMBER, UNITS, as_floats, exactly, parse_numbers
from .spelling import without

_PLAIN = re.compile(r"(-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?\n)*+", re.ASCII)  # lines of numbers, as programs write them
_CODE = re.compile(r"0\d\d+")  # by its leading zeros, as in a postal code
_LETTERED = re.compile(r"\d+E\d+")  # among whole numbers a code, and no power of ten
_TWO_LETTERS = re.compile(r"[A-Z]{2}")  # among such codes, NA is Namibia or North America
_MEASURE = re.compile(r"[-+−]?\d[\d.,]*\s*[^\d\s]{1,8}")  # 4.2 kg
_CHOICES = re.compile(r"[1-9]\d?(,[1-9]\d?)*")  # the codes of the boxes that were ticked
_SAMPLE, _TITLE_ROWS = 2000, 5  # cells that decide a kind; rows where a title may stand
_MANY = 10  # distinct numbers; fewer may be the answers to a question, beside "4 or more"


class Cells:
    """One column of text. A sample of it decides whether it holds numbers; every cell is then checked.

    `lean` is 1 if its numbers bear out a decimal comma, −1 if a point, and otherwise 0.
    """

    def __init__(self, cells: pa.ChunkedArray, hints: Hints, notes: Notes, *, is_category: bool) -> None:
        self._hints, self._notes, self._is_category = hints, notes, is_category
        self._missing = pa.array(hints.na_values + NUMBER_NA_VALUES)
        self.lean, self._is_plain = 0, False
        sample = [] if is_category else self._sample(cells)
        self.is_numeric = not is_category and self._holds_numbers(sample)
        # For each mark, a cell that has it.
        self.marked = {mark: cell for mark in ".," if (cell := next((each for each in sample if mark in each), None))}

    def _sample(self, cells: pa.ChunkedArray) -> list[str]:
        sample: list[str] = []
        start, size = 0, _SAMPLE
        while start < len(cells) and len(sample) < _SAMPLE:
            block = pc.utf8_trim_whitespace(cells[start : start + size])
            sample += block.filter(self._lowered(block).is_valid())[: _SAMPLE - len(sample)].to_pylist()
            start, size = start + size, 2 * size
        return sample

    def _lowered(self, cells: pa.Array) -> pa.Array:
        """Trimmed cells in lower case, and null for what is a missing value among numbers."""
        lower = pc.utf8_lower(cells)
        return pc.if_else(pc.is_in(lower, self._missing), None, lower)

    def _holds_numbers(self, sample: list[str]) -> bool:
        """Whether the cells that are no numbers are slips. Where that is doubtful, the user is told."""
        if self._hints.date_format and sample and fits_format(sample, self._hints.date_format):
            return False
        if _PLAIN.fullmatch("\n".join([*sample, ""])) and "\n" not in "".join(sample):
            self.lean = -any("." in cell and not NUMBER[","].fullmatch(cell) for cell in sample)
            self._is_plain = True
            return True
        if self._hints.decimal != "," and (choices := _several_choices(sample)):
            self._notes.caution(
                f"is read as categories, as {choices!r} seems to list answers. If not, pass decimal=','."
            )
            return False
        counts = Counter(cell for cell in sample if not LONE_FOOTNOTE.fullmatch(cell.lower())) or Counter(sample)

        def rows(cells: Collection[str]) -> int:
            return sum(counts[cell] for cell in cells)

        bare = {cell: UNITS.sub("", FOOTNOTE.sub(r"\1", cell.lower())) for cell in counts}
        points, commas = ({cell for cell in counts if NUMBER[mark].fullmatch(bare[cell])} for mark in ".,")
        fits, self.lean = points | commas, int(np.sign(rows(commas) - rows(points)))
        has_marks = any("." in cell or "," in cell for cell in fits)
        if odd := [cell for cell in counts if _CODE.fullmatch(cell) or (not has_marks and _LETTERED.fullmatch(cell))]:
            is_doubtful = has_marks
        else:
            odd = [cell for cell in counts if cell not in fits]
            if rows(fits) >= MOSTLY * counts.total() or len(fits) >= max(_MANY, len(odd)):
                return True
            figures, half = fits.union(filter(_MEASURE.fullmatch, odd)), counts.total() / 2
            is_doubtful = rows(fits) > half or (rows(figures) > half and len(figures) >= _MANY)
        if is_doubtful:
            self._notes.caution(
                f"is read as categories, since it has {odd[0]!r:.60}. If it holds numbers, "
                "mend such cells, or pass na= if they mark missing values. If not, pass categories=."
            )
        return False

    def parse(self, cells: pa.Array, start: int, decimal: str | None) -> pd.Series | Column:
        """Some rows, from row `start` on. Categories are a `Column`, and so is a column with a fault."""
        if self.is_numeric and (numbers := self._numbers(cells, start, decimal)) is not None:
            return numbers
        coded = cells.dictionary_encode()
        na_values = set(self._hints.na_values)
        written = list(map(tidy, coded.dictionary.to_pylist()))
        others = [each for each in written if each.lower() not in na_values]
        codes = {"NA"} if len(others) > 1 and all(map(_TWO_LETTERS.fullmatch, others)) else set()
        labels = ["" if each.lower() in na_values and each not in codes else each for each in written]
        text = without(self._hints.na, Column.of_labels(coded.indices.fill_null(-1).to_numpy(), labels))
        if self._is_category or self.is_numeric:
            return text
        answers = without(NUMBER_NA_VALUES, text)
        if all(level.lower() in FLAGS for level in answers.levels):
            flags = pd.Series(np.r_[answers.levels_as("flag"), np.nan][answers.values])
            return flags.astype("boolean" if answers.missing.any() else bool)
        if (dates := as_dates(answers, start, self._hints.date_format, self._notes)) is not None:
            zone = zone_of(answers.levels[-1]) if answers.levels else None
            return dates.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else dates
        if answers.levels and all(map(looks_timed, answers.levels)):
            self._notes.caution(
                f"is read as categories, though {answers.levels[0]!r} looks like a date. "
                "Pass date_format=, or categories=."
            )
        return text

    def _numbers(self, cells: pa.Array, start: int, decimal: str | None) -> pd.Series | None:
        """With no `decimal`, the file leaves the mark open."""
        if decimal is None:
            self._notes.refuse(
                f"has {self.marked.get(',') or self.marked['.']!r}, which may have a decimal mark or a thousands "
                "separator. Pass decimal='.' or decimal=',' to say which the decimal mark is.",
                "decimal",
            )
            return None
        if self._is_plain and decimal == "." and (values := as_floats(cells)) is not None:
            return exactly(cells, values, self._hints.na)
        lower = self._lowered(pc.utf8_trim_whitespace(cells))
        plain, values = parse_numbers(lower, decimal, footnotes=self._hints.footnotes)
        if plain.null_count > lower.null_count:
            row = pc.index(pc.and_(plain.is_null(), lower.is_valid()), True).as_py()
            self._refuse_stray(cells[row].as_py().strip(), start + row)
            return None
        self._note_lower_bound(lower, values)
        return exactly(plain, values, self._hints.na)

    def _refuse_stray(self, cell: str, row: int) -> None:
        remedies = ["na= if that marks a missing value", "categories= if the column holds codes"]
        is_noted = FOOTNOTE.search(cell.lower()) or BOUND.search(cell) or LONE_FOOTNOTE.fullmatch(cell.lower())
        option = None
        if is_noted and not self._hints.footnotes:
            remedies.insert(0, "footnotes=True to drop such marks")
        elif re.search(r"\d[.,]|[.,]\d", cell):
            remedies.append("decimal= if it is a number")
            option = "decimal"
        elif row < _TITLE_ROWS:
            remedies.append("skip= or header_rows= if it belongs to a title or the header")
            option = "skip"
        self._notes.refuse(
            f"holds numbers, but row {row + 1:,} has {cell!r:.60}. Pass {', or '.join(remedies)}.", option
        )

    def _note_lower_bound(self, lower: pa.Array, values: np.ndarray) -> None:
        """A sign last may mark a bound, if it stands after one number alone and no other is smaller."""
        negative = values < 0
        if negative.any() and np.nanmin(np.abs(values)) == -np.nanmin(values):
            cell = lower[int(negative.argmax())].as_py()
            if cell.endswith("-"):
                self._notes.caution(f"has {cell!r}, which is read as negative. If it is a bound, pass footnotes=True.")


def _several_choices(sample: list[str]) -> str | None:
    """A cell such as 1,3, if such cells are lists of codes. Those always rise, and decimals would not."""
    if not all(map(_CHOICES.fullmatch, sample)):
        return None
    lists = {cell: list(map(int, cell.split(","))) for cell in sample if "," in cell}
    are_rising = all(each == sorted(set(each)) for each in lists.values())
    # Halves alone are decimals, and a few cells may rise by chance.
    is_telling = len(sample) >= _MANY and len({each[-1] for each in lists.values()}) > 1
    return next(iter(lists)) if are_rising and is_telling else None


def decimal_marks(columns: Sequence[Cells], layout: Layout | None, given: str | None) -> list[str | None]:
    """For each column, the mark that the file's numbers bear out, unless they have the `given` one.

    It is None for a column that the file leaves open.
    """
    numeric = [cells for cells in columns if cells.is_numeric]
    lead = sum(cells.lean for cells in numeric)
    if given and (not lead or any(given in cells.marked for cells in numeric)):
        return [given] * len(columns)
    if layout and layout.sheet and not given and any("." in cells.marked for cells in numeric):
        lead = min(lead, 0)  # a workbook's stored numbers have a point, whatever was typed beside them
    if lead:
        return ["," if lead > 0 else "."] * len(columns)
    # A file separated by commas all but surely means a decimal point by "1.234".
    doubtful = {",", "."} if layout and layout.separator == ";" else {","}
    return [None if cells.is_numeric and cells.lean >= 0 and doubtful & set(cells.marked) else "." for cells in columns]
