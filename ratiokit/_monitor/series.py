"""The checks of several batches, in order."""

from typing import Any

import numpy as np
import pandas as pd

from ratiokit._display import Axes, Chart, Result, Section, View, counted, listing, plots, result
from .check import DISTANCE, FARTHEST, BatchCheck, states

_LISTED_BATCHES = 6  # failed ones fit a summary


@result
class CheckSeries(Result):
    """Each batch's check, under its label."""

    checks: dict[str, BatchCheck]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks.values())

    def to_dict(self) -> dict[str, Any]:
        batches = [{"batch": label} | check.to_dict() for label, check in self.checks.items()]
        return {"passed": self.passed, "batches": batches}

    def table(self) -> pd.DataFrame:
        """A row for each batch."""

        def row(label: str, check: BatchCheck) -> dict[str, Any]:
            found = {"batch": label, "rows": check.n_rows, "passed": check.passed}
            found |= {"broken": len(check.broken), "pvalue": check.pvalue}
            for at, scores in enumerate(check._each_score):
                low, high = scores["interval"]
                own = {"estimate": scores["estimate"], "low": low, "high": high, "actual": scores["actual"]}
                found |= {f"{scores['scoring']}_" * bool(at) + name: value for name, value in own.items()}
            return found | {"problems": "; ".join(f"{name} {words}" for name, words in check.problems.items())}

        return pd.DataFrame(map(row, self.checks, self.checks.values()))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each batch's widest distance from the usual, beside the limit."""
        widest = [
            np.inf if check.broken else max(check.distances.values(), default=np.nan) for check in self.checks.values()
        ]
        ax, shown = plots.axes(ax), np.minimum(widest, FARTHEST)
        ax.plot(shown, color=plots.GREY, linewidth=1)
        for label, (mask, color) in states(np.array(widest)).items():
            marker, size = ("X", 9) if label == "broken" else ("o", 5)
            ax.plot(np.flatnonzero(mask), shown[mask], marker, color=color, markersize=size, label=label, clip_on=False)
        ax.axhline(1, color=plots.BLUE, linewidth=1, linestyle="--", label="limit")
        ax.set(ylabel=DISTANCE, ylim=(0, max(1.2, ax.get_ylim()[1])))
        return self._label(ax)

    def _plot_scores(self, ax: Axes) -> Axes:
        table, scores = self.table(), next(iter(self.checks.values()))._each_score[0]
        ax.vlines(table.index, table.low, table.high, color=plots.BLUE, alpha=0.35, linewidth=3)
        ax.plot(table.estimate, "o", color=plots.BLUE, markersize=4, label="estimate, with 95% interval")
        if table.actual.notna().any():
            ax.plot(table.actual, "x", color=plots.RED, label="actual")
        ax.axhline(scores["reference"], color=plots.GREY, linewidth=1, linestyle="--", label="reference")
        ax.set_ylabel(scores["scoring"])
        return self._label(ax)

    def _label(self, ax: Axes) -> Axes:
        plots.label_batches(ax, list(self.checks))
        plots.legend_above(ax)
        return ax

    def _view(self) -> View:
        first, table = next(iter(self.checks.values())), self.table()
        if len(table) == 1:
            return first._view()
        failed = {label: check for label, check in self.checks.items() if not check.passed}
        problems = [
            (label, f"{name} {words}") for label, check in failed.items() for name, words in check.problems.items()
        ]
        facts = {
            f"Failure {at}": f"{label}: {name} {words}" + f" (and {counted(len(rest), 'more column')})" * bool(rest)
            for at, (label, check) in enumerate(list(failed.items())[:_LISTED_BATCHES], 1)
            for (name, words), *rest in [check.problems.items()]
        }
        if len(failed) > _LISTED_BATCHES:
            facts["Also"] = listing(list(failed)[_LISTED_BATCHES:])
        notes: dict[str, list[str]] = {}
        for label, check in self.checks.items():
            for note in check.notes:
                notes.setdefault(note, []).append(label)
        facts |= {f"Note {at}": f"{listing(labels, 3)}: {note}" for at, (note, labels) in enumerate(notes.items(), 1)}
        charts = [Chart(self.plot), *[Chart(self._plot_scores)] * bool(first.scores)]
        figures = table.drop(columns="problems").rename(columns={"pvalue": "p-value"})
        sections = [Section("Batches", table=figures, charts=charts, summary_rows=31)]
        if problems:
            sections.append(
                Section("Every problem", table=pd.DataFrame(problems, columns=["batch", "problem"]), detail=True)
            )
        headline = (
            f"{len(failed):,} of {len(table):,} batches failed" if failed else f"all {len(table):,} batches passed"
        )
        return View("Monitor", headline, first._basis, "bad" if failed else "good", facts, sections)
