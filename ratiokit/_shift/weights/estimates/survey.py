"""How sampling moves a weighted table's statistics.

Tilting makes a weighted mean a regression estimator, E_target[b·f] + E_source[w e]. What the tilts' features f explain
of the values is as uncertain as the target's own mean of f, and only the residual e carries the source's noise. That
part comes from influence values, or with few clusters or a file's own replicates, from estimating again.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ratiokit._core import TINIEST, Array, InputError
from ratiokit._core.spectrum import Spectrum
from ratiokit._inference import Estimate
from ratiokit._inference.quantities import Quantities, Units, quotient
from ratiokit._inference.variance import LEAST_SLACK
from ratiokit._ratios.base.protocol import FITTING_ROWS
from ratiokit._shift.weights.tilt import Tilt
from ratiokit._shift.weights.unit_errors import count_factors, mean_errors
from ratiokit._tables import Encoding, Table
from .neighbours import Neighbours
from .replication import MAX_JACKKNIFED, Replicates, half_sample

_ROUNDING = 1e-9
_EXACT = 1e-8  # a smaller design effect is rounding, in a figure that the design or a margin fixes
_TOLERANCE = 1e-6  # of a replicate's tilt, in standard deviations
_JACKKNIFE_CELLS, _JACKKNIFE_WORK = 2e7, 1e10  # clusters × rows, and that × features², which take a few seconds
_NO_FEATURES = Encoding([], {}, [], True)

# From a block's piece of some arrays: each row's part in each cell's denominator, which is whether it is in the cell
# unless that is a ratio of totals; and its part in the numerator.
Outcomes: TypeAlias = Callable[..., tuple[Array, Array]]


class Figures(NamedTuple):
    """For each cell. The design effect is the variance over that of a simple random sample of as many rows."""

    estimate: Estimate
    effective_size: Array
    design_effect: Array


class Survey:
    """A table under some weights, which any `tilts` took toward a `target` table, or margins of that `size`.

    Every sum is a pass over a table, so neither need be in memory.
    """

    def __init__(
        self,
        source: Table,
        weights: Array,
        tilts: Sequence[Tilt] = (),
        target: Table | None = None,
        size: float = np.inf,
        *,
        has_ratio: bool = False,
    ) -> None:
        self.source, self.target, self._size, self._has_ratio = source, target, size, has_ratio
        self.shares = weights / float(weights.sum())
        self._features = reduce(add, [tilt.features for tilt in tilts] or [Quantities.of(_NO_FEATURES)])
        self._ridge = np.concatenate([[], *(np.full(len(tilt.wanted), tilt.ridge) for tilt in tilts)])
        self._moments = self._features.moments(source, self.shares)
        self._replicate_weights: Array | None = None
        self._root = Spectrum.of(self._moments.covariance + np.diag(self._ridge)).whitener(least=_ROUNDING)

    def means(self, outcomes: Outcomes, width: int, *per_row: Any) -> Figures:
        """Each cell's Σ w · numerator / Σ w · denominator."""
        summed, mass = cell_sums(self.source, self.shares, outcomes, width, *per_row)[:2]
        mean = summed / np.where(mass != 0, mass, np.nan)

        def deviations(*own: Any) -> tuple[Array, Array]:
            below, above = outcomes(*own)
            return below != 0, (above - below * np.nan_to_num(mean)) / np.where(mass != 0, mass, np.nan)

        def recomputed(weights: Array) -> Array:
            above, below = self._replicate_sums(weights, outcomes, width, *per_row)
            return above / np.where(below != 0, below, np.nan)

        return self._figures(mean, deviations, recomputed, *per_row)

    def totals(self, outcomes: Outcomes, width: int, *per_row: Any) -> Figures:
        """Each cell's Σ w · numerator, as a share of Σ w. Without tilts that sum is itself an estimate."""
        total, is_fixed = cell_sums(self.source, self.shares, outcomes, width, *per_row)[0], bool(len(self._ridge))

        def deviations(*own: Any) -> tuple[Array, Array]:
            member, found = outcomes(*own)
            return member, found - total * is_fixed

        def recomputed(weights: Array) -> Array:
            sums = self._replicate_sums(weights, outcomes, width, *per_row)[0]
            return sums / weights.sum(axis=0)[:, None] if is_fixed else sums

        return self._figures(total, deviations, recomputed, *per_row, is_centred=is_fixed)

    def coefficients(self, value: Array, influence: Array, is_used: Array, refit: Callable[[Array], Array]) -> Figures:
        """Of a model, from each row's influence function, and its fit under any weights."""

        def deviations(own: Array, used: Array) -> tuple[Array, Array]:
            return np.broadcast_to(used[:, None], own.shape), own

        return self._figures(
            value, deviations, lambda weights: np.array(list(map(refit, weights.T))), influence, is_used
        )

    def replicates(self, count: int, rng: np.random.Generator) -> Array:
        """Weights of random half-samples, tilted to a redrawn target's means."""
        table, target = self.source, self.target
        if table.design.replicates is not None:
            raise InputError("The source has replicate weights of its own, which its estimates use. None can be drawn.")
        if target is None:
            spectrum = Spectrum.of(self._moments.covariance / self._size)
        else:
            spectrum = Spectrum.of((errors := mean_errors(self._features, target)).T @ errors)
        # A redrawn share of a rare level may be below 0, which a little ridge forgives.
        ridge, found = np.maximum(self._ridge, 1 / self._size), np.empty((count, table.n_listed))
        for replicate in found:
            shift = spectrum.vectors @ rng.normal(0, np.sqrt(spectrum.values))
            replicate[:] = table.design.to_listed(
                self._tilted(half_sample(table.design, len(table), rng), ridge, shift)
            )
        return found.T

    def _figures(
        self,
        value: Array,
        deviations: Outcomes,
        recomputed: Callable[[Array], Array],
        *per_row: Any,
        is_centred: bool = True,
    ) -> Figures:
        """`deviations` gives which rows are in each cell, and their influence function u.

        A source unit's influence is Σ wᵢeᵢ / (1 − h), for what the features leave of u and the unit's leverage h. A
        target unit's is Σ wⱼ b·(fⱼ − mean f).
        """
        source, target, features, width = self.source, self.target, self._features, len(value)

        def products(values: Array, shares: Array, *own: Any) -> Array:
            return (values - self._moments.mean).T * shares @ np.nan_to_num(deviations(*own)[1])

        slopes = self._root @ (self._root.T @ features.total(source, products, self.shares, *per_row, width=width))

        def residuals_at(values: Array, *own: Any) -> Array:
            return deviations(*own)[1] - (values - self._moments.mean) @ slopes

        def terms(values: Array, shares: Array, factors: Array | None, *own: Any) -> Array:
            """Each row's share, and that times its whitened features, its residuals and its cells."""
            residuals = residuals_at(values, *own) * (1 if factors is None else factors[:, None])
            whitened = (values - self._moments.mean) @ self._root
            return shares[:, None] * np.c_[np.ones(len(values)), whitened, residuals, deviations(*own)[0]]

        total_width = 1 + self._root.shape[1] + 2 * width
        # A total's influence values have a mean, which a lone stratum takes out.
        is_flat = not is_centred and source.design.stratum_codes is None and source.design.replicates is None
        table = replace(source, design=replace(source.design, strata=np.zeros(len(source), int))) if is_flat else source
        units = Units.of([table] if target is None else [table, target], total_width)
        sums = features.unit_sums(
            source, units[0], terms, self.shares, count_factors(source), *per_row, width=total_width
        )
        share, whitened, residuals, member = np.split(sums, [1, -2 * width, -width], axis=1)
        if replicates := self._replicates(units[0]) if is_centred or source.design.replicates is not None else None:
            influence = replicates[0].terms(recomputed(replicates[1]) - value, units[0])
        else:
            leverage = share + np.sum(whitened**2, axis=1, keepdims=True) / np.maximum(share, TINIEST)
            influence = units[0].terms(residuals / np.maximum(1 - leverage * is_centred, LEAST_SLACK))
        allowances = {"item_nonresponse": self._nonresponse_bias @ slopes}
        if target is None:
            spectrum = Spectrum.of(self._moments.covariance / self._size)
            allowances["sampled_margins"] = (spectrum.vectors * np.sqrt(spectrum.values)).T @ slopes
        else:
            influence = influence + mean_errors(features, target, units[1], slopes)
        if self._has_ratio:  # it also follows the target's sample along curves, as far as those explain the residuals
            variance = self._neighbours.explained_variance(residuals_at, *per_row)
            allowances["fitted_ratio"] = np.diag(np.sqrt(np.nan_to_num(variance) / self._size))
        freedom = quotient(member.sum(axis=0) ** 2, np.sum(member**2, axis=0)) - 1  # a cell of one unit has no interval
        if strata := units[0].strata:
            freedom = np.minimum(freedom, max(int(np.sum(strata.codes >= 0)) - strata.count, 1))
        estimate = Estimate(
            value,
            influence,
            allowances=allowances,
            max_freedom=np.where(freedom > _ROUNDING, np.maximum(freedom, 1), np.nan),
        )
        size, design_effect = self._sizes(estimate, deviations, *per_row, is_centred=is_centred)
        varies = ~(design_effect < _EXACT)
        return Figures(estimate.transformed(value, varies), size, design_effect * varies)

    def _sizes(self, estimate: Estimate, deviations: Outcomes, *per_row: Any, is_centred: bool) -> tuple[Array, Array]:
        """Each cell's effective sample size, and its design effect."""

        def sums(_: Array, shares: Array, counts: Array | None, *own: Any) -> Array:
            member, found = deviations(*own)
            counts = np.ones(len(shares)) if counts is None else counts
            return np.array([shares @ member, shares**2 @ member, counts @ member, shares @ found**2])

        width, counts = len(estimate.value), self.source.design.counts
        mass, squares, rows, second = _NO_FEATURES.total(self.source, sums, self.shares, counts, *per_row, width=width)
        simple = quotient(mass * (second - (0 if is_centred else estimate.value**2)), rows - 1)
        return quotient(mass**2, squares), quotient(estimate.standard_error**2, simple)

    def _replicates(self, units: Units) -> tuple[Replicates, Array] | None:
        """With their weights, which are kept for the next statistic."""
        design, n_rows = self.source.design, len(self.source)
        if design.replicates is not None:
            found = Replicates.own(design)
        elif design.groups is not None and type(self._at_hand) is Table:
            count = len(np.unique(design.groups))
            is_cheap = count * n_rows <= min(_JACKKNIFE_CELLS, _JACKKNIFE_WORK / max(len(self._ridge), 1) ** 2)
            if not (is_cheap and count <= MAX_JACKKNIFED and len(np.unique(units.codes)) == count):
                return None
            found = Replicates.jackknife(units)
        else:
            return None
        if self._replicate_weights is None:
            self._replicate_weights = np.column_stack([self._tilted(each, self._ridge) for each in found.factors.T])
        return found, self._replicate_weights

    def _tilted(self, factors: Array, ridge: Array, shift: Array | float = 0.0) -> Array:
        weights = np.asarray(self.shares) * factors
        if not len(ridge):
            return weights
        tilt = Tilt.fit(self._features, self._at_hand, weights, self._moments.mean + shift, ridge, _TOLERANCE)
        return np.asarray(tilt(self._at_hand, weights))

    def _replicate_sums(self, weights: Array, outcomes: Outcomes, width: int, *per_row: Any) -> Array:
        """Of each cell's numerator and denominator, in a row for each replicate."""

        def block(_: Array, own: Array, *pieces: Any) -> Array:
            return own.T @ np.array(outcomes(*pieces)[::-1], float)

        return _NO_FEATURES.total(self.source, block, weights, *per_row, width=width)

    @cached_property
    def _at_hand(self) -> Table:
        """The source, in memory if a fit has fetched all its rows anyway. Each replicate takes several passes."""
        return self.source[:] if len(self.source) <= FITTING_ROWS else self.source

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours.of(self._features, self.source, self.shares)

    @cached_property
    def _nonresponse_bias(self) -> Array:
        """Of each feature's weighted mean, if its values are missing completely at random."""
        features, table = self._features, self.source
        if not features.skipped.any():
            return np.zeros(len(features.labels))

        def skips(values: Array, shares: Array) -> Array:
            return shares @ np.isclose(values[:, features.marks], features.blank[features.marks])

        share = features.total(table, skips, self.shares) * (features.skipped & ~features.is_mark)
        before = features.moments(table, table.design.weights, second=False).mean
        return share / (1 - share) * (before - self._moments.mean)


def cell_sums(table: Table, weights: Array | None, outcomes: Outcomes, width: int, *per_row: Any) -> Array:
    """Each cell's Σ w · numerator, Σ w · denominator and number of rows."""

    def block(_: Array, own: Array | None, *pieces: Any) -> Array:
        member, found = outcomes(*pieces)
        own = np.ones(len(found)) if own is None else own
        return np.array([own @ found, own @ member, np.count_nonzero(member, axis=0)])

    return _NO_FEATURES.total(table, block, weights, *per_row, width=width)
