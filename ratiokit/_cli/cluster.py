"""`ratiokit cluster`."""

from pathlib import Path

from .._dependence import clustering
from .options import Fitting, Outputs, Reading
from .reading import read_all
from .writing import check_new_columns, check_outputs, deliver


def cluster(
    file: Path,
    /,
    *,
    n_clusters: int = 2,
    label_name: str = "cluster",
    outputs: Outputs = Outputs(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> None:
    """Split a table's rows into groups of any shape.

    Parameters
    ----------
    file
        The table: CSV, TSV or Parquet.
    n_clusters
        The number of groups, at most 100.
    label_name
        The name of the column that --output adds.
    """
    check_outputs(outputs, [file])
    if not label_name.strip():
        raise ValueError("--label-name must not be empty.")
    (rows,) = read_all([file], reading)
    if outputs.output:
        check_new_columns(rows, [label_name], "Name the new one with --label-name.")
    found = clustering.cluster(rows.table, n_clusters, **fitting.arguments(rows.table))
    deliver(outputs, found._view(), found.to_dict, rows, {label_name: found.labels})
