"""Weighted means and shares as estimates for the target, with intervals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.linalg import pinvh
from scipy.special import stdtrit

from .._core.moments import Moments
from .._core.types import Array
from .._display import plots
from .._display.result import Result, result
from .._display.view import Chart, Section, View, number
from .._tables.column import GAP, Column
from .._tables.table import Table
from .tilt import Tilt
from .weighting import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_ESTIMATES = 1000
_MAX_PLOTTED = 40


@result
class TargetMean(Result):
    """The result of `ImportanceWeights.mean`.

    Attributes
    ----------
    estimate, interval
        For numbers, a float and its 95% (low, high) pair. For text, dicts of those by answer, holding
        shares. With `by`, dicts of either by group.
    table : DataFrame
        The same, one row each: ``group`` and ``answer`` where they apply, ``estimate``, ``low``,
        ``high``, the ``unweighted`` value (with design weights only), and the number of ``rows``.
    """

    estimate: Any
    interval: Any
    table: pd.DataFrame
    _title: str

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each estimate and its interval, beside the unweighted value."""
        shown = self.table.head(_MAX_PLOTTED)
        ax, keys = plots.axes(ax, self._size), shown.filter(["group", "answer"]).to_numpy()
        rows = plots.label_rows(ax, [", ".join(key) or "all rows" for key in keys])
        ax.hlines(rows, shown.low, shown.high, color=plots.BLUE)
        ax.plot(shown.estimate, rows, "o", color=plots.BLUE, label="weighted, with 95% interval")
        ax.plot(shown.unweighted, rows, "x", color=plots.ORANGE, label="unweighted")
        ax.set_xlabel(plots.literal(self._title, 80))
        plots.legend_above(ax)
        return ax

    @property
    def _size(self) -> tuple[float, float]:
        return 7.5, 1.2 + 0.28 * min(len(self.table), _MAX_PLOTTED)

    def _section(self) -> Section:
        charts = [Chart(self.plot, self._size)] * (len(self.table) > 1)
        text = "Estimates for the target, with 95% intervals."
        return Section(self._title, text, self.table, charts, summary_rows=_MAX_PLOTTED)

    def _view(self) -> View:
        if isinstance(self.estimate, dict):
            return View("Target", f"{len(self.table)} estimates", sections=[self._section()])
        low, high = map(number, self.interval)
        text = f"95% interval {low} to {high}; unweighted {number(self.table.unweighted[0])}."
        return View(self._title, number(self.estimate), text)


def target_mean(
    values: Column,
    by: Column | None,
    title: str,
    fit: Fit,
    source: Table,
    design: Array | None,
    target_size: float,
) -> TargetMean:
    cells = _Cells(values, by)
    estimate, variance, size = _estimate(cells, fit.weights, fit, source, target_size)
    low, high = _interval(estimate, variance, size, cells.is_share)
    if fit.full_weights is not fit.weights:
        # Flattening and capping leave bias in. The interval also spans that of the full weights.
        other = _interval(*_estimate(cells, fit.full_weights, fit, source, target_size), cells.is_share)
        low, high = np.fmin(low, other[0]), np.fmax(high, other[1])
    table = cells.keys.assign(
        estimate=estimate,
        low=low,
        high=high,
        unweighted=cells.means(np.ones(len(source)) if design is None else design),
        rows=cells.group_sums(np.ones(len(source))).astype(int),
    )
    pairs = list(zip(low.tolist(), high.tolist(), strict=True))
    return TargetMean(_nest(cells.keys, estimate.tolist()), _nest(cells.keys, pairs), table, title)


class _Cells:
    """The quantities to estimate: in each group, a number's mean or each answer's share.

    Rows whose value is missing belong to no group. Rows whose group is missing form one of their own.
    """

    def __init__(self, values: Column, by: Column | None) -> None:
        self.is_share = values.kind in ("category", "flag")
        self._values, self._seen = values, ~values.gaps
        self._group, keys = np.zeros(len(values.values), int), {}
        if by is not None:
            present, self._group = np.unique(np.where(by.gaps, np.inf, by.values), return_inverse=True)
            spell = (lambda code: by.levels[int(code)]) if by.kind == "category" else by.spell
            keys["group"] = [
                spell(each) if np.isfinite(each) else GAP for each in present[: _MAX_ESTIMATES + 1]
            ]
        if values.kind == "category":
            keys["answer"] = list(values.levels)
        self._n_groups, self._n_answers = len(keys.get("group", "1")), len(keys.get("answer", "1"))
        if self._n_groups * self._n_answers > _MAX_ESTIMATES:
            raise ValueError(
                f"values and by make over {_MAX_ESTIMATES:,} estimates. Use fewer groups or answers."
            )
        product = (
            pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False) if keys else None
        )
        self.keys = pd.DataFrame(index=[0]) if product is None else product

    def group_sums(self, weights: Array) -> Array:
        return np.repeat(np.bincount(self._group, weights * self._seen, self._n_groups), self._n_answers)

    def means(self, weights: Array) -> Array:
        seen = self._seen
        group, values, mass = self._group[seen], self._values.values[seen], weights[seen]
        if self._values.kind == "category":
            sums = np.bincount(group * self._n_answers + values, mass, len(self.keys))
        else:
            sums = np.bincount(group, mass * values, self._n_groups)
        totals = self.group_sums(weights)
        return sums / np.where(totals > 0, totals, np.nan)

    def deviations(self, at: slice, means: Array) -> Array:
        """(n_rows, n_cells): value − mean in the cells of each row's own group, and 0 elsewhere."""
        values, cell = self._values.values[at, None], np.arange(len(means))
        outcomes = values == cell % self._n_answers if self._values.kind == "category" else values
        member = self._seen[at, None] & (self._group[at, None] == cell // self._n_answers)
        return np.where(member, outcomes - np.nan_to_num(means), 0)


def _estimate(
    cells: _Cells, weights: Array, fit: Fit, source: Table, target_size: float
) -> tuple[Array, Array, Array]:
    """Each cell's estimate, its variance by linearisation, and its group's effective size.

    Tilting makes the weighted mean a regression estimator. What the tilt's features explain of the
    values, b·f, is then as uncertain as the target's own mean of f, and only the residual e carries
    the source's noise: Var = Σ (wᵢeᵢ / (1 − hᵢ))² + bᵀ Cov(f) b / n_target, with leverages h.
    """
    shares = weights / weights.sum()
    means, mass, squares = cells.means(shares), cells.group_sums(shares), cells.group_sums(shares**2)
    tilts = [tilt for tilt in (fit.rule.soft, fit.rule.exact) if tilt]
    ridge = np.concatenate([np.zeros(0), *(np.full(len(tilt.theta), tilt.ridge) for tilt in tilts)])
    encoding = fit.rule.encoding.with_features(
        [each for tilt in tilts for each in tilt.margins.encoding.features]
    )
    table = encoding.conform(source)

    def sums(at: slice, encoded: Array) -> tuple[Moments, Array]:
        features = _margins(tilts, encoded)
        return Moments.of(features, shares[at]), features.T * shares[at] @ cells.deviations(at, means)

    moments, cross = zip(*encoding.scan(table, sums, len(means)), strict=True)
    total = Moments.total(moments)
    inverse = pinvh(total.covariance + np.diag(ridge), atol=1e-9)
    slopes = inverse @ sum(cross)

    def noise(at: slice, encoded: Array) -> Array:
        centred = _margins(tilts, encoded) - total.mean
        leverage = shares[at] * (1 + np.einsum("ij,ij->i", centred @ inverse, centred))
        residuals = cells.deviations(at, means) - centred @ slopes
        return (shares[at] / np.maximum(1 - leverage, 0.1)) ** 2 @ residuals**2

    variance = sum(encoding.scan(table, noise, len(means)))
    variance += np.einsum("ij,ij->j", total.covariance @ slopes, slopes) / target_size
    mass = np.where(mass > 0, mass, np.nan)
    return means, variance / mass**2, mass**2 / np.where(squares > 0, squares, np.nan)


def _margins(tilts: Sequence[Tilt], encoded: Array) -> Array:
    parts = np.split(encoded, np.cumsum([len(tilt.theta) for tilt in tilts], dtype=int), axis=1)
    return np.hstack([*(tilt.margins(part) for tilt, part in zip(tilts, parts, strict=False)), parts[-1]])


def _interval(mean: Array, variance: Array, size: Array, is_share: bool) -> tuple[Array, Array]:
    """Student's interval for a mean, and Wilson's, which stays within [0, 1], for a share."""
    t = stdtrit(np.where(size > 1 + 1e-9, np.maximum(size - 1, 1), np.nan), 0.975)
    if not is_share:
        return mean - t * np.sqrt(variance), mean + t * np.sqrt(variance)
    binomial = mean * (1 - mean)
    # The size of a plain sample with this variance. A share of 0 or 1 shows none, so the group's stands in.
    n = np.divide(binomial, variance, out=size.copy(), where=(binomial > 1e-12) & (variance > 0))
    middle, half = (mean + t**2 / (2 * n)), t * np.sqrt(np.maximum(binomial, 0) / n + t**2 / (4 * n**2))
    return np.clip((middle - half) / (1 + t**2 / n), 0, mean), np.clip(
        (middle + half) / (1 + t**2 / n), mean, 1
    )


def _nest(keys: pd.DataFrame, items: list[Any]) -> Any:
    """The one item, or dicts of them by each row's keys."""
    if keys.columns.empty:
        return items[0]
    nested: dict[str, Any] = {}
    for (*outer, last), item in zip(keys.to_numpy(), items, strict=True):
        (nested.setdefault(outer[0], {}) if outer else nested)[last] = item
    return nested
