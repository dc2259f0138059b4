"""The one way from influence values and a design to a sampling variance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtrit

from ratiokit._core import TINIEST, Array
from ratiokit._core.permutation import UPPER_LEVEL
from ratiokit._core.samples import group_sums
from ratiokit._tables import Design

LEAST_SLACK = 0.1  # of 1 − leverage, so that a lone row cannot make an interval endless


@dataclass(frozen=True)
class Strata:
    """For each unit: its stratum's code, or −1; the sampled clusters or rows in it; and its sampling fraction."""

    codes: Array
    sizes: Array
    fractions: Array

    @classmethod
    def of(cls, design: Design, units: Array, count: int) -> Self | None:
        """From each row's unit, of `count`. A unit is a cluster, or some rows of one stratum."""
        if (by_row := design.stratum_codes) is None:
            return None
        codes, population = np.full(count, -1), np.full(count, np.inf)
        codes[units[::-1]] = by_row[::-1]  # a cluster that two tables share is in the first one's stratum
        population[units[::-1]] = np.inf if design.population is None else design.population[::-1]
        sizes = np.bincount(units, design.counts, count) if design.groups is None else np.ones(count)
        return cls(codes, sizes, np.minimum(np.bincount(codes + 1, sizes)[codes + 1] / population, 1))

    @property
    def n_units(self) -> Array:
        """In each unit's stratum."""
        return np.bincount(self.codes + 1)[self.codes + 1]

    @property
    def count(self) -> int:
        return len(np.unique(self.codes[self.codes >= 0]))

    def terms(self, totals: Array) -> Array:
        """√((1 − f) n / (n − 1)) times each unit's distance from its stratum's mean.

        A stratum of one unit shows no variance, and is given the others' average. If all are such, they count as one.
        """
        is_lone = (self.codes >= 0) & (self.n_units == 1) & (self.fractions < 1)
        if is_lone.sum() == self.count > 1:
            return replace(self, codes=np.minimum(self.codes, 0)).terms(totals)
        keys, n = self.codes + 1, self.n_units
        shares = (self.codes >= 0) * self.sizes / np.maximum(np.bincount(keys, self.sizes), TINIEST)[keys]
        centred = totals.T - group_sums(totals, keys, keys.max() + 1)[keys].T * shares
        factors = (1 - self.fractions) * n / np.maximum(n - 1, 1) * self.count / max(self.count - is_lone.sum(), 1)
        return (centred * np.sqrt(np.where(self.codes >= 0, factors, 1))).T


def independent_terms(influence: Array, design: Design) -> Array:
    """Rows R for which RᵀR is the covariance: the replicates' errors, the clusters' totals, or the rows' influence.

    A row that stands for c observations is their sum, and so has 1/c of the variance that its size suggests.
    """
    if (contrasts := design.contrasts) is not None:
        has_own = ~np.isnan(contrasts[:, 0])
        others = independent_terms((influence.T * ~has_own).T, replace(design, replicates=None))
        return np.concatenate([contrasts[has_own].T @ influence[has_own], others])
    units = np.arange(len(influence)) if design.groups is None else design.groups
    totals = influence if design.groups is None else group_sums(influence, units, units.max() + 1)
    if strata := Strata.of(design, units, len(totals)):
        totals = strata.terms(totals)
    if design.counts is None or design.groups is not None:
        return totals
    return (totals.T / np.sqrt(np.maximum(design.counts, TINIEST))).T


def perturbations(design: Design, count: int) -> Array:
    """Rows of relative changes a of the weights, for which Σ (a · influence)² estimates the variance.

    A design's replicates are such rows. For the rest there are `count`: random signs, treated as influence values are.
    """
    n_rows = len(np.asarray(design.weights))
    units = np.arange(n_rows) if design.groups is None else design.groups
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (units.max() + 1, count)) / np.sqrt(count)
    plain = Design(counts=design.counts if design.groups is None else None)
    if strata := Strata.of(design, units, len(signs)):
        signs = strata.terms(signs)
    found = independent_terms(signs, plain)[units]
    if (contrasts := design.contrasts) is None:
        return found.T
    has_own = ~np.isnan(contrasts[:, :1])
    return np.hstack([np.nan_to_num(contrasts), *([] if has_own.all() else [found * ~has_own])]).T


def sampling_variance(influence: Array, design: Design) -> tuple[Array, Array]:
    """The variance of the sum of each column of influence values, and its degrees of freedom.

    Those are Satterthwaite's, 2 (Σd²)² / Σ(d² − mean d²)²: few, if a few terms d give most of the variance.
    """
    squares = independent_terms(influence, design) ** 2
    variance, count = squares.sum(axis=0), np.count_nonzero(squares, axis=0)
    unevenness = np.sum((squares / np.maximum(variance, TINIEST)) ** 2, axis=0) - 1 / np.maximum(count, 1)
    n_means = 1 if (strata := design.stratum_codes) is None else len(np.unique(strata))
    freedom = np.clip(np.minimum(count - n_means, 2 / np.maximum(unevenness, TINIEST)), 1, None)
    return variance, np.where(count > 0, freedom, np.inf)


def critical_value(freedom: Array | float = np.inf) -> Array:
    """The standard errors on either side of a 95% interval, by Student's t."""
    return stdtrit(freedom, UPPER_LEVEL)
