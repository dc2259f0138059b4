"""What a treatment did, as a result."""

from collections.abc import Hashable
from typing import Any, Literal

import pandas as pd

from ratiokit._core import Array, Verdict
from ratiokit._display import (
    Axes,
    Chart,
    Section,
    View,
    heterogeneity_facts,
    number,
    plots,
    result,
    with_interval,
)
from ratiokit._inference import Figures
from ratiokit._inference.balance import balance_section, mean_difference
from ratiokit._inference.segments import Segment, Segmented
from .adjusted import adjusted_view, no_confounding
from .contrasts import SCALES, Contrasts, Scale

_WHOM = {"ate": "all rows", "att": "the treated", "target": "the target"}
_WORDS = {"difference": "effect", "ratio": "ratio", "odds": "odds ratio"}
_SUMMARY_ROWS = 5  # of the balance table


@result
class TreatmentEffect(Segmented):
    """The result of `treatment_effect`.

    With three or more arms, `estimate`, `interval`, `standard_error`, `treated_mean`, `difference` and `robustness` are
    dicts by arm, each against the control.

    Attributes
    ----------
    estimate : float
        The population's mean outcome if all were treated, less that if none were. For yes and no, it is a share.
        Under another `scale` it is their ratio, or that of their odds.
    interval : (float, float)
        A 95% interval. It cannot cover a confounder that the columns lack.
    standard_error : float
    scale : {"difference", "ratio", "odds"}
    estimand : {"ate", "att", "target"}
        The population: all rows, the treated, or `target`.
    treated_mean, control_mean : float
        The two means that `estimate` compares.
    difference : float
        The plain difference between the arms' means, with no adjustment.
    robustness : float
        To take the effect away, an unmeasured confounder would have to explain at least this share of the variance
        that the columns leave, in both the outcome and the treatment.
    verdict : {"usable", "fragile", "no overlap"}
        Whether each arm has rows like the population's. It is also fragile if nearly all of an arm have one outcome.
    reason : str
        The verdict's reason and, where the arms overlap poorly, for whom an effect can still be had.
    treated, control : str
        The treatment's two values. With more arms, `treated` is a list.
    positive
        Of two answers, the one whose share is the outcome. None for numbers.
    weights : array
        One for each row, with mean 1 in each arm. They make every arm resemble the population. A row without an
        outcome has 0.
    overlap : array of bool
        For each row, whether every arm is common among rows like it: at least a fifth as common as in the table.
        An analysis of only these rows is of another population.
    balance : DataFrame
        For each ``column`` and ``category`` ("" for a number): its mean or share in the ``population``, among the
        ``treated`` and the ``control`` rows, and there with the weights (``treated_weighted``, ``control_weighted``);
        and ``gap_before`` and ``gap_after``, treated less control in standard deviations. Dates are days since 1970.
        With more arms, each has such rows, and its name in ``arm``.
    subgroups : dict of Subgroup
        The effect in each group of `by`, nested if that names several columns.
    heterogeneity_pvalue : float or None
        Of the hypothesis that the effect is the same in every group that has an interval, by Wald's test.
    revealing : dict
        The columns that all but reveal the treatment or the outcome, and which of them.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    diagnostics : list of Diagnostic
    """

    estimate: Any
    interval: Any
    standard_error: Any
    scale: Scale
    estimand: Literal["ate", "att", "target"]
    treated_mean: Any
    control_mean: float
    difference: Any
    robustness: Any
    verdict: Verdict
    reason: str
    treated: Any
    control: str
    positive: Any
    weights: Array
    overlap: Array
    balance: pd.DataFrame
    subgroups: dict[str, Any]
    heterogeneity_pvalue: float | None
    revealing: dict[Hashable, str]
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    _treatment: Hashable
    _names: list[str]  # of the arms that have an estimate, the control's first
    _effects: list[Figures]
    _plain: list[Figures]
    _in_groups: list[tuple[str, str, int, Figures]]  # by group and arm, with the group's rows
    _contrasts: Contrasts
    _propensities: Array
    _facts: dict[str, str]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each effect beside the arms' plain contrast, and then the subgroups' effects, each with its interval."""
        shown = []
        for name, plain, effect in zip(self._names[1:], self._plain, self._effects, strict=True):
            arm = f"{name}: " * self._has_many_arms
            shown += [
                (f"{arm}unadjusted", plain, plots.ORANGE),
                (f"{arm}effect on {_WHOM[self.estimand]}", effect, plots.BLUE),
            ]
        shown += [
            (f"{name}: " * self._has_many_arms + group, each, plots.GREY) for group, name, _, each in self._in_groups
        ]
        ax = plots.axes(ax, self._size)
        for row, (_, figures, color) in zip(plots.label_rows(ax, [each[0] for each in shown]), shown, strict=True):
            ax.hlines(row, *figures.interval, color=color, linewidth=2)
            ax.plot(figures.estimate, row, "o", color=color)
        ax.axvline(self.scale != "difference", color=plots.GREY, linewidth=0.8)
        contrast = SCALES[self.scale].format("arm" if self._has_many_arms else self.treated, self.control)
        ax.set_xlabel(f"{plots.literal(contrast, 50)}, in {plots.literal(self._measure, 50)}")
        return ax

    @property
    def _has_many_arms(self) -> bool:
        return isinstance(self.estimate, dict)

    @property
    def _measure(self) -> str:
        return self._contrasts.arms.outcome.mean_in_words

    @property
    def _size(self) -> tuple[float, float]:
        return plots.rows_size(2 * len(self._effects) + len(self._in_groups) + 1)

    def _find_segments(self) -> list[Segment]:
        names = self._names[1:] if self._has_many_arms else [None]
        return [
            segment
            for arm, name in enumerate(names, 1)
            for segment in self._contrasts.segments(arm, self._propensities, name)
        ]

    def _plot_propensities(self, ax: Axes) -> None:
        arm = self._contrasts.arms.arm
        treated = 1 - self._propensities[: len(arm), 0]
        plots.overlay(
            ax, {plots.literal(name): (treated[arm == side], None) for side, name in enumerate(self._names[:3])}
        )
        ax.set_xlabel(
            "propensity: the probability of " + ("any arm but the control" if self._has_many_arms else "treatment")
        )

    def _view(self) -> View:
        title, word, whom = f"Effect of {self._treatment}", _WORDS[self.scale], _WHOM[self.estimand]
        facts = {"Verdict": f"{self.verdict}. {self.reason}"}
        if self._has_many_arms:
            headline, effects = f"{len(self.estimate)} arms against {self.control}", None
            explanation = f"On {whom}, {self._measure} would be {number(self.control_mean)} under {self.control}."
            rows = [
                (
                    name,
                    self.treated_mean[name],
                    each,
                    *self.interval[name],
                    self.difference[name],
                    self.robustness[name],
                )
                for name, each in self.estimate.items()
            ]
            effects = pd.DataFrame(rows, columns=["arm", "mean", word, "low", "high", "plain difference", "robustness"])
        else:
            title += f" ({self.treated} against {self.control})"
            headline = f"{word} " * (self.scale != "difference") + with_interval(self.estimate, self.interval)
            explanation = (
                f"On {whom}, treatment takes {self._measure} from {number(self.control_mean)} to "
                f"{number(self.treated_mean)}."
            )
            effects = None
            facts["Robustness"] = (
                "To explain the estimate away, an unmeasured confounder would have to account for "
                f"{self.robustness:.1%} of what the columns leave unexplained, in both the treatment and the outcome."
            )
            facts["Plain difference"] = number(self.difference)
        explanation += f" {no_confounding('treatment')}" * bool(self.columns)
        sections = [
            Section(
                "The effect",
                "With 95% intervals.",
                effects,
                [Chart(self.plot, self._size)],
                summary_rows=len(self._names),
            )
        ]
        sections += [*self._subgroup_sections(word), *self._segment_sections(word)]
        if self.columns:
            worst = self.balance.drop_duplicates(["column", "category"])  # of the arms, the most unlike the control
            contrast = mean_difference(f"{'the least alike arm' if self._has_many_arms else 'treated'} − control")
            text = f"Every arm is common at {self.overlap.mean():.0%} of the rows."
            sections += [
                balance_section(worst, self.columns, ("treated", "control"), contrast, n_rows=_SUMMARY_ROWS),
                Section("Overlap", text, charts=[Chart(self._plot_propensities, (7.5, 2.6))]),
            ]
        facts |= self._facts
        view = View(title, headline, explanation, facts=facts, sections=sections)
        return adjusted_view(view, self.verdict, self.diagnostics, self.revealing, self.columns, self.left_out)

    def _subgroup_sections(self, word: str) -> list[Section]:
        rows = [(group, arm, each.estimate, *each.interval, size) for group, arm, size, each in self._in_groups]
        table = pd.DataFrame(rows, columns=["group", "arm", word, "low", "high", "rows"]).drop(
            columns=[] if self._has_many_arms else "arm"
        )
        facts = heterogeneity_facts(self.heterogeneity_pvalue)
        return [Section("Subgroups", "With 95% intervals.", table, summary_rows=len(table), facts=facts)] * bool(rows)
