"""Changes in a column that trends or wanders, tested against a random walk with drift, memory and heavy tails."""

import numpy as np
from scipy.special import betaln, softmax, stdtr

from ratiokit._core import TINIEST, TINY, Array
from .contrasts import SHORTEST
from .levels import STEP_CHARGE, autoregression, best_level
from .volatility import volatility

_JUMP_SHARE, _JUMPS = 0.025, (3, 8)  # so many of the largest increments may be jumps, and the others show the tail
_FREEDOMS = np.array([1.5, 2.5, 4, 6, 9, 15, 25, 50, 200])  # of Student's t, all equally likely beforehand
_SCALES = np.geomspace(0.3, 3, 80)  # of the median size
_LOG_CHARGE = 5  # nats by which rates of growth must be likelier
_DIGITS = 6  # of an increment, against their mean size
_QUANTILES = 1000  # stand for any more increments
_EDGE_ROWS, _UNDONE = 3, 0.6  # a jump of which a step within these rows undoes this share is a passing outlier
_UNIT_ROOT_MARGIN = 8  # in twice the log-likelihood, which a line and mean reversion gain on a walk by chance
_LINE_STEPS = 3  # more could follow any curve
_LEAST_RISE = 2.5  # of a line over the whole series, in standard deviations of what it leaves
_CURVE_DEGREE = 4  # of the smooth trend that a line with steps must beat
_REVERSION = 40  # over n: well past the 1% point of Dickey and Fuller's n (1 − ρ) about a line, since steps were fitted


def may_be_walk(column: Array, ticks: Array) -> bool:
    """Whether a unit root fits about as well as steps with memory do. Noise on a walk hides it from `wanders`."""
    standard = (column - column.mean()) / column.std()
    differences = np.diff(standard, prepend=standard[0])
    return autoregression(differences - differences.mean())[1] < best_level(standard, ticks).cost + _UNIT_ROOT_MARGIN


def detrended(column: Array, ticks: Array, levelled: Array, n_steps: int) -> Array | None:
    """The column less its line, if it holds steady about that line but for a few steps.

    That must fit better than a smooth curve, and than the `n_steps` without a line that leave `levelled`.
    """
    n, standard = len(column), (column - column.mean()) / column.std()
    rest, slope, cost, _ = best_level(standard, ticks, _LINE_STEPS)
    if abs(slope) * ticks[-1] < _LEAST_RISE * max(rest.std(), TINY**0.5):
        return None
    if rest.std() < TINY**0.5:  # an exact line, of which only rounding is left
        return np.round(standard - slope * ticks - standard[0], _DIGITS)
    curved = standard - np.polynomial.Polynomial.fit(ticks, standard, _CURVE_DEGREE)(ticks)
    rival = min(
        autoregression(curved)[1] + (_CURVE_DEGREE - 1) * np.log(n),
        autoregression((levelled - levelled.mean()) / column.std())[1] + (STEP_CHARGE * n_steps - 1) * np.log(n),
    )
    is_steady = cost < rival and n * (1 - autoregression(rest)[0].sum()) > _REVERSION
    return standard - slope * ticks if is_steady else None


def increments(column: Array, spans: Array) -> Array:
    """The differences, or a positive column's rates of growth if those are likelier, under Laplace's law.

    One that `spans` several rows, across missing values, is scaled to what a walk does in one.
    """

    def of(values: Array) -> Array:
        drift = np.median((differences := np.diff(values)) / spans)
        found = drift + (differences - drift * spans) / np.sqrt(spans)
        # Equal steps differ by rounding, whose pattern has ranks like any other.
        return np.round(found / (np.abs(found).mean() + TINIEST), _DIGITS) * np.abs(found).mean()

    plain = of(column)
    if column.min() <= 0:
        return plain
    rates = of(np.log(column))
    spreads = [np.abs(each - np.median(each)).mean() for each in (plain, rates)]
    jacobian = np.exp(np.log(column[1:]).mean() + _LOG_CHARGE / len(plain))
    return rates if spreads[1] * jacobian < spreads[0] else plain


def jump_pvalues(steps: Array) -> dict[int, float]:
    """For the rows that follow the largest increments, the probability that a walk has one so large anywhere.

    A jump is one outlier among the increments. Under their autoregression, its least-squares size is the error of
    interpolating that increment from both sides (Tsay, 1988).
    """
    n, centred = len(steps), steps - np.median(steps)
    count = int(np.clip(_JUMP_SHARE * n, *_JUMPS))
    if n < 2 * SHORTEST or not centred.any():
        return {}
    bound = max(np.sort(np.abs(centred))[-count - 1], TINY**0.5 * np.abs(steps).max())
    centred, clipped = centred / bound, np.clip(centred / bound, -1, 1)
    taps = np.r_[1, -autoregression(clipped - clipped.mean())[0]]
    spread = volatility(np.convolve(clipped - clipped.mean(), taps)[:n, None])[:, 0]
    errors = np.convolve(np.convolve(centred, taps)[:n], taps[::-1])[len(taps) - 1 :]
    sizes = np.abs(errors) / spread
    top, found = np.argsort(-sizes)[:count], dict[int, float]()
    for at, pvalue in zip(top, _tail_pvalues(sizes[steps != np.median(steps)], sizes[top]), strict=True):
        nearby = centred[max(at - _EDGE_ROWS, 0) : at + _EDGE_ROWS + 1]
        lasts = len(taps) <= at < n - len(taps) and (nearby * centred[at] > -_UNDONE * centred[at] ** 2).all()
        is_echo = any(abs(at + 1 - other) < len(taps) for other in found)
        if lasts and not is_echo:
            found[int(at) + 1] = float(np.clip(n * pvalue, TINIEST, 1))
    return found


def _tail_pvalues(sizes: Array, largest: Array) -> Array:
    """P(a size is as large), averaged over the t distributions that fit the others. The `largest` are censored."""
    others = np.sort(sizes)[: -len(largest)]
    if not len(others):  # a staircase without noise
        return 1.0 * (largest < 1)
    edge, freedoms, scales = others[-1], _FREEDOMS[:, None], _SCALES * (np.median(others) + TINY)
    points = np.quantile(others, (np.arange(_QUANTILES) + 0.5) / _QUANTILES) if len(others) > _QUANTILES else others
    kernels = np.array([np.log1p((points / scales[:, None]) ** 2 / freedom).mean(axis=1) for freedom in _FREEDOMS])
    densities = -(freedoms + 1) / 2 * kernels - np.log(scales * freedoms**0.5) - betaln(freedoms / 2, 0.5)
    posterior = softmax(len(others) * densities + len(largest) * np.log(stdtr(freedoms, -edge / scales) + TINIEST))
    return np.array([2 * np.sum(posterior * stdtr(freedoms, -each / scales)) for each in largest])
