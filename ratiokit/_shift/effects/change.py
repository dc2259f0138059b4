"""Why a mean moved between two tables."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import Array, Seed, Verdict, generator, threads
from ratiokit._display import (
    Axes,
    Chart,
    Section,
    View,
    counted,
    diagnosed,
    number,
    plots,
    result,
    with_interval,
)
from ratiokit._display.progress import stages
from ratiokit._inference.balance import balance_section, mean_difference
from ratiokit._inference.leakage import outcome_copies
from ratiokit._inference.segments import Segment, Segmented
from ratiokit._ratios.methods import Components, Method
from ratiokit._shift.weights import WeightOptions
from ratiokit._tables import Encoding, Names, Outcome, TableLike, as_names
from ratiokit._tables.sampling import PARTS, read_both
from .adjusted import adjusted_view, leakage_notes, size_fact
from .arms import CONTROL, TREATED, Arms
from .contrasts import Contrasts
from .outcome_model import OutcomeModel
from .parts import column_parts
from .reweighting import Overlap, Reweighted
from .within import within_correction

_NAMES = "the earlier table", "the later table"
_IF_A_COPY = "If it only restates that, exclude it."
_BALANCE = {"control": "before", "treated": "after", "control_weighted": "before_weighted"}
_PLOTTED_PARTS, _SUMMARISED_PARTS = 8, 5


@result
class ExplainedChange(Segmented):
    """The result of `explain_change`.

    Attributes
    ----------
    before_mean, after_mean : float
    change : float
        The later mean less the earlier one, which is `composition` + `remainder`.
    composition : float
        How far the mean would have moved had only the distribution of the other columns changed.
    remainder : float
        The change among comparable rows, averaged over the later table. It includes composition that no column shows.
    change_interval, composition_interval, remainder_interval : (float, float)
        95% intervals.
    change_standard_error, composition_standard_error, remainder_standard_error : float
    positive
        Of two answers, the one whose share these are. None for numbers.
    column_parts : dict
        Each column's part of `composition`, largest first. They add up to it. Correlated columns share it by a
        convention (Shapley's), so a part is no proof of a cause.
    verdict : {"usable", "fragile", "no overlap"}
        Whether the earlier rows cover the later ones. It is also fragile if nearly all of a table have one value.
    reason : str
    weights : array
        One for each earlier row, with mean 1. They give those rows the later table's composition.
    balance : DataFrame
        For each ``column`` and ``category`` ("" for a number): its mean or share ``before``, ``after`` and
        ``before_weighted``; and the later table's distance from the earlier one in standard deviations, without the
        weights (``gap_before``) and with them (``gap_after``). Dates are days since 1970.
    revealing : dict
        The columns that all but reveal a row's table or its value, and which of them.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    diagnostics : list of Diagnostic
    """

    before_mean: float
    after_mean: float
    change: float
    composition: float
    remainder: float
    change_interval: tuple[float, float]
    composition_interval: tuple[float, float]
    remainder_interval: tuple[float, float]
    change_standard_error: float
    composition_standard_error: float
    remainder_standard_error: float
    positive: Any
    column_parts: dict[Hashable, float]
    verdict: Verdict
    reason: str
    weights: Array
    balance: pd.DataFrame
    revealing: dict[Hashable, str]
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    _measure: str
    _contrasts: Contrasts
    _weighted: Reweighted
    _facts: dict[str, str]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw a waterfall: the columns' parts and their sum, then the remainder, and the whole change."""
        ax = plots.axes(ax, self._plot_size)
        names, parts = list(map(str, self.column_parts)), list(self.column_parts.values())
        if len(parts) > _PLOTTED_PARTS:
            names[_PLOTTED_PARTS - 1 :] = [counted(len(parts) - _PLOTTED_PARTS + 1, "other column")]
            parts[_PLOTTED_PARTS - 1 :] = [sum(parts[_PLOTTED_PARTS - 1 :])]
        rows = plots.label_rows(ax, [*names, "composition", "remainder", "whole change"])
        starts = np.r_[np.cumsum(parts) - parts, 0, self.composition, 0]
        lengths = np.r_[parts, self.composition, self.remainder, self.change]
        colors = [(plots.BLUE, 0.5)] * len(parts) + [plots.BLUE, plots.ORANGE, plots.GREY]
        ax.use_sticky_edges = False
        ax.barh(rows, lengths, 0.6, starts, color=colors)
        ax.vlines((starts + lengths)[:-1], rows[:-1] - 0.3, rows[1:] + 0.3, color=plots.GREY, linewidth=0.8)
        ends = np.array([self.composition_interval, self.remainder_interval, self.change_interval]).T + starts[-3:]
        ax.hlines(rows[-3:], *ends, color="black", linewidth=1.2)
        ax.axvline(0, color=plots.GREY, linewidth=0.8)
        ax.set_xlabel(f"change in {plots.literal(self._measure, 50)}")
        return ax

    def _find_segments(self) -> list[Segment]:
        return self._contrasts.segments(TREATED, Overlap.of(self._contrasts.arms, self._weighted).propensities)

    @property
    def _plot_size(self) -> tuple[float, float]:
        return plots.rows_size(min(len(self.column_parts), _PLOTTED_PARTS) + 4)

    def _view(self) -> View:
        headline = f"of {number(self.change)}, composition accounts for {number(self.composition)}"
        explanation = (
            f"T{self._measure[1:]} went from {number(self.before_mean)} to {number(self.after_mean)}. Had only the "
            f"composition of the rows changed, it would be {number(self.before_mean + self.composition)}. The "
            "remainder is the change among comparable rows, with any composition that the columns miss."
        )
        facts = {
            "Change": with_interval(self.change, self.change_interval),
            "Composition": with_interval(self.composition, self.composition_interval),
            "Remainder": with_interval(self.remainder, self.remainder_interval),
            "Verdict": f"{self.verdict}. {self.reason}",
            **self._facts,
        }
        parts = pd.DataFrame({"column": map(str, self.column_parts), "part": self.column_parts.values()})
        title = "Each column's part of the composition (Shapley values)"
        text = "The parts add up to the composition, which correlated columns share. Black lines are 95% intervals."
        sections = [
            Section(title, text, parts, [Chart(self.plot, self._plot_size)], summary_rows=_SUMMARISED_PARTS),
            *self._segment_sections("remainder"),
            replace(
                balance_section(self.balance, self.columns, ("after", "before"), mean_difference("after − before")),
                detail=True,
            ),
        ]
        view = View("Explained change", headline, explanation, facts=facts, sections=sections)
        return adjusted_view(view, self.verdict, self.diagnostics, self.revealing, self.columns, self.left_out)


@diagnosed
def explain_change(
    before: TableLike,
    after: TableLike,
    values: Hashable,
    *,
    groups: Names | None = None,
    positive: Any = None,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> ExplainedChange:
    """Split the change in a column's mean into what the rows' composition explains, and the rest.

    It estimates the mean that the later rows would have had under the earlier relation between the columns and the
    values, as `treatment_effect` does with `after` for the treated arm. `composition` is the way from the earlier
    mean to that one, and `remainder` the way on to the later mean.

    Poor overlap, and a column that all but reveals a row's table or its value, raise a `RatioWarning`.

    Parameters
    ----------
    before, after : tables, arrays or Samples
        The ratio's denominator and numerator, with at least 10 rows each. Columns are matched by name.
    values : column name
        A column of both tables, of numbers or of two answers, with none missing.
    groups : column name or list of names, optional
        Short for the `groups` of a `Sample`, in both tables.
    positive : optional
        The answer whose share is wanted. By default as for `treatment_effect`.
    method, n_components, columns, exclude, random_state, n_jobs, progress
        As for `density_ratio`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import explain_change
    >>> size, later, noise = np.random.default_rng(0).normal(size=(3, 1000))
    >>> before = {"size": size, "price": 2 * size + noise}
    >>> after = {"size": later + 0.5, "price": 2 * (later + 0.5) + 0.3 + noise}
    >>> round(explain_change(before, after, "price").remainder, 1)
    0.3
    """
    rng = generator(random_state)
    options = WeightOptions(method, n_components, random_state)
    with threads(n_jobs), stages(progress):
        tables = read_both({"before": before, "after": after}, groups, keep=columns, takes=PARTS)
        outcome = Outcome.named(tables, values, "values", positive)
        copies = outcome_copies(
            tables, outcome.values, [values, *tables[0].design.roles, *as_names(columns), *as_names(exclude)]
        )
        encoding = Encoding.fit(
            tables, columns=columns, exclude=exclude, reserved=copies | {values: "values"}
        ).check_width()
        arms = Arms.of(tables, encoding, np.repeat([CONTROL, TREATED], list(map(len, tables))), outcome, _NAMES)
        revealing = arms.revealing(("a row's table", f"{values!r}"), rng)
        weighted = Reweighted.of(arms, [TREATED], options)
        weights = weighted.weights[arms.at(CONTROL)]
        (model,) = OutcomeModel.fit(arms.for_outcomes(), [CONTROL], rng)
        correction = within_correction(arms, arms.keys, arms.y - model.held_out, weighted.weights)
        corrections = {TREATED: (correction.transformed(0.0, 0), correction)} if correction else {}
        contrasts = Contrasts(arms, [TREATED], weighted.weights, {CONTROL: model}, corrections)
        start, (between, end) = arms.mean(CONTROL), contrasts.means(TREATED)
        change, composition, remainder = end - start, between - start, end - between
        parts = column_parts(arms.for_outcomes(), model, composition.value, rng)
    diagnostics, widest = weighted.diagnostics, np.ptp(outcome.bounds)
    verdict, reason = weighted.verdict(diagnostics)
    return ExplainedChange(
        before_mean=float(start.value),
        after_mean=float(end.value),
        change=float(change.value),
        composition=float(composition.value),
        remainder=float(remainder.value),
        change_interval=change.interval(-widest, widest),
        composition_interval=composition.interval(-widest, widest),
        remainder_interval=remainder.interval(-widest, widest),
        change_standard_error=float(change.standard_error),
        composition_standard_error=float(composition.standard_error),
        remainder_standard_error=float(remainder.standard_error),
        positive=outcome.positive,
        column_parts=parts,
        verdict=verdict,
        reason=reason,
        weights=tables[0].design.to_listed(weights),
        balance=weighted.balance.rename(columns=_BALANCE)[
            ["column", "category", *_BALANCE.values(), "gap_before", "gap_after"]
        ],
        revealing=revealing,
        columns=encoding.kinds,
        left_out=encoding.left_out,
        diagnostics=diagnostics + leakage_notes(revealing, _IF_A_COPY),
        _contrasts=contrasts,
        _weighted=weighted,
        _measure=outcome.mean_in_words,
        _facts={"Before": size_fact(weights), "After": counted(tables[1].n_observed, "row"), **arms.facts()},
    )
