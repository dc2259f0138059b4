"""What calamine does not tell of an .xlsx sheet: formulas with no saved value, and cells far from the table."""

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
_DIMENSION = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_DIMENSION_BYTES = 4096  # it is among a sheet's first elements
_FILLED = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_CHEAP_AREA = 10_000_000  # calamine takes 32 bytes for each cell, filled or not, of the rectangle around all of them
_ZIPPED_XML = (".xlsx", ".xlsm")


def unsaved_formulas(path: Path, sheet: str) -> dict[int, InputError]:
    """By position, a refusal of each column that has several. A single one is a total below the table."""
    if path.suffix.lower() not in _ZIPPED_XML:
        return {}
    found = defaultdict(list)
    with ZipFile(path) as book, book.open(_part_of(book, sheet)) as part:
        for block in iter(partial(part.read, _BLOCK_BYTES), b""):
            for letters, row in _UNSAVED.findall(block) if b"<f" in block else ():
                found[letters].append((letters + row).decode())
    return {
        _column_number(letters) - 1: InputError(
            f"{path} has formulas with no saved value, as in cell {cells[0]} of the sheet {sheet!r}. "
            "Open it in a spreadsheet program, and save it."
        )
        for letters, cells in found.items()
        if len(cells) > 1
    }


def far_cells(path: Path, sheet: str) -> str | None:
    """The outermost cells, if they lie so far out that the empty cells within them would fill the memory."""
    if path.suffix.lower() not in _ZIPPED_XML:
        return None
    with ZipFile(path) as book, book.open(name := _part_of(book, sheet)) as part:
        # A sheet with more bytes than cells is well filled.
        affordable = max(_CHEAP_AREA, book.getinfo(name).file_size)
        corner = _DIMENSION.search(start := part.read(_DIMENSION_BYTES))
        if not corner or _column_number(corner[1]) * int(corner[2]) <= affordable:
            return None
        # The stated dimension takes in cells that have only a format, and those cost nothing.
        cells = _FILLED.findall(start + part.read())
    rightmost = max(cells, key=lambda cell: _column_number(cell[0]), default=None)
    if not rightmost or _column_number(rightmost[0]) * int(cells[-1][1]) <= affordable:
        return None
    return " and ".join(dict.fromkeys(b"".join(cell).decode() for cell in (rightmost, cells[-1])))


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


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
