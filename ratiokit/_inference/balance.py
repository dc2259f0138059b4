"""The one balance table, of two groups' means before and after weighting; and its plot."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ratiokit._core import Array
from ratiokit._display import Axes, Chart, Section, plots
from ratiokit._tables import Column
from ratiokit._tables.features import SUMMARIES

Label: TypeAlias = tuple[Hashable, str]  # a column, and its category or "" for a number

BALANCED = 0.1  # standard deviations, by the usual rule
_SUMMARISED_CHECKS, _PLOTTED_CHECKS = 2, 5  # a quarter of the rows shown
_ROUNDING = 1e-6  # of a difference of means; a smaller spread is that of two constants


class Measure(NamedTuple):
    """What a balance table's `gap_before` and `gap_after` are, in words for a column, an axis and a sentence."""

    heading: str
    axis: str
    meaning: str


def mean_difference(contrast: str) -> Measure:
    meaning = f"Means and shares. The standardized mean difference (SMD) is {contrast} in standard deviations"
    return Measure("SMD", f"standardized mean difference, {contrast}", meaning)


class Means(NamedTuple):
    """Of a group's features: the means and variances under its design, and the means under the fitted weights."""

    before: Array
    variance: Array
    after: Array


def pooled_spread(difference: Array, first_variance: Array, second_variance: Array) -> Array:
    """The divisor of a standardized mean difference. Two different constants count as two categories do."""
    spread = np.sqrt(np.maximum(first_variance + second_variance, 0) / 2)
    return np.where(
        spread > _ROUNDING * np.abs(difference), spread, np.where(difference != 0, np.abs(difference) / 2, 1)
    )


def balance_table(labels: Sequence[Label], first: Means, second: Means, **shown: Array) -> pd.DataFrame:
    """A row for each label: the columns `shown`, and the standardized mean differences of first less second."""
    spread = pooled_spread(first.before - second.before, first.variance, second.variance)
    names, categories = zip(*labels, strict=True)
    differences = {
        "gap_before": (first.before - second.before) / spread,
        "gap_after": (first.after - second.after) / spread,
    }
    return pd.DataFrame({"column": pd.Series(names, dtype=object), "category": categories, **shown, **differences})


def by_column(balance: pd.DataFrame) -> pd.DataFrame:
    """The balance table, with one row for a column's components or level effects: that of the largest difference."""
    largest = balance.iloc[np.argsort(-np.fmax(balance.gap_before.abs(), balance.gap_after.abs()).to_numpy())]
    lesser = largest.index[largest.category.isin(SUMMARIES) & largest.duplicated(["column", "category"])]
    return balance.drop(lesser).reset_index(drop=True)


def largest_first(balance: pd.DataFrame) -> pd.DataFrame:
    """With the columns that were not fitted last."""
    largest = balance[["gap_before", "gap_after"]].abs().max(axis=1)
    ordered = balance.assign(fitted=balance.get("fitted", True), largest=largest)
    return ordered.sort_values(["fitted", "largest"], ascending=False).drop(columns="largest")


def named(label: Label) -> str:
    """In a sentence."""
    return repr(label[0]) + (f" ({label[1].strip('()')})" if label[1] else "")


def titled(column: Hashable, category: str) -> str:
    """In a table, or on an axis."""
    return f"{column} = {category}" if category else str(column)


def spelled(value: float, kind: str | None, category: str) -> Any:
    """A feature's value for reading, which differs only for a date."""
    is_date = kind == "date" and not category and np.isfinite(value)
    return Column("date", np.empty(0)).spell(round(value)) if is_date else value


def balance_section(
    balance: pd.DataFrame,
    kinds: Mapping[Hashable, str],
    means: Sequence[str],
    measure: Measure,
    title: str = "Balance",
    n_rows: int = Section.summary_rows,
) -> Section:
    """With the columns `means`. The summary has the largest differences, and some of the columns that are a check."""

    def readable(part: pd.DataFrame) -> pd.DataFrame:
        rows = list(part.itertuples())
        found = {"column": [titled(row.column, row.category) + " (not fitted)" * (not row.fitted) for row in rows]}
        found |= {
            name: [spelled(getattr(row, name), kinds.get(row.column), row.category) for row in rows] for name in means
        }
        found |= {f"{measure.heading} {when}": part[f"gap_{when}"].round(2) for when in ("before", "after")}
        return pd.DataFrame(found)

    text = f"{measure.meaning}, before and after weighting. Under {BALANCED} is usually called balanced."
    if not (ordered := largest_first(balance)).fitted.all():
        text += " Columns that were not fitted come last, and are a check on the weights."
    chart = Chart(partial(plot_balance, balance, measure), _size(balance))
    brief = readable(_leading(ordered, n_rows, _SUMMARISED_CHECKS))
    return Section(f"{title}, largest differences first", text, readable(ordered), [chart], brief=brief)


def plot_balance(balance: pd.DataFrame, measure: Measure, ax: Axes | None) -> Axes:
    ax, shown = plots.axes(ax, _size(balance)), _leading(largest_first(balance), plots.LABELLED_ROWS, _PLOTTED_CHECKS)
    labels = ["(not fitted) " * (not row.fitted) + titled(row.column, row.category) for row in shown.itertuples()]
    rows = plots.label_rows(ax, labels)
    ax.axvspan(-BALANCED, BALANCED, color=plots.GREY, alpha=0.15, linewidth=0)
    if not shown.fitted.all():
        ax.axhline(shown.fitted.sum() - 0.5, color=plots.GREY, linewidth=0.8, linestyle=":")
    ax.axvline(0, color=plots.GREY, linewidth=0.8)
    ax.hlines(rows, shown.gap_before, shown.gap_after, color=plots.GREY, linewidth=0.8)
    ax.plot(shown.gap_before, rows, "o", color=plots.ORANGE, label="before")
    ax.plot(shown.gap_after, rows, "o", color=plots.BLUE, label="after weighting")
    ax.set_xlabel(measure.axis)
    plots.legend_above(ax)
    return ax


def _leading(ordered: pd.DataFrame, count: int, n_checks: int) -> pd.DataFrame:
    """Columns that were not fitted are the honest check, so the first few of them always find a place."""
    checks = ordered[~ordered.fitted].dropna(subset="gap_before").head(n_checks)
    return pd.concat([ordered[ordered.fitted].head(count - len(checks)), checks])


def _size(balance: pd.DataFrame) -> tuple[float, float]:
    return plots.rows_size(min(len(balance), plots.LABELLED_ROWS))
