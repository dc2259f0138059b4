"""Weights that give each arm a population's mix, and whether the arms have the rows for that."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ratiokit._core import Array, Diagnostic, Verdict, verdict_of
from ratiokit._core.samples import effective_size
from ratiokit._core.scaling import two_valued
from ratiokit._display import number
from ratiokit._inference.balance import balance_table, by_column, named, spelled, titled
from ratiokit._inference.overlap import POOR_OVERLAP
from ratiokit._inference.quantities import Quantities
from ratiokit._shift.weights import ImportanceWeights, fit_weights
from ratiokit._tables import MIN_ROWS, MISSING, Column, Design, Table
from ratiokit._tables.features import SUMMARIES
from .arms import CONTROL, TREATED, Arms

_LEAST_EVENTS = 10  # rows that differ from an arm's commonest outcome; with fewer, their variance is a guess
_CENTRAL = 0.05, 0.95  # quantiles that describe a column's range


@dataclass(frozen=True)
class Reweighted:
    """`weights` has one for each row of the arms, with mean 1 in each. `fits` are by arm, and the side it went to."""

    weights: Array
    balance: pd.DataFrame
    diagnostics: list[Diagnostic]
    fits: dict[tuple[int, int], ImportanceWeights]

    @classmethod
    def of(cls, arms: Arms, sides: list[int], options: Mapping[str, Any]) -> Self:
        """Toward the population that `sides` make up together. `options` go to `fit_weights`.

        An arm already stands for its own part of it. A ratio is thus only ever fitted between separate rows.
        """
        fits = {(arm, to): fitted(arms, arm, to, options) for arm in (CONTROL, TREATED) for to in sides if to != arm}
        totals, weights = np.bincount(arms.side, arms.weights), np.empty(len(arms.y))
        for arm in (CONTROL, TREATED):
            own = arms.weights[arms.at(arm)]
            parts = (totals[to] * (own / own.mean() if to == arm else fits[arm, to].weights) for to in sides)
            weights[arms.at(arm)] = sum(parts) / totals[sides].sum()
        # Of each kind of diagnostic, that of the worst fit.
        ranked = sorted(fits.values(), key=lambda fit: (fit.verdict != "no overlap", fit.effective_size))
        found: dict[str, Diagnostic] = {}
        for each in (each for fit in ranked for each in fit.diagnostics):
            found.setdefault(each.code, replace(each, column=getattr(each.column, "column", None)))
        return cls(weights, _balance(arms, weights, sides), [*found.values(), *_check_events(arms)], fits)

    def verdict(self, diagnostics: list[Diagnostic]) -> tuple[Verdict, str]:
        before, after = self.balance[["gap_before", "gap_after"]].abs().max()
        return verdict_of(
            diagnostics, f"Weighting takes the largest difference from {before:.2f} to {after:.2f} standard deviations."
        )


class _Feature(NamedTuple):
    """The name of a feature as a column of its own, which messages spell as the user's column and level."""

    column: Hashable
    category: str
    position: int

    def __repr__(self) -> str:
        return named((self.column, self.category))


def _as_table(arms: Arms, at: Array, design: Design) -> Table:
    """The features are final, so a missing value is an answer."""
    labels = arms.encoding.labels
    columns: dict[Hashable, Column] = {
        _Feature(labels[k][0], labels[k][1], k): Column.read(each)
        for k, each in zip(arms.order.tolist(), arms.rows[at].T, strict=True)
    }
    return Table(columns, len(at), "table", design=design)


def fitted(arms: Arms, source: int, target: int, options: Mapping[str, Any]) -> ImportanceWeights:
    names, tables = list(arms.tables), list(arms.tables.values())
    own, other = (
        _as_table(arms, arms.at(side), replace(tables[side].design[:], roles={}, folds=None))
        for side in (source, target)
    )
    return fit_weights(own, other, columns=list(own.columns), names=(names[target], names[source]), **options)


def propensities(arms: Arms, toward_treated: ImportanceWeights) -> tuple[Array, float]:
    """Each row's probability of treatment, by Bayes' rule from treated density / control density; and their mean."""
    share, typical = (
        np.average(arms.arm, weights=arms.weights[: len(arms.y)]),
        toward_treated._source.row_weights.mean(),
    )
    rows = _as_table(arms, np.arange(len(arms.y)), Design(np.full(len(arms.y), typical)))
    odds = toward_treated._fit.rule(rows) * share / (1 - share)
    return odds / (1 + odds), float(share)


def with_advice(
    diagnostics: list[Diagnostic], arms: Arms, toward_treated: ImportanceWeights, common: Array
) -> list[Diagnostic]:
    """Where the arms overlap poorly, the first diagnostic of that also says for whom an effect can still be had."""
    thin = [at for at, each in enumerate(diagnostics) if each.code in (POOR_OVERLAP, "few_effective_rows", "imbalance")]
    if not thin or (common.all() and toward_treated.diagnostics):
        return diagnostics
    if not toward_treated.diagnostics:
        advice = "An effect can still be had for the table's treated rows: ask for the estimand att."
    elif np.bincount(arms.arm[common], minlength=2).min() < MIN_ROWS:
        advice = "No part of the table has enough rows of both arms."
    else:
        advice = (
            f"An effect can still be had for the {common.sum():,} rows that are marked in "
            f"overlap{_trait(arms, common)}."
        )
    return [
        replace(each, message=f"{each.message} {advice}") if at == thin[0] else each
        for at, each in enumerate(diagnostics)
    ]


def size_fact(weights: Array) -> str:
    return f"{len(weights):,} rows" + f", with an effective sample size of {effective_size(weights):,.0f}" * bool(
        np.ptp(weights)
    )


def _balance(arms: Arms, weights: Array, sides: list[int]) -> pd.DataFrame:
    """A row for each feature, largest difference first. A number's mean is that of the rows that have it."""
    quantities, tables = Quantities.of(arms.encoding), list(arms.tables.values())
    treated, control = (quantities.means(tables[arm], weights[arms.at(arm)]) for arm in (TREATED, CONTROL))
    at = arms.at(*sides)
    shown = {
        "population": np.ma.filled(np.ma.average(_known_features(arms)[at], 0, arms.weights[at]), np.nan),
        "treated": treated.before,
        "control": control.before,
        "treated_weighted": treated.after,
        "control_weighted": control.after,
    }
    found = by_column(balance_table(quantities.labels, treated, control, **shown))
    return found.sort_values("gap_before", key=abs, ascending=False, kind="stable", ignore_index=True)


def _known_features(arms: Arms) -> np.ma.MaskedArray:
    """The features, without the numbers that stand in for missing values."""
    labels, is_missing = arms.encoding.labels, np.zeros(arms.features.shape, bool)
    for at in arms.encoding.positions:
        if labels[at[0]][1] == "" and labels[at[-1]][1] == MISSING:
            is_missing[:, at[0]] = arms.features[:, at[-1]] != 0
    return np.ma.masked_array(arms.features, is_missing)


def _check_events(arms: Arms) -> list[Diagnostic]:
    for side, name in zip((CONTROL, TREATED), arms.tables, strict=False):
        counts = np.unique(arms.y[arms.at(side)], return_counts=True)[1]
        if (events := counts.sum() - counts.max()) < _LEAST_EVENTS:
            text = (
                f"All {f'but {events} ' * bool(events)}rows of {name} have one and the same outcome, so the "
                "interval is rough."
            )
            return [Diagnostic("few_events", "warning", arms.outcome.name, text)]
    return []


def _trait(arms: Arms, common: Array) -> str:
    """A clause on the feature whose share, or whose range in these rows, best tells them from the others."""
    rows = arms.features[: len(common)]
    low, high = np.quantile(rows[common], _CENTRAL, axis=0)
    marks = np.where(two_valued(rows), rows == rows.max(axis=0), (rows < low) | (rows > high))
    at = np.argmax(np.abs(marks[common].mean(axis=0) - marks[~common].mean(axis=0)))
    (column, category), known = arms.encoding.labels[at], ~np.ma.getmaskarray(_known_features(arms))[: len(common), at]
    values, kind = rows[:, at], arms.encoding.kinds[column]
    own, others = values[common & known], values[~common & known]
    if category in SUMMARIES or not (len(own) and len(others)):
        return f", which differ from the rest in {column}"
    if category or np.isin(values[known], (0, 1)).all():
        trait = titled(column, category or ("True" if kind == "flag" else "1"))
        return f", of which {own.mean():.0%} have {trait}, against {others.mean():.0%} of the rest"
    ends = dict.fromkeys(number(spelled(each, kind, category)) for each in np.quantile(own, _CENTRAL))
    return f", where {column} is mostly {' to '.join(ends)}"
