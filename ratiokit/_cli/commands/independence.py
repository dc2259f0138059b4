"""`ratiokit independence`."""

from pathlib import Path

import pandas as pd

from ratiokit._cli.job import Job
from ratiokit._cli.options import Outputs, OwnMethod, Reading, Repeated, Running, Sampling, Side
from ratiokit._core import InputError
from ratiokit._dependence.information import independence_test


def independence(
    file: Path,
    /,
    *,
    x: Side,
    y: Side,
    given: Repeated[str] = (),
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
    given
        Columns to condition on: does --x tell anything of --y, once these are known?
    n_resamples
        Permutations. The least p-value is one over their number plus one.
    """
    job = Job([file], reading, outputs)
    sides = job.sides(x, y, sampling)
    known = job.columns("--given", given) if given else None
    if known is not None and (both := [name for side in sides for name in side.columns if name in known.columns]):
        raise InputError(f"--given names {both[0]!r}, which is tested. Nothing is left of a column once it is known.")
    result = independence_test(*sides, given=known, n_resamples=n_resamples, method=method, **running.arguments)
    job.deliver(result, pd.DataFrame([result.to_dict()]).drop(columns=["given", "diagnostics"]))
