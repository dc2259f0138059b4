"""Each column's part in a change of composition."""

from collections.abc import Hashable

import numpy as np

from ratiokit._core import Array
from ratiokit._core.bases import Basis
from ratiokit._core.ridge import RidgePath
from ratiokit._core.samples import systematic
from ratiokit._core.scaling import clip, standardized
from .arms import CONTROL, TREATED, Arms

_PAIRS = 500, 20_000  # the fewest and the most pairs of rows
_PREDICTIONS = 200_000  # in all, which sets the number of pairs between those
_RIDGE = 1e-6  # a category's indicators are collinear
_PLAYERS, _PROBES = 16, 4000  # columns that move one by one; and predictions that pick them, in a wider table


def column_parts(arms: Arms, model: Basis, composition: float, rng: np.random.Generator) -> dict[Hashable, float]:
    """Shapley values of the model's change from an earlier row to a later one, largest first.

    Each of many random pairs takes on its later values a column at a time, in an order of its own. A column's part is
    its mean step. For a linear model, that is Oaxaca and Blinder's slope × change in the column's mean. In a wide
    table, the columns that the model hardly uses move together, and share their part by that formula.
    """
    positions, sides = list(arms.positions.values()), [arms.at(side) for side in (CONTROL, TREATED)]
    first, last = (np.average(clip(arms.rows[at]), 0, arms.weights[at]) for at in sides)

    def pairs(count: int) -> list[Array]:
        return [
            arms.rows[rng.permutation(at[systematic(arms.weights[at], count)])] for at in map(rng.permutation, sides)
        ]

    parts, players = np.zeros(len(positions)), np.arange(len(positions))
    if len(positions) > _PLAYERS + 1:
        rows = rng.permuted(np.vstack(pairs(_PROBES // 2)), axis=0)  # with the features independent, each shows alone
        sizes = _importances(model, rows)
        players = np.sort(np.argsort([-sizes[block].sum() for block in positions], kind="stable")[:_PLAYERS])
        is_minor = ~np.isin(np.arange(rows.shape[1]), np.concatenate([positions[at] for at in players]))
        others = np.where(is_minor, rows[::-1], rows)
        slopes = RidgePath(clip(others) - clip(rows)).solve(model(others) - model(rows), _RIDGE)[1]
        parts = np.array([slopes[block] @ (last - first)[block] for block in positions])
    moved = [positions[at] for at in players]
    count = int(np.clip(min(_PREDICTIONS // len(moved), max(map(len, sides))), *_PAIRS))
    earlier, later = pairs(count)
    parts[players] = _shapley_values(model, moved, earlier, later, last - first, rng)
    # What the weights add to the model's figure is shared out by size.
    sizes = np.abs(parts) if parts.any() else np.ones(len(parts))
    parts += (composition - parts.sum()) * sizes / sizes.sum()
    return dict(sorted(zip(arms.encoding.kinds, parts.tolist(), strict=True), key=lambda each: -abs(each[1])))


def _importances(model: Basis, rows: Array) -> Array:
    """How much of the model's outputs each feature and its square explain."""
    outputs = model(rows)
    return np.sum([((outputs - outputs.mean()) @ standardized(each)) ** 2 for each in (rows, clip(rows) ** 2)], axis=0)


def _shapley_values(
    model: Basis, players: list[Array], current: Array, later: Array, change: Array, rng: np.random.Generator
) -> Array:
    """Of the features at each of `players`. Any others move together, as one more. `change` is that of their means."""
    moves, owner = clip(later) - clip(current), np.full(current.shape[1], len(players))
    for player, own in enumerate(players):
        owner[own] = player
    # Drawn in the features' own order, so that the order of the table's columns has no say.
    turns = np.argsort(rng.random(current.shape)[:, np.unique(owner, return_index=True)[1]], axis=1)
    steps, last = np.empty(turns.shape), model(current)
    for turn in turns.T:
        np.copyto(current, later, where=owner == turn[:, None])
        now = model(current)
        steps[np.arange(len(turn)), turn], last = now - last, now
    # The pairs' mean move is only near the whole tables'. A regression of the steps on the moves makes that up.
    missed = change - moves.mean(axis=0)
    return np.array(
        [
            each.mean() + missed[own] @ RidgePath(moves[:, own]).solve(each, _RIDGE)[1]
            for own, each in zip(players, steps.T, strict=False)
        ]
    )
