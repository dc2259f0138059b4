"""The labels of a series' rows: its time column, or its index."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import note
from ratiokit._tables import Column, Table, TableLike, is_name
from ratiokit._tables.identifiers import TIME_NAME


def time_labels(
    series: TableLike, table: Table, time: Any, wanted: list[Hashable]
) -> tuple[Hashable | None, Column | None]:
    """The time column's name, if it is one of the table's, and the rows' labels."""
    if time is None and len(table.columns) > 1:
        time = next((name for name, each in table.columns.items() if name not in wanted and _is_time(name, each)), None)
    name = time if is_name(time) else None
    if time is not None:
        labels = table.per_row(time, "time")
        cells = series[name] if name is not None and isinstance(series, pd.DataFrame) else time
    elif isinstance(series, pd.Series | pd.DataFrame) and _is_label(cells := series.index):
        if isinstance(cells, pd.MultiIndex):
            cells = pd.Index([", ".join(row) for row in cells.to_frame().astype(str).fillna("").to_numpy()])
        labels = Column.read(cells)
    else:
        return None, None
    if (labels.kind == "date" or (time is not None and labels.kind == "number")) and not is_ordered(labels):
        note("unordered_rows", "The rows are not in order of time, and are taken in the order given. Sort them first.")
    if isinstance(getattr(cells, "dtype", None), pd.DatetimeTZDtype):  # as the user's own clock reads
        labels = Column.read(pd.DatetimeIndex(cells).tz_localize(None))
    return name, labels


def is_ordered(column: Column) -> bool:
    return column.kind != "category" and bool((np.diff(column.values[~column.missing].astype(float)) >= 0).all())


def _is_time(name: Hashable, column: Column) -> bool:
    """Dates, evenly spaced numbers, or rising numbers under a name such as "year"."""
    if column.kind != "number" or np.isinf(column.values).any():
        return column.kind == "date"
    steps = np.diff(column.values.astype(float))
    is_even = steps[0] != 0 and np.allclose(steps, steps[0], atol=0)
    return is_even or bool(TIME_NAME.search(str(name)) and steps.any() and is_ordered(column))


def _is_label(index: pd.Index) -> bool:
    """Not pandas' own row numbers, nor the repeated ones that concatenation leaves."""
    return index.dtype.kind != "i" or (index.is_unique and not index.equals(pd.RangeIndex(len(index))))
