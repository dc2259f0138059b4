"""Tables too large to hold at once: in files on this machine, or on a Dask cluster."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

import joblib
import numpy as np

from ratiokit._core import Array, InputError, check_weights, lazy
from ratiokit._core.lazy import Parts, is_lazy
from .column import Column, Kind
from .screening import check_finite, convert
from .table import MIN_ROWS, Table, TableLike, is_name

Answer = TypeVar("Answer")

_DIGEST_ROWS = 20_000  # as many as a fit uses
_MAX_LEVELS = 1000  # more are an identifier's
_ROWS_PER_LEVEL = 3  # as many as a level needs for an indicator


@dataclass(frozen=True)
class Partitioned(Table):
    """A table that is visited a part at a time. Its parts are tables on disk, as `joblib.dump` writes them.

    `columns` holds only a *digest*: a sample of the rows, and rows that witness each missing value, extreme and
    category. That is all that choosing an encoding needs. Everything else goes through `map`, `derive` and
    indexing, which see every row.
    """

    parts: Sequence[Any] = ()
    sizes: Sequence[int] = ()

    @classmethod
    def of(cls, parts: Sequence[Any], sizes: Sequence[int], role: str) -> Self:
        blank = cls({}, sum(sizes), role, parts=parts, sizes=sizes)
        digest = _joined(blank.map(partial(_digest, max(len(blank) // _DIGEST_ROWS, 1))))
        return replace(blank, columns=digest.columns, named=digest.named)

    def map(self, work: Callable[..., Answer], *per_row: Any) -> list[Answer]:
        found = []
        for path, start, size in zip(self.parts, self._starts, self.sizes, strict=True):
            part = _placed(joblib.load(path, mmap_mode="r"), *self._place(start))
            found.append(work(part, *(None if each is None else each[start : start + size] for each in per_row)))
        return found

    def derive(self, work: Callable[..., Array], *per_row: Any, dtype: type = float) -> Any:
        return np.concatenate(self.map(work, *per_row), dtype=dtype)

    def __getitem__(self, rows: slice | Array) -> Table:
        """The rows at these increasing positions, in memory."""
        wanted = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows

        def pick(part: Table) -> Table:
            low, high = np.searchsorted(wanted, [part.start, part.start + len(part)])
            return part[wanted[low:high] - part.start]

        return replace(_joined(self.map(pick)), role=self.role, design=self.design[wanted])

    def per_row(self, values: Any, option: str) -> Column:
        """A named column in full. Its values are kept as `derive` keeps them."""
        if not is_name(values):
            raise InputError(f"{option} must be a column's name, since {self.role} is not held in memory.")
        kind = self.column(values, option).kind
        column = partial(_checked, values, kind)
        if kind != "category":
            return Column(kind, self.derive(lambda part: column(part).values), zone=self.column(values, option).zone)
        levels = tuple(sorted(set().union(*self.map(lambda part: column(part).levels[: _MAX_LEVELS + 1]))))
        if len(levels) > _MAX_LEVELS:
            raise InputError(f"{option} names {values!r}, which has over {_MAX_LEVELS:,} categories.")
        return Column(kind, self.derive(lambda part: column(part).codes_in(levels), dtype=np.int32), levels)

    def weights(self, values: Any, option: str) -> Any:
        if values is None:
            return None
        if not is_name(values) or self.column(values, option).kind not in ("number", "flag"):
            raise InputError(f"{option} must name a column of numbers, since {self.role} is not held in memory.")

        def checked(part: Table) -> Array:
            found = _checked(values, "number", part).values
            return (
                check_weights(f"{option} (column {values!r} of {part.role})", found, len(part))
                if found.any()
                else found
            )

        return self.derive(checked)

    @property
    def _starts(self) -> list[int]:
        return np.cumsum([0, *self.sizes[:-1]]).tolist()

    def _place(self, start: int) -> tuple[int, str, list[Hashable]]:
        return start, self.role + f" (counting from its row {start + 1:,})" * (start > 0), list(self.columns)


class Distributed(Partitioned):
    """The same, with Dask tasks for parts. Values for each row are Dask arrays, which stay on the workers."""

    def map(self, work: Callable[..., Answer], *per_row: Any) -> list[Answer]:
        return self._lazy.map(work, *per_row)

    def derive(self, work: Callable[..., Array], *per_row: Any, dtype: type = float) -> Any:
        return lazy.persisted(self._lazy.derive(work, *per_row, dtype=dtype))

    @property
    def _lazy(self) -> Parts:
        import dask

        placed = zip(self.parts, map(self._place, self._starts), strict=True)
        return Parts([dask.delayed(_placed)(part, *place) for part, place in placed], self.sizes)


def read_any(data: TableLike, role: str, min_rows: int = MIN_ROWS) -> Table:
    """`Table.read`, which also takes a Dask data frame or array, and leaves its rows where they are."""
    if is_lazy(data):
        parts = Parts.steady(data, role)
        data = Distributed.of(parts.parts, parts.sizes, role)
    return Table.read(data, role, min_rows)


def _placed(data: TableLike, start: int, role: str, names: list[Hashable]) -> Table:
    table = replace(Table.read(data, role, min_rows=0), start=start)
    if names and set(names) < set(table.columns):  # some columns have been chosen
        return table.select(names, None)
    return table.named_like(names, "its first part") if names else table


def _checked(name: Hashable, kind: Kind, part: Table) -> Column:
    check_finite(name, part.columns[name], part.role)
    return convert(name, part.columns[name], kind, part.role)


def _digest(stride: int, part: Table) -> Table:
    rows = [np.arange(-part.start % stride, len(part), stride)]
    for column in part.columns.values() if len(part) else ():
        missing = column.missing
        rows.append(np.array([missing.argmax(), missing.argmin()]))
        if column.kind != "category" and not missing.all():
            rows.append(np.array([np.nanargmin(column.values), np.nanargmax(column.values)]))
        elif column.kind == "category" and len(column.levels) <= _MAX_LEVELS:
            order = np.argsort(column.values, kind="stable")
            ordered = column.values[order]
            rows.append(order[np.arange(len(order)) - np.searchsorted(ordered, ordered) < _ROWS_PER_LEVEL])
    digest = part[np.unique(np.concatenate(rows))]
    # A pass over the parts reports an infinity, with its true row.
    finite = {
        name: each
        if each.kind == "category"
        else replace(each, values=np.where(np.isinf(each.values), np.nan, each.values))
        for name, each in digest.columns.items()
    }
    return replace(digest, columns=finite)


def _joined(parts: Sequence[Table]) -> Table:
    """Tables with the same columns, one below another. A column that fits no one kind becomes a category."""
    columns: dict[Hashable, Column] = {}
    for name in parts[0].columns:
        pieces = [part.columns[name] for part in parts]
        kinds: set[Kind] = {column.kind for column in pieces if not column.missing.all()} or {"number"}
        # One part's numbers may be so few that their text passed for codes.
        fitting = (kind for kind in kinds - {"category"} if all(column.as_kind(kind) for column in pieces))
        kind: Kind = next(fitting, "category")
        pieces = [convert(name, column, kind, parts[0].role) for column in pieces]
        levels = tuple(sorted(set().union(*(column.used_levels for column in pieces))))
        values = [column.codes_in(levels) if kind == "category" else column.values for column in pieces]
        columns[name] = Column(kind, np.concatenate(values), levels, order=pieces[0].order, zone=pieces[0].zone)
    return Table(columns, sum(map(len, parts)), parts[0].role, parts[0].named)
