"""Weights that give each arm a population's covariates, and whether the arms have the rows for that."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ratiokit._core import Array, Diagnostic, Verdict, verdict_of
from ratiokit._core.scaling import two_valued
from ratiokit._display import number
from ratiokit._inference.balance import balance_table, by_column, named, spelled, titled
from ratiokit._inference.overlap import POOR_OVERLAP, common_support
from ratiokit._inference.quantities import Quantities
from ratiokit._ratios.auto import AutoRatio
from ratiokit._ratios.base.held_out import Reciprocal
from ratiokit._shift.weights import ImportanceWeights, WeightOptions, fit_weights
from ratiokit._tables import MIN_ROWS, MISSING, Column, Design, Table
from ratiokit._tables.features import SUMMARIES
from .arms import TREATED, Arms

_LEAST_EVENTS = 10  # rows that differ from an arm's commonest outcome; with fewer, their variance is a guess
_REST = "the rest of the table"
_MEANS = "treated", "control", "treated_weighted", "control_weighted"
_CENTRAL = 0.05, 0.95  # quantiles that describe a column's range


@dataclass(frozen=True)
class Reweighted:
    """`weights` has one for each row of the arms, with mean 1 in each. `fits` are by arm, and the sides it went to."""

    weights: Array
    balance: pd.DataFrame
    diagnostics: list[Diagnostic]
    fits: dict[tuple[int, tuple[int, ...]], ImportanceWeights]
    options: WeightOptions

    @classmethod
    def of(cls, arms: Arms, sides: list[int], options: WeightOptions) -> Self:
        """Toward the population that `sides` make up together.

        An arm already stands for its own part of it. A ratio is thus only ever fitted between separate rows.
        """
        fits, weights = dict[tuple[int, tuple[int, ...]], ImportanceWeights](), np.empty(len(arms.y))
        for arm in range(arms.n_arms):
            own, rest = arms.weights[arms.at(arm)], tuple(side for side in sides if side != arm and side in arms.side)
            weights[arms.at(arm)] = own / own.mean()
            if arms.rows.shape[1] and len(others := arms.at(*rest)) >= MIN_ROWS:
                fits[arm, rest] = fitted(arms, arm, rest, _reusing(fits.get((rest[0], (arm,))), rest, options))
                share = (arm in sides) * own.sum() / (own.sum() + arms.weights[others].sum())
                weights[arms.at(arm)] = share * own / own.mean() + (1 - share) * fits[arm, rest].weights
        # Of each kind of diagnostic, that of the worst fit.
        ranked = sorted(fits.values(), key=lambda fit: (fit.verdict != "no overlap", fit.effective_size))
        found: dict[str, Diagnostic] = {}
        for diagnostic in (each for fit in ranked for each in fit.diagnostics):
            found.setdefault(diagnostic.code, replace(diagnostic, column=getattr(diagnostic.column, "column", None)))
        return cls(weights, _balance(arms, weights, sides), [*found.values(), *_check_events(arms)], fits, options)

    def verdict(self, diagnostics: list[Diagnostic]) -> tuple[Verdict, str]:
        if self.balance.empty:
            return verdict_of(
                diagnostics, "There is no column to adjust for, so this holds only for a randomised trial."
            )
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


def _reusing(opposite: ImportanceWeights | None, rest: tuple[int, ...], options: WeightOptions) -> WeightOptions:
    """Between two arms, the default ratio one way is the reciprocal of that the other way."""
    if opposite is None or len(rest) > 1 or not isinstance(stack := opposite.estimator, AutoRatio):
        return options
    sizes = len(stack._held_out.denominator), len(stack._held_out.numerator)
    is_whole = sizes == (len(opposite._source), len(opposite._targets.table or ()))
    return options._replace(method=Reciprocal(stack, stack._held_out)) if is_whole else options


def fitted(arms: Arms, arm: int, sides: tuple[int, ...], options: WeightOptions) -> ImportanceWeights:
    def table(at: Array) -> Table:
        design = arms.design[at]
        weights = design.weights if np.ptp(np.asarray(design.weights)) or design.counts is not None else None
        return _as_table(arms, at, Design(weights, design.counts, design.groups))

    names, own = dict(zip([*range(arms.n_arms), arms.target], arms.tables, strict=False)), table(arms.at(arm))
    other = names.get(sides[0], _REST) if len(sides) == 1 else _REST
    return fit_weights(
        own, table(arms.at(*sides)), options._replace(columns=list(own.columns)), names=(other, names[arm])
    )


@dataclass(frozen=True)
class Overlap:
    """Each row of the table has a probability of each arm, and is `common` if none is rare.

    `toward_treated` is the fit from the control arm to the others.
    """

    propensities: Array
    common: Array
    toward_treated: ImportanceWeights | None

    @classmethod
    def of(cls, arms: Arms, weighted: Reweighted) -> Self:
        """By Bayes' rule from the ratio of the other arms' density to an arm's. Of two arms, one fit tells both."""
        at, every = np.flatnonzero(arms.side < arms.target), range(arms.n_arms)
        shares = np.bincount(arms.arm, arms.weights[: len(arms.y)]) / arms.weights[: len(arms.y)].sum()
        odds, fits = np.tile(shares / (1 - shares), (len(at), 1)), []
        for arm in every[: 1 if arms.n_arms == 2 else None] if arms.rows.shape[1] else ():
            rest = tuple(each for each in every if each != arm)
            fits.append(fit := weighted.fits.get((arm, rest)) or fitted(arms, arm, rest, weighted.options))
            odds[:, arm] /= fit._fit.rule(_as_table(arms, at, Design(np.full(len(at), fit._source.row_weights.mean()))))
        found = odds / (1 + odds)
        found = np.c_[found[:, 0], 1 - found[:, 0]] if arms.n_arms == 2 else found / found.sum(axis=1, keepdims=True)
        return cls(found, common_support(found, shares), next(iter(fits), None))


def with_advice(diagnostics: list[Diagnostic], arms: Arms, overlap: Overlap) -> list[Diagnostic]:
    """Where the arms overlap poorly, the first diagnostic of that also says for whom an effect can still be had."""
    thin = [at for at, each in enumerate(diagnostics) if each.code in (POOR_OVERLAP, "few_effective_rows", "imbalance")]
    common, toward_treated = overlap.common, overlap.toward_treated
    if not thin or toward_treated is None or (common.all() and (toward_treated.diagnostics or arms.n_arms > 2)):
        return diagnostics
    sizes, kept = np.bincount(arms.arm), np.bincount(arms.arm, common[: len(arms.y)]).astype(int)
    if arms.n_arms == 2 and not toward_treated.diagnostics:
        advice = "An effect can still be had for the table's treated rows: ask for the estimand att."
    elif kept.min() < MIN_ROWS:
        advice = "No part of the table has enough rows of every arm."
    else:
        names = list(arms.tables)
        losses = [
            f"{sizes[k] - kept[k]:,} of the {sizes[k]:,} rows of {names[k]}"
            for k in np.argsort(kept / sizes)
            if kept[k] < sizes[k]
        ]
        lost = " and ".join(filter(None, [", ".join(losses[:-1]), *losses[-1:]]))
        advice = (
            f"An effect can still be had for the {common.sum():,} rows that are marked in overlap"
            f"{_trait(arms, common)}. That leaves out {lost}, so it is an effect on other people, and may differ "
            "even in sign."
        )
    return [
        replace(diagnostic, message=f"{diagnostic.message} {advice}") if at == thin[0] else diagnostic
        for at, diagnostic in enumerate(diagnostics)
    ]


def _balance(arms: Arms, weights: Array, sides: list[int]) -> pd.DataFrame:
    """A row for each feature and treated arm, largest difference first. A mean is over the rows that have a value."""
    quantities, tables, at = Quantities.of(arms.encoding), list(arms.tables.values()), arms.at(*sides)
    if not quantities.labels:
        return pd.DataFrame(columns=["column", "category", "population", *_MEANS, "gap_before", "gap_after"])
    control, *others = (quantities.means(tables[arm], weights[arms.at(arm)]) for arm in range(arms.n_arms))
    population = np.ma.filled(np.ma.average(_known_features(arms)[at], 0, arms.weights[at]), np.nan)
    parts = []
    for arm, treated in enumerate(others, TREATED):
        shown = dict(zip(_MEANS, (treated.before, control.before, treated.after, control.after), strict=True))
        found = by_column(balance_table(quantities.labels, treated, control, population=population, **shown))
        parts.append(found.assign(arm=arm) if len(others) > 1 else found)
    return pd.concat(parts).sort_values("gap_before", key=abs, ascending=False, kind="stable", ignore_index=True)


def _known_features(arms: Arms) -> np.ma.MaskedArray:
    """The features, without the numbers that stand in for missing values."""
    labels, is_missing = arms.encoding.labels, np.zeros(arms.features.shape, bool)
    for at in arms.encoding.positions:
        if labels[at[0]][1] == "" and labels[at[-1]][1] == MISSING:
            is_missing[:, at[0]] = arms.features[:, at[-1]] != 0
    return np.ma.masked_array(arms.features, is_missing)


def _check_events(arms: Arms) -> list[Diagnostic]:
    for side, name in zip(range(arms.n_arms), arms.tables, strict=False):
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
