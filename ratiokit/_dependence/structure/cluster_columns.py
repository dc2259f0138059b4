"""Which columns carry clusters, and the spaces in which their rows are compared.

A category leaves a gap between its levels whether or not it means anything, and a method that follows gaps would
split there. So a column counts only if it shows some structure, and categories only by what they share with others.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import bdtr, entr

from ratiokit._core import Array
from ratiokit._core.permutation import combine
from ratiokit._core.ranks import mid_ranks
from ratiokit._core.scaling import CLIP_BOUND, Scaler, standardized
from ratiokit._core.spectrum import Spectrum
from ratiokit._dependence.marginal import marginal_evidence
from ratiokit._dependence.variables import Variable
from ratiokit._tables import Encoding, Table

_DISCRETE, _COARSE = 3, 20  # distinct values: of a feature that is no quantity, and of one whose rounding leaves gaps
# The p-values below which a column depends on others. An idle category does far more harm than an idle number.
_DISCRETE_LEVEL, _NUMBER_LEVEL = 0.002, 0.02
_PARTNERS = 100  # the columns against which each is tested. Among more, a number's faint share cannot be ruled out
_BINS, _VALLEY_LEVEL = (6, 12, 24), 1e-3  # of a histogram, and a p-value that allows for the search among its valleys
_BLUR = 0.2  # of the last component's standard deviation
_QUANTILES = 8  # classes into which a number is cut, for its information with the labels


def is_continuous(rows: Array) -> Array:
    return np.array([len(np.unique(column)) > _DISCRETE for column in rows.T])


def structured_columns(encoding: Encoding, table: Table, rng: np.random.Generator) -> Array:
    """Which of the encoding's columns depend on another, or have several modes of their own."""
    rows, variables = encoding(table), [Variable.of(column) for column in table.columns.values()]
    continuous, scaled, margins = is_continuous(rows), standardized(rows), []
    for at, (kind, positions) in enumerate(zip(encoding.kinds.values(), encoding.positions, strict=True)):
        numbers = rows[:, positions[continuous[positions]]]
        if numbers.size and (kind == "text" or len(variables) > _PARTNERS or _has_modes(numbers, rng)):
            margins.append(np.inf)
            continue
        others = (variables[at + 1 :] + variables[:at])[:_PARTNERS]
        needed = -np.log(_NUMBER_LEVEL if numbers.size else _DISCRETE_LEVEL)
        evidence = combine(marginal_evidence(others, variables[at], tempered=True)) if others else 0
        if numbers.size and others and evidence <= needed:  # a faint share in many columns shows only in their sum
            component = Variable.of_numbers(_first_component(np.delete(scaled, positions, axis=1)))
            evidence = marginal_evidence([component], variables[at], tempered=True)[0]
        margins.append(evidence - needed)
    # By Bonferroni's bound, some column must stand out from all of them, or chance would pick a pair of one cloud.
    return (np.array(margins) > 0) & (max(margins) > np.log(len(margins)))


def _first_component(centred: Array) -> Array:
    return centred @ Spectrum.of(centred.T @ centred).vectors[:, -1]


def _has_modes(numbers: Array, rng: np.random.Generator) -> bool:
    """Whether a histogram of the first feature has a valley between two peaks, beyond chance."""
    values = standardized(numbers[:, :1] + _spacings(numbers[:, :1]) * rng.random((len(numbers), 1)))
    for n_bins in _BINS:
        counts = np.histogram(values, n_bins)[0]
        starts, ends = np.triu_indices(n_bins, 2)  # a valley is the bins between these two
        peaks = np.minimum(np.maximum.accumulate(counts)[starts], np.maximum.accumulate(counts[::-1])[::-1][ends])
        valleys, widths = counts.cumsum()[ends - 1] - counts.cumsum()[starts], ends - starts - 1
        # Were the density flat, a row of the lower peak or the valley would be in the valley by its share of the bins.
        if bdtr(valleys, valleys + peaks, widths / (widths + 1)).min() < _VALLEY_LEVEL:
            return True
    return False


def _spacings(rows: Array) -> Array:
    """The usual distance between each column's neighbouring values."""
    return np.array([np.median(np.diff(np.unique(column))) if np.ptp(column) else 0 for column in rows.T])


@dataclass(frozen=True)
class Space:
    """Some `features` of the encoded rows, or their principal components.

    Uniform noise of these `widths` fills the gaps that only come of having few values.
    """

    features: Array
    widths: Array
    components: tuple[Scaler, Array] | None = None

    @classmethod
    def of_numbers(cls, rows: Array, features: Array) -> Self:
        is_coarse = [len(np.unique(column)) <= _COARSE for column in rows.T[features]]
        return cls(features, _spacings(rows[:, features]) * is_coarse)

    @classmethod
    def of_components(cls, rows: Array, n_clusters: int) -> Self:
        """The means of k clusters span k − 1 directions, and what a column shares with no other lies outside them."""
        scaler = Scaler.fit(rows, bound=CLIP_BOUND)
        spectrum, count = Spectrum.of(np.cov(scaler(rows).T)), max(n_clusters - 1, 1)
        vectors = spectrum.vectors[:, ::-1][:, :count]
        vectors = vectors * np.where(((scaler(rows) @ vectors) ** 3).sum(axis=0) < 0, -1, 1)  # whatever the order
        width = _BLUR * np.sqrt(12 * spectrum.values[::-1][:count][-1])
        return cls(np.arange(rows.shape[1]), np.full(vectors.shape[1], width), (scaler, vectors))

    def __call__(self, rows: Array) -> Array:
        rows = rows[:, self.features]
        return rows if self.components is None else self.components[0](rows) @ self.components[1]

    def dequantised(self, rows: Array, rng: np.random.Generator) -> Array:
        return self(rows) + self.widths * rng.uniform(-0.5, 0.5, (len(rows), len(self.widths)))


def explained(rows: Array, positions: list[Array], labels: Array) -> float:
    """The total correlation of some columns that the labels explain: Σ I(column; labels) − H(labels), in nats."""

    def entropy(*codes: Array) -> float:
        return float(entr(np.unique(np.column_stack(codes), axis=0, return_counts=True)[1] / len(rows)).sum())

    classes = np.where(is_continuous(rows), np.floor(mid_ranks(rows) * _QUANTILES), rows)
    columns = (classes[:, block[:1] if is_continuous(rows[:, block[:1]]) else block] for block in positions)
    return sum(entropy(each) + entropy(labels) - entropy(each, labels) for each in columns) - entropy(labels)
