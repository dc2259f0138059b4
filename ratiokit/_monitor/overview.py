"""What a monitor has learnt, for its reader."""

from collections.abc import Hashable
from typing import Self

import numpy as np

from ratiokit._core import Array
from ratiokit._display import Axes, Chart, Result, Section, View, column_facts, counted, listing, number, plots, result
from ratiokit._display.view import PLURALS
from .check import DISTANCE, FARTHEST
from .state import State


@result
class Overview(Result):
    """`n_batches` is None where rows are taken as independent, and `scoring` and `score` where there is no model."""

    alpha: float
    n_rows: int
    n_batches: int | None
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    scoring: str | None
    score: float | None
    _state: State
    _distances: Array

    @classmethod
    def of(cls, state: State, distances: Array) -> Self:
        """`distances` are those of the reference's own batches."""
        reference, scorer = state.reference, state.scorer
        kinds: dict[Hashable, str] = {
            profile.name: profile.kind for profile in reference.profiles if profile.name not in state.left_out
        }
        scoring, score = (scorer.scoring[0], float(scorer.overall[0])) if scorer else (None, None)
        sizes = reference.n_rows, reference.n_batches or None
        return cls(state.alpha, *sizes, kinds, dict(state.left_out), scoring, score, state, distances)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw how far each of the reference's batches is from the others, beside the limit."""
        ax = plots.axes(ax)
        ax.plot(np.minimum(self._distances, FARTHEST), "o", color=plots.GREY, markersize=4, label="a batch")
        ax.axhline(1, color=plots.BLUE, linewidth=1, linestyle="--", label="limit")
        ax.set(xlabel="the reference's batches, in order" if self.n_batches else "random batches of the reference")
        ax.set(ylabel=DISTANCE, ylim=(0, max(1.2, ax.get_ylim()[1])))
        plots.legend_above(ax)
        return ax

    def _basis(self) -> str:
        rate = f"about {100 * self.alpha:g}% of ordinary batches fail"
        if self.n_batches:
            return f"The reference has {self.n_batches:,} batches, and the limit is set so that {rate}."
        return f"Without groups, rows are taken as independent. If they are, {rate}; if not, far more do."

    def _view(self) -> View:
        rows, scorer = self._state.reference.history.rows, self._state.scorer
        facts = {"Rows": f"{self.n_rows:,}"}
        if (share := self._state.drawn_share) < 1:
            facts["Rows used"] = f"{self.n_rows:,} drawn from the {self.n_rows / share:,.0f} of the reference"
        if self.n_batches:
            sizes = " to ".join(dict.fromkeys(f"{size:,.0f}" for size in (rows.min(), rows.max())))
            kept = f"; {len(rows):,} are kept" * (len(rows) < self.n_batches)
            facts["Batches"] = f"{self.n_batches:,}, of {sizes} rows{kept}"
        if scorer:
            facts["Score"] = ", ".join(
                f"{name} of {number(each)}" for name, each in zip(scorer.scoring, scorer.overall, strict=True)
            )
        facts |= column_facts(self.columns, {})
        if moving := [str(name) for name, kind in self.columns.items() if kind not in PLURALS]:
            facts["Values not kept"] = listing(moving)
        chart = Section("The reference's own batches", "Each is held against the others.", charts=[Chart(self.plot)])
        headline = f"watching {counted(len(self.columns), 'column')}"
        facts |= column_facts({}, self.left_out)
        return View("Monitor", headline, self._basis(), "plain" if self.n_batches else "caution", facts, [chart])
