"""The door of every task: a table or a `Sample`, read and checked once."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ratiokit._core import Array, InputError, check_number
from ratiokit._core.samples import systematic
from .design import GROUPS, STRATA, Design, Sample, is_given
from .groups import group_keys, names_in
from .partitioned import read_any
from .repeats import with_repeats
from .strata import check_parts, nested, replicate_factors, with_population
from .table import MIN_ROWS, Names, Table, TableLike, aligned, is_name, refuse_parts
from .thinning import at_drawn_rows, in_memory

# The parts of a `Sample`, and the fields of a `Design` that hold them.
_FIELDS = {"weight": "weights", "count": "counts", "groups": "groups", "strata": "strata"}
_FIELDS |= {"population": "population", "replicates": "replicates"}
PARTS = *_FIELDS, "replicate_scale"
ROW_PARTS = PARTS[:4]  # the others bear only on an estimate's variance, so a test or a model cannot honour them
ROLES = {"weight": "design weight", "count": "count", "population": "population", "replicates": "replicate weight"}
# Counts are written out as so many rows at most. Past that, each row keeps the count that it still stands for.
_WRITTEN_ROWS = 50_000
_RESAMPLED = 3  # rows for each one, with which rounding adds 2% to a variance

# An option that is short for a part of a `Sample`: its name, and its value.
Shorthand = tuple[str, Any]


def read_sample(
    data: TableLike,
    role: str,
    min_rows: int = MIN_ROWS,
    *,
    response: TableLike = None,
    keep: Names | None = None,
    **options: Any,
) -> Table:
    """The observed rows with their design. The options are those of `with_repeats` and `read_listed`."""
    return observed(with_repeats([read_listed(data, role, **options)], response, keep)[0], min_rows)


def read_listed(
    data: TableLike,
    role: str,
    *,
    takes: Collection[str] = ROW_PARTS,
    may_be_lazy: bool = False,
    **shorthand: Shorthand,
) -> Table:
    """The rows as the user listed them, with their design. Any part but those that the task `takes` is refused."""
    sample = data if isinstance(data, Sample) else Sample(data)
    held = sample.table.design if isinstance(sample.table, Table) else Design()
    given = [part for part, name in _FIELDS.items() if part in sample._parts or getattr(held, name) is not None]
    refuse_parts([part for part in given if part not in takes], role)
    table = (read_any if may_be_lazy else Table.read)(sample.table, role, 0)
    parts = {part: (f"{part}=", value) for part, value in sample._parts.items()}
    for part, (option, value) in shorthand.items():
        if is_given(value):
            if part in parts or part in given:
                raise InputError(f"{role} is a Sample that has its own {part}, so {option} cannot be given too.")
            parts[part] = option, value
    return replace(table, design=_design(table, parts)) if parts else table


def _design(table: Table, parts: dict[str, Shorthand]) -> Design:
    """The table's own, with these further parts."""
    design, roles = table.design, dict(table.design.roles)
    arrays: dict[str, Any] = {}
    for part, (option, value) in parts.items():
        if part in (GROUPS, STRATA):
            arrays[part] = group_keys(table, value, option)
            roles |= {name: part for name in names_in(value, table) if roles.get(name, STRATA) == STRATA}
        elif part in ROLES and part != "replicates":
            is_figure = part == "population" and isinstance(value, Real) and value not in table.columns
            arrays[_FIELDS[part]] = table.weights(np.full(len(table), value) if is_figure else value, option)
            roles |= {value: ROLES[part]} if is_name(value) and not is_figure else {}
    if (counts := arrays.get("counts")) is not None:
        if (total := float(counts.sum())) < MIN_ROWS:
            raise InputError(f"{parts['count'][0]} adds up to {total:g} rows of {table.role}. Shares are weights.")
        weights = arrays.get("weights", design.weights)
        arrays |= {"weights": counts if weights is None else weights * counts, "counts": np.asarray(counts)}
    arrays |= {"population": np.asarray(arrays["population"])} if "population" in arrays else {}
    design = replace(design, **arrays)
    if design.groups is not None and design.strata is not None and {GROUPS, STRATA} & set(parts):
        design = replace(design, groups=nested(design.groups, design.strata))
    if ("replicates" in parts) != ("replicate_scale" in parts):
        raise InputError(
            "Replicate weights and their scale go together. The scale is c in the variance c Σ (θᵣ − θ)², as the "
            "file's guide gives it: for R replicates often 1/R, (R − 1)/R for a jackknife, or 4/R."
        )
    if "replicates" in parts:
        option, names = parts["replicates"]
        scale = check_number(*parts["replicate_scale"], 0, np.inf, "()")
        design = replace(
            design, replicates=replicate_factors(table, names, option, design.weights), replicate_scale=scale
        )
        roles |= dict.fromkeys(names, ROLES["replicates"])
    check_parts(design, table.role)
    return replace(design, roles=roles)


def observed(listed: Table, min_rows: int = MIN_ROWS) -> Table:
    """The table with a row for each observation: a row of no weight is left out, and one with a count is repeated.

    Every task then treats a census table as it would the people in it. A table that is not in memory stays as it is,
    unless it is a short one of counts.
    """
    table = listed = with_population(listed)
    design = listed.design
    is_counted = design.counts is not None and len(listed) < _WRITTEN_ROWS
    if design.weights is not None and (is_counted or type(listed) is Table):
        weights = np.asarray(design.weights)
        counts = np.ones(len(listed)) if design.counts is None else design.counts
        scale = min(_WRITTEN_ROWS / counts.sum(), 1) if is_counted else 0
        copies = np.maximum(np.ceil(counts * scale), 1).astype(int) * (weights > 0)
        if is_counted or not copies.all():
            origin = np.repeat(np.arange(len(listed)), copies)
            weights, counts = (each[origin] / copies[origin] for each in (weights, counts))
            is_whole = bool((counts == 1).all())
            table = _at(
                listed, origin, None if is_whole and (weights == 1).all() else weights, None if is_whole else counts
            )
    size = len(table) if table.design.weights is None else int((table.design.weights > 0).sum())
    if size < min_rows:
        kept = " of any weight" * (size < len(listed))
        raise InputError(f"{table.role} has {size} row(s){kept}, and at least {min_rows} are needed.")
    check_several_groups(table, table.role)
    return table


def check_several_groups(table: Table, name: str) -> None:
    if table.design.effective_groups() == 1:
        raise InputError(f"groups= puts all of {name} in one group, so nothing shows how much groups differ.")


def equally_weighted(table: Table) -> Table:
    """For a method that takes groups but no weights: rows repeated in proportion to their weights, in groups."""
    if (weights := table.design.weights) is None or not np.ptp(weights):
        return replace(table, design=replace(table.design, weights=None, counts=None))
    size = max(min(_RESAMPLED * len(table), _WRITTEN_ROWS), len(table))
    groups = np.arange(len(table), dtype=np.uint64) if table.design.groups is None else table.design.groups
    return _at(replace(table, design=replace(table.design, groups=groups)), systematic(weights, size), None, None)


def _at(table: Table, rows: Array, weights: Array | None, counts: Array | None) -> Table:
    """These rows, which remember where they were listed."""
    found, origin = table[rows], table.listed_positions[rows]
    design = replace(found.design, weights=weights, counts=counts, origin=origin, n_listed=table.n_listed)
    return replace(
        found, columns={name: replace(column, origin=origin) for name, column in found.columns.items()}, design=design
    )


def read_both(
    data: Mapping[str, TableLike],
    groups: Any = None,
    *,
    response: TableLike = None,
    keep: Names | None = None,
    takes: Collection[str] = ROW_PARTS,
    drawn_cells: int = 0,
) -> list[Table]:
    """Aligned samples, from each one's role. The option `groups` names columns of them all.

    Of a table that is not in memory, about `drawn_cells` are drawn. With none, it is refused.
    """
    if is_given(groups) and not (is_name(groups) or (isinstance(groups, list | tuple) and all(map(is_name, groups)))):
        raise InputError("groups must name columns of both tables. For one value a row, give each table as a Sample.")
    tables = aligned([read_listed(each, role, takes=takes, may_be_lazy=drawn_cells > 0) for role, each in data.items()])
    tables = [read_listed(table, table.role, takes=takes, groups=("groups", groups)) for table in tables]
    return list(map(observed, with_repeats([in_memory(table, drawn_cells) for table in tables], response, keep)))


def read_pair(
    x: TableLike,
    y: TableLike,
    roles: tuple[str, str] = ("x", "y"),
    min_rows: int = MIN_ROWS,
    *,
    keep: Names | None = None,
    takes_groups: bool = True,
    drawn_cells: int = 0,
) -> tuple[Table, Table]:
    """Two tables whose rows belong together, `equally_weighted`. The first has the design, and no column of it.

    Unless the method `takes_groups`, it gets one row of each group that was inferred.
    """
    listed = in_memory(read_listed(x, roles[0], may_be_lazy=drawn_cells > 0), drawn_cells)
    y = at_drawn_rows(y, roles[1], listed)
    first = read_sample(listed, roles[0], min_rows, response=y, keep=keep)
    if first.design.is_inferred and not takes_groups:
        at = np.sort(np.unique(np.asarray(first.design.groups), return_index=True)[1])
        first = _at(replace(first, design=replace(first.design, groups=None)), at, first.design[at].weights, None)
    first = equally_weighted(first)
    columns = {name: column for name, column in first.columns.items() if name not in first.design.roles}
    return replace(first, columns=columns), first.beside(y, roles[1])
