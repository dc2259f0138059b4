"""Costlier members and further rows, for as long as the held-out loss gains by them."""

from collections.abc import Callable
from functools import partial
from operator import call

import numpy as np

from ratiokit._core.losses import StackLoss
from ratiokit._core.parallel import in_threads
from ratiokit._core.progress import report
from ratiokit._core.types import Array
from .blending import Member, Stack
from .members import MemberFitter
from .models import Examples

# Up to about so many times the rows that are held out, or None if there are no others.
Further = Callable[[float], Examples | None]

_LONG = 4000  # rows; on fewer, deep trees and a network add nothing
_LEAST_GAIN, _LEAST_GAIN_A_ROW = 10.0, 5e-4  # nats that a costly step must gain
_STEPS = 1, 10, 40  # times the held-out rows
MAX_CELLS = 30_000_000  # of the further rows: 240 MB
_SMOOTH, _MANY = ("kernel", "kernel on axes", "subspace", "process"), 6  # members, and columns
_MOST_BOOSTED = 7  # classes, each of which costs a tree in every round


def grown(fitter: MemberFitter, stack: Stack, plain: list[Member], columns: Array, further: Further | None) -> Stack:
    """The stack with deep trees and a network on `columns`, if it gains much over its `plain` members alone, or
    if many further rows may show what these cannot.

    The fitter's rows remain the validation set. The new members are trained on 1, 10 and then 40 times as many of the
    `further` rows, for as long as each step gains.
    """
    n_rows, loss = len(fitter.rows), fitter.loss
    least_gain = max(_LEAST_GAIN, _LEAST_GAIN_A_ROW * loss.size)
    if n_rows < _LONG or not fitter.can_fold:
        return stack
    is_flexible = stack.blend.gain - Stack.of(plain, loss).blend.gain >= least_gain
    # A network follows what is smooth in many columns. Kernels show some of that, unless only further rows can.
    is_smooth = any(
        member.name in _SMOOTH and len(member.columns) >= min(len(columns), _MANY) for _, member in stack.weighted
    )
    has_many = (
        len(columns) >= _MANY and stack.blend.gain >= least_gain and len((further and further(1)) or ()) >= n_rows
    )
    kinds = {"deep trees": fitter.deep_trees} if is_flexible and can_boost(loss) else {}
    kinds |= {"network": fitter.network} if has_many or (is_flexible and (is_smooth or not kinds)) else {}
    cheap, count = stack.members, -1
    for step in _STEPS if kinds else ():
        others = further and further(min(step, MAX_CELLS / fitter.rows.size))
        others = others and _without_copies(others, fitter.rows)
        if (size := others.totals.min() if others else 0) <= 1.5 * count:
            break
        report(f"Learning from {n_rows + len(others or ()):,} rows")
        costly = list(in_threads(call, [partial(fit, columns, others) for fit in kinds.values()]))
        better, count = Stack.of(cheap + costly, loss), size
        gain, stack = better.blend.gain - stack.blend.gain, max(stack, better, key=lambda each: each.blend.gain)
        kinds = {member.name: kinds[member.name] for _, member in better.weighted if member.name in kinds}
        if gain < least_gain or not kinds:
            break
    return stack


def can_boost(loss: StackLoss) -> bool:
    return loss.n_classes <= _MOST_BOOSTED


def _without_copies(others: Examples, validation: Array) -> Examples:
    """A member would be rewarded for learning those by heart."""
    mixture = np.random.default_rng(0).normal(size=validation.shape[1])
    keys = ((rows * mixture).sum(axis=1) for rows in (others.rows, validation))
    return others[~np.isin(*keys)]
