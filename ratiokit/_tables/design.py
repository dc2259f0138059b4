"""How a table's rows were sampled: as a user declares it, and as arrays."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from ratiokit._core import Array
from ratiokit._core.samples import WeightedRows, effective_size, group_codes

GROUPS = "groups"  # the role of their columns


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """A table, and how it was sampled. It stands wherever a task takes a table.

    Each part is a column's name, or one value for each row. A column that is named here is no feature, except that a
    margin or `calibrate` may still match one of `groups`. A task refuses by name a part that it cannot honour.

    Parameters
    ----------
    table : table or array
    weight : optional
        Design weights: the inverse of each row's probability of being sampled, on any scale. A row of weight 0 is
        left out.
    count : optional
        The observed rows for which each row stands, as in a census table. The answer is that of so many rows.
    groups : optional
        Clusters: rows that share its value are not independent. Several names make a cluster together. A value that
        two tables share is one cluster.

    Examples
    --------
    >>> from ratiokit import Sample, importance_weights
    >>> poll = {"sex": ["f", "m", "m", "m"] * 25}
    >>> census = Sample({"sex": ["f", "m"], "people": [5200, 4800]}, count="people")
    >>> round(importance_weights(poll, census, calibrate="sex").mean("sex").estimate["f"], 2)
    0.52
    """

    table: Any
    _: KW_ONLY
    weight: Any = None
    count: Any = None
    groups: Any = None

    @property
    def _parts(self) -> dict[str, Any]:
        """Those that are given."""
        found = {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        return {name: part for name, part in found.items() if is_given(part)}

    def __repr__(self) -> str:
        parts = [
            f"{name}={part!r:.60}" if isinstance(part, str | list) else f"{name}=…"
            for name, part in self._parts.items()
        ]
        return f"Sample({', '.join([f'<{type(self.table).__name__}>', *parts])})"


def is_given(part: Any) -> bool:
    return part is not None and not (isinstance(part, list | tuple) and not part)


def unwrapped(data: Any) -> Any:
    """The table of a `Sample`, for an answer at each row, on which the design has no bearing."""
    return data.table if isinstance(data, Sample) else data


@dataclass(frozen=True)
class Design:
    """A value for each row of a table, or None in the plain case.

    Attributes
    ----------
    weights
        The design weight times the count. Those of a Dask table are a Dask array.
    counts
        The independent observations for which a row stands.
    groups
        Keys, which are the same in any table.
    roles
        The columns that hold these, and so are no features.
    origin, n_listed
        If the rows are not those that the user listed: the listed row that each is a copy of, and how many were listed.
    folds
        If level effects were learnt from these rows: each one's fold, without which its own effects were learnt.
    is_inferred
        Whether the groups were found in the rows, and not declared.
    """

    weights: Array | None = None
    counts: Array | None = None
    groups: Array | None = None
    roles: Mapping[Hashable, str] = field(default_factory=dict)
    origin: Array | None = None
    n_listed: int = 0
    folds: Array | None = None
    is_inferred: bool = False

    @classmethod
    def stacked(cls, designs: Sequence["Design"], sizes: Sequence[int]) -> Self:
        """Of tables of these sizes, one below another. Each one's weights average 1, and groups are codes from 0."""

        def joined(arrays: list[Array | None]) -> Array:
            return np.concatenate([np.ones(n) if each is None else each for each, n in zip(arrays, sizes, strict=True)])

        counts = [each.counts for each in designs]
        return cls(
            joined([None if each.weights is None else each.weights / each.weights.mean() for each in designs]),
            None if all(each is None for each in counts) else joined(counts),
            group_codes([each.groups for each in designs], sizes),
        )

    def __getitem__(self, rows: slice | Array) -> "Design":
        parts = self.weights, self.counts, self.groups, self.folds
        weights, counts, groups, folds = (None if each is None else np.asarray(each[rows]) for each in parts)
        return replace(self, weights=weights, counts=counts, groups=groups, folds=folds, origin=None, n_listed=0)

    @property
    def is_plain(self) -> bool:
        return self.weights is None and self.counts is None and self.groups is None

    def on(self, rows: Array) -> WeightedRows:
        """The table's encoded rows, as the core takes them."""
        return WeightedRows(rows, self.weights, self.groups)

    def effective_size(self, n_rows: int) -> float:
        """Kish's, over the observations. It takes no account of groups."""
        if self.weights is None:
            return n_rows
        if self.counts is None:
            return effective_size(self.weights)
        shares = np.asarray(self.weights / self.weights.sum())
        return float(1 / np.sum(shares**2 / np.where(shares > 0, self.counts, 1)))

    def effective_groups(self) -> float:
        """The number of equal groups whose mean would be as precise; infinite without groups."""
        if self.groups is None:
            return np.inf
        return WeightedRows(
            self.groups, None if self.weights is None else np.asarray(self.weights), self.groups
        ).effective_units

    def from_listed(self, values: Any) -> Any:
        """An array, column or table with an entry for each listed row, at these rows."""
        return values if self.origin is None else values[self.origin]

    def to_listed(self, weights: Array) -> Array:
        """Weights of these rows as those of the listed ones, with the same mean. A row that was left out gets 0."""
        if self.origin is None:
            return weights
        return np.bincount(self.origin, weights, self.n_listed) * (self.n_listed / len(weights))
