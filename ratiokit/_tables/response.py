"""A response: the one column that a supervised task predicts."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import Array, InputError
from ratiokit._core.estimators import class_labels
from .column import Column
from .screening import check_complete, check_finite
from .table import SPARSE, Table


def response_column(y: Any, n_rows: int, name: str = "y") -> Column:
    """One finite value for each row."""
    table = Table.read(y, name, min_rows=0)
    if len(table.columns) != 1 or SPARSE in table.columns or len(table) != n_rows:
        raise InputError(
            f"{name} must hold one value for each of the {n_rows:,} rows, but has {len(table):,} row(s) "
            f"and {len(table.columns)} column(s)."
        )
    ((label, column),) = table.columns.items()
    check_finite(label or name, column, name)
    check_complete(f"The response {label or name!r}", column)
    return column


def read_response(y: Any, n_rows: int, *, numeric: bool) -> Array:
    """The response as numbers, or else as the user's own class labels."""
    column = response_column(y, n_rows)
    if numeric:
        if (numbers := column.as_kind("number")) is None:
            raise InputError(f"y must hold numbers here, not {column.kind} values. Use a classifier for classes.")
        return np.asarray(numbers.values, dtype=float)
    found = np.asarray(y.to_numpy() if hasattr(y, "to_numpy") else y).ravel()
    is_respelled = column.kind == "category" and len(pd.unique(found)) != len(column.used_levels)
    return class_labels(labels(column) if is_respelled else found)


def complete(table: Table, name: str, option: str) -> Column:
    """A column of numbers or labels, without a gap."""
    column = table.column(name, option)
    if column.kind == "date":
        raise InputError(f"{option}={name} holds dates, and must hold numbers or class labels.")
    check_complete(f"{option}={name}", column, table.role)
    return response_column(replace(table, columns={name: column}), len(table), table.role)


def labels(column: Column) -> Array:
    """Each row's class as the table holds it: text, a flag or a number."""
    if column.kind == "flag":
        return column.values > 0
    rows, codes = np.unique(column.values, return_index=True, return_inverse=True)[1:]
    return np.array([column.cell(row) for row in rows])[codes]
