"""The one way from a family of statistics to a valid p-value.

Every array here has the observed data in row 0 and a permutation in each further row. All rows are
treated alike, so under the null hypothesis they stay exchangeable, however the members are combined.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import log_ndtr, logsumexp

from .checks import check_count
from .threads import blocks, in_threads
from .types import Array

_MAX_RESAMPLES = 100_000


def check_resamples(n_resamples: Any) -> int:
    return check_count("n_resamples", n_resamples, 1, _MAX_RESAMPLES)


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

    parts = blocks(1 + n_resamples, max(batch, 1))
    return np.concatenate(list(in_threads(run, zip(parts, rng.spawn(len(parts)), strict=True))))


def relabellings(
    first: Array, parts: list[slice], n_resamples: int, rng: np.random.Generator
) -> Iterator[Callable[[], Array]]:
    """For each part of the rows, a function that gives its columns of the mask `first` and its permutations.

    How many marked rows each part gets is drawn beforehand, so the parts can be dealt independently, and
    the whole (1 + n_resamples, n_rows) mask is never held.
    """
    sizes = [at.stop - at.start for at in parts]
    counts = rng.multivariate_hypergeometric(sizes, int(first.sum()), size=n_resamples)
    for at, count, own in zip(parts, counts.T, rng.spawn(len(parts)), strict=True):

        def deal(at: slice = at, count: Array = count, own: np.random.Generator = own) -> Array:
            ordered = np.arange(at.stop - at.start) < count[:, None]
            return np.vstack([first[at], own.permuted(ordered, axis=1)])

        yield deal


def surprise(statistics: Array) -> Array:
    """About −log p for each of some non-negative statistics, within its own column.

    The cube root of a χ²-like statistic is near normal (Wilson and Hilferty). Unlike a rank, this keeps
    growing beyond the most extreme permutation, so one strong member can carry a large family.
    """
    root = np.cbrt(np.maximum(statistics, 0))
    spread = root.std(axis=0)
    return -log_ndtr((root.mean(axis=0) - root) / np.where(spread > 1e-4 * root.mean(axis=0), spread, np.inf))


def combine(surprises: Array, weights: Array | None = None) -> Array:
    """The log of the weighted mean of 1/p over the last axis: large if any member is."""
    weights = np.ones(surprises.shape[-1]) if weights is None else weights
    return logsumexp(surprises + np.log(weights / weights.sum()), axis=-1)


def pvalue(statistic: Array) -> float:
    """The share of rows, the observed one included, that are at least as large as it. Rounding is a tie."""
    return float(np.mean(statistic >= statistic[0] - 1e-4 * abs(statistic[0])))


def stepdown_pvalues(statistics: Array) -> Array:
    """A p-value for each column that holds the family-wise error (Westfall and Young, 1993)."""
    order = np.argsort(statistics[0])
    rivals = np.maximum.accumulate(statistics[:, order], axis=1)
    found = np.array([pvalue(column) for column in rivals.T])
    return np.maximum.accumulate(found[::-1])[::-1][np.argsort(order)]
