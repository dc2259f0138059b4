"""`ratiokit rank`."""

from pathlib import Path
from typing import Literal

from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, RatioFitting, Reading, Responses, Sampling
from ratiokit._dependence.ranking import rank_features


def rank(
    file: Path,
    /,
    *,
    response: Responses,
    strategy: Literal["marginal", "joint"] = "marginal",
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    fitting: RatioFitting = RatioFitting(),
    reading: Reading = Reading(),
) -> None:
    """Rank a table's columns by how much a response depends on them, in any way.

    --output gets a row for each column, best first.

    Parameters
    ----------
    file
        The table.
    strategy
        Score each column alone, or jointly: that finds interactions, and passes over copies.
    """
    job = Job([file], reading, outputs, in_parts=True, n_jobs=fitting.n_jobs)
    y = job.columns("--response", response)
    tables, arguments = job.inputs(fitting)
    (X,) = job.sampled(tables, sampling)
    result = rank_features(X, y, strategy=strategy, **arguments)
    job.deliver(result, result._table().set_axis(["column", "score", "pvalue", "adjusted_pvalue"], axis=1))
