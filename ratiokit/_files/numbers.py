"""Numbers as people and statistics offices write them. The patterns serve both Python and Arrow."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiokit._core import Array
from ratiokit._tables.column import EXACT

UNITS = re.compile("^±|[ \u00a0\u202f]*[$€£¥%][ \u00a0\u202f]*")
_GROUP = {mark: f"[{other}'’ \u00a0\u202f]" for mark, other in (".,", ",.")}
_UNSIGNED = {
    mark: rf"((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)(e[-+]?\d+)?"
    for mark, group in _GROUP.items()
}
# For each decimal mark. Accountants write a negative number in brackets, or with its sign last.
NUMBER = {
    mark: re.compile(rf"[-+−]?({size}|inf(inity)?)|\({size}\)|{size}-", re.ASCII) for mark, size in _UNSIGNED.items()
}
# Letters such as p for provisional, which leave out those of most units; anything short in brackets; or stars.
_LETTERS, _SIGNS = "[bcdefinprsuvz]{1,4}", r"\[[a-z][a-z\d ,]{0,7}\]|\([a-z]{1,3}\)|[*†‡]+"
FOOTNOTE = re.compile(rf"(\d%?)( +{_LETTERS}| *({_SIGNS}))$")
LONE_FOOTNOTE = re.compile(rf": *@?[a-z]{{1,4}}|{_SIGNS}")
BOUND = re.compile(r"(\d)[-+]$")  # a census writes 250,000+ for that much or more, and 2,500- for that much or less


def parse_numbers(cells: pa.Array, decimal: str, *, footnotes: bool) -> tuple[pa.Array, Array]:
    """Trimmed cells in lower case, as a program would write them and as floats. A stray one is null in the first."""
    # A plain cast settles most columns, far faster than the pattern does.
    if decimal == "." or not pc.any(pc.match_substring(cells, ".")).as_py():
        plain = cells if decimal == "." else pc.replace_substring(cells, ",", ".")
        if (values := as_floats(plain)) is not None:
            return plain, values
    if footnotes:
        cells = pc.if_else(_matches(cells, LONE_FOOTNOTE), "nan", cells)
        for pattern in (FOOTNOTE, BOUND):
            cells = pc.replace_substring_regex(cells, pattern.pattern, r"\1")
    bare = pc.replace_substring_regex(cells, UNITS.pattern, "")
    size = pc.replace_substring(pc.replace_substring_regex(bare, f"^[-+−(]|[-)]$|{_GROUP[decimal]}", ""), ",", ".")
    signed = pc.binary_join_element_wise(pc.if_else(pc.match_substring_regex(bare, "^[-−(]|-$"), "-", ""), size, "")
    plain = pc.if_else(pc.or_(_matches(bare, NUMBER[decimal]), pc.equal(bare, "nan")), signed, None)
    is_percent = pc.match_substring(cells, "%").fill_null(False).to_numpy(zero_copy_only=False)
    return plain, _floats(plain) / np.where(is_percent, 100, 1)


def exactly(plain: pa.Array, values: Array, na_values: Sequence[str]) -> pd.Series:
    """The `values` without those in `na_values`, so that -99 is also -99.0. `plain` is the same numbers, unrounded.

    Whole numbers too long for a float are 64-bit integers, or else categories.
    """
    is_missing = np.isnan(values)
    if na_values:
        is_missing |= np.isin(values, pd.to_numeric(list(na_values), errors="coerce"))
        values = np.where(is_missing, np.nan, values)
    sizes = np.abs(values)
    if (sizes >= EXACT).any():
        digits = pc.replace_substring_regex(pc.if_else(is_missing, None, plain.cast(pa.string())), r"^\+|\.0*$", "")
        if pc.all(pc.match_substring_regex(digits, r"^-?\d+$")).as_py():
            with suppress(pa.ArrowInvalid):
                return digits.cast(pa.int64()).to_pandas(
                    types_mapper=lambda _: pd.Int64Dtype() if is_missing.any() else None
                )
            return digits.dictionary_encode().to_pandas()
    elif not is_missing.any() and (sizes == sizes.round()).all():
        return pd.Series(values.astype(np.int64))
    return pd.Series(values, copy=True)  # Arrow's memory is read-only


def as_floats(cells: pa.Array) -> Array | None:
    """None unless every cell is empty, or a number as a program writes it."""
    try:
        return _floats(cells)
    except pa.ArrowInvalid:
        return None


def _floats(plain: pa.Array) -> Array:
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _matches(cells: pa.Array, pattern: re.Pattern[str]) -> pa.Array:
    return pc.match_substring_regex(cells, f"^({pattern.pattern})$")
