"""`ratiokit effect`."""

from pathlib import Path
from typing import Literal

from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, RatioFitting, Reading, Repeated, Sampling
from ratiokit._cli.width import Width
from ratiokit._shift.effects import treatment_effect


def effect(
    table: Path,
    /,
    *,
    treatment: str,
    outcome: str,
    estimand: Literal["ate", "att"] = "ate",
    scale: Literal["difference", "ratio", "odds"] = "difference",
    by: Repeated[str] = (),
    target: Path | None = None,
    treated: str | None = None,
    control: str | None = None,
    positive: str | None = None,
    prefix: str = "",
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    fitting: RatioFitting = RatioFitting(),
    reading: Reading = Reading(),
) -> None:
    """Estimate what a treatment did to an outcome, among otherwise similar rows.

    Parameters
    ----------
    table
        Treated and untreated rows. Its other columns are adjusted for, so exclude any that the treatment changed.
    treatment
        The column, of two to ten values, that has each row's arm.
    outcome
        The column of numbers, or of two answers, that the treatment may have changed.
    estimand
        The average effect on all rows (ate), or on the treated (att).
    scale
        Compare the arms' means by their difference, their ratio, or the ratio of their odds.
    by
        Also estimate the effect within each group of these columns.
    target
        A table of another population, whose average effect is wanted.
    treated
        The treatment's value that counts as treated. By default true or 1, or the label that the other negates.
    control
        The arm that the others are compared with.
    positive
        The outcome's answer whose share is wanted. By default as for --treated.
    prefix
        Put this before the names of the columns that --output adds: weight and overlap.
    """
    job = Job([table, target] if target else [table], reading, outputs, width=Width(fitting))
    job.add_columns(job.files[0], [f"{prefix}weight", f"{prefix}overlap"], "--prefix")
    treatment, outcome = job.name("--treatment", treatment), job.name("--outcome", outcome)
    groups = list(job.columns("--by", by).columns)
    tables, arguments = job.inputs(fitting)
    rows, *wanted = job.sampled(tables, sampling)
    result = treatment_effect(
        rows,
        treatment,
        outcome,
        estimand=estimand,
        target=wanted[0] if wanted else None,
        scale=scale,
        by=groups,
        treated=treated,
        control=control,
        positive=positive,
        **arguments,
    )
    job.deliver(result, [result.weights, result.overlap])
