"""What each row's outcome would be in either arm."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import Array, blocks, in_threads
from ratiokit._core.bases import Basis, Chain, plus, projected
from ratiokit._core.folds import assign_folds
from ratiokit._core.losses import SquaredLoss
from ratiokit._core.relevance import Relevance
from ratiokit._core.samples import Pool, WeightedRows
from ratiokit._core.scaling import Scaler, tame, two_valued
from ratiokit._core.stack import Learned
from ratiokit._core.stack.blending import Blend, blend
from ratiokit._core.trend import Trend
from .arms import CONTROL, TREATED, Arms

_FOLDS = 3  # each costs a whole stack
# With no more, the choice of each column's bandwidth fits noise, and rows that are left out one by one do not show it.
_ROWS_A_FEATURE = 10
_PROCESS_ROWS = 10_000  # leave little to learn on its few hundred centres
_LEVEL_STEP = 1e-3  # standard deviations, far below any sampling error
_BLOCK = 10_000  # rows that are predicted at once, which bounds the kernels' memory

Pair = tuple[Basis, Basis]  # the stack, and the Gaussian process


@dataclass(frozen=True)
class Outcome:
    """One arm's model: a blend of the stack and the Gaussian process, in standard `units`, and then within `limits`.

    `outputs` has each of the two at every row of the arms and the target. None has seen the row's own outcome in this
    arm, nor any of its group's.
    """

    arm: int
    fits: list[Pair]
    outputs: Array
    blend: Blend
    units: Scaler
    limits: tuple[float, float]

    @classmethod
    def fit(cls, arms: Arms, wanted: list[int], rng: np.random.Generator) -> list[Self]:
        """Both arms are learnt together, with the arm as a further column, so that each borrows from the other.

        Each is measured from its own level, so that a constant added to one arm cannot change what is learnt.
        """
        levels = _levels(arms)
        scale = Scaler.fit((arms.y - levels[arms.arm])[:, None]).scale
        y = (arms.y - levels[arms.arm]) / scale
        limits = (arms.y.min(), arms.y.max()) if two_valued(arms.y) else (-np.inf, np.inf)
        needs_folds = arms.groups is not None or len(y) <= _ROWS_A_FEATURE * arms.rows.shape[1]
        fits, outputs = (_by_folds if needs_folds else _by_rows)(arms, y, wanted, rng)
        found = []
        for arm, own in zip(wanted, outputs, strict=True):
            at = arms.at(arm)
            joined = blend(list(own[:, at]), SquaredLoss(y[at], np.full(len(at), 1 / len(at)), len(at)))
            found.append(cls(arm, fits, own, joined, Scaler(levels[arm], scale), limits))
        return found

    @property
    def held_out(self) -> Array:
        return self._blended(self.outputs)

    def __call__(self, rows: Array) -> Array:
        return self._blended(_predicted(self.fits, self.arm, rows))

    def _blended(self, outputs: Array) -> Array:
        return np.clip(self.units.inverse(self.blend.intercept + self.blend.weights @ outputs), *self.limits)


def _levels(arms: Arms) -> Array:
    """Each arm's mean at the whole table's mix, by a ridge regression within the arms.

    The models shrink the gap between the arms toward that between these. From plain means, they would shrink it toward
    the plain difference, which is the very bias to be removed.
    """
    table = np.c_[tame(arms.rows[: len(arms.y)]), arms.y]
    means = np.array([table[arms.at(side)].mean(axis=0) for side in (CONTROL, TREATED)])
    within = table - means[arms.arm]
    slopes = Trend.linear(within[:, :-1], within[:, -1], np.full(len(table), 1 / len(table))).theta
    # Rounded, since the last bits of an outcome tip a tree's ties, and would make the columns' units matter.
    step = _LEVEL_STEP * Scaler.fit(within[:, -1:]).scale
    return means[:, -1] - step * np.round((means - table.mean(axis=0))[:, :-1] @ slopes / step)


def _by_rows(arms: Arms, y: Array, wanted: list[int], rng: np.random.Generator) -> tuple[list[Pair], Array]:
    """One fit, whose models hold rows out by themselves; and its outputs in each wanted arm."""
    pair, held_out = _pair(_with_arm(arms.rows[: len(y)], arms.arm), y, rng)
    outputs = np.empty((len(wanted), 2, len(arms.rows)))
    for arm, own in zip(wanted, outputs, strict=True):
        own[:, arms.side == arm] = held_out[:, arms.arm == arm]
        own[:, arms.side != arm] = _predicted([pair], arm, arms.rows[arms.side != arm])
    return [pair], outputs


def _by_folds(arms: Arms, y: Array, wanted: list[int], rng: np.random.Generator) -> tuple[list[Pair], Array]:
    """A fit without each fold. Groups stay whole: a model that had seen a row's group would hide how groups differ."""
    folds = [fold for fold in assign_folds(len(arms.rows), _FOLDS, rng, arms.side, arms.units) if fold.any()]
    fits, outputs = [], np.empty((len(wanted), 2, len(arms.rows)))
    for fold in folds:
        at = np.flatnonzero(~fold[: len(y)])
        fits.append(_pair(_with_arm(arms.rows[at], arms.arm[at]), y[at], rng)[0])
        outputs[..., fold] = [_predicted(fits[-1:], arm, arms.rows[fold]) for arm in wanted]
    return fits, outputs


def _with_arm(rows: Array, arm: Array | int) -> Array:
    return np.c_[rows, np.broadcast_to(np.where(arm == TREATED, 1.0, -1.0), len(rows))]


def _pair(rows: Array, y: Array, rng: np.random.Generator) -> tuple[Pair, Array]:
    """The two models, and their held-out values.

    The process gives each column a bandwidth of its own, and so follows a smooth outcome much more closely.
    """
    stack = Learned.fit(rows, y, rng)
    pool = Pool.draw([WeightedRows(np.c_[tame(rows), y])], _PROCESS_ROWS, rng)
    order = rng.permutation(len(pool))  # the first rows set the bandwidths, and are the centres
    seen, outcomes = pool.rows[order, :-1], pool.rows[order, -1]
    trend = Trend.smooth(seen, outcomes, pool.mass[0][order], Relevance.fit(seen, outcomes))
    process = Chain(tame, trend.basis, projected(trend.theta), plus(trend.intercept))
    held_out = np.concatenate([process(rows[at]) for at in blocks(len(rows), _BLOCK)])
    held_out[pool.members[0]] = trend.held_out[np.argsort(order)][pool.units[0]]
    return (stack, process), np.array([stack.held_out, held_out])


def _predicted(fits: list[Pair], arm: int, rows: Array) -> Array:
    """Each model's predictions in `arm`, averaged over the fits."""

    def block(at: slice) -> Array:
        return np.mean([[model(_with_arm(rows[at], arm)) for model in pair] for pair in fits], axis=0)

    return np.hstack(list(in_threads(block, blocks(len(rows), _BLOCK))))
