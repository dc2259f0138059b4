"""A file's cells as they were written, held in DuckDB."""

import csv
import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

import duckdb

from .options import Reading

_HEAD_LINES = 200
# DuckDB keeps the rest on disk. Each of its threads needs a good part of this.
_MEMORY = "400MB"
_ENCODING = "its text is in another encoding. Pass --encoding, such as cp1252 or utf-16, or save it as UTF-8."
_FAULTS = {
    "MISSING COLUMNS": "fewer cells than the header",
    "TOO MANY COLUMNS": "more cells than the header",
    "UNQUOTED VALUE": "an unclosed quote",
    "LINE SIZE OVER MAXIMUM": "over 2 MB of text",
}


@dataclass(frozen=True)
class Sheet:
    """The table `cells` of `database`, whose columns c0, c1, … have the `header`'s names.

    Users' names and paths never become part of a query's text unquoted.
    """

    path: Path
    database: duckdb.DuckDBPyConnection
    header: list[str]
    separator: str | None  # None for Parquet
    scratch: tempfile.TemporaryDirectory[str]  # for what does not fit in memory; it goes when the sheet does

    @classmethod
    def open(cls, path: Path, reading: Reading) -> "Sheet":
        if not path.is_file():
            raise ValueError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}.")
        if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
            raise ValueError(f"{path} is a workbook. Save its sheet as CSV first.")
        scratch = tempfile.TemporaryDirectory(prefix="ratiokit-")
        settings: dict[str, Any] = {
            "memory_limit": _MEMORY,
            "temp_directory": scratch.name,
            "threads": min(os.cpu_count() or 1, 2),
        }
        database = duckdb.connect(config={"autoinstall_known_extensions": False, **settings})
        database.execute("SET enable_progress_bar = false")
        try:
            if is_parquet(path):
                return cls(path, database, _load_parquet(database, path), None, scratch)
            with _as_utf8(path, reading.encoding) as text:
                separator, header, above = _layout(text, reading.skip)
                _load_text(database, text, separator, len(header), above)
            return cls(path, database, header, separator, scratch)
        except (duckdb.Error, csv.Error, ValueError, LookupError) as error:
            raise ValueError(f"{path} cannot be read: {_cause(error)}") from None

    def __len__(self) -> int:
        return self.database.sql("SELECT count(*) FROM cells").fetchall()[0][0]

    @staticmethod
    def between(rows: slice) -> str:
        """SQL for some consecutive rows of `cells`."""
        return f"cells WHERE rowid >= {rows.start} AND rowid < {rows.stop}"


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _location(path: Path) -> str:
    return glob.escape(str(path.resolve()))  # DuckDB reads * ? and [ as patterns


def _load_parquet(database: duckdb.DuckDBPyConnection, path: Path) -> list[str]:
    """Fill the table `cells`, and return the file's column names."""
    source, values = "read_parquet(?, hive_partitioning = false)", [_location(path)]
    names = [row[0] for row in database.execute(f"DESCRIBE FROM {source}", values).fetchall()]
    aliases = ", ".join(f"c{at}" for at in range(len(names)))
    database.execute(f"CREATE TABLE cells AS FROM {source} AS file({aliases})", values)
    return names


@contextmanager
def _as_utf8(path: Path, encoding: str) -> Iterator[Path]:
    """The file, or a recoded copy: DuckDB itself lacks Windows' code pages."""
    if encoding == "utf-8":
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.csv")
        with path.open(encoding=encoding) as old, copy.open("w", encoding="utf-8") as new:
            shutil.copyfileobj(old, new)
        yield copy


def _layout(path: Path, skip: int | None) -> tuple[str, list[str], int]:
    """The separator on which most of the first lines agree, the header, and the number of lines above it.

    DuckDB's sniffer will not do: to get lines of equal length it drops those above, which can be the
    header of a file with decimal commas, or all the rows above one with an extra cell.
    """
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(islice(islice(file, skip or 0, None), _HEAD_LINES))
    splits = {mark: list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in "\t;|,"}
    votes = {mark: _agreement(rows) for mark, rows in splits.items()}
    separator = max(votes, key=votes.__getitem__) if any(votes.values()) else ","
    rows = splits[separator]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise ValueError("it is empty.")
    # A title fills fewer cells than the header, which may itself leave one blank above row numbers.
    is_first = skip is not None or (rows[0][:1] == [""] and filled[0] == len(rows[0]) - 1)
    enough = 1 if is_first else min(max(filled), mode(len(row) for row in rows if row)) // 2 + 1
    at = next(at for at, count in enumerate(filled) if count >= enough)
    if skip is None and all(re.fullmatch(r"[-+]?[\d.,]*\s*", cell) for cell in rows[at]):
        raise ValueError(
            f"it seems to have no header, as it starts with {rows[at][0]!r}. Add one, or pass --skip 0."
        )
    return separator, rows[at], (skip or 0) + at


def _agreement(rows: list[list[str]]) -> int:
    """The number of rows that have the commonest number of cells, or 0 if that is a single cell."""
    widths = [len(row) for row in rows if row] or [1]
    return widths.count(mode(widths)) * (mode(widths) > 1)


def _load_text(
    database: duckdb.DuckDBPyConnection, path: Path, separator: str, width: int, above: int
) -> None:
    """Fill the table `cells` with the rows below the header. Only blank lines may fail to fit it."""
    names = [f"c{at}" for at in range(width)]
    filler = " -" if width > 1 else " "  # a row of dashes is a rule, not a record
    filled = " OR ".join(f"trim({name}, '{filler}') <> ''" for name in names)
    database.execute(
        f"""CREATE TABLE cells AS FROM read_csv(?, delim = ?, columns = ?, skip = ?, header = true,
            auto_detect = false, escape = '"', store_rejects = true, hive_partitioning = false) WHERE {filled}""",
        [_location(path), separator, dict.fromkeys(names, "VARCHAR"), above],
    )
    query = r"FROM reject_errors SELECT line, error_type WHERE csv_line ~ '(?s).*\S.*' ORDER BY line LIMIT 1"
    for line, fault in database.sql(query).fetchall():
        raise ValueError(
            _ENCODING
            if fault == "INVALID ENCODING"
            else f"line {line:,} has {_FAULTS.get(fault, 'a stray quote or line end')}. "
            "Mend or remove it. If the header was mistaken, pass --skip."
        )


def _cause(error: Exception) -> str:
    """A library's error in the user's terms."""
    if isinstance(error, UnicodeError):
        return _ENCODING
    if isinstance(error, csv.Error) or (isinstance(error, duckdb.Error) and "CSV" in str(error)):
        return "its lines do not form a table. Look for an unclosed quote or mixed line ends, or pass --skip."
    return str(error).partition("\n")[0]
