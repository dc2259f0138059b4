"""`ratiokit independence`."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, OwnMethod, Reading, Running, Sampling, Side
from ratiokit._dependence.information import independence_test


def independence(
    file: Path,
    /,
    *,
    x: Side,
    y: Side,
    n_resamples: int = 999,
    method: OwnMethod = "auto",
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    running: Running = Running(),
    reading: Reading = Reading(),
) -> None:
    """Test whether two columns, or two groups of columns, depend on each other in any way.

    --output gets the result as a table of one row.

    Parameters
    ----------
    file
        The table.
    n_resamples
        Permutations. The least p-value is one over their number plus one.
    """
    job = Job([file], reading, outputs)
    found = independence_test(*job.sides(x, y, sampling), n_resamples=n_resamples, method=method, **asdict(running))
    job.deliver(found, pd.DataFrame([found.to_dict()]).drop(columns="diagnostics"))
