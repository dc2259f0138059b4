"""Breaks in a series that trends or wanders: the best partition into straight pieces.

This is a description, and carries no p-values: a walk in which nothing changes is split too.
"""

import numpy as np

from ratiokit._core import TINIEST, TINY, Array

_MAX_GRID = 1500  # candidate starts; the search is quadratic in them
_SHORTEST = 3  # rows; a line passes through any two
_STRAIGHT = 0.5  # the share of variance that a line must explain
# 1 − autocorrelation: below the first, and below the second over n, a unit root is not ruled out (as by Dickey
# and Fuller's test); below the third, filtering leaves too little to scan.
_LOOSE, _UNIT_ROOT, _ADRIFT = 0.4, 16, 0.03
_EVIDENCE_ROWS = 500  # a longer series' rows are not that many pieces of evidence
_CHARGE = 0.7  # for a piece, times log n for its start and for each column, much as in BIC


def wanders(column: Array) -> bool:
    """Whether a column shows no mean reversion: a line explains it, or a unit root may."""
    n, centred = len(column), column - column.mean()
    variance = max(centred.var(), TINIEST)
    looseness = np.mean(np.diff(centred) ** 2) / (2 * variance)  # 1 − autocorrelation
    time = np.arange(n) - (n - 1) / 2
    straight = (time @ centred) ** 2 / (time @ time) / (n * variance)
    return bool(np.ptp(column) and (straight > _STRAIGHT or looseness < max(min(_LOOSE, _UNIT_ROOT / n), _ADRIFT)))


def partition(series: Array, shortest: int | None) -> list[int]:
    """The starts of the pieces that minimise squared error plus a charge for each piece."""
    n, width = series.shape
    values, time = (series - series.mean(axis=0)) / np.maximum(series.std(axis=0), TINIEST), np.arange(n) - n / 2
    sums, moments = (np.vstack([np.zeros(width), each.cumsum(axis=0)]) for each in (values, values * time[:, None]))
    shortest = shortest or _SHORTEST
    # Errors are against the series' whole variance.
    charge = _CHARGE * np.log(min(n, _EVIDENCE_ROWS)) * max(n / _EVIDENCE_ROWS, 1) * (1 + width)

    def cost(start: Array | int, end: Array | int) -> Array:
        """The piece's squared error, less the sum of its squares, plus its charge."""
        size = np.asarray(end - start, float)
        total = sums[end] - sums[start]
        tilt = moments[end] - moments[start] - total * np.asarray((start + end - 1 - n) / 2)[..., None]
        slope_gain = (tilt**2).sum(axis=-1) / np.maximum(size * (size**2 - 1) / 12, TINY)
        found = charge - (total**2).sum(axis=-1) / np.maximum(size, 1) - slope_gain
        return np.where(size >= shortest, found, np.inf)

    grid = np.unique(np.linspace(0, n, min(n, _MAX_GRID) + 1).round().astype(int))
    best, previous = np.zeros(len(grid)), np.zeros(len(grid), int)
    for k in range(1, len(grid)):
        totals = best[:k] + cost(grid[:k], grid[k])
        best[k], previous[k] = totals.min(), totals.argmin()
    edges, k = [n], len(grid) - 1
    while k:
        k = previous[k]
        edges.insert(0, int(grid[k]))
    for k in range(1, len(edges) - 1):  # from the grid to the row
        splits = np.arange(edges[k - 1] + 1, edges[k + 1])
        edges[k] = int(splits[(cost(edges[k - 1], splits) + cost(splits, edges[k + 1])).argmin()])
    return edges[1:-1]
