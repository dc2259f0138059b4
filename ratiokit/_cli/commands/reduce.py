"""`ratiokit reduce`."""

from pathlib import Path
from typing import Literal

from ratiokit._cli.job import Job
from ratiokit._cli.options import Fitting, Outputs, Reading, Responses, Sampling, check_needs
from ratiokit._dependence.reduction import MAX_COMPONENTS, reduce_dimension


def reduce(
    file: Path,
    /,
    *,
    response: Responses,
    n_components: int | Literal["auto"] = "auto",
    solver: Literal["cg", "heuristic"] = "cg",
    apply: Path | None = None,
    prefix: str = "component_",
    outputs: Outputs = Outputs(),
    sampling: Sampling = Sampling(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> None:
    """Find a few combinations of a table's columns that keep what they say about a response.

    --output gets the table's rows, with a further column for each direction.

    Parameters
    ----------
    file
        The table.
    n_components
        The number of directions, or auto to choose it.
    solver
        Conjugate gradients, or the heuristic eigenvector update.
    apply
        Project this file's rows in the same way, and write those to --output in place of the table's.
    prefix
        What stands before 1, 2 and so on in the names of the columns that --output adds.
    """
    check_needs("--apply", apply, "--output, the file to write its projected rows to", outputs.output)
    job = Job([file], reading, outputs, apply)
    job.add_columns(job.applied, [f"{prefix}{k + 1}" for k in range(MAX_COMPONENTS)], "--prefix")
    y = job.columns("--response", response)
    tables, arguments = job.inputs(fitting)
    (X,) = job.sampled(tables, sampling)
    result = reduce_dimension(X, y, n_components=n_components, solver=solver, **arguments)
    job.deliver(result, result.transform(job.applied.table).T if outputs.output else ())
