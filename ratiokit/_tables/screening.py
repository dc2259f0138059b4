"""Checks of a column, and its one kind in several tables."""

from collections.abc import Hashable, Sequence

import numpy as np

from ratiokit._core import InputError, note
from .column import FEW_VALUES, MOSTLY, Column, Kind
from .rounding import Rounding
from .spelling import fold, respellings
from .table import Table
from .text import is_text

_HEAD_ROWS = 100  # settle whether nearly any column is constant
_LONE_ROWS = 30  # of one spelling, among which a common other one would have come
LARGEST = 1e100  # sums of squares must stay finite


def common_kind(name: Hashable, tables: Sequence[Table]) -> list[Column]:
    """One column of several tables, as the same kind in all."""
    columns = [table.columns[name] for table in tables]
    for table, column in zip(tables, columns, strict=True):
        check_finite(name, column, table.role)
    kinds: set[Kind] = {column.kind for column in columns}
    if len(kinds) > 1:
        kinds = {column.kind for column in columns if not column.missing.all()} or {"number"}
    # Text gives way to the other table's kind, and booleans to numbers.
    typed = kinds - {"category"} or kinds
    kind: Kind = next(iter(typed)) if len(typed) == 1 else "number"
    if "category" in kinds and len(kinds) > 1:
        # One table's answers may all happen to be digits, where the other also has "3 or more".
        numeric = [column for column in columns if column.kind != "category"]
        if all(len(np.unique(each.values)) <= FEW_VALUES and _shares_a_level(each, columns) for each in numeric):
            kind = "category"
    first, *others = (convert(name, column, kind, table.role) for table, column in zip(tables, columns, strict=True))
    if is_text(first, *others):
        return [first, *others]
    if any(each.written for each in (first, *others)):
        first, *others = _spelled_alike([first, *others])
    return [first, *(each.respelled(respellings(each.levels, first.used_levels)) for each in others)]


def _spelled_alike(columns: list[Column]) -> list[Column]:
    """Spellings that are common in one table stay apart in all, unless another has many rows and only one of them."""
    apart = set().union(*(each.written.common_spellings() for each in columns if each.written))
    for column in (each.written or each for each in columns):
        shared = {each for pair in column.variants().items() for each in pair}
        lone = {
            fold(each)
            for each, count in zip(column.levels, column.counts, strict=True)
            if count >= _LONE_ROWS and each not in shared
        }
        apart = {each for each in apart if fold(each) not in lone}
    return [each.merged(apart) if each.written else each for each in columns]


def _shares_a_level(column: Column, others: Sequence[Column]) -> bool:
    return not set(column.as_category().levels).isdisjoint(level for other in others for level in other.levels)


def convert(name: Hashable, column: Column, kind: Kind, role: str) -> Column:
    converted = column.as_kind(kind)
    if converted is None:
        text = column.first_text(kind) if column.kind == "category" else None
        found = f"text ({text[1]!r} in row {text[0]:,})" if text else f"{column.kind}s"
        raise InputError(
            f"Column {name!r} holds {found} in {role}, but {kind}s elsewhere. "
            "Give it one type in both tables, or exclude it."
        )
    return converted


def check_finite(name: Hashable, column: Column, role: str) -> None:
    values = column.values
    if values.dtype.kind == "f" and (beyond := np.abs(values) > np.float64(LARGEST)).any():
        row = beyond.argmax()
        fault = "infinite" if np.isinf(values[row]) else f"too large ({values[row]:g})"
        raise InputError(
            f"Column {name!r} of {role} is {fault} in row {column.row_number(row):,}. "
            "Replace that value, make it missing, or exclude the column."
        )


def check_complete(subject: str, column: Column, role: str | None = None) -> None:
    """Refuse missing values. The message opens with `subject`, and names the table if `role` is given."""
    if (missing := column.missing).any():
        table = f" of {role}" if role else ""
        raise InputError(
            f"{subject} is missing in {missing.sum():,} row(s){table}, first in row "
            f"{column.row_number(missing.argmax()):,}. Remove those rows, or fill them in."
        )


def note_stray_text(name: Hashable, column: Column, role: str) -> None:
    """Say so when a few text cells have turned a column of numbers or dates into categories."""
    kinds: list[Kind] = ["number", "date"] if column.kind == "category" else []
    for kind in kinds:
        counts, fits = column.counts, np.isfinite(column.levels_as(kind))
        if counts[fits].sum() >= MOSTLY * counts.sum() and (text := column.first_text(kind)):
            note(
                "stray_text",
                f"Column {name!r} of {role} is mostly {kind}s, but {text[1]!r} in row {text[0]:,} makes it "
                "a category. If such cells are missing values, make them missing values.",
                name,
            )


def is_constant(columns: Sequence[Column]) -> bool:
    if columns[0].kind == "category":
        levels = set().union(*(column.used_levels for column in columns))
        return len(levels) + any(column.missing.any() for column in columns) == 1
    if columns[0].kind == "sparse":
        return not any(column.matrix.nnz for column in columns if column.matrix is not None)
    heads = np.concatenate([column.values[:_HEAD_ROWS] for column in columns], dtype=float)
    rounding = Rounding.of(heads)
    if len(first := np.unique(rounding(heads))) > 1:
        return False
    return all((np.isnan(each.values) if np.isnan(first) else rounding(each.values) == first).all() for each in columns)
