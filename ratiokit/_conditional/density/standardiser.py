"""A response's location and scale given the inputs."""

from dataclasses import dataclass

import numpy as np

from ratiokit._core import Array
from ratiokit._core.bases import Basis, Chain, taken
from ratiokit._core.kernels import KernelBasis
from ratiokit._core.relevance import Relevance
from ratiokit._core.scaling import clip
from ratiokit._core.stack.models import Examples
from ratiokit._core.trend import Spread, Trend

_STACKED_ROWS = 1000  # on fewer, the stack gains too little over the Gaussian process for its time
_INPUT_CENTERS, _LEVEL_CENTERS = 50, 12  # few, since a spread is far noisier to learn than a trend

# The values of trends at one block of rows, by the trends' identities, since most experts share a costly one.
Trends = dict[int, tuple[Array, Array]]


@dataclass(frozen=True)
class Standardiser:
    """One response column's location and scale given the inputs. Without a trend it is left as it is."""

    trend: Trend | None = None
    spread: Spread | None = None
    least: float = 0.0
    # Nats a row by which held-out residuals flatter it, since its bandwidths were fitted to the same rows.
    optimism: float = 0.0

    def __call__(self, rows: Array, trends: Trends) -> tuple[Array, Array]:
        if self.trend is None:
            return np.zeros(len(rows)), np.ones(len(rows))
        if id(self.trend) not in trends:
            trends[id(self.trend)] = self.trend(rows)
        location, inflation = trends[id(self.trend)]
        spread = 1 if self.spread is None else np.maximum(self.spread(np.c_[rows, location]), self.least)
        return location, spread * inflation * np.exp(self.optimism)

    def held_out(self, n_rows: int) -> tuple[Array, Array]:
        if self.trend is None:
            return np.zeros(n_rows), np.ones(n_rows)
        spread = 1 if self.spread is None else np.maximum(self.spread.held_out, self.least)
        return self.trend.held_out, spread * self.trend.held_out_inflation


def fit_standardiser(
    rows: Array, shares: Array, groups: Array | None, y: Array, least: float, others: Examples, rng: np.random.Generator
) -> tuple[Standardiser, Array, Array]:
    """A column's trend and spread, and how much each input matters to either."""
    relevance = Relevance.fit(rows, clip(y))
    trend = Trend.smooth(rows, y, shares, relevance, groups)
    on_spread = Relevance.fit(rows, np.sqrt(np.abs(y - trend.held_out)))
    # A spread's rows are the inputs, and then the trend.
    inputs, level = taken(slice(-1)), Chain(taken(slice(-1, None)), clip)
    on_level = KernelBasis.on(np.quantile(trend.held_out, np.linspace(0, 1, _LEVEL_CENTERS))[:, None], 1.0)
    bases: list[Basis] = [level, inputs, Chain(inputs, on_spread.basis(rows, _INPUT_CENTERS)), Chain(level, on_level)]

    def spread_of(fit: Trend) -> Spread:
        return Spread.fit(bases, np.c_[rows, fit.held_out], (y - fit.held_out) / fit.held_out_inflation, shares, groups)

    # Refit with less weight on noisy rows and on far residuals, as a t likelihood would give them.
    spread = spread_of(trend)
    scale = np.maximum(spread.held_out, least)
    weights = shares / scale / np.maximum(np.abs(y - trend.held_out) / (3 * scale), 1)
    trend = Trend.smooth(rows, y, weights / weights.sum(), relevance, groups)
    if len(y) >= _STACKED_ROWS:
        trend = trend.in_stack(rows, y, weights / weights.sum(), others, rng, groups)
    slopes = np.abs(trend.theta[: rows.shape[1]]) * relevance.linear**0.5
    optimism = (relevance.freedom + on_spread.freedom / 2) / max(len(y), 2 * rows.shape[1])
    trend_scales = relevance.scales * min(relevance.curved**0.5, 1) + slopes
    return (
        Standardiser(trend, spread_of(trend), least / 2, optimism),
        trend_scales,
        on_spread.scales * min(on_spread.curved**0.5, 1),
    )
