"""Summaries as standard deviations from their usual values, for a batch of any size."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import rel_entr

from ratiokit._core import TINY, Array

_LEAST_BATCHES = 5  # that have a summary, for its spread to be known
_EXCESS_BOUND, _STEADY_SHARE = 2.0, 0.95  # no batch adds more to a variance than twice what this share of them do
_HEAVIEST = 1.5  # times the median rows that a batch counts for, so that no one sets the usual value, or the limit
_LEAST_VARIANCE = 0.01  # of normal scores, so that one of 0 has a ratio


class Series(NamedTuple):
    """Summaries of one sort, as (batches, summaries), and the number of rows behind each."""

    values: Array
    counts: Array


class Scale(NamedTuple):
    """How a summary is compared with the usual one. The `noise` is the least variance of that, times the rows."""

    deviation: Callable[[Series, Series], Array]
    noise: float


def share_deviation(own: Series, usual: Series) -> Array:
    """The signed root of the G-test's statistic, in units of one row. It stays near normal for rare values."""
    pooled = (own.counts * own.values + usual.counts * usual.values) / (own.counts + usual.counts)
    pooled, statistic = np.clip(pooled, TINY, 1 - TINY), 0
    for shares, counts in (own, usual):
        shares = np.clip(shares, 0, 1)
        statistic += 2 * counts * (rel_entr(shares, pooled) + rel_entr(1 - shares, 1 - pooled))
    return np.sign(own.values - usual.values) * np.sqrt(np.maximum(statistic, 0) * (1 / own.counts + 1 / usual.counts))


def mean_deviation(own: Series, usual: Series) -> Array:
    return own.values - usual.values


def variance_deviation(own: Series, usual: Series) -> Array:
    """The cube root of a variance is near normal (Wilson and Hilferty)."""
    return 3 * (np.cbrt((own.values + _LEAST_VARIANCE) / (np.abs(usual.values) + _LEAST_VARIANCE)) - 1)


def correlation_deviation(own: Series, usual: Series) -> Array:
    """Between the plain difference and Fisher's, which is unbounded where a small batch agrees perfectly."""
    return np.arcsin(np.clip(own.values, -1, 1)) - np.arcsin(np.clip(usual.values, -1, 1))


@dataclass(frozen=True)
class ZScore:
    """In a batch of n rows, a summary's deviation has the variance `between` + `within` / min(n, `most`).

    `own` has the standardised deviations of the reference's batches, each from the others.
    """

    scale: Scale
    usual: Series
    between: Array
    within: Array
    most: Array | float
    is_known: Array
    own: Array

    @classmethod
    def fit(cls, scale: Scale, history: Series, drawn_share: float | None) -> Self:
        """`drawn_share` is each batch's share of the reference, if its rows are independent and they were drawn."""
        seen = np.isfinite(history.values) & (history.counts > 0)
        values, counts = np.where(seen, history.values, 0), np.maximum(history.counts, 1)
        counts = np.minimum(counts, _HEAVIEST * np.median(counts, axis=0))
        weights = counts * seen
        n_seen = np.maximum(seen.sum(axis=0), 1)
        total, rest = np.maximum(weights.sum(axis=0), 1), np.maximum(_of_others(weights), 1)
        mean, is_known = (weights * values).sum(axis=0) / total, n_seen >= _LEAST_BATCHES
        others = Series(_of_others(weights * values) / rest, rest)
        deviations = seen * is_known * scale.deviation(Series(values, counts), others)
        if drawn_share is None:
            n_others = np.maximum(n_seen - 1, 1)
            # As much of the variance as a row can have is taken to shrink with the rows.
            squares, ends = counts * deviations**2, (scale.noise, max(scale.noise, 1))
            within = np.clip(squares.sum(axis=0) / n_seen, *ends)
            own_within = np.clip(_of_others(squares) / n_others, *ends)
            excess = seen * (squares - within) / counts
            # A batch that was broken itself must not make its summaries look unsteady.
            excess = np.minimum(excess, _EXCESS_BOUND * np.quantile(np.abs(excess), _STEADY_SHARE, axis=0))
            between = np.maximum(excess.sum(axis=0) / n_seen, 0)
            own = deviations / np.sqrt(np.maximum(_of_others(excess) / n_others, 0) + own_within / counts)
            # No batch shows how little larger ones than these would differ.
            return cls(scale, Series(mean, total), between, within, counts.max(axis=0), is_known, own)
        # A draw without replacement varies less than a new batch. The usual value errs by the reference's size.
        deviations = deviations / np.sqrt(1 - drawn_share)
        within = np.maximum((counts * deviations**2).sum(axis=0) / n_seen, scale.noise)
        usual = Series(mean, total / (1 + drawn_share * n_seen))
        return cls(scale, usual, within / usual.counts, within, np.inf, is_known, deviations * np.sqrt(counts / within))

    def __call__(self, batch: Series, shortfall: float) -> Array:
        """0 where a summary is lacking.

        A batch that falls short of the reference's by some factor may be one of so many independent parts of one.
        """
        seen = np.isfinite(batch.values) & (batch.counts > 0) & self.is_known
        series = Series(np.where(seen, batch.values, self.usual.values), np.where(seen, batch.counts, 1))
        variances = self.between * shortfall + self.within / np.minimum(series.counts, self.most)
        return self.scale.deviation(series, self.usual) / np.sqrt(variances)


def _of_others(values: Array) -> Array:
    return values.sum(axis=0) - values
