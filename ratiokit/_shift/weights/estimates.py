"""Weighted means, shares and quantiles as estimates for the target."""

from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from ratiokit._core import TINY, Array
from ratiokit._display import Axes, Chart, Result, Section, View, number, plots, result
from ratiokit._inference.quantities import quotient
from ratiokit._tables import Column, Table
from .cells import Cells
from .linearization import Linearized, cell_sums

_MAX_PLOTTED = 40  # fit on a page


@result
class Estimates(Result):
    """Some figures of the target, each with its interval."""

    estimate: Any
    interval: Any
    standard_error: Any
    table: pd.DataFrame
    _title: str

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each estimate and its interval, beside the unweighted value."""
        shown = self.table.head(_MAX_PLOTTED)
        ax, keys = plots.axes(ax, self._size), shown.loc[:, :"estimate"].iloc[:, :-1].astype(str).to_numpy()
        rows = plots.label_rows(ax, [", ".join(key) or "all rows" for key in keys])
        ax.hlines(rows, shown.low, shown.high, color=plots.BLUE)
        ax.plot(shown.estimate, rows, "o", color=plots.BLUE, label="weighted, with 95% interval")
        ax.plot(shown.unweighted, rows, "x", color=plots.ORANGE, label="unweighted")
        ax.set_xlabel(plots.literal(self._title, 80))
        plots.legend_above(ax)
        return ax

    @property
    def _size(self) -> tuple[float, float]:
        return plots.rows_size(min(len(self.table), _MAX_PLOTTED))

    def _section(self) -> Section:
        charts = [Chart(self.plot, self._size)] * (len(self.table) > 1)
        text = "Estimates for the target, with 95% intervals."
        return Section(
            self._title,
            text,
            self.table.rename(columns={"standard_error": "standard error"}),
            charts,
            summary_rows=_MAX_PLOTTED,
        )

    def _view(self) -> View:
        if isinstance(self.estimate, dict):
            return View("Target", f"{len(self.table)} estimates", sections=[self._section()])
        low, high = map(number, self.interval)
        text = (
            f"95% interval {low} to {high}; standard error {number(self.standard_error)}; unweighted "
            f"{number(self.table.unweighted[0])}."
        )
        return View(self._title, number(self.estimate), text)

    @classmethod
    def _of(
        cls,
        cells: Cells,
        title: str,
        estimate: Array,
        error: Array,
        intervals: list[tuple[Array, Array]],
        **plain: Array,
    ) -> Self:
        """Flattening and capping leave bias in, so the interval spans those of the final and of the full weights."""
        low, high = np.fmin.reduce([each[0] for each in intervals]), np.fmax.reduce([each[1] for each in intervals])
        table = cells.keys.assign(estimate=estimate, low=low, high=high, standard_error=error, **plain)
        pairs = list(zip(low.tolist(), high.tolist(), strict=True))
        return cls(cells.nested(estimate.tolist()), cells.nested(pairs), cells.nested(error.tolist()), table, title)


@result
class TargetMean(Estimates):
    """The result of `ImportanceWeights.mean`.

    Attributes
    ----------
    estimate, interval, standard_error
        For numbers, a float, its 95% (low, high) pair and its standard error. For text, dicts of those by answer,
        holding shares. With `by`, dicts of either by group, nested if it names several columns.
    table : DataFrame
        The same, one row each: ``group`` (or each column of `by`) and ``answer`` where they apply,
        ``estimate``, ``low``, ``high``, ``standard_error``, the ``unweighted`` value (with design weights only), and
        the number of ``rows``.
    diagnostics : list of Diagnostic
    """


@result
class TargetQuantile(Estimates):
    """The result of `ImportanceWeights.quantile`.

    Attributes
    ----------
    estimate, interval, standard_error, table
        As for `ImportanceWeights.mean`. With several levels, ``q`` stands in place of ``answer``. The standard error is
        the one that the interval's width implies.
    diagnostics : list of Diagnostic
    """


def target_mean(
    source: Table, models: list[Linearized], values: Column, by: Mapping[Hashable, Column], title: str
) -> TargetMean:
    is_text, answers = values.kind == "category", np.arange(len(values.levels))
    cells = Cells.of(source, by, {"answer": list(values.levels)} if is_text else {})
    outcomes = cells.outcomes(lambda column, _: column == answers if is_text else column, is_text=is_text)
    found = [model.means(outcomes, len(cells), values.values, cells.group) for model in models]
    is_share = is_text or bool((np.isin(values.values, [0, 1]) | values.missing).all())
    low, high = (0.0 if not (side * values.values < 0).any() else -side * np.inf for side in (1, -1))  # its sign stays
    intervals = [each.proportion_interval(size) if is_share else each.interval(low, high) for each, size in found]
    summed, mass, _, rows = cell_sums(source, source.design.weights, outcomes, len(cells), values.values, cells.group)
    return TargetMean._of(
        cells,
        title,
        found[0][0].value,
        found[0][0].standard_error,
        intervals,
        unweighted=quotient(summed, mass),
        rows=rows.astype(int),
    )


def target_quantile(
    source: Table, models: list[Linearized], values: Column, q: Array, by: Mapping[Hashable, Column], title: str
) -> TargetQuantile:
    """Woodruff's interval: that of the share of rows up to the estimate, mapped back through the distribution."""
    cells = Cells.of(source, by, {"q": q.tolist()} if q.ndim else {})
    numbers, group = np.asarray(values.values, dtype=float), np.asarray(cells.group)
    members = [np.flatnonzero((group == k) & ~np.isnan(numbers)) for k in range(cells.n_groups)]
    members, levels = [at[np.argsort(numbers[at])] for at in members], np.tile(q, cells.n_groups)

    def quantiles(weights: Array, shares: Array) -> Array:
        weights, by_group = np.asarray(weights), np.split(shares, cells.n_groups)
        return np.concatenate(
            [_inverse_cdf(numbers[at], weights[at], each) for at, each in zip(members, by_group, strict=True)]
        )

    def interval(model: Linearized) -> tuple[Array, Array, Array]:
        limits = quantiles(model.shares, levels).reshape(cells.n_groups, -1)
        outcomes = cells.outcomes(lambda column, own: column <= limits[own])
        share, size = model.means(outcomes, len(cells), values.values, cells.group)
        low, high = (quantiles(model.shares, each) for each in share.proportion_interval(size, levels))
        return low, high, share.implied_error(low, high)

    plain = {"unweighted": quantiles(source.row_weights, levels), "rows": np.repeat(list(map(len, members)), q.size)}
    found = list(map(interval, models))
    estimate = quantiles(models[0].shares, levels)
    return TargetQuantile._of(cells, title, estimate, found[0][2], [each[:2] for each in found], **plain)


def _inverse_cdf(ordered: Array, weights: Array, shares: Array) -> Array:
    """The least of some sorted values that has each share of the weight at or below it."""
    if not weights.any():
        return shares * np.nan
    ordered, mass = ordered[weights > 0], np.cumsum(weights[weights > 0]) / weights.sum()
    return np.where(np.isnan(shares), np.nan, ordered[np.searchsorted(mass[:-1], shares - TINY)])
