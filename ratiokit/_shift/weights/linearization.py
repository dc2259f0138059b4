"""How the sampling of both tables moves a weighted mean: its influence values, and replicate weights.

Tilting makes a weighted mean a regression estimator, E_target[b·f] + E_source[w e]. What the tilts' features f explain
of the values is as uncertain as the target's own mean of f, and only the residual e carries the source's noise.
"""

from collections.abc import Callable
from functools import cached_property, reduce
from operator import add
from typing import Any, TypeAlias

import numpy as np

from ratiokit._core import TINIEST, Array
from ratiokit._core.samples import group_codes
from ratiokit._core.spectrum import Spectrum
from ratiokit._inference import Estimate
from ratiokit._inference.quantities import Quantities, Units, quotient
from ratiokit._inference.variance import LEAST_SLACK, independent_terms
from ratiokit._tables import Encoding, Table
from .targets import Targets
from .tilt import Tilt
from .weighting import Weighting

_ROUNDING = 1e-9
_TOLERANCE = 1e-6  # of a replicate's tilt, in standard deviations

# From a block's piece of some arrays: whether each row counts in each cell, and its outcome there, or 0.
Outcomes: TypeAlias = Callable[..., tuple[Array, Array]]


class Linearized:
    """The source under some weights. Every sum is a pass over a table, so neither need be in memory."""

    def __init__(self, rule: Weighting, source: Table, weights: Array, targets: Targets) -> None:
        self._source, self._targets, self._has_ratio = source, targets, rule.ratio is not None
        self.shares = weights / float(weights.sum())
        self._features = features = reduce(add, (tilt.features for tilt in rule.tilts))
        self._ridge = np.concatenate([np.full(len(tilt.wanted), tilt.ridge) for tilt in rule.tilts])
        self._moments = features.moments(source, self.shares)
        self._root = Spectrum.of(self._moments.covariance + np.diag(self._ridge)).whitener(least=_ROUNDING)

    def means(self, outcomes: Outcomes, width: int, *per_row: Any) -> tuple[Estimate, Array]:
        """Each cell's mean, and its effective sample size.

        A source unit's influence is Σ wᵢeᵢ / (1 − h), with its leverage h, and a target unit's is Σ wⱼ b·(fⱼ − mean f).
        """
        source, target, features = self._source, self._targets.table, self._features
        summed, mass, squares, _ = cell_sums(source, self.shares, outcomes, width, *per_row)
        mean = quotient(summed, mass)

        def deviations(*own: Any) -> Array:
            member, found = outcomes(*own)
            return found - member * np.nan_to_num(mean)

        def products(values: Array, shares: Array, *own: Any) -> Array:
            return values.T * shares @ deviations(*own)

        slopes = self._root @ (self._root.T @ features.total(source, products, self.shares, *per_row, width=width))

        def terms(values: Array, shares: Array, factors: Array | None, *own: Any) -> Array:
            """Each row's share, and that times its whitened features, its residuals, their squares and its cells."""
            centred = values - self._moments.mean
            residuals = deviations(*own) - centred @ slopes
            scaled = residuals if factors is None else factors[:, None] * residuals
            return (
                shares[:, None]
                * np.c_[np.ones(len(values)), centred @ self._root, scaled, residuals**2, outcomes(*own)[0]]
            )

        total_width = 1 + self._root.shape[1] + 3 * width
        units = Units.of([source] if target is None else [source, target], total_width)
        sums = features.unit_sums(
            source, units[0], terms, self.shares, _count_factors(source), *per_row, width=total_width
        )
        share, whitened, residuals, scatter, member = np.split(sums, [1, -3 * width, -2 * width, -width], axis=1)
        leverage = share + np.sum(whitened**2, axis=1, keepdims=True) / np.maximum(share, TINIEST)
        influence = residuals / np.maximum(1 - leverage, LEAST_SLACK)
        allowances = {"item_nonresponse": self._unmended @ slopes}
        if target is None:
            variance = np.einsum("ij,ij->j", self._moments.covariance @ slopes, slopes) / self._targets.size
            allowances["sampled_margins"] = np.sqrt(np.maximum(variance, 0))
        else:
            influence += mean_errors(features, target, units[1], slopes)
        if (
            self._has_ratio
        ):  # it also follows the target's sample along curves, which may explain none or all of a residual
            allowances["fitted_ratio"] = np.sqrt(scatter.sum(axis=0) / (2 * self._targets.size))
        freedom = quotient(mass**2, np.sum(member**2, axis=0)) - 1  # a cell of one unit has no interval
        total = Estimate(
            summed,
            influence,
            allowances=allowances,
            max_freedom=np.where(freedom > _ROUNDING, np.maximum(freedom, 1), np.nan),
        )
        return total.transformed(mean, quotient(np.ones(width), mass)), quotient(mass**2, squares)

    def replicates(self, count: int, rng: np.random.Generator) -> Array:
        """Weights after a random exponential factor on each row or group, tilted to a redrawn target's means."""
        table, target, size = self._source, self._targets.table, self._targets.size
        groups, shares = group_codes([table.design.groups], [len(table)]), np.asarray(self.shares)
        observations = 1.0 if table.design.counts is None or groups is not None else np.maximum(table.design.counts, 1)
        if target is None or target.design.groups is None:
            spectrum = Spectrum.of(self._moments.covariance / size)
        else:
            spectrum = Spectrum.of((errors := mean_errors(self._features, target)).T @ errors)
        # A redrawn share of a rare level may be below 0, which a little ridge forgives.
        ridge, found = np.maximum(self._ridge, 1 / size), np.empty((count, table.n_listed))
        for replicate in found:
            factors = rng.gamma(observations, 1 / observations, len(table) if groups is None else groups.max() + 1)
            weights = shares * (factors if groups is None else factors[groups])
            wanted = self._moments.mean + spectrum.vectors @ rng.normal(0, np.sqrt(spectrum.values))
            tilt = Tilt.fit(self._features, table, weights, wanted, ridge, _TOLERANCE)
            replicate[:] = table.design.to_listed(tilt(table, weights))
        return found.T

    @cached_property
    def _unmended(self) -> Array:
        """The bias that stays in each feature if the rows that skipped its question are like those that answered."""
        features, table = self._features, self._source
        if not features.skipped.any():
            return np.zeros(len(features.labels))

        def skips(values: Array, shares: Array) -> Array:
            return shares @ np.isclose(values[:, features.marks], features.blank[features.marks])

        share = features.total(table, skips, self.shares) * (features.skipped & ~features.is_mark)
        before = features.moments(table, table.design.weights, second=False).mean
        return share / (1 - share) * (before - self._moments.mean)


def mean_errors(quantities: Quantities, table: Table, units: Units | None = None, slopes: Array | None = None) -> Array:
    """Each unit's influence on the table's own means of the quantities, or of their products with `slopes`."""
    width = len(quantities.labels) if slopes is None else slopes.shape[1]
    moments = quantities.moments(table, table.design.weights, second=False)

    def terms(values: Array, weights: Array | None, factors: Array | None) -> Array:
        centred = values - moments.mean if slopes is None else (values - moments.mean) @ slopes
        shares = (np.ones(len(values)) if weights is None else weights) / moments.weight
        return centred * (shares if factors is None else shares * factors)[:, None]

    units = Units.of([table], width)[0] if units is None else units
    errors = quantities.unit_sums(table, units, terms, table.design.weights, _count_factors(table), width=width)
    return errors / np.sqrt(max(1 - 1 / table.design.effective_groups(), LEAST_SLACK))


def _count_factors(table: Table) -> Array | None:
    """What `independent_terms` does to a row with a count, which must come before rows are merged."""
    design = table.design
    return (
        None if design.counts is None or design.groups is not None else independent_terms(np.ones(len(table)), design)
    )


def cell_sums(table: Table, weights: Array | None, outcomes: Outcomes, width: int, *per_row: Any) -> Array:
    """Each cell's Σ w·outcome, Σ w, Σ w² and number of rows."""

    def block(_: Array, own: Array | None, *pieces: Any) -> Array:
        member, found = outcomes(*pieces)
        own = np.ones(len(found)) if own is None else own
        return np.array([own @ found, own @ member, own**2 @ member, member.sum(axis=0)])

    return Encoding([], {}, [], True).total(table, block, weights, *per_row, width=width)
