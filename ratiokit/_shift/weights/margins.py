"""A target that is known only by its margins."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from itertools import combinations, pairwise
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from ratiokit._core import InputError, check_number
from ratiokit._tables import MIN_ROWS, Table
from ratiokit._tables.column import label
from ratiokit._tables.spelling import fold

ROUNDED = 0.015  # by how much published shares, rounded to whole percentages, may miss their sum
_PERCENT_LIKE = 200  # a smaller sum, of fractions or beside percentages, is a slip and no count
_SAME_COUNT = 0.003  # totals so close are one count, in millions say, and not percentages that each lack a level
_CROSS = re.compile(r"\s*[*×]\s*")

Key: TypeAlias = tuple[Hashable, ...]
Shares: TypeAlias = dict[tuple[str, ...], float]


class Margins:
    """A target of `importance_weights` that is known only by published shares and means.

    The weights are then raking's: the least change to the design weights that matches every margin.

    Parameters
    ----------
    values : dict
        By a column's name, its mean, or a dict of each level's share, percentage or count. A tuple of names,
        with tuples of levels, is a crossed margin. Shares may miss 1 by rounding, up to 0.015.
    size : float, optional
        The sample behind the margins, whose error then enters the intervals. By default they are exact.

    Examples
    --------
    >>> from ratiokit import Margins, importance_weights
    >>> poll = {"sex": ["f", "m", "m", "m"] * 25, "age": [20, 30, 50, 60, 70] * 20}
    >>> found = importance_weights(poll, Margins({"sex": {"f": 0.52, "m": 0.48}, "age": 47.1}))
    >>> round(found.mean("sex").estimate["f"], 3), round(found.mean("age").estimate, 3)
    (0.52, 47.1)
    """

    def __init__(self, values: Mapping[Any, Any], *, size: float | None = None) -> None:
        if not isinstance(values, Mapping) or not values:
            raise InputError(
                f"values must map each column's name to its mean or to its levels' shares, not {values!r}."
            )
        self.values, self.size = values, None if size is None else check_number("size", size, MIN_ROWS, np.inf, "[)")
        self._means: dict[Hashable, float] = {}
        given: dict[Key, Shares] = {}
        for name, value in values.items():
            key = name if isinstance(name, tuple) else (name,)
            if hasattr(value, "items"):
                given[key] = _levels(key, value)
            elif len(key) == 1 and isinstance(value, Real) and np.isfinite(float(value)):
                self._means[key[0]] = float(value)
            else:
                raise InputError(f"The margin {spell(key)!r} must be a mean, or a dict of shares, not {value!r}.")
        _check_totals(given)
        totals = {key: sum(own.values()) for key, own in given.items()}
        self._population = next((each for each in totals.values() if not is_whole_of(each, 1, 100)), None)
        self._shares = {key: {at: each / totals[key] for at, each in own.items()} for key, own in given.items()}
        for pair in combinations(self._shares.items(), 2):
            _check_agreement(*pair)

    def __repr__(self) -> str:
        return f"Margins({self.values!r}, size={self.size!r})"


def margins_of(table: Table, known: Collection[Hashable], size: float | None) -> Margins:
    """From a table of `column, level, value`. A mean has no level, and * joins a crossed margin's names and levels."""
    named = {fold(name): column for name, column in table.columns.items()}
    if not {"column", "level", "value"} <= set(named) or (numbers := named["value"].as_kind("number")) is None:
        raise InputError(f"{table.role} must have the columns column, level and value, with numbers in the last.")
    spelled, values = {fold(name): name for name in known}, dict[Key, Any]()
    for row, value in enumerate(numbers.values.tolist()):
        name, level = (named[each].as_category().cell(row) for each in ("column", "level"))
        if name is None:
            raise InputError(f"Row {row + 1:,} of {table.role} names no column.")
        key = tuple(spelled.get(fold(each), each) for each in ([name] if fold(name) in spelled else _CROSS.split(name)))
        cell = tuple(_CROSS.split(level or "")) if len(key) > 1 else (level,)
        if key in values and (level is None or not isinstance(values[key], dict) or cell in values[key]):
            raise InputError(f"Row {row + 1:,} of {table.role} gives {name!r} again. Keep one value for each level.")
        if level is None:
            values[key] = value
        else:
            values.setdefault(key, {})[cell] = value
    return Margins(values, size=size)


def spell(parts: Iterable[Hashable]) -> str:
    return " × ".join(map(str, parts))


def is_whole_of(total: float, *wholes: float) -> bool:
    return any(abs(total / whole - 1) <= ROUNDED for whole in wholes)


def _levels(key: Key, given: Any) -> Shares:
    shares: Shares = {}
    seen = set()
    for level, value in given.items():
        cell = tuple(map(label, level if isinstance(level, tuple) else (level,)))
        if len(cell) != len(key):
            raise InputError(f"The margin {spell(key)!r} needs levels of {len(key)} part(s), not {level!r}.")
        if (folded := tuple(map(fold, cell))) in seen:
            raise InputError(f"The margin {spell(key)!r} has the level {level!r} twice.")
        seen.add(folded)
        shares[cell] = check_number(f"The level {spell(cell)!r} of the margin {spell(key)!r}", value, 0, np.inf, "[)")
    return shares


def _check_totals(margins: dict[Key, Shares]) -> None:
    """Each margin adds up to 1, to 100, or to the count that the others do."""
    totals = {key: sum(shares.values()) for key, shares in margins.items()}
    counts = {key: total for key, total in totals.items() if not is_whole_of(total, 1, 100)}
    agree = len(counts) > 1 and np.ptp([*counts.values()]) <= _SAME_COUNT * min(counts.values())
    for key, total in counts.items():
        are_whole = all(value == round(value) for value in margins[key].values())
        if total < _PERCENT_LIKE and not ((are_whole or agree) and total >= MIN_ROWS and len(counts) == len(totals)):
            whole = 1 if total < MIN_ROWS else 100
            raise InputError(f"The margin {spell(key)!r} sums to {total:g}, not to {whole}. Is a level missing?")
    for first, second in pairwise(counts):
        if not is_whole_of(counts[first], counts[second]):
            raise InputError(
                f"The margins {spell(first)!r} and {spell(second)!r} contradict each other: they count "
                f"{counts[first]:,g} and {counts[second]:,g}. If their bases differ, give shares."
            )


def _check_agreement(*margins: tuple[Key, Shares]) -> None:
    """Two margins give the same shares to the columns that they have in common."""
    common = [name for name in margins[0][0] if name in margins[1][0]]
    summed: list[dict[str, float]] = [defaultdict(float), defaultdict(float)]
    for (key, shares), sums in zip(margins, summed, strict=True):
        for cell, share in shares.items():
            sums[spell(fold(cell[key.index(name)]) for name in common)] += share
    for level in sorted(set().union(*summed)):
        if abs(summed[0][level] - summed[1][level]) > ROUNDED:
            raise InputError(
                f"The margins {spell(margins[0][0])!r} and {spell(margins[1][0])!r} contradict each other: they give "
                f"{spell(common)} = {level} the shares {summed[0][level]:.3g} and {summed[1][level]:.3g}."
            )
