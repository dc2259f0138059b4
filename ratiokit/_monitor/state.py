"""What a monitor knows, and how it is learnt from a reference."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ratiokit._core import Array, InputError, check_limit, check_number, note
from ratiokit._tables import Names, Table, as_names
from ratiokit._tables.design import is_given
from ratiokit._tables.groups import names_in
from ratiokit._tables.screening import check_finite, note_stray_text
from .batches import clock_of, reference_batches
from .reference import Reference
from .rules import own_sentinel
from .scores import Scorer

MAX_TOLERANCE = 1000  # standard deviations, which no change reaches
MAX_COLUMNS = 1000  # bound the file, and their pairs take seconds to choose


@dataclass(frozen=True)
class State:
    """`layout` has all the reference's columns, to which a batch without names is matched by position.

    `period` is in days, and `tolerances` has one for each watched column. A column of times that makes the batches is
    both watched and left out, since a batch need not have it. A state that is not `is_private` came from a file of
    version 1.
    """

    reference: Reference
    alpha: float
    layout: list[Hashable]
    named: bool
    left_out: dict[Hashable, str]
    scorer: Scorer | None
    period: float
    tolerances: Array
    is_private: bool = True
    drawn_share: float = 1.0  # of the rows of a reference that was not in memory

    @classmethod
    def fit(
        cls,
        table: Table,
        groups: Any,
        alpha: float,
        period: float | None,
        tolerance: Any,
        columns: Names | None,
        exclude: Names | None,
        model: Mapping[str, Any] | None,
        rng: np.random.Generator,
    ) -> Self:
        """`model` has the options of a `Scorer`, if there is to be one."""
        if not is_given(groups):
            groups = clock_of(table, period or 1, alpha, table.select(columns, exclude).columns)
            columns = (
                columns if groups is None or columns is None else [name for name in as_names(columns) if name != groups]
            )
        names = names_in(groups, table) if is_given(groups) else []
        keys = [table.per_row(each, "groups") for each in names or [groups] * is_given(groups)]
        if period is not None and all(column.kind != "date" for column in keys):
            raise InputError("period= needs a column of times that makes enough batches. Name it in groups=.")
        batches, n_batches = reference_batches(table, groups, period or 1, alpha, rng)
        roles = dict.fromkeys(names, "groups") | ({model["response"]: "response"} if model else {})
        watched, left_out = _watched(table, columns, exclude, roles, model["prediction"] if model else [])
        clocks = {
            name: table.columns[name]
            for name in names
            if table.columns[name].kind == "date" and name not in as_names(exclude)
        }
        watched = replace(watched, columns=watched.columns | clocks)
        tolerances = _tolerances(tolerance, watched)
        reference, scorer = Reference.fit(watched, batches, n_batches), None
        for profile in reference.profiles:
            if (code := own_sentinel(profile)) is not None:
                note(
                    "sentinel_value",
                    f"Column {profile.name!r} of the reference has {code:.10g}, which looks like a code for a missing "
                    "value, and may let batches with it pass. If it is one, make those cells missing.",
                    profile.name,
                )
        if model:
            scorer = Scorer.fit(table, reference.profiles, batches, rng, **model)
        parts = reference, alpha, list(table.columns), table.named, left_out, scorer, period or 1.0, tolerances
        return cls(*parts, drawn_share=len(table) / table.n_whole)


def _tolerances(tolerance: Any, watched: Table) -> Array:
    if not isinstance(tolerance, Mapping):
        tolerance = dict.fromkeys(watched.columns, 0 if tolerance is None else tolerance)
    for name in tolerance:
        watched.column(name, "tolerance")
    return np.array(
        [check_number("tolerance", tolerance.get(name, 0), 0, MAX_TOLERANCE) for name in watched.columns], float
    )


def _watched(
    table: Table, columns: Names | None, exclude: Names | None, roles: dict[Hashable, str], kept: list[Hashable]
) -> tuple[Table, dict[Hashable, str]]:
    """The columns to watch, and why each other one is not. Those in `kept` always are."""
    if both := [name for name in as_names(columns) if name in roles]:
        raise InputError(f"columns= names {both[0]!r}, which is the {roles[both[0]]} and cannot be watched too.")
    if both := [name for name in kept if name in as_names(exclude) or name in roles]:
        raise InputError(f"The predictions in {both[0]!r} are always watched, so no other option may name them.")
    chosen = table.select(None if columns is None else [*as_names(columns), *kept], exclude).columns
    left_out = {name: "excluded" for name in table.columns if name not in chosen}
    left_out |= {name: "empty" for name, column in chosen.items() if column.missing.all()} | roles
    watched = {name: column for name, column in chosen.items() if name not in left_out}
    if not watched:
        raise InputError(f"No column of {table.role} is left to watch.")
    check_limit(f"{table.role} has", len(watched), "columns", MAX_COLUMNS, "Choose fewer with columns= or exclude=.")
    for name, column in watched.items():
        check_finite(name, column, table.role)
        note_stray_text(name, column, table.role)
    return replace(table, columns=watched), left_out
