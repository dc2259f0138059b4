"""Which of a column's levels may be named in a summary or stored in a file, since they identify no one."""

import re
from collections.abc import Mapping

from .column import MAX_LEVELS, Column

SHARED_ROWS = 10  # that must share a value, for it to be no one's own
_ADDRESS = re.compile(r"\S@\S+\.\S")
_REMARK_WORDS = 5  # a longer level that few rows have is someone's own remark


def hidden_levels(counts: Mapping[str, int]) -> frozenset[str]:
    """All of a column that has hundreds of levels, however frequent; and otherwise addresses and rare remarks."""
    if len(counts) > MAX_LEVELS:
        return frozenset(counts)
    return frozenset(
        level
        for level, count in counts.items()
        if _ADDRESS.search(level) or (count < SHARED_ROWS and len(level.split()) >= _REMARK_WORDS)
    )


def shown_levels(*columns: Column) -> dict[str, str]:
    """Each level that some row of a category has, or for a hidden one its rank by frequency."""
    counts: dict[str, int] = {}
    for column in columns:
        for level, count in zip(column.levels, column.counts.tolist(), strict=True):
            if count:
                counts[level] = counts.get(level, 0) + count
    hidden, ranked = hidden_levels(counts), sorted(counts, key=lambda level: -counts[level])
    return {level: f"(level {rank})" if level in hidden else level for rank, level in enumerate(ranked, 1)}
