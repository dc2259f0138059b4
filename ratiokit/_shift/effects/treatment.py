"""What a treatment did to an outcome."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ratiokit._core import Array, InputError, Seed, check_choice, generator, threads
from ratiokit._display import Axes, Chart, Result, Section, View, column_facts, listing, number, plots, result
from ratiokit._ratios.methods import Components, Method
from ratiokit._tables import Encoding, Names, Table, TableLike, aligned, as_names, is_name
from ratiokit._tables.groups import group_keys, names_in
from .arms import CONTROL, TARGET, TREATED, Arms
from .augmented import Estimate, robustness
from .balance import balance_section
from .common_ground import chances, common_ground, for_whom
from .outcome_model import Outcome
from .overlap import TONES, Reweighted, Verdict, fitted, is_sound, size_fact
from .revealing import revealing, revealing_facts
from .roles import read_outcome, read_treatment
from .within import doubt_from_groups, doubt_from_levels

_POPULATIONS = {"ate": [CONTROL, TREATED], "att": [TREATED], "target": [TARGET]}
_WHOM = {"ate": "all rows", "att": "the treated", "target": "the target"}
_NAMES = "the control rows", "the treated rows", "the target's rows"
_IF_LATER = "If it was measured after the treatment, exclude it."


@result
class TreatmentEffect(Result):
    """The result of `treatment_effect`.

    Attributes
    ----------
    estimate : float
        The population's mean outcome if all were treated, less that if none were. For yes and no, it is a share.
    interval : (float, float)
        A 95% interval. It cannot cover a common cause that the columns lack.
    estimand : {"ate", "att", "target"}
        The population: all rows, the treated, or `target`.
    treated_mean, control_mean : float
        The two means of which `estimate` is the difference.
    difference : float
        The plain difference between the arms' means, with no adjustment.
    robustness : float
        To bring the estimate to 0, a hidden cause would have to explain at least this share of the variance that the
        columns leave, in both the outcome and the treatment.
    verdict : {"usable", "fragile", "no overlap"}
        Whether each arm has rows like the population's. It is also fragile if nearly all of an arm have one outcome,
        or if the arms compare otherwise within `groups`.
    reason : str
        The verdict's reason and, where the arms overlap poorly, for whom an effect can still be had.
    treated, control : str
        The treatment's two values.
    weights : array
        One for each row, with mean 1 in each arm. They give both arms the population's mix.
    overlap : array of bool
        For each row, whether both arms are common among rows like it: at least a fifth as common as in the table.
    balance : DataFrame
        For each ``column`` and ``category`` ("" for a number): its mean or share in the ``population``, among the
        ``treated`` and the ``control`` rows, and there with the weights (``treated_weighted``, ``control_weighted``);
        and ``gap_before`` and ``gap_after``, treated less control in standard deviations. Dates are days since 1970.
    revealing : dict
        The columns that all but reveal the treatment or the outcome, and which of them.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    """

    estimate: float
    interval: tuple[float, float]
    estimand: Literal["ate", "att", "target"]
    treated_mean: float
    control_mean: float
    difference: float
    robustness: float
    verdict: Verdict
    reason: str
    treated: str
    control: str
    weights: Array
    overlap: Array
    balance: pd.DataFrame
    revealing: dict[Hashable, str]
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    _difference_interval: tuple[float, float]
    _arm: Array
    _chances: Array
    _measure: str
    _facts: dict[str, str]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the effect beside the plain difference between the arms, each with its interval."""
        ax = plots.axes(ax, (7.5, 2))
        rows = plots.label_rows(ax, ["plain difference", f"effect on {_WHOM[self.estimand]}"])
        shown = (self.difference, self._difference_interval, plots.ORANGE), (self.estimate, self.interval, plots.BLUE)
        for row, (value, interval, color) in zip(rows, shown, strict=True):
            ax.hlines(row, *interval, color=color, linewidth=2)
            ax.plot(value, row, "o", color=color)
        ax.axvline(0, color=plots.GREY, linewidth=0.8)
        ax.set_xlabel(f"treated − control, in {plots.literal(self._measure, 50)}")
        return ax

    def _plot_chances(self, ax: Axes) -> None:
        sides = {"control": CONTROL, "treated": TREATED}
        plots.overlay(ax, {name: (self._chances[self._arm == side], None) for name, side in sides.items()})
        ax.set_xlabel("chance of treatment")

    def _view(self) -> View:
        low, high = self.interval
        headline = f"{number(self.estimate)} (95% interval {number(low)} to {number(high)})"
        explanation = (
            f"On {_WHOM[self.estimand]}, treatment takes {self._measure} from {number(self.control_mean)} to "
            f"{number(self.treated_mean)}. That holds only if the columns include every common cause of the treatment "
            "and the outcome, and nothing that the treatment changed."
        )
        facts = {
            "Verdict": f"{self.verdict}. {self.reason}",
            **revealing_facts(self.revealing),
            "Hidden cause": f"To explain the estimate away, one would have to account for {self.robustness:.1%} of "
            "what the columns leave unexplained, in both the treatment and the outcome.",
            "Plain difference": number(self.difference),
            **self._facts,
            **column_facts(self.columns, self.left_out),
        }
        text = f"Both arms are common at {self.overlap.mean():.0%} of the rows."
        sections = [
            Section("The effect", "With 95% intervals.", charts=[Chart(self.plot, (7.5, 2))]),
            balance_section(self.balance, self.columns, ("treated", "control"), detail=False),
            Section("Overlap", text, charts=[Chart(self._plot_chances, (7.5, 2.6))]),
        ]
        headline += f", but {self.verdict}" * (self.verdict != "usable")
        tone = "caution" if self.revealing and self.verdict == "usable" else TONES[self.verdict]
        return View("Treatment effect", headline, explanation, tone, facts, sections)


def treatment_effect(
    table: TableLike,
    treatment: Hashable,
    outcome: Hashable,
    *,
    estimand: Literal["ate", "att"] = "ate",
    target: TableLike | None = None,
    groups: Any = None,
    treated: Any = None,
    positive: Any = None,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> TreatmentEffect:
    """Estimate what a treatment did to an outcome's mean, from rows that were not treated at random.

    Each arm's mean in the population is a model's mean prediction there, plus the weighted mean of the model's
    held-out residuals in that arm. The weights estimate population density / arm density. The answer is right if
    either the model or the weights are, provided that the columns include every common cause of the treatment and
    the outcome, and nothing that the treatment changed.

    Poor overlap, and a column that all but reveals the treatment or the outcome, raise a `RatioWarning`.

    Parameters
    ----------
    table : table or array
        With at least 10 rows in each arm. Its other columns are adjusted for, encoded as by `TableEncoder`.
    treatment : column name
        A column of two values, without gaps.
    outcome : column name
        A column of numbers, or of two answers, without gaps.
    estimand : {"ate", "att"}
        The average effect on all rows, or on the treated.
    target : table or array, optional
        Rows of another population, whose average effect is wanted. It needs every column that is adjusted for.
    groups : column name, list of names, or one value for each row, optional
        Clusters: rows that share these values are not independent. A target's count too, if it has those columns.
        They are not adjusted for.
    treated, positive : optional
        The treatment's value that counts as treated, and the outcome's answer whose share is wanted. By default the
        later in order, such as 1, true or "yes". Words such as "control", "placebo" and "untreated" come first.
    method, n_components, columns, exclude, random_state, n_jobs
        As for `density_ratio`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import treatment_effect
    >>> age, whim, noise = np.random.default_rng(0).normal(size=(3, 1000))
    >>> took = age + 2 * whim > 0
    >>> found = treatment_effect({"age": age, "took": took, "y": 2 * age + took + noise / 3}, "took", "y")
    >>> round(found.difference, 1), round(found.estimate, 1)
    (2.4, 1.0)
    """
    if check_choice("estimand", estimand, ("ate", "att")) == "att" and target is not None:
        raise InputError("estimand='att' and target= each name a population. Give only one.")
    if is_name(treatment) and is_name(outcome) and treatment == outcome:
        raise InputError(f"treatment and outcome both name {treatment!r}.")
    whom: Literal["ate", "att", "target"] = estimand if target is None else "target"
    sides, rng = _POPULATIONS[whom], generator(random_state)
    options = {"method": method, "n_components": n_components, "random_state": random_state}

    with threads(n_jobs):
        tables = [Table.read(table, "table"), *([] if target is None else [Table.read(target, "target")])]
        tables = aligned(tables)
        arm, values = read_treatment(tables[0], treatment, treated)
        y, measure = read_outcome(tables[:1], outcome, "outcome", positive)
        encoding = _encoding(tables, treatment, outcome, names_in(groups, tables[0]), columns, exclude)
        side = np.r_[arm, np.full(sum(map(len, tables[1:])), TARGET)]
        arms = Arms.of(tables, encoding, side, y, _group_keys(tables, groups), _NAMES)
        suspects = revealing(arms, ("the treatment", "the outcome"), _IF_LATER, rng)

        weighted = Reweighted.of(arms, sides, options)
        toward_treated = weighted.fits.get((CONTROL, TREATED)) or fitted(arms, CONTROL, TREATED, options)
        common = common_ground(arms, chance := chances(arms, toward_treated))
        if not all(map(is_sound, weighted.fits.values())):
            weighted = weighted.doubted(for_whom(arms, toward_treated, common))

        models = Outcome.fit(arms, [CONTROL, TREATED], rng)
        without, under = (
            Estimate.plain(arms, model.arm)
            if sides == [model.arm]
            else Estimate.augmented(arms, model, weighted.weights[arm == model.arm], arms.at(*sides))
            for model in models
        )
    effect, plain = under - without, Estimate.plain(arms, TREATED) - Estimate.plain(arms, CONTROL)
    residuals = y - np.choose(arm, [model.held_out[: len(y)] for model in models])
    weighted = weighted.doubted(doubt_from_groups(effect, arms, residuals))
    weighted = weighted.doubted(doubt_from_levels("the effect", effect, arms, residuals, tables[:1]))
    weighted.warn()
    facts = {
        name: f"{treatment} = {values[k]}: {size_fact(weighted.weights[arm == k])}"
        for name, k in (("Treated", TREATED), ("Control", CONTROL))
    }
    return TreatmentEffect(
        estimate=effect.value,
        interval=effect.interval,
        estimand=whom,
        treated_mean=under.value,
        control_mean=without.value,
        difference=plain.value,
        robustness=robustness(effect.value, arms, residuals, weighted.weights),
        verdict=weighted.verdict,
        reason=weighted.reason,
        treated=values[TREATED],
        control=values[CONTROL],
        weights=weighted.weights,
        overlap=common,
        balance=weighted.balance,
        revealing=suspects,
        columns=encoding.kinds,
        left_out=encoding.left_out,
        _difference_interval=plain.interval,
        _arm=arm,
        _chances=chance,
        _measure=measure,
        _facts=facts | arms.facts(),
    )


def _encoding(
    tables: list[Table],
    treatment: Hashable,
    outcome: Hashable,
    groups: list[Hashable],
    columns: Names | None,
    exclude: Names | None,
) -> Encoding:
    """The table alone decides which columns are used: a common cause must not be dropped for the target's sake."""
    table, roles = tables[0], {treatment: "treatment", outcome: "outcome"}
    response = replace(table, columns={name: table.columns[name] for name in roles})
    own = [name for name in as_names(exclude) if name in table.columns or name not in tables[-1].columns]
    reserved = dict.fromkeys(groups, "groups") | roles
    found = Encoding.fit([table], columns=columns, exclude=own, reserved=reserved, response=response)
    if lacking := [repr(name) for name in found.kinds if name not in tables[-1].columns]:
        raise InputError(
            f"target lacks {listing(lacking, 5)}, which the effect is adjusted for. Add it there, or list it in "
            "exclude= if it is no common cause of the treatment and the outcome."
        )
    if len(tables) > 1:  # the target may have further levels, or gaps
        found = found.with_features(Encoding.fit(tables, columns=list(found.kinds)).features)
    return found.check_width()


def _group_keys(tables: list[Table], groups: Any) -> list[Array]:
    """In a target without the groups' columns, each row is on its own."""
    if groups is None:
        return []
    names, keys = names_in(groups, tables[0]), [group_keys(tables[0], groups, "groups")]
    for target in tables[1:]:
        has_them = names and all(name in target.columns for name in names)
        keys.append(group_keys(target, groups, "groups") if has_them else np.arange(len(target), dtype=np.uint64))
    return keys
