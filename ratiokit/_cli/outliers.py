"""`ratiokit outliers`."""

from pathlib import Path
from typing import Literal

from .._compare.outliers import detect_outliers
from .options import Fitting, Outputs, Reading
from .reading import read_all
from .writing import check_new_columns, check_outputs, deliver


def outliers(
    reference: Path,
    new: Path,
    /,
    *,
    alpha: float = 0.05,
    correction: Literal["fdr"] | None = None,
    method: str = "auto",
    n_components: int | Literal["auto"] | None = None,
    prefix: str = "outlier_",
    outputs: Outputs = Outputs(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> None:
    """Find the new rows that are unlike a reference of ordinary ones.

    Parameters
    ----------
    reference
        A table of ordinary rows: CSV, TSV or Parquet.
    new
        The rows to judge.
    alpha
        The share of ordinary rows that may be flagged.
    correction
        With fdr, --alpha is the share of flagged rows that may be ordinary.
    method
        The ratio estimator: auto, or a lower-case class name such as ulsif.
    n_components
        Fit the ratio in a subspace of this dimension, or auto to choose it.
    prefix
        What stands before score, pvalue and flag in the names of the columns that --output adds.
    """
    check_outputs(outputs, [reference, new])
    known, judged = read_all([reference, new], reading)
    added = [prefix + each for each in ("score", "pvalue", "flag")]
    if outputs.output:
        check_new_columns(judged, added, "Name the new ones with --prefix.")
    found = detect_outliers(
        known.table,
        judged.table,
        alpha=alpha,
        correction=correction,
        method=method,
        n_components=n_components,
        **fitting.arguments(known.table, judged.table),
    )
    values = found.scores, found.pvalues, found.flags
    deliver(outputs, found._view(), found.to_dict, judged, dict(zip(added, values, strict=True)))
