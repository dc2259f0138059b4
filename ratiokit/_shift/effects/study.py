"""The table of an observational study, any target, and the columns to adjust for."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from ratiokit._core import InputError
from ratiokit._display import listing
from ratiokit._inference.leakage import outcome_copies
from ratiokit._tables import Encoding, Names, Outcome, Table, TableLike, aligned, as_names
from ratiokit._tables.design import GROUPS, STRATA
from ratiokit._tables.repeats import with_repeats
from ratiokit._tables.sampling import PARTS, observed, read_listed


def read_study(table: TableLike, target: TableLike | None, groups: Any, keep: Names | None) -> list[Table]:
    """A target that has the columns of the table's groups has those groups too, unless it declares its own."""
    tables = [read_listed(table, "table", takes=PARTS, groups=("groups", groups))]
    if target is not None:
        tables = aligned([tables[0], read_listed(target, "target", takes=PARTS)])
        names = [name for name, role in tables[0].design.roles.items() if role == GROUPS]
        if tables[1].design.groups is None and all(name in tables[1].columns for name in names):
            tables[1] = read_listed(tables[1], "target", takes=PARTS, groups=("groups", names))
    first, *others = map(observed, with_repeats(tables, keep=keep))
    # Even a census shows each row under one treatment alone, so an effect has no finite population correction.
    return [replace(first, design=replace(first.design, population=None)), *others]


def confounders(
    tables: list[Table],
    roles: dict[Hashable, str],
    outcome: Outcome,
    columns: Names | None,
    exclude: Names | None,
    keep: Sequence[Hashable] = (),
) -> Encoding:
    """The table alone decides which columns are used: a confounder must not be dropped for the target's sake.

    Its first rows are those that have the `outcome`. A stratum may be a confounder like any other column.
    """
    own_roles, other_roles = (
        {name: role for name, role in each.design.roles.items() if role != STRATA} for each in (tables[0], tables[-1])
    )
    table = replace(tables[0], design=replace(tables[0].design, roles=own_roles))
    roles = roles | {outcome.name: "outcome"}
    response = replace(table, columns={name: table.columns[name] for name in roles})
    own = [name for name in as_names(exclude) if name in table.columns or name not in tables[-1].columns]
    for name in keep:
        table.column(name, "by")
    columns = None if columns is None else [*as_names(columns), *keep]
    copies = outcome_copies(
        [table[: len(outcome.values)]], outcome.values, [*roles, *own_roles, *as_names(columns), *own, *keep]
    )
    reserved = {name: role for name, role in other_roles.items() if name not in keep} | copies | roles
    encoding = Encoding.fit(
        [table], columns=columns, exclude=own, keep=keep, reserved=reserved, response=response, may_be_empty=True
    )
    if lacking := [repr(name) for name in encoding.kinds if name not in tables[-1].columns]:
        raise InputError(
            f"target lacks {listing(lacking, 5)}, which the effect is adjusted for. Add it there, or list it in "
            "exclude= if it is no confounder of the treatment and the outcome."
        )
    if len(tables) > 1 and encoding.features:  # the target may have further levels, or missing values
        encoding = encoding.with_features(Encoding.fit(tables, columns=list(encoding.kinds), keep=keep).features)
    return encoding.check_width()
