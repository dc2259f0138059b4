"""One feature of a series, brought into a form that holds steady unless something changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import Array
from ratiokit._tables import MIN_ROWS
from .levels import lag_one
from .partition import wanders
from .seasons import seasonal_ranks, without_seasons
from .steps import large_steps, step_pvalues, without_steps
from .walks import detrended, increments, jump_pvalues, may_be_walk

_LONG_MEMORY = 0.6  # the autocorrelation from which a column may be a walk, and a jump shows best in its increments
_NEARBY = 3  # rows on either side, from which a missing value is imputed


@dataclass(frozen=True)
class Feature:
    """Each array has a value for each row, in order of time.

    Attributes
    ----------
    observed
        NaN where it is missing.
    adjusted
        Without the seasons of its `periods`. Missing values are imputed from nearby rows, so that they break no trend.
    steady
        Also without its large steps or its line, or as a walk's increments. It is NaN where there is nothing to scan,
        since an imputed copy would make that part of the series look unlike a shuffle.
    steps
        The p-values of its large steps or its jumps, by their rows.
    """

    name: str
    observed: Array
    adjusted: Array
    steady: Array
    periods: list[float]
    steps: dict[int, float]
    is_wandering: bool

    @classmethod
    def of(
        cls,
        name: str,
        observed: Array,
        is_number: bool,
        *,
        ticks: Array,
        periods: Sequence[float] | None,
        window: int | None,
        keeps_steps: bool,
        rng: np.random.Generator,
    ) -> Self:
        """If it `keeps_steps`, the large ones stay in `steady`, for a named method to find."""
        seen, steady = np.flatnonzero(~np.isnan(observed)), observed.copy()
        column, found, steps, is_wandering = observed[seen], list[float](), dict[int, float](), False
        if len(seen) >= MIN_ROWS:
            ticks = ticks[seen] - ticks[seen[0]]
            column, season, found = without_seasons(column, ticks, periods)
            steady[seen] = column
            if is_number:
                steady[seen], steps, is_wandering = _steadied(column, ticks, window, keeps_steps)
            if found and not is_wandering:
                steady[seen] = seasonal_ranks(steady[seen], observed[seen], season, rng)
        nearby = np.searchsorted(seen, np.arange(len(observed)))
        nearby[np.isnan(observed)] += rng.integers(-_NEARBY, _NEARBY, len(observed) - len(seen))
        adjusted, steps = column[np.clip(nearby, 0, len(seen) - 1)], {int(seen[at]): p for at, p in steps.items()}
        return cls(name, observed.copy(), adjusted, steady, found, steps, is_wandering)


def _steadied(
    column: Array, ticks: Array, window: int | None, keeps_steps: bool
) -> tuple[Array, dict[int, float], bool]:
    """A number's steady form, its steps' p-values, and whether it trends or wanders apart from those steps."""
    if not (is_loose := wanders(column)) and lag_one(column) < _LONG_MEMORY:
        return column, {}, False
    rises = increments(column, np.diff(ticks))
    # The first row has no increment, and borrows a remote one. Increments that wander too cannot be scanned.
    walk = np.full(len(column), np.nan) if wanders(rises) else np.r_[rises[len(rises) // 2], rises]
    found = jump_pvalues(rises)
    if not is_loose:
        return walk if may_be_walk(column, ticks) else column, found, False
    steps = large_steps(column, window)
    level = detrended(column, ticks, without_steps(column, steps), len(steps))
    if level is not None:
        column, steps = level, large_steps(level, window) if wanders(level) else []
    elif not steps:
        return walk, found, True
    if keeps_steps:
        return column, {}, level is not None
    found |= {at: min(p, found.get(at, 1)) for at, p in zip(steps, step_pvalues(column, steps), strict=True)}
    return without_steps(column, steps), found, level is not None
