"""Options that sort a table's rows into groups."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import Array, check_limit
from .column import MISSING, Column
from .screening import check_complete
from .table import MIN_ROWS, Table, is_name

_MAX_BATCHES = 1000  # each is a test of its own
_ROUNDING = 1e-8  # of a period, so that its first moment is not taken for the last of the one before
FEW_GROUPS = 10  # with fewer, a variance between groups is itself a guess


def names_in(option: Any, table: Table) -> list[Hashable]:
    """The columns that an option names, or none if it is one value for each row."""
    if is_name(option):
        return [option]
    is_list = isinstance(option, list | tuple) and len(option) != len(table) and all(map(is_name, option))
    return list(option) if is_list and (len(option) <= len(table.columns) or option[0] in table.columns) else []


def group_keys(table: Table, groups: Any, option: str) -> Array:
    """A number for each row's group, which is the same in any table. Several columns make a group together."""
    if not (names := names_in(groups, table)):
        return _keys(option, Table({option: table.per_row(groups, option)}, len(table), table.role), [option])
    for name in names:
        table.column(name, option)
    names = [table.aliases.get(name, name) for name in names]
    return np.asarray(table.derive(partial(_keys, option, names=names), dtype=np.uint64))


def _keys(option: str, table: Table, names: list[Hashable]) -> Array:
    labels = {}
    for at, name in enumerate(names):
        check_complete(option if name == option else f"{option} (column {name!r})", table.columns[name], table.role)
        column = table.columns[name].as_category()
        labels[at] = pd.Categorical.from_codes(column.values, pd.Index(column.levels, dtype=object))
    return pd.util.hash_pandas_object(pd.DataFrame(labels), index=False).to_numpy()


def batches_by(columns: Sequence[Column]) -> list[Array]:
    """The rows that share each value of some columns. Days and numbers rise, and names keep the table's order."""
    keys = pd.DataFrame({at: _codes(column) for at, column in enumerate(columns)})
    codes = keys.groupby(list(keys)).ngroup().to_numpy()
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def labelled_batches(column: Column, by: Hashable, period: float | None = None) -> dict[str, Array]:
    """The rows of each day or value of the column `by`, under its name."""
    found = batches_by([column := _coarse(column) if period is None else in_periods(column, period)])
    check_limit(f"by={by} makes", len(found), "batches", _MAX_BATCHES, "Use a coarser column.")
    return {MISSING if (cell := column.cell(rows[0])) is None else str(cell): rows for rows in found}


def in_periods(column: Column, days: float) -> Column:
    """Times as the start of their period on their own clock, counted from the first one's midnight."""
    if column.kind != "date" or column.missing.all():
        return column
    start = np.floor(np.nanmin(local := column.local_days))
    return Column("date", start + days * np.floor((local - start) / days + _ROUNDING))


def _codes(column: Column) -> Array:
    return pd.factorize(_coarse(column).values, sort=column.kind != "category", use_na_sentinel=False)[0]


def _coarse(column: Column) -> Column:
    """Times that stamp single rows, and not whole batches, count by their day."""
    if column.kind == "date" and len(column.values) < MIN_ROWS * len(pd.unique(column.values)):
        return Column("date", np.floor(column.local_days))
    return column
