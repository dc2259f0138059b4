"""Lines of separated cells, split by DuckDB."""

import csv
import glob
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice, tee
from pathlib import Path
from typing import Any

import pyarrow as pa

from ratiokit._core import InputError
from ratiokit._core.parallel import thread_budget
from ratiokit._files.hints import Hints
from .layout import Layout
from .source import Source, batch_rows

_LONGEST_LINE = 2_000_000  # DuckDB's limit, in bytes
_MEMORY_MB, _COLUMN_MB = 200, 0.2  # without a limit DuckDB keeps what it has read; each column has buffers of its own
_MAX_THREADS, _AHEAD_MB = 2, 30  # the threads split at once only if they may get so far ahead of their reader
_COPIED_LINES = 500  # at once, which is twice as fast as one by one
_NO_TABLE = "its lines do not form a table. Look for an unclosed quote, or pass skip=."
_FAULTS = {
    "MISSING COLUMNS": "fewer cells than the header",
    "TOO MANY COLUMNS": "more cells than the header",
    "UNQUOTED VALUE": "an unclosed quote",
    "LINE SIZE OVER MAXIMUM": "over 2 MB of text",
}


def open_lines(path: Path, lines: Iterable[str], hints: Hints, scratch: Path, sheet: str | None = None) -> Source:
    """The table in the lines of a text file, or of a workbook's `sheet`."""
    ahead, lines = tee(lines)
    body, usual_limit = scratch / "body.csv", csv.field_size_limit(_LONGEST_LINE)
    try:
        layout = Layout.of(ahead, hints, path, sheet)
        del ahead  # or every line would be kept for it
        # DuckDB lacks Windows' code pages, and wants one kind of line end.
        with body.open("w", encoding="utf-8") as copy:
            rest = islice(lines, layout.body_start, None)
            while text := "".join(islice(rest, _COPIED_LINES)):
                copy.write(text)
        layout.cut_footer(body, path)
    except csv.Error:
        raise InputError(f"{path} cannot be read: {_NO_TABLE}", option="skip") from None
    finally:
        csv.field_size_limit(usual_limit)
    return Source(path, layout.header, _batches(body, layout, path), partial(_peek, layout), layout)


def _peek(layout: Layout) -> list[pa.Array]:
    rows = [row for row in layout.first_rows if any(row)]
    return [
        pa.array([row[at] or None for row in rows if at < len(row)], pa.string()) for at in range(len(layout.header))
    ]


def _batches(body: Path, layout: Layout, path: Path) -> Iterator[pa.RecordBatch]:
    """Only blank lines may fail to fit the header."""
    import duckdb

    width, n_threads = len(layout.header), min(thread_budget(), _MAX_THREADS)
    filler = " -" if width > 1 else " "  # a row of dashes is a rule, not a record
    limits: dict[str, Any] = {
        "threads": n_threads,
        "memory_limit": f"{n_threads * (_MEMORY_MB + _COLUMN_MB * width)}MB",
        "temp_directory": str(body.parent),
    }
    with duckdb.connect(config={"autoinstall_known_extensions": False, **limits}) as database:
        database.execute(f"SET enable_progress_bar = false; SET streaming_buffer_size = '{_AHEAD_MB}MB'")
        try:
            rows = database.read_csv(
                glob.escape(str(body)),  # DuckDB reads * ? and [ as patterns
                sep=layout.separator,
                columns={f"c{at}": "VARCHAR" for at in range(width)},
                header=False,
                auto_detect=False,
                escapechar='"',
                store_rejects=True,
                hive_partitioning=False,
            )
            # The first cell settles most rows, far sooner than all together do.
            is_record = f"regexp_matches(c0, '[^{filler}]') OR trim(concat(*COLUMNS(*)), '{filler}') <> ''"
            yield from rows.filter(is_record).to_arrow_reader(batch_rows(width))
        except (duckdb.Error, OSError) as error:  # through Arrow, DuckDB's errors come as OSError
            if "CSV" not in str(error):
                raise RuntimeError(f"DuckDB failed on {path}.") from error
            raise InputError(f"{path} cannot be read: {_NO_TABLE}", option="skip") from None
        query = r"FROM reject_errors SELECT line, error_type WHERE csv_line ~ '(?s).*\S.*' ORDER BY line LIMIT 1"
        for line, fault in database.sql(query).fetchall():
            raise InputError(
                f"{path} cannot be read: line {layout.body_start + line:,} has {_FAULTS.get(fault, 'a stray quote')}. "
                "Mend or remove it. If the header was mistaken, pass skip=.",
                option="skip",
            )
    body.unlink()
