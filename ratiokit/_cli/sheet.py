"""A file's cells as they were written, held in DuckDB."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path

import duckdb

from .options import Reading

_HEADER_SEARCH = 30


@dataclass(frozen=True)
class Sheet:
    """The table `cells` of `database`, whose columns c0, c1, … have the `header`'s names.

    Users' names and paths never become part of a query's text unquoted.
    """

    path: Path
    database: duckdb.DuckDBPyConnection
    header: list[str]
    separator: str | None  # None for Parquet

    @classmethod
    def open(cls, path: Path, reading: Reading) -> "Sheet":
        if not path.is_file():
            raise ValueError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}.")
        if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
            raise ValueError(f"{path} is a workbook. Save its sheet as CSV first.")
        database = duckdb.connect(config={"autoinstall_known_extensions": False})
        database.execute("SET enable_progress_bar = false")
        location = glob.escape(str(path.resolve()))  # DuckDB reads * ? and [ as patterns
        try:
            if is_parquet(path):
                header = _load(database, "read_parquet(?, hive_partitioning = false)", [location])
                return cls(path, database, header, None)
            return cls(path, database, *_load_text(database, path, location, reading))
        except duckdb.Error as error:
            raise ValueError(f"{path} cannot be read: {_cause(error)}") from None

    def __len__(self) -> int:
        return self.database.sql("SELECT count(*) FROM cells").fetchall()[0][0]


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def _load(database: duckdb.DuckDBPyConnection, source: str, values: list[object]) -> list[str]:
    """Fill the table `cells`, and return the names that the source gave its columns."""
    names = [row[0] for row in database.execute(f"DESCRIBE FROM {source}", values).fetchall()]
    aliases = ", ".join(f"c{at}" for at in range(len(names)))
    database.execute(f"CREATE TABLE cells AS FROM {source} AS file({aliases})", values)
    return names


def _load_text(
    database: duckdb.DuckDBPyConnection, path: Path, location: str, reading: Reading
) -> tuple[list[str], str]:
    options = (
        "?, all_varchar = true, header = false, sample_size = -1, comment = '', quote = '\"', encoding = ?"
    )
    options += "" if reading.skip is None else f", skip = {int(reading.skip)}"
    values: list[object] = [location, reading.encoding]
    separator = database.execute(f"SELECT Delimiter FROM sniff_csv({options})", values).fetchall()[0][0]
    width = len(_load(database, f"read_csv({options}, hive_partitioning = false)", values))
    blank = " AND ".join(f"coalesce(trim(c{at}), '') = ''" for at in range(width))
    database.execute(f"DELETE FROM cells WHERE {blank}")

    top = database.sql(f"SELECT rowid, * FROM cells LIMIT {_HEADER_SEARCH}").fetchall()
    if not top:
        raise ValueError(f"{path} is empty.")
    filled = [sum(bool(cell and cell.strip()) for cell in row[1:]) for row in top]
    # A title fills fewer cells than the header, which may itself leave one blank above row numbers.
    is_first = reading.skip is not None or (not top[0][1] and filled[0] == width - 1)
    enough = 1 if is_first else max(filled) // 2 + 1
    rowid, *cells = next(row for row, count in zip(top, filled, strict=True) if count >= enough)
    database.execute("DELETE FROM cells WHERE rowid <= ?", [rowid])
    header = [cell or "" for cell in cells]

    if width == 1 and re.search("[,;\t]", header[0]):
        raise ValueError(
            f"{path} has lines with unequal numbers of cells. Mend or remove them, or pass --skip."
        )
    if reading.skip is None and all(re.fullmatch(r"\s*[-+]?[\d.,]*\s*", cell) for cell in header):
        raise ValueError(
            f"{path} seems to have no header: it starts with {header[0]!r}. Add one, or pass --skip 0."
        )
    return header, separator


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _cause(error: duckdb.Error) -> str:
    text = str(error)
    if "unicode" in text.lower() or "encod" in text.splitlines()[0].lower():
        return "its text is in another encoding. Pass --encoding latin-1 or utf-16, or save it as UTF-8."
    if "sniffing" in text:
        return (
            "its lines do not form a table. Look for an unclosed quote, lines with extra cells or mixed "
            "line ends, or pass --skip or --encoding."
        )
    return " ".join(text.splitlines()[:3])
