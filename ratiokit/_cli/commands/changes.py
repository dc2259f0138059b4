"""`ratiokit changes`."""

from pathlib import Path
from typing import Literal

from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, RatioFitting, Reading, Repeated
from ratiokit._cli.width import Width
from ratiokit._compare.changes import detect_changes
from ratiokit._compare.changes.detection import MAX_SERIES_FEATURES, Periods
from ratiokit._core import InputError


def changes(
    series: Path,
    /,
    *,
    window: int | Literal["auto"] = "auto",
    alpha: float = 0.05,
    time: str | None = None,
    period: Repeated[str] = (),
    prefix: str = "change_",
    outputs: Outputs = Outputs(),
    fitting: RatioFitting = RatioFitting(),
    reading: Reading = Reading(),
) -> None:
    """Find the rows at which a series changes, if there are any.

    Parameters
    ----------
    series
        A table whose rows are dated, or in order of time.
    window
        Compare only this many rows before and after each row.
    alpha
        The probability of reporting any significant change in a series that has none.
    time
        The column that labels the rows, and orders them. By default the first of dates or of evenly spaced numbers.
    period
        The length of a season to take out, in rows; several, as in 24,168; or none. By default they are searched for.
    prefix
        What stands before score and segment in the names of the columns that --output adds.
    """
    job = Job([series], reading, outputs, width=Width(fitting, MAX_SERIES_FEATURES))
    job.add_columns(job.files[0], [prefix + each for each in ("score", "segment")], "--prefix")
    (table,), arguments = job.inputs(fitting)
    arguments |= {"time": time and job.name("--time", time), "period": _periods(period)}
    result = detect_changes(table, window=window, alpha=alpha, **arguments)
    if not time:
        job.columns("--time", [str(name) for name, reason in result.left_out.items() if reason == "time"])
    job.deliver(result, [result.scores, result.segment])


def _periods(typed: tuple[str, ...]) -> Periods:
    text = ",".join(typed).lower() or "auto"
    try:
        return "auto" if text == "auto" else None if text == "none" else [float(each) for each in text.split(",")]
    except ValueError:
        raise InputError(f"--period must be auto, none, or numbers of rows, as in 24,168, not {text!r}.") from None
