"""`ratiokit rank`."""

from pathlib import Path
from typing import Literal

from .._dependence.ranking import rank_features
from .independence import chosen
from .labelled import inputs
from .options import Fitting, Outputs, Reading, Repeated
from .reading import read_all
from .writing import check_outputs, deliver


def rank(
    file: Path,
    /,
    *,
    response: Repeated,
    strategy: Literal["marginal", "joint"] = "marginal",
    outputs: Outputs = Outputs(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> None:
    """Rank a table's columns by how much a response depends on them, in any way.

    --output gets a row for each column, best first.

    Parameters
    ----------
    file
        The table: CSV, TSV or Parquet.
    response
        The column of numbers or classes to explain. Repeat the flag for several.
    strategy
        Judge each column alone, or jointly: that finds interactions, and passes over copies.
    """
    check_outputs(outputs, [file])
    table = read_all([file], reading)[0].table
    y = chosen(table, response, "--response")
    (X,), arguments = inputs([table], list(map(str, y.columns)), fitting)
    found = rank_features(X, y, strategy=strategy, **arguments)
    rows = found._table().set_axis(["column", "score", "pvalue", "adjusted_pvalue"], axis=1)
    deliver(outputs, found._view(), found.to_dict, rows)
