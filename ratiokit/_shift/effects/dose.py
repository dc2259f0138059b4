"""What each dose of a treatment would do to an outcome."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import (
    TINIEST,
    Array,
    Diagnostic,
    InputError,
    Seed,
    Verdict,
    check_limit,
    generator,
    threads,
    verdict_of,
)
from ratiokit._core.checks import as_numbers
from ratiokit._core.scaling import canonical_order, standardized
from ratiokit._display import (
    Axes,
    Chart,
    Result,
    Section,
    View,
    design_facts,
    diagnosed,
    listing,
    number,
    plots,
    result,
)
from ratiokit._display.progress import stages
from ratiokit._inference.balance import Measure, balance_section, by_column
from ratiokit._inference.leakage import revealing_columns
from ratiokit._inference.overlap import POOR_OVERLAP, check_size
from ratiokit._ratios.methods import Components, Method
from ratiokit._shift.weights import WeightOptions
from ratiokit._tables import Encoding, Names, Outcome, Table, TableLike, is_name, stacked_design
from ratiokit._tables.levels import folded, with_effects
from ratiokit._tables.outcome import complete
from .adjusted import adjusted_view, leakage_notes, no_confounding, size_fact
from .arms import UNEXPLAINED
from .assignment import MAX_ARMS
from .dose_curve import dose_curve, dose_weights, expected_dose
from .study import confounders, read_study

_LEAST_VALUES, _LEAST_ROWS = 6, 30  # of a dose, and of the table, for a spline on five knots
_N_DOSES, _MAX_DOSES = 21, 1000  # by default, and at most
_CENTRAL = 0.025, 0.975  # quantiles of the dose, beyond which a spline has too few rows
_POSSIBLE = 0.002, 0.998  # quantiles of the dose's residual, within which a row could have had a dose
_SUPPORTED = 0.85  # of the rows, that must have been able to get a dose
_GRID = 101  # doses, among which the supported ones are sought
_SUMMARY_ROWS = 5  # of the curve, and of the balance table
_CORRELATION = Measure("correlation", "correlation with the dose", "Each column's correlation with the dose")
_IF_LATER = "If it was measured after the dose was given, exclude it."


@result
class DoseResponse(Result):
    """The result of `dose_response`.

    Attributes
    ----------
    doses, estimate, standard_error, low, high : array
        For each dose, the population's mean outcome had every row got it, with a 95% interval. For yes and no, it is
        a share. The band holds at each dose by itself, and cannot cover a confounder that the columns lack.
    supported : (float, float) or None
        The doses that the data can speak for: those that at least 85% of the rows could have got, given their columns.
    verdict : {"usable", "fragile", "no overlap"}
        It is fragile if one of `doses` lies outside `supported`, and "no overlap" if no dose is supported.
    reason : str
    positive
        Of two answers, the one whose share is the outcome. None for numbers.
    weights : array
        One for each row, with mean 1. Under them the dose is independent of the columns.
    balance : DataFrame
        For each ``column`` and ``category`` ("" for a number): its correlation with the dose without the weights
        (``gap_before``), and with them (``gap_after``).
    revealing : dict
        The columns that all but reveal the dose or the outcome, and which of them.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    diagnostics : list of Diagnostic
    """

    doses: Array
    estimate: Array
    standard_error: Array
    low: Array
    high: Array
    supported: tuple[float, float] | None
    verdict: Verdict
    reason: str
    positive: Any
    weights: Array
    balance: pd.DataFrame
    revealing: dict[Hashable, str]
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    _unadjusted: Array
    _names: tuple[str, str]  # of the dose, and of the outcome's mean
    _facts: dict[str, str]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the curve and its band beside the unadjusted one. Doses that the data cannot speak for are shaded."""
        ax, order = plots.axes(ax), np.argsort(self.doses)
        doses, marker = self.doses[order], "o" * (len(order) < _N_DOSES)
        ax.fill_between(doses, self.low[order], self.high[order], color=plots.BLUE, alpha=0.2, linewidth=0)
        ax.plot(
            doses, self.estimate[order], color=plots.BLUE, marker=marker, label="had all got the dose, with 95% band"
        )
        ax.plot(doses, self._unadjusted[order], "--", color=plots.ORANGE, marker=marker, label="unadjusted")
        low, high = self.supported or (doses[-1], doses[-1])
        for start, end in ((doses[0], low), (high, doses[-1])):
            if start < end:
                ax.axvspan(start, end, color=plots.GREY, alpha=0.15, linewidth=0)
        ax.set(xlabel=plots.literal(self._names[0], 50), ylabel=plots.literal(self._names[1]))
        plots.legend_above(ax)
        return ax

    def _table(self) -> pd.DataFrame:
        figures = {name: getattr(self, name) for name in ("estimate", "low", "high", "standard_error")}
        return pd.DataFrame({"dose": self.doses, **figures, "unadjusted": self._unadjusted})

    def _view(self) -> View:
        (first, last), (dose, measure) = (np.argmin(self.doses), np.argmax(self.doses)), self._names
        headline = (
            f"{number(self.estimate[first])} at a dose of {number(self.doses[first])}, and "
            f"{number(self.estimate[last])} at {number(self.doses[last])}"
        )
        explanation = f"This is {measure} had every row got each value of {dose}. {no_confounding('dose')}"
        table = self._table().rename(columns={"standard_error": "standard error"})
        brief = table.iloc[np.unique(np.linspace(0, len(table) - 1, _SUMMARY_ROWS).astype(int))]
        sections = [Section("The curve", "With 95% intervals.", table, [Chart(self.plot)], brief=brief)]
        if self.columns:
            sections.append(balance_section(self.balance, self.columns, (), _CORRELATION, n_rows=_SUMMARY_ROWS))
        facts = {"Verdict": f"{self.verdict}. {self.reason}", **self._facts}
        view = View("Dose response", headline, explanation, facts=facts, sections=sections)
        return adjusted_view(view, self.verdict, self.diagnostics, self.revealing, self.columns, self.left_out)


@diagnosed
def dose_response(
    table: TableLike,
    dose: Hashable,
    outcome: Hashable,
    *,
    at: Any = None,
    groups: Any = None,
    positive: Any = None,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> DoseResponse:
    """Estimate an outcome's mean had every row got each dose of a treatment that was not given at random.

    The weights estimate p(dose) p(columns) / p(dose, columns). They correct an outcome model's mean prediction at each
    dose (Kennedy, Ma, McHugh and Small, 2017), and the curve is a natural cubic spline on five knots. It is right if
    either the model or the weights are, provided that the columns include every confounder of the dose and the outcome.

    Parameters
    ----------
    table : table, array or Sample
        With at least 30 rows. Its other columns are adjusted for, encoded as by `TableEncoder`.
    dose : column name
        A column of numbers with at least six values, and none missing. For fewer, use `treatment_effect`.
    outcome : column name
        A column of numbers, or of two answers, with none missing.
    at : number or list of numbers, optional
        The doses to estimate at. By default 21, over those that the data can speak for.
    groups : column name, list of names, or one value for each row, optional
        Short for the `groups` of a `Sample`. They are not adjusted for.
    positive, method, n_components, columns, exclude, random_state, n_jobs, progress
        As for `treatment_effect`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import dose_response
    >>> age, whim, noise = np.random.default_rng(0).normal(size=(3, 1000))
    >>> table = {"age": age, "dose": age / 2 + whim, "y": 2 * age + (age / 2 + whim) + noise / 3}
    >>> found = dose_response(table, "dose", "y", at=[-1, 1])
    >>> round(float(found.estimate[1] - found.estimate[0]), 1)
    2.0
    """
    if is_name(dose) and is_name(outcome) and dose == outcome:
        raise InputError(f"dose and outcome both name {dose!r}.")
    rng = generator(random_state)
    options = WeightOptions(method, n_components, random_state)
    options.estimator()  # refuses a bad one, even if no column needs it
    with threads(n_jobs), stages(progress):
        (rows,) = read_study(table, None, groups, columns)
        amounts, measured = _doses(rows, dose), Outcome.named([rows], outcome, "outcome", positive)
        y, design = np.asarray(measured.values, float), stacked_design([rows])
        encoding = confounders([rows], {dose: "dose"}, measured, columns, exclude)
        (with_folds,) = folded(encoding, [rows])
        encoding = with_effects(encoding, [with_folds], Table.read(np.c_[y, amounts], "y"))
        features = encoding(encoding.conform(with_folds))
        features = standardized(features) if features.size else features
        positions = dict(zip(encoding.kinds, encoding.positions, strict=True))
        answers = {"the dose": (amounts, UNEXPLAINED[1]), "the outcome": (y, UNEXPLAINED[1])}
        revealing = revealing_columns(design.on(features), positions, answers, rng)
        ordered, plain = features[:, canonical_order(features)], np.asarray(design.weights)
        expected = expected_dose(design.on(ordered), amounts, rng)
        supported = _supported(amounts, expected, plain)
        doses = _wanted(at, supported or np.quantile(amounts, _CENTRAL))
        weights = dose_weights(ordered, amounts, expected, design, options, rng).weights if features.size else plain
        curve = dose_curve(ordered, amounts, y, weights, design, doses, rng)
    diagnostics = [
        *_check_support(dose, doses, supported),
        *check_size(rows, replace(design, weights=weights).effective_size(len(y)), "the table"),
    ]
    reason = (
        "" if supported is None else f"The data speak for doses from {number(supported[0])} to {number(supported[1])}."
    )
    verdict, reason = verdict_of(diagnostics, reason)
    low, high = curve.interval(*measured.bounds)
    return DoseResponse(
        doses=doses,
        estimate=np.clip(curve.value, *measured.bounds),
        standard_error=curve.standard_error,
        low=np.array(low),
        high=np.array(high),
        supported=supported,
        verdict=verdict,
        reason=reason,
        positive=measured.positive,
        weights=rows.design.to_listed(weights),
        balance=_balance(encoding, features, amounts, plain, weights),
        revealing=revealing,
        columns=encoding.kinds,
        left_out=encoding.left_out,
        diagnostics=diagnostics + leakage_notes(revealing, _IF_LATER),
        _unadjusted=np.clip(dose_curve(features[:, :0], amounts, y, plain, design, doses, rng).value, *measured.bounds),
        _names=(str(dose), measured.mean_in_words),
        _facts={"Weights": size_fact(weights)} | design_facts({"the table": rows}),
    )


def _doses(table: Table, name: Hashable) -> Array:
    column = complete(table, name, "dose")
    if (count := len(np.unique(column.values))) < _LEAST_VALUES or column.kind != "number":
        what = f"has only {count} value(s)" if column.kind == "number" else "does not hold amounts"
        raise InputError(
            f"dose={name} {what}, so there is no curve to draw. To compare up to {MAX_ARMS} arms, use "
            "treatment_effect, or the command effect."
        )
    if len(table) < _LEAST_ROWS:
        raise InputError(f"table has {len(table)} row(s), and at least {_LEAST_ROWS} are needed.")
    return column.values.astype(float)


def _wanted(at: Any, ends: Any) -> Array:
    if at is None:
        return np.linspace(ends[0], ends[1], _N_DOSES)
    doses = np.atleast_1d(as_numbers("at", at))
    if doses.ndim != 1 or not len(doses) or not np.isfinite(doses).all():
        raise InputError("at must be a dose, or a list of doses.")
    check_limit("at has", len(doses), "doses", _MAX_DOSES, "The curve is smooth, so a few dozen will do.")
    return doses


def _supported(dose: Array, expected: Array, weights: Array) -> tuple[float, float] | None:
    """A row could have got a dose if that is as near its expected dose as other rows' doses are to theirs."""
    grid = np.unique(np.quantile(dose, np.linspace(*_CENTRAL, _GRID), method="nearest"))
    low, high = np.quantile(dose - expected, _POSSIBLE)
    order = np.argsort(expected)
    below = np.r_[0, np.cumsum(weights[order])] / weights.sum()
    shares = below[expected[order].searchsorted(grid - low, "right")] - below[expected[order].searchsorted(grid - high)]
    kept = grid[shares >= _SUPPORTED]
    return (float(kept[0]), float(kept[-1])) if len(kept) > 1 else None


def _check_support(name: Hashable, doses: Array, supported: tuple[float, float] | None) -> list[Diagnostic]:
    if supported is None:
        text = (
            "The columns all but decide the dose: there is none that most rows could have got, so the curve is "
            "an extrapolation."
        )
        return [Diagnostic(POOR_OVERLAP, "severe", name, text)]
    outside = doses[(doses < supported[0]) | (doses > supported[1])]
    text = (
        f"The data speak only for doses from {number(supported[0])} to {number(supported[1])}. Few rows of "
        f"some kinds got {listing(list(map(number, outside)), 4)}, so the curve there leans on the outcome model."
    )
    return [Diagnostic(POOR_OVERLAP, "warning", name, text)] * bool(len(outside))


def _balance(encoding: Encoding, features: Array, dose: Array, *weightings: Array) -> pd.DataFrame:
    def correlations(weights: Array) -> Array:
        shares = weights / weights.sum()
        x, a = features - shares @ features, dose - shares @ dose
        return shares * a @ x / np.maximum(np.sqrt(shares @ x**2 * (shares @ a**2)), TINIEST)

    labels = pd.DataFrame(encoding.labels, columns=["column", "category"], dtype=object)
    before, after = map(correlations, weightings)
    found = by_column(labels.assign(gap_before=before, gap_after=after))
    return found.sort_values("gap_before", key=abs, ascending=False, kind="stable", ignore_index=True)
