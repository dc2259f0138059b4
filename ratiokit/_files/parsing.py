"""A sheet's columns by name, each understood as one kind."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping

import pandas as pd
import pyarrow as pa

from ratiokit._core import InputError, in_threads, note
from ratiokit._tables import Column
from ratiokit._tables.text import is_text
from .cells import Cells, decimal_marks
from .hints import Hints
from .notes import Notes
from .sheet import Sheet
from .spelling import column_names, names, respelled
from .typed import parse_typed

Parsed = Iterable[tuple[str, pd.Series | Column]]  # names and values; categories are a `Column`


class Parser:
    """Reads any rows of a sheet, spelled like the columns of `model`. What is amiss waits for `accept`."""

    def __init__(self, sheet: Sheet, hints: Hints, model: Mapping[Hashable, Column]) -> None:
        self._sheet, self._hints = sheet, hints
        self._levels = {name: column.levels for name, column in model.items()}
        every = column_names(sheet.header, model)
        self.positions: dict[str, int] = {}
        for at, name in every.items():
            self.positions.setdefault(name, at)
        self._notes = {name: Notes(f"Column {name!r} of {sheet.path}") for name in self.positions}
        for at, caution in sheet.cautions.items():
            if isinstance(caution, str):
                self._notes[every[at]].caution(caution)
            elif at in every:
                self._notes[every[at]].fault = caution
        self.repeated = {name for name, count in Counter(every.values()).items() if count > 1}
        for name in self.repeated:
            above = ", or pass header_rows= if another row tells them apart" if sheet.layout else ""
            self._notes[name].fault = InputError(
                f"{sheet.path} has several columns named {name!r}. Rename one{above}.",
                option="header_rows" if above else None,
            )
        self._categories = set(names(hints.categories, list(self.positions)))
        self.has_nanoseconds: set[str] = set()
        self._texts: dict[str, Cells] = {}
        self._marks: dict[str, str | None] = {}
        if sheet.layout or sheet.has_written_strings:
            cells = sheet.cells()
            for name, at in self.positions.items():
                if pa.types.is_string(cells[at].type):
                    self._texts[name] = Cells(cells[at], hints, self._notes[name], is_category=name in self._categories)
            marks = decimal_marks(list(self._texts.values()), sheet.layout, hints.decimal)
            self._marks = dict(zip(self._texts, marks, strict=True))

    @property
    def decimal(self) -> str:
        return "," if "," in self._marks.values() else "."

    def parse(self, rows: slice, wanted: Iterable[str]) -> Parsed:
        table, wanted = self._sheet.cells(rows), list(wanted)

        def column(name: str) -> pd.Series | Column:
            return self._parsed(name, table[self.positions[name]].combine_chunks(), rows.start)

        return zip(wanted, in_threads(column, wanted), strict=True)

    def _parsed(self, name: str, cells: pa.Array, start: int) -> pd.Series | Column:
        is_category = name in self._categories
        if name in self._texts:
            found = self._texts[name].parse(cells, start, self._marks[name])
        else:
            found = parse_typed(cells, self._hints.na, is_category=is_category)
        if isinstance(found, Column):
            merge = not (is_category or is_text(found))
            found = respelled(found, self._levels.get(name, ()), self._notes[name], merge=merge)
            if not is_category:
                self._levels.setdefault(name, found.levels)  # later parts are spelled like the first
        elif found.dtype.kind == "M" and (found.dt.nanosecond > 0).any():
            self.has_nanoseconds.add(name)
        return found

    def accept(self, used: Iterable[Hashable], advice: str = "") -> None:
        """Refuse, or warn of, what is amiss in those of these columns that the file has. `advice` ends a refusal."""
        for name, notes in ((name, self._notes[name]) for name in map(str, used) if name in self._notes):
            if notes.fault:
                raise InputError(f"{notes.fault}{advice}", option=notes.fault.option)
            if notes.warning:
                note("ambiguous_cells", notes.warning, name)
                notes.warning = None
