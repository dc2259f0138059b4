"""A column of a format that has types: Parquet, JSON Lines, SPSS, Stata or SAS."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiokit._tables import Column
from ratiokit._tables.spelling import fold
from .numbers import exactly


def parse_typed(cells: pa.Array, na_values: Sequence[str], *, is_category: bool) -> pd.Series | Column:
    """The cells as pandas holds them, without the `na_values`. Categories are a `Column`."""
    if pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type):
        found = exactly(cells, cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), na_values)
    else:
        found = cells.to_pandas(date_as_object=False, types_mapper=lambda kind: _nullable(kind, cells))
    if na_values and found.dtype.kind == "f":
        found = found.mask(np.isin(found, pd.to_numeric(list(na_values), errors="coerce").astype(found.dtype)))
    elif na_values and found.dtype.kind == "O" and not pa.types.is_nested(cells.type):
        folded = set(map(fold, na_values))
        found = found.mask(found.isin([each for each in found.dropna().unique() if fold(each) in folded]))
    if is_category and found.dtype.kind in "iu":  # as floats, long ones would merge
        found = found.astype("category")
    if not is_category and found.dtype.kind != "O":
        return found
    column = Column.read(found)
    return column.as_category() if is_category or column.kind == "category" else found


def _nullable(kind: pa.DataType, cells: pa.Array) -> pd.BooleanDtype | None:
    return pd.BooleanDtype() if pa.types.is_boolean(kind) and cells.null_count else None
