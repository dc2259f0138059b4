"""The experts that `conditional_density` blends: a trend and a spread, then a density of what they leave."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from .._core.kernels import Basis, KernelBasis
from .._core.projection import tame
from .._core.threads import in_threads
from .._core.trend import Relevance, Spread, Trend
from .._core.types import Array
from .kernel_density import TUNING_ROWS, Gate, KernelDensity, Training
from .mixture import Expert, Mixture, Placement, log_sum_exp

_N_CENTERS = 120
_WIDTHS = np.geomspace(0.7, 0.06, 8)
_PENALTIES = np.array([0.3, 0.01])
_LEAST_WEIGHT = 0.01


@dataclass(frozen=True)
class _Standardiser:
    """One response column's location and scale given the inputs. Without a trend it is left as it is."""

    trend: Trend | None = None
    spread: Spread | None = None
    least: float = 0.0
    # Nats a row by which held-out residuals flatter it, since its bandwidths were fitted to the same rows.
    optimism: float = 0.0

    def __call__(self, rows: Array) -> tuple[Array, Array]:
        if self.trend is None:
            return np.zeros(len(rows)), np.ones(len(rows))
        location, inflation = self.trend(rows)
        scale = (
            inflation
            if self.spread is None
            else np.maximum(self.spread(np.c_[rows, location]), self.least) * inflation
        )
        return location, scale * np.exp(self.optimism)

    def held_out(self, n_rows: int) -> tuple[Array, Array]:
        if self.trend is None:
            return np.zeros(n_rows), np.ones(n_rows)
        spread = 1 if self.spread is None else np.maximum(self.spread.held_out, self.least)
        return self.trend.held_out, spread * self.trend.held_out_inflation


@dataclass(frozen=True)
class _Placer:
    columns: list[_Standardiser]
    gate: Gate | None = None
    scales: Array | None = None

    def __call__(self, rows: Array) -> Placement:
        rows = tame(rows)
        location, scale = np.array([column(rows) for column in self.columns]).transpose(1, 2, 0)
        return Placement(
            location, scale, np.zeros((len(rows), 1)) if self.gate is None else self.gate(rows * self.scales)
        )


class _Residuals:
    """The held-out, whitened residuals under some standardisers, and experts for their density."""

    def __init__(self, data: Training, columns: list[_Standardiser]) -> None:
        self._data, self._columns = data, columns
        location, scale = np.array([column.held_out(len(data.y)) for column in columns]).transpose(1, 2, 0)
        raw = (data.y - location) / scale
        # Rounding is noise too, and keeps the covariance definite when the fit is exact.
        floor = data.least / np.median(scale, axis=0)
        self._shape = np.linalg.cholesky((raw.T * data.shares) @ raw + np.diag(floor**2)).T
        self._e, self._least = raw @ np.linalg.inv(self._shape), float((floor / np.diag(self._shape)).max())
        log_volume = np.log(scale[:TUNING_ROWS]).sum(axis=1) + np.log(np.diag(self._shape)).sum()
        self._charge = log_volume + sum(column.optimism for column in columns)

    def parametric(self, freedom: float) -> tuple[Expert, Array]:
        """A single bump at 0, of the width that is most likely."""
        e, shares = self._e[:TUNING_ROWS], self._data.shares[:TUNING_ROWS]

        def expert(width: float) -> Expert:
            return Expert(_Placer(self._columns), self._shape, np.zeros((1, e.shape[1])), width, freedom)

        def logs(width: float) -> Array:
            return expert(width).standard_logpdf(e, np.zeros((len(e), 1)))

        width = minimize_scalar(
            lambda each: -shares @ logs(each), bounds=(min(self._least, 1), 2), options={"xatol": 0.01}
        ).x
        return expert(width), logs(width) - self._charge

    def kernels(self, scales: Array, bandwidths: list[float]) -> tuple[Expert, Array]:
        """LSCDE, given the inputs in units of their own bandwidths."""
        inputs, widths = tame(self._data.inputs) * scales, np.unique(np.maximum(_WIDTHS, self._least))[::-1]
        found = KernelDensity.fit(
            inputs, self._e, self._data.shares, _N_CENTERS, np.array(bandwidths), widths, _PENALTIES
        )
        expert = Expert(_Placer(self._columns, found.gate, scales), self._shape, found.means, found.width)
        return expert, found.held_out - self._charge


@dataclass(frozen=True)
class Blend:
    """The mixture, each expert's name and weight, the mean held-out log-density, and each input's relevance."""

    mixture: Mixture
    weights: dict[str, float]
    log_likelihood: float
    relevance: Array


def blend(data: Training) -> Blend:
    rows, shares = tame(data.inputs), data.shares
    full, on_trend, on_spread = zip(
        *in_threads(partial(_standardise, rows, shares), zip(data.y.T, data.least, strict=True)), strict=True
    )
    trend_scales, spread_scales = np.max(on_trend, axis=0), np.max(on_spread, axis=0)
    either = np.maximum(trend_scales, spread_scales)
    standard = _Residuals(data, list(full))
    line = _Residuals(data, [_Standardiser(Trend.linear(rows, y, shares)) for y in data.y.T])
    detrended = _Residuals(data, [replace(each, spread=None) for each in full])
    plain = _Residuals(data, [_Standardiser()] * len(full))
    jobs: dict[str, Callable[[], tuple[Expert, Array]]] = {
        "trend and spread, heavy tails": lambda: standard.parametric(3),
        "trend and spread, normal": lambda: standard.parametric(np.inf),
        "line, heavy tails": lambda: line.parametric(5),
        "trend and spread, LSCDE": lambda: standard.kernels(_unit(spread_scales), [30, 1, 0.4]),
        "trend, LSCDE": lambda: detrended.kernels(_unit(spread_scales), [0.5, 0.2, 0.1]),
        "LSCDE": lambda: plain.kernels(_unit(either), [0.5, 0.25, 0.12]),
    }
    experts, logs = zip(*in_threads(lambda job: job(), jobs.values()), strict=True)
    held_out, counts = np.transpose(logs), shares[:TUNING_ROWS] / shares[:TUNING_ROWS].mean()
    weights = _stacking_weights(held_out, counts)
    kept = np.flatnonzero(weights)
    likelihood = np.average(log_sum_exp(held_out[:, kept] + np.log(weights[kept])), weights=counts)
    return Blend(
        Mixture([experts[at] for at in kept], weights[kept], *data.scalers),
        dict(zip(jobs, weights.tolist(), strict=True)),
        float(likelihood - np.log(data.scalers[1].scale).sum()),
        either,
    )


def _unit(scales: Array) -> Array:
    return scales / (np.linalg.norm(scales) or 1)


def _standardise(rows: Array, shares: Array, job: tuple[Array, float]) -> tuple[_Standardiser, Array, Array]:
    """A column's trend and spread, and how much each input matters to either."""
    y, least = job
    relevance = Relevance.fit(rows, tame(y))
    trend = Trend.smooth(rows, y, shares, relevance)
    on_spread = Relevance.fit(rows, np.sqrt(np.abs(y - trend.held_out)))
    bases: list[Basis] = [
        _of_level,
        partial(_of_inputs, np.asarray),
        partial(_of_inputs, on_spread.basis(rows, 50)),
    ]
    bases.append(
        partial(
            _of_level, kernel=KernelBasis.on(np.quantile(trend.held_out, np.linspace(0, 1, 12))[:, None], 1.0)
        )
    )

    def spread_of(fit: Trend) -> Spread:
        return Spread.fit(
            bases, np.c_[rows, fit.held_out], (y - fit.held_out) / fit.held_out_inflation, shares
        )

    # Refit with less weight on noisy rows and on far residuals, as a t likelihood would give them.
    spread = spread_of(trend)
    scale = np.maximum(spread.held_out, least)
    weights = shares / scale / np.maximum(np.abs(y - trend.held_out) / (3 * scale), 1)
    trend = Trend.smooth(rows, y, weights / weights.sum(), relevance)
    slopes = np.abs(trend.theta[: rows.shape[1]]) * relevance.linear**0.5
    optimism = (relevance.freedom + on_spread.freedom / 2) / max(len(y), 2 * rows.shape[1])
    trend_scales = relevance.scales * min(relevance.curved**0.5, 1) + slopes
    return (
        _Standardiser(trend, spread_of(trend), least / 2, optimism),
        trend_scales,
        on_spread.scales * min(on_spread.curved**0.5, 1),
    )


def _of_inputs(basis: Basis, rows: Array) -> Array:
    """A spread's rows are the inputs, and then the trend."""
    return basis(rows[:, :-1])


def _of_level(rows: Array, kernel: Basis = np.asarray) -> Array:
    return kernel(tame(rows[:, -1:]))


def _stacking_weights(logs: Array, counts: Array) -> Array:
    """The mixture of held-out densities with the highest likelihood, by EM, with half a row's prior on each.

    The first expert, which has heavy tails, is always kept.
    """
    weights = np.full(logs.shape[1], 1 / logs.shape[1])
    for _ in range(100):
        weights = counts @ softmax(logs + np.log(weights), axis=1) + 0.5
        weights /= weights.sum()
    weights[0] = max(weights[0], 2 * _LEAST_WEIGHT)
    weights[weights < _LEAST_WEIGHT] = 0
    return weights / weights.sum()
