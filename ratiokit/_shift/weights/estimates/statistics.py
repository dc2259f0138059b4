"""Means, shares, ratios, totals and quantiles within groups. `surveys` are under the final and any full weights."""

from collections.abc import Hashable, Mapping

import numpy as np

from ratiokit._core import TINY, Array
from ratiokit._display import heterogeneity_facts, number
from ratiokit._inference import Estimate
from ratiokit._inference.quantities import quotient
from ratiokit._tables import Column, Table
from .cells import Cells
from .results import TargetMean, TargetQuantile, TargetTotal
from .survey import Figures, Outcomes, Survey, cell_sums

# The effective sample size that a group needs in the test of heterogeneity, or its variance may be near 0 by chance.
_LEAST_ROWS = 5


def mean_of(
    surveys: list[Survey],
    plain: Array | None,
    values: Column,
    per: Column | None,
    by: Mapping[Hashable, Column],
    title: str,
) -> TargetMean:
    """`plain` are the weights of the unweighted figure."""
    cells, outcomes = cells_of(source := surveys[0].source, values, by)
    per_row = [values.values, cells.group]
    if per is not None:
        outcomes, per_row = cells.ratios(), [*per_row, per.values]
    figures = [survey.means(outcomes, len(cells), *per_row) for survey in surveys]
    is_share = per is None and holds_shares(values)
    limits = signs_of(values) if per is None or signs_of(per)[0] == 0 else (-np.inf, np.inf)
    intervals = [each.proportion_interval(size) if is_share else each.interval(*limits) for each, size, _ in figures]
    summed, mass, rows = cell_sums(source, plain, outcomes, len(cells), *per_row)
    further = {
        "design_effect": figures[0].design_effect,
        "unweighted": summed / np.where(mass != 0, mass, np.nan),
        "rows": rows.astype(int),
    }
    pvalue, estimate = _heterogeneity(figures[0], cells, is_share), figures[0].estimate
    return TargetMean._of(
        cells.keys,
        title,
        estimate.value,
        estimate.standard_error,
        intervals,
        further,
        heterogeneity_facts(pvalue),
        heterogeneity_pvalue=pvalue,
        _estimates=[each.estimate for each in figures],
    )


def total_of(
    surveys: list[Survey], population: Estimate, values: Column, by: Mapping[Hashable, Column], title: str
) -> TargetTotal:
    """The `population`'s own error counts only as far as the weights' sum is fixed, and so does not show it."""
    cells, outcomes = cells_of(source := surveys[0].source, values, by)
    figures = [survey.totals(outcomes, len(cells), values.values, cells.group) for survey in surveys]
    estimates = [
        estimate.transformed(population.value * estimate.value, population.value).allowing(
            population=estimate.value * population.standard_error
        )
        for estimate, _, _ in figures
    ]
    rows = cell_sums(source, None, outcomes, len(cells), values.values, cells.group)[2]
    further = {"design_effect": figures[0].design_effect, "rows": rows.astype(int)}
    pvalue = _heterogeneity(figures[0], cells, False)
    intervals = [estimate.interval(*signs_of(values)) for estimate in estimates]
    return TargetTotal._of(
        cells.keys,
        title,
        estimates[0].value,
        estimates[0].standard_error,
        intervals,
        further,
        {"Population": number(float(population.value))} | heterogeneity_facts(pvalue),
        heterogeneity_pvalue=pvalue,
        _estimates=estimates,
    )


def quantile_of(
    surveys: list[Survey], plain: Array | None, values: Column, q: Array, by: Mapping[Hashable, Column], title: str
) -> TargetQuantile:
    """Woodruff's interval: that of the share of rows up to the estimate, mapped back through the distribution."""
    cells = Cells.of(surveys[0].source, by, {"q": q.tolist()} if q.ndim else {})
    numbers, group = np.asarray(values.values, dtype=float), np.asarray(cells.group)
    members = [np.flatnonzero((group == k) & ~np.isnan(numbers)) for k in range(cells.n_groups)]
    members, levels = [at[np.argsort(numbers[at])] for at in members], np.tile(q, cells.n_groups)

    def quantiles(weights: Array, shares: Array) -> Array:
        weights, by_group = np.asarray(weights), np.split(shares, cells.n_groups)
        return np.concatenate(
            [_inverse_cdf(numbers[at], weights[at], each) for at, each in zip(members, by_group, strict=True)]
        )

    def interval(survey: Survey) -> tuple[Array, Array, Array, Array]:
        limits = quantiles(survey.shares, levels).reshape(cells.n_groups, -1)
        outcomes = cells.outcomes(lambda column, own: column <= limits[own])
        share, size, design_effect = survey.means(outcomes, len(cells), values.values, cells.group)
        low, high = (quantiles(survey.shares, each) for each in share.proportion_interval(size, levels))
        return low, high, share.implied_error(low, high), design_effect

    found, estimate = list(map(interval, surveys)), quantiles(surveys[0].shares, levels)
    further = {
        "design_effect": found[0][3],
        "unweighted": quantiles(np.ones(len(numbers)) if plain is None else plain, levels),
        "rows": np.repeat(list(map(len, members)), q.size),
    }
    return TargetQuantile._of(cells.keys, title, estimate, found[0][2], [each[:2] for each in found], further)


def cells_of(table: Table, values: Column, by: Mapping[Hashable, Column]) -> tuple[Cells, Outcomes]:
    """For numbers, or for each answer of a text."""
    is_text, answers = values.kind == "category", np.arange(len(values.levels))
    cells = Cells.of(table, by, {"answer": list(values.levels)} if is_text else {})
    return cells, cells.outcomes(lambda column, _: column == answers if is_text else column, is_text=is_text)


def holds_shares(values: Column) -> bool:
    return values.kind == "category" or bool((np.isin(values.values, [0, 1]) | values.missing).all())


def signs_of(values: Column) -> tuple[float, float]:
    """The limits of a mean or a total, which keeps the sign that all its values have."""
    low, high = (0.0 if not (side * values.values < 0).any() else -side * np.inf for side in (1, -1))
    return (0.0, np.inf) if values.kind == "category" else (low, high)


def _heterogeneity(figures: Figures, cells: Cells, is_share: bool) -> float | None:
    estimate, width = figures.estimate, len(cells) // cells.n_groups
    groups = np.flatnonzero(
        ((figures.effective_size >= _LEAST_ROWS - TINY) & (estimate.max_freedom > 0)).reshape(-1, width).all(axis=1)
    )
    if len(groups) < 2:
        return None
    if is_share:  # a share near 0 or 1 shows less variance than it would have if all groups were alike
        shares, sizes = (np.nan_to_num(each).reshape(-1, width) for each in (estimate.value, figures.effective_size))
        overall = np.sum(shares * sizes, axis=0) / sizes.sum(axis=0)
        lacking = quotient(np.maximum(overall * (1 - overall) - shares * (1 - shares), 0), sizes)
        estimate = estimate.allowing(under_the_hypothesis=np.diag(np.sqrt(lacking.ravel())))
    each = np.eye(cells.n_groups)[groups]
    answers = np.eye(width)[is_share and width > 1 :]  # the shares of all answers add up to 1
    return estimate.contrasted(np.kron(each[1:] - each[0], answers)).joint_pvalue


def _inverse_cdf(ordered: Array, weights: Array, shares: Array) -> Array:
    """The least of some sorted values that has each share of the weight at or below it."""
    if not weights.any():
        return shares * np.nan
    ordered, mass = ordered[weights > 0], np.cumsum(weights[weights > 0]) / weights.sum()
    return np.where(np.isnan(shares), np.nan, ordered[np.searchsorted(mass[:-1], shares - TINY)])
