"""Sums of features under every permutation of two samples' labels, from one pass over the rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ratiokit._core import Array, blocks, in_threads
from ratiokit._core.moments import Moments
from ratiokit._core.samples import WeightedRows, group_sums, merged
from ratiokit._inference.variance import independent_terms
from ratiokit._tables import Design
from .units import Units

_BLOCK_ROWS, _LEAST_BLOCK_ROWS = 4000, 256  # features stay in cache, and products stay efficient
_BLOCK_LABELS = 2**22  # 16 MB of permuted labels in a block
_THREADED_RESAMPLES = 10_000  # a block's sums have a row for each, so past this only one block is held
_NOISE_UNITS = 1000  # give a variance to 5%
_PROBED_ROWS = 15  # their median is no wild value
_EXACT_FEATURES = 110  # so few are whitened with hardly any ridge, and need double precision


@dataclass(frozen=True)
class Sums:
    """One basis' sums over the rows, and its moments in the two true samples.

    `relabelled` has a row for each labelling: the sum over the rows that it calls "a", less its mean over all
    labellings. `counts` is the same for the number of rows, which varies if units differ in size.
    """

    relabelled: Array
    counts: Array
    a: Moments
    b: Moments
    # Where the samples' designs differ, so that units are not exchangeable: rows R for which RᵀR is the covariance
    # of the observed difference under those designs, and the least multiple of the pooled covariance that it can be.
    noise: tuple[Array, float] | None = None

    def __add__(self, other: "Sums") -> "Sums":
        summed = np.add(self.relabelled, other.relabelled, dtype=float)
        return Sums(summed, self.counts + other.counts, self.a + other.a, self.b + other.b)

    @property
    def pooled(self) -> Moments:
        return self.a + self.b

    @property
    def differences(self) -> Array:
        """The mean of "a" less the pooled mean, in a row for each labelling."""
        return (self.relabelled - self.counts * self.pooled.mean) / self.a.weight


def permuted_sums(
    features: Callable[[Array], list[Array]],
    sample: WeightedRows,
    in_a: Array,
    units: Units,
    n_resamples: int,
    rng: np.random.Generator,
) -> list[Sums]:
    """The `Sums` of each of several bases, which `features` gives for a block of rows."""
    rows, block_rows = sample.rows, max(min(_BLOCK_ROWS, _BLOCK_LABELS // n_resamples), _LEAST_BLOCK_ROWS)
    signs = np.where((units.unit >= len(units.in_a)) & ~in_a[units.rows], -1, 1).astype(np.float32)
    signs *= 1 if sample.weights is None else sample.weights[units.rows]
    # Measured from zero, an all but constant feature would sum to rounding error, which is largest for the true labels,
    # as those come in runs. So each is measured from a middling value of its own.
    probed = rows[np.linspace(0, len(rows) - 1, _PROBED_ROWS).astype(int)]
    origins = [np.sort(each, axis=0)[_PROBED_ROWS // 2] for each in features(probed)]

    def of_rows(labels: Array, first_unit: int, at: slice) -> list[Sums]:
        members = units.rows[at]
        bases = [np.subtract(*each, dtype=np.float32) for each in zip(features(rows[members]), origins, strict=True)]
        # One product serves all bases and all labellings. A swap moves a pair's sum by its parts' difference.
        values = np.hstack([np.ones((len(members), 1), np.float32), *bases])
        summed = labels @ group_sums(values, units.unit[at] - first_unit, labels.shape[1], signs[at])
        counts, *pieces = np.split(summed, np.cumsum([1, *(basis.shape[1] for basis in bases[:-1])]), axis=1)
        weights = None if sample.weights is None else sample.weights[members]
        return [
            Sums(piece, counts, *_moments(WeightedRows(each, weights), in_a[members]))
            for piece, each in zip(pieces, bases, strict=True)
        ]

    def of_units(job: tuple[slice, Callable[[], Array]]) -> list[Sums]:
        (first, last), labels = np.searchsorted(units.unit, [job[0].start, job[0].stop]), job[1]()
        runs = (slice(first + at.start, first + at.stop) for at in blocks(last - first, 2 * _BLOCK_ROWS))
        return _total(of_rows(labels, job[0].start, at) for at in runs)

    jobs = units.labellings(max(block_rows * (units.unit[-1] + 1) // len(units.rows), 1), n_resamples, rng)
    return _total(in_threads(of_units, jobs) if n_resamples <= _THREADED_RESAMPLES else map(of_units, jobs))


def _total(parts: Iterable[list[Any]]) -> list[Any]:
    return reduce(lambda total, more: list(map(add, total, more)), parts)


def _moments(features: WeightedRows, in_a: Array) -> tuple[Moments, Moments]:
    kind = float if features.rows.shape[1] <= _EXACT_FEATURES else np.float32
    a, b = (Moments.of(each.rows.astype(kind, copy=False), each.weights) for each in (features[in_a], features[~in_a]))
    return a, b


def designed_sums(
    features: Callable[[Array], list[Array]],
    rows: Array,
    in_a: Array,
    design: Design,
    n_resamples: int,
    rng: np.random.Generator,
) -> tuple[list[Sums], Units]:
    """`permuted_sums` under a stacked design, and the units that were permuted.

    Rows of equal weight are exchangeable, and so are groups where both samples have them. Otherwise the units are
    scaled to the same mean weight, and each basis gets the `noise` by which its observed statistics are studentised.
    """
    groups, weights, sides = design.groups, np.asarray(design.weights), (in_a, ~in_a)
    units = Units.of_rows(in_a, rng) if groups is None else Units.of_groups(in_a, groups)
    counts = [side.sum() if groups is None else len(np.unique(groups[side])) for side in sides]
    if design.counts is None and not np.ptp(weights) and (counts[0] < in_a.sum()) == (counts[1] < (~in_a).sum()):
        return permuted_sums(features, WeightedRows(rows), in_a, units, n_resamples, rng), units
    shares = weights / np.where(in_a, *(weights[side].sum() for side in sides))
    sums = permuted_sums(features, WeightedRows(rows, shares * np.where(in_a, *counts)), in_a, units, n_resamples, rng)
    scale = counts[1] / sum(counts)  # of the difference between the samples, to that of a from their pool
    least = 0.0 if units.n_paired else scale**2 * sum(1 / design[side].effective_size(side.sum()) for side in sides)
    roots = _noise_roots(features, rows, in_a, shares, design)
    return [replace(each, noise=(scale * root, least)) for each, root in zip(sums, roots, strict=True)], units


def _noise_roots(
    features: Callable[[Array], list[Array]], rows: Array, in_a: Array, shares: Array, design: Design
) -> list[Array]:
    """For each basis, each unit's influence on the difference between the samples' weighted means."""
    codes = np.arange(len(rows)) if design.groups is None else design.groups
    count = min(codes.max() + 1, _NOISE_UNITS)
    codes, parts = merged(codes, codes.max() + 1, count), blocks(len(rows), _BLOCK_ROWS)
    signed = np.where(in_a, shares, -shares)
    signed = independent_terms(signed, Design(counts=design.counts)) if design.groups is None else signed
    means = _total(
        [group_sums(each.astype(float), in_a[at] * 1, 2, shares[at]) for each in features(rows[at])] for at in parts
    )

    def of_block(at: slice) -> list[Array]:
        pairs = zip(features(rows[at]), means, strict=True)
        return [group_sums(each - mean[in_a[at] * 1], codes[at], count, signed[at]) for each, mean in pairs]

    return _total(in_threads(of_block, parts))
