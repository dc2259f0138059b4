"""Formulas that a program wrote and no spreadsheet has worked out. calamine gives them as blank cells."""

import re
from collections import defaultdict
from functools import partial, reduce
from pathlib import Path
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from ratiokit._core import InputError

# A cell with a formula and no value. One of type "str" has been worked out, to empty text.
_UNSAVED = re.compile(rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
_BLOCK_BYTES = 2**24  # searched at once. A cell that is cut in two is missed, and its column has others


def unsaved_formulas(path: Path, sheet: str) -> dict[int, InputError]:
    """By position, a refusal of each column that has several. A single one is a total below the table."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return {}
    found = defaultdict(list)
    with ZipFile(path) as book, book.open(_part_of(book, sheet)) as part:
        for block in iter(partial(part.read, _BLOCK_BYTES), b""):
            for letters, row in _UNSAVED.findall(block) if b"<f" in block else ():
                found[letters].append((letters + row).decode())
    return {
        reduce(lambda at, letter: 26 * at + letter - ord("A") + 1, letters, 0) - 1: InputError(
            f"{path} has formulas with no saved value, as in cell {cells[0]} of the sheet {sheet!r}. "
            "Open it in a spreadsheet program, and save it."
        )
        for letters, cells in found.items()
        if len(cells) > 1
    }


def _part_of(book: ZipFile, sheet: str) -> str:
    """The name of a sheet's XML within the archive."""
    (entry,) = (
        each for each in fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet") if each.get("name") == sheet
    )
    key = next(value for name, value in entry.items() if name.endswith("}id"))
    target = next(
        each.attrib["Target"] for each in fromstring(book.read("xl/_rels/workbook.xml.rels")) if each.get("Id") == key
    )
    return target[1:] if target.startswith("/") else f"xl/{target}"
