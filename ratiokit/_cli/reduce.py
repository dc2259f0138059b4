"""`ratiokit reduce`."""

from pathlib import Path
from typing import Literal

from .._dependence.lsdr import MAX_COMPONENTS
from .._dependence.reduction import reduce_dimension
from .independence import chosen
from .labelled import inputs
from .options import Fitting, Outputs, Reading, Repeated
from .reading import read, read_all
from .writing import check_new_columns, check_outputs, deliver


def reduce(
    file: Path,
    /,
    *,
    response: Repeated,
    n_components: int | Literal["auto"] = "auto",
    solver: Literal["cg", "heuristic"] = "cg",
    apply: Path | None = None,
    prefix: str = "component_",
    outputs: Outputs = Outputs(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> None:
    """Find a few combinations of a table's columns that keep what they say about a response.

    --output gets the table's rows, with a further column for each direction.

    Parameters
    ----------
    file
        The table: CSV, TSV or Parquet.
    response
        The column of numbers or classes to explain. Repeat the flag for several.
    n_components
        The number of directions, or auto to choose it.
    solver
        Conjugate gradients, or the heuristic eigenvector update.
    apply
        Project this file's rows in the same way, and write those to --output in place of the table's.
    prefix
        What stands before 1, 2 and so on in the names of the columns that --output adds.
    """
    check_outputs(outputs, [file, apply])
    if apply and not outputs.output:
        raise ValueError("--apply needs --output, the file to write its projected rows to.")
    (known,) = read_all([file], reading)
    written = read(apply, reading, like=known) if apply else known
    added = [f"{prefix}{k + 1}" for k in range(MAX_COMPONENTS)]
    if outputs.output:
        check_new_columns(written, added, "Name the new ones with --prefix.")
    y = chosen(known.table, response, "--response")
    (X,), arguments = inputs([known.table], list(map(str, y.columns)), fitting)
    found = reduce_dimension(X, y, n_components=n_components, solver=solver, **arguments)
    projected = dict(zip(added, found.transform(written.table).T, strict=False)) if outputs.output else {}
    deliver(outputs, found._view(), found.to_dict, written, projected)
