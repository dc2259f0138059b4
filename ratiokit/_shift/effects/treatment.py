"""What a treatment did to an outcome."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np

from ratiokit._core import TINIEST, Array, InputError, Seed, check_choice, generator, threads
from ratiokit._display import (
    counted,
    diagnosed,
)
from ratiokit._display.progress import stages
from ratiokit._ratios.methods import Components, Method
from ratiokit._shift.weights import WeightOptions
from ratiokit._tables import (
    Names,
    TableLike,
    as_names,
    is_name,
)
from .adjusted import leakage_notes, size_fact
from .arms import CONTROL, TREATED, Arms
from .assignment import Assignment
from .contrasts import SCALES, Contrasts, Scale, check_scale
from .outcome_model import OutcomeModel
from .reweighting import Overlap, Reweighted, with_advice
from .study import confounders, read_study
from .subgroups import Subgroups
from .treatment_result import TreatmentEffect
from .within import within_correction

_IF_LATER = "If it was measured after the treatment, exclude it."


@diagnosed
def treatment_effect(
    table: TableLike,
    treatment: Hashable,
    outcome: Hashable,
    *,
    estimand: Literal["ate", "att"] = "ate",
    scale: Scale = "difference",
    by: Names | None = None,
    target: TableLike | None = None,
    groups: Any = None,
    treated: Any = None,
    control: Any = None,
    positive: Any = None,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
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
        With at least 10 rows in each arm. Its other columns are adjusted for, encoded as by `TableEncoder`. With
        none, the answer is that of a randomised trial.
    treatment : column name
        A column of two to ten values, with none missing. For an amount, use `dose_response`.
    outcome : column name
        A column of numbers, or of two answers. Where some are missing, the other rows are weighted to stand for those.
    estimand : {"ate", "att"}
        The average effect on all rows, or of two arms on the treated.
    scale : {"difference", "ratio", "odds"}
        How the arms' overall means are compared: their difference, their ratio (the risk ratio), or that of their odds.
    by : name or list of names, optional
        Also estimate the effect within each group of these columns, and test whether it differs.
    target : table, array or Sample, optional
        Rows of another population, whose average effect is wanted. It needs every column that is adjusted for.
    groups : column name, list of names, or one value for each row, optional
        Short for the `groups` of a `Sample`. A target's count too, if it has those columns. Those that hold both arms
        are adjusted for.
    treated, positive : optional
        The treatment's value that counts as treated, and the outcome's answer whose share is wanted. By default it is
        true or 1, the later in a declared order, the label that the other negates ("fraud" beside "not fraud"), the one
        beside a control's name such as "placebo", and last the later in sorted order.
    control : optional
        The arm that the others are compared with. Of three or more, by default the least number, the first in a
        declared order, one with a control's name, and last the largest.
    method, n_components, columns, exclude, random_state, n_jobs, progress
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
    check_choice("scale", scale, SCALES)
    whom: Literal["ate", "att", "target"] = estimand if target is None else "target"
    options = WeightOptions(method, n_components, random_state)
    rng = generator(random_state)
    if reserved := [name for name in as_names(by) if name in (treatment, outcome)]:
        raise InputError(f"by names {reserved[0]!r}, which is the treatment or the outcome.")

    with threads(n_jobs), stages(progress):
        listed, *others = read_study(table, target, groups, [*as_names(columns), *as_names(by)])
        given = Assignment.read(listed, treatment, outcome, treated, control, positive)
        check_scale(scale, given.outcome)
        if whom == "att" and not given.is_pair:
            raise InputError("estimand='att' needs two arms. Give the rows of one arm as target=.")
        tables, n_arms = [listed[given.order], *others], len(given.names)
        encoding = confounders(tables, {treatment: "treatment"}, given.outcome, columns, exclude, as_names(by))
        side = np.r_[given.side, np.full(sum(map(len, others)), 2 * n_arms)]
        arms = Arms.of(tables, encoding, side, given.outcome, given.titles, n_arms)
        sides = {"ate": list(range(arms.target)), "att": [TREATED, n_arms + TREATED], "target": [arms.target]}[whom]
        revealing = arms.revealing(("the treatment", "the outcome"), rng)
        weighted = Reweighted.of(arms, sides, options)
        overlap = Overlap.of(arms, weighted)
        contrasts, residuals = _contrasts(arms, sides, weighted.weights, scale, whom == "att", rng)
        within = Subgroups.of(contrasts, tables, as_names(by)) if as_names(by) else None

    def by_arm(values: Sequence[Any]) -> Any:
        none = (np.nan, np.nan) if isinstance(values[0], tuple) else np.nan
        return (
            values[0]
            if given.is_pair
            else dict(zip(given.names[1:], values, strict=True)) | dict.fromkeys(given.small, none)
        )

    treated_arms = range(1, n_arms)
    means = [contrasts.means(arm) for arm in treated_arms]
    effects = [contrasts.figures(contrasts.linked(*each)) for each in means]
    plain = [(arms.mean(CONTROL), arms.mean(arm)) for arm in treated_arms]
    diagnostics = with_advice(weighted.diagnostics, arms, overlap)
    verdict, reason = weighted.verdict(diagnostics)
    diagnostics += [
        *given.check_sizes(treatment),
        *(within.diagnostics if within else ()),
        *leakage_notes(revealing, _IF_LATER),
    ]
    estimate, interval, standard_error = map(by_arm, zip(*effects, strict=True))
    balance = weighted.balance
    return TreatmentEffect(
        estimate=estimate,
        interval=interval,
        standard_error=standard_error,
        scale=scale,
        estimand=whom,
        treated_mean=by_arm([float(under.value) for _, under in means]),
        control_mean=float(means[0][0].value),
        difference=by_arm([float(under.value - without.value) for without, under in plain]),
        robustness=by_arm(
            [
                robustness(under.value - without.value, arms, arm, residuals, weighted.weights)
                for arm, (without, under) in enumerate(means, 1)
            ]
        ),
        verdict=verdict,
        reason=reason,
        treated=given.names[TREATED] if given.is_pair else [*given.names[1:], *given.small],
        control=given.names[CONTROL],
        positive=given.outcome.positive,
        weights=listed.design.to_listed(given.restored(weighted.weights)),
        overlap=listed.design.to_listed(given.restored(overlap.common)) > 0,
        balance=balance.assign(arm=np.array(given.names, object)[balance.arm]) if "arm" in balance else balance,
        subgroups=within.records(by_arm) if within else {},
        heterogeneity_pvalue=within.pvalue if within else None,
        revealing=revealing,
        columns=encoding.kinds,
        left_out=encoding.left_out,
        diagnostics=diagnostics,
        _treatment=treatment,
        _names=given.names,
        _effects=effects,
        _plain=[contrasts.figures(contrasts.linked(*each)) for each in plain],
        _in_groups=within.rows(given.names[1:]) if within else [],
        _contrasts=contrasts,
        _propensities=overlap.propensities,
        _facts=_arm_facts(treatment, given, [weighted.weights[arms.at(arm)] for arm in range(n_arms)]) | arms.facts(),
    )


def _contrasts(
    arms: Arms, sides: list[int], weights: Array, scale: Scale, is_att: bool, rng: np.random.Generator
) -> tuple[Contrasts, Array]:
    """With the outcome's held-out residuals. Without any column, each arm's mean is its own."""
    every = list(range(arms.n_arms))
    models = OutcomeModel.fit(arms.for_outcomes(), every, rng) if arms.rows.shape[1] else []
    fitted = [model.held_out[: len(arms.y)] for model in models] or [arms.mean(arm).value for arm in every]
    residuals, corrections = arms.y - np.choose(arms.arm, fitted), {}
    keys = arms.keys + ([] if arms.observed.groups is None else [arms.observed.groups])
    # Of two arms, each one's mean is counterfactual only at the population's rows that are in the other.
    part = 0.0 if arms.n_arms > 2 else 1.0 if is_att else float(arms.observed.shares @ arms.arm)
    for arm in every[1:]:
        if change := within_correction(arms, keys, residuals, weights, arm):
            corrections[arm] = (
                change.transformed((1 - part) * change.value, 1 - part),
                change.transformed(part * change.value, part),
            )
    return Contrasts(arms, sides, weights, dict(enumerate(models)), corrections, scale), residuals


def _arm_facts(treatment: Hashable, given: Assignment, weights: list[Array]) -> dict[str, str]:
    sizes = [f"{treatment} = {name}: {size_fact(own)}" for name, own in zip(given.names, weights, strict=True)]
    facts = {"Treated": "; ".join(sizes[1:]), "Control": sizes[CONTROL]}
    if given.n_missing:
        facts["No outcome"] = (
            f"{counted(given.n_missing, 'row')}. The others are weighted to stand for them, which holds if the columns "
            "and the arm explain who lacks one."
        )
    return facts


def robustness(effect: float, arms: Arms, arm: int, residuals: Array, weights: Array) -> float:
    """The least share R of both the outcome's and the treatment's unexplained variance that could make `effect` 0.

    An unmeasured confounder biases it by at most S·R / √(1 − R), where S² = E[residual²] · E[α²], and α is a row's
    ratio over its arm's share of the rows (Chernozhukov et al., 2022; Cinelli and Hazlett, 2020).
    """
    at = arms.at(CONTROL, arm)
    shares, design = (weights / np.bincount(arms.arm, weights)[arms.arm])[at], arms.observed[at].shares
    scale = np.sqrt(design @ residuals[at] ** 2 * np.sum(shares**2 / design))
    # The root of R² / (1 − R) = (effect / S)², in the form that stays finite as S falls to 0.
    return float(2 * abs(effect) / max(abs(effect) + np.hypot(effect, 2 * scale), TINIEST))
