"""A raw table's columns as variables, checked and screened."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from ratiokit._core import Array, InputError, check_limit
from ratiokit._core.ranks import mid_ranks, normal_score, orthonormalised, rank_basis
from ratiokit._core.scaling import standardized
from ratiokit._tables import Column, Names, Table, as_names
from ratiokit._tables.identifiers import screened_out
from ratiokit._tables.screening import check_finite, note_stray_text
from .variables import Variable

ColumnBasis = Callable[[Column], Variable]

_MAX_COLUMNS = 200  # a joint variable's features grow with them
_MAX_RESPONSE_FEATURES = 30  # each is fitted at every step of a search
_EXTREMENESS = 0.7  # a square would have heavy tails, whose few rows a search would chase


def column_variables(
    table: Table, keep: Sequence[Hashable] = (), response: Table | None = None, *, basis: ColumnBasis = Variable.of
) -> list[Variable]:
    """A variable for each column. An identifier that is not in `keep` gets no features, and a warning."""
    variables = []
    for name, column in table.columns.items():
        check_finite(name, column, table.role)
        note_stray_text(name, column, table.role)
        is_out = name not in keep and screened_out(name, [column], response)
        variables.append(basis(Column("number", np.zeros(len(table))) if is_out else column))
    return variables


def whole_variable(
    table: Table, keep: Names | None = None, response: Table | None = None, *, basis: ColumnBasis = Variable.of
) -> Variable:
    """All of a table's columns as one variable. A lone number is what the user asked about, whatever it looks like."""
    check_limit(f"{table.role} has", len(table.columns), "columns", _MAX_COLUMNS, "Try rank_features.")
    kept = list(table.columns) if len(table.columns) == 1 else as_names(keep)
    return Variable.joint(column_variables(table, kept, response, basis=basis))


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
    tables: Sequence[Table], keep: Names | None, *, basis: ColumnBasis = Variable.of
) -> tuple[Variable, Variable]:
    x, y = tables
    return whole_variable(x, keep, y, basis=basis), whole_variable(y, keep, x, basis=basis)
