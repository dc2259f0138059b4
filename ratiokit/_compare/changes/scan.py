"""Changes in a series that holds steady between them: a scan over windows of many lengths.

Each column is first stripped of its autocorrelation. Its rows are then exchangeable if nothing changes, so
shuffling them gives the threshold. A window's statistic is the least-squares one of the two-sample test,
between its two sides; cumulative sums give it in constant time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from ratiokit._core import TINY, Array
from ratiokit._core.permutation import counted_pvalues, permuted
from .contrasts import SHORTEST, cumulative, window_contrasts
from .series_features import SeriesFeatures

_MAX_BINS = 2000  # a longer series is scanned in bins of consecutive rows, which are as exchangeable as rows
_SHAPES = (1, 1), (1, 2), (2, 1)  # the lengths of a window's two sides
_CHARGE = 1.6  # times the log of how many such windows fit in the series (after Dümbgen and Spokoiny, 2001)
_DRAWS_PAST_ALPHA, _DRAWS = 10, (200, 10_000)  # enough shuffles to place the threshold
_BATCH_VALUES = 2**19  # contrasts at a time, which stay in cache
_RESOLUTION = 5  # a window places a change to within one part in so many of its side
_NOISE = 4  # the squared contrast up to which a feature is taken not to have changed
_SHARPNESS = 1.5  # on a location's log-likelihood, which one feature's contrast understates


@dataclass(frozen=True)
class Change:
    location: int
    pvalue: float
    window: int


class Windows(NamedTuple):
    """Each compares the rows from `start` to `split` with those from there to `end`."""

    start: Array
    split: Array
    end: Array

    @classmethod
    def of(cls, n: int, length: int | None) -> "Windows":
        """Sides of one length, or of every doubling of the shortest. They are cut off at the series' ends."""
        lengths = [length] if length else SHORTEST * 2 ** np.arange(max(n // SHORTEST, 2).bit_length() - 1)
        found = []
        for side, (before, after) in product(lengths, _SHAPES if len(lengths) > 1 else _SHAPES[:1]):
            least = min(side, max(SHORTEST // 2, side // 2))
            split = np.arange(least, n - least + 1, max(side // 4, 1))
            found.append(np.c_[np.maximum(split - before * side, 0), split, np.minimum(split + after * side, n)])
        return cls(*np.unique(np.vstack(found), axis=0).T)


def significant_changes(
    features: SeriesFeatures, windows: Windows, statistics: Array, pvalues: Array, alpha: float
) -> list[Change]:
    """The changes that the windows show at level `alpha`, in order, each placed by the features that move there."""
    n, sums = len(features.values), cumulative(features.values.T.astype(float))
    changes = sorted(_alarms(sums, windows, statistics, pvalues, alpha), key=lambda each: each.location)
    edges = [0, *(change.location for change in changes), n]
    for k in range(1, len(edges) - 1):  # again, now that each one's neighbours are known
        edges[k] = _locate(sums, edges[k - 1], edges[k], edges[k + 1])
    return _distinct([replace(change, location=at) for at, change in zip(edges[1:], changes, strict=False)])


def scan(
    features: SeriesFeatures, window: int | None, alpha: float, rng: np.random.Generator
) -> tuple[Windows, Array, Array]:
    """The windows, in rows, with each one's statistic and its p-value against the largest of a shuffled series."""
    n = len(features.values)
    width = -(-n // _MAX_BINS) if window is None else max(min(n // _MAX_BINS, window // SHORTEST), 1)
    size = n // width
    bins = features.values[: size * width].reshape(size, width, -1).sum(axis=1).T / np.float32(width**0.5)
    windows = Windows.of(size, window and window // width)
    charge = _CHARGE * np.log(size / (windows.end - windows.start)).astype(np.float32)[:, None]

    def statistics(orders: Array, *, is_observed: bool = False) -> Array:
        contrasts = window_contrasts(cumulative(bins[:, orders.T]), *windows)
        return features.neg_log_p(contrasts, is_observed=is_observed) - charge

    n_resamples = int(np.clip(np.ceil(_DRAWS_PAST_ALPHA / alpha), *_DRAWS)) - 1
    batch = _BATCH_VALUES // (len(bins) * len(charge))
    null = permuted(lambda orders: statistics(orders).max(axis=0), size, n_resamples, rng, batch)[1:]
    observed = statistics(np.arange(size)[None], is_observed=True)[:, 0]
    return Windows(*np.multiply(windows, width)), observed, counted_pvalues(observed, null)


def _alarms(sums: Array, windows: Windows, statistics: Array, pvalues: Array, alpha: float) -> Iterator[Change]:
    """The strongest significant window's change, then that of the strongest which it does not explain, and so on."""
    start, split, end = windows
    side, unexplained = np.minimum(split - start, end - split), pvalues <= alpha
    while unexplained.any():
        best = np.flatnonzero(unexplained)[statistics[unexplained].argmax()]
        location = _locate(sums, start[best], split[best], end[best])
        yield Change(location, float(pvalues[best]), int(side[best]))
        unexplained &= (location <= start + side // _RESOLUTION) | (location >= end - side // _RESOLUTION)
        unexplained[best] = False


def _distinct(changes: list[Change]) -> list[Change]:
    """Alarms that end up closer than their windows can resolve are one change, and the surer one stands."""

    def are_apart(one: Change, other: Change) -> bool:
        return abs(one.location - other.location) >= max(min(one.window, other.window) // _RESOLUTION, SHORTEST // 2)

    kept: list[Change] = []
    for change in sorted(changes, key=lambda change: change.pvalue):
        if all(are_apart(change, other) for other in kept):
            kept.append(change)
    return sorted(kept, key=lambda change: change.location)


def _locate(sums: Array, start: int, guess: int, end: int) -> int:
    """The row at which the features that differ across `guess` change: the median of its likelihood."""
    if not start < guess < end:
        return int(guess)
    splits = np.arange(start + 1, end)
    contrasts = window_contrasts(sums, start, splits, end)
    for _ in range(2):  # a better guess gives a better direction
        here = contrasts[:, guess - start - 1]
        strongest = np.max(here**2) / 2
        direction = here * np.maximum(1 - min(_NOISE, strongest) / np.maximum(here**2, TINY), 0)
        # Scaled so that the guess has the likelihood of its best feature, however alike the features are.
        logs = np.maximum(direction @ contrasts / max(direction @ here, TINY), 0) ** 2 * strongest
        mass = np.cumsum(np.exp(_SHARPNESS * (logs - logs.max())))
        guess = splits[np.searchsorted(mass, mass[-1] / 2)]
    return int(guess)
