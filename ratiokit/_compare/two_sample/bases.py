"""The bases on which two samples are compared. They are learnt from the pooled rows, without their labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from ratiokit._core import TINY, Array
from ratiokit._core.bases import Basis, Chain, projected, telling_pairs
from ratiokit._core.kernels import GaussianKernel, median_distance
from ratiokit._core.permutation import MAX_RESAMPLES
from ratiokit._core.ranks import NormalScores, Ranker, rank_basis
from ratiokit._core.samples import draw, first_distinct
from ratiokit._core.scaling import Scaler, two_valued
from .statistics import RANK_FEATURES, Statistics, by_level, local, nested, ridged

_SAMPLE_ROWS, _AXIS_ROWS = 4000, 1000  # enough for ranks and centres; and for the leading axes
_CLIP_BOUND = 6.0  # standard deviations; a wilder row would have a kernel to itself
_CENTERS, _WIDE_CENTERS = 150, 60  # wide kernels overlap, so fewer span as much
_NEIGHBOUR, _PROBED_CENTERS = 8, 50  # the distance to this neighbour follows clusters that the median overlooks
_PAIRS = 300  # all those of 25 columns; each costs a sixth of a column
_MAX_SUMS, _JOINT_FEATURES = 100_000_000, 700  # about 2 GB in all; roughly the kernels and the products
_NUMBER_FEATURES = 3  # its value, its level effect and its mark of missing values
_AXES = 3  # principal ones; later axes are seldom more telling than the columns


@dataclass(frozen=True)
class Rows:
    """A block of encoded rows in the forms that the bases use."""

    scaled: Array
    ranks: Array
    scores: Array


@dataclass(frozen=True)
class Comparison:
    """A basis, and the statistics that are taken on it."""

    features: Callable[[Rows], Array]
    statistics: Statistics


class PooledBases:
    """A `Comparison` for each column, whose encoded features stand at `positions`, and then those of all at once.

    Three families have equal `weights` in the whole test: the single columns, all means together, and the rest.
    """

    def __init__(self, rows: Array, positions: list[Array], rng: np.random.Generator) -> None:
        # In random order, since the first rows are all of one table, and what is fitted to them would tell it apart.
        sample, self._two_valued = rows[rng.permutation(draw(len(rows), _SAMPLE_ROWS, rng))], two_valued(rows)
        self._scaler = Scaler.fit(sample, bound=_CLIP_BOUND)
        self._scorer = NormalScores(Ranker.fit(sample), self._two_valued)
        prepared = self._prepare(sample)
        families = [[self._column(at) for at in positions], _kernels(prepared, rng)]
        if rows.shape[1] > 1:
            families[1] += [_products(prepared), *_summaries(prepared)]
            families.append([Comparison(lambda rows: rows.scores, ridged)])
        self.comparisons = [comparison for family in families for comparison in family]
        self.weights = np.array([1 / len(family) for family in families for _ in family])

    def __call__(self, rows: Array) -> list[Array]:
        prepared = self._prepare(rows)
        return [comparison.features(prepared) for comparison in self.comparisons]

    def _prepare(self, rows: Array) -> Rows:
        scaled, ranks = self._scaler(rows), self._scorer.ranker(rows)
        return Rows(scaled, ranks, self._scorer(scaled, ranks).astype(np.float32))

    def _column(self, at: Array) -> Comparison:
        """A text's LSA components, a category's levels, or a number with its level effect and missing values."""
        is_number = not self._two_valued[at[0]] and len(at) <= _NUMBER_FEATURES
        if not (is_number or self._two_valued[at].all()):
            return Comparison(lambda rows: rows.scores[:, at], local)
        if self._two_valued[at[0]]:
            return Comparison(lambda rows: rows.scaled[:, at], by_level)
        return Comparison(
            lambda rows: np.c_[rank_basis(rows.ranks[:, at[0]], RANK_FEATURES), rows.scaled[:, at[1:]]], nested
        )


def _products(sample: Rows) -> Comparison:
    centred = sample.scores - sample.scores.mean(axis=0)
    left, right = telling_pairs(centred / (centred.std(axis=0) + TINY), _PAIRS)
    return Comparison(lambda rows: rows.scores[:, left] * rows.scores[:, right], local)


def _kernels(sample: Rows, rng: np.random.Generator) -> list[Comparison]:
    centers = rng.permutation(first_distinct(sample.scaled))[:_CENTERS]
    typical, distances = median_distance(centers), np.sort(cdist(centers[:_PROBED_CENTERS], centers), axis=1)
    near = np.median(distances[:, min(_NEIGHBOUR, len(centers) - 1)]) / 2 or typical

    def comparison(kernel: GaussianKernel, statistics: Statistics) -> Comparison:
        return Comparison(lambda rows: kernel(rows.scaled), statistics)

    return [
        comparison(GaussianKernel(centers[:_WIDE_CENTERS], typical / 2), ridged),
        comparison(GaussianKernel(centers, near), local),
        comparison(GaussianKernel(centers, near / 2), ridged),
    ]


def _summaries(sample: Rows) -> list[Comparison]:
    """A row's distance from the middle, and its place along the leading principal axes, each as a column."""
    axes = np.linalg.svd(sample.scores[:_AXIS_ROWS] - sample.scores.mean(axis=0), full_matrices=False)[2]

    def comparison(summary: Basis) -> Comparison:
        ranks = Chain(summary, Ranker.fit(summary(sample.scores)), np.ravel)
        return Comparison(lambda rows: rank_basis(ranks(rows.scores), RANK_FEATURES), nested)

    distance: Basis = Chain(np.square, partial(np.sum, axis=1, keepdims=True))
    return [comparison(each) for each in (distance, *(projected(axis[:, None]) for axis in axes[:_AXES]))]


def most_resamples(n_features: int) -> int:
    """Each permutation keeps a sum for each feature of each basis."""
    return min(_MAX_SUMS // ((RANK_FEATURES + 1) * n_features + _JOINT_FEATURES), MAX_RESAMPLES)
