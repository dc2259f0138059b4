"""The one way from a family of statistics to a valid p-value.

Every array here has the observed data in row 0 and a permutation in each further row. All rows are
treated alike, so under the null hypothesis they stay exchangeable, however the members are combined.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from .checks import check_count
from .floats import log_sum_exp
from .parallel import blocks, in_threads
from .progress import report
from .types import Array

UPPER_LEVEL = 0.975  # of every interval's top, which makes it a 95% one
MAX_RESAMPLES = 100_000  # a statistic is held for each
_NEG_LOG_P_AT_MEAN = 0.7  # about log 2
_TIE = 1e-4  # single-precision sums of the same rows, in another order, differ by less
_EDGE_DRAWS, _SCALE_DRAWS = 25, 50  # enough to place a tail, and to measure its scale, to a fifth


def check_resamples(n_resamples: Any) -> int:
    return check_count("n_resamples", n_resamples, 1, MAX_RESAMPLES)


def permuted(
    statistics: Callable[[Array], Array], n_rows: int, n_resamples: int, rng: np.random.Generator, batch: int
) -> Array:
    """`statistics` of the rows in their own order and in `n_resamples` random ones, on threads.

    It is given up to `batch` orders at a time, one to a row, and returns a row for each.
    """

    def run(job: tuple[slice, np.random.Generator]) -> Array:
        at, own = job
        orders = np.tile(np.arange(n_rows), (at.stop - at.start, 1))
        shuffled = orders[1:] if at.start == 0 else orders
        own.permuted(shuffled, axis=1, out=shuffled)
        return statistics(orders)

    report("Permuting")
    parts = blocks(1 + n_resamples, max(batch, 1))
    return np.concatenate(list(in_threads(run, zip(parts, rng.spawn(len(parts)), strict=True))))


def relabellings(
    first: Array, parts: list[slice], n_resamples: int, rng: np.random.Generator
) -> Iterator[Callable[[], Array]]:
    """For each part of the rows, a function that gives its columns of the mask `first` and its permutations.

    How many marked rows each part gets is drawn beforehand, so the parts can be labelled independently, and
    the whole (1 + n_resamples, n_rows) mask is never held.
    """
    sizes = [at.stop - at.start for at in parts]
    counts = rng.multivariate_hypergeometric(sizes, int(first.sum()), size=n_resamples)
    for at, count, own in zip(parts, counts.T, rng.spawn(len(parts)), strict=True):

        def labels(at: slice = at, count: Array = count, own: np.random.Generator = own) -> Array:
            ordered = np.arange(at.stop - at.start) < count[:, None]
            return np.vstack([first[at], own.permuted(ordered, axis=1)])

        yield labels


def neg_log_p(statistics: Array) -> Array:
    """About −log p for each of some non-negative statistics, within its own column.

    The cube root of a χ²-like statistic is near normal (Wilson and Hilferty). Unlike a rank, this keeps
    growing beyond the most extreme permutation, so one strong member can carry a large family.
    """
    root = np.cbrt(np.maximum(statistics, 0))
    spread = root.std(axis=0)
    return -log_ndtr((root.mean(axis=0) - root) / np.where(spread > _TIE * root.mean(axis=0), spread, np.inf))


def combine(neg_log_ps: Array, weights: Array | None = None) -> Array:
    """The log of the weighted mean of 1/p over the last axis: large if any member is."""
    weights = np.ones(neg_log_ps.shape[-1]) if weights is None else weights
    return log_sum_exp(neg_log_ps, weights / weights.sum())


def pvalue(statistic: Array) -> float:
    """The share of rows, the observed one included, that are at least as large as it. Rounding is a tie."""
    return float(np.mean(statistic >= statistic[0] - _TIE * abs(statistic[0])))


def stepdown_pvalues(statistics: Array) -> Array:
    """A p-value for each column that holds the family-wise error (Westfall and Young, 1993)."""
    order = np.argsort(statistics[0])
    rivals = np.maximum.accumulate(statistics[:, order], axis=1)
    found = np.array([pvalue(column) for column in rivals.T])
    return np.maximum.accumulate(found[::-1])[::-1][np.argsort(order)]


def chi2_bound(mean: Array, freedom: Array | float) -> Array:
    """Chernoff's lower bound on −log p of a χ² statistic, from its mean over the degrees of freedom."""
    mean = np.maximum(mean, 1)
    return freedom / 2 * (mean - 1 - np.log(mean))


def chi2_neg_log_p(statistic: Array, freedom: Array | float) -> Array:
    """About −log p of a χ² statistic: that bound with its leading correction. It never underflows."""
    mean = statistic / freedom
    correction = np.log1p(np.maximum(mean - 1, 0) * np.sqrt(np.pi * freedom / np.maximum(mean, 1)))
    return chi2_bound(mean, freedom) + correction + _NEG_LOG_P_AT_MEAN * np.minimum(mean, 1)


def counted_pvalues(observed: Array, null: Array) -> Array:
    """For each observed value, the share of the null's draws and itself that are at least as large."""
    return (1 + len(null) - np.searchsorted(np.sort(null), observed - _TIE)) / (1 + len(null))


def tail_pvalues(observed: Array, null: Array) -> Array:
    """P-values of combined values of −log p against draws of their null, finer than one over the number of draws.

    Past the largest draws the tail is continued as an exponential. Its scale is the mean excess of the
    draws' top, and at least 1, the scale that −log p has in theory.
    """
    ordered, count = np.sort(null), len(null)
    counted = counted_pvalues(observed, null)
    top, edge = ordered[-max(count // 100, _SCALE_DRAWS) :], ordered[-_EDGE_DRAWS]
    scale = max(float(np.mean(top - top[0])), 1.0)
    # The largest draw must not look rarer than it is, as it would in a lumpy tail.
    at_edge = (1 + count - np.searchsorted(ordered, edge)) / (1 + count)
    continued = at_edge * np.exp(-np.maximum(observed - edge, 0) / scale)
    return np.where(observed > ordered[-1] + _TIE, np.minimum(continued, counted), counted)
