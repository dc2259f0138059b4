"""A column's level as a staircase on a line, which the models of its seasons and its volatility must not absorb."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ratiokit._core import TINIEST, Array
from ratiokit._core.spectrum import ridge_solve
from .contrasts import SHORTEST, cumulative, window_contrasts

STEP_CHARGE = 3  # times log n, which a steady series seldom pays
MAX_ORDER = 6  # of an autoregression; longer memories are rare, and costly to estimate
_LEAST_NOISE = 1e-6  # of a standardised column's variance, or two lags would fit an exact sine better than a season
_MAX_STEPS = 12  # further ones pass for memory


class Level(NamedTuple):
    """What a staircase on a line leaves, the slope, twice the negative penalised log-likelihood, and the edges."""

    rest: Array
    slope: float
    cost: float
    edges: Array


def staircases(column: Array, max_steps: int, shortest: int = SHORTEST) -> Iterator[Array]:
    """The edges of one piece, then of two, and so on: each time, the cut that lowers the squared error most."""
    sums, edges = cumulative(column[None]), [0, len(column)]

    def best_cut(start: int, end: int) -> list[tuple[float, int]]:
        splits = np.arange(start + shortest, end - shortest + 1)
        sizes = np.abs(window_contrasts(sums, start, splits, end)[0])
        return [(sizes.max(), splits[sizes.argmax()])] if len(splits) else []

    yield np.array(edges)
    cuts = best_cut(*edges)
    while cuts and len(edges) - 2 < max_steps:
        cuts.sort()
        _, cut = cuts.pop()
        edges.insert(at := int(np.searchsorted(edges, cut)), cut)
        cuts += [each for piece in pairwise(edges[at - 1 : at + 2]) for each in best_cut(*piece)]
        yield np.array(edges)


def piece_means(column: Array, edges: Array) -> Array:
    """For each row, the mean of its piece."""
    return np.repeat(np.add.reduceat(column, edges[:-1]) / np.diff(edges), np.diff(edges))


def best_level(column: Array, ticks: Array, max_steps: int = _MAX_STEPS) -> Level:
    """The staircase on a line that fits a column best, beside an autoregression."""
    n, time = len(column), ticks - ticks.mean()

    def fit(edges: Array) -> Level:
        rest, ramp = column - piece_means(column, edges), time - piece_means(time, edges)
        rest -= ramp * (slope := ramp @ rest / (ramp @ ramp))
        return Level(rest, slope, autoregression(rest)[1] + STEP_CHARGE * (len(edges) - 2) * np.log(n), edges)

    best = fit(np.array([0, n]))
    for start in (column, best.rest) if max_steps else ():  # a step tilts the line, and a line looks like many steps
        best = min([best, *map(fit, staircases(start, max_steps))], key=lambda each: each.cost)
    return best


def lag_one(column: Array) -> float:
    """The autocorrelation of neighbouring rows."""
    centred = column - column.mean()
    return float(centred[1:] @ centred[:-1] / (centred @ centred + TINIEST))


def autoregression(centred: Array) -> tuple[Array, float]:
    """Least-squares coefficients, of the order that BIC chooses, and that criterion."""
    n, order = len(centred), min(MAX_ORDER, len(centred) // 10)
    lagged = np.lib.stride_tricks.sliding_window_view(centred, order + 1)[:, [*range(order - 1, -1, -1), order]]
    gram = lagged.T @ lagged / len(lagged) + _LEAST_NOISE * np.eye(order + 1)
    # The last row of the Cholesky factor holds what each further lag explains.
    errors = np.cumsum(np.linalg.cholesky(gram)[-1, ::-1] ** 2)[::-1]
    best = int(np.argmin(costs := n * np.log(errors) + np.arange(order + 1) * np.log(n)))
    return ridge_solve(gram[:best, :best], gram[:best, -1], 0), float(costs[best])
