"""Which format a file has, by the end of its name."""

import gzip
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa

from ratiokit._core import InputError
from ratiokit._files.hints import Hints
from .labelled import LABELLED, open_labelled
from .layout import PEEKED_ROWS
from .source import Source, batch_rows, unless_damaged
from .text import open_lines
from .workbooks import WORKBOOKS, sheet_lines

_KNOWN = "The formats that are read are .csv, .tsv, .csv.gz, .tsv.gz, .parquet, .xlsx, .xls, .ods, .sav and .dta."
# Any ending but these and the known ones is taken for text, as .txt, .dat and .tab are.
_FOREIGN = {".json", ".jsonl", ".ndjson", ".xml", ".html", ".htm", ".pdf", ".docx", ".numbers", ".zip", ".7z", ".bz2"}
_FOREIGN |= {".xz", ".zst", ".tar", ".rds", ".rdata", ".rda", ".sas7bdat", ".xpt", ".por", ".mat", ".npy", ".npz"}
_FOREIGN |= {".pkl", ".pickle", ".feather", ".arrow", ".orc", ".avro", ".h5", ".db", ".sqlite", ".duckdb"}
# How some files start, to say what one is when its name misleads.
_SIGNATURES = {
    b"PK\x03\x04": "a ZIP archive or a workbook",
    b"\xd0\xcf\x11\xe0": "an old or encrypted workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1\x15": "a Parquet file",
    b"$FL2@": "an SPSS file",
    b"<stata_dta>": "a Stata file",
    b"%PDF-": "a PDF",
}
_SIGNATURE_BYTES = max(map(len, _SIGNATURES))


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def open_file(path: Path, hints: Hints, scratch: Path) -> Source:
    """`scratch` is a folder for copies."""
    hints.check()
    if not path.is_file():
        raise InputError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}.")
    path.open("rb").close()  # or a library would call a file damaged that is only forbidden
    ending = path.suffix.lower()
    if ending in _FOREIGN or (ending == ".gz" and Path(path.stem).suffix.lower() in _FOREIGN):
        raise InputError(f"{path} has an unknown format. {_KNOWN}")
    if is_parquet(path):
        return _open_parquet(path)
    if ending in LABELLED:
        return open_labelled(path, hints)
    if ending in WORKBOOKS:
        name, lines = sheet_lines(path, hints)
        return open_lines(path, lines, hints, scratch, sheet=name)
    return _open_text(path, hints, scratch)


def _open_parquet(path: Path) -> Source:
    from pyarrow.parquet import ParquetFile

    def batches(size: int) -> Iterator[pa.RecordBatch]:
        with reading(), ParquetFile(path, pre_buffer=False) as file:
            yield from file.iter_batches(size)

    def peek() -> list[pa.Array]:
        return pa.Table.from_batches(islice(batches(PEEKED_ROWS), 1), schema).columns

    reading = partial(unless_damaged, path, "Parquet file", pa.ArrowException, OSError)
    with reading(), ParquetFile(path) as file:
        schema = file.schema_arrow
    return Source(path, schema.names, batches(batch_rows(len(schema))), peek)


def _open_text(path: Path, hints: Hints, scratch: Path) -> Source:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with unless_damaged(path, "gzip file", gzip.BadGzipFile, EOFError, zlib.error):
        with opener(path, "rb") as raw:
            start = raw.read(_SIGNATURE_BYTES)
        for signature, form in _SIGNATURES.items():
            if start.startswith(signature):
                raise InputError(f"{path} is not text, but {form}. Give its name the right ending. {_KNOWN}")
        try:
            lines = opener(path, "rt", encoding=hints.encoding or "utf-8")
        except LookupError:
            raise InputError(f"{path} cannot be read: {hints.encoding!r} is an unknown encoding.") from None
        try:
            with lines:
                return open_lines(path, lines, hints, scratch)
        except UnicodeError:
            raise InputError(
                f"{path} cannot be read: its text is in another encoding, or its format is unknown. "
                "Pass encoding=, such as cp1252 or utf-16, or save it as UTF-8.",
                option="encoding",
            ) from None
