"""`ratiokit canonical`."""

from pathlib import Path

import numpy as np

from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, Reading, Running, Sampling, Side
from ratiokit._core import check_count
from ratiokit._dependence.reduction import MAX_PAIRS, canonical_dependency


def canonical(
    file: Path,
    /,
    *,
    x: Side,
    y: Side,
    n_components: int = 1,
    prefix: str = "canonical_",
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    running: Running = Running(),
    reading: Reading = Reading(),
) -> None:
    """Find a combination of each of two groups of columns, so that the two depend on each other in any way.

    Parameters
    ----------
    file
        A table of at least 30 rows.
    n_components
        The number of pairs of combinations.
    prefix
        What stands before x1, y1 and so on in the names of the columns that --output adds.
    """
    pairs = range(check_count("--n-components", n_components, 1, MAX_PAIRS))
    job = Job([file], reading, outputs)
    job.add_columns(job.files[0], [f"{prefix}{side}{k + 1}" for side in "xy" for k in pairs], "--prefix")
    first, second = job.sides(x, y, sampling)
    columns = [*first.columns, *second.columns]
    result = canonical_dependency(first, second, n_components=n_components, columns=columns, **running.arguments)
    job.deliver(result, np.hstack(result.transform(first, second)).T)
