"""What every format gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from ratiokit._core import InputError
from .layout import Layout

_BATCH_CELLS, _BATCH_ROWS = 1_000_000, 500  # few cells wait in memory, but each column of a batch has a fixed cost


@dataclass(frozen=True)
class Source:
    """A file whose `batches` are yet to be read. `peek` gives a few cells of each column, far sooner.

    With a `layout` every cell is text, and otherwise the columns have types. `cautions` has a warning or a
    refusal for some columns, by position.
    """

    path: Path
    header: list[str]
    batches: Iterator[pa.RecordBatch]
    peek: Callable[[], Sequence[pa.Array]]
    layout: Layout | None = None
    cautions: Mapping[int, str | InputError] = field(default_factory=dict)
    has_written_strings: bool = False  # its strings are read as a text file's cells are, since it has no type for dates

    @classmethod
    def of_table(cls, path: Path, table: pa.Table, cautions: dict[int, str] | None = None) -> "Source":
        batches = iter(table.to_batches(batch_rows(table.num_columns)))
        return cls(path, table.column_names, batches, lambda: table.columns, cautions=cautions or {})


def batch_rows(n_columns: int) -> int:
    return max(_BATCH_CELLS // max(n_columns, 1), _BATCH_ROWS)


@contextmanager
def unless_damaged(path: Path, form: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn the `errors` of a format's library into a refusal."""
    try:
        yield
    except MemoryError:  # Arrow's is one of its own errors too
        raise
    except errors as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"{path} cannot be read: it is damaged, or is no {form} ({cause}).") from None
