"""Columns as orthonormal features.

On orthonormal bases φ(x) and ψ(y), the least-squares fit of p(x, y) / p(x)p(y) has H = I. Its coefficients are
the cross-moments M = E[φψᵀ], and squared-loss mutual information is ½‖M‖².
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from ratiokit._core import Array, permutation
from ratiokit._core.bases import products
from ratiokit._core.kernels import KernelBasis, median_distance
from ratiokit._core.ranks import mid_ranks, orthonormalised, rank_basis
from ratiokit._core.samples import first_distinct, group_codes, group_sums
from ratiokit._core.scaling import canonical_order, standardized
from ratiokit._tables import Column
from ratiokit._tables.levels import class_features
from ratiokit._tables.lsa import TextFeatures
from ratiokit._tables.text import is_text

ORDERS = 8  # functions of a number's rank: up to four full waves
MAX_CLASSES = 30  # that each get an indicator; further ones would dilute a test
_MIN_LEVEL_ROWS = 5  # rarer levels are pooled, which also leaves nothing of an identifier
_LSA_BOUND = 3.0  # standard deviations; a component may belong to a few texts, whose tail would outweigh the rest
_MAX_PRODUCTS, _LEADS = 500, 3  # of pairs of columns, which is all those of 32 numbers; and features of each column
# Prior weights in a variable of several columns: each alone, the products, the kernel; and all first orders,
# all second orders, and both.
_ALONE, _PRODUCTS, _KERNEL, _TOGETHER = 0.5, 0.15, 0.07, [0.18, 0.05, 0.05]
_CENTERS, _BANDWIDTH, _KERNEL_FEATURES = 60, 0.6, 24  # in median distances; only the smoothest are kept
_MAX_MEMBER_VALUES = 5_000_000  # 40 MB; with many permutations, the least likely members are dropped
# Sets of a number's features that are tried together, as (first order, last order, prior weight).
_BANDS = [(1, 1, 0.4), (2, 2, 0.2), (1, 2, 0.12), (1, 4, 0.08), (3, 4, 0.05), (5, 6, 0.05), (7, 8, 0.04), (1, 8, 0.06)]


@dataclass(frozen=True)
class Variable:
    """Features of mean 0 and variance 1, their `orders` of roughness, and the sets of them to test.

    `bands` is (n_sets, n_features) of 0 and 1, and `priors` holds each set's weight.
    """

    features: Array
    orders: Array
    bands: Array
    priors: Array
    has_effects: bool = False

    @classmethod
    def of(cls, column: Column, size: int = ORDERS, *, tails: bool = False) -> Self:
        """A text's LSA components, a category's indicators, or functions of a number's ranks, and a missing indicator.

        `tails` adds the normal score's cube and fourth power. They are too noisy for a test, but much of
        the squared-loss information in a strong relation lies there.
        """
        if is_text(column):
            features = TextFeatures.fit("", [column])
            features.write(column, components := np.empty((len(features.labels), len(column.values))))
            return cls._orthonormal(standardized(components.T, _LSA_BOUND), np.ones(len(components), int))
        if column.kind == "category":
            counts = np.bincount(column.values + 1)
            least = min(_MIN_LEVEL_ROWS, len(column.values) // 10 + 1)
            raw = class_features(np.where(counts[column.values + 1] >= least, column.values + 1, -1), MAX_CLASSES)
            return cls._orthonormal(raw, np.ones(raw.shape[1], int))
        missing, orders = column.missing, np.arange(1, size + 1)
        raw = np.zeros((len(missing), size), np.float32)
        if not missing.all():
            raw[~missing] = rank_basis(mid_ranks(column.values[~missing]), size)
        if tails:
            raw = np.c_[raw[:, :2], raw[:, :1] ** np.array([3, 4]), raw[:, 2:]]
            orders = np.insert(orders, 2, [3, 3])
        if missing.any():
            raw, orders = np.c_[missing, raw], np.r_[1, orders]
        return cls._orthonormal(raw, orders)

    @classmethod
    def of_numbers(cls, values: Array) -> Self:
        return cls.of(Column("number", values))

    @classmethod
    def _orthonormal(cls, raw: Array, orders: Array) -> Self:
        features, kept = orthonormalised(raw)
        orders = orders[kept]
        sets: dict[tuple[bool, ...], float] = {}
        for low, high, prior in _BANDS:
            if any(band := tuple((low <= orders) & (orders <= high))):
                sets[band] = sets.get(band, 0) + prior
        priors = np.array(list(sets.values()))
        bands = np.array(list(sets), np.float32).reshape(len(sets), len(orders))
        return cls(features, orders, bands, priors / priors.sum())

    @classmethod
    def joint(cls, parts: Sequence["Variable"]) -> "Variable":
        """Several columns as one: each alone, all at once, in pairs, and through a kernel."""
        present = [part for part in parts if part.width]
        if len(present) < 2:
            return (present or parts)[0]
        order = canonical_order(np.column_stack([variable.features[:, 0] for variable in present]))
        present = [present[at] for at in order]
        leads = [part.leading[:, :_LEADS] for part in present]
        couples = [(a, b) for k, a in enumerate(leads) for b in leads[:k]]
        is_within = np.cumsum([a.shape[1] * b.shape[1] for a, b in couples]) <= _MAX_PRODUCTS
        paired = [orthonormalised(products(*couple))[0] for couple in compress(couples, is_within)]
        kernel = orthonormalised(_kernel_features(np.hstack(leads)))[0]
        own, n_paired = np.concatenate([part.orders for part in present]), sum(each.shape[1] for each in paired)
        orders = np.r_[own, np.full(n_paired, 2), 3 + np.arange(kernel.shape[1]) // ORDERS]
        is_own, extras = np.arange(len(orders)) < len(own), [*paired, kernel]
        apart = block_diag(*(part.bands for part in present), *(np.ones((1, extra.shape[1])) for extra in extras))
        bands = np.vstack([apart, is_own & (orders == 1), is_own & (orders == 2), orders <= 2], dtype=np.float32)
        alone = np.concatenate([_ALONE / len(present) * part.priors for part in present])
        priors = np.r_[alone, np.full(len(paired), _PRODUCTS / len(paired)), _KERNEL, _TOGETHER]
        filled = bands.any(axis=1)  # categories alone have no second order
        return cls(np.hstack([*(part.features for part in present), *extras]), orders, bands[filled], priors[filled])

    def with_effects(self, effects: Array) -> "Variable":
        """With a column's level effects in the lead, and the square of the first."""
        raw = np.c_[effects, effects[:, :1] ** 2, self.features]
        variable = self._orthonormal(raw, np.r_[np.ones(effects.shape[1], int), 2, self.orders])
        return replace(variable, has_effects=True)

    def __getitem__(self, rows: Array | slice) -> Self:
        return replace(self, features=self.features[rows])

    @property
    def width(self) -> int:
        return self.features.shape[1]

    @property
    def leading(self) -> Array:
        """The features of the first order: normal scores and indicators."""
        return self.features[:, self.orders == 1]

    def members(self, other: "Variable", n_resamples: int) -> "Members":
        priors = np.outer(self.priors, other.priors).ravel()
        kept = np.argsort(-priors, kind="stable")[: _MAX_MEMBER_VALUES // n_resamples]
        return Members(self.bands, other.bands, kept, priors[kept])

    def nested(self, limit: int) -> tuple[Array, Array]:
        """At most `limit` features, orthonormal across columns too, and their orders: coarsest first."""
        order = np.argsort(self.orders, kind="stable")[:limit]
        features, kept = orthonormalised(self.features[:, order])
        return features, self.orders[order][kept]


@dataclass(frozen=True)
class Members:
    """The statistics of a test: a sum of squared cross-moments for each pair of bands that is `kept`."""

    left: Array
    right: Array
    kept: Array
    priors: Array

    def __call__(self, squares: Array) -> Array:
        """From (n_resamples, n_left_features, n_right_features) squares."""
        return (self.left @ squares @ self.right.T).reshape(len(squares), -1)[:, self.kept]

    def combined(self, statistics: Array) -> Array:
        return permutation.combine(permutation.neg_log_p(statistics), self.priors)


def _kernel_features(rows: Array) -> Array:
    """The smoothest few functions of all columns together. The centres depend on no order of the rows."""
    centers = first_distinct(rows[np.lexsort(rows.T[:3])[:: len(rows) // _CENTERS + 1]].astype(float))
    return KernelBasis.on(centers, _BANDWIDTH * median_distance(centers))(rows)[:, ::-1][:, :_KERNEL_FEATURES]


def cross_moments(fixed: Array, moved: Array, orders: Array) -> Array:
    """√n E[φψᵀ] for each order of the rows of `moved`: (n_orders, n_fixed, n_moved). Each is near N(0, 1) by chance."""
    found = fixed.T @ moved.take(orders.T, axis=0).reshape(len(fixed), -1) / np.float32(len(fixed) ** 0.5)
    return found.reshape(fixed.shape[1], len(orders), -1).transpose(1, 0, 2)


def moment_design_effects(x: Array, y: Array, groups: Array | None) -> Array:
    """The factor by which groups widen the null variance of each cross-moment of two sets of features.

    It is Moulton's, 1 + ρₓ ρᵧ Σ m (m − 1) / n, for the features' correlations ρ within groups of m rows. Unlike a
    sandwich estimate it does not rest on the few rows that two rare features share.
    """
    codes = group_codes([groups], [len(x)])
    if codes is None or not (pairs := np.sum(np.bincount(codes) ** 2.0) - len(codes)):
        return np.ones((x.shape[1], y.shape[1]), np.float32)

    def correlations(features: Array) -> Array:
        between = np.sum(group_sums(features, codes, codes.max() + 1) ** 2, axis=0) - np.sum(features**2, axis=0)
        return np.maximum(between / pairs, 0)

    return 1 + np.outer(correlations(x), correlations(y)) * pairs / len(codes)
