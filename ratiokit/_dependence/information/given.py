"""Two variables with what a third explains of them taken out, and the evidence that they still depend on each other.

The statistics are generalised covariance measures (Shah and Peters, 2020), also weighted by functions of z
(Scheidegger, Hörrmann and Bühlmann, 2022). Their null distribution comes from flipping the products' signs at random.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag

from ratiokit._core import TINY, Array, InputError
from ratiokit._core.bases import products
from ratiokit._core.kernels import KernelBasis, median_distance
from ratiokit._core.parallel import blocks, in_threads
from ratiokit._core.ranks import normal_scores
from ratiokit._core.ridge import RidgePath
from ratiokit._core.samples import demeaned, first_distinct, group_codes
from ratiokit._core.scaling import standardized
from ratiokit._dependence.table_variables import has_many_levels, side_variables
from ratiokit._dependence.variables import Variable
from ratiokit._tables import Column, Names, Table

MAX_ROWS = 20_000  # the regression on z holds about a thousand features for each
_ADDITIVE_FEATURES, _ORDERS = 300, (4, 40)  # of all columns of z, and the least and most of each number
_PAIR_FEATURES, _PAIR_ORDER = 400, 5  # products of two columns' features, whose orders add up to no more
_CENTERS, _BANDWIDTH = 250, 0.5  # of a kernel on all columns; in median distances
_PENALTIES = np.logspace(0, -6, 13)
# A bias that both regressions share would pass for dependence. So the test's regression is undersmoothed, to
# n^⅔ degrees of freedom: more than a good prediction takes, and few enough to cost little power.
_FREEDOM_POWER = 2 / 3
_LEAST_SLACK = 0.1  # of 1 − leverage
_LEAST_SPREAD = 0.3  # of the mean one, where its fit comes near 0
_POINT_MASS = 0.1  # share of the rows. Moving one value by z would make its rank a sharp function of z
_ROWS_PER_CODE = 2  # on average, for a number's values to be taken out one by one
_MODIFIERS, _MODIFIED = 12, 6  # leading features of z, by which so many of x are multiplied
_MODIFIED_PRIOR = 0.4  # that z changes the sign or the strength of a dependence
TESTED_ORDERS = 4  # finer waves of a residual's rank are blurred by the error of its regression


class Given:
    """The regression of anything on z: a fixed effect for each of a column's many levels, and ridge on a rich basis."""

    def __init__(self, z: Table, keep: Names | None, groups: Array | None, rng: np.random.Generator) -> None:
        size = int(np.clip(_ADDITIVE_FEATURES // len(z.columns), *_ORDERS))
        variables = side_variables(z, keep, basis=partial(Variable.of, size=size))
        self._groups, self._ones = group_codes([groups], [len(z)]), np.ones(len(z))
        self.changed: list[tuple[str, Hashable]] = []  # the role and the name of each column that was standardized
        self._keys = [codes for column in z.columns.values() if (codes := _fixed_effects(column)) is not None]
        variables = [variable for variable in variables if variable.width]
        self.leading = np.hstack([np.empty((len(z), 0), np.float32), *(variable.leading for variable in variables)])
        basis = _basis(variables, self.leading, rng) if variables else np.zeros((len(z), 1))
        self._path = RidgePath(self._within(basis.astype(float)))
        freedoms = self._path.spectrum.values @ self._path.spectrum.shrinkage(_PENALTIES)
        self._penalty = _PENALTIES[min(np.searchsorted(freedoms, len(z) ** _FREEDOM_POWER), len(_PENALTIES) - 1)]
        self.leverages = self._path.leverages(self._penalty) + sum(1 / np.bincount(each)[each] for each in self._keys)
        if self.leverages.mean() > 1 - _LEAST_SLACK:
            raise InputError("given tells nearly every row from the others, so nothing is left to compare.")

    def standardized(self, table: Table, keep: Names | None) -> Table:
        """Each number's normal scores, less their held-out mean given z, and over their spread given z."""
        used = dict(zip(table.columns, side_variables(table, keep), strict=True))  # an identifier stays one
        columns = {name: self._standardized(each) if used[name].width else each for name, each in table.columns.items()}
        self.changed += [(table.role, name) for name, column in columns.items() if column is not table.columns[name]]
        return replace(table, columns=columns)

    def residuals(self, features: Array) -> Array:
        within = self._within(features.astype(float))
        return (within - self._path.fitted(within, self._penalty)).astype(np.float32)

    def _standardized(self, column: Column) -> Column:
        known = ~column.missing
        if column.kind not in ("number", "date") or not known.any():
            return column
        if np.unique(column.values[known], return_counts=True)[1].max() > _POINT_MASS * known.sum():
            return column
        scores = np.zeros(len(known))
        scores[known] = normal_scores(column.values[known])
        errors = self._held_out_errors(self._within(scores))
        sizes = np.where(known, np.abs(errors), np.abs(errors[known]).mean())
        spread = np.maximum(sizes - self._held_out_errors(sizes), _LEAST_SPREAD * sizes.mean() + TINY)
        return Column("number", np.where(known, errors / spread, np.nan))

    def _held_out_errors(self, values: Array) -> Array:
        return values - self._path.held_out(values, self._path.best_penalty(values, _PENALTIES))

    def _within(self, values: Array) -> Array:
        return demeaned(values, self._keys, self._ones)

    def evidence(self, x: Variable, y: Variable, n_resamples: int, rng: np.random.Generator) -> Array:
        """The combined evidence of dependence, for the products as they are and for each draw of signs."""
        x, y = (x, y) if x.width >= y.width else (y, x)
        x = self._with_modifiers(replace(x, features=self.residuals(x.features)))
        moved, members = self.residuals(y.features), x.members(y, n_resamples)
        units = np.arange(len(moved)) if self._groups is None else self._groups
        # Residuals are correlated through their regression, which widens the sum of their products by this much.
        widening = (np.maximum(1 - self.leverages, _LEAST_SLACK) ** -0.5).astype(np.float32)

        def statistics(factors: Array) -> Array:
            moments = x.features.T @ (factors.T[:, :, None] * moved[:, None]).reshape(len(moved), -1)
            return members(moments.reshape(x.width, len(factors), -1).transpose(1, 0, 2) ** 2 / len(moved))

        def flipped(job: tuple[slice, np.random.Generator]) -> Array:
            signs = 2 * job[1].integers(2, size=(job[0].stop - job[0].start, units.max() + 1), dtype=np.int8) - 1
            return statistics(signs[:, units] * widening)

        parts = blocks(n_resamples, max(2**21 // (max(len(moved), x.width) * y.width), 1))
        null = in_threads(flipped, zip(parts, rng.spawn(len(parts)), strict=True))
        return members.combined(np.vstack([statistics(np.ones((1, len(moved)), np.float32)), *null]))

    def _with_modifiers(self, x: Variable) -> Variable:
        """With the products of its leading features and z's: each of z's alone, and all together."""
        modifiers, modified = standardized(self.leading[:, :_MODIFIERS], 1.0), x.leading[:, :_MODIFIED]
        if not (count := modifiers.shape[1]) or not modified.size:
            return x
        bands = np.repeat(np.vstack([np.eye(count), np.ones(count)]), modified.shape[1], axis=1)
        return Variable(
            np.hstack([x.features, products(modifiers, modified)], dtype=np.float32),
            np.r_[x.orders, np.full(bands.shape[1], 2)],
            block_diag(x.bands, bands).astype(np.float32),
            np.r_[(1 - _MODIFIED_PRIOR) * x.priors, np.full(count + 1, _MODIFIED_PRIOR / (count + 1))],
        )


def _fixed_effects(column: Column) -> Array | None:
    """A code for each row, if a column has more levels than a basis tells apart."""
    if not has_many_levels(column):
        return None
    codes = np.unique(column.values, return_inverse=True)[1]
    return (
        codes if codes.max() + 1 <= len(codes) / (1 + TINY if column.kind == "category" else _ROWS_PER_CODE) else None
    )


def _basis(variables: Sequence[Variable], leading: Array, rng: np.random.Generator) -> Array:
    """Each column's curve, the products of pairs, and a kernel on all. A feature of order k is held back by 1/k."""
    parts = [variable.features / variable.orders for variable in variables]
    if len(variables) > 1:
        couples = combinations(range(len(variables)), 2)
        terms = [
            (first * second, a, i, b, j)
            for a, b in couples
            for i, first in enumerate(variables[a].orders)
            for j, second in enumerate(variables[b].orders)
            if first + second <= _PAIR_ORDER
        ]
        crossed = [parts[a][:, i] * parts[b][:, j] for _, a, i, b, j in sorted(terms)[:_PAIR_FEATURES]]
        centers = first_distinct(leading[rng.permutation(len(leading))].astype(float), _CENTERS)
        kernel = KernelBasis.on(centers, _BANDWIDTH * median_distance(centers))(leading)
        parts += [np.column_stack(crossed) / len(variables) ** 0.5, 2 * kernel]
    return np.hstack(parts)
