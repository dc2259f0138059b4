"""Which format a file has, by the end of its name."""

import gzip
import shutil
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ratiokit._core import InputError
from ratiokit._files.hints import Hints
from .labelled import LABELLED, open_labelled
from .parquet import is_parquet, open_parquet
from .sheet_xml import unsaved_formulas
from .source import Source, unless_damaged
from .text import bounded_lines, open_lines
from .workbooks import WORKBOOKS, sheet_lines

_KNOWN = (
    "The formats that are read are .csv, .tsv and .jsonl, also as .gz, "
    "and .parquet, .xlsx, .xls, .ods, .sav, .dta, .xpt and .sas7bdat."
)
_JSON_LINES = (".jsonl", ".ndjson")
_STANDARD_INPUT = Path("-")
# Any ending but these and the known ones is taken for text, as .txt, .dat and .tab are.
_FOREIGN = {".json", ".xml", ".html", ".htm", ".pdf", ".docx", ".numbers", ".zip", ".7z", ".bz2"}
_FOREIGN |= {".xz", ".zst", ".tar", ".rds", ".rdata", ".rda", ".por", ".mat", ".npy", ".npz"}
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


def open_file(path: Path, hints: Hints, scratch: Path) -> Source:
    """`scratch` is a folder for copies."""
    hints.check()
    if path == _STANDARD_INPUT:
        with (copy := scratch / "input").open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        return _open_text(Path("standard input"), copy, hints, scratch)
    if path.is_dir():
        return open_parquet(path)
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    path.open("rb").close()  # or a library would call a file damaged that is only forbidden
    ending = path.suffix.lower()
    inner = Path(path.stem).suffix.lower() if ending == ".gz" else ending
    if inner in _JSON_LINES:
        return _open_json_lines(path, ending == ".gz")
    if inner in _FOREIGN:
        raise InputError(f"{path} has an unknown format. {_KNOWN}")
    if is_parquet(path):
        return open_parquet(path)
    if ending in LABELLED:
        return open_labelled(path, hints)
    if ending in WORKBOOKS:
        name, lines = sheet_lines(path, hints)
        return replace(open_lines(path, lines, hints, scratch, sheet=name), cautions=unsaved_formulas(path, name))
    return _open_text(path, path, hints, scratch)


def _open_json_lines(path: Path, is_zipped: bool) -> Source:
    from pyarrow.json import read_json

    with (
        unless_damaged(path, "JSON Lines file", pa.ArrowException, OSError),
        pa.input_stream(path, "gzip" if is_zipped else None) as file,
    ):
        return replace(Source.of_table(path, read_json(file)), has_written_strings=True)


def _open_text(path: Path, stored: Path, hints: Hints, scratch: Path) -> Source:
    """The text lies at `stored`, and messages call it `path`."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with unless_damaged(path, "gzip file", gzip.BadGzipFile, EOFError, zlib.error):
        with opener(stored, "rb") as raw:
            start = raw.read(_SIGNATURE_BYTES)
        for signature, form in _SIGNATURES.items():
            if start.startswith(signature):
                raise InputError(f"{path} is not text, but {form}. Give its name the right ending. {_KNOWN}")
        try:
            lines = opener(stored, "rt", encoding=hints.encoding or "utf-8")
        except LookupError:
            raise InputError(f"{path} cannot be read: {hints.encoding!r} is an unknown encoding.") from None
        try:
            with lines:
                return open_lines(path, bounded_lines(lines, path), hints, scratch)
        except UnicodeError:
            raise InputError(
                f"{path} cannot be read: its text is in another encoding, or its format is unknown. "
                "Pass encoding=, such as cp1252 or utf-16, or save it as UTF-8.",
                option="encoding",
            ) from None
