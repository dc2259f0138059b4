"""A series less its autocorrelation and clustered volatility, measured so that changes do not pass for them."""

from itertools import pairwise

import numpy as np

from ratiokit._core import TINY, Array
from ratiokit._core.ranks import normal_scores
from ratiokit._tables import MIN_ROWS
from .contrasts import SHORTEST, cumulative, window_contrasts
from .levels import MAX_ORDER, STEP_CHARGE
from .volatility import volatility

_FEW_VALUES = 10  # with so few, a column's spread follows from its level
_BLOCK_ROWS = 40  # short enough that most blocks hold no change
_MAX_STEPS = 6  # clear steps that are cut out
_LEAST_NOISE, _LEAST_REVERSION = 1e-3, 0.02  # keep the long-run variance finite near a unit root
_CAUTION = 0.4  # standard errors added to the first coefficient, since too little raises false alarms
_LEAST_ERROR = 0.1  # of that coefficient's variance, against white noise's


def innovations(series: Array) -> Array:
    """Each column's normal scores, less the level and spread that their past predicts. Missing values give 0."""
    found = np.zeros(series.shape)
    for column, out in zip(series.T, found.T, strict=True):
        if (is_seen := ~np.isnan(column)).sum() >= MIN_ROWS:
            out[is_seen] = _filtered(normal_scores(column[is_seen, None])[:, 0])
    is_varied = [len(np.unique(column)) > _FEW_VALUES for column in series.T]
    found[:, is_varied] /= volatility(found[:, is_varied])
    return found


def _filtered(scores: Array) -> Array:
    taps = np.r_[1, -_autoregression(scores)]
    found = np.convolve(scores - scores.mean(), taps)[: len(scores)]
    found[: len(taps) - 1] *= np.sqrt(min(found[len(taps) - 1 :].var() / max(scores.var(), TINY), 1))
    return found


def _blocks(column: Array) -> list[Array]:
    """Centred blocks of the column. One that holds a clear step is cut there.

    A step is clear if it explains the rows better than autocorrelation does, by more than it is charged.
    """
    n = len(column)
    edges = np.linspace(0, n, max(round(n / max(_BLOCK_ROWS, n**0.5)), 1) + 1).astype(int)
    sums, steps = cumulative(column[None]), []
    for start, end in pairwise(edges):
        splits = np.arange(start + SHORTEST // 2, end - SHORTEST // 2 + 1)
        sizes = np.abs(window_contrasts(sums, start, splits, end)[0])
        steps.append((sizes.max(), splits[sizes.argmax()]))
    cuts = [at for _, at in sorted(steps, reverse=True)[:_MAX_STEPS]]

    def parts(count: int) -> list[Array]:
        return [part - part.mean() for part in np.split(column, sorted([*edges[1:-1], *cuts[:count]]))]

    return parts(min(range(len(cuts) + 1), key=lambda count: memory_cost(np.concatenate(parts(count)), count)))


def memory_cost(rest: Array, n_steps: int) -> float:
    """Twice the negative log-likelihood of a centred series under first-order autoregression, and its steps' charge."""
    power, n = rest @ rest + TINY, len(rest)
    return float(n * np.log(power - (rest[1:] @ rest[:-1]) ** 2 / power) + STEP_CHARGE * n_steps * np.log(n))


def _autoregression(column: Array) -> Array:
    """Yule-Walker coefficients, of the order that BIC chooses, measured within short blocks.

    A shift of the mean would pass for autocorrelation. Centring each block takes it out, but lowers
    every autocovariance by about (long-run variance) / (block length), which is put back.
    """
    n = len(column)
    parts = _blocks(column)
    length, lags = n / len(parts), np.arange(min(MAX_ORDER, n // 10) + 1)
    raw = np.array([sum(part[lag:] @ part[: max(len(part) - lag, 0)] for part in parts) for lag in lags]) / (
        np.maximum(n - len(parts) * lags, 1)
    )
    if raw[0] < TINY:
        return np.zeros(0)
    # Two rare values side by side make a large autocovariance by chance. Its variance is then not raw[0]^2 / n but
    # the mean square of its own terms, over n, and the evidence for a memory is discounted by their ratio.
    fourth = [sum(part[lag:] ** 2 @ part[: max(len(part) - lag, 0)] ** 2 for part in parts) / n for lag in lags]
    lumpiness = np.maximum.accumulate(np.r_[1, np.array(fourth[1:]) / (raw[0] ** 2 + 2 * raw[1:] ** 2)])
    fits = []
    for order in lags:
        long_run, apart = raw[0], np.abs(lags[:order, None] - lags[:order])
        for _ in range(5):
            covariances = raw + long_run / length
            weights = np.linalg.solve(covariances[apart], covariances[1 : order + 1])
            noise = max(covariances[0] - weights @ covariances[1 : order + 1], _LEAST_NOISE * raw[0])
            long_run = min(noise / max(1 - weights.sum(), _LEAST_REVERSION) ** 2, length * raw[0])
        fits.append((n * np.log(noise / covariances[0]) / lumpiness[order] + order * np.log(n), order, weights))
    *_, weights = min(fits, key=lambda fit: fit[:2])
    if len(weights):
        weights[0] += _CAUTION * np.sqrt(max(1 - weights.sum() ** 2, _LEAST_ERROR) / n)
    return weights
