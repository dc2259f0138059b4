"""Lines of separated cells, split by DuckDB."""

import csv
import glob
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from io import StringIO
from itertools import chain, islice, tee
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from ratiokit._core import InputError
from ratiokit._core.parallel import thread_budget
from ratiokit._files.hints import Hints
from .layout import Layout
from .source import Source, batch_rows

_LONGEST_LINE = 2_000_000  # DuckDB's limit, in bytes
_MEMORY_MB, _COLUMN_MB = 200, 0.2  # without a limit DuckDB keeps what it has read; each column has buffers of its own
_MAX_THREADS, _AHEAD_MB = 2, 30  # the threads split at once only if they may get so far ahead of their reader
_BLOCK = 2**16  # characters that are read at once, since a step of Python for each line would double the copy's time
_COPIED_LINES = 500  # at once, which is twice as fast as one by one
_NO_TABLE = "its lines do not form a table. Look for an unclosed quote, or pass skip=."
_FAULTS = {
    "MISSING COLUMNS": "fewer cells than the header",
    "TOO MANY COLUMNS": "more cells than the header",
    "UNQUOTED VALUE": "an unclosed quote",
    "LINE SIZE OVER MAXIMUM": "over 2 MB of text",
}


def bounded_lines(file: IO[str], path: Path) -> Iterator[str]:
    """A line past the limit is refused before the rest of it is read."""

    def blocks() -> Iterator[list[str]]:
        count = 0
        while text := file.read(_BLOCK):
            lines = StringIO(text + file.readline(_LONGEST_LINE + 1)).readlines()
            count += len(lines)
            if len(lines[-1]) > _LONGEST_LINE:  # the others lie within the block
                raise _faulty_line(path, count, _FAULTS["LINE SIZE OVER MAXIMUM"])
            yield lines

    return chain.from_iterable(blocks())


def open_lines(path: Path, lines: Iterable[str], hints: Hints, scratch: Path, sheet: str | None = None) -> Source:
    """The table in the lines of a text file, or of a workbook's `sheet`."""
    ahead, lines = tee(lines)
    body, usual_limit = scratch / "body.csv", csv.field_size_limit(_LONGEST_LINE)
    try:
        layout = Layout.of(ahead, hints, path, sheet)
        del ahead  # or every line would be kept for it
        # DuckDB lacks Windows' code pages, and wants one kind of line end.
        with body.open("w", encoding="utf-8") as copy:
            rest, has_quotes = islice(lines, layout.body_start, None), False
            while text := "".join(islice(rest, _COPIED_LINES)):
                copy.write(text)
                has_quotes |= '"' in text
        layout.cut_footer(body, path)
    except csv.Error:
        raise InputError(f"{path} cannot be read: {_NO_TABLE}", option="skip") from None
    finally:
        csv.field_size_limit(usual_limit)
    batches = _batches(body, layout, path)
    if has_quotes and not sheet and len(layout.header) > 1:
        batches = (_unless_swallowed(batch, layout, path) for batch in batches)
    return Source(path, layout.header, batches, partial(_peek, layout), layout)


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
            above = layout.body_start + _count_lines(body, layout.separator, line - 1)
            raise _faulty_line(path, above + 1, _FAULTS.get(fault, "a stray quote"))
    body.unlink()


def _count_lines(body: Path, separator: str, n_records: int) -> int:
    """The lines of the first records. DuckDB counts records, and a quoted cell may have several lines."""
    with body.open(encoding="utf-8", newline="") as file, suppress(csv.Error):
        reader = csv.reader(file, delimiter=separator)
        deque(islice(reader, n_records), 0)
        return reader.line_num
    return n_records


def _faulty_line(path: Path, number: int, fault: str) -> InputError:
    return InputError(
        f"{path} cannot be read: line {number:,} has {fault}. Mend or remove it. If the header was mistaken, "
        "pass skip=.",
        option="skip",
    )


def _unless_swallowed(batch: pa.RecordBatch, layout: Layout, path: Path) -> pa.RecordBatch:
    """Refuse a cell that holds whole records: it has a record's number of separators for each of its line ends."""
    # In prose a space follows a comma, and one line end may have the right number of them by chance.
    is_tab = layout.separator == "\t"
    separator, fewest = ("\t", 1) if is_tab else (re.escape(layout.separator) + r"\S", 2)
    for cells in batch.columns:
        long = cells.filter(pc.greater_equal(pc.count_substring(cells, "\n"), fewest))
        needed = pc.multiply(pc.count_substring(long, "\n"), batch.num_columns - 1)
        is_records = pc.equal(pc.count_substring(long, layout.separator), needed)
        for cell in long.filter(is_records).to_pylist():
            if re.search(separator, cell):
                raise InputError(
                    f"{path} cannot be read: a stray quote before {cell.splitlines()[0]!r:.60} "
                    "runs on over the rows below it. Remove it, or put that whole cell in quotes."
                )
    return batch
