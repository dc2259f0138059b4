"""A raw table's columns as variables, checked and screened."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from ratiokit._core import Array, InputError, check_limit
from ratiokit._core.ranks import mid_ranks, normal_score, orthonormalised, rank_basis
from ratiokit._core.scaling import standardized
from ratiokit._tables import Column, Encoding, Names, Table, as_names
from ratiokit._tables.features import EFFECT, effects_of, fit_features
from ratiokit._tables.identifiers import screened_out
from ratiokit._tables.levels import FALSE_EFFECT, fitted_to, unfolded
from ratiokit._tables.screening import check_finite, note_stray_text
from ratiokit._tables.text import is_text
from .variables import MAX_CLASSES, ORDERS, Variable

ColumnBasis = Callable[[Column], Variable]

_MAX_COLUMNS = 200  # a joint variable's features grow with them
_MAX_RESPONSE_FEATURES = 30  # each is fitted at every step of a search
_EXTREMENESS = 0.7  # a square would have heavy tails, whose few rows a search would chase


def column_variables(
    table: Table,
    keep: Sequence[Hashable] = (),
    response: Table | None = None,
    *,
    basis: ColumnBasis = Variable.of,
    in_sample: bool = False,
) -> list[Variable]:
    """A variable for each column. An identifier that is not in `keep` gets no features, and a warning.

    A column with more values than its basis tells apart also gets its level effects on the `response`: held out, or
    else `in_sample`.
    """
    variables, encodings = {}, level_encodings(table, response)
    for name, column in table.columns.items():
        check_finite(name, column, table.role)
        note_stray_text(name, column, table.role)
        if name not in keep and screened_out(name, [column], response):
            variables[name] = basis(Column("number", np.zeros(len(table))))
        elif name in encodings:
            encoding, own = encodings[name]
            effects = encoding.encode(unfolded(own) if in_sample else own)
            variables[name] = basis(column).with_effects(
                standardized(effects[:, [label == EFFECT for _, label in encoding.labels]])
            )
        else:
            variables[name] = basis(column)
    return list(variables.values())


def level_encodings(table: Table, response: Table | None) -> dict[Hashable, tuple[Encoding, Table]]:
    """For each column that has level effects on the response, its own encoding, and the table with its folds."""
    names = [name for name, column in table.columns.items() if response is not None and has_many_levels(column)]
    found = {}
    for name in names:
        own = replace(table, columns={name: table.columns[name]}, named=True)
        encoding = Encoding([fit_features(name, [own.columns[name]], MAX_CLASSES)], {}, [name], True)
        encoding, own = fitted_to(encoding, own, cast(Table, response), FALSE_EFFECT / len(names))
        if effects_of(encoding.features[0]):
            found[name] = encoding, own
    return found


def has_many_levels(column: Column) -> bool:
    if column.kind == "category":
        return len(column.used_levels) > MAX_CLASSES and not is_text(column)
    return column.may_be_codes and len(np.unique(column.values)) > 1 + ORDERS


def side_variables(
    table: Table, keep: Names | None = None, response: Table | None = None, **options: Any
) -> list[Variable]:
    """The columns of one side of a dependence. A lone number is what the user asked about, whatever it looks like."""
    check_limit(f"{table.role} has", len(table.columns), "columns", _MAX_COLUMNS, "Try rank_features.")
    kept = list(table.columns) if len(table.columns) == 1 else as_names(keep)
    return column_variables(table, kept, response, **options)


def response_features(response: Table) -> Array:
    """Orthonormal functions of a response: its classes, or its value, its extremeness and two waves of its rank."""
    parts: list[Array] = []
    orders: list[int] = []
    for name, column in response.columns.items():
        check_finite(name, column, response.role)
        variable = Variable.of(column, size=4)
        if variable.orders.max(initial=0) > 1 and not column.missing.any():
            values, ranks = column.values[:, None], mid_ranks(column.values)
            extremeness, waves = np.abs(normal_score(ranks)) ** _EXTREMENESS, rank_basis(ranks, 4)[:, 2:]
            parts.append(np.c_[standardized(values), extremeness, waves])
            orders += [1, 2, 3, 4]
        else:
            parts.append(variable.features)
            orders += variable.orders.tolist()
    psi = orthonormalised(np.hstack(parts)[:, np.argsort(orders, kind="stable")[:_MAX_RESPONSE_FEATURES]])[0]
    if not psi.shape[1]:
        raise InputError(f"{response.role} is constant, or has no class of several rows, so nothing can depend on it.")
    return psi.astype(float)


def paired_variables(
    tables: Sequence[Table], keep: Names | None, **options: Any
) -> tuple[list[Variable], list[Variable]]:
    """The columns of the first two tables. `options` are those of `column_variables`."""
    x, y = tables[0], replace(tables[1], design=tables[0].design)
    return side_variables(x, keep, y, **options), side_variables(y, keep, x, **options)
