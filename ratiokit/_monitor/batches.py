"""A table's rows, sorted into batches."""

import math
from collections.abc import Hashable, Iterable
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import TINY, Array, InputError, note
from ratiokit._core.samples import draw
from ratiokit._display import counted
from ratiokit._tables import MIN_ROWS, Table
from ratiokit._tables.groups import batches_by, in_periods, names_in
from ratiokit._tables.screening import check_complete

LEAST_ALPHA = 0.001  # the batches that it needs bound the file
LEAST_PERIOD = 1 / 86_400  # days
_LATE = 0.02  # of the rows, which may be out of order
_LEAST_BATCHES = 9  # whatever alpha is, to show how much they differ
_KEPT_BATCHES = 200  # place the limit to a third of the usual alpha; a smaller alpha keeps twice what it needs
_INDEPENDENT_ROWS = 100  # give drawn batches of twenty
_DRAWN_ROWS = 200  # make the summaries of a drawn batch near normal
_DRAWN_SHARE = 0.2  # of a small reference, so that the rest can stand for the whole


def batches_needed(alpha: float) -> int:
    """With k batches, no p-value is below 1 / (k + 1)."""
    count = math.ceil(1 / alpha - TINY) - 1
    return max(count + (1 / (count + 1) > alpha), _LEAST_BATCHES)


def period_in_days(period: Any) -> float:
    try:
        days = pd.Timedelta(period) / pd.Timedelta(days=1) if isinstance(period, str | timedelta) else np.nan
    except ValueError:
        days = np.nan
    if not days >= LEAST_PERIOD:
        raise InputError(
            f"period must be a fixed length of time of a second or more, such as '1h' or '7D', not {period!r}."
        )
    return float(days)


def clock_of(table: Table, period: float, alpha: float, names: Iterable[Hashable]) -> Hashable:
    """The first of these columns that holds times, which the rows follow, and makes enough batches; or None."""
    for name in names:
        if (column := table.columns[name]).kind == "date" and not column.missing.any():
            starts = in_periods(column, period).values
            sizes, steps = np.unique(starts, return_counts=True)[1], np.diff(starts)
            if (
                np.sum(sizes >= MIN_ROWS) >= batches_needed(alpha)
                and min(np.mean(steps < 0), np.mean(steps > 0)) <= _LATE
            ):
                return name
    return None


def reference_batches(
    table: Table, groups: Any, period: float, alpha: float, rng: np.random.Generator
) -> tuple[list[Array], int]:
    """The rows of a bounded number of batches, and how many real ones there are."""
    needed = batches_needed(alpha)
    most = max(_KEPT_BATCHES, 2 * needed)
    if groups is None or (isinstance(groups, list | tuple) and not groups):
        return _drawn_batches(len(Table.read(table, table.role, _INDEPENDENT_ROWS)), most, rng), 0
    keys = [table.per_row(each, "groups") for each in names_in(groups, table) or [groups]]
    for key in keys:
        check_complete("groups", key, table.role)
    every = batches_by([in_periods(key, period) for key in keys])
    large = [rows for rows in every if len(rows) >= MIN_ROWS]
    if len(large) < needed:
        small = f", beside {len(every) - len(large):,} smaller" * (len(large) < len(every))
        looser = f", or pass alpha={math.ceil(1000 / (len(large) + 1)) / 1000:g}" * (len(large) >= _LEAST_BATCHES)
        raise InputError(
            f"An alpha of {alpha:g} needs {needed:,} batches of at least {MIN_ROWS} rows, and groups= makes "
            f"{len(large):,}{small}. Give a longer reference or other groups{looser}."
        )
    if len(large) < len(every):
        note(
            "small_batches",
            f"{counted(len(every) - len(large), 'group')} of under {MIN_ROWS} rows could not serve as a batch.",
        )
    return [large[at] for at in draw(len(large), most, rng)], len(large)


def _drawn_batches(n_rows: int, count: int, rng: np.random.Generator) -> list[Array]:
    """Random batches, which stand in for real ones where rows are independent. They may overlap."""
    size = max(n_rows // count, min(int(_DRAWN_SHARE * n_rows), _DRAWN_ROWS))
    return [np.sort(rng.choice(n_rows, size, replace=False)) for _ in range(count)]
