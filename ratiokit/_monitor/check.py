"""The result of checking one batch."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import Array
from ratiokit._display import Axes, Chart, Result, Section, View, counted, listing, number, plots, result

ROWS = "(rows)"  # under which a batch's size is a problem
FARTHEST = 3.0  # that a plot shows, so that the limit stays in sight
DISTANCE = f"distance from the usual, up to {FARTHEST:g}"
_LISTED_PROBLEMS = 6  # fit a summary


@result
class BatchCheck(Result):
    """The result of `Monitor.check`.

    Attributes
    ----------
    passed : bool
        Whether there is no problem.
    problems : dict
        What has happened to each column that is broken or unusual, in words, worst first. A score that has
        dropped is a problem of the response or the prediction, and an odd size one of "(rows)".
    scores : dict
        Empty without a `response`. Otherwise the model's `scoring` on the `reference`; its `estimate` on the
        batch, with a 95% `interval`, a `standard_error` and a `verdict`; its `actual` value on the batch's
        `n_labelled` rows; and the `positive` one of two classes. A figure that cannot be had is NaN. For
        a list of scorers, it has all that under each one's name.
    broken : list
        The columns of `problems` that fail a batch whatever `alpha` is.
    pvalue : float
        The share of ordinary batches that are as unusual, in the columns that are not broken. NaN under 10 rows.
    distances : dict
        How far each of those columns is from the usual, widest first. Over 1 is a problem.
    n_rows : int
        The batch's rows.
    notes : list of str
        What else bears on the result.
    diagnostics : list of Diagnostic
    """

    passed: bool
    problems: dict[Hashable, str]
    scores: dict[str, Any]
    broken: list[Hashable]
    pvalue: float
    distances: dict[Hashable, float]
    n_rows: int
    notes: list[str]
    _basis: str  # what the batch was held against

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw how far each column is from the usual, beside the limit."""
        shown = dict(list((dict.fromkeys(self.broken, np.inf) | self.distances).items())[: plots.LABELLED_ROWS])
        ax, distances = plots.axes(ax, self._plot_size()), np.array(list(shown.values()))
        rows = plots.label_rows(ax, list(map(str, shown)) or [""])[: len(shown)]
        for label, (mask, color) in states(distances).items():
            ax.barh(rows[mask], np.minimum(distances[mask], FARTHEST), 0.7, color=color, label=label)
        ax.axvline(1, color=plots.BLUE, linewidth=1, linestyle="--", label="limit")
        ax.set(xlabel=DISTANCE, xlim=(0, max(1.2, ax.get_xlim()[1])))
        plots.legend_above(ax)
        return ax

    @property
    def _each_score(self) -> list[dict[str, Any]]:
        return [self.scores] if "scoring" in self.scores else list(self.scores.values())

    def _plot_size(self) -> tuple[float, float]:
        return plots.rows_size(min(len(self.broken) + len(self.distances), plots.LABELLED_ROWS) + 1)

    def _view(self) -> View:
        told = [f"{name} {words}" for name, words in self.problems.items()]
        facts = {f"Problem {at}": text for at, text in enumerate(told[:_LISTED_PROBLEMS], 1)}
        sections = [Section("The columns", charts=[Chart(self.plot, self._plot_size())])]
        if rest := list(map(str, self.problems))[_LISTED_PROBLEMS:]:
            facts["Also"] = listing(rest)
            sections.append(Section("Every problem", table=pd.DataFrame({"problem": told}), detail=True))
        for at, scores in enumerate(self._each_score):
            facts |= {name + f" {at + 1}" * bool(at): text for name, text in score_facts(scores).items()}
        facts["Rows"] = f"{self.n_rows:,}"
        if np.isfinite(self.pvalue):
            facts["P-value"] = f"{self.pvalue:.2g}" + ", without the broken columns" * bool(self.broken)
        explanation = " ".join([self._basis, *self.notes])
        return View("Monitor", self._headline(), explanation, "good" if self.passed else "bad", facts, sections)

    def _headline(self) -> str:
        counts = {"broken": len(self.broken), "unusual": len(self.problems) - len(self.broken)}
        found = " and ".join(counted(count, f"{word} column") for word, count in counts.items() if count)
        return "passed" if self.passed else f"failed, with {found}"


def states(distances: Array) -> dict[str, tuple[Array, str]]:
    """The mask and colour of each state that occurs. What is broken is infinitely far."""
    found = {
        "ordinary": (distances <= 1, plots.GREY),
        "unusual": ((distances > 1) & np.isfinite(distances), plots.ORANGE),
        "broken": (np.isinf(distances), plots.RED),
    }
    return {label: state for label, state in found.items() if state[0].any()}


def score_facts(scores: Mapping[str, Any]) -> dict[str, str]:
    facts = {"Score": f"{scores['scoring']}, which is {number(scores['reference'])} on the reference"}
    if scores["positive"] is not None:
        facts["Positive class"] = scores["positive"]
    if np.isfinite(scores["estimate"]):
        low, high = map(number, scores["interval"])
        facts["Estimated"] = f"{number(scores['estimate'])} (95% interval {low} to {high})"
    if scores["n_labelled"]:
        facts["Actual"] = (
            f"{number(scores['actual']) or 'undefined'}, on {counted(scores['n_labelled'], 'labelled row')}"
        )
    return facts
