"""The files that a command makes: checked before the work, and written all or none."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ratiokit._core import InputError

_TABLES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".parquet", ".pq")


def check_destinations(
    output: Path | None, report: Path | None, inputs: Sequence[Path], *, is_table: bool = True
) -> None:
    """Refuse a destination that cannot or must not be written. The `output` is a table, unless it is a monitor."""
    taken = list(inputs)
    for flag, path in (("--output", output), ("--report", report)):
        if path is None:
            continue
        if any(_are_one(path, other) for other in taken):
            raise InputError(f"{flag} {path} would overwrite another file of this command. Choose a new name.")
        real = _real(path)
        # What is still a link when all have been followed is a loop.
        if not real.parent.is_dir() or real.is_symlink() or (real.exists() and not real.is_file()):
            raise InputError(f"{flag} {path} must be a file in a folder that exists.")
        if not all(os.access(each, os.W_OK) for each in (real.parent, real) if each.exists()):
            raise InputError(f"{flag} {path} cannot be written: it or its folder is read-only.")
        taken.append(path)
    if output and is_table and not output.name.lower().endswith(_TABLES):
        raise InputError(f"--output {output} must end in .csv, .tsv or .parquet, or in .csv.gz or .tsv.gz.")


@contextmanager
def written(writers: Mapping[Path, Callable[[Path], object]]) -> Iterator[None]:
    """Write each file beside its destination, and move them into place when all are complete.

    If a move fails, or the block that follows does, the earlier files are put back.
    """
    with ExitStack() as cleanup, ExitStack() as undo:
        drafts = {}
        for path, write in writers.items():
            with _naming(path):
                folder = cleanup.enter_context(tempfile.TemporaryDirectory(".part", ".", _real(path).parent))
                drafts[path] = Path(folder, f"new{''.join(path.suffixes[-2:])}")
                write(drafts[path])
        for path, draft in drafts.items():
            with _naming(path):
                _replace(_real(path), draft, undo)
        yield
        undo.pop_all()


def _replace(path: Path, draft: Path, undo: ExitStack) -> None:
    earlier = draft.with_name("earlier")
    if path.exists():
        try:
            earlier.hardlink_to(path)
        except OSError:  # some file systems have no links
            shutil.copy2(path, earlier)
        # Who may read the file stays as it was. Windows has no groups, and only a member may give a file to one.
        with suppress(AttributeError, OSError):
            os.chown(draft, -1, path.stat().st_gid)
        shutil.copymode(path, draft)

    @undo.callback
    def put_back() -> None:
        if draft.exists():  # it was never moved
            return
        if earlier.exists():
            earlier.replace(path)
        else:
            path.unlink()

    draft.replace(path)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}") from None


def _are_one(path: Path, other: Path) -> bool:
    """Two names may be links to one file, or differ only in a case that the file system ignores."""
    return path.samefile(other) if path.exists() and other.exists() else _real(path) == _real(other)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop, in some versions of Python
