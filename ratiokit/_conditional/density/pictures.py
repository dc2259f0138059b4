"""A conditional density as a heat map with quantile bands."""

import numpy as np

from ratiokit._core import TINIEST, Array, generator
from ratiokit._core.ranks import orthonormal_ranks, orthonormalised
from ratiokit._core.scaling import standardized
from ratiokit._display import Axes, plots
from ratiokit._tables import Encoding
from ratiokit._tables.features import EFFECT, OTHER
from .mixture import Mixture
from .restricted import Restricted

_STEPS, _MAX_CATEGORIES = 60, 10  # a smooth picture, and labels that fit
_RANK_FUNCTIONS = 4  # of a column: they see a trend, a spread and a bend


def plot_samples(ax: Axes, mixture: Mixture | Restricted, X: Array, y: Array) -> None:
    """The first two columns of the response, and of draws at the same inputs."""
    for values, color, label in ((y, plots.GREY, "data"), (mixture.sample(X, generator(0)), plots.BLUE, "samples")):
        plots.dots(ax, values[:, 0], values[:, 1], color, label)


def plot_slices(ax: Axes, mixture: Mixture | Restricted, encoding: Encoding, X: Array, y: Array) -> None:
    """The density along the leading column of the encoding, with the others at a typical row."""
    column = _leading_column(encoding, X, y)
    source, at, scaled = encoding.features[column], encoding.positions[column], standardized(X)
    typical = X[[np.abs(scaled - np.median(scaled, axis=0)).sum(axis=1).argmin()]]
    effects = [place for place, label in zip(at, source.labels, strict=True) if label == EFFECT]
    at = np.array(effects) if effects else at
    if is_discrete := source.kind in ("category", "flag") and not effects:
        patterns, codes, counts = np.unique(X[:, at], axis=0, return_inverse=True, return_counts=True)
        shown = np.sort(np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES])[::-1]
        steps: Array = np.arange(len(shown))
        grid = np.repeat(typical, len(shown), axis=0)
        grid[:, at] = patterns[shown]
        places = np.full(len(patterns), np.nan)
        places[shown] = steps
        along = places[codes.ravel()] + generator(0).uniform(-0.3, 0.3, len(X))
        names = [_category(source.labels, each) for each in patterns[shown]]
        plots.label_levels(ax.xaxis, steps, names)
    else:
        along, grid = X[:, at[0]], np.repeat(typical, _STEPS, axis=0)
        grid[:, at[0]] = steps = np.linspace(*_ends(along), _STEPS)
        if source.kind == "date":
            plots.show_dates(ax.xaxis)
    _shade(ax, mixture, grid, steps, y, is_discrete)
    ax.plot(along, y, ".", color="black", markersize=2.5, alpha=0.4, label="data", scalex=False)
    name = source.name if isinstance(source.name, str) else f"input {source.name}"
    name += ": length, standardised" * (source.kind == "text") + ": level effect" * bool(effects)
    ax.set_xlabel(plots.literal(name) + ", with the other inputs at a typical row" * (len(encoding.features) > 1))


def _leading_column(encoding: Encoding, X: Array, y: Array) -> int:
    """The one with the greatest χ² against the response, less twice its degrees of freedom, as in AIC."""
    response = orthonormal_ranks(y, _RANK_FUNCTIONS)
    bases = [
        orthonormalised(np.hstack([orthonormal_ranks(X[:, at], _RANK_FUNCTIONS) for at in block]))[0]
        for block in encoding.positions
    ]
    return int(np.argmax([np.sum((basis.T @ response) ** 2 / len(y) - 2) for basis in bases]))


def _category(labels: list[str], features: Array) -> str:
    """The name behind a category's indicators, or behind a boolean's value, whose label is empty."""
    if not labels[features.argmax()]:
        return str(features[0] > 0.5)
    return labels[features.argmax()] if features.max() == 1 else OTHER


def _ends(values: Array) -> tuple[float, float]:
    """The range, without a lone far value at either end."""
    low, high = np.sort(values)[[1, -2] if len(np.unique(values)) > 50 else [0, -1]]
    return (low, high) if low < high else (low - 1, high + 1)


def _shade(ax: Axes, mixture: Mixture | Restricted, grid: Array, steps: Array, y: Array, is_discrete: bool) -> None:
    bands = mixture.quantile(grid, [0.05, 0.5, 0.95])
    low, high = min(bands.min(), np.quantile(y, 0.01)), max(bands.max(), np.quantile(y, 0.99))
    levels = np.linspace(1.1 * low - 0.1 * high, 1.1 * high - 0.1 * low, 120)
    logs = mixture.logpdf(np.repeat(grid, len(levels), axis=0), np.tile(levels, len(grid))).reshape(len(grid), -1)
    # Each slice is shaded against its own peak, so that wide ones stay visible.
    shade = np.exp(logs - np.maximum(logs.max(axis=1, keepdims=True), np.log(TINIEST))).T
    ax.pcolormesh(
        steps,
        levels,
        shade,
        cmap="Blues",
        vmin=0,
        vmax=1.3,
        shading="nearest" if is_discrete else "gouraud",
        rasterized=True,
    )
    if is_discrete:
        steps, bands = (steps[:, None] + np.array([-0.5, 0.5])).ravel(), np.repeat(bands, 2, axis=0)
    ax.plot(steps, bands[:, 1], color=plots.RED, label="median", zorder=3)
    ax.plot(steps, bands[:, ::2], color=plots.RED, linestyle="--", linewidth=1, label=["5% and 95%", "_"])
    ax.set(xlim=(steps[0], steps[-1]), ylim=(levels[0], levels[-1]))
