"""The two sides of a dependence, with any columns that they are conditioned on, and the information between them."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import digamma

from ratiokit._core import Array, InputError
from ratiokit._dependence.scatter import Scatter
from ratiokit._dependence.table_variables import (
    ColumnBasis,
    has_many_levels,
    level_encodings,
    paired_variables,
    side_variables,
)
from ratiokit._dependence.variables import Variable
from ratiokit._display import listing
from ratiokit._tables import Names, Table, TableLike, read_pair
from ratiokit._tables.features import effects_of
from ratiokit._tables.table import select_each
from .given import MAX_ROWS, TESTED_ORDERS, Given
from .lsmi import renyi_information, squared_basis
from .shannon import shannon_basis, shannon_information

BASES: dict[str, ColumnBasis] = {"squared": squared_basis, "shannon": shannon_basis}
_ADDITIVE = {"squared": renyi_information, "shannon": shannon_information}


@dataclass(frozen=True)
class Sides:
    """`x` has the design. With `z`, the numbers of `x` and `y` are standardized residuals."""

    x: Table
    y: Table
    z: Table | None
    given: Given | None
    keep: Names | None
    n_rows: int

    @classmethod
    def read(
        cls,
        x: TableLike,
        y: TableLike,
        given: TableLike | None,
        columns: Names | None,
        exclude: Names | None,
        is_default: bool,
        rng: np.random.Generator,
    ) -> Self:
        first, second = read_pair(x, y, keep=columns, takes_groups=is_default)
        if given is None:
            first, second = select_each([first, second], columns, exclude)
            return cls(first, second, None, None, columns, first.n_listed)
        if not is_default:
            raise InputError("given= has an estimator of its own, and takes no method= or n_components=.")
        tables, n_rows = select_each([first, second, first.beside(given, "given")], columns, exclude), first.n_listed
        if len(first) > MAX_ROWS:
            at, n_rows = first.draw(MAX_ROWS, rng), min(n_rows, MAX_ROWS)
            tables = [table[at] for table in tables]
        first, second, z = tables
        regression = Given(z, columns, first.design.groups, rng)
        first, second = (regression.standardized(table, columns) for table in (first, second))
        return cls(first, second, z, regression, columns, n_rows)

    @property
    def groups(self) -> Array | None:
        return self.x.design.groups

    @property
    def given_names(self) -> list[Hashable]:
        return [] if self.z is None else list(self.z.columns)

    @property
    def tested_basis(self) -> ColumnBasis:
        return partial(Variable.of, size=TESTED_ORDERS) if self.given else Variable.of

    def variables(self, **options: Any) -> tuple[list[Variable], list[Variable]]:
        return paired_variables([self.x, self.y], self.keep, **options)

    def scatter(self, rng: np.random.Generator) -> Scatter:
        return Scatter.of(self.x, self.y, rng, self.given.changed if self.given else ())

    def information(self, kind: str, rng: np.random.Generator) -> float:
        def estimate(*, in_sample: bool) -> float:
            nats = self._additive_information(kind, in_sample, rng)
            return nats if kind == "shannon" else float(np.expm1(nats) / 2)

        held_out, y = estimate(in_sample=False), replace(self.y, design=self.x.design)
        encodings = [encoding for pair in ((self.x, y), (y, self.x)) for encoding, _ in level_encodings(*pair).values()]
        if not encodings:
            return held_out
        cells = [*self.x.columns.values(), *y.columns.values()]
        if self.groups is None and self.z is None and len(cells) == 2 and all(map(has_many_levels, cells)):
            return max(held_out, contingency_information(cells[0].values, cells[1].values, kind))
        # Held-out level effects of reliability ρ show ρ times their information, and in-sample ones 1/ρ times.
        reliability = float(np.mean([effects_of(encoding.features[0])[0].reliability for encoding in encodings]))
        return held_out + max(estimate(in_sample=True) - held_out, 0) * reliability / (1 + reliability)

    def _additive_information(self, kind: str, in_sample: bool, rng: np.random.Generator) -> float:
        """I(x; y | z) = I(x; y, z) − I(x; z), where x is whichever side depends less on z."""

        def between(first: list[Variable], second: list[Variable]) -> float:
            first, second = ([variable for variable in side if variable.width] for side in (first, second))
            return _ADDITIVE[kind](first, second, self.groups, rng) if first and second else 0.0

        x, y = self.variables(basis=BASES[kind], in_sample=in_sample)
        if self.z is None:
            return between(x, y)
        z = replace(self.z, design=self.x.design)
        on_x, on_y = (side_variables(z, self.keep, table, basis=BASES[kind]) for table in (self.x, self.y))
        known, own, rest = min((between(x, on_x), x, y + on_x), (between(y, on_y), y, x + on_y), key=lambda way: way[0])
        return max(between(own, rest) - known, 0.0)


def given_facts(names: list[Hashable]) -> dict[str, str]:
    return (
        {"Given": listing([name if isinstance(name, str) else f"column {name}" for name in names], 8)} if names else {}
    )


def contingency_information(x: Array, y: Array, kind: str) -> float:
    """Of two columns of many levels, from their table of counts, less its bias.

    Shannon's takes Grassberger's (2003) entropies, and the squared-loss kind counts only pairs of different rows.
    """
    first, second = (np.unique(each, return_inverse=True)[1] for each in (x, y))
    cells, joint = np.unique(first * len(x) + second, return_counts=True)
    rows, columns = np.bincount(first), np.bincount(second)
    if kind == "squared":
        pairs = (rows * (rows - 1.0))[cells // len(x)] * (columns * (columns - 1.0))[cells % len(x)]
        expected = np.sqrt(np.maximum(pairs, 1))
        return float(np.sum(joint * (joint - 1) / expected) - 1) / 2

    def entropy(counts: Array) -> float:
        logs = digamma(counts) + (-1.0) ** counts * (digamma((counts + 1) / 2) - digamma(counts / 2)) / 2
        return float(np.log(len(x)) - counts @ logs / len(x))

    return entropy(rows) + entropy(columns) - entropy(joint)
