"""The times of a series' rows: their labels, their order and their spacing."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ratiokit._core import Array, note
from ratiokit._tables import Column, Table, TableLike, is_name
from ratiokit._tables.identifiers import TIME_NAME

_MOST_ABSENT = 0.2  # of an even clock's ticks. With more, as on weekdays alone, the rows are the clock


@dataclass(frozen=True)
class Timeline:
    """The time column's `name`, if it is one of the table's, each row's label, and the rows' positions in `order`.

    `ticks` number the ordered rows from 0, and skip those that are absent from evenly spaced times.
    """

    name: Hashable | None
    labels: Column | None
    order: Array
    ticks: Array

    @classmethod
    def of(cls, series: TableLike, table: Table, time: Any, wanted: list[Hashable]) -> Self:
        is_given, rows = time is not None, np.arange(len(table))
        if time is None and len(table.columns) > 1:
            names = [name for name, column in table.columns.items() if name not in wanted and _is_time(name, column)]
            # Beside a date that the rows follow, any other is no clock. A row number is no reason to ignore a date.
            dates = [name for name in names if table.columns[name].kind == "date"]
            time = next(iter([name for name in dates if is_ordered(table.columns[name])] or dates or names), None)
        name = time if is_name(time) else None
        if time is not None:
            labels = table.per_row(time, "time")
            cells = series[name] if name is not None and isinstance(series, pd.DataFrame) else time
        elif isinstance(series, pd.Series | pd.DataFrame) and _is_label(cells := series.index):
            if isinstance(cells, pd.MultiIndex):
                cells = pd.Index([", ".join(row) for row in cells.to_frame().astype(str).fillna("").to_numpy()])
            labels = Column.read(cells)
        else:
            return cls(None, None, rows, rows)
        clock, dtype = labels, getattr(cells, "dtype", None)
        if isinstance(dtype, pd.PeriodDtype):
            clock = Column.read(pd.PeriodIndex(cells).to_timestamp())
        elif isinstance(dtype, pd.DatetimeTZDtype):  # as the user's own clock reads
            labels = Column.read(pd.DatetimeIndex(cells).tz_localize(None))
        is_named = is_given or TIME_NAME.search(str(getattr(cells, "name", name)))
        if clock.missing.all() or not (clock.kind == "date" or (clock.kind == "number" and is_named)):
            return cls(name, labels, rows, rows)
        times = pd.Series(clock.values, dtype=float).ffill().bfill().to_numpy()  # an undated row follows its neighbour
        if not is_ordered(clock):
            note(
                "unordered_rows",
                "The rows are not in order of time, so they were sorted. Positions refer to the rows as given.",
                name,
            )
        return cls(name, labels, order := np.argsort(times, kind="stable"), _ticks(times[order]))

    @property
    def is_as_given(self) -> bool:
        return bool((np.diff(self.order) > 0).all())


def _ticks(times: Array) -> Array:
    spans = np.diff(times)
    if np.isfinite(times).all() and spans.min() > 0:
        counts = np.rint(spans / np.median(spans))
        if counts.min() >= 1 and len(counts) >= (1 - _MOST_ABSENT) * counts.sum():
            return np.r_[0, counts.cumsum()].astype(int)
    return np.arange(len(times))


def is_ordered(column: Column) -> bool:
    return column.kind != "category" and bool((np.diff(column.values[~column.missing].astype(float)) >= 0).all())


def _is_time(name: Hashable, column: Column) -> bool:
    """Dates, evenly spaced numbers, or under a name such as "year", numbers that rise or are even once sorted."""
    if column.kind != "number" or np.isinf(column.values).any():
        return column.kind == "date"
    is_named = bool(TIME_NAME.search(str(name)))
    steps = np.diff((np.sort(column.values) if is_named else column.values).astype(float))
    is_even = steps[0] != 0 and np.allclose(steps, steps[0], atol=0)
    return is_even or bool(is_named and steps.any() and is_ordered(column))


def _is_label(index: pd.Index) -> bool:
    """Not pandas' own row numbers, nor the repeated ones that concatenation leaves."""
    return index.dtype.kind != "i" or (index.is_unique and not index.equals(pd.RangeIndex(len(index))))
