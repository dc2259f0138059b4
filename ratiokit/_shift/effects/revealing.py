"""Columns that all but give away the arm or the outcome, and so may be a consequence of them."""

from collections.abc import Hashable

import numpy as np

from ratiokit._core import Array, warn
from ratiokit._core.ranks import mid_ranks
from ratiokit._core.samples import Pool, WeightedRows
from ratiokit._display import listing
from .arms import Arms

_ROWS = 5000  # hold enough of a rare outcome
# Of the ranks' variance, for the arm and for the outcome. The first is a copy that is wrong in one row of 25. The
# second is less, since an outcome's own earlier value is often close to it, and is the best column to adjust for.
_UNEXPLAINED = 0.15, 0.05
_LEAST_PAIRS = 15  # of neighbours; fewer often fall in order by chance


def revealing(arms: Arms, subjects: tuple[str, str], advice: str, rng: np.random.Generator) -> dict[Hashable, str]:
    """For each such column, which of `subjects` it reveals: the arm, or the outcome. It warns of them.

    Sorted by such a column, neighbouring rows have nearly the same value (as in Chatterjee's correlation). That
    holds for a curve, a category or a pattern of gaps alike. Copies and groups would feign it, so copies count once,
    and neighbours from one group do not count.
    """
    at = rng.permutation(len(arms.y))[:_ROWS]
    pool = Pool.draw([WeightedRows(np.c_[arms.rows[at], arms.arm[at], arms.y[at]])], _ROWS, rng)
    rows, units = pool.rows, np.empty(len(pool), int)
    units[pool.units[0]] = arms.units[at][pool.members[0]]
    orders = {name: np.lexsort(rows[:, own].T) for name, own in zip(arms.encoding.kinds, arms.positions, strict=True)}
    found: dict[Hashable, str] = {}
    for subject, values, share in zip(subjects, rows[:, -2:].T, _UNEXPLAINED, strict=True):
        ranks = mid_ranks(values)
        names = [name for name, by in orders.items() if name not in found and _is_smooth(ranks[by], units[by], share)]
        if names:
            found |= dict.fromkeys(names, subject)
            warn(f"Column {listing(list(map(repr, names)), 5)} all but reveals {subject}. {advice}")
    return found


def revealing_facts(found: dict[Hashable, str]) -> dict[str, str]:
    return {"Suspect": listing([f"{name} (reveals {subject})" for name, subject in found.items()], 5)} if found else {}


def _is_smooth(ranks: Array, units: Array, share: float) -> bool:
    """Whether the squared steps between neighbours are under `share` of the way from their least to chance's."""
    steps = np.diff(ranks)[np.diff(units) != 0]
    least, by_chance = np.sum(np.diff(np.sort(ranks)) ** 2), 2 * len(steps) * ranks.var()
    return bool(len(steps) >= _LEAST_PAIRS and steps @ steps < least + share * (by_chance - least))
