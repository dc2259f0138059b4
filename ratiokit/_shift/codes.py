"""Whole numbers that are codes, as of regions or occupations. A fit takes them for measurements, and blurs them."""

import numpy as np

from ratiokit._core import note
from ratiokit._tables import Column, Encoding, Table
from ratiokit._tables.features import CategoryFeatures
from .level_counts import Counts

_LEAST_VALUES = 10  # trees follow fewer one by one
_VALUE_ROWS = 5  # on average, for values to count as recurring
_HEAD_ROWS = 20_000  # show that
_SPIKES = 2  # values, such as 0 or a top code, at which a measurement's share may jump too
_NOTABLE = 0.2  # the spread of the log ratios, below which little bias is at stake
_CLEAR = 8.0  # standard errors of the neighbours' products by which the squares must pass chance
_UNRELATED = 0.4  # the neighbours' correlation, which is about 1 for a measurement and 0 for codes


def note_codes(encoding: Encoding, first: Table, second: Table) -> None:
    """Where the shares of a number's values differ between tables in memory, and those of neighbours do so unalike."""
    for name in (name for name, kind in encoding.kinds.items() if kind == "number"):
        if not _recurs(first.columns[name]):
            continue
        counts = Counts.of(encoding.with_features([CategoryFeatures(name, [])]), first, second)
        if counts.spread() and _is_jagged(counts[np.argsort(counts.levels.astype(float))]):
            note(
                "possible_codes",
                f"The shares of {name!r} differ value by value, as those of codes would, but it is read as a number. "
                f"If it holds codes, make it a category: .astype('category') in pandas, or --categories {name}.",
                name,
            )


def _recurs(column: Column) -> bool:
    head = column[:_HEAD_ROWS]
    if head.kind != "number" or ((values := head.values[~head.missing]) % 1).any():
        return False
    return _LEAST_VALUES <= len(np.unique(values)) <= len(values) / _VALUE_ROWS


def _is_jagged(counts: Counts) -> bool:
    counts = counts[np.sort(np.argsort(np.abs(counts.residuals))[:-_SPIKES])]
    if counts.spread() < _NOTABLE:
        return False
    residuals = counts.residuals
    excess = residuals @ residuals - len(residuals)
    return bool(excess > _CLEAR * np.sqrt(len(residuals)) and residuals[1:] @ residuals[:-1] < _UNRELATED * excess)
