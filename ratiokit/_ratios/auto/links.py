"""A category whose link to the other columns differs between the samples, as the action of a new policy does.

Then r(a, x) = r(x) · p(a | x) / q(a | x). The second factor comes from a model of the category in each sample, whose
normalisation no model of the samples' labels learns easily.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ratiokit._core import Array
from ratiokit._core.folds import in_row_order
from ratiokit._core.indicators import Levels, categories_among
from ratiokit._core.permutation import chi2_neg_log_p
from ratiokit._core.samples import Pool, draw
from ratiokit._core.scaling import clip
from ratiokit._core.selection import Trial, best_of, while_improving
from ratiokit._core.stack.blending import Member
from ratiokit._core.stack.members import KERNEL_OPTIMISM, MemberFitter
from .screening import Screen

_MAX_LINKS = 2  # categories, each of which costs some dozens of small fits
_LEAST_NEG_LOG_P, _LEAST_GAIN = 10.0, 0.02  # of a link's score test; and the nats a row that it must promise
_FOLDS, _FITTING_ROWS = 4, 5000  # of each sample
_PRECISIONS = 8.0 ** np.arange(4, -3, -1)  # of the slopes' prior, from no link to a sharp rule
_LOGIT_NOISE = -3.0, (-7.0, 7.0)  # the start and the bounds of logit ε
_SEARCH = {"maxiter": 60, "ftol": 1e-6}  # later steps hardly move a probability
_BOUND = 5.0  # standard deviations, so that one wild row cannot decide
_PRIOR_COUNT = 0.5  # of each level


@dataclass(frozen=True)
class Choice:
    """P(a | x) = (1 − ε) softmax(Θ[1, x])ₐ + ε πₐ, for the levels' proportions π.

    With ε, a sharp rule that is sometimes broken at random is fitted as sharp.
    """

    theta: Array  # Θ by rows, and then logit ε
    proportions: Array

    @classmethod
    def start(cls, width: int, counts: Array) -> Self:
        slopes = np.zeros((len(counts), width))
        slopes[:, 0] = np.log(proportions := (counts + _PRIOR_COUNT) / np.sum(counts + _PRIOR_COUNT))
        return cls(np.r_[slopes.ravel(), _LOGIT_NOISE[0]], proportions)

    def refitted(self, x: Array, codes: Array, counts: Array, precision: float) -> "Choice":
        """`x` has a row of ones and then a row for each column."""
        ridge = np.r_[np.tile(np.r_[0, np.full(len(x) - 1, precision)], len(self.proportions)), 0]
        scale = np.sqrt(ridge + counts.sum() / len(self.proportions))  # about the root of the Hessian's diagonal
        at = codes, np.arange(len(codes))

        def objective(scaled: Array) -> tuple[float, Array]:
            model = Choice(theta := scaled / scale, self.proportions)
            softmax, probability = model._probabilities(x, codes)
            # The posterior probability that a row follows the rule weights its gradient.
            follows = counts * (1 - (noise := expit(theta[-1]))) * softmax[at] / probability
            softmax[at] -= 1
            gradient = np.r_[((softmax * follows) @ x.T).ravel(), follows.sum() - (1 - noise) * counts.sum()]
            return ridge @ theta**2 / 2 - counts @ np.log(probability), (gradient + ridge * theta) / scale

        bounds = [*[(None, None)] * (len(ridge) - 1), np.multiply(_LOGIT_NOISE[1], scale[-1])]
        found = minimize(objective, self.theta * scale, jac=True, method="L-BFGS-B", bounds=bounds, options=_SEARCH)
        return Choice(found.x / scale, self.proportions)

    def log_probability(self, x: Array, codes: Array) -> Array:
        return np.log(self._probabilities(x, codes)[1])

    def _probabilities(self, x: Array, codes: Array) -> tuple[Array, Array]:
        logits, noise = self.theta[:-1].reshape(-1, len(x)) @ x, expit(self.theta[-1])
        softmax = np.exp(logits - logits.max(axis=0))
        softmax /= softmax.sum(axis=0)
        return softmax, (1 - noise) * softmax[codes, np.arange(len(codes))] + noise * self.proportions[codes]


@dataclass(frozen=True)
class _Link:
    """log p(a | x) − log q(a | x), for rows that start with the category's indicators. Each sample has several fits."""

    levels: Levels
    numerator: list[Choice]
    denominator: list[Choice]

    def __call__(self, rows: Array) -> Array:
        inputs = _inputs(rows, self.levels)
        top, bottom = (
            np.mean([choice.log_probability(*inputs) for choice in fits], axis=0)
            for fits in (self.numerator, self.denominator)
        )
        return top - bottom


def link_members(fitter: MemberFitter, pool: Pool, screen: Screen, linear: Member, among: Array) -> list[Member]:
    """For the categories `among` these columns whose products with the others explain most of what `linear` leaves."""
    indicators = among[fitter.two_valued[among]]
    if not len(indicators) or not fitter.can_fold:
        return []
    squares, found = screen.product_squares(linear.held_out, among) / fitter.design_effect, []
    for category in categories_among(fitter.rows, indicators):
        own = np.isin(among, category)
        statistic, freedom = (terms := squares[own][:, ~own]).sum(), terms.size
        if (
            statistic - freedom > 2 * _LEAST_GAIN * fitter.loss.size
            and chi2_neg_log_p(statistic, freedom) > _LEAST_NEG_LOG_P
        ):
            found.append((statistic - freedom, category, among[~own]))
    found.sort(key=lambda each: -each[0])
    links = [_link_member(fitter, pool, category, others) for _, category, others in found[:_MAX_LINKS]]
    return [*links, *(fitter.linear(others) for _, _, others in found[:1])]


def _inputs(rows: Array, levels: Levels) -> tuple[Array, Array]:
    """[1, x] by columns, and each row's level."""
    return np.vstack([np.ones(len(rows)), clip(rows[:, len(levels.columns) :].T, _BOUND)]), levels(rows)[:, 0]


def _link_member(fitter: MemberFitter, pool: Pool, category: Array, others: Array) -> Member:
    rng, columns = np.random.default_rng(fitter.seed), np.r_[category, others]
    rows = fitter.rows[:, columns]
    levels = Levels.of(rows, np.arange(len(category)))
    (x, codes), folds = _inputs(rows, levels), pool.folds(_FOLDS, rng)

    def trials(counts: Array) -> Iterator[Trial[tuple[list[Choice], Array]]]:
        trains = [draw(len(rows), _FITTING_ROWS, rng, counts * ~fold) for fold in folds]
        fits = [Choice.start(len(x), np.bincount(codes[at], counts[at], 1 + len(category))) for at in trains]
        for precision in _PRECISIONS:
            fits = [
                fit.refitted(x[:, at], codes[at], counts[at], precision) for fit, at in zip(fits, trains, strict=True)
            ]
            logs = in_row_order(
                folds, (fit.log_probability(x[:, at], codes[at]) for fit, at in zip(fits, folds, strict=True))
            )
            yield Trial(np.nan, precision, -float(counts @ logs), (fits, logs))

    (top, top_logs), (bottom, bottom_logs) = (best_of(while_improving(trials(each))).model for each in pool.counts)
    optimism = 2 * KERNEL_OPTIMISM * fitter.design_effect
    return Member("link", columns, _Link(levels, top, bottom), top_logs - bottom_logs, optimism)
