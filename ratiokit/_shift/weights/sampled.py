"""A table, and how its rows were sampled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ratiokit._core import Array, InputError
from ratiokit._core.samples import WeightedRows, draw, draw_others, effective_size, group_sums, systematic
from ratiokit._ratios.base.protocol import FITTING_ROWS
from ratiokit._shift.level_counts import Side
from ratiokit._tables import MIN_ROWS, Table
from ratiokit._tables.groups import check_group_count, group_keys
from .quantities import Quantities, quotient

# Independent groups may be merged without biasing a variance. So many keep their sums small, and it steady.
_MERGED_GROUPS = 2000


@dataclass(frozen=True)
class Sampled:
    """`design` weighs the rows, with any `counts` in it. They are worth `size` independent rows, but for `groups`.

    A table of cells has `counts`, the observed rows for which each stands. Its `size` is infinite if it is exact.
    """

    table: Table
    design: Array | None
    size: float
    counts: Array | None = None
    groups: Array | None = None
    n_groups: int = 0
    freedom: float = np.inf  # of a variance between the groups

    @classmethod
    def read(cls, table: Table, weight: Any, groups: Any = None, count: Any = None) -> Self:
        """From the options of those names, after the table's role."""
        role = table.role
        design, counts = table.weights(weight, f"{role}_weight"), table.weights(count, f"{role}_count")
        if counts is None:
            found = cls(table, design, len(table) if design is None else effective_size(design))
        else:
            counts = np.asarray(counts)
            if counts.sum() < MIN_ROWS:
                raise InputError(f"{role}_count adds up to {counts.sum():g} rows. For shares, use {role}_weight.")
            each = np.ones(len(table)) if design is None else np.asarray(design)
            found = cls(table, counts * each, float((counts @ each) ** 2 / (counts @ each**2)), counts)
        if groups is None:
            return found
        codes, distinct = pd.factorize(group_keys(table, groups, f"{role}_groups"))
        codes, weights = codes % _MERGED_GROUPS, None if found.design is None else np.asarray(found.design)
        worth = check_group_count(codes, weights, f"{role}_groups", f"the {role}")
        return replace(found, groups=codes, n_groups=len(distinct), freedom=max(worth - 1, 1))

    def check_rows(self) -> None:
        """Refuse too few rows, unless they are cells."""
        if self.counts is None:
            Table.read(self.table, self.table.role)
            if self.design is not None and (count := int((self.design > 0).sum())) < MIN_ROWS:
                option = f"{self.table.role}_weight"
                raise InputError(f"{option} is positive in {count} row(s), and at least {MIN_ROWS} are needed.")

    @property
    def n_rows(self) -> int:
        """The observed rows, where cells say how many there were."""
        return len(self.table) if self.counts is None or np.isinf(self.size) else round(self.counts.sum())

    @property
    def side(self) -> Side:
        return Side(self.table, self.design, self.groups, None if self.counts is None else self.size)

    @cached_property
    def weights(self) -> Array:
        """The design weights, or else ones."""
        return self.table.derive(lambda part: np.ones(len(part))) if self.design is None else self.design

    def draw(self, rng: np.random.Generator, limit: int = FITTING_ROWS) -> "Drawn":
        """A bounded sample of the observed rows, in memory."""
        if self.counts is None:
            at = draw(len(self.table), limit, rng, self.design)
        else:
            at = systematic(self.counts, limit if np.isinf(self.size) else min(self.n_rows, limit))
        weights = None if self.design is None else np.asarray(self.design[at])
        if weights is not None:
            weights = weights if self.counts is None else weights / self.counts[at]
            at, weights = at[weights > 0], weights[weights > 0]  # `draw` cannot look through distributed weights
        return Drawn(at, self.table[at], weights, None if self.groups is None else self.groups[at])

    def growing(self, drawn: "Drawn", features: Callable[[Table], Array], rng: np.random.Generator) -> WeightedRows:
        """The drawn rows' features, as a sample that can supply more where rows are independent."""

        def others(count: int) -> WeightedRows:
            at = draw_others(len(self.table), drawn.positions, count, rng)
            return WeightedRows(features(self.table[at]), None if self.design is None else np.asarray(self.design[at]))

        return replace(drawn.sample(features), others=others if self.counts is None and self.groups is None else None)

    def by_group(self, quantities: Quantities, work: Callable[..., Array], *per_row: Any, width: int = 1) -> Array:
        """Each group's sum of the rows that `work` makes of a block's quantities and its piece of each array."""

        def block(values: Array, groups: Array, *own: Any) -> Array:
            return group_sums(work(values, *own), groups, min(self.n_groups, _MERGED_GROUPS))

        return quantities.total(self.table, block, self.groups, *per_row, width=width)

    def mean_errors(self, quantities: Quantities, mean: Array) -> Array:
        """R, with a row for each group, for which RᵀR is the covariance of the quantities' means."""
        total = float(self.weights.sum())
        pulls = self.by_group(quantities, lambda values, weights: weights[:, None] * (values - mean), self.weights)
        return pulls / total * np.sqrt(1 + 1 / self.freedom)

    def design_effects(self, quantities: Quantities) -> Array:
        """The factor by which the groups widen the variance of each quantity's mean."""
        if self.groups is None:
            return np.ones(len(quantities.labels))
        ((mean, variance),) = replace(quantities, marks=np.full(len(quantities.labels), -1)).summaries(
            self.table, self.design
        )
        return np.fmax(quotient(self.size * (self.mean_errors(quantities, mean) ** 2).sum(axis=0), variance), 1)


class Drawn(NamedTuple):
    positions: Array
    table: Table
    weights: Array | None
    groups: Array | None

    @property
    def side(self) -> Side:
        return Side(self.table, self.weights, self.groups)

    def sample(self, features: Callable[[Table], Array]) -> WeightedRows:
        return WeightedRows(features(self.table), self.weights, self.groups)
