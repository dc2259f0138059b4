"""A workbook's sheet as the lines of a CSV, so that titles, notes and typed text are understood as they are there."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from datetime import time, timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ratiokit._core import InputError, note
from ratiokit._files.hints import Hints
from ratiokit._files.spelling import spelled
from ratiokit._tables import MIN_ROWS
from ratiokit._tables.column import label
from .sheet_xml import far_cells
from .source import unless_damaged

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def sheet_lines(path: Path, hints: Hints) -> tuple[str, Iterator[str]]:
    """The chosen sheet's name, and a line for each of its rows. By default it is the first that shows a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with unless_damaged(path, "workbook", CalamineError), CalamineWorkbook.from_path(path) as book:
        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if hints.sheet:
            names = [each.name for each in sheets]
            (name,) = spelled([hints.sheet], names)
            if name not in names:
                raise InputError(
                    f"{path} has no sheet {name!r}. Pass sheet= with one of {_listed(names)}.", option="sheet"
                )
        else:
            shown = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
            is_cover = {name: cover for name in shown if (cover := _is_cover(book, path, name)) is not None}
            if not is_cover:
                raise InputError(f"{path} cannot be read: it is empty.")
            name, *others = sorted(is_cover, key=is_cover.__getitem__)
            if others:
                note(
                    "several_sheets",
                    f"Of {path}, the sheet {name!r} is read. Pass sheet= to choose it, or one of {_listed(others)}.",
                )
        if cells := far_cells(path, name):
            raise InputError(
                f"{path} cannot be read: the sheet {name!r} is nearly empty, yet reaches to {cells}. "
                "Delete what lies outside the table, or pass sheet= to read another."
            )
        has_merges = path.suffix.lower() != ".ods"  # calamine does not give those of OpenDocument
        sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    return name, _lines(sheet, sheet.merged_cell_ranges if has_merges else [], hints.decimal or ".")


def _is_cover(book: Any, path: Path, name: str) -> bool | None:
    """Whether a sheet has only a column of text, or a few rows. None if it is empty."""
    if far_cells(path, name):
        return False
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return (sheet.width < 2 or sheet.height <= MIN_ROWS) if sheet.start else None


def _lines(sheet: Any, merges: list[Any], decimal: str) -> Iterator[str]:
    """A merged cell's value goes down its rows. It does not go across, where it is a title or heads several columns."""
    if not sheet.start:
        return
    as_line = csv.writer(SimpleNamespace(write=str), lineterminator="\n").writerow  # it returns what `write` does
    n_rows, width = (each + 1 for each in sheet.end)
    continued = defaultdict(list)
    for (top, left), (bottom, _) in merges:
        for at in range(top + 1, min(bottom + 1, n_rows) if left < width else 0):
            continued[at].append(left)
    blank, above = as_line([""] * width), [""] * width
    for at, cells in enumerate(sheet.iter_rows()):
        row = [""] * (width - len(cells)) + cells
        for left in continued.get(at, ()):
            row[left] = above[left]
        yield blank if row.count("") == width else as_line([_text(cell, decimal) for cell in row])
        above = row


def _text(cell: object, decimal: str) -> str:
    """A stored number gets the decimal mark of those that were typed as text. A duration or a time is its days."""
    if isinstance(cell, time):  # as a cell formatted mm:ss comes
        cell = timedelta(hours=cell.hour, minutes=cell.minute, seconds=cell.second, microseconds=cell.microsecond)
    if isinstance(cell, timedelta):
        cell = cell / timedelta(days=1)
    if isinstance(cell, float):
        return label(cell).replace(".", decimal)
    return str(cell).replace("\r\n", "\n").replace("\r", "\n")


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
