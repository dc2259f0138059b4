"""The pictures and the report of importance weights."""

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._core.samples import draw
from .._core.types import Array
from .._display import plots
from .._display.view import Chart, Section, View, column_facts
from .._ratios.description import describe
from .._tables.column import Column
from .._tables.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .weights import ImportanceWeights

_PLOTTED_GAPS = 20
_PLOTTED_ROWS = 100_000


def view(found: "ImportanceWeights") -> View:
    weights, balance = found.weights, _widest_first(found.balance)
    shown = np.asarray(weights[_spaced(len(weights))])
    facts = {
        "Rows": f"{len(weights):,} in the source, {found.n_target:,} in the target",
        "Effective size": f"{found.effective_size:,.0f} ({found.effective_size / len(weights):.0%} of the source)",
        "Weights": f"{float(weights.min()):.3g} to {float(weights.max()):.3g}, median {np.median(shown):.3g}",
    }
    shifted = list(dict.fromkeys(balance.column[balance.fitted]))[:4]
    sections = [
        Section(
            "Balance, widest gaps first",
            "Means and shares. A gap is the distance from the target in standard deviations; under 0.1 is "
            "usually called balanced. Columns that were not fitted are a check on the weights.",
            _readable(balance, found._source.table.columns),
            [Chart(found.plot, balance_size(balance))],
        ),
        Section("The weights", "They average 1.", charts=[Chart(partial(plot_weights, shown), (7.5, 2.6))]),
        Section(
            "The most shifted columns",
            charts=[Chart(partial(plot_column, found, name), (3.8, 2.9)) for name in shifted],
        ),
        describe(found.estimator, found._encoding),
    ]
    return View(
        "Importance weights",
        found.verdict,
        found.reason,
        "bad" if found.verdict == "no overlap" else "caution" if found.verdict == "fragile" else "good",
        facts | column_facts(found.columns, found.left_out),
        sections,
    )


def balance_size(balance: pd.DataFrame) -> tuple[float, float]:
    return plots.rows_size(min(len(balance), _PLOTTED_GAPS))


def plot_balance(balance: pd.DataFrame, ax: "Axes") -> None:
    ordered = _widest_first(balance)
    # Columns that were not fitted are the honest check, so the first few of them always find a place.
    checks = ordered[~ordered.fitted].head(5)
    shown = pd.concat([ordered[ordered.fitted].head(_PLOTTED_GAPS - len(checks)), checks])
    labels = [
        ("" if row.fitted else "(not fitted) ") + _label(row.column, row.category)
        for row in shown.itertuples()
    ]
    rows = plots.label_rows(ax, labels)
    ax.axvspan(-0.1, 0.1, color=plots.GREY, alpha=0.15, linewidth=0)
    ax.axvline(0, color=plots.GREY, linewidth=0.8)
    ax.hlines(rows, shown.gap_before, shown.gap_after, color=plots.GREY, linewidth=0.8)
    ax.plot(shown.gap_before, rows, "o", color=plots.ORANGE, label="before")
    ax.plot(shown.gap_after, rows, "o", color=plots.BLUE, label="after weighting")
    ax.set_xlabel("source − target, in standard deviations")
    plots.legend_above(ax)


def plot_weights(weights: Array, ax: "Axes") -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    low, high = max(weights[weights > 0].min(), 1e-3), weights.max()
    ax.hist(
        np.maximum(weights[weights > 0], low),
        np.geomspace(low / 1.1, high * 1.1, 42).tolist(),
        color=plots.BLUE,
    )
    ax.axvline(1, color=plots.GREY, linewidth=0.8)
    ax.set(xscale="log", xlabel="weight", ylabel="rows")
    ax.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)),
        minor_formatter=NullFormatter(),
    )
    ax.xaxis.set_major_formatter("{x:g}")


def plot_column(found: "ImportanceWeights", name: Hashable, ax: "Axes") -> None:
    def sample(table: Table, weights: Array | None) -> tuple[Column, Array | None]:
        at = _spaced(len(table))
        column = found._encoding.conform(table[at]).columns[name]
        return column, None if weights is None else np.asarray(weights[at])

    source, target = found._source, found._target
    before = sample(source.table, source.design)
    after = before[0], np.asarray(found.weights[_spaced(len(source.table))])
    plots.overlay_columns(
        ax, name, {"target": sample(target.table, target.design), "before": before, "after": after}
    )


def _spaced(n_rows: int) -> Array:
    """The rows that stand for a long table in its pictures."""
    return draw(n_rows, _PLOTTED_ROWS, np.random.default_rng(0))


def _label(column: Hashable, category: str) -> str:
    return f"{column} = {category}" if category else str(column)


def _widest_first(balance: pd.DataFrame) -> pd.DataFrame:
    widest = balance[["gap_before", "gap_after"]].abs().max(axis=1)
    return balance.loc[widest.sort_values(ascending=False, kind="stable").index]


def _readable(balance: pd.DataFrame, columns: dict[Hashable, Column]) -> pd.DataFrame:
    table = balance[["target", "before", "after", "gap_before", "gap_after"]].round(
        {"gap_before": 2, "gap_after": 2}
    )
    is_date = [columns[row.column].kind == "date" and not row.category for row in balance.itertuples()]
    if any(is_date):
        means = ["target", "before", "after"]
        table = table.astype(dict.fromkeys(means, object))
        table.loc[is_date, means] = table.loc[is_date, means].map(
            lambda days: str(np.datetime64(round(days), "D")), na_action="ignore"
        )
    labels = [
        _label(row.column, row.category) + " (not fitted)" * (not row.fitted) for row in balance.itertuples()
    ]
    table.insert(0, "column", labels)
    return table.rename(columns=lambda name: name.replace("_", " "))
