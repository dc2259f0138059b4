"""A column's seasons: which periods it has, and what is left without them.

The model is column = Σ seasons + line + staircase + autoregression, and each part is fitted in turn to what the others
leave. A period is kept if it lowers the penalised likelihood, so it must explain the column better than steps and
memory do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import fft, sparse
from scipy.linalg import cholesky, solve_triangular
from scipy.ndimage import median_filter
from scipy.stats import kruskal, rankdata

from ratiokit._core import TINY, Array
from ratiokit._core.permutation import chi2_neg_log_p
from .levels import best_level, lag_one

MIN_CYCLES = 4  # fewer cannot be told from a few changes
_SLACK = 1.03  # on the longest period, which so few cycles measure only roughly
_SAME_PERIOD = 0.015  # a relative difference
_MAX_PERIODS = 3  # a day, a week and a year
_MAX_WHOLE = 2000  # rows in a period that is searched for among the whole numbers
_PHASES = 4096  # into which a cycle of no whole number of rows is cut
_HARMONICS, _WHOLE_HARMONICS = 30, 200  # at most, for such a cycle and for a whole one
_TERM_CHARGE = 3  # for each sine and cosine: a little over AIC's 2
_SEARCH_CHARGE = 3  # times log n for a period, of which about n are tried; one more if it is no whole number
_STANDS_OUT = 3  # over log n, in −log p: noise's best period does so in about one series of ten
_BACKGROUND = 63  # neighbouring frequencies, whose median power is the noise's
_PADDING = 4  # of the periodogram, which places a peak to an eighth of a cycle in the whole series
_SWEEPS = 4  # of backfitting; each leaves about a tenth of the error
_WILD = 5  # mean absolute residuals, beyond which a row must not leave its echo in every cycle
_RESOLUTION = 1e-3  # of a column's standard deviation: what is left of an exact season is less
_STRATUM_ROWS, _MAX_STRATA = 30, 24  # for ranks that are fine enough, and follow a day's hours
_UNEVEN = 0.001  # the p-value below which spread is taken to follow the season
_POINT_MASS = 0.2  # of a stratum's rows


@dataclass(frozen=True)
class Season:
    """A Fourier series of this `period`, with its `values` at each row. A period that `is_free` is refined."""

    period: float
    is_free: bool
    values: Array
    n_terms: int = 0

    def fitted(self, target: Array, ticks: Array, memory: float) -> Self:
        """By least squares on yₜ − memory · yₜ₋₁, with as many harmonics as pay their charge."""
        n, period, is_whole = len(target), self.period, self.period.is_integer() and self.period <= _PHASES
        size = int(period) if is_whole else _PHASES
        phases = np.rint(ticks % period * (size / period)).astype(int) % size
        count = min(int(period / 2), _WHOLE_HARMONICS if is_whole else _HARMONICS)
        angles = 2 * np.pi * np.outer(np.arange(size) / size, np.arange(count + 1))
        basis = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(size, -1)[:, 1:]  # 1, sin, cos, sin, …
        indicators = sparse.csr_array((np.ones(n), phases, np.arange(n + 1)), (n, size))
        design, response = indicators[1:] - memory * indicators[:-1], target[1:] - memory * target[:-1]
        gram = basis.T @ ((design.T @ design) @ basis)
        root = cholesky(gram + TINY * n * np.eye(len(gram)), lower=True)
        # With G = LLᵀ, the first k terms explain the first k squares of L⁻¹Xᵀy.
        effects = solve_triangular(root, basis.T @ (design.T @ response), lower=True)
        terms = np.minimum(2 * np.arange(1, count + 1), size - 1)
        errors = np.maximum(response @ response - np.cumsum(effects**2)[2::2], TINY * n)
        best = int(np.argmin(n * np.log(errors) + _TERM_CHARGE * terms))
        used = slice(2 * best + 3)
        profile = basis[:, used][:, 1:] @ solve_triangular(root[used, used].T, effects[used])[1:]
        values = profile[phases]
        if self.is_free:  # a step of Gauss and Newton: ∂ season / ∂ frequency = time × the profile's slope
            slope = (ticks - ticks.mean()) * (np.roll(profile, -1) - np.roll(profile, 1))[phases] * size / 2
            tangent, rest = (each[1:] - memory * each[:-1] for each in (slope, target - values))
            step = np.clip(tangent @ rest / (tangent @ tangent + TINY), -0.25 / ticks[-1], 0.25 / ticks[-1])
            period, values = max(1 / (1 / period + step), 2.0), values + step * slope
        return replace(self, period=float(period), values=values, n_terms=int(terms[best]))


@dataclass(frozen=True)
class Decomposition:
    """A standardised column's seasons, what they and its level leave, and twice the negative penalised likelihood."""

    seasons: list[Season]
    rest: Array
    cost: float

    @property
    def total(self) -> Array:
        return sum((season.values for season in self.seasons), np.zeros(len(self.rest)))

    @classmethod
    def fit(cls, column: Array, ticks: Array, seasons: Sequence[Season]) -> Self:
        n, seasons = len(column), list(seasons)
        rest, _, cost, _ = best_level(column - sum(season.values for season in seasons), ticks, max_steps=0)
        for _ in range(_SWEEPS):
            memory = max(lag_one(rest), 0)
            for at, old in enumerate(seasons):
                bound = _WILD * np.abs(rest).mean() if old.n_terms else np.inf
                seasons[at] = old.fitted(old.values + np.clip(rest, -bound, bound), ticks, memory)
                rest = rest + old.values - seasons[at].values
            rest, _, cost, _ = best_level(column - sum(season.values for season in seasons), ticks)
            if not seasons:
                break
        charges = (_TERM_CHARGE * season.n_terms + (_SEARCH_CHARGE + season.is_free) * np.log(n) for season in seasons)
        return cls(seasons, rest, cost + sum(charges))


def without_seasons(column: Array, ticks: Array, periods: Sequence[float] | None) -> tuple[Array, Array, list[float]]:
    """The column less its seasons, the sum of those, and their periods, which are searched for if None.

    `ticks` are the rows' times, in whole steps from 0. A positive column's seasons are factors, if that is likelier.
    """
    if not np.ptp(column) or (periods is not None and not periods):
        return column, np.zeros(len(column)), []
    scale = column.std()
    standard = (column - column.mean()) / scale
    if periods is None:
        model = _searched(standard, ticks)
    else:
        model = Decomposition.fit(standard, ticks, [Season(period, False, np.zeros(len(column))) for period in periods])
    if model is None:
        return column, np.zeros(len(column)), []
    adjusted = column - scale * model.total
    if column.min() > 0:
        unit = (logs := np.log(column)).std()
        other = Decomposition.fit((logs - logs.mean()) / unit, ticks, model.seasons)
        if other.cost + 2 * np.log(column * unit / scale).sum() < model.cost:  # with the Jacobian
            model, adjusted = other, column * np.exp(-unit * other.total)
    middle, grain = np.median(adjusted), _RESOLUTION * scale
    if np.median(np.abs(np.diff(adjusted))) < grain:
        adjusted = middle + 10 * grain * np.round((adjusted - middle) / (10 * grain))
    return adjusted, model.total, _named(model.seasons)


def _named(seasons: list[Season]) -> list[float]:
    """A season whose shape drifts leaves peaks beside its harmonics. Those are no further periods."""

    def is_harmonic(period: float, of: float) -> bool:
        return of >= period and abs(of / period / round(of / period) - 1) < _SAME_PERIOD

    return sorted(
        round(each.period, 2) if each.is_free else each.period
        for each in seasons
        if not (each.is_free and any(is_harmonic(each.period, other.period) for other in seasons if other is not each))
    )


def _searched(column: Array, ticks: Array) -> Decomposition | None:
    """One period after another, while one pays."""
    best, rest = None, column - np.polynomial.Polynomial.fit(ticks, column, 1)(ticks)
    while candidates := _candidates(rest, ticks):
        best = best or Decomposition.fit(column, ticks, [])
        trials = [Decomposition.fit(column, ticks, [*best.seasons, season]) for season in candidates]
        trials = [each for each in trials if each.seasons[-1].period <= _SLACK * (ticks[-1] + 1) / MIN_CYCLES]
        if not trials or (trial := min(trials, key=lambda each: each.cost)).cost >= best.cost:
            break
        best, rest = trial, rest + best.total - trial.total
        if len(best.seasons) == _MAX_PERIODS:
            break
    return best if best and best.seasons else None


def _candidates(rest: Array, ticks: Array) -> list[Season]:
    """The whole period and the free one that stand out most from the power of neighbouring frequencies, if any do."""
    n = int(ticks[-1]) + 1
    if n < 2 * MIN_CYCLES or rest.std() < _RESOLUTION:
        return []
    even = np.interp(np.arange(n), ticks, rest)
    size = 2 * fft.next_fast_len(_PADDING * n // 2)
    # Memory is taken out first, since a median cannot follow its steep rise toward the lowest frequencies.
    power = np.abs(fft.rfft(even[1:] - max(lag_one(even), 0) * even[:-1], size)) ** 2
    coarse = median_filter(power[::_PADDING], _BACKGROUND, mode="mirror") / np.log(2)
    power /= np.repeat(coarse, _PADDING)[: len(power)] + TINY * power.max()  # exponential, of mean 1, under noise
    lowest = int(MIN_CYCLES / _SLACK * size / n)
    peak = lowest + int(power[lowest:].argmax())
    seasons = [Season(size / peak, True, np.zeros(len(rest)))] if power[peak] > np.log(n) + _STANDS_OUT else []
    # The sum of squares between the phases of period p is p · Σₖ (the autocovariance at lag k·p).
    power[:lowest] = 1
    covariances, periods = fft.irfft(power)[:n], np.arange(2, min(n // MIN_CYCLES, _MAX_WHOLE) + 1)
    squares = np.array([period * (covariances[0] + 2 * covariances[period::period].sum()) - 1 for period in periods])
    at = np.argmax((squares - periods + 1) / np.sqrt(periods - 1))  # a period's multiples have a lower z-score
    if chi2_neg_log_p(np.maximum(squares[at], 0), periods[at] - 1) > np.log(n) + _STANDS_OUT:
        seasons.append(Season(float(periods[at]), False, np.zeros(len(rest))))
    return seasons


def seasonal_ranks(adjusted: Array, column: Array, season: Array, rng: np.random.Generator) -> Array:
    """Each row's rank among those at a like point of the season, if the spread follows the season too.

    Where one value is common, as 0 is among counts by night, subtracting the season would only print it onto the ties.
    There the column's own values are ranked, and ties are broken at random.
    """
    count, ranks = int(np.clip(len(column) // _STRATUM_ROWS, 1, _MAX_STRATA)), np.empty(len(column))
    strata = (rankdata(season) * count / (len(column) + 1)).astype(int)
    parts = [np.flatnonzero(strata == each) for each in np.unique(strata)]
    jitter = np.abs(np.gradient(adjusted))  # a measure of spread that no step disturbs
    if len(parts) < 2 or not np.ptp(jitter) or kruskal(*(jitter[rows] for rows in parts)).pvalue > _UNEVEN:
        return adjusted
    for rows in parts:
        is_tied = np.unique(column[rows], return_counts=True)[1].max() > _POINT_MASS * len(rows)
        order = np.lexsort([rng.random(len(rows)), (column if is_tied else adjusted)[rows]])
        ranks[rows[order]] = (np.arange(len(rows)) + 0.5) / len(rows)
    return ranks
