"""The changes of a series, as a summary and a plot."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import Array
from ratiokit._display import Axes, Chart, Result, Section, View, column_facts, counted, listing, plots, result
from .preparation import Feature
from .timeline import Timeline, is_ordered

FEW_ROWS = 30  # five of the shortest windows
_PLOTTED_ROWS = 4000  # more than a plot has pixels


@result
class Changes(Result):
    """The result of `detect_changes`. Positions and values for each row refer to the rows as they were given.

    Attributes
    ----------
    locations : array of int
        The position of the first row of each new segment, in order of time.
    times : list
        Their labels from the time column or index; the positions again if there is none.
    pvalues : array
        Each change's significance, corrected for the search over the whole series. NaN for a break that
        only describes a column that trends or wanders, and is no evidence of a change.
    scores : array
        For each row, the relative Pearson divergence (0 to ½) between the `window` rows before it and after.
    segment : array of int
        For each row, the number of its segment, from 0 for the earliest.
    window : int
    trending : list
        The columns that trend or wander.
    periods : dict
        For each used column, a list of the periods of the seasons that were taken out, in rows.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    diagnostics : list of Diagnostic
    """

    locations: Array
    times: list[Any]
    pvalues: Array
    scores: Array
    segment: Array
    window: int
    trending: list[Hashable]
    periods: dict[Hashable, list[float]]
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    _shown: list[Feature]
    _timeline: Timeline

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the columns that change most, with and without their seasons, the score, and the changes."""
        ax, order, labels = plots.axes(ax, self._size), self._timeline.order, self._timeline.labels
        clock = labels if labels and is_ordered(labels[order]) and not labels.missing.any() else None
        time = clock.values if clock else np.argsort(order)
        shown = slice(None, None, len(order) // _PLOTTED_ROWS + 1)
        *rows, last = plots.label_rows(ax, [*(each.name for each in self._shown), "change score"])

        def draw(row: int, values: Array, beside: Array, **style: Any) -> None:
            low, high = np.nanmin([values, beside]), np.nanmax([values, beside])
            height = row + 0.42 - 0.78 * (values[shown] - low) / (high - low or 1)
            ax.plot(time[order][shown], height, linewidth=0.9, **style)

        for row, feature in zip(rows, self._shown, strict=True):
            if feature.periods:
                draw(row, feature.observed, feature.adjusted, color=plots.GREY, alpha=0.5, label="observed")
                caption = f"period {_written(feature.periods)}"
                ax.text(0.005, row - 0.38, caption, transform=ax.get_yaxis_transform(), fontsize="small")
            label = "without seasons" if feature.periods else None
            draw(row, feature.adjusted, feature.observed, color=plots.BLUE, label=label)
        draw(last, self.scores[order], self.scores[order], color=plots.ORANGE)
        for location, pvalue in zip(self.locations, self.pvalues, strict=True):
            if np.isnan(pvalue):
                ax.axvline(time[location], color=plots.GREY, linewidth=1.2, linestyle=":", label="break, not tested")
            else:
                ax.axvline(time[location], color=plots.RED, linewidth=1.2, linestyle="--", label="significant change")
        _legend(ax)
        if clock and clock.kind == "date":
            plots.show_dates(ax.xaxis)
        ax.set_xlabel("time" if clock else "position" if self._timeline.is_as_given else "position in time")
        return ax

    @property
    def _size(self) -> tuple[float, float]:
        return 7.5, 1.8 + 1.0 * len(self._shown)

    def _view(self) -> View:
        table, is_tested, notes = pd.DataFrame({"position": self.locations}), np.isfinite(self.pvalues), []
        headline = f"{is_tested.sum() or 'none'} found"
        if self._timeline.labels is not None:
            table["time"] = ["" if time is None else str(time) for time in self.times]
        if is_tested.any():
            table["p-value"] = self.pvalues
        if len(self.scores) < FEW_ROWS:
            notes.append("The series is too short to judge well.")
        if self.trending:
            names = listing(list(map(str, self.trending)), 6)
            notes.append(f"A trend or a wandering level dominates {names}, so it is tested against a line or a walk.")
        if not is_tested.all():
            table["kind"] = np.where(is_tested, "significant change", "break, not tested")
            headline += f", and {counted(int((~is_tested).sum()), 'untested break')}"
            notes.append(
                "A break only describes the path as straight pieces, and has no p-value: "
                "a walk in which nothing changes has such breaks too."
            )
        facts = {"Rows": f"{len(self.scores):,}" + ("" if self._timeline.is_as_given else ", put in order of time")}
        facts["Score window"] = f"{self.window:,} rows"
        if seasons := [f"{name} (period {_written(periods)})" for name, periods in self.periods.items() if periods]:
            facts["Seasons taken out"] = listing(seasons, 6)
        text = "A position, counted from 0, is that of the first row of a new segment."
        section = Section(
            "The changes", text, table if len(table) else None, [Chart(self.plot, self._size)], summary_rows=20
        )
        facts |= column_facts(self.columns, self.left_out)
        return View("Changes", headline, " ".join(notes), facts=facts, sections=[section])


def _written(periods: list[float]) -> str:
    return " and ".join(f"{period:g}" for period in periods)


def _legend(ax: Axes) -> None:
    """With one entry for each kind of line, if any has a label."""
    lines, labels = ax.get_legend_handles_labels()
    for at, line in enumerate(lines):
        if labels[at] in labels[:at]:
            line.set_label(None)
    if lines:
        plots.legend_above(ax)
