"""Weighted samples, and the bounded pool of their rows on which models are tuned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csc_array

from . import lazy
from .checks import InputError, check_weights
from .floats import TINIEST
from .folds import assign_folds
from .lazy import is_lazy
from .parallel import blocks
from .types import Array

# A value is common if it has so many rows, and either is in two samples or has this share of all rows.
_COMMON_ROWS, _COMMON_SHARE = 5, 0.02
_SWEEPS = 20  # take out keys that cross each other to well within sampling error
_THINNED_ROWS = 2000  # a value that so many rows miss is too rare to matter
_HASHED_CELLS = 2**16  # at once, which stay in cache


def effective_size(weights: Array) -> float:
    """Kish's (Σw)² / Σw²: the size of a plain sample whose mean is as precise."""
    shares = weights / weights.sum()
    return float(1 / (shares @ shares))


def draw(n_rows: int, limit: int, rng: np.random.Generator, weights: Array | None = None) -> Array:
    """Positions of at most `limit` rows, in order, drawn evenly from those that have any weight."""
    if isinstance(weights, np.ndarray) and not weights.all():
        present = np.flatnonzero(weights)
        return present[draw(len(present), limit, rng)]
    return np.arange(n_rows) if n_rows <= limit else np.sort(rng.choice(n_rows, limit, replace=False))


def thinned(values: Array, limit: int = _THINNED_ROWS) -> Array:
    """Rows from all along a column, at steps that no period of its values keeps time with."""
    if len(values) <= limit:
        return values
    return values[(np.arange(limit) * (5**0.5 - 1) / 2 % 1 * len(values)).astype(int)]


def draw_others(n_rows: int, taken: Array, limit: int, rng: np.random.Generator) -> Array:
    """As `draw`, among the rows that are not at the sorted positions `taken`."""
    places = draw(n_rows - len(taken), limit, rng)
    return places + np.searchsorted(taken - np.arange(len(taken)), places, "right")


def systematic(weights: Array, size: int) -> Array:
    """`size` positions in order, among which each row has its share of the weight, to within one."""
    return np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(size) + 0.5) / size)


def group_sums(values: Array, groups: Array, n_groups: int, factors: Array | None = None) -> Array:
    """The sum of each group's rows, each times its factor."""
    factors = np.ones(len(groups), values.dtype) if factors is None else factors
    return csc_array((factors, groups, np.arange(len(groups) + 1)), (n_groups, len(groups))) @ values


def demeaned(values: Array, keys: Sequence[Array], weights: Array) -> Array:
    """Columns less a weighted mean for each code from 0 of each of the `keys`, by alternating projections."""
    for codes in [*keys] * (_SWEEPS if len(keys) > 1 else 1):
        sums = group_sums(values, codes, codes.max() + 1, weights)
        values = values - (sums.T / np.maximum(np.bincount(codes, weights), TINIEST)).T[codes]
    return values


def group_codes(keys: Sequence[Array | None], sizes: Sequence[int]) -> Array | None:
    """A code from 0 for each row of several samples in turn, or None if none has groups.

    Equal keys are one group, in whichever sample. Each row of a sample without keys is a group of its own.
    """
    if not (given := [each for each in keys if each is not None]):
        return None
    has_key = np.repeat([each is not None for each in keys], sizes)
    # In order of appearance, so that the groups' names have no say.
    first, inverse = np.unique(np.concatenate(given), return_index=True, return_inverse=True)[1:]
    codes = len(first) - 1 + np.cumsum(~has_key)
    codes[has_key] = np.argsort(np.argsort(first))[inverse]
    return codes


def merged(codes: Array, count: int, limit: int) -> Array:
    """Codes of `count` independent units as those of at most `limit`, which is as good for a variance.

    They are merged as if at random, by SplitMix's hash. Taken in turn, sorted rows would cancel each other's errors.
    """
    if count <= limit:
        return codes
    mixed = codes.astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return ((mixed ^ (mixed >> np.uint64(31))) % np.uint64(limit)).astype(int)


def design_effects(values: Array, shares: Array, groups: Array) -> Array:
    """For each column, the factor by which the groups widen the variance of its weighted mean. It is at least 1."""
    influence = shares[:, None] * (values - shares @ values)
    between = (group_sums(influence, groups, groups.max() + 1) ** 2).sum(axis=0)
    return np.maximum(between / ((influence**2).sum(axis=0) + TINIEST), 1)


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Where each distinct row first stands, and for each row the number of its distinct row.

    Rows are told apart by a 64-bit hash, which is far quicker to sort than their bytes. Among ten million, two
    collide once in 400,000 tables.
    """
    keys = np.empty(len(rows), np.uint64)
    factors = np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64) | np.uint64(1)
    for at in blocks(len(rows), _HASHED_CELLS // max(rows.shape[1], 1) + 1):
        bits = np.add(rows[at], 0.0, dtype=float).view(np.uint64)  # adding zero turns -0.0 into 0.0
        bits ^= bits >> np.uint64(32)  # round numbers differ only in their high bits
        bits *= factors
        keys[at] = (bits ^ (bits >> np.uint64(29))) @ factors
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    # Order of appearance, unlike that of the hashes, does not depend on the columns' units.
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse]


def first_distinct(rows: Array, count: int | None = None) -> Array:
    return rows[distinct_rows(rows)[0][:count]]


def drawn_centers(rows: Array, count: int, rng: np.random.Generator, probability: Array) -> Array:
    """Up to `count` distinct rows. The smallest exponential waiting times are a weighted draw without replacement."""
    possible = np.flatnonzero(probability)
    waits = rng.exponential(size=len(possible)) / probability[possible]
    return first_distinct(rows[possible[np.argsort(waits)[: 4 * count]]], count)


@dataclass(frozen=True)
class WeightedRows:
    """Rows and their sampling weights. None means equal weights, and takes no memory.

    Rows with the same key in `groups` are not independent. If the rows were drawn from more, `others` gives up to
    so many of the rest.
    """

    rows: Array
    weights: Array | None = None
    groups: Array | None = None
    others: "Callable[[int], WeightedRows] | None" = None

    @classmethod
    def checked(cls, rows: Array, weights: Any, name: str) -> Self:
        """From a user's weights, which messages call `name`."""
        if weights is None or not is_lazy(rows):
            return cls(rows, None if weights is None else check_weights(name, weights, len(rows)))
        weights = lazy.beside(name, rows, weights)
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError(f"{name} has a negative, missing or infinite weight.")
        return cls(rows, weights)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | Array) -> Self:
        weights, groups = (each if each is None else each[index] for each in (self.weights, self.groups))
        return replace(self, rows=self.rows[index], weights=weights, groups=groups, others=None)

    def repeated(self) -> Array:
        """As many rows without weights: each is repeated in proportion to its own."""
        return self.rows if self.weights is None else self.rows[systematic(self.weights, len(self))]

    def gathered(self) -> "WeightedRows":
        """In this process's memory, if its arrays are Dask's."""
        return WeightedRows(
            np.asarray(self.rows), None if self.weights is None else np.asarray(self.weights), self.groups
        )

    @property
    def shares(self) -> Array:
        return np.full(len(self), 1 / len(self)) if self.weights is None else self.weights / self.weights.sum()

    @property
    def effective_units(self) -> float:
        """The effective sample size, counting each group as one row."""
        shares = self.shares
        return effective_size(
            shares if self.groups is None else np.bincount(np.unique(self.groups, return_inverse=True)[1], shares)
        )


@dataclass(frozen=True)
class Pool:
    """Rows of several samples, as units that can be held out independently of each other.

    Copies of a row are merged into one unit. Otherwise a held-out row would be predicted from its
    own copy, which rewards a model for memorising. A *common* value, such as a cell of a survey's
    categories, is different: its rows are separate draws, and holding out all of them would hide
    the very thing to be learnt. Those stay separate units.

    Attributes
    ----------
    rows : (n_units, d)
    mass : (n_samples, n_units)
        Each sample's share in each unit. Every row of it sums to 1.
    members : list of arrays
        For each sample, the positions of the rows that were drawn.
    units : list of arrays
        For each sample, the unit of each drawn row.
    groups : array or None
        Each unit's group, if any sample has groups. Those are held out whole.
    """

    rows: Array
    mass: Array
    members: list[Array]
    units: list[Array]
    groups: Array | None = None

    @classmethod
    def draw(cls, samples: Sequence[WeightedRows], limit: int, rng: np.random.Generator) -> Self:
        """Pool at most `limit` rows of each sample."""
        members = [draw(len(sample), limit, rng, sample.weights) for sample in samples]
        drawn = [sample[at].gathered() for sample, at in zip(samples, members, strict=True)]
        rows = np.vstack([sample.rows for sample in drawn], dtype=float)
        ends = np.cumsum([len(sample) for sample in drawn])[:-1]

        first, value = distinct_rows(rows)
        counts = np.array([np.bincount(part, minlength=len(first)) for part in np.split(value, ends)])
        total, shared = counts.sum(axis=0), (counts > 0).sum(axis=0) > 1
        common = (total >= _COMMON_ROWS) & (shared | (total >= _COMMON_SHARE * len(rows)))
        leader = np.where(common[value], np.arange(len(rows)), first[value])
        leaders, unit = np.unique(leader, return_inverse=True)

        units = np.split(unit, ends)
        mass = [np.bincount(at, sample.shares, len(leaders)) for at, sample in zip(units, drawn, strict=True)]
        groups = group_codes([sample.groups for sample in drawn], list(map(len, drawn)))
        return cls(rows[leaders], np.array(mass), members, units, None if groups is None else groups[leaders])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def numerator(self) -> Array:
        return self.mass[0]

    @property
    def denominator(self) -> Array:
        return self.mass[1]

    @property
    def counts(self) -> Array:
        """`mass`, scaled so that each sample adds up to its effective number of independent rows."""
        return self.mass / (self.mass**2).sum(axis=1, keepdims=True)

    def with_rows(self, rows: Array) -> "Pool":
        return replace(self, rows=rows)

    def __getitem__(self, keep: Array) -> Self:
        """The units in the mask `keep`, as a pool of their own."""
        mass, renumbered = self.mass[:, keep], np.cumsum(keep) - 1
        members = [at[keep[units]] for at, units in zip(self.members, self.units, strict=True)]
        units = [renumbered[units[keep[units]]] for units in self.units]
        groups = None if self.groups is None else self.groups[keep]
        return type(self)(self.rows[keep], mass / mass.sum(axis=1, keepdims=True), members, units, groups)

    def samples(self) -> list[WeightedRows]:
        """Each sample's units, weighted by their mass."""
        return [WeightedRows(self.rows, mass, self.groups)[mass > 0] for mass in self.mass]

    def folds(self, n_folds: int, rng: np.random.Generator) -> list[Array]:
        """Masks of random held-out folds, each with its share of every sample.

        There are fewer folds if a sample has too few units, and none if it has only one.
        """
        present = self.mass > 0
        units = np.arange(len(self)) if self.groups is None else self.groups
        n_folds = min(n_folds, *(len(np.unique(units[each])) for each in present))
        # Units that two samples share take their turns between the two samples' own, so that each sample's
        # units are consecutive.
        stratum = np.arange(len(present)) @ present / present.sum(axis=0)
        return assign_folds(len(self), n_folds, rng, stratum, self.groups) if n_folds > 1 else []

    def centers(self, count: int, rng: np.random.Generator, probability: Array | None = None) -> Array:
        """Up to `count` distinct rows, by default drawn from all samples alike."""
        return drawn_centers(self.rows, count, rng, self.mass.sum(axis=0) if probability is None else probability)
