"""The columns that are no features: a treatment, and an outcome."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ratiokit._core import Array, InputError
from ratiokit._display import listing
from ratiokit._tables import MIN_ROWS, Column, Table, is_name
from ratiokit._tables.column import label
from ratiokit._tables.screening import check_complete, common_kind
from ratiokit._tables.spelling import fold

# By the alphabet alone, "placebo" would be the treatment beside "drug", and "untreated" beside "treated".
_ABSENT = re.compile(r"(?i)control|placebo|holdout|baseline|standard|usual|without|non|un|(no|not|old)(\b|_)")
_LISTED = 4  # values, in a message


def read_treatment(table: Table, name: Hashable, treated: Any) -> tuple[Array, list[str]]:
    """1 for each treated row and 0 for each control; and the control's value, then the treated one."""
    subject = f"The treatment {name!r}"
    arm, values = _two_values(_complete([table], name, "treatment"), subject, treated, "treated")
    for value, count in zip(values, np.bincount(arm), strict=True):
        if count < MIN_ROWS:
            raise InputError(f"{subject} is {value!r} in {count} row(s), and at least {MIN_ROWS} are needed.")
    return arm, values


def read_outcome(tables: Sequence[Table], name: Hashable, option: str, positive: Any) -> tuple[Array, str]:
    """The numbers of each table in turn, and words for their mean."""
    columns, subject = _complete(tables, name, option), f"The column {name!r} ({option})"
    if columns[0].kind == "date":
        raise InputError(f"{subject} holds dates, and must hold numbers or two answers, such as yes and no.")
    if columns[0].kind != "number" or positive is not None:
        subject += ", of which positive= names an answer," * (positive is not None)
        y, values = _two_values(columns, subject, positive, "positive")
        return y.astype(float), f"the share of {name} = {values[1]}"
    y = np.concatenate([column.values for column in columns], dtype=float)
    if not np.ptp(y):
        raise InputError(f"{subject} is {label(y[0])} in all {len(y):,} rows, so there is nothing to compare.")
    return y, f"the mean of {name}"


def _complete(tables: Sequence[Table], name: Hashable, option: str) -> list[Column]:
    if not is_name(name):
        raise InputError(f"{option} must be a column's name, not {type(name).__name__}. Put the values in the table.")
    for table in tables:
        check_complete(f"The column {name!r} ({option})", table.column(name, option), table.role)
    return common_kind(name, tables)


def _two_values(columns: list[Column], subject: str, chosen: Any, option: str) -> tuple[Array, list[str]]:
    """Codes of 0 and 1, and the values that they stand for. The second is `chosen`, or else the later in order."""
    if columns[0].kind == "category":
        levels = set().union(*(column.used_levels for column in columns))
        values = sorted(levels, key=lambda level: (not _ABSENT.match(level), fold(level), level))
        codes = np.concatenate([column.codes_in(values) for column in columns])
        count = len(values)
    else:
        distinct, codes = np.unique(np.concatenate([column.values for column in columns]), return_inverse=True)
        values, count = [columns[0].spell(value) for value in distinct[:_LISTED]], len(distinct)
    shown = listing([repr(value) for value in values[:_LISTED]]) + ", …" * (count > _LISTED)
    if count != 2:
        remedy = " Keep the rows of two, or merge some." * (count > 2)
        raise InputError(f"{subject} has {count:,} value(s) ({shown}), and must have two.{remedy}")
    if chosen is None or fold(label(chosen)) == fold(values[1]):
        return codes, values
    if fold(label(chosen)) != fold(values[0]):
        raise InputError(f"{option}= names {chosen!r}, but the values are {shown}.")
    return 1 - codes, values[::-1]
