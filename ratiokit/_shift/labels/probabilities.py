"""A model's class probabilities, as a user holds them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ratiokit._core import Array, InputError
from ratiokit._tables import Table, TableLike

_ROUNDING = 0.005  # of each probability, which may have been logged to two decimals


def read_probabilities(data: TableLike, classes: Sequence[Any], role: str) -> tuple[Array, Array]:
    """A column for each of `classes`, and the class that each of the user's columns stands for.

    Columns that are named after the classes may come in any order. A lone one is the second of two classes'.
    """
    table, names = Table.read(data, role, min_rows=0), list(map(str, classes))
    if any(column.kind not in ("number", "flag") for column in table.columns.values()) and len(table):
        raise InputError(f"{role} must hold probabilities, and has values that are not numbers.")
    if len(table.columns) != len(names) and (len(table.columns), len(names)) != (1, 2):
        raise InputError(f"{role} has {len(table.columns)} column(s), and needs one for each of {len(names)} classes.")
    values, given = np.column_stack([each.values for each in table.columns.values()]), list(map(str, table.columns))
    is_named = table.named and set(given) <= set(names)
    own = np.array([names.index(each) for each in given]) if is_named else np.arange(len(names))[-len(given) :]
    chances = np.tile(1.0 - values[:, :1], len(names))
    chances[:, own] = values
    is_sound = (chances >= 0).all(axis=1) & (np.abs(chances.sum(axis=1) - 1) <= _ROUNDING * len(names))
    if not is_sound.all():
        row = int(is_sound.argmin())
        raise InputError(
            f"{role} must lie between 0 and 1, and add up to 1 over the classes. "
            f"Row {row + 1:,} has {np.round(values[row], 3).tolist()}."
        )
    return chances / chances.sum(axis=1, keepdims=True), own
