"""Replicate weights: a file's own, a jackknife's, and random half-samples. Each is tilted as the weights were."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import Array
from ratiokit._inference.quantities import Units
from ratiokit._inference.variance import Strata
from ratiokit._tables import Design

# Linearisation understates the variance where a few clusters steer a tilt or a slope. With more, it agrees.
MAX_JACKKNIFED = 100
_CUT = 0.9  # of a cluster's weight. With none left, a level that it alone has could not be matched
_AMPLITUDE = 0.99  # of a half-sample, for the same reason


@dataclass(frozen=True)
class Replicates:
    """For each replicate: a column of factors on the weights, its error's multiplier, and in a jackknife its unit."""

    factors: Array
    scales: Array
    units: Array | None = None

    @classmethod
    def own(cls, design: Design) -> Self:
        return cls(np.asarray(design.replicates), np.full(design.n_replicates, np.sqrt(design.replicate_scale)))

    @classmethod
    def jackknife(cls, units: Units) -> Self:
        """Each cluster is cut in turn, and the rest of its stratum makes up for it."""
        codes = np.asarray(units.codes)
        clusters = np.unique(codes)
        strata = np.zeros(units.count, int) if units.strata is None else units.strata.codes
        n = np.bincount(strata[clusters])[strata[clusters]]
        is_own, is_beside = codes[:, None] == clusters, strata[codes, None] == strata[clusters]
        factors = 1 + _CUT * np.where(is_own, -1, is_beside / np.maximum(n - 1, 1))
        # To first order, the cut moves an estimate by n / (n − 1) times the cluster's centred influence.
        slack = np.where(n > 1, 1 - 1 / n, 1)
        return cls(factors, -(slack if units.strata else np.sqrt(slack)) / _CUT, clusters)

    def terms(self, moves: Array, units: Units) -> Array:
        """Independent ones, from how far each replicate moves some estimates."""
        errors = np.nan_to_num(moves) * self.scales[:, None]
        if self.units is None:
            return units.of_replicates(errors)
        totals = np.zeros((units.count, moves.shape[1]))
        totals[self.units] = errors
        return units.terms(totals)


def half_sample(design: Design, n_rows: int, rng: np.random.Generator) -> Array:
    """A factor for each row, by which a random half of each stratum's clusters is about doubled and the rest dropped.

    Of n clusters, k = ⌊n/2⌋ gain √((n − k)/k) and the others lose its inverse, which has the variance of the design.
    """
    units = np.arange(n_rows) if design.groups is None else np.unique(design.groups, return_inverse=True)[1]
    count = units.max() + 1
    strata = Strata.of(design, units, count) or Strata(np.zeros(count, int), np.ones(count), np.zeros(count))
    codes = np.where(strata.n_units > 1, strata.codes + 1, 0)  # lone clusters make a stratum together
    sizes, places = np.bincount(codes), np.empty(count, int)
    places[np.lexsort([rng.random(count), codes])] = np.arange(count)
    n, places = sizes[codes], places - (np.cumsum(sizes) - sizes)[codes]
    gain = np.sqrt((n - n // 2) / np.maximum(n // 2, 1))
    moves = np.where(n > 1, np.where(places < n // 2, gain, -1 / gain), rng.choice([-1, 1])) * np.sqrt(
        1 - strata.fractions
    )
    observations = 1 if design.counts is None or design.groups is not None else np.maximum(design.counts, 1)
    return 1 + _AMPLITUDE * moves[units] / np.sqrt(observations)
