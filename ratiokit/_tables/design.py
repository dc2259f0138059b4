"""How a table's rows were sampled: as a user declares it, and as arrays."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from ratiokit._core import Array
from ratiokit._core.samples import WeightedRows, effective_size, group_codes

GROUPS, STRATA = "groups", "strata"  # the roles of their columns
_PER_ROW = "weights", "counts", "groups", "folds", "strata", "population", "replicates"


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """A table, and how it was sampled, as every task reads it. The public class adds the estimates."""

    table: Any
    _: KW_ONLY
    weight: Any = None
    count: Any = None
    groups: Any = None
    strata: Any = None
    population: Any = None
    replicates: Any = None
    replicate_scale: float | None = None

    @property
    def _parts(self) -> dict[str, Any]:
        """Those that are given."""
        found = {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        return {name: part for name, part in found.items() if is_given(part)}

    def __repr__(self) -> str:
        parts = [
            f"{name}={part!r:.60}" if isinstance(part, str | list | float) else f"{name}=…"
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
    strata, population
        Each row's stratum, as a key; and the clusters, or else rows, that this has in the population.
    replicates, replicate_scale
        For each row, its weight in each replicate over its design weight; and c in the variance c Σ (θᵣ − θ)².
    """

    weights: Array | None = None
    counts: Array | None = None
    groups: Array | None = None
    roles: Mapping[Hashable, str] = field(default_factory=dict)
    origin: Array | None = None
    n_listed: int = 0
    folds: Array | None = None
    is_inferred: bool = False
    strata: Array | None = None
    population: Array | None = None
    replicates: Array | None = None
    replicate_scale: float = 1.0

    @classmethod
    def stacked(cls, designs: Sequence["Design"], sizes: Sequence[int]) -> Self:
        """Of tables of these sizes, one below another. Each one's weights average 1, and groups are codes from 0.

        No two tables share a stratum. The rows of one without strata have −1, and without replicates NaN.
        """

        def joined(arrays: list[Array | None], fill: Any) -> Array | None:
            if all(array is None for array in arrays):
                return None
            pairs = zip(arrays, sizes, strict=True)
            return np.concatenate([np.full((n, *np.shape(fill)), fill) if own is None else own for own, n in pairs])

        starts, width = np.cumsum([0, *sizes]), max(design.n_replicates for design in designs)
        strata = [
            None if (own := each.stratum_codes) is None else at + own for each, at in zip(designs, starts, strict=False)
        ]
        contrasts = [
            None if (own := design.contrasts) is None else np.pad(own, [(0, 0), (0, width - own.shape[1])])
            for design in designs
        ]
        replicates = joined(contrasts, np.full(width, np.nan))
        weights = [
            np.ones(n) if design.weights is None else design.weights / design.weights.mean()
            for design, n in zip(designs, sizes, strict=True)
        ]
        return cls(
            np.concatenate(weights),
            joined([design.counts for design in designs], 1.0),
            group_codes([design.groups for design in designs], sizes),
            strata=joined(strata, -1),
            population=joined([design.population for design in designs], np.inf),
            replicates=None if replicates is None else 1 + replicates,
        )

    def __getitem__(self, rows: slice | Array) -> "Design":
        parts: dict[str, Any] = {
            name: np.asarray(own[rows]) for name in _PER_ROW if (own := getattr(self, name)) is not None
        }
        return replace(self, **parts, origin=None, n_listed=0)

    @property
    def stratum_codes(self) -> Array | None:
        """From 0, and −1 for none. A finite population without strata is one stratum."""
        if self.strata is None:
            return None if self.population is None else np.zeros(len(self.population), int)
        return self.strata if self.strata.dtype.kind == "i" else np.unique(self.strata, return_inverse=True)[1]

    @property
    def n_replicates(self) -> int:
        return 0 if self.replicates is None else self.replicates.shape[1]

    @property
    def contrasts(self) -> Array | None:
        """√c (factor − 1) for each row and replicate. Times the influence values, they give the replicates' errors."""
        return None if self.replicates is None else np.sqrt(self.replicate_scale) * (self.replicates - 1)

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
