"""Groups that nobody declared: an identifier that repeats, and copies of a row."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from zlib import crc32

import numpy as np
import pandas as pd

from ratiokit._core import Array, note
from ratiokit._core.diagnostics import REPEATED_ROWS
from .column import FEW_VALUES, Column
from .groups import FEW_GROUPS, group_keys
from .identifiers import IDENTIFIER, giveaway
from .table import Names, Table, TableLike, as_names

_LEAST_SHARE = 0.05  # of the rows that repeat another; fewer move no standard error by much
_MOST_COPIES = 10  # of a row. More are draws from a list, such as the prices of some products
_ALL_DISTINCT = 0.9  # of the distinct rows, if a column alone tells them apart
_IRREGULAR = 5  # the median step between a measurement's values over its least, which is 1 for a ladder
_BY_CHANCE = 0.05  # other rows that independent columns would make equal to a row
_UNTELLING = 0.2  # the chance that two rows agree in some columns, past which their agreeing confirms no copy
_NEAR_MISSES = 0.25  # of the share of distinct rows that repeat


def with_repeats(tables: Sequence[Table], response: TableLike = None, keep: Names | None = None) -> list[Table]:
    """Aligned tables as listed, with the groups that their rows show. A `response` belongs to the first one's rows.

    A table that declares groups, counts, strata or replicates stays as it is, and so does one that is not in memory. No
    column in `keep` is taken for an identifier.
    """
    found = list(tables)
    for at, table in enumerate(tables):
        design = table.design
        if type(table) is not Table or any(
            each is not None
            for each in (design.groups, design.counts, design.origin, design.stratum_codes, design.replicates)
        ):
            continue
        if (name := _repeating_identifier(table, tables, as_names(keep))) is not None:
            keys, units = _identities(table, name), f"values of {name!r}"
        else:
            beside = Table.read(response, "y", min_rows=0) if response is not None and at == 0 else None
            others = beside.columns.values() if beside is not None and len(beside) == len(table) else ()
            if (codes := _copies([*_measured(table), *others], len(table))) is None:
                continue
            keys, units = _own_keys(codes, table), "distinct rows"
        text = f"The {len(table):,} rows of {table.role} are {len(np.unique(keys)):,} {units}, which count as groups."
        note(REPEATED_ROWS, text, name)
        found[at] = replace(table, design=replace(design, groups=keys, is_inferred=True))
    return found


def _repeating_identifier(table: Table, tables: Sequence[Table], keep: list[Hashable]) -> Hashable:
    """Of several, the one with the fewest values. A lone column is what the user asks about."""
    sizes = {}
    for name, column in table.columns.items() if len(table.columns) > 1 else ():
        alike = [
            each.columns[name] for each in tables if name in each.columns and each.columns[name].kind == column.kind
        ]
        if (
            name in keep
            or name in table.design.roles
            or IDENTIFIER not in (giveaway(name, [column]), giveaway(name, alike))
        ):
            continue
        if (
            FEW_GROUPS
            <= (size := len(pd.unique(column.values[~column.missing])) + column.missing.sum())
            <= (1 - _LEAST_SHARE) * len(table)
        ):
            sizes[name] = size
    return min(sizes, key=sizes.__getitem__, default=None)


def _identities(table: Table, name: Hashable) -> Array:
    """A row without an identifier is a group of its own."""
    keys, known = _own_keys(np.arange(len(table)), table), np.flatnonzero(~table.columns[name].missing)
    keys[known] = group_keys(table[known], name, "groups")
    return keys


def _measured(table: Table) -> Iterable[Column]:
    """A row's number, or its key, would hide that it is a copy."""
    return (column for name, column in table.columns.items() if giveaway(name, [column]) != IDENTIFIER)


def _copies(columns: list[Column], n_rows: int) -> Array | None:
    """A code for each row that only its copies share, or None if rows agree no more than their columns explain."""
    codes, pattern = list[Array](), np.zeros(n_rows, int)
    for column in columns:
        codes.append(pd.factorize(column.values, use_na_sentinel=False)[0])
        pattern = _joined(pattern, codes[-1])
        if pattern.max(initial=0) + 1 > (1 - _LEAST_SHARE) * n_rows:
            return None
    first, sizes = np.unique(pattern, return_index=True, return_counts=True)[1:]
    if len(first) < FEW_VALUES:
        return None
    # Of columns that tell the same, such as a code and its name, one will do.
    informative = {code[first].tobytes(): code for code in codes if code.any()}
    plain = [own for own in informative.values() if own.max() < _ALL_DISTINCT * len(first)]
    fine = [
        (column, own)
        for column, own in zip(columns, codes, strict=True)
        if own.max() >= _ALL_DISTINCT * len(first) and _is_irregular(column)
    ]
    if len(fine) > 1 or any((np.nan_to_num(column.values) % 1).any() for column, _ in fine):
        # A measurement agrees with no other by chance, unless it is missing, a point mass, or one of a list.
        is_own = [(np.bincount(own)[own[first]] == sizes) & ~column.missing[first] for column, own in fine]
        is_copied = np.any(is_own, axis=0) & (sizes <= max(_MOST_COPIES, sizes.min()))
        is_listed = np.ptp(sizes) and (sizes.mean() > _MOST_COPIES / 2 or _is_drawn(fine[0][1], codes, first, sizes))
        return None if is_listed else _codes_of(is_copied, pattern, first, sizes)
    if len(plain) < 2:
        return None
    n_cells = np.prod([each.max() + 1.0 for each in plain])
    if 1 < (times := np.gcd.reduce(sizes)) <= _MOST_COPIES and (np.ptp(sizes) or len(first) < n_cells / 2):
        return _joined(pattern, pd.Series(pattern).groupby(pattern).cumcount().to_numpy() // times)
    expected = n_rows * np.prod([(np.bincount(each) / n_rows)[each[first]] for each in plain], axis=0)
    is_copied = (sizes > 1) & (expected < _BY_CHANCE * sizes)
    found = _codes_of(is_copied, pattern, first, sizes)
    return (
        None if found is None or _near_misses(columns, codes, plain, first) > _NEAR_MISSES * is_copied.mean() else found
    )


def _is_drawn(measurement: Array, codes: list[Array], first: Array, sizes: Array) -> bool:
    """Whether a measurement's repeats may be draws from a list, which the other columns cannot tell from copies.

    So it is for a lone column. Beside a few arms or classes, it is so if values also recur in rows that differ, or if
    only a few values repeat, as a top code does.
    """
    others = [code for code in codes if code is not measurement]
    agreement = np.prod([np.sum((np.bincount(other) / len(other)) ** 2) for other in others])
    n_shared, n_repeated = np.sum(np.bincount(measurement[first]) > 1), np.sum(sizes > 1)
    is_doubtful = n_repeated < FEW_GROUPS or n_shared > max(1, _LEAST_SHARE * n_repeated)
    return not others or bool(agreement > _UNTELLING and is_doubtful)


def _codes_of(is_copied: Array, pattern: Array, first: Array, sizes: Array) -> Array | None:
    """From which of the distinct rows are copied, if enough are."""
    if (sizes - 1) @ is_copied < _LEAST_SHARE * len(pattern):
        return None
    return np.where(is_copied[pattern], first[pattern], np.arange(len(pattern)))


def _near_misses(columns: list[Column], codes: list[Array], plain: list[Array], first: Array) -> float:
    """The share of the distinct rows from which another differs in one column alone, and in a number by one step.

    Where columns depend on each other so much that rows agree by chance, they all but agree still more often.
    """
    factors = np.random.default_rng(0).integers(2**62, size=len(plain))
    hashes = [pd.util.hash_array(each[first] + factor) for each, factor in zip(plain, factors, strict=True)]
    whole, is_near = np.sum(hashes, axis=0), np.zeros(len(first), bool)
    for own, hashed in zip(plain, hashes, strict=True):
        column = next(each for each, coded in zip(columns, codes, strict=True) if coded is own)
        steps = np.unique(column.values[first], return_inverse=True)[1] * (column.kind != "category")
        order = np.lexsort([steps, rest := whole - hashed])
        is_pair = (np.diff(rest[order]) == 0) & (np.diff(steps[order]) <= 1)
        is_near[order] |= np.r_[is_pair, False] | np.r_[False, is_pair]
    return float(is_near.mean())


def _joined(first: Array, second: Array) -> Array:
    return pd.factorize(first * (second.max(initial=0) + 1) + second)[0]


def _own_keys(codes: Array, table: Table) -> Array:
    """Keys of groups that no other table shares."""
    return codes.astype(np.uint64) + np.uint64(crc32(table.role.encode()) << 32)


def _is_irregular(column: Column) -> bool:
    if column.kind not in ("number", "date"):
        return False
    steps = np.diff(np.unique(column.values[~column.missing]))
    return bool(len(steps) and np.median(steps) > _IRREGULAR * steps.min())
