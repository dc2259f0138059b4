"""Columns that go together, which a bad join breaks apart while each alone looks as it did."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ratiokit._core import TINY, Array
from ratiokit._tables import Column
from .profiles import MEASURED, Profile

_LEVELS = 3  # of a category, commonest first
_PARTNERS = 2  # for each column, so that the one at fault stands out
_WEAKEST = 0.15  # a correlation whose loss a batch of some hundreds can show
_SURE = 6.0  # standard errors: the best of many correlations is below this by chance
_ROWS = 20_000  # choose the pairs
_LEAST_ROWS = 5  # for a correlation to say anything


class Variable(NamedTuple):
    """A column's normal scores, or the indicator of the known value at the position `value`."""

    column: int
    value: int | None

    def of(self, profile: Profile, column: Column) -> Array:
        if self.value is None:
            return profile.normal_scores(column)
        return np.where(column.missing, np.nan, column.values == profile.known[self.value])


Pair = tuple[Variable, Variable]


def choose_pairs(profiles: Sequence[Profile], columns: Sequence[Column], batches: Sequence[Array]) -> list[Pair]:
    """Each column with those that it follows most closely within batches."""
    variables = [
        Variable(at, value)
        for at, profile in enumerate(profiles)
        for value in ([None] if profile.kind in MEASURED else profile.common[:_LEVELS])
    ]
    if not variables:
        return []
    products = np.zeros((len(variables), len(variables)))
    for rows in batches:
        rows = rows[:: -(-len(rows) * len(batches) // _ROWS)]
        values = np.ma.masked_invalid(
            [variable.of(profiles[variable.column], columns[variable.column][rows]) for variable in variables]
        )
        centred = (values - values.mean(axis=1, keepdims=True)).filled(0)
        products += centred @ centred.T
    scales = np.sqrt(np.diag(products)) + np.sqrt(TINY)
    strengths, owners = np.abs(products) / np.outer(scales, scales), np.array([each.column for each in variables])
    seen = np.minimum([profiles[at].n_values for at in owners], min(sum(map(len, batches)), _ROWS))
    strengths[strengths < np.maximum(_WEAKEST, _SURE / np.sqrt(np.minimum.outer(seen, seen)))] = 0

    pairs: dict[frozenset[int], Pair] = {}
    for column in np.unique(owners):
        own = np.flatnonzero(owners == column)
        rivals = strengths[own] * (owners != column)
        for _ in range(_PARTNERS):
            row, other = np.unravel_index(rivals.argmax(), rivals.shape)
            if rivals[row, other]:
                pairs.setdefault(frozenset([column, owners[other]]), (variables[own[row]], variables[other]))
                rivals[:, owners == owners[other]] = 0
    return list(pairs.values())


def correlation(first: Array, second: Array) -> tuple[int, float]:
    """The rows that have both values, and their correlation. It is NaN if either does not vary."""
    both = ~np.isnan(first + second)
    first, second = first[both], second[both]
    if len(first) < _LEAST_ROWS:
        return len(first), np.nan
    first, second = first - first.mean(), second - second.mean()
    squares = np.sum(first**2), np.sum(second**2)
    if min(squares) < TINY:
        return len(first), np.nan
    return len(first), float(np.clip(np.sum(first * second) / np.sqrt(np.prod(squares)), -1, 1))
