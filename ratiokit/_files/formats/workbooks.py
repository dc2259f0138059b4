"""A workbook's sheet as the lines of a CSV, so that titles, notes and typed text are understood as they are there."""

import csv
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

from ratiokit._core import InputError, note
from ratiokit._files.hints import Hints
from ratiokit._files.spelling import spelled
from ratiokit._tables import MIN_ROWS
from ratiokit._tables.column import label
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
            filled = {name: cells for name in shown if (cells := book.get_sheet_by_name(name)).start}
            if not filled:
                raise InputError(f"{path} cannot be read: it is empty.")
            # A cover sheet has a column of text, or a few rows.
            name, *others = sorted(filled, key=lambda name: filled[name].width < 2 or filled[name].height <= MIN_ROWS)
            if others:
                note(
                    "several_sheets",
                    f"Of {path}, the sheet {name!r} is read. Pass sheet= to choose it, or one of {_listed(others)}.",
                )
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    as_line = csv.writer(SimpleNamespace(write=str), lineterminator="\n").writerow  # it returns what `write` does
    return name, (as_line([_text(cell, hints.decimal or ".") for cell in row]) for row in rows)


def _text(cell: object, decimal: str) -> str:
    """A stored number gets the decimal mark of those that were typed as text. A duration is its days."""
    if isinstance(cell, timedelta):
        cell = cell / timedelta(days=1)
    if isinstance(cell, float):
        return label(cell).replace(".", decimal)
    return str(cell).replace("\r\n", "\n").replace("\r", "\n")


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
