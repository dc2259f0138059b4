"""`ratiokit estimate`."""

from pathlib import Path

from ratiokit._cli.findings import Asking, Findings
from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, Reading, Sampling
from ratiokit._core import InputError
from ratiokit._display import View, counted, design_facts
from ratiokit._shift.weights import Sample


def estimate(
    file: Path,
    /,
    *,
    asking: Asking = Asking(),
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    reading: Reading = Reading(),
) -> None:
    """Estimate means, totals, quantiles and regressions from a survey that has its weights.

    --output gets all the estimates as one table.

    Parameters
    ----------
    file
        The survey.
    """
    asking.check()
    if asking.is_empty:
        raise InputError("Say what to estimate, with --mean, --total, --quantile or --regression.")
    job = Job([file], reading, outputs)
    asking, (table,) = asking.spelled(job), job.sampled([job.files[0].table], sampling)
    found = Findings(Sample(table), asking)
    view = View(
        "Estimates",
        f"from {counted(len(table), 'row')}",
        facts=design_facts({"the sample": table}),
        sections=found.sections,
    )
    notes = dict.fromkeys(note for result in found.results for note in result.diagnostics)
    job.deliver(None, found.table, view=view, keys=found.keys | {"diagnostics": list(notes)})
