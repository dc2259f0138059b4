"""The members of `AutoRatio`'s stack, and the columns that each is given."""

from collections.abc import Callable
from operator import call

import numpy as np

from ratiokit._core import Array, in_threads
from ratiokit._core.bases import Chain, projected
from ratiokit._core.losses import LogisticLoss
from ratiokit._core.samples import Pool
from ratiokit._core.stack.blending import Member, Stack
from ratiokit._core.stack.growth import Further, grown
from ratiokit._core.stack.learning import kernel_on_axes
from ratiokit._core.stack.members import KERNEL_OPTIMISM, MemberFitter
from ratiokit._ratios.base.held_out import MIN_EVIDENCE
from ratiokit._ratios.subspace import Search, choose_dimension, clear_direction, whitened
from .links import link_members
from .screening import Screen

_MAX_CHOSEN = 5  # columns; in more, a kernel on a few dozen centres is too coarse
_MAX_INTERACTING = 12  # columns, whose 66 products are still quick to fit
_MAX_ROTATED = 50  # columns; among more, a search mostly finds noise
_MAX_CURVED = 100  # columns; in a wider table, the members that are not linear get the most telling ones
# Kernel widths in median distances, and numbers of centres. Few columns can afford narrower kernels.
_ON_ALL, _ON_FEW, _ON_PROJECTION = ([1, 0.5, 0.25], 100), ([1.5, 0.75, 0.35, 0.15], 60), ([1, 0.5, 0.25], 60)
_MIN_NEG_LOG_P = 3.0  # −log of a 5% significance level
_SEARCH_ROWS, _SEARCH_FOLDS = 5000, 3  # enough to find one or two directions, of which one fold validates
_FEW_ROWS = 4000  # on more, a fold is enough to confirm a direction
_SEARCH_STEPS = 20  # the frame is near its optimum already


def ratio_stack(pool: Pool, further: Further, rng: np.random.Generator) -> Stack:
    fitter = MemberFitter(pool.rows, loss := LogisticLoss.on(pool), rng, pool.mass.sum(axis=0), pool.groups)
    screen = Screen(fitter, loss)
    leading, curved = screen.leading, np.sort(screen.leading[:_MAX_CURVED])
    # The first three follow any function of many columns. Where they add nothing, neither would costlier ones.
    jobs: list[Callable[[], list[Member]]] = [
        lambda: [fitter.trees(curved)] if fitter.can_fold else [],
        lambda: [kernel_on_axes(fitter, np.random.default_rng(fitter.seed), *_ON_ALL)],
        lambda: _on_subspace(fitter, pool, leading[~fitter.two_valued[leading]][:_MAX_ROTATED]),
        lambda: _on_few_columns(fitter, screen),
        lambda: [fitter.linear(fitter.every), fitter.quadratic(curved, interacting=curved[:0])],
        lambda: [fitter.quadratic(curved, interacting=leading[:_MAX_INTERACTING])] if len(curved) > 1 else [],
    ]
    found = list(in_threads(call, jobs))
    plain = [member for each in found[3:] for member in each]
    links = link_members(fitter, pool, screen, found[4][0], curved)
    members = [*(member for each in found for member in each), *links]
    return grown(fitter, Stack.of(members, loss), plain + links, curved, further)


def _on_few_columns(fitter: MemberFitter, screen: Screen) -> list[Member]:
    """Add columns for as long as a score test asks for them and a kernel fit on them gains."""
    chosen, log_ratio, members = np.arange(0), np.zeros(len(fitter.rows)), []
    while len(chosen) < min(_MAX_CHOSEN, len(fitter.every)):
        move, neg_log_p = screen.best_move(log_ratio, chosen)
        if neg_log_p < _MIN_NEG_LOG_P:
            break
        member = fitter.kernel(np.union1d(chosen, move), *_ON_FEW)
        if fitter.loss(member.held_out) >= fitter.loss(log_ratio):
            break
        chosen, log_ratio = member.columns, member.held_out
        members.append(member)
    if 0 < len(chosen) < len(fitter.every):
        members += [fitter.linear(chosen), fitter.quadratic(chosen, interacting=chosen)]
        members += [fitter.trees(chosen)] if fitter.can_fold else []
    return members


def _on_subspace(fitter: MemberFitter, whole: Pool, columns: Array) -> list[Member]:
    """Kernels on one or two rotated directions, if those show a difference beyond what their search could fake."""
    if len(columns) < 2 or not fitter.can_fold:
        return []
    rng, pool = np.random.default_rng(fitter.seed), whole.with_rows(whole.rows[:, columns])
    if len(pool) > _SEARCH_ROWS:  # the larger sample is thinned the more
        probability = (pool.mass > 0).T @ (_SEARCH_ROWS / 2 / (pool.mass > 0).sum(axis=1))
        pool = pool[rng.random(len(pool)) < probability]
    pool, matrix = whitened(pool)
    choice = choose_dimension(pool, pool.folds(_SEARCH_FOLDS, rng)[0], rng, "cg", min(matrix.shape[1], 2), patience=1)
    frame: Array | None = choice.frame
    if choice.gain < MIN_EVIDENCE * fitter.design_effect:  # few rows may show together what no part of them does
        frame = clear_direction(pool, rng, fitter.design_effect) if len(pool) <= _FEW_ROWS else None
    if frame is None:
        return []
    projection = matrix @ Search(pool, rng).refine([frame], _SEARCH_STEPS).point
    within, (widths, n_centers) = whole.with_rows(whole.rows[:, columns] @ projection), _ON_PROJECTION
    model, held_out = fitter.on_kernels(within.rows, within.centers(n_centers, rng), widths)
    # The directions saw the held-out rows, which is worth about a nat for each of their parameters.
    optimism = (KERNEL_OPTIMISM + frame.size) * fitter.design_effect
    return [Member("subspace", columns, Chain(projected(projection), model), held_out, optimism)]
