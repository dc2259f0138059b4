"""The features of a series' rows whose means a change would move."""

import math
from dataclasses import dataclass

import numpy as np

from ratiokit._core import Array
from ratiokit._core.bases import pairs, telling_pairs
from ratiokit._core.permutation import chi2_bound
from ratiokit._core.ranks import mid_ranks, normal_score
from ratiokit._core.spectrum import Spectrum
from .contrasts import cumulative, window_contrasts

_PAIRS = 28  # all those of 8 columns; each costs a third of a column in every shuffle
_SEARCH_BLOCKS = 24  # of the series, between whose runs each pair's correlation is compared
_RARE = 10  # the kurtosis past which a feature's products are too lumpy to search among
_PRIORS = [0.5, 0.25, 0.1, 0.15]  # how often a change is in level, spread, shape and correlation
_SPREAD_POWER = 1.5  # a square's tails are too heavy for short windows
_CONSTANT = 1e-9  # a feature with less spread is only rounding
_LEAST_VARIANCE = 0.05  # a direction with less is a copy of others


@dataclass(frozen=True)
class Group:
    """Features of one kind, and its log prior weight. If it `has_sum`, the last is that of the others."""

    size: int
    prior: float
    has_sum: bool
    # Where they were picked from more by the order of the rows: the log of how many times more.
    searched: float = 0.0


@dataclass(frozen=True)
class SeriesFeatures:
    """Standardised features of each row, in consecutive groups."""

    values: Array
    groups: list[Group]

    @classmethod
    def of(cls, series: Array, *, search: bool = False) -> "SeriesFeatures":
        """Each column's level, spread and shape, and the agreement of pairs of columns.

        Where those pairs are too many, `search` adds the ones whose correlation varies most along the series.
        """
        ranks = mid_ranks(series)
        varied = np.array([len(np.unique(column)) > 2 for column in ranks.T])
        scores = _standard(normal_score(ranks))
        spread, shape = np.abs(scores[:, varied]) ** _SPREAD_POWER, np.cos(4 * np.pi * ranks[:, varied])
        parts, groups = [], []
        for kind, prior in zip(
            [scores, spread, shape, _agreement(scores, telling_pairs(scores, _PAIRS))], np.log(_PRIORS), strict=True
        ):
            if size := kind.shape[1]:
                # The sum of a group sees a small change that all of its members share.
                kind = _standard(kind)
                parts.append(np.c_[kind, _standard(kind.sum(axis=1, keepdims=True))] if size > 1 else kind)
                groups.append(Group(parts[-1].shape[1], prior, size > 1))
        smooth = scores[:, (scores**4).mean(axis=0) < _RARE]
        if search and (count := math.comb(smooth.shape[1], 2)) > _PAIRS:
            parts.append(_standard(_agreement(smooth, _most_varying(smooth))))
            groups.append(Group(_PAIRS, np.log(_PRIORS[-1]), False, np.log(count / _PAIRS)))
        return cls(np.hstack(parts).astype(np.float32), groups)

    def neg_log_p(self, contrasts: Array, *, is_observed: bool = False) -> Array:
        """About −log p of the best member, from standardised contrasts with features along the first axis.

        Only the observed order has been searched, and it alone pays for that, by Bonferroni's bound.
        """
        best = np.full(contrasts.shape[1:], -np.inf, np.float32)
        ends = np.cumsum([group.size for group in self.groups])
        for squares, group in zip(np.split(contrasts**2, ends[:-1]), self.groups, strict=True):
            prior, count = group.prior - is_observed * group.searched, group.size - group.has_sum
            if group.has_sum:  # the sum takes half of the prior, and the members share the rest
                prior -= np.log(2)
                best = np.maximum(best, squares[-1] / 2 + np.float32(prior))
                best = np.maximum(best, chi2_bound(squares[:-1].mean(axis=0), count) + np.float32(group.prior - 1))
            best = np.maximum(best, squares[:count].max(axis=0) / 2 + np.float32(prior - np.log(count)))
        return best


def _agreement(scores: Array, pairs: Array) -> Array:
    """Like the pairs' products, but with tails light enough for short windows."""
    left, right = scores[:, pairs[0]], scores[:, pairs[1]]
    return np.abs(left + right) - np.abs(left - right)


def _most_varying(scores: Array) -> Array:
    """The pairs with the largest contrast of products between any two adjacent runs of the series' blocks."""
    every, runs = pairs(np.arange(scores.shape[1])), np.array_split(np.tanh(scores), _SEARCH_BLOCKS)
    means = np.array([(run.T @ run / max(len(run), 1))[every[0], every[1]] for run in runs]).T
    sums, largest = cumulative(means), np.zeros(len(means))
    for length in 2 ** np.arange(_SEARCH_BLOCKS.bit_length()):
        split = np.arange(1, _SEARCH_BLOCKS)
        contrasts = window_contrasts(
            sums, np.maximum(split - length, 0), split, np.minimum(split + length, _SEARCH_BLOCKS)
        )
        largest = np.maximum(largest, np.abs(contrasts).max(axis=1))
    return every[:, np.argsort(-largest)[:_PAIRS]]


def _standard(values: Array) -> Array:
    centred = values - values.mean(axis=0)
    return centred / np.where((spread := centred.std(axis=0)) > _CONSTANT, spread, np.inf)


def sliding_scores(features: SeriesFeatures, window: int) -> Array:
    """The relative Pearson divergence (β = ½) between the `window` rows before each row and those from it on.

    With features of unit covariance whose means differ by d, least squares gives ½ q / (1 + q) for q = ‖d‖²/4.
    Noise is taken out of q first. Windows are cut off at the series' ends.
    """
    n = len(features.values)
    white = features.values @ Spectrum.of(np.cov(features.values.T)).whitener(least=_LEAST_VARIANCE)
    split = np.arange(1, n)
    start, end = np.maximum(split - window, 0), np.minimum(split + window, n)
    excess = (window_contrasts(cumulative(white.T), start, split, end) ** 2 - 1).sum(axis=0)
    q = np.maximum(excess, 0) / (2 * window) * np.minimum((end - start) / (2 * window), 1)
    return np.r_[0, q / (1 + q) / 2]
