"""A file's cells as they were written, kept on disk in Arrow's format."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ratiokit._core import InputError
from .formats import Layout, Source, open_file
from .hints import Hints

_STORE = "cells.arrows"


class Scratch:
    """A temporary folder that lasts as long as this object does."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="ratiokit-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True)
class Sheet:
    """`header` has the file's name for each column, by position, and `cautions` a warning or a refusal for some."""

    path: Path
    header: dict[int, str]
    layout: Layout | None  # None where the format has types
    cautions: Mapping[int, str | InputError]
    n_rows: int
    scratch: Scratch
    has_written_strings: bool

    @classmethod
    def of(cls, source: Source, scratch: Scratch) -> "Sheet":
        if (first := next(filter(len, source.batches), None)) is None:
            raise InputError(f"{source.path} has a header, but no rows.")
        # A separator at the start or the end of every line makes no column.
        empty = {at for at, name in enumerate(source.header) if source.layout and not name.strip()}
        n_rows = 0
        with (
            pa.OSFile(str(scratch.path / _STORE), "wb") as file,
            pa.ipc.new_stream(file, first.schema) as out,
        ):
            for batch in chain([first], source.batches):
                out.write_batch(batch)
                n_rows += len(batch)
                empty = {at for at in empty if not pc.any(pc.match_substring_regex(batch[at], "[^ -]")).as_py()}
        header = {at: name for at, name in enumerate(source.header) if at not in empty}
        return cls(source.path, header, source.layout, source.cautions, n_rows, scratch, source.has_written_strings)

    @property
    def separator(self) -> str | None:
        return self.layout.separator if self.layout else None

    def cells(self, rows: slice = slice(None)) -> pa.Table:
        """A view of some rows. It takes memory only for the cells that are looked at, and only while it is held."""
        with pa.memory_map(str(self.scratch.path / _STORE)) as file:
            return pa.ipc.open_stream(file).read_all()[rows]


def load_sheets(
    paths: Sequence[Path], each: Sequence[Hints], check: Callable[[list[Source]], object] | None = None
) -> list[Sheet]:
    """`check` may refuse the files when only their first rows have been read."""
    scratches = [Scratch() for _ in paths]
    sources = list(map(open_file, paths, each, (scratch.path for scratch in scratches)))
    _check_honoured(sources, each)
    if check:
        check(sources)
    return list(map(Sheet.of, sources, scratches))


def _check_honoured(sources: Sequence[Source], each: Sequence[Hints]) -> None:
    """An option is for those of the files to which it can apply, and there must be one."""
    for option in ("sheet", "header_rows", "footnotes"):
        given = [source for source, hints in zip(sources, each, strict=True) if getattr(hints, option)]
        if given and not any(source.layout and (option != "sheet" or source.layout.sheet) for source in given):
            needed = "workbook" if option == "sheet" else "text file or a workbook"
            raise InputError(f"{option}= is for a {needed}, which {given[0].path} is not.")
