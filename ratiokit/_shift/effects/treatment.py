"""What a treatment did to an outcome."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ratiokit._core import TINIEST, Array, InputError, Seed, Verdict, check_choice, generator, threads
from ratiokit._display import (
    Axes,
    Chart,
    Result,
    Section,
    View,
    column_facts,
    diagnosed,
    listing,
    number,
    plots,
    result,
    tone_of,
    with_interval,
)
from ratiokit._inference.balance import balance_section
from ratiokit._inference.leakage import outcome_copies
from ratiokit._inference.overlap import common_support
from ratiokit._ratios.methods import Components, Method
from ratiokit._tables import (
    MIN_ROWS,
    Encoding,
    Names,
    Outcome,
    Table,
    TableLike,
    aligned,
    as_names,
    is_name,
)
from ratiokit._tables.design import GROUPS, STRATA
from ratiokit._tables.repeats import with_repeats
from ratiokit._tables.sampling import PARTS, observed, read_listed
from .arms import CONTROL, TARGET, TREATED, Arms, leakage_notes
from .outcome_model import OutcomeModel
from .reweighting import Reweighted, fitted, propensities, size_fact, with_advice
from .within import within_correction

_POPULATIONS = {"ate": [CONTROL, TREATED], "att": [TREATED], "target": [TARGET]}
_WHOM = {"ate": "all rows", "att": "the treated", "target": "the target"}
_NAMES = "the control arm", "the treated arm", "the target"
_SUMMARY_ROWS = 5  # of the balance table
_IF_LATER = "If it was measured after the treatment, exclude it."


@result
class TreatmentEffect(Result):
    """The result of `treatment_effect`.

    Attributes
    ----------
    estimate : float
        The population's mean outcome if all were treated, less that if none were. For yes and no, it is a share.
    interval : (float, float)
        A 95% interval. It cannot cover a confounder that the columns lack.
    standard_error : float
    estimand : {"ate", "att", "target"}
        The population: all rows, the treated, or `target`.
    treated_mean, control_mean : float
        The two means of which `estimate` is the difference.
    difference : float
        The plain difference between the arms' means, with no adjustment.
    robustness : float
        To bring the estimate to 0, an unmeasured confounder would have to explain at least this share of the variance
        that the columns leave, in both the outcome and the treatment.
    verdict : {"usable", "fragile", "no overlap"}
        Whether each arm has rows like the population's. It is also fragile if nearly all of an arm have one outcome.
    reason : str
        The verdict's reason and, where the arms overlap poorly, for whom an effect can still be had.
    treated, control : str
        The treatment's two values.
    positive
        Of two answers, the one whose share is the outcome. None for numbers.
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
    diagnostics : list of Diagnostic
    """

    estimate: float
    interval: tuple[float, float]
    standard_error: float
    estimand: Literal["ate", "att", "target"]
    treated_mean: float
    control_mean: float
    difference: float
    robustness: float
    verdict: Verdict
    reason: str
    treated: str
    control: str
    positive: Any
    weights: Array
    overlap: Array
    balance: pd.DataFrame
    revealing: dict[Hashable, str]
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    _difference_interval: tuple[float, float]
    _arm: Array
    _propensities: Array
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

    def _plot_propensities(self, ax: Axes) -> None:
        sides = {"control": CONTROL, "treated": TREATED}
        plots.overlay(ax, {name: (self._propensities[self._arm == side], None) for name, side in sides.items()})
        ax.set_xlabel("propensity: the probability of treatment")

    def _view(self) -> View:
        headline = with_interval(self.estimate, self.interval)
        explanation = (
            f"On {_WHOM[self.estimand]}, treatment takes {self._measure} from {number(self.control_mean)} to "
            f"{number(self.treated_mean)}. That holds only if the columns include every confounder of the treatment "
            "and the outcome, and nothing that the treatment changed."
        )
        facts = {
            "Verdict": f"{self.verdict}. {self.reason}",
            "Robustness": "To explain the estimate away, an unmeasured confounder would have to account for "
            f"{self.robustness:.1%} of what the columns leave unexplained, in both the treatment and the outcome.",
            "Plain difference": number(self.difference),
            **self._facts,
            **column_facts(self.columns, self.left_out),
        }
        text = f"Both arms are common at {self.overlap.mean():.0%} of the rows."
        sections = [
            Section("The effect", "With 95% intervals.", charts=[Chart(self.plot, (7.5, 2))]),
            balance_section(
                self.balance, self.columns, ("treated", "control"), "treated − control", n_rows=_SUMMARY_ROWS
            ),
            Section("Overlap", text, charts=[Chart(self._plot_propensities, (7.5, 2.6))]),
        ]
        headline += f", but {self.verdict}" * (self.verdict != "usable")
        tone = "caution" if self.revealing and self.verdict == "usable" else tone_of(self.diagnostics)
        return View("Treatment effect", headline, explanation, tone, facts, sections)


@diagnosed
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
    either the model or the weights are, provided that the columns include every confounder of the treatment and
    the outcome, and nothing that the treatment changed.

    Poor overlap, and a column that all but reveals the treatment or the outcome, raise a `RatioWarning`.

    Parameters
    ----------
    table : table, array or Sample
        With at least 10 rows in each arm. Its other columns are adjusted for, encoded as by `TableEncoder`.
    treatment : column name
        A column of two values, with none missing.
    outcome : column name
        A column of numbers, or of two answers, with none missing.
    estimand : {"ate", "att"}
        The average effect on all rows, or on the treated.
    target : table, array or Sample, optional
        Rows of another population, whose average effect is wanted. It needs every column that is adjusted for.
    groups : column name, list of names, or one value for each row, optional
        Short for the `groups` of a `Sample`. A target's count too, if it has those columns. Those that hold both arms
        are adjusted for.
    treated, positive : optional
        The treatment's value that counts as treated, and the outcome's answer whose share is wanted. By default it is
        true or 1, the later in a declared order, the label that the other negates ("fraud" beside "not fraud"), the one
        beside a control's name such as "placebo", and last the later in sorted order.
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
        tables = _read_tables(table, target, groups, columns)
        given = Outcome.named(tables[:1], treatment, "treatment", treated, "treated", as_classes=True)
        for value, count in zip(given.names, np.bincount(arm := given.values), strict=True):
            if count < MIN_ROWS:
                raise InputError(
                    f"The treatment {treatment!r} is {value!r} in {count} row(s), and at least {MIN_ROWS} are needed."
                )
        measured = Outcome.named(tables[:1], outcome, "outcome", positive)
        encoding = _encoding(tables, treatment, measured, columns, exclude)
        arms = Arms.of(tables, encoding, np.r_[arm, np.full(sum(map(len, tables[1:])), TARGET)], measured, _NAMES)
        revealing = arms.revealing(("the treatment", "the outcome"), rng)
        weighted = Reweighted.of(arms, sides, options)
        toward_treated = weighted.fits.get((CONTROL, TREATED)) or fitted(arms, CONTROL, TREATED, options)
        propensity, share = propensities(arms, toward_treated)
        models = OutcomeModel.fit(arms.for_outcomes(), [CONTROL, TREATED], rng)
    without, under = (
        arms.mean(model.arm)
        if sides == [model.arm]
        else model.mean(arms, weighted.weights[arm == model.arm], arms.at(*sides))
        for model in models
    )
    residuals = arms.y - np.choose(arm, [model.held_out[: len(arm)] for model in models])
    keys = arms.keys + ([] if arms.observed.groups is None else [arms.observed.groups])
    if change := within_correction(arms, keys, residuals, weighted.weights):
        # Each arm's mean is in doubt only at the population's rows that are in the other.
        part = 1.0 if whom == "att" else share
        without -= change.transformed(part * change.value, part)
        under += change.transformed((1 - part) * change.value, 1 - part)
    effect, plain, widest = under - without, arms.mean(TREATED) - arms.mean(CONTROL), np.ptp(measured.bounds)
    common = common_support(propensity, share)
    found = with_advice(weighted.diagnostics, arms, toward_treated, common)
    verdict, reason = weighted.verdict(found)
    facts = {
        name: f"{treatment} = {given.names[k]}: {size_fact(weighted.weights[arm == k])}"
        for name, k in (("Treated", TREATED), ("Control", CONTROL))
    }
    return TreatmentEffect(
        estimate=float(effect.value),
        interval=effect.interval(-widest, widest),
        standard_error=float(effect.standard_error),
        estimand=whom,
        treated_mean=float(under.value),
        control_mean=float(without.value),
        difference=float(plain.value),
        robustness=robustness(effect.value, arms, residuals, weighted.weights),
        verdict=verdict,
        reason=reason,
        treated=given.names[TREATED],
        control=given.names[CONTROL],
        positive=measured.positive,
        weights=tables[0].design.to_listed(weighted.weights),
        overlap=tables[0].design.to_listed(common) > 0,
        balance=weighted.balance,
        revealing=revealing,
        columns=encoding.kinds,
        left_out=encoding.left_out,
        diagnostics=found + leakage_notes(revealing, _IF_LATER),
        _difference_interval=plain.interval(-widest, widest),
        _arm=arm,
        _propensities=propensity,
        _measure=measured.mean_in_words,
        _facts=facts | arms.facts(revealing),
    )


def robustness(effect: float, arms: Arms, residuals: Array, weights: Array) -> float:
    """The least share R of both the outcome's and the treatment's unexplained variance that could make `effect` 0.

    An unmeasured confounder biases it by at most S·R / √(1 − R), where S² = E[residual²] · E[α²], and α is a row's
    ratio over its arm's share of the rows (Chernozhukov et al., 2022; Cinelli and Hazlett, 2020).
    """
    shares, design = weights / np.bincount(arms.arm, weights)[arms.arm], arms.observed.shares
    scale = np.sqrt(design @ residuals**2 * np.sum(shares**2 / design))
    # The root of R² / (1 − R) = (effect / S)², in the form that stays finite as S falls to 0.
    return float(2 * abs(effect) / max(abs(effect) + np.hypot(effect, 2 * scale), TINIEST))


def _read_tables(table: TableLike, target: TableLike | None, groups: Any, columns: Names | None) -> list[Table]:
    """A target that has the columns of the table's groups has those groups too, unless it declares its own."""
    tables = [read_listed(table, "table", takes=PARTS, groups=("groups", groups))]
    if target is not None:
        tables = aligned([tables[0], read_listed(target, "target", takes=PARTS)])
        names = [name for name, role in tables[0].design.roles.items() if role == GROUPS]
        if tables[1].design.groups is None and all(name in tables[1].columns for name in names):
            tables[1] = read_listed(tables[1], "target", takes=PARTS, groups=("groups", names))
    return list(map(observed, with_repeats(tables, keep=columns)))


def _encoding(
    tables: list[Table],
    treatment: Hashable,
    outcome: Outcome,
    columns: Names | None,
    exclude: Names | None,
) -> Encoding:
    """The table alone decides which columns are used: a confounder must not be dropped for the target's sake."""
    # A stratum may be a confounder like any other column.
    own_roles = {name: role for name, role in tables[0].design.roles.items() if role != STRATA}
    table, roles = (
        replace(tables[0], design=replace(tables[0].design, roles=own_roles)),
        {treatment: "treatment", outcome.name: "outcome"},
    )
    response = replace(table, columns={name: table.columns[name] for name in roles})
    own = [name for name in as_names(exclude) if name in table.columns or name not in tables[-1].columns]
    copies = outcome_copies([table], outcome.values, [*roles, *table.design.roles, *as_names(columns), *own])
    reserved = {name: role for name, role in tables[-1].design.roles.items() if role != STRATA} | copies | roles
    found = Encoding.fit([table], columns=columns, exclude=own, reserved=reserved, response=response)
    if lacking := [repr(name) for name in found.kinds if name not in tables[-1].columns]:
        raise InputError(
            f"target lacks {listing(lacking, 5)}, which the effect is adjusted for. Add it there, or list it in "
            "exclude= if it is no confounder of the treatment and the outcome."
        )
    if len(tables) > 1:  # the target may have further levels, or missing values
        found = found.with_features(Encoding.fit(tables, columns=list(found.kinds)).features)
    return found.check_width()
