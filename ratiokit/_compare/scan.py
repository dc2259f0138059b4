"""Changes in a series that holds steady between them: a scan over windows of many lengths.

Each column is first stripped of its autocorrelation. Its rows are then exchangeable if nothing changes, so
shuffling them gives the threshold. A window's statistic is the least-squares one of the two-sample test,
between its two sides; cumulative sums give it in constant time.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.stats import rankdata

from .._core.permutation import permuted
from .._core.ranks import normal_score
from .._core.types import Array

_SHORTEST = 6
_MAX_BINS = 2000
_MAX_ORDER = 6
_BLOCK_ROWS = 40
_PAIRED = 8
_BLOCK = 40
_MAX_STEPS = 6
_STEP_CHARGE = 3  # times log n, which a steady series seldom pays


@dataclass(frozen=True)
class Change:
    location: int
    pvalue: float
    window: int


@dataclass(frozen=True)
class Features:
    """Standardised features of each row, in consecutive groups of one kind that end at `ends`."""

    values: Array
    ends: list[int]
    priors: Array  # each group's log prior weight

    @classmethod
    def of(cls, series: Array) -> "Features":
        """Each column's level, spread and shape, and the agreement of pairs of columns."""
        ranks = (rankdata(series, axis=0) - 0.5) / len(series)
        varied = np.array([len(np.unique(column)) > 2 for column in ranks.T])
        scores = _standard(normal_score(ranks))
        left, right = np.triu_indices(min(scores.shape[1], _PAIRED), 1)
        kinds = [
            scores,
            np.abs(scores[:, varied]) ** 1.5,
            np.cos(4 * np.pi * ranks[:, varied]),
            # Like a product, but with tails light enough for short windows.
            np.abs(scores[:, left] + scores[:, right]) - np.abs(scores[:, left] - scores[:, right]),
        ]
        present = [
            (_standard(kind), prior)
            for kind, prior in zip(kinds, [0.5, 0.25, 0.1, 0.15], strict=True)
            if kind.shape[1]
        ]
        # The sum of a group sees a small change that all of its members share.
        groups = [
            np.c_[kind, _standard(kind.sum(axis=1, keepdims=True))] if kind.shape[1] > 1 else kind
            for kind, _ in present
        ]
        ends = np.cumsum([group.shape[1] for group in groups]).tolist()
        return cls(np.hstack(groups).astype(np.float32), ends, np.log([prior for _, prior in present]))

    def evidence(self, contrasts: Array) -> Array:
        """About −log p of the best member, from standardised contrasts with features along the first axis."""
        best = np.full(contrasts.shape[1:], -np.inf, np.float32)
        for squares, prior in zip(np.split(contrasts**2, self.ends[:-1]), self.priors, strict=True):
            size = len(squares)
            if size > 1:  # the group's sum takes half of its prior, and the members share the rest
                best = np.maximum(best, squares[-1] / 2 + np.float32(prior - np.log(2)))
            best = np.maximum(
                best, squares.max(axis=0) / 2 + np.float32(prior - np.log(max(2 * size - 2, 1)))
            )
            if size > 2:  # Chernoff's bound on a χ² sum
                mean = np.maximum(squares[:-1].mean(axis=0), 1)
                best = np.maximum(best, (size - 1) / 2 * (mean - 1 - np.log(mean)) + np.float32(prior - 1))
        return best


def _standard(values: Array) -> Array:
    centred = values - values.mean(axis=0)
    return centred / np.where((spread := centred.std(axis=0)) > 1e-9, spread, np.inf)


def innovations(series: Array) -> Array:
    """Each column's normal scores, less what their own past predicts."""
    scores = normal_score((rankdata(series, axis=0) - 0.5) / len(series))
    filters = [np.r_[1, -_autoregression(column)] for column in scores.T]
    filtered = [
        np.convolve(column - column.mean(), taps)[: len(column)]
        for taps, column in zip(filters, scores.T, strict=True)
    ]
    for taps, column in zip(filters, filtered, strict=True):
        column[: len(taps) - 1] *= np.sqrt(min(column[len(taps) - 1 :].var() / max(scores.var(), 1e-12), 1))
    return np.column_stack(filtered)


def _blocks(column: Array) -> list[Array]:
    """Centred blocks of the column. One that holds a clear step is cut there.

    A step is clear if it explains the rows better than autocorrelation does, by more than it is charged.
    """
    n = len(column)
    edges = np.linspace(0, n, max(round(n / max(_BLOCK, n**0.5)), 1) + 1).astype(int)
    sums, steps = _cumulative(column[None]), []
    for start, end in pairwise(edges):
        splits = np.arange(start + _SHORTEST // 2, end - _SHORTEST // 2 + 1)
        sizes = np.abs(_contrasts(sums, start, splits, end)[0])
        steps.append((sizes.max(), splits[sizes.argmax()]))
    cuts = [at for _, at in sorted(steps, reverse=True)[:_MAX_STEPS]]

    def parts(count: int) -> list[Array]:
        return [part - part.mean() for part in np.split(column, sorted([*edges[1:-1], *cuts[:count]]))]

    def cost(count: int) -> float:
        rest = np.concatenate(parts(count))
        power = rest @ rest + 1e-12
        return n * np.log(power - (rest[1:] @ rest[:-1]) ** 2 / power) + _STEP_CHARGE * count * np.log(n)

    return parts(min(range(len(cuts) + 1), key=cost))


def _autoregression(column: Array) -> Array:
    """Yule-Walker coefficients, of the order that BIC chooses, measured within short blocks.

    A shift of the mean would pass for autocorrelation. Centring each block takes it out, but lowers
    every autocovariance by about (long-run variance) / (block length), which is put back.
    """
    n = len(column)
    parts = _blocks(column)
    length, lags = n / len(parts), np.arange(min(_MAX_ORDER, n // 10) + 1)
    raw = np.array([sum(part[lag:] @ part[: max(len(part) - lag, 0)] for part in parts) for lag in lags]) / (
        np.maximum(n - len(parts) * lags, 1)
    )
    if raw[0] < 1e-12:
        return np.zeros(0)
    fits = []
    for order in lags:
        long_run, apart = raw[0], np.abs(lags[:order, None] - lags[:order])
        for _ in range(5):
            covariances = raw + long_run / length
            weights = np.linalg.solve(covariances[apart], covariances[1 : order + 1])
            noise = max(covariances[0] - weights @ covariances[1 : order + 1], 1e-3 * raw[0])
            long_run = min(noise / max(1 - weights.sum(), 0.02) ** 2, length * raw[0])
        fits.append((n * np.log(noise / covariances[0]) + order * np.log(n), order, weights))
    *_, weights = min(fits, key=lambda fit: fit[:2])
    # Too little autocorrelation raises false alarms, so the first coefficient errs high by 0.4 standard errors.
    if len(weights):
        weights[0] += 0.4 * np.sqrt(max(1 - weights.sum() ** 2, 0.1) / n)
    return weights


def _windows(n: int, lengths: list[int]) -> Array:
    """(start, split, end) rows: sides of these lengths, equal or one twice the other, cut off at the ends."""
    found = []
    for length in lengths:
        least = min(length, max(_SHORTEST // 2, length // 2))
        splits = np.arange(least, n - least + 1, max(length // 4, 1))
        for before, after in [(1, 1)] if len(lengths) == 1 else [(1, 1), (1, 2), (2, 1)]:
            found.append(
                np.c_[np.maximum(splits - before * length, 0), splits, np.minimum(splits + after * length, n)]
            )
    return np.unique(np.vstack(found), axis=0).T


def _contrasts(sums: Array, start: Array | int, split: Array, end: Array | int) -> Array:
    """The difference of the two sides' means over its standard error, from cumulative sums on axis 1."""
    before, after = split - start, end - split
    shape = (-1,) + (1,) * (sums.ndim - 2)
    first, middle, last = (np.take(sums, np.atleast_1d(at), axis=1) for at in (start, split, end))
    share, scale = (
        (before / (before + after)).reshape(shape),
        np.sqrt((before + after) / (before * after)).reshape(shape),
    )
    return (middle - first - share.astype(sums.dtype) * (last - first)) * scale.astype(sums.dtype)


def _cumulative(values: Array) -> Array:
    return np.concatenate([np.zeros_like(values[:, :1]), values.cumsum(axis=1)], axis=1)


def scan(features: Features, window: int | None, alpha: float, rng: np.random.Generator) -> list[Change]:
    """The changes that are significant at level `alpha` for the whole series, in order."""
    n = len(features.values)
    # A long series is scanned in bins of consecutive rows, which are as exchangeable as the rows are.
    width = -(-n // _MAX_BINS) if window is None else max(min(n // _MAX_BINS, window // _SHORTEST), 1)
    bins = features.values[: n - n % width].reshape(n // width, width, -1).sum(axis=1).T / np.float32(
        width**0.5
    )
    size = bins.shape[1]
    lengths = (
        [window // width]
        if window
        else [_SHORTEST * 2**k for k in range(20) if _SHORTEST * 2**k <= max(size / 2, _SHORTEST)]
    )
    start, split, end = _windows(size, lengths)
    # Short windows are many, so each is charged for that (Dümbgen and Spokoiny, 2001).
    charge = np.log(size / (end - start)).astype(np.float32)[:, None] * 1.6

    def evidence(orders: Array) -> Array:
        return features.evidence(_contrasts(_cumulative(bins[:, orders.T]), start, split, end)) - charge

    n_resamples = int(np.clip(np.ceil(10 / alpha), 200, 10_000)) - 1
    null = permuted(
        lambda orders: evidence(orders).max(axis=0), size, n_resamples, rng, 2**19 // (len(bins) * len(start))
    )[1:]
    observed, sums = evidence(np.arange(size)[None])[:, 0], _cumulative(features.values.T.astype(float))
    pvalues = (1 + n_resamples - np.searchsorted(np.sort(null), observed - 1e-4)) / (1 + n_resamples)

    changes, open_ = [], pvalues <= alpha
    while open_.any():
        best = np.flatnonzero(open_)[observed[open_].argmax()]
        location = _locate(sums, start[best] * width, split[best] * width, end[best] * width)
        changes.append(
            Change(
                location,
                float(pvalues[best]),
                int(min(split[best] - start[best], end[best] - split[best]) * width),
            )
        )
        # A window that holds a known change well inside it has been explained.
        margin = np.minimum(split - start, end - split) * width // 5
        open_ &= (location <= start * width + margin) | (location >= end * width - margin)
        open_[best] = False
    changes.sort(key=lambda change: change.location)
    edges = [0, *(change.location for change in changes), n]
    for k in range(1, len(edges) - 1):  # again, now that each one's neighbours are known
        edges[k] = _locate(sums, edges[k - 1], edges[k], edges[k + 1])
    return _distinct([replace(change, location=at) for at, change in zip(edges[1:], changes, strict=False)])


def _distinct(changes: list[Change]) -> list[Change]:
    """Alarms that end up closer than their windows can resolve are one change, and the surer one stands."""
    kept: list[Change] = []
    for change in sorted(changes, key=lambda change: change.pvalue):
        if all(
            abs(change.location - other.location)
            >= max(min(change.window, other.window) // 5, _SHORTEST // 2)
            for other in kept
        ):
            kept.append(change)
    return sorted(kept, key=lambda change: change.location)


def _locate(sums: Array, start: int, guess: int, end: int) -> int:
    """The row at which the features that differ across `guess` change: the median of its likelihood."""
    if not start < guess < end:
        return int(guess)
    splits = np.arange(start + 1, end)
    contrasts = _contrasts(sums, start, splits, end)
    for _ in range(2):
        here = contrasts[:, guess - start - 1]
        direction = here * np.maximum(1 - min(4, np.max(here**2) / 2) / np.maximum(here**2, 1e-12), 0)
        along = direction @ contrasts
        # Scaled so that the guess has the evidence of its best feature, however alike the features are.
        evidence = np.maximum(along / max(direction @ here, 1e-12), 0) ** 2 * np.max(here**2) / 2
        mass = np.cumsum(np.exp(1.5 * (evidence - evidence.max())))
        guess = splits[np.searchsorted(mass, mass[-1] / 2)]
    return int(guess)


def sliding_scores(features: Features, window: int) -> Array:
    """The relative Pearson divergence (β = ½) between the `window` rows before each row and those from it on.

    With features of unit covariance whose means differ by d, least squares gives ½ q / (1 + q) for q = ‖d‖²/4.
    Noise is taken out of q first. Windows are cut off at the series' ends.
    """
    n = len(features.values)
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(features.values.T)))
    white = features.values @ (vectors[:, values > 0.05] / np.sqrt(values[values > 0.05]))
    split = np.arange(1, n)
    start, end = np.maximum(split - window, 0), np.minimum(split + window, n)
    excess = (_contrasts(_cumulative(white.T), start, split, end) ** 2 - 1).sum(axis=0)
    q = np.maximum(excess, 0) / (2 * window) * np.minimum((end - start) / (2 * window), 1)
    return np.r_[0, q / (1 + q) / 2]
