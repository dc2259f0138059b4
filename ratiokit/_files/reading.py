"""From a command's files to tables that spell their columns and categories alike."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import joblib

from ratiokit._core import blocks
from ratiokit._tables import Column, Table
from ratiokit._tables.partitioned import Partitioned
from .formats import Source
from .hints import Hints
from .parsing import Parsed, Parser
from .sheet import Sheet, load_sheets
from .spelling import names

PART_CELLS = 5_000_000  # 40 MB as numbers


@dataclass(frozen=True)
class File:
    """`n_missing` counts the missing cells of each column.

    In `table`, a column with a fault stands as categories. So have `parser` accept each before it is used.
    """

    sheet: Sheet
    parser: Parser
    table: Table
    n_missing: Counter[Hashable]


def read_all(
    paths: Sequence[Path],
    each: Sequence[Hints],
    *,
    in_parts: bool = False,
    apart: bool = False,
    check: Callable[[list[Source]], object] | None = None,
) -> list[File]:
    """Read files, spelled like the first unless `apart`. With `in_parts`, a large file's table is kept on disk."""
    files: list[File] = []
    for sheet, hints in zip(load_sheets(paths, each, check), each, strict=True):
        files.append(
            _read(sheet, Parser(sheet, hints, files[0].table.columns if files and not apart else {}), in_parts)
        )
    check_categories(each[0], [file.table for file in files])
    return files


def check_categories(hints: Hints, tables: Sequence[Table]) -> None:
    for name in names(hints.categories, [name for table in tables for name in table.columns]):
        next((table for table in tables if name in table.columns), tables[0]).column(name, "categories=")


def parts_of(sheet: Sheet) -> list[slice]:
    return blocks(sheet.n_rows, max(PART_CELLS // len(sheet.header), 1))


def as_table(sheet: Sheet, parsed: Parsed) -> Table:
    columns: dict[Hashable, Column] = {
        name: found if isinstance(found, Column) else Column.read(found) for name, found in parsed
    }
    return Table(columns, len(next(iter(columns.values())).values), str(sheet.path))


def _read(sheet: Sheet, parser: Parser, in_parts: bool) -> File:
    n_missing: Counter[Hashable] = Counter()

    def part(rows: slice) -> Table:
        table = as_table(sheet, parser.parse(rows, parser.positions))
        n_missing.update({name: int(column.missing.sum()) for name, column in table.columns.items()})
        return table

    parts = parts_of(sheet)
    if not in_parts or len(parts) < 2:
        return File(sheet, parser, part(slice(0, sheet.n_rows)), n_missing)
    stores = [sheet.scratch.path / f"part{k}" for k in range(len(parts))]
    for store, rows in zip(stores, parts, strict=True):
        joblib.dump(part(rows), store)
    sizes = [rows.stop - rows.start for rows in parts]
    return File(sheet, parser, Partitioned.of(stores, sizes, str(sheet.path)), n_missing)
