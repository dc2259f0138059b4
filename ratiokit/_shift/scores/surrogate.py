"""A flexible model of the response given the inputs, from which unlabelled rows get pseudo-labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import Array
from ratiokit._core.samples import WeightedRows, draw
from ratiokit._inference.regression import expected, mean_and_spread
from ratiokit._shift.shares import ClassShares, posterior

_SOURCE_ROWS = 10_000  # keep the fits to seconds
_DRAWS = 8  # pseudo-labels for each row
_LEAST_PROBABILITY = 1e-3  # no pseudo-label is ever certain


@dataclass(frozen=True)
class Labels:
    """Responses `y` with `weights`, for the rows at `rows`. A row may have several."""

    rows: Array
    y: Array
    weights: Array

    @classmethod
    def of(cls, rows: Array, y: Array, weights: Array) -> Self:
        """From a row of `weights` for each of `rows`."""
        return cls(np.repeat(rows, weights.shape[1]), np.broadcast_to(y, weights.shape).ravel(), weights.ravel())

    def times(self, row_weights: Array) -> "Labels":
        weights = self.weights * row_weights[self.rows]
        return Labels(self.rows[weights > 0], self.y[weights > 0], weights[weights > 0])


@dataclass(frozen=True)
class PseudoLabels:
    """The modelled responses in the target's population: at held-out source rows, and at the target's rows.

    They are still to be multiplied by their rows' weights.
    """

    source: Labels
    target: Labels

    @classmethod
    def given_inputs(
        cls, source: WeightedRows, y: Array, target: Array, classes: Array | None, rng: np.random.Generator
    ) -> Self:
        """Under covariate shift, the response follows the features in the target as it does in the source."""
        at = draw(len(y), _SOURCE_ROWS, rng)
        if classes is None:
            values = _numbers(source[at], y[at], target, rng)
            weights = np.full(values.shape, 1 / _DRAWS)
        else:
            weights = _probabilities(source[at], y[at], target, classes, rng)
            values = np.broadcast_to(classes, weights.shape)
        own, others = slice(len(at)), slice(len(at), None)
        return cls(
            Labels.of(at, values[own], weights[own]), Labels.of(np.arange(len(target)), values[others], weights[others])
        )

    @classmethod
    def given_shares(cls, found: ClassShares, classes: Array, codes: Array) -> Self:
        """Under label shift, a source row stands for each class in proportion to its probability and its weight."""
        (source, target), shares, at = found._mixture.ratios, found._mixture.shares.value, found._fitted
        on_source = Labels.of(
            at, classes, source * shares / (shares / list(found.source_shares.values()))[codes[at], None]
        )
        return cls(on_source, Labels.of(np.arange(len(target)), classes, posterior(target, shares)))


def _probabilities(source: WeightedRows, y: Array, target: Array, classes: Array, rng: np.random.Generator) -> Array:
    present, codes = np.unique(y, return_inverse=True)
    is_sure = len(present) == 1
    found = np.ones((len(y) + len(target), 1)) if is_sure else expected(source, codes, target, rng, len(present))
    found = np.maximum(found @ (present[:, None] == classes), _LEAST_PROBABILITY)
    return found / found.sum(axis=1, keepdims=True)


def _numbers(source: WeightedRows, y: Array, target: Array, rng: np.random.Generator) -> Array:
    mean, spread = mean_and_spread(source, y, target, rng)
    levels = (np.arange(_DRAWS) + rng.random((len(mean), _DRAWS))) / _DRAWS  # stratified, for less noise
    noise = np.quantile((y - mean[: len(y)]) / spread[: len(y)], levels, method="inverted_cdf", weights=source.weights)
    values = mean[:, None] + spread[:, None] * noise
    return np.maximum(values, y.min()) if y.min() >= 0 else values  # some scorers need a positive response
