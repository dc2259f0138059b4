"""`ratiokit changes`."""

from pathlib import Path
from typing import Literal

import numpy as np

from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, RatioFitting, Reading
from ratiokit._cli.width import Width
from ratiokit._compare.changes import detect_changes
from ratiokit._compare.changes.detection import MAX_SERIES_FEATURES


def changes(
    series: Path,
    /,
    *,
    window: int | Literal["auto"] = "auto",
    alpha: float = 0.05,
    time: str | None = None,
    prefix: str = "change_",
    outputs: Outputs = Outputs(),
    fitting: RatioFitting = RatioFitting(),
    reading: Reading = Reading(),
) -> None:
    """Find the rows at which a series changes, if there are any.

    Parameters
    ----------
    series
        A table whose rows are in order of time.
    window
        Compare only this many rows before and after each row.
    alpha
        The probability of reporting any change in a steady series that has none.
    time
        The column that labels the rows. By default the first of dates or of evenly spaced numbers.
    prefix
        What stands before score and segment in the names of the columns that --output adds.
    """
    job = Job([series], reading, outputs, width=Width(fitting, MAX_SERIES_FEATURES))
    job.add_columns(job.files[0], [prefix + each for each in ("score", "segment")], "--prefix")
    (table,), arguments = job.inputs(fitting)
    found = detect_changes(table, window=window, alpha=alpha, time=time and job.name("--time", time), **arguments)
    if not time:
        job.columns("--time", [str(name) for name, reason in found.left_out.items() if reason == "time"])
    job.deliver(found, [found.scores, np.searchsorted(found.locations, np.arange(len(table)), "right")])
