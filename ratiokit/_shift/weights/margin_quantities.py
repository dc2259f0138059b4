"""Published margins as quantities of a source table."""

import math
from collections.abc import Collection, Hashable
from functools import partial
from itertools import compress, product

import numpy as np

from ratiokit._core import Array, InputError, check_limit
from ratiokit._core.bases import Chain, products, taken
from ratiokit._inference.quantities import Quantities
from ratiokit._tables import MISSING, Encoding, Table
from ratiokit._tables.features import CategoryFeatures, Features, fit_features
from ratiokit._tables.spelling import fold
from ratiokit._tables.table import hint
from .margins import Key, Margins, Shares, spell
from .reference import Reference
from .weighting import MAX_CALIBRATED


def margin_references(margins: Margins, source: Table, used: Collection[Hashable]) -> list[Reference]:
    """Each margin's quantities and their published means. One whose columns are not all `used` is only a check."""
    found = []
    for name, mean in margins._means.items():
        if any(name in key for key in margins._shares):
            raise InputError(f"The margins give both a mean and shares of {name!r}. Keep one.")
        found.append((*_of_mean(source, name, mean, name in used), name in used))
    found += [(*_of_shares(source, key, each), set(key) <= set(used)) for key, each in margins._shares.items()]
    return [
        Reference(quantities, mean, mean * np.nan, np.full(len(mean), is_used)) for quantities, mean, is_used in found
    ]


def _encoding(table: Table, features: list[Features]) -> Encoding:
    encoding = Encoding(features, {}, list(table.columns), table.named)
    encoding.check(table)
    return encoding


def _of_mean(table: Table, name: Hashable, mean: float, is_used: bool) -> tuple[Quantities, Array]:
    column = table.column(name, "The margin")
    if column.kind not in ("number", "flag") or column.missing.all():
        raise InputError(f"The margin {name!r} is a mean, but that column of the source does not hold numbers.")
    low, high = np.nanmin(column.values), np.nanmax(column.values)
    if is_used and not low <= mean <= high:
        raise InputError(f"The margin {name!r} is {mean:g}, but the source's values run only from {low:g} to {high:g}.")
    quantities = Quantities.of(_encoding(table, [fit_features(name, [column])]), [name])
    return quantities, np.r_[mean, 0][: len(quantities.labels)]


def _of_shares(source: Table, key: Key, shares: Shares) -> tuple[Quantities, Array]:
    """An indicator for each cell that the source has, and one for the rows that lack any of its columns."""
    columns = [source.column(name, "The margin").as_category() for name in key]
    columns = [
        column.merged({cell[at] for cell in shares} if _has_variants(shares) else ()) if column.written else column
        for at, column in enumerate(columns)
    ]
    levels = [sorted(column.used_levels) for column in columns]
    name = spell(key) if len(key) > 1 else key[0]
    check_limit(f"The margin {name!r} has", math.prod(map(len, levels)), "levels in the source", MAX_CALIBRATED)
    features: list[Features] = [CategoryFeatures(*each) for each in zip(key, levels, strict=True)]
    encoding, cells = _encoding(source, features), [*product(*levels), (MISSING,)]
    labels = [(name, spell(cell)) for cell in cells]
    whole = Quantities(
        encoding,
        labels,
        np.full(len(cells), -1),
        np.zeros(len(cells)),
        np.zeros(len(cells), bool),
        partial(_cells, encoding.positions),
    )
    present = whole.moments(source, source.design.weights, second=False).first > 0
    published = _published(name, shares, list(compress(cells[:-1], present)))
    size, has_missing = int(present.sum()), bool(present[-1])
    quantities = Quantities(
        encoding,
        list(compress(labels, present)),
        np.full(size, size - 1 if has_missing else -1),
        np.eye(size)[-1] * has_missing,
        np.full(size, has_missing),
        Chain(whole.basis, taken(present)),
    )
    return quantities, np.r_[published, 0][:size]


def _cells(positions: list[Array], encoded: Array) -> Array:
    found = products(*(encoded[:, at] for at in positions))
    return np.c_[found, 1 - found.sum(axis=1)]


def _has_variants(shares: Shares) -> bool:
    """Whether the margin itself tells spellings apart."""
    return len({tuple(map(fold, cell)) for cell in shares}) < len(shares)


def _published(name: Hashable, shares: Shares, cells: list[tuple[str, ...]]) -> list[float]:
    """The share of each of the source's cells. The margin must have them all, and no others."""
    given, found = (
        {cell if _has_variants(shares) else tuple(map(fold, cell)): cell for cell in each} for each in (shares, cells)
    )
    for folded, cell in given.items():
        if folded not in found and shares[cell] > 0:
            raise InputError(
                f"The margin {name!r} names {spell(cell)!r}, which no source row has."
                + (hint(spell(cell), map(spell, cells)) or " Merge it with another level, in both.")
            )
    for folded, cell in found.items():
        if folded not in given:
            raise InputError(
                f"The margin {name!r} lacks {spell(cell)!r}, which the source has. Add its share, which may be 0, "
                "or make those answers missing."
            )
    if len(found) < len(cells):
        raise InputError(f"The source spells a level of {name!r} in several ways. Spell them alike.")
    return [shares[given[folded]] for folded in found]
