"""A number or a class, learnt from any columns with nothing to tune."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Self

import numpy as np

from ratiokit._core.bases import Basis, Chain
from ratiokit._core.losses import SquaredLoss, StackLoss, class_loss
from ratiokit._core.parallel import blocks, in_threads
from ratiokit._core.samples import Pool, WeightedRows, effective_size, group_codes
from ratiokit._core.scaling import Scaler
from ratiokit._core.types import Array
from .blending import Member, Stack
from .growth import Further, can_boost, grown
from .members import MemberFitter
from .models import Examples

_VALIDATION_ROWS = 30_000  # rows that every member sees and is scored on; only the costly ones see more
_SMALL_GROUP = 100  # rows on average. Of larger groups, too few would fit whole among the validation rows
_KERNELS = [1, 0.5, 0.25], 150  # widths in median distances, and centres
_MAX_CURVED, _MAX_INTERACTING = 100, 12  # columns of the additive member, and of the quadratic
_MAX_FOREST_ROWS = 10_000  # past them, deep boosting does better in less time


def stacked(fitter: MemberFitter, further: Further | None = None, extras: Sequence[Member] = ()) -> Stack:
    """Linear, additive, kernel and tree members, with a task's own `extras`; then costly ones, where they gain."""
    every, rng = fitter.every, np.random.default_rng(fitter.seed)
    jobs: list[Callable[[], Member]] = [partial(fitter.linear, every)]
    if (~fitter.two_valued).sum() <= _MAX_CURVED:
        jobs.append(partial(fitter.additive, every))
    if 1 < len(every) <= _MAX_INTERACTING:
        jobs.append(partial(fitter.quadratic, every, every))
    n_plain = len(jobs)
    jobs.append(partial(kernel_on_axes, fitter, rng, *_KERNELS))
    if fitter.can_fold and can_boost(fitter.loss):
        jobs.append(partial(fitter.trees, every))
    if fitter.can_fold and (len(fitter.rows) <= _MAX_FOREST_ROWS or not can_boost(fitter.loss)):
        jobs.append(partial(fitter.forest, every))
    members = [*in_threads(call, jobs), *extras]
    return grown(fitter, Stack.of(members, fitter.loss), members[:n_plain], every, further)


def kernel_on_axes(fitter: MemberFitter, rng: np.random.Generator, widths: list[float], n_centers: int) -> Member:
    """On the leading principal axes of many related columns, or else on the columns."""
    if (found := fitter.on_axes(rng)) is None:
        return fitter.kernel(fitter.every, widths, n_centers)
    basis, within = found
    member = within.kernel(within.every, widths, 3 * n_centers)
    return replace(member, name="kernel on axes", columns=fitter.every, predict=Chain(basis, member.predict))


@dataclass(frozen=True)
class Learned:
    """Predicts a number's mean, or each class's probability in a column of its own.

    `held_out` has the same for the rows that it was given, from fits that did not see them. Of a table of over 30,000
    rows, that holds for 30,000; at the others, which only the costly members saw, it has plain predictions.
    """

    scaler: Scaler
    stack: Stack
    link: Basis
    held_out: Array

    @classmethod
    def fit(
        cls,
        rows: Array,
        y: Array,
        rng: np.random.Generator,
        *,
        n_classes: int = 0,
        weights: Array | None = None,
        groups: Array | None = None,
        first: Array | None = None,
    ) -> Self:
        """`y` holds numbers, or codes of `n_classes` classes, each of which must have a row. Weights are positive.

        However long the table, the rows at the positions `first` are held out. Any `groups` are held out whole.
        """
        weights = np.ones(len(y)) if weights is None else weights
        # The rarest classes go first, so that each is among the validation rows.
        waits = rng.random(len(y)) * (np.bincount(y)[y] ** 0.5 if n_classes else 1)
        groups = group_codes([groups], [len(y)])
        are_apart = groups is None or len(y) <= _SMALL_GROUP * (groups.max() + 1)
        if groups is not None and are_apart:
            np.minimum.at(earliest := np.full(len(y), np.inf), groups, waits)
            waits = earliest[groups]
        waits[[] if first is None else first] = 0
        order = np.argsort(waits, kind="stable")
        validation, others = np.sort(order[:_VALIDATION_ROWS]), order[_VALIDATION_ROWS:]
        scaler = Scaler.fit(rows[validation])
        keys = None if groups is None else groups[validation]
        pool = Pool.draw(
            [WeightedRows(np.c_[rows[validation], y[validation] * (not n_classes)], weights[validation], keys)],
            _VALIDATION_ROWS,
            rng,
        )
        pooled_at, mass = pool.units[0], pool.mass[0]
        link: Basis
        loss: StackLoss
        if n_classes:
            totals, shares = np.bincount(y, weights), np.zeros((len(pool), n_classes))
            own = weights * (totals / np.bincount(y[validation], weights[validation]))[y] / totals.sum()
            np.add.at(shares, (pooled_at, y[validation]), own[validation])
            loss = class_loss(shares * effective_size(shares.sum(axis=1)))
            link = loss.probabilities
        else:
            units = Scaler.fit(y[validation, None])
            y = units(y[:, None])[:, 0]
            loss = SquaredLoss(units(pool.rows[:, -1:])[:, 0], mass, effective_size(mass))
            link = units.inverse

        def further(times: float) -> Examples | None:
            at = others[: round(times * len(validation))]
            if not (len(at) and are_apart):
                return None
            return Examples(scaler(rows[at]), weights=weights[at] / weights.mean(), y=y[at], n_classes=n_classes)

        stack = stacked(MemberFitter(scaler(pool.rows[:, :-1]), loss, rng, groups=pool.groups), further)
        learned = cls(scaler, stack.pruned(), link, link(stack.held_out)[pooled_at])
        held_out = np.concatenate(
            [learned.held_out, *(learned(rows[others[at]]) for at in blocks(len(others), _VALIDATION_ROWS))]
        )
        return replace(learned, held_out=held_out[np.argsort(np.r_[validation, others])])

    def __call__(self, rows: Array) -> Array:
        return self.link(self.stack(self.scaler(rows)))
