"""`ratiokit cluster`."""

from pathlib import Path

from ratiokit._cli.job import Job
from ratiokit._cli.options import Fitting, Outputs, Reading
from ratiokit._cli.width import Width
from ratiokit._dependence.structure import cluster as find_clusters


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
        The table.
    n_clusters
        The number of groups, at most 100.
    label_name
        The name of the column that --output adds.
    """
    job = Job([file], reading, outputs, width=Width(fitting))
    job.add_columns(job.files[0], [label_name], "--label-name")
    (table,), arguments = job.inputs(fitting)
    result = find_clusters(table, n_clusters, **arguments)
    job.deliver(result, [result.labels])
