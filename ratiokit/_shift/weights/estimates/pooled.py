"""Small areas' means by multilevel regression with post-stratification (Gelman and Little, 1997).

A Bayesian linear model is fitted to the source, and averaged over each area's rows of the target. Each block of its
terms has a prior variance of its own, which the marginal likelihood sets (MacKay, 1992).
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
from scipy.linalg import block_diag

from ratiokit._core import TINY, Array, blocks
from ratiokit._core.bases import Basis, pairs
from ratiokit._core.ranks import Ranker, rank_basis
from ratiokit._core.samples import demeaned, design_effects, effective_size, group_codes, group_sums
from ratiokit._core.scaling import Scaler, standardized, two_valued
from ratiokit._inference import Estimate
from ratiokit._tables import Column, Encoding, Table
from ratiokit._tables.column import stacked_column
from ratiokit._tables.screening import common_kind
from .results import TargetMean
from .statistics import cells_of, holds_shares, signs_of
from .survey import cell_sums

_ROWS = 200_000  # of each table; the model has under two thousand terms
_BLOCK_ROWS = 10_000  # whose terms are held at once
_WAVES, _MAX_CURVED, _MAX_PAIRS = 4, 50, 300  # functions of a number's rank, numbers that get those, and products
_STEPS = 25  # of MacKay's updates, after which the means hardly move
# One imagined term of each block has this share of the outcome's variance, which keeps a variance off 0.
_PRIOR_SHARE = 0.005
_MODEL = (
    "Each group borrows strength from the others and from the target's columns, so these rest on a model: "
    "multilevel regression with post-stratification."
)


def pooled_mean(
    source: Table, target: Table, encoding: Encoding, values: Column, names: Sequence[Hashable], direct: TargetMean
) -> TargetMean:
    """For every group of either table. One that the target lacks gets no figure."""
    rng = np.random.default_rng(0)
    at = source.draw(_ROWS, rng)
    source = source[at]
    target = target[target.draw(_ROWS, rng)]
    values = replace(values, values=np.asarray(values.values[at]))
    both = Table({}, len(source) + len(target), "both")
    cells, outcomes = cells_of(
        both, values, {name: stacked_column(common_kind(name, [source, target])) for name in names}
    )
    own, other = np.split(cells.group, [len(source)])
    encoding = encoding.with_features([features for features in encoding.features if features.name not in names])
    rows, people = (encoding(encoding.conform(table)) for table in (source, target))
    basis, sizes = _terms(rows, encoding)
    weights, n_areas = target.row_weights, cells.n_groups
    parts = blocks(len(people), _BLOCK_ROWS)
    mass = np.bincount(other, weights, n_areas)
    means = (
        sum(group_sums(basis(people[each]), other[each], n_areas, weights[each]) for each in parts)
        / np.maximum(mass, TINY)[:, None]
    )
    # The areas' own means of the columns, and their sizes, tell of what the columns miss.
    context = standardized(np.c_[means[:, : sizes[0]], np.log(mass + mass[mass > 0].min())]) * (mass > 0)[:, None]
    area_terms = np.c_[context, np.eye(n_areas)]
    # An area's mean is that of so many people, who have their own noise.
    counts = np.ones(len(other)) if target.design.counts is None else target.design.counts
    observed = np.maximum(mass**2 / np.maximum(np.bincount(other, weights**2 / counts, n_areas), TINY), 1)

    answered = np.flatnonzero(~values.missing)
    answers = (
        values.values[answered, None] == np.arange(len(values.levels))
        if values.kind == "category"
        else values.values[answered, None]
    )
    shares = source.row_weights[answered] / source.row_weights[answered].sum()
    groups = group_codes([source.design[answered].groups], [len(answered)])
    size = effective_size(shares) / (
        1 if groups is None else design_effects(demeaned(1.0 * answers, [own[answered]], shares), shares, groups).mean()
    )

    def moments(part: slice) -> Array:
        used = answered[part]
        terms = np.c_[np.ones(len(used)), basis(rows[used]), area_terms[own[used]], answers[part] - shares @ answers]
        return size * terms.T * shares[part] @ terms

    gram = reduce(add, map(moments, blocks(len(answered), _BLOCK_ROWS)))
    block = np.repeat(np.arange(6), [1, *sizes, context.shape[1], n_areas])
    wanted, n_terms = np.c_[np.ones(n_areas), means, area_terms], len(block)
    fits = [
        _posterior(gram[:n_terms, :n_terms], gram[:n_terms, k], gram[k, k], size, block, observed)
        for k in range(n_terms, len(gram))
    ]
    estimate = np.column_stack([wanted @ theta for theta, _ in fits]) + shares @ answers
    limits = (0.0, 1.0) if holds_shares(values) else signs_of(values)
    estimate = np.clip(estimate, *limits)
    estimate /= estimate.sum(axis=1, keepdims=True) if values.kind == "category" else 1
    estimate[mass == 0] = np.nan
    # The cells run through the answers within each area.
    order = np.arange(estimate.size).reshape(len(fits), -1).T.ravel()
    root = block_diag(*(np.linalg.qr((wanted @ each).T, mode="r") for _, each in fits))[:, order]
    found = Estimate(estimate.ravel(), np.zeros((1, estimate.size)), allowances={"posterior": root})
    summed, weight, n_rows = cell_sums(source, source.design.weights, outcomes, len(cells), values.values, own)
    further = {"unweighted": summed / np.where(weight > 0, weight, np.nan), "rows": n_rows.astype(int)}
    return TargetMean._of(
        cells.keys,
        f"{direct._title}, pooled",
        found.value,
        found.standard_error + 0 * found.value,
        [found.interval(*limits)],
        further,
        {"Model": _MODEL} | direct._facts,
        heterogeneity_pvalue=direct.heterogeneity_pvalue,
        _estimates=[found],
    )


def _terms(rows: Array, encoding: Encoding) -> tuple[Basis, list[int]]:
    """A function that gives the main effects, the numbers' curves and the products of two columns; and their counts."""
    is_number, scaler = ~two_valued(rows), Scaler.fit(rows)
    # Indicators share one scale, since a level's rarity says nothing of the size of its effect.
    scaler = replace(scaler, scale=np.where(is_number, scaler.scale, 0.5))
    curved = np.flatnonzero(is_number)[:_MAX_CURVED]
    ranker = Ranker.fit(rows[:, curved])
    owner = np.repeat(np.arange(len(encoding.positions)), list(map(len, encoding.positions)))
    first, second = pairs(np.arange(rows.shape[1]))
    spreads = scaler(rows).std(axis=0)
    priority = (owner[first] != owner[second]) * spreads[first] * spreads[second]
    kept = np.argsort(-priority, kind="stable")[: min(int(np.count_nonzero(priority)), _MAX_PAIRS)]

    def basis(own: Array) -> Array:
        main = scaler(own)
        waves = rank_basis(ranker(own[:, curved]), _WAVES).reshape(len(own), -1) if len(curved) else main[:, :0]
        return np.c_[main, waves, main[:, first[kept]] * main[:, second[kept]]]

    return basis, [rows.shape[1], _WAVES * len(curved), len(kept)]


def _posterior(
    gram: Array, cross: Array, squares: float, size: float, block: Array, observed: Array
) -> tuple[Array, Array]:
    """The coefficients' mean, and a root of their covariance. The intercept's block is first, and the areas' last."""
    noise = total = max(squares / size, TINY)
    counts = np.bincount(block)
    variances = total / len(counts) / np.maximum(counts, 1)
    for _ in range(_STEPS):
        prior = variances[block]
        prior[0] = total
        prior[-len(observed) :] += noise / observed
        root = np.linalg.inv(np.linalg.cholesky(gram / noise + np.diag(1 / prior))).T
        theta = root @ (cross / noise @ root)
        determined = 1 - np.sum(root**2, axis=1) / prior  # each term's share that the data decide
        own = variances[block] / prior  # of an area's effect, the part that is not its people's noise
        variances = (
            np.bincount(block, (own * theta) ** 2)
            + _PRIOR_SHARE * total / np.where(np.arange(len(counts)) == block[-1], 1, np.maximum(counts, 1))
        ) / (np.bincount(block, own * determined) + 1)
        noise = max(
            (squares - 2 * cross @ theta + theta @ gram @ theta) / max(size - determined.sum(), 1), TINY * total
        )
    return theta, root
