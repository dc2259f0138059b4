"""What a monitor knows, and how it is learnt from a reference."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ratiokit._core import InputError, check_limit, note
from ratiokit._tables import Names, Table, as_names
from ratiokit._tables.groups import names_in
from ratiokit._tables.screening import check_finite, note_stray_text
from .batches import reference_batches
from .profiles import STEADY
from .reference import Reference
from .rules import own_sentinel
from .scores import Scorer

MAX_COLUMNS = 1000  # bound the file, and their pairs take seconds to choose


@dataclass(frozen=True)
class State:
    """`layout` has all the reference's columns, to which a batch without names is matched by position."""

    reference: Reference
    alpha: float
    layout: list[Hashable]
    named: bool
    left_out: dict[Hashable, str]
    scorer: Scorer | None

    @classmethod
    def fit(
        cls,
        table: Table,
        groups: Any,
        alpha: float,
        columns: Names | None,
        exclude: Names | None,
        model: Mapping[str, Any] | None,
        rng: np.random.Generator,
    ) -> Self:
        """`model` has the options of a `Scorer`, if there is to be one."""
        batches, n_batches = reference_batches(table, groups, alpha, rng)
        roles = dict.fromkeys(names_in(groups, table), "groups") | ({model["response"]: "response"} if model else {})
        watched, left_out = _watched(table, columns, exclude, roles, [model["prediction"]] if model else [])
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
            inputs = [each.name for each in reference.profiles if each.kind in STEADY]
            scorer = Scorer.fit(table, inputs, batches, rng, **model)
        return cls(reference, alpha, list(table.columns), table.named, left_out, scorer)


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
