"""A file's rows and a result's columns, as CSV, TSV or Parquet."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiokit._core import Array, blocks, in_threads
from ratiokit._tables import Column, Table
from ratiokit._tables.column import EXACT
from .formats import is_parquet
from .numbers import as_floats
from .reading import File, parts_of

# A spreadsheet would run a cell that starts with one of these, unless it is only a signed number or a dash.
_FORMULA = r"^\s*[-+=@]"
_HARMLESS = r"^\s*([-+][$€£¥]?[\d.,'’ \x{a0}\x{202f}]*([eE][-+]?\d+)?\s*[%$€£¥]?|-+)\s*$"
_PIECE_ROWS = 30_000  # are spelled at once, which makes the cost of each call slight

Part = list[pa.Array]  # some rows of each column


def write(path: Path, file: File, added: Mapping[str, Array], *, beside_rows: bool) -> None:
    """Write the `added` columns in the style of `file`: after its own, or else alone."""
    arrays = (pa.array(values, from_pandas=True) for values in added.values())
    new = [array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array for array in arrays]
    header = [*(file.sheet.header.values() if beside_rows else ()), *added]
    types = _stored_types(file) if beside_rows and file.sheet.layout and is_parquet(path) else {}
    parts = _beside(file, types, new) if beside_rows else [new]
    if is_parquet(path):
        _write_parquet(path, header, parts, file.sheet.cells().schema.metadata if beside_rows else None)
        return
    file_name = path.name.lower()
    separator = "\t" if file_name.endswith((".tsv", ".tsv.gz")) else ";" if file.sheet.separator == ";" else ","
    with pa.output_stream(path, "gzip" if file_name.endswith(".gz") else None) as out:
        # The header goes out as a row, so that its cells get the same care.
        out.write(_lines([pa.array([name]) for name in header], separator, "."))
        for part in parts:
            pieces = [[each[rows] for each in part] for rows in blocks(len(part[0]), _PIECE_ROWS)]
            out.writelines(in_threads(lambda piece: _lines(piece, separator, file.parser.decimal), pieces))


def _beside(file: File, types: Mapping[str, pa.DataType], new: Part) -> Iterator[Part]:
    """The file's cells as they were written, or as they were understood if they have `types`, and then the new."""
    for rows in parts_of(file.sheet):
        cells = file.sheet.cells(rows)
        typed = {
            file.parser.positions[name]: _as_type(found, types[name]) for name, found in file.parser.parse(rows, types)
        }
        own = [typed[at] if at in typed else cells[at].combine_chunks() for at in file.sheet.header]
        yield own + [each[rows] for each in new]


def _as_type(found: pd.Series | Column, kind: pa.DataType) -> pa.Array:
    if isinstance(found, Column) or found.isna().all():  # a part with nothing in it has no kind of its own
        return pa.nulls(len(found.values), kind)
    return pa.array(found, from_pandas=True).cast(kind)


def _stored_types(file: File) -> dict[str, pa.DataType]:
    """Parquet's type for a text file's numbers, booleans and dates. Numbers too long for a float stay text."""
    kinds = [column.kind for column in file.table.columns.values()]

    def traits(part: Table) -> list[tuple[Any, ...]]:
        seen = [(column, np.abs(column.values[~column.missing])) for column in part.columns.values()]
        return [
            (column.kind == kind or not len(size), (size < EXACT).all(), (size == np.round(size)).all())
            for (column, size), kind in zip(seen, kinds, strict=True)
        ]

    types, everywhere = {}, np.all(file.table.map(traits), axis=0)
    for name, kind, (steady, fits, whole) in zip(file.parser.positions, kinds, everywhere, strict=True):
        moment = pa.timestamp("ns" if name in file.parser.has_nanoseconds else "us")
        forms = {"date": moment, "flag": pa.bool_(), "number": pa.int64() if whole else pa.float64()}
        if kind in forms and steady and fits:
            types[name] = forms[kind]
    return types


def _write_parquet(path: Path, header: Sequence[str], parts: Iterable[Part], metadata: Any) -> None:
    from pyarrow.parquet import ParquetWriter

    names: dict[str, None] = {}  # other programs cannot read a name that is blank or repeated
    for at, name in enumerate(header):
        names[f"{name or 'Unnamed'}: {at}" if not name or name in names else name] = None
    tables = (pa.Table.from_arrays(part, list(names), metadata=metadata) for part in parts)
    first = next(tables)
    with pa.OSFile(str(path), "wb") as out, ParquetWriter(out, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _lines(part: Part, separator: str, decimal: str) -> pa.Buffer:
    """Arrow's own writer would quote every cell, and so change how the file looks."""
    cells = [_spelled(each, separator, decimal) for each in part]
    lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
    ended = pa.concat_arrays([lines, pa.array([""])])
    return pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "\n")[0].as_buffer()


def _spelled(cells: pa.Array, separator: str, decimal: str) -> pa.Array:
    if pa.types.is_floating(cells.type) and decimal == ".":
        return cells.cast(pa.string())
    return cells if _are_plain(cells) else _quoted(_text(cells, decimal), separator)


def _are_plain(cells: pa.Array) -> bool:
    """Whether they are text, and all bare numbers. Those need no care, and a cast is far faster than a pattern."""
    values = as_floats(cells) if pa.types.is_string(cells.type) else None
    return values is not None and np.isfinite(values).sum() + cells.null_count == len(cells)


def _quoted(cells: pa.Array, separator: str) -> pa.Array:
    if not pc.any(needs := pc.match_substring_regex(cells, f'["\r\n{separator}]')).as_py():
        return cells
    return pc.if_else(needs, pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', ""), cells)


def _text(cells: pa.Array, decimal: str) -> pa.Array:
    """A duration becomes its days, as it is read. Text gets an apostrophe if it would be taken for a formula."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _text(cells.dictionary_decode(), decimal)
    if pa.types.is_duration(kind):
        return _text(pa.array(cells.to_pandas() / pd.Timedelta(days=1)), decimal)
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return pc.replace_substring(cells.cast(pa.string()), ".", decimal)
    if pa.types.is_temporal(kind):
        return pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+(Z|[-+]\d+)?$", r"\1")
    if not (pa.types.is_primitive(kind) or pa.types.is_string(kind) or pa.types.is_large_string(kind)):
        cells = pa.array([None if each is None else str(each) for each in cells.to_pylist()], pa.string())
    cells = cells.cast(pa.string())
    runs = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _HARMLESS))
    return pc.if_else(runs, pc.binary_join_element_wise("'", cells, ""), cells) if pc.any(runs).as_py() else cells
