"""A Parquet file, or a folder of them."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa

from ratiokit._core import InputError
from .layout import PEEKED_ROWS
from .source import Source, batch_rows, unless_damaged

_ROW_LABELS = re.compile(r"__index_level_\d+__|__null_dask_index__")  # an index without a name
_INT96_UNIT = "us"  # nanoseconds, the default, wrap around past the year 2262

Scan = Callable[[int], Iterator[pa.RecordBatch]]  # takes the number of rows in a batch


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def open_parquet(path: Path) -> Source:
    def batches(size: int) -> Iterator[pa.RecordBatch]:
        with reading():
            yield from (batch.select(kept) for batch in scan(size))

    def peek() -> list[pa.Array]:
        first = islice(filter(len, batches(PEEKED_ROWS)), 1)
        return pa.Table.from_batches(first, pa.schema(map(schema.field, kept))).columns

    reading = partial(
        unless_damaged, path, "Parquet " + ("folder" if path.is_dir() else "file"), pa.ArrowException, OSError
    )
    with reading():
        schema, scan = _folder(path) if path.is_dir() else _file(path)
    kept = [at for at, name in enumerate(schema.names) if not _ROW_LABELS.fullmatch(name)]
    return Source(path, [schema.names[at] for at in kept], batches(batch_rows(len(kept))), peek)


def _file(path: Path) -> tuple[pa.Schema, Scan]:
    from pyarrow.parquet import ParquetFile

    opened = partial(ParquetFile, path, pre_buffer=False, coerce_int96_timestamp_unit=_INT96_UNIT)

    def scan(size: int) -> Iterator[pa.RecordBatch]:
        with opened() as file:
            yield from file.iter_batches(size)

    with opened() as file:
        return file.schema_arrow, scan


def _folder(path: Path) -> tuple[pa.Schema, Scan]:
    """Folders named as in `year=2024` give columns."""
    from pyarrow.dataset import ParquetFileFormat, dataset

    if not any(map(is_parquet, path.rglob("*"))):
        raise InputError(f"{path} is a folder, and holds no Parquet file.")
    form = ParquetFileFormat(coerce_int96_timestamp_unit=_INT96_UNIT)
    found = dataset(path, format=form, partitioning="hive")
    # Arrow would keep only the columns of the first file.
    schemas = [found.schema, *(each.physical_schema for each in found.get_fragments())]
    schema = pa.unify_schemas(schemas, promote_options="permissive").remove_metadata()
    whole = dataset(path, schema, format=form, partitioning="hive")
    return schema, lambda size: whole.to_batches(batch_size=size, batch_readahead=1, fragment_readahead=1)
