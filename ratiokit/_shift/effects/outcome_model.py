"""What each row's outcome would be in each arm."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ratiokit._core import Array, blocks, in_threads
from ratiokit._core.bases import Basis, Chain, plus, projected, taken
from ratiokit._core.folds import assign_folds
from ratiokit._core.held_out import cross_fit
from ratiokit._core.losses import SquaredLoss
from ratiokit._core.relevance import Relevance
from ratiokit._core.samples import Pool, WeightedRows, effective_size
from ratiokit._core.scaling import Scaler, clip, standardized
from ratiokit._core.stack import Learned
from ratiokit._core.stack.blending import Blend, blend
from ratiokit._core.stack.models import Examples
from ratiokit._core.trend import Trend
from ratiokit._inference import Estimate
from ratiokit._inference.augmented import augmented_mean
from .arms import Arms

_FOLDS = 3  # each costs a whole stack
# With no more, the choice of each column's bandwidth fits noise, and rows that are left out one by one do not show it.
_ROWS_A_FEATURE = 10
_PROCESS_ROWS = 10_000  # leave little to learn on its few hundred centres
_WIDE, _SCREENED = 150, 30  # features, past which the process gets at most so many
_LEVEL_STEP = 1e-3  # standard deviations, far below any sampling error
_BLOCK = 10_000  # rows that are predicted at once, which bounds the kernels' memory

Pair = tuple[Basis, Basis]  # the stack, and the Gaussian process


@dataclass(frozen=True)
class OutcomeModel:
    """One arm's model: a blend of the stack and the Gaussian process, in standard `units`, and then within `limits`.

    `outputs` has each of the two at every row of the arms and the target. At this arm's own rows they are held
    out, with their groups.
    """

    arm: int
    n_arms: int
    fits: list[Pair]
    outputs: Array
    blend: Blend
    units: Scaler
    limits: tuple[float, float]

    @classmethod
    def fit(cls, arms: Arms, wanted: list[int], rng: np.random.Generator) -> list[Self]:
        """All arms are learnt together, with the arm as further columns, so that each borrows from the others.

        Each is measured from its own level, so that a constant added to one arm cannot change what is learnt.
        """
        levels = _levels(arms)
        scale = Scaler.fit((arms.y - levels[arms.arm])[:, None]).scale
        y = (arms.y - levels[arms.arm]) / scale
        data = arms.observed
        examples = Examples(
            _with_arm(data.rows, arms.arm, arms.n_arms), groups=data.groups, weights=arms.weights[: len(y)], y=y
        )
        needs_folds = len(y) <= _ROWS_A_FEATURE * arms.rows.shape[1]
        fits, outputs = (_by_folds if needs_folds else _by_rows)(arms, examples, wanted, rng)
        models = []
        for arm, own in zip(wanted, outputs, strict=True):
            at = arms.at(arm)
            joined = blend(list(own[:, at]), SquaredLoss(y[at], data[at].shares, effective_size(data[at].shares)))
            models.append(cls(arm, arms.n_arms, fits, own, joined, Scaler(levels[arm], scale), arms.outcome.bounds))
        return models

    def mean(self, arms: Arms, at: Array, weights: Array, population: Array) -> Estimate:
        """The arm's mean outcome in the rows at `population`, toward which `weights` take its own rows `at`.

        Where the weights are right, the two models give the same figure. Half of their difference allows for the bias
        that the weights leave.
        """
        estimate = augmented_mean(arms.y[at], self.held_out, weights, arms.design, at, population)
        difference = self.units.scale * (self.outputs[0] - self.outputs[1]) / 2
        bias = np.average(difference[population], weights=arms.weights[population]) - np.average(
            difference[at], weights=weights
        )
        return replace(estimate, value=float(np.clip(estimate.value, *self.limits))).allowing(model_disagreement=bias)

    @property
    def held_out(self) -> Array:
        return self._blended(self.outputs)

    def __call__(self, rows: Array) -> Array:
        return self._blended(predicted(self.fits, _with_arm(rows, self.arm, self.n_arms)))

    def _blended(self, outputs: Array) -> Array:
        return np.clip(self.units.inverse(self.blend.intercept + self.blend.weights @ outputs), *self.limits)


def _levels(arms: Arms) -> Array:
    """Each arm's mean over the whole table, by a ridge regression within the arms.

    The models shrink the difference between the arms toward that between these. From plain means, they would shrink it
    toward the plain difference, which is the very bias to be removed.
    """
    table, shares = np.c_[clip(arms.rows[: len(arms.y)]), arms.y], arms.observed.shares
    means = np.array([shares[at] @ table[at] / shares[at].sum() for at in map(arms.at, range(arms.n_arms))])
    within = table - means[arms.arm]
    slopes = Trend.linear(within[:, :-1], within[:, -1], shares).theta
    # Rounded, since the last bits of an outcome tip a tree's ties, and would make the columns' units matter.
    step = _LEVEL_STEP * Scaler.fit(within[:, -1:]).scale
    return means[:, -1] - step * np.round((means - shares @ table)[:, :-1] @ slopes / step)


def _by_rows(arms: Arms, examples: Examples, wanted: list[int], rng: np.random.Generator) -> tuple[list[Pair], Array]:
    """One fit, whose models hold rows out by themselves; and its outputs in each wanted arm."""
    pair, held_out = fit_pair(examples, rng)
    outputs = np.empty((len(wanted), 2, len(arms.rows)))
    for arm, own in zip(wanted, outputs, strict=True):
        own[:, arms.side == arm] = held_out[:, arms.arm == arm]
        own[:, arms.side != arm] = predicted([pair], _with_arm(arms.rows[arms.side != arm], arm, arms.n_arms))
    return [pair], outputs


def _by_folds(arms: Arms, examples: Examples, wanted: list[int], rng: np.random.Generator) -> tuple[list[Pair], Array]:
    """A fit without each fold, in which a target's rows have their place too."""
    folds = [fold for fold in assign_folds(len(arms.rows), _FOLDS, rng, arms.side, arms.design.groups) if fold.any()]
    fits = cross_fit(
        examples, [(~fold[: len(examples)], fold) for fold in folds], lambda train, _: fit_pair(train, rng)[0]
    )
    outputs = np.empty((len(wanted), 2, len(arms.rows)))
    for fold, pair in zip(folds, fits.models, strict=True):
        outputs[..., fold] = [predicted([pair], _with_arm(arms.rows[fold], arm, arms.n_arms)) for arm in wanted]
    return fits.models, outputs


def _with_arm(rows: Array, arm: Array | int, n_arms: int) -> Array:
    """Two arms need one column, and more have one each."""
    signs = (2 * np.eye(n_arms) - 1)[:, n_arms == 2 :]
    return np.c_[rows, np.broadcast_to(signs[arm], (len(rows), signs.shape[1]))]


def fit_pair(examples: Examples, rng: np.random.Generator) -> tuple[Pair, Array]:
    """The two models, and their held-out values.

    The process gives each column a bandwidth of its own, and so follows a smooth outcome much more closely.
    """
    rows, y, weights, groups = examples.rows, examples.y, examples.weights, examples.groups
    stack = Learned.fit(rows, y, rng, weights=weights, groups=groups)
    pool = Pool.draw([WeightedRows(np.c_[clip(rows), y], weights, groups)], _PROCESS_ROWS, rng)
    order = rng.permutation(len(pool))  # the first rows set the bandwidths, and are the centres
    seen, outcomes = pool.rows[order, :-1], pool.rows[order, -1]
    seen = seen[:, kept := _screened(seen, outcomes)]
    trend = Trend.smooth(
        seen,
        outcomes,
        pool.mass[0][order],
        Relevance.fit(seen, outcomes),
        None if pool.groups is None else pool.groups[order],
    )
    process = Chain(taken(kept), clip, trend.basis, projected(trend.theta), plus(trend.intercept))
    held_out = np.concatenate([process(rows[at]) for at in blocks(len(rows), _BLOCK)])
    held_out[pool.members[0]] = trend.held_out[np.argsort(order)][pool.units[0]]
    return (stack, process), np.array([stack.held_out, held_out])


def _screened(rows: Array, y: Array) -> Array:
    """In a wide table, the features whose value or size goes most with the outcome, and the treatment's, the last.

    The process cannot find a few among hundreds. The stack keeps them all, for an outcome that many explain a little.
    """
    if rows.shape[1] <= _WIDE:
        return np.arange(rows.shape[1])
    strengths = sum((standardized(y[:, None])[:, 0] @ standardized(each)) ** 2 for each in (rows, np.abs(rows)))
    # By chance each is about χ² on two degrees of freedom, of which one in all exceeds 2 log(features).
    count = min(int(np.sum(strengths / len(y) > 2 * np.log(rows.shape[1]))), _SCREENED)
    return np.union1d(np.argsort(-strengths, kind="stable")[:count], rows.shape[1] - 1)


def predicted(fits: list[Pair], rows: Array) -> Array:
    """Each model's predictions, averaged over the fits."""

    def block(at: slice) -> Array:
        return np.mean([[model(rows[at]) for model in pair] for pair in fits], axis=0)

    return np.hstack(list(in_threads(block, blocks(len(rows), _BLOCK))))
