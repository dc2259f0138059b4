"""`ratiokit weights`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ratiokit._cli.findings import Asking, Findings
from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, RatioFitting, Reading, Repeated, Sampling, check_needs
from ratiokit._cli.scheduler import connected
from ratiokit._cli.width import Width
from ratiokit._core import check_count
from ratiokit._files.spelling import names
from ratiokit._shift.weights import Margins, importance_weights, margins_of

_MAX_REPLICATES = 1000  # columns; their standard errors are then good to 2%


def weights(
    source: Path,
    target: Path,
    /,
    *,
    source_weight: str | None = None,
    target_weight: str | None = None,
    target_count: str | None = None,
    margins: bool = False,
    margins_size: float | None = None,
    source_groups: Repeated[str] = (),
    target_groups: Repeated[str] = (),
    calibrate: Repeated[str] = (),
    weight_power: float = 1.0,
    max_weight: float | None = None,
    pooled: bool = False,
    replicates: int | None = None,
    apply: Path | None = None,
    weight_name: str = "weight",
    scheduler: str | None = None,
    asking: Asking = Asking(),
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    fitting: RatioFitting = RatioFitting(),
    reading: Reading = Reading(),
) -> None:
    """Weight the rows of a biased table so that they speak for a target.

    Parameters
    ----------
    source
        The biased table.
    target
        A table of the population of interest: its rows, its cells, or with --margins its margins.
    source_weight
        The source's column of design weights.
    target_weight
        The target's column of design weights.
    target_count
        The target's column of counts, if each of its rows is a cell, as in a census table.
    margins
        Read TARGET as margins, under the header column,level,value. A mean has no level. Cross two as in sex*age.
    margins_size
        The size of the sample behind the margins. By default they are exact.
    source_groups
        The source's column of clusters, whose rows are not independent. Several make a cluster together.
    target_groups
        The target's.
    calibrate
        Columns whose means and shares must match the target's exactly.
    weight_power
        Flatten the weights by this exponent, from 0 to 1.
    max_weight
        Cap the weights, which average 1.
    pooled
        Let the small groups of --by borrow strength for --mean, by a multilevel model averaged over the target.
    replicates
        Add so many columns of replicate weights to --output, for the error of any other statistic.
    apply
        Weight this file's rows in the same way, check their balance, and write them to --output in place of the
        source's.
    weight_name
        The name of the column that --output adds.
    scheduler
        The address of a running Dask cluster to do the passes over the rows.
    """
    asking.check()
    check_needs("--pooled", pooled, "--mean and --by", asking.mean and asking.by)
    check_needs("--margins-size", margins_size is not None, "--margins", margins)
    check_needs("--apply", apply, "--output, the file to write its rows and their weights to", outputs.output)
    has_rows = outputs.output and not apply
    check_needs("--replicates", replicates is not None, "--output, and cannot go with --apply", has_rows)
    count = 0 if replicates is None else check_count("--replicates", replicates, 2, _MAX_REPLICATES)
    with connected(scheduler) as place:
        job = Job(
            [source, target],
            reading,
            outputs,
            apply,
            width=Width(fitting),
            in_parts=True,
            n_jobs=fitting.n_jobs,
            as_written={1: ("column", "level")} if margins else {},
        )
        job.add_columns(job.applied, [weight_name, *(f"{weight_name}_{k + 1}" for k in range(count))], "--weight-name")
        asking = asking.spelled(job)
        (biased, wanted), arguments = job.inputs(fitting)
        calibrated = names(calibrate, list(biased.columns))
        job.use(calibrated)
        tables = job.sampled([place(biased)] if margins else [place(biased), place(wanted)], sampling)
        importance = importance_weights(
            tables[0],
            _margins(job, margins_size) if margins else tables[1],
            source_weight=source_weight and job.name("--source-weight", source_weight),
            target_weight=target_weight and job.name("--target-weight", target_weight, file=1),
            target_count=target_count and job.name("--target-count", target_count, file=1),
            source_groups=list(job.columns("--source-groups", source_groups).columns) or None,
            target_groups=list(job.columns("--target-groups", target_groups, file=1).columns) or None,
            calibrate=calibrated,
            weight_power=weight_power,
            max_weight=max_weight,
            **arguments,
        )
        findings, view = Findings(importance, asking, pooled=pooled), importance._view()
        keys, sections = findings.keys, findings.sections
        view, added = replace(view, sections=[view.sections[0], *sections, *view.sections[1:]]), [importance.weights]
        if apply:
            applied = importance.apply(place(job.applied.table))
            view, added = applied._view(view), [applied.weights]
            keys |= {"applied": applied.to_dict()} if outputs.json else {}
        added += list(importance.replicates(count, random_state=fitting.random_state).T) if count else []
        job.deliver(importance, map(np.asarray, added), view=view, keys=keys)


def _margins(job: Job, size: float | None) -> Margins:
    source, target = job.files
    job.use(names(["column", "level", "value"], list(target.table.columns)), [target])
    margins = margins_of(target.table, source.table.columns, size)
    job.use([name for key in margins.values for name in key], [source, job.applied])
    return margins
