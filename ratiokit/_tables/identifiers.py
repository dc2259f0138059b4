"""Columns that would tell rows or tables apart without saying anything about them."""

import re
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from scipy.special import fdtrc

from ratiokit._core import TINY, Array, note
from ratiokit._core.ranks import mid_ranks
from .column import FEW_VALUES, Column
from .table import Table
from .text import is_text

IDENTIFIER, TIMES_APART = "identifier", "time ranges do not meet"
_ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|key|uuid)$|[a-z](Id|ID)$|^(?i:id)[\W_]|[\W_](?i:no|nr)\.?$|^(?i:(row[\W_]?)?index)$|^Unnamed: 0$"
)
# Of those whose rows belong together, however many each has. A product's or a shop's is a category.
_UNIT_NAME = re.compile(
    r"(?i)^(id|(.*[\W_])?(account|case|client|cust(omer)?|device|employee|family|hh|household|member|participant|patient"
    r"|person|respondent|session|student|subject|user|visitor)[\W_]?(id|key|no|nr|uuid))$"
)
TIME_NAME = re.compile(r"(?i)timestamp|(^|[\W_])(date|datetime|epoch|ts)($|[\W_])|_at$|^(time|year|month|week|day)$")
# Distinct values for each row, above which a column may be an identifier: any; one so named; one whose ranges part.
_MOSTLY_DISTINCT, _REPEATING_ID, _GROUP_ID = 0.5, 0.2, 0.05
_DENSE = 1.5  # the range of row numbers, over their count, when a few rows were dropped
_HEAD_ROWS = 20_000  # show how distinct the values are
_BINS, _CLASSES = 8, 5  # of a number, and of a response, between which a dependence is sought
_SURE = 1e-3  # the probability that an idle column seems to predict the response


def screened_out(
    name: Hashable, columns: Sequence[Column], response: Table | None, *, is_alone: bool = False
) -> str | None:
    """The `giveaway` reason to leave a column out, with a warning.

    A count by ones numbers the rows, whatever it predicts in a sorted file. Any other without an identifier's name,
    such as a ladder of doses, is kept if it predicts the response, and so is a table's only column.
    """
    if (reason := giveaway(name, columns)) is None:
        return None
    is_telling = response is not None and predicts(columns[0], response)
    if is_telling and columns[0].kind == "number" and not (_ID_NAME.search(str(name)) or _UNIT_NAME.match(str(name))):
        if is_alone:
            return None
        if (np.diff(columns[0].values) != 1).any():
            text = (
                f"Column {name!r} counts upward, but predicts the response, so it is used. If it numbers rows, "
                "exclude it."
            )
            note("possible_identifier", text, name)
            return None
    though = ", though it predicts the response" * is_telling
    note(
        "column_left_out",
        f"Column {name!r} was left out ({reason}){though}. To use it, list it with the rest in columns.",
        name,
    )
    return reason


def giveaway(name: Hashable, columns: Sequence[Column]) -> str | None:
    if is_text(*columns):
        return None
    if _is_identifier(str(name), columns):
        return IDENTIFIER
    is_time = columns[0].kind == "date" or (columns[0].kind == "number" and TIME_NAME.search(str(name)))
    return TIMES_APART if is_time and len(columns) == 2 and _apart(*columns) else None


def predicts(column: Column, response: Table) -> bool:
    """By analysis of variance: of the response's ranks or classes, between the column's levels or ranges."""
    places = column.values if column.kind == "category" else np.floor(_BINS * mid_ranks(np.nan_to_num(column.values)))
    level, sizes = np.unique(places, return_inverse=True, return_counts=True)[1:]
    outcomes = [outcome for each in response.columns.values() for outcome in _outcomes(each) if np.ptp(outcome)]
    between, within = len(sizes) - 1, len(level) - len(sizes)
    for outcome in outcomes if between and within else []:
        centred = outcome - outcome.mean()
        explained = np.sum(np.bincount(level, centred) ** 2 / sizes)
        unexplained = max(centred @ centred - explained, TINY)
        if fdtrc(between, within, (explained / between) / (unexplained / within)) < _SURE / len(outcomes):
            return True
    return False


def _outcomes(response: Column) -> Iterator[Array]:
    if response.kind == "category":
        yield from (1.0 * (response.values == code) for code in np.argsort(-response.counts)[:_CLASSES])
    else:
        ranks = mid_ranks(np.nan_to_num(response.values))
        yield from (ranks, np.abs(ranks - 0.5))


def _is_identifier(name: str, columns: Sequence[Column]) -> bool:
    if _UNIT_NAME.match(name) and all(len(np.unique(each.values[:_HEAD_ROWS])) >= FEW_VALUES // 2 for each in columns):
        return True
    named = bool(_ID_NAME.search(name))
    if columns[0].kind == "category":
        counts = [column.counts[column.counts > 0] for column in columns]
        distinct = [len(each) / max(each.sum(), 1) for each in counts if len(each) >= FEW_VALUES // 2]
        if named and len(columns) == 2 and distinct and set(columns[0].levels).isdisjoint(columns[1].levels):
            return True
        return len(distinct) == len(columns) and min(distinct) > (_REPEATING_ID if named else _MOSTLY_DISTINCT)
    if columns[0].kind != "number":
        return False
    heads = [column.values[:_HEAD_ROWS] for column in columns]
    heads = [values[~np.isnan(values)] for values in heads]
    if any(len(values) < FEW_VALUES // 2 or (values != np.round(values)).any() for values in heads):
        return False
    distinct = [len(np.unique(values)) / len(values) for values in heads]
    if named:
        return min(distinct) > _MOSTLY_DISTINCT or (
            len(columns) == 2 and min(distinct) > _GROUP_ID and _apart(*columns)
        )
    return min(distinct) == 1 and min(map(len, heads)) >= FEW_VALUES and _numbers_rows(columns)


def _numbers_rows(columns: Sequence[Column]) -> bool:
    """Whether distinct whole numbers fill their ranges, and start at 0 or 1 or else go on in the other table."""
    ranges = [(np.nanmin(column.values), np.nanmax(column.values), len(column.values)) for column in columns]
    if any(high - low >= _DENSE * size for low, high, size in ranges):
        return False
    if len(columns) == 1:  # in another order they are a ranking, or else harmless
        return bool(ranges[0][0] in (0, 1) and (np.diff(columns[0].values) > 0).all())
    return all(low in (0, 1) for low, _, _ in ranges) or _apart(*columns)


def _apart(first: Column, second: Column) -> bool:
    """Whether two ranges do not meet, beyond the few rows of a shared boundary day."""
    if first.missing.all() or second.missing.all():
        return False
    (low, high), (start, end) = (np.nanquantile(column.values, [0.05, 0.95]) for column in (first, second))
    return bool(high <= start or end <= low) and (low, high) != (start, end)
