"""The families of least-squares statistics that the two-sample test combines.

Each member is dᵀ(C + λI)⁻¹d, for the difference d between the samples' means of some features and the pooled
covariance C. That is the uLSIF estimate of a relative Pearson divergence. C does not change when labels are
permuted, and no basis here looks at them, so all permutations together cost one matrix product.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from .._core.kernels import GaussianKernel, median_distance
from .._core.moments import Moments
from .._core.permutation import combine, relabellings, surprise
from .._core.ranks import normal_score, orthonormaliser, rank_basis
from .._core.samples import distinct_rows, draw
from .._core.scaling import Ranker, Scaler
from .._core.threads import blocks, in_threads
from .._core.types import Array

_BLOCK_ROWS = 4000
_BUNDLES = 1000  # of the smaller sample, at least
_RANK_FEATURES = 6
_CENTERS = 150
_PAIRED = 12
_AXES = 3

# Differences of means (1 + n_resamples, p) and the covariance in; the members and their weights out.
Members = Callable[[Array, Array], tuple[Array, Array]]


@dataclass(frozen=True)
class Rows:
    """A block of encoded rows in the forms that the bases use."""

    scaled: Array
    ranks: Array
    scores: Array


@dataclass(frozen=True)
class Family:
    features: Callable[[Rows], Array]
    members: Members
    weight: float


@dataclass(frozen=True)
class Evidence:
    """A family's combined −log p under each labelling, and the effect size that its features show."""

    surprise: Array
    effect: float


class Design:
    """Bases for a pooled table, learnt from a sample of its rows without their labels."""

    def __init__(self, rows: Array, rng: np.random.Generator) -> None:
        self._sample, self._rng = rows[draw(len(rows), 4000, rng)], rng
        self._scaler, self._ranker = Scaler.fit(self._sample), Ranker.fit(self._sample)
        self._two_valued = ((rows == rows.min(axis=0)) | (rows == rows.max(axis=0))).all(axis=0)

    def prepare(self, rows: Array) -> Rows:
        scaled, ranks = np.clip(self._scaler(rows), -6, 6), self._ranker(rows)
        return Rows(scaled, ranks, np.where(self._two_valued, scaled, normal_score(ranks)).astype(np.float32))

    def column(self, at: Array, weight: float) -> Family:
        """One column, whose encoded features stand at `at`: a number and its gaps, or a category's levels."""
        if self._two_valued[at[0]]:
            return Family(lambda rows: rows.scaled[:, at], _levels, weight)
        return Family(
            lambda rows: np.c_[rank_basis(rows.ranks[:, at[0]], _RANK_FEATURES), rows.scaled[:, at[1:]]],
            _nested,
            weight,
        )

    def joint(self) -> list[Family]:
        """Families over all columns at once. Their weights add up to about 2."""
        sample = self.prepare(self._sample)
        centers = self._rng.permutation(sample.scaled[distinct_rows(sample.scaled)[0]])[:_CENTERS]
        typical = median_distance(centers)
        # The distance to a centre's eighth neighbour follows clusters that the median overlooks.
        near = (
            np.median(np.sort(cdist(centers[:50], centers), axis=1)[:, min(8, len(centers) - 1)]) / 2
            or typical
        )
        families = [
            Family(partial(_kernel, GaussianKernel(centers[:count], width)), members, 0.15)
            for width, count, members in [
                (typical / 2, 60, _ridged),
                (near, None, _local),
                (near / 2, None, _ridged),
            ]
        ]
        if sample.scores.shape[1] == 1:
            return families
        paired = np.argsort(self._two_valued, kind="stable")[:_PAIRED]
        left, right = paired[np.array(np.triu_indices(len(paired)))]
        axes = np.linalg.svd(sample.scores[:1000] - sample.scores.mean(axis=0), full_matrices=False)[2][
            :_AXES
        ]
        summaries = Ranker.fit(_summaries(axes, sample))

        def summary(k: int, rows: Rows) -> Array:
            return rank_basis(
                summaries.select(np.array([k]))(_summaries(axes, rows)[:, [k]])[:, 0], _RANK_FEATURES
            )

        return [
            *families,
            Family(lambda rows: rows.scores, _ridged, 0.9),
            Family(lambda rows: rows.scores[:, left] * rows.scores[:, right], _ridged, 0.15),
            *(Family(partial(summary, k), _nested, [0.4, 0.3, 0.1, 0.05][k]) for k in range(1 + len(axes))),
        ]


def _kernel(kernel: GaussianKernel, rows: Rows) -> Array:
    return kernel(rows.scaled)


def _summaries(axes: Array, rows: Rows) -> Array:
    """A row's distance from the middle, and its place along the leading principal axes."""
    return np.c_[(rows.scores**2).sum(axis=1), rows.scores @ axes.T]


def _nested(differences: Array, covariance: Array) -> tuple[Array, Array]:
    """A shift, a change of spread, ever finer changes of shape, and a change in the share of gaps."""
    terms = (differences @ orthonormaliser(covariance)) ** 2
    gaps = differences[:, _RANK_FEATURES:] ** 2
    members = np.c_[terms[:, :2], terms.cumsum(axis=1)[:, [1, 3, -1]], gaps]
    return members, np.r_[4, 2, 1, 0.6, 0.4, np.full(gaps.shape[1], 2)]


def _levels(differences: Array, covariance: Array) -> tuple[Array, Array]:
    """Pearson's χ² over all levels, and each level by itself."""
    whole = ((differences @ orthonormaliser(covariance)) ** 2).sum(axis=1)
    return np.c_[whole, differences**2], np.r_[2 * len(covariance), np.ones(len(covariance))]


def _ridged(differences: Array, covariance: Array) -> tuple[Array, Array]:
    """From a light penalty, as in Hotelling's test, to a heavy one, as in the maximum mean discrepancy."""
    values, vectors = np.linalg.eigh(covariance)
    penalties = max(values.mean(), 1e-12) * np.array([0.05, 1, 30])
    return (differences @ vectors) ** 2 @ (1 / (np.maximum(values, 0)[:, None] + penalties)), np.ones(3)


def _local(differences: Array, covariance: Array) -> tuple[Array, Array]:
    """As `_ridged`, and each kernel by itself, for a difference in one small place."""
    members, weights = _ridged(differences, covariance)
    return np.c_[members, differences**2], np.r_[weights, np.full(len(covariance), 3 / len(covariance))]


def single(values: Array, first: Array, n_resamples: int, rng: np.random.Generator) -> Array:
    """The difference of the samples' means of one feature, under each labelling."""
    parts = blocks(len(values), _BLOCK_ROWS)
    deals = relabellings(first, parts, n_resamples, rng)
    sums = sum(deal() @ (values[at] - values.mean()) for at, deal in zip(parts, deals, strict=True))
    return sums * (1 / first.sum() + 1 / (~first).sum())


def weigh(
    families: list[Family],
    design: Design,
    rows: Array,
    first: Array,
    n_resamples: int,
    rng: np.random.Generator,
) -> list[Evidence]:
    """Each family's evidence that the rows in the mask `first` differ from the others, in one pass.

    Large samples are permuted in random bundles of equally many rows, which are as exchangeable as the rows
    are. The few rows that fill no bundle are left out.
    """
    size = max(min(first.sum(), (~first).sum()) // _BUNDLES, 1)
    sides = [np.flatnonzero(mask) for mask in (first, ~first)]
    sides = sides if size == 1 else [rng.permutation(side)[: len(side) - len(side) % size] for side in sides]
    bundles = np.concatenate(sides).reshape(-1, size)
    first, parts = (
        first[bundles[:, 0]],
        blocks(len(bundles), max(max(min(_BLOCK_ROWS, 2**22 // n_resamples), 256) // size, 1)),
    )

    def block(job: tuple[slice, Callable[[], Array]]) -> list[tuple[Array, Moments, Moments]]:
        prepared, own = design.prepare(rows[bundles[job[0]].ravel()]), np.repeat(first[job[0]], size)
        features = [family.features(prepared).astype(np.float32, copy=False) for family in families]
        bundled = np.hstack(features).reshape(len(own) // size, size, -1).sum(axis=1)
        sums = np.split(
            job[1]().astype(np.float32) @ bundled,
            np.cumsum([each.shape[1] for each in features])[:-1],
            axis=1,
        )
        # Small families are summed in double precision, since they are whitened with hardly any ridge.
        exact = [each.astype(float) if each.shape[1] <= 110 else each for each in features]
        return [
            (part, Moments.of(each[own]), Moments.of(each[~own]))
            for part, each in zip(sums, exact, strict=True)
        ]

    # A block's sums have a row for each permutation, so with very many of those only one block is held.
    each_block = in_threads if n_resamples <= 10_000 else map
    found = each_block(block, zip(parts, relabellings(first, parts, n_resamples, rng), strict=True))
    totals = [(sums.astype(float), a, b) for sums, a, b in next(found)]
    for more in found:
        totals = [
            (np.add(s, t, out=s), a + c, b + d) for (s, a, b), (t, c, d) in zip(totals, more, strict=True)
        ]

    def evidence(job: tuple[Family, tuple[Array, Moments, Moments]]) -> Evidence:
        family, (sums, a, b) = job
        pooled = a + b
        members, weights = family.members(sums / a.weight - pooled.mean, pooled.covariance)
        return Evidence(combine(surprise(members), weights), _effect(a, b))

    return list(in_threads(evidence, zip(families, totals, strict=True)))


def _effect(a: Moments, b: Moments) -> float:
    """√(2 PE), for the relative Pearson divergence at β = ½, less what noise would give it.

    This is the correlation between a row's sample and the best guess at it from the features, were the
    samples equally large. Noise is its null mean and two null standard deviations.
    """
    covariance, difference = (a.with_weight(1) + b.with_weight(1)).covariance, a.mean - b.mean
    penalty = 1e-3 * np.diag(covariance).mean() + 1e-9
    noise = a.covariance / a.weight + b.covariance / b.weight
    solved = np.linalg.solve(covariance + penalty * np.eye(len(difference)), np.c_[difference, noise])
    chance = np.trace(solved[:, 1:]) + 2 * np.sqrt(2 * abs(np.vdot(solved[:, 1:], solved[:, 1:].T)))
    return float(np.sqrt(np.clip((difference @ solved[:, 0] - chance) / 4, 0, 1)))
