"""`ratiokit monitor fit` and `ratiokit monitor check`."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cyclopts import App

from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, RatioFitting, Reading, Repeated, Reports
from ratiokit._cli.width import Width
from ratiokit._core import InputError, note
from ratiokit._core.diagnostics import collected, issue
from ratiokit._files.destinations import check_destinations, written
from ratiokit._files.reading import File
from ratiokit._files.spelling import names, spelled
from ratiokit._monitor import MAX_COLUMNS, BatchCheck, CheckSeries, Monitor
from ratiokit._tables import Table
from ratiokit._tables.groups import labelled_batches

monitor = App(name="monitor", help="Fit a monitor on a reference once, and check each new batch against it.")


@monitor.command(sort_key=1)
def fit(
    reference: Path,
    /,
    *,
    output: Path,
    groups: Repeated[str] = (),
    alpha: float = 0.05,
    response: str | None = None,
    prediction: Repeated[str] = (),
    scoring: Repeated[str] = (),
    positive: str | None = None,
    max_score_drop: float | None = None,
    period: str | None = None,
    tolerance: Repeated[str] = (),
    outputs: Reports = Reports(),
    fitting: RatioFitting = RatioFitting(),
    reading: Reading = Reading(),
) -> None:
    """Learn how much a reference's batches differ, and save a monitor.

    Parameters
    ----------
    reference
        Ordinary rows.
    output
        The file to save the monitor in, such as sales.monitor.
    groups
        The column of the reference's batches, such as its days. By default, a column of times that the rows follow.
    alpha
        The share of ordinary batches that may fail.
    response
        The column of true values. With --prediction, each check estimates the model's score.
    prediction
        The column of predicted numbers or labels, or of the positive class's probabilities or scores. Or one for each
        class's probability.
    scoring
        A scikit-learn scorer's name, or several. By default r2 for numbers, accuracy for labels, and otherwise roc_auc.
    positive
        The positive one of two classes. By default true or 1, or the label that the other negates.
    max_score_drop
        Fail a batch whose score is so much below the reference's. By default, one lower than ordinary batches'.
    period
        How a column of times makes batches, such as 1h or 7D. By default a day, in the column's own zone.
    tolerance
        The least change that counts, as a share of rows or in standard deviations: a number, or COLUMN=NUMBER.
    """
    check_destinations(output, outputs.report, [reference], is_table=False)
    job = Job([reference], reading, outputs, width=Width(fitting, MAX_COLUMNS), in_parts=True)
    batches = list(job.columns("--groups", groups).columns)
    response = None if response is None else job.name("--response", response)
    predicted = [job.name("--prediction", each) for each in names(prediction, list(job.files[0].table.columns))]
    scorers = [name.strip() for each in scoring for name in each.split(",")]
    model: dict[str, Any] = {
        "response": response,
        "prediction": predicted or None,
        "positive": positive,
        "period": period,
    }
    model |= {"scoring": scorers if len(scorers) > 1 else next(iter(scorers), None), "max_score_drop": max_score_drop}
    model["tolerance"] = _tolerance(tolerance, list(job.files[0].table.columns))
    found = Monitor(job.files[0].table, groups=batches, alpha=alpha, **model, **job.inputs(fitting)[1])
    # A reader that closes the pipe has seen enough, and the file stands.
    with written({output: found.save}), suppress(BrokenPipeError):
        return job.deliver(found._overview, facts={"Saved as": str(output)})
    raise BrokenPipeError


@monitor.command(sort_key=2)
def check(
    saved: Path,
    /,
    *batches: Path,
    by: str | None = None,
    n_jobs: int | None = None,
    outputs: Outputs = Outputs(),
    reading: Reading = Reading(),
) -> int:
    """Check batches against a saved monitor, and exit with status 1 if any fails.

    --output gets a row for each batch.

    Parameters
    ----------
    saved
        The file that monitor fit wrote.
    batches
        One or more files, each a batch.
    by
        Make a batch of each day or value in this column.
    n_jobs
        Threads. By default, every core.
    """
    if not batches:
        raise InputError("monitor check needs the saved monitor, and then at least one file to check.")
    check_destinations(outputs.output, outputs.report, [saved])
    fitted = Monitor.load(saved, n_jobs=n_jobs)
    # Spelled like the first file, a batch could hide its own fault, or catch another's.
    job = Job(list(dict.fromkeys(batches)), reading, outputs, apart=True, in_parts=True)
    checks: dict[str, BatchCheck] = {}
    with collected() as notes:
        for at in range(len(job.files)):
            checks |= _checks(job, at, fitted, by)
    issue(notes)  # each once, however many batches have it
    series = CheckSeries(checks, diagnostics=list(dict.fromkeys(notes)))
    job.deliver(series, series.table())
    return int(not series.passed)


def _tolerance(typed: tuple[str, ...], known: list[Hashable]) -> Any:
    try:
        found = {name: float(value) for name, _, value in (each.rpartition("=") for each in typed)}
    except ValueError:
        raise InputError(f"--tolerance takes a number, or COLUMN=NUMBER, not {' '.join(typed)!r}.") from None
    if "" in found and len(found) > 1:
        raise InputError("--tolerance takes one number for all columns, or COLUMN=NUMBER for each of some.")
    return found[""] if "" in found else dict(zip(spelled(found, known), found.values(), strict=True))


def _checks(job: Job, at: int, fitted: Monitor, by: str | None) -> dict[str, BatchCheck]:
    """Of the file at that position, under each batch's label."""
    file = job.files[at]
    parts: Iterable[tuple[str, Table]] = [(str(file.sheet.path), file.table)]
    if by is not None:
        by = job.name("--by", by, file=at)
        found = labelled_batches(file.table.per_row(by, "--by"), by, fitted._state.period)
        prefix = f"{file.sheet.path}: " * (len(job.files) > 1)
        parts = ((prefix + label, file.table[rows]) for label, rows in found.items())
    checks = {label: fitted.check(part) for label, part in parts}
    broken = {name for each in checks.values() for name in each.broken}
    if by in broken and by not in fitted._state.left_out:
        note(
            "watched_batch_column",
            f"The monitor watches {by!r}, so batches by it may fail for that alone. Fit it with --groups {by}.",
            by,
        )
    _accept(job, file, fitted, broken)
    return checks


def _accept(job: Job, file: File, fitted: Monitor, broken: set[Hashable]) -> None:
    """A column that cannot be read stops the run, unless it has failed a batch. Then its fault is a warning."""
    for name in fitted._read_columns():
        try:
            job.use(spelled([str(name)], file.table.columns), [file])
        except InputError as fault:
            if name not in broken:
                raise
            note("unreadable_column", str(fault), name)
