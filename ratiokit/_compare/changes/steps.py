"""Steps so large that their column looks like a trend, and would hide any smaller change."""

from itertools import pairwise

import numpy as np
from scipy.special import stdtr

from ratiokit._core import TINIEST, TINY, Array
from ratiokit._core.ranks import normal_scores
from .innovations import memory_cost
from .levels import best_level, lag_one
from .partition import partition, wanders

_ROUNDS = 3  # a step can hide a smaller one, and that a third
_ABRUPT = 0.6  # of the difference between two pieces' levels, which must show right at the step
_LITTLE_MEMORY = 0.4  # an autocorrelation that no staircase leaves of a walk
_EDGE_ROWS = 5  # on either side of a step


def large_steps(column: Array, shortest: int | None) -> list[int]:
    """The steps between which a column that `wanders` holds steady. None, if it truly trends or wanders."""
    steps: list[int] = []
    for _ in range(_ROUNDS):
        steps = sorted({*steps, *partition(without_steps(column, steps)[:, None], shortest)})
        if not wanders(without_steps(column, steps)):
            break
    if _holds_steady(column, steps):
        return steps
    # Many steps that go one way look like a single line to `partition`. Enough steps also follow a walk, roughly.
    level = best_level((column - column.mean()) / column.std(), np.arange(len(column)))
    steps, is_clear = level.edges[1:-1].tolist(), lag_one(level.rest) < _LITTLE_MEMORY
    return steps if is_clear and np.diff(level.edges).min() >= (shortest or 0) and _holds_steady(column, steps) else []


def _holds_steady(column: Array, steps: list[int]) -> bool:
    rest, pieces = without_steps(column, steps), np.split(column, steps)
    return not wanders(rest) and all(map(_is_abrupt, pieces, pieces[1:])) and _beats_memory(column, rest, len(steps))


def without_steps(column: Array, steps: list[int]) -> Array:
    return np.concatenate([piece - np.median(piece) for piece in np.split(column, steps)])


def step_pvalues(column: Array, steps: list[int]) -> list[float]:
    """By a rank test between neighbouring pieces, with the rows that their memory leaves, corrected for the search."""
    rest = without_steps(column, steps)
    memory = max(lag_one(rest), 0)
    found = []
    for before, after in pairwise(np.split(column, steps)):
        scores = normal_scores(np.r_[before, after])
        sides = np.split(scores, [len(before)])
        variance = sum(np.sum((side - side.mean()) ** 2) for side in sides) / (len(scores) - 2)
        noise = variance * (1 + memory) / (1 - memory + TINY)
        t = abs(sides[1].mean() - sides[0].mean()) / np.sqrt(noise * (1 / len(before) + 1 / len(after)) + TINY)
        found.append(float(np.clip(2 * len(column) * stdtr(len(scores) - 2, -t), TINIEST, 1)))
    return found


def _is_abrupt(before: Array, after: Array) -> bool:
    levels = np.median(after) - np.median(before)
    edges = np.median(after[:_EDGE_ROWS]) - np.median(before[-_EDGE_ROWS:])
    return bool(edges * levels >= _ABRUPT * levels**2)


def _beats_memory(column: Array, rest: Array, n_steps: int) -> bool:
    """Whether the steps explain the column better than a line and autocorrelation do, by more than they are charged."""
    time = np.arange(len(column))
    detrended = column - np.polynomial.Polynomial.fit(time, column, 1)(time)
    return memory_cost(rest - rest.mean(), n_steps) < memory_cost(detrended, 0)
