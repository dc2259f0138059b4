"""Forward selection of columns, alone and in pairs and triples, by what each adds to those before it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ratiokit._core import Array
from ratiokit._core.bases import products
from ratiokit._core.permutation import chi2_neg_log_p
from ratiokit._core.ranks import orthonormalised
from ratiokit._dependence.marginal import marginal_evidence, tempered_squares
from ratiokit._dependence.variables import Variable

_MAX_TERMS = 40  # each costs a pass over all columns
# How many columns, best first, take part in the search for pairs and for triples.
_PARTNERS = {2: 600, 3: 30}
_LEADS = 4  # features by which a category enters a product
_COPY_CORRELATION = 0.9  # above this, two columns are one
_LEAST_NEW = 0.02  # of a feature's variance, beyond the earlier terms


@dataclass(frozen=True)
class _Term:
    columns: tuple[int, ...]
    directions: Array  # orthonormal, and orthogonal to all earlier terms
    evidence: float


def forward_selection(variables: Sequence[Variable], y: Variable, groups: Array | None) -> tuple[Array, Array]:
    """Each column's evidence (−log p, given the terms before it) and its p-value, corrected for its partners.

    Terms are added while one passes the Bonferroni bound for its search. A column that is already in
    costs nothing to use again, so it is preferred to a copy of itself.
    """
    n, count = len(y.features), len(variables)
    evidence, pvalues, chosen = np.zeros(count), np.ones(count), set[int]()
    if not y.width:
        return evidence, pvalues
    residuals, span = y.nested(12)[0][:, : max(int(np.sum(y.orders <= 2)), 1)].astype(float), np.zeros((n, 0))

    def charge(term: _Term) -> float:
        size, fresh = len(term.columns), len(set(term.columns) - chosen)
        return fresh * np.log(count) + (size - fresh) * np.log(len(chosen) + 1) + size - 1

    for _ in range(min(_MAX_TERMS, n // 10)):
        target = _as_variable(residuals, y)
        alone = marginal_evidence(variables, target, groups, tempered=True)
        terms = [
            _term(columns, raw, span, target, groups, prior)
            for columns, raw, prior in _proposals(variables, target, alone, chosen)
        ]
        best = max(terms, key=lambda term: term.evidence - charge(term), default=None)
        if best is None or best.evidence - charge(best) < 1:
            break
        for column in best.columns:
            evidence[column] += best.evidence
            partners = charge(best) - np.log(count) * (column not in chosen)
            pvalues[column] = min(pvalues[column], np.exp(min(partners - best.evidence, 0)))
        chosen |= set(best.columns)
        span = np.c_[span, best.directions]
        residuals -= best.directions @ (best.directions.T @ residuals) / n
    rest = np.array([at not in chosen for at in range(count)])
    alone = marginal_evidence(variables, _as_variable(residuals, y), groups, tempered=True)
    evidence[rest], pvalues[rest] = alone[rest], np.exp(-alone[rest])
    return evidence, pvalues


def _as_variable(residuals: Array, y: Variable) -> Variable:
    """What is left of the response's level and spread, or of its classes."""
    features, kept = orthonormalised(residuals)
    orders = np.sort(y.orders)[: len(kept)][kept]
    bands = np.unique([orders == 1, orders > 0], axis=0).astype(np.float32)
    bands = bands[bands.any(axis=1)]
    return Variable(features, orders, bands, np.full(len(bands), 1 / max(len(bands), 1)))


def _term(
    columns: tuple[int, ...], raw: Array, span: Array, target: Variable, groups: Array | None, log_prior: float
) -> _Term:
    n = len(raw)
    fresh = raw - span @ (span.T @ raw) / n
    directions = orthonormalised(fresh[:, fresh.var(axis=0) > _LEAST_NEW * raw.var(axis=0)])[0].astype(float)
    if not directions.shape[1]:
        return _Term(columns, directions, 0.0)
    statistics = target.bands @ tempered_squares(directions, target.features, groups).sum(axis=0)
    neg_log_ps = chi2_neg_log_p(statistics, directions.shape[1] * target.bands.sum(axis=1)) + np.log(target.priors)
    return _Term(columns, directions, float(neg_log_ps.max()) + log_prior)


def _proposals(
    variables: Sequence[Variable], target: Variable, alone: Array, chosen: set[int]
) -> Iterator[tuple[tuple[int, ...], Array, float]]:
    """The columns, features and log prior of the terms that score tests find most promising."""
    if not target.width:
        return
    bonus = np.log(len(variables)) * np.array([at in chosen for at in range(len(variables))])
    ranked = [int(at) for at in np.argsort(-(alone + bonus), kind="stable") if variables[at].width]
    for at in ranked[:4]:
        for band, prior in zip(variables[at].bands, variables[at].priors, strict=True):
            yield (at,), variables[at].features[:, band > 0], float(np.log(prior))
    for size, limit in _PARTNERS.items():
        if len(among := ranked[:limit]) >= size:
            leads = [_leads(variables[at]) for at in among]
            for group in _best_products(leads, target, bonus[among], size):
                yield tuple(among[k] for k in group), products(*(leads[k] for k in group)).astype(float), 0.0


def _leads(variable: Variable) -> Array:
    """The features by which a column enters products: its levels, or its score with the tails drawn in."""
    leads = variable.features[:, variable.orders == variable.orders.min()][:, :_LEADS]
    return orthonormalised(np.tanh(leads))[0] if variable.orders.max() > 1 else leads


def _best_products(leads: list[Array], target: Variable, bonus: Array, size: int) -> list[tuple[int, ...]]:
    stacked, widths = np.hstack(leads), np.array([lead.shape[1] for lead in leads])
    starts, n = np.r_[0, np.cumsum(widths)[:-1]], len(stacked)

    def moments(features: Array, weights: Array) -> Array:
        weighted = features.T * weights
        return weighted @ features if size == 2 else np.array([(weighted * each) @ features for each in features.T])

    responses = target.features[:, target.bands[0] > 0]
    statistics = sum(moments(stacked, each) ** 2 for each in responses.T) / (
        moments(stacked**2, np.ones(n, np.float32)) + 1
    )
    grids = np.meshgrid(*[np.arange(len(leads))] * size, indexing="ij", sparse=True)
    for axis in range(size):
        statistics = np.add.reduceat(statistics, starts, axis=axis)
    net = chi2_neg_log_p(statistics, responses.shape[1] * math.prod(widths[at] for at in grids)) + sum(
        bonus[at] for at in grids
    )
    # A column times its copy is only its square, which must not bring the copy in.
    apart = np.triu(np.abs(stacked[:, starts].T @ stacked[:, starts]) < _COPY_CORRELATION * n, 1)
    for earlier, later in combinations(grids, 2):
        net = np.where(apart[earlier, later], net, -np.inf)
    best = [at for at in np.argsort(-net, axis=None)[:3] if np.isfinite(net.flat[at])]
    return [tuple(map(int, np.unravel_index(at, net.shape))) for at in best]
