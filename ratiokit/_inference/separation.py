"""Whether a weighted source can still be told from its target, though each column's mean is matched."""

from collections.abc import Sequence

import numpy as np

from ratiokit._core import Array, Diagnostic
from ratiokit._core.folds import assign_folds, in_row_order
from ratiokit._core.ranks import mid_ranks, normal_scores
from ratiokit._core.samples import WeightedRows, draw, group_codes
from ratiokit._core.scaling import standardized, two_valued
from ratiokit._ratios.base.held_out import MIN_EVIDENCE, HeldOut
from ratiokit._tables import Design
from .balance import Label, named, pooled_spread
from .estimate import Estimate
from .overlap import LEAST_ROWS

_ROWS = 6000  # of each table, which show a difference that matters
_FOLDS = 5  # each classifier learns from most rows
_MAX_FEATURES, _MAX_CURVED = 150, 30  # that are multiplied; and the most numbers whose squares are among them
_BOUND = 3.0  # standard deviations, so that a rare level's few rows do not carry a product
_APART = 0.25  # standard deviations of the classifier's score: the usual limit of a difference of means
_LEAST_Z = 4.5  # the folds' scores are correlated, which widens z by up to √2


def check_separation(
    target: WeightedRows,
    source: WeightedRows,
    held_out: HeldOut,
    labels: Sequence[Label],
    names: Sequence[str],
    rng: np.random.Generator,
) -> list[Diagnostic]:
    """By two scores: a classifier on products of features, and the rank of the held-out ratio itself.

    The first sees a link that the ratio missed, and the second a ratio that has the right order and the wrong size.
    """
    if min(target.effective_units, source.effective_units) < LEAST_ROWS:
        return []
    at = [draw(len(sample), _ROWS, rng, sample.weights) for sample in (target, source)]
    target, source, ratios = target[at[0]], source[at[1]], (held_out.numerator[at[0]], held_out.denominator[at[1]])
    shares, in_target = np.r_[target.shares, source.shares], np.arange(len(target) + len(source)) < len(target)
    design = Design(weights=shares, groups=group_codes([target.groups, source.groups], [len(target), len(source)]))
    rows = np.vstack([target.rows, source.rows])
    folds = assign_folds(len(shares), _FOLDS, rng, in_target, design.groups)
    by_products, pair = _product_score(rows[:, :_MAX_FEATURES], np.where(in_target, shares, -shares), folds)
    ratio = np.concatenate(ratios, dtype=np.float32)  # or rounding would break its ties
    scores = np.c_[by_products, (mid_ranks(ratio) - 0.5) * (held_out.evidence >= MIN_EVIDENCE)]
    sides = [np.flatnonzero(each) for each in (in_target, ~in_target)]
    first, second = (Estimate.mean(scores[at], design, at) for at in sides)
    variances = [shares[at] @ (scores[at] - mean.value) ** 2 for at, mean in zip(sides, (first, second), strict=True)]
    difference = first - second
    apart = difference.value / pooled_spread(difference.value, *variances)
    apart *= difference.value > _LEAST_Z * difference.standard_error
    if apart.max() < _APART:
        return []
    a, b = (labels[at] for at in pair)
    where = (
        f", above all by the shape of {named(a)}" if a == b else f", above all by how {named(a)} goes with {named(b)}"
    )
    message = (
        f"After weighting, {names[1]} can still be told from {names[0]}{where * bool(apart[0] >= _APART)}. "
        f"A score that combines the columns is {apart.max():.2f} standard deviations apart, so estimates may be biased."
    )
    return [Diagnostic("imbalance", "warning", a[0] if apart[0] >= _APART else None, message)]


def _product_score(rows: Array, contrast: Array, folds: list[Array]) -> tuple[Array, Array]:
    """xᵀDx, for the shrunk differences D of second moments in the other folds; and the two features of the largest."""
    scores, curved = standardized(normal_scores(rows), _BOUND), np.flatnonzero(~two_valued(rows))[:_MAX_CURVED]
    features = np.c_[scores, standardized(scores[:, curved] ** 2, _BOUND)].astype(np.float32)
    terms = features * contrast.astype(np.float32)[:, None]
    # For each fold, the weighted sums of the products, and those sums' variances.
    moments = np.array([[terms[at].T @ features[at], terms[at].T ** 2 @ features[at] ** 2] for at in folds])
    others = (_shrunk(*(moments.sum(axis=0) - moment)) for moment in moments)
    score = in_row_order(
        folds, (np.sum(features[at] @ each * features[at], axis=1) for at, each in zip(folds, others, strict=True))
    )
    largest = np.unravel_index(np.abs(_shrunk(*moments.sum(axis=0))).argmax(), moments.shape[2:])
    return score, np.r_[np.arange(rows.shape[1]), curved][list(largest)]


def _shrunk(differences: Array, variances: Array) -> Array:
    """Each difference times the share of its square that is not noise."""
    return differences * np.maximum(1 - variances / np.maximum(differences**2, np.finfo(np.float32).tiny), 0)
