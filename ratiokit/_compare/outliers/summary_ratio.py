"""The ratio between new rows and reference rows, fitted along a few one-dimensional summaries.

A few outliers are too little to fit a ratio in many dimensions. They are enough to tell which summary's
upper end holds more of the new rows than it should. Each model here says that

    new density / reference density ∝ 1 + height · exp(−t / decay),

where t is a row's pooled rank from the top of one summary. The ratio is their posterior mean.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import softmax

from ratiokit._core import TINY, Array
from ratiokit._core.ranks import Ranker
from ratiokit._core.samples import draw
from ratiokit._core.scaling import CLIP_BOUND, Scaler, two_valued
from .summaries import Kinship, Remoteness
from .surges import Surges

_MAX_NEW = 5000  # more no longer move the posterior
_KNOTS = 512  # resolve the shortest decay
# From a faint, broad excess to a few rows at the very end.
_HEIGHT, _DECAY = np.array(list(product([1.0, 3.0, 10.0, 30.0], [0.02, 0.06, 0.15, 0.4]))).T
_MEAN_EXCESS = _HEIGHT * _DECAY  # about the outliers that a model needs, for each ordinary row
# The prior weight of each summary: `Remoteness`'s two, then `Kinship`'s. Where outliers are few, the
# latter rank worse than plain distance, so they take over only on strong evidence.
_PRIOR = np.array([0.65, 0.35, 0.007, 0.007, 0.03, 0.007])
_BOOLEAN_DISCOUNT = 0.9  # on the second: among booleans, neighbours' spacing says little of a cluster's own scale
_TEMPER = 0.75  # on the likelihood, since rows that share neighbours are not independent
_CREEP = 0.01  # how far a rank goes on past 1, so that the most remote rows stay in order
_ROUNDING = 1e-6  # of a value: single precision changes it by less
_MARGIN = 0.1  # standard deviations, which give a scale to a reference that holds only copies


class SummaryRatio:
    """Treats all new rows alike, so that reference rows hidden among them are scored as any other.

    Without new rows there is no evidence, and the ratio is the prior mean: a row is odd as far as it is remote.
    Only the `exact` features are the same for two rows that have the same cell.
    """

    def __init__(
        self, reference: Array, new: Array | None, rng: np.random.Generator, exact: Array | slice = slice(None)
    ) -> None:
        self._scaler, self._is_constant = Scaler.fit(reference), np.ptp(reference, axis=0) == 0
        is_boolean = two_valued(reference) & ~self._is_constant
        if new is None:  # with no evidence of which booleans matter, a rare one is the more telling
            spread = np.where(is_boolean, np.maximum(self._scaler(reference).std(axis=0), 2 / CLIP_BOUND), 1)
            self._scaler = replace(self._scaler, scale=self._scaler.scale * spread)
        reference, n, self._exact = self._scaled(reference), len(reference), exact
        self._remoteness, self._kinship, self._surges = Remoteness(reference), None, None
        own = self._remoteness.own
        if new is not None:
            new = self._scaled(new[draw(len(new), _MAX_NEW, rng)])
            own = np.vstack([own, self._remoteness(new)])
            self._kinship = Kinship(reference, new, own[:, 0])
            self._surges = Surges(reference[:, exact], new[:, exact])
            own = np.c_[own, self._kinship.own]
        own = _copies_last(own)
        self._ranker, self._top, self._range = Ranker.fit(own, _KNOTS), own.max(axis=0), np.ptp(own, axis=0) + TINY
        prior = _PRIOR[: own.shape[1]].copy()
        prior[1] *= 1 - _BOOLEAN_DISCOUNT * is_boolean.mean()
        self._weights = _posterior(self._ranker(own), np.arange(len(own)) >= n, prior)
        self._farthest = own[:n, 0].max() + _MARGIN
        unscaled = self._unscaled(reference, own[:n])
        self._scale, self.reference_excess = unscaled.mean(), unscaled / unscaled.mean()

    def excess(self, rows: Array) -> Array:
        """New density / reference density, which averages 1 over the reference. Higher is odder."""
        rows = self._scaled(rows)
        summaries = self._remoteness(rows)
        if self._kinship:
            summaries = np.c_[summaries, self._kinship(rows, summaries[:, 0])]
        return self._unscaled(rows, _copies_last(summaries)) / self._scale

    def _scaled(self, rows: Array) -> Array:
        """A column that is constant in the reference has no spread to measure by, and any move in it is large."""
        has_moved = ~np.isclose(rows, self._scaler.center, rtol=_ROUNDING, atol=0)
        return np.where(self._is_constant, CLIP_BOUND * has_moved, self._scaler(rows))

    def _unscaled(self, rows: Array, summaries: Array) -> Array:
        beyond = np.log1p(np.maximum(summaries - self._top, 0) / self._range)
        ranks = self._ranker(summaries) + _CREEP * beyond / (1 + beyond)
        # A lone row is no evidence for any model, but far from every reference row it is odd under all of them.
        total = np.maximum(summaries[:, 0] / self._farthest - 1, 0) ** 2
        for column, weights in zip(ranks.T, self._weights, strict=True):
            total += _models(column) @ weights
        return total + self._surges(rows[:, self._exact]) if self._surges else total


def _copies_last(summaries: Array) -> Array:
    """A row whose nearest reference rows are all copies of it is as ordinary as can be, by every summary."""
    return summaries * (summaries[:, :1] > 0)


def _models(ranks: Array) -> Array:
    """Each model's ratio at these ranks, scaled to average about 1."""
    return (1 + _HEIGHT * np.exp((ranks[:, None] - 1) / _DECAY)) / (1 + _MEAN_EXCESS)


def _posterior(ranks: Array, is_new: Array, prior: Array) -> Array:
    """(summary, model) weights: the prior times the likelihood of which rows are new."""

    def likelihood(column: Array) -> Array:
        ratio = _models(column)
        odds = ratio * is_new.sum() / ratio[~is_new].sum(axis=0)
        return np.log(odds[is_new]).sum(axis=0) - np.log1p(odds).sum(axis=0)

    likelihoods = np.array([likelihood(column) for column in ranks.T])
    # Outliers are presumed few, so a model is the less likely the more of them it needs.
    return softmax(_TEMPER * likelihoods + np.log(prior[:, None]) - np.log1p(_MEAN_EXCESS))
