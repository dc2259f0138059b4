"""`ratiokit canonical`."""

from pathlib import Path

import numpy as np

from .._core.checks import check_count
from .._dependence.canonical import canonical_dependency
from .._dependence.lscda import MAX_PAIRS
from .independence import chosen
from .options import Outputs, Reading, Repeated
from .reading import read_all
from .writing import check_new_columns, check_outputs, deliver


def canonical(
    file: Path,
    /,
    *,
    x: Repeated,
    y: Repeated,
    n_components: int = 1,
    prefix: str = "canonical_",
    random_state: int = 0,
    n_jobs: int | None = None,
    outputs: Outputs = Outputs(),
    reading: Reading = Reading(),
) -> None:
    """Find a combination of each of two groups of columns, so that the two depend on each other in any way.

    Parameters
    ----------
    file
        A table of at least 30 rows: CSV, TSV or Parquet.
    x
        The columns of one side. Repeat the flag, or separate names with commas.
    y
        The columns of the other side.
    n_components
        The number of pairs of combinations.
    prefix
        What stands before x1, y1 and so on in the names of the columns that --output adds.
    random_state
        The seed of every random choice.
    n_jobs
        Threads. By default, every core.
    """
    check_outputs(outputs, [file])
    pairs = range(check_count("--n-components", n_components, 1, MAX_PAIRS))
    (rows,) = read_all([file], reading)
    added = [f"{prefix}{side}{k + 1}" for side in "xy" for k in pairs]
    if outputs.output:
        check_new_columns(rows, added, "Name the new ones with --prefix.")
    first, second = chosen(rows.table, x, "--x"), chosen(rows.table, y, "--y")
    if shared := [name for name in first.columns if name in second.columns]:
        raise ValueError(f"--x and --y both name {shared[0]!r}. A column always depends on itself.")
    found = canonical_dependency(
        first,
        second,
        n_components=n_components,
        columns=[*first.columns, *second.columns],
        random_state=random_state,
        n_jobs=n_jobs,
    )
    projected = np.hstack(found.transform(first, second)).T
    deliver(outputs, found._view(), found.to_dict, rows, dict(zip(added, projected, strict=True)))
