"""`ratiokit outliers`."""

from pathlib import Path
from typing import Literal

from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, RatioFitting, Reading, Sampling
from ratiokit._cli.width import Width
from ratiokit._compare.outliers import detect_outliers


def outliers(
    reference: Path,
    new: Path,
    /,
    *,
    alpha: float = 0.05,
    correction: Literal["fdr"] | None = None,
    prefix: str = "outlier_",
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    fitting: RatioFitting = RatioFitting(),
    reading: Reading = Reading(),
) -> None:
    """Find the new rows that are unlike a reference of ordinary ones.

    Parameters
    ----------
    reference
        A table of ordinary rows.
    new
        The rows to score.
    alpha
        The share of ordinary rows that may be flagged.
    correction
        With fdr, --alpha is the share of flagged rows that may be ordinary.
    prefix
        What stands before score, pvalue and flag in the names of the columns that --output adds.
    """
    job = Job([reference, new], reading, outputs, width=Width(fitting))
    job.add_columns(job.files[1], [prefix + each for each in ("score", "pvalue", "flag")], "--prefix")
    (known, new_rows), arguments = job.inputs(fitting)
    (known,) = job.sampled([known], sampling)
    result = detect_outliers(known, new_rows, alpha=alpha, correction=correction, **arguments)
    job.deliver(result, [result.scores, result.pvalues, result.flags])
