"""Each column's part in a change of mix."""

from collections.abc import Hashable

import numpy as np

from ratiokit._core.bases import Basis
from ratiokit._core.ridge import RidgePath
from ratiokit._core.samples import systematic
from ratiokit._core.scaling import clip
from .arms import CONTROL, TREATED, Arms

_PAIRS = 500, 20_000  # the fewest and the most pairs of rows
_PREDICTIONS = 200_000  # in all, which sets the number of pairs between those
_RIDGE = 1e-6  # a category's indicators are collinear


def column_parts(arms: Arms, model: Basis, composition: float, rng: np.random.Generator) -> dict[Hashable, float]:
    """Shapley values of the model's change from an earlier row to a later one, largest first.

    Each of many random pairs takes on its later values a column at a time, in an order of its own. A column's part is
    its mean step. For a linear model, that is Oaxaca and Blinder's slope × change in the column's mean.
    """
    positions, sides = list(arms.positions.values()), [arms.at(side) for side in (CONTROL, TREATED)]
    count = int(np.clip(min(_PREDICTIONS // len(positions), max(map(len, sides))), *_PAIRS))
    current, later = (
        arms.rows[rng.permutation(at[systematic(arms.weights[at], count)])] for at in map(rng.permutation, sides)
    )
    moves = clip(later) - clip(current)
    owner = np.empty(len(arms.order), int)
    for column, own in enumerate(positions):
        owner[own] = column
    # Drawn in the features' own order, so that the order of the table's columns has no say.
    turns = np.argsort(rng.random((count, len(owner)))[:, [own.min() for own in positions]], axis=1)
    steps, last = np.empty((count, len(positions))), model(current)
    for turn in turns.T:
        np.copyto(current, later, where=owner == turn[:, None])
        now = model(current)
        steps[np.arange(count), turn], last = now - last, now

    # The pairs' mean move is only near the whole tables'. A regression of the steps on the moves makes that up.
    first, last = (np.average(clip(arms.rows[at]), 0, arms.weights[at]) for at in sides)
    missed = last - first - moves.mean(axis=0)
    parts = steps.mean(axis=0)
    for column, own in enumerate(positions):
        parts[column] += missed[own] @ RidgePath(moves[:, own]).solve(steps[:, column], _RIDGE)[1]
    # What the weights add to the model's figure is shared out by size.
    sizes = np.abs(parts) if parts.any() else np.ones(len(parts))
    parts += (composition - parts.sum()) * sizes / sizes.sum()
    return dict(sorted(zip(arms.encoding.kinds, parts.tolist(), strict=True), key=lambda each: -abs(each[1])))
