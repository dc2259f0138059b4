"""The cells of an estimate: its groups of rows, and within each, the answers or levels."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from ratiokit._core import Array, InputError
from ratiokit._tables import MISSING, Column, Table
from .survey import Outcomes

_MAX_ESTIMATES = 1000  # each has a column in every block
# The other columns of a table of estimates.
_FIGURES = "answer", "q", "estimate", "low", "high", "standard_error", "design_effect", "unweighted", "rows"


@dataclass(frozen=True)
class Cells:
    """`keys` has a row for each cell, and `group` the position of each source row's group.

    Rows whose value is missing count in no cell. Rows whose group is missing form one of their own.
    """

    keys: pd.DataFrame
    n_groups: int
    group: Array

    @classmethod
    def of(cls, table: Table, by: Mapping[Hashable, Column], within: Mapping[str, list[Any]]) -> Self:
        """`within` names the further key, if there is one, and lists its values."""
        distinct = [np.asarray(np.unique(_ordered(each.kind, each.values))) for each in by.values()]
        width = math.prod(map(len, within.values()))
        _check_count(max(map(len, distinct), default=1) * width)
        shape, kinds = [1, *map(len, distinct)], [each.kind for each in by.values()]

        def combination(part: Table, *values: Array) -> Array:
            places = map(np.searchsorted, distinct, map(_ordered, kinds, values))
            return np.ravel_multi_index((np.zeros(len(part), int), *places), shape)

        combined = table.derive(combination, *(each.values for each in by.values()), dtype=int)
        present = np.asarray(np.unique(combined))
        _check_count(len(present) * width)
        keys = pd.DataFrame(index=range(len(present)))
        for (name, column), values, at in zip(by.items(), distinct, np.unravel_index(present, shape)[1:], strict=True):
            title = "group" if len(by) == 1 else f"by {name}" if name in _FIGURES else str(name)
            keys[title] = [_spell(column, value) for value in values[at]]
        keys = keys.merge(pd.DataFrame(within), how="cross") if within else keys
        return cls(
            keys, len(present), table.derive(lambda _, own: present.searchsorted(np.asarray(own)), combined, dtype=int)
        )

    def __len__(self) -> int:
        return len(self.keys)

    def outcomes(self, outcome: Callable[[Array, Array], Array], *, is_text: bool = False) -> Outcomes:
        """For an `outcome` of a column of values and of their groups, with a column for each key within a group."""
        n_groups, width = self.n_groups, len(self) // self.n_groups

        def of_block(values: Array, group: Array) -> tuple[Array, Array]:
            is_given = values >= 0 if is_text else ~np.isnan(values)
            member = np.repeat(is_given[:, None] & (group[:, None] == np.arange(n_groups)), width, axis=1)
            return member, np.where(member, np.tile(outcome(values[:, None], group), n_groups), 0.0)

        return of_block

    def ratios(self) -> Outcomes:
        """For a column of numerators, their groups, and a column of denominators. A row counts if it has both."""

        def of_block(values: Array, group: Array, per: Array) -> tuple[Array, Array]:
            member = ~np.isnan(values + per)[:, None] & (group[:, None] == np.arange(len(self)))
            return np.where(member, per[:, None], 0.0), np.where(member, values[:, None], 0.0)

        return of_block


def _ordered(kind: str, values: Array) -> Array:
    """Values in which missing values are equal, and come last."""
    return np.where(values < 0 if kind == "category" else np.isnan(values), np.inf, values)


def _spell(column: Column, value: float) -> str:
    return (
        MISSING if np.isinf(value) else column.levels[int(value)] if column.kind == "category" else column.spell(value)
    )


def _check_count(count: int) -> None:
    if count > _MAX_ESTIMATES:
        raise InputError(f"values and by make over {_MAX_ESTIMATES:,} estimates. Use fewer groups or answers.")


def nested(keys: pd.DataFrame, items: list[Any]) -> Any:
    """The one item, or dicts of them by each column of `keys` in turn."""
    if keys.columns.empty:
        return items[0]
    found: dict[Any, Any] = {}
    for (*outer, last), item in zip(keys.to_numpy(object), items, strict=True):
        reduce(lambda level, key: level.setdefault(key, {}), outer, found)[last] = item
    return found
