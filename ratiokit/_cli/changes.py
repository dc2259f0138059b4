"""`ratiokit changes`."""

from pathlib import Path
from typing import Literal

import numpy as np

from .._compare.changes import detect_changes
from .options import Fitting, Outputs, Reading, name
from .reading import read_all
from .writing import check_new_columns, check_outputs, deliver


def changes(
    series: Path,
    /,
    *,
    window: int | Literal["auto"] = "auto",
    alpha: float = 0.05,
    time: str | None = None,
    prefix: str = "change_",
    outputs: Outputs = Outputs(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> None:
    """Find the rows at which a series changes, if there are any.

    Parameters
    ----------
    series
        A table whose rows are in order of time: CSV, TSV or Parquet.
    window
        Compare only this many rows before and after each row.
    alpha
        The chance of reporting any change in a steady series that has none.
    time
        The column that labels the rows. By default the first of dates or of evenly spaced numbers.
    prefix
        What stands before score and segment in the names of the columns that --output adds.
    """
    check_outputs(outputs, [series])
    (file,) = read_all([series], reading)
    added = [prefix + each for each in ("score", "segment")]
    if outputs.output:
        check_new_columns(file, added, "Name the new ones with --prefix.")
    found = detect_changes(
        file.table,
        window=window,
        alpha=alpha,
        time=time and name(time, file.table),
        **fitting.arguments(file.table),
    )
    values = found.scores, np.searchsorted(found.locations, np.arange(len(file.table)), "right")
    deliver(outputs, found._view(), found.to_dict, file, dict(zip(added, values, strict=True)))
