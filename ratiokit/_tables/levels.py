"""The one way in which a category of any size, or a column of numbered codes, enters a fit: by its level effects.

A level's effect is its shrunk mean of what the other features leave of the task's labels. A fitted row gets the effect
that was learnt without its fold, so that no fit sees its own label. A column whose levels differ only within chance
gets no such feature, which is how the data decide whether whole numbers are codes.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import Array
from ratiokit._core.random_effects import RandomEffects
from ratiokit._core.ranks import normal_scores
from ratiokit._core.samples import WeightedRows, group_sums, merged
from ratiokit._core.scaling import CLIP_BOUND, Scaler
from ratiokit._core.spectrum import ridge_solve
from .column import Column
from .encoding import Encoding
from .features import EFFECT, PROPENSITY, CategoryFeatures, Features, LevelEffects, NumberFeatures
from .table import Table, shared_groups
from .text import is_text

# The probability that any column gets effects by chance, and so all that they add to a test's level.
FALSE_EFFECT = 1e-3
MAX_LABELS = 16  # each costs a feature for each column

_FOLDS = 10  # each row's effect then has nine tenths of the evidence
_REGRESSED_ROWS = 5000  # of each table, from which the other features' slopes are taken
_LARGEST_SIDE = 10  # times the smallest table's mass; more would only press the shares against 1
# Of each table's rows, whose value the others have too. With fewer, a number's values recur within clusters.
_SHARED_VALUES = 0.75

# A row of labels for each row of a table, or one row for them all.
Labels = Array


def folded(encoding: Encoding, tables: Sequence[Table]) -> list[Table]:
    """The tables with a fold for each row, if any column may get effects. Groups stay whole."""
    if not _candidates(encoding, tables):
        return list(tables)
    start, with_folds = 0, []
    for table, groups in zip(tables, shared_groups(tables), strict=True):
        folds = table.derive(partial(_own_folds, start), dtype=np.int8) if groups is None else _fold_of(groups)
        start += len(table)
        with_folds.append(replace(table, design=replace(table.design, folds=folds)))
    return with_folds


def unfolded(table: Table) -> Table:
    """The table, whose rows now get the effects that were learnt from all."""
    return replace(table, design=replace(table.design, folds=None))


def with_effects(encoding: Encoding, tables: Sequence[Table], response: Table, level: float = FALSE_EFFECT) -> Encoding:
    """With each level's effects on a response to the rows of some `folded` tables, one below another."""
    if tables[0].design.folds is None or not (
        labels := [_labels(column) for column in response.columns.values() if not is_text(column)]
    ):
        return encoding
    parts = np.split(np.hstack(labels)[:, :MAX_LABELS], np.cumsum(list(map(len, tables)))[:-1])
    return _learnt(encoding, tables, parts, EFFECT, level)


def with_propensities(encoding: Encoding, tables: Sequence[Table], level: float = FALSE_EFFECT) -> Encoding:
    """With each level's log-odds of being in each of some `folded` tables, but the first."""
    if tables[0].design.folds is None:
        return encoding
    return _learnt(encoding, tables, list(np.eye(len(tables))[:, 1:]), PROPENSITY, level)


def fitted_to(encoding: Encoding, table: Table, response: Table, level: float = FALSE_EFFECT) -> tuple[Encoding, Table]:
    """The encoding for a fit to a response, and the table whose rows it encodes as held out."""
    (table,) = folded(encoding, [table])
    return with_effects(encoding, [table], response, level), table


def as_response(y: Array, *, as_classes: bool) -> Table:
    column = Column("category", np.unique(y, return_inverse=True)[1]) if as_classes else Column("number", y)
    return Table({"y": column}, len(y), "y")


def labelled_rows(
    encoding: Encoding, source: Table, y: Array, target: Table, *, as_classes: bool
) -> tuple[WeightedRows, WeightedRows]:
    """The rows of both tables, for a fit to the source's response that predicts at the target's rows."""
    encoding, source = fitted_to(encoding, source, as_response(y, as_classes=as_classes))
    return encoding.weighted(source), encoding.weighted(target)


def fitted_between(
    encoding: Encoding, tables: Sequence[Table], level: float = FALSE_EFFECT
) -> tuple[Encoding, list[Table]]:
    """The same for a comparison of tables."""
    tables = folded(encoding, tables)
    return with_propensities(encoding, tables, level), tables


def with_frequencies(encoding: Encoding, tables: Sequence[Table]) -> tuple[Encoding, list[Table]]:
    """Without labels, a level of a large category is known by how common it is in the first table."""
    features, tables = list(encoding.features), folded(encoding, tables)
    for at, each in enumerate(features):
        if isinstance(each, CategoryFeatures) and each.prominent is not None:
            keys = _keys(encoding, each := each.trimmed(), tables[:1])
            counts = _sums(encoding, {each.name: keys}, tables[0], np.empty(0), None)[0][0] * len(tables[0])
            values = np.log1p(np.maximum(np.vstack([counts.sum(axis=0) - counts, counts.sum(axis=0)]), 0))
            features[at] = each.with_effects(LevelEffects(EFFECT, keys, values[None], counts.sum(axis=0)))
    return encoding.with_features(features), tables


def class_features(codes: Array, limit: int) -> Array:
    """An indicator for each class or, past `limit` of them, for the commonest, and a random embedding of the others.

    Random vectors keep the classes apart in few dimensions (Johnson and Lindenstrauss). Negative codes have none.
    """
    known, first, inverse, counts = np.unique(codes, return_index=True, return_inverse=True, return_counts=True)
    order = np.argsort(first)  # so that the classes' names have no say
    is_own = (known >= 0) & ((np.sum(known >= 0) <= limit) | (counts >= len(codes) / limit))
    vectors = np.random.default_rng(0).normal(size=(len(known), MAX_LABELS))[np.argsort(order)]
    is_embedded = (known >= 0) & ~is_own
    embedding = (vectors * is_embedded[:, None])[inverse, : MAX_LABELS * bool(is_embedded.any())]
    return np.c_[inverse[:, None] == order[is_own[order]], embedding]


def _labels(column: Column) -> Labels:
    if column.kind == "category":
        found = class_features(column.values, MAX_LABELS)
        return found[:, 1:] if found.shape[1] == 2 else found
    values = np.where(column.missing, 0 if column.missing.all() else np.nanmedian(column.values), column.values)
    if len(np.unique(values)) <= 2:
        return 1.0 * (values > values.min())[:, None]
    return np.c_[scores := normal_scores(values), np.abs(scores)]


def _own_folds(first: int, part: Table) -> Array:
    return _fold_of(first + part.start + np.arange(len(part)))


def _fold_of(units: Array) -> Array:
    return merged(units + 1, _FOLDS + 1, _FOLDS).astype(np.int8)


def _candidates(encoding: Encoding, tables: Sequence[Table]) -> list[CategoryFeatures | NumberFeatures]:
    def is_candidate(each: Features) -> bool:
        if isinstance(each, CategoryFeatures):
            return each.is_pooled
        return each.kind == "number" and tables[0].columns[each.name].may_be_codes

    return [
        each for each in encoding.features if isinstance(each, CategoryFeatures | NumberFeatures) and is_candidate(each)
    ]


def _learnt(encoding: Encoding, tables: Sequence[Table], labels: list[Labels], label: str, level: float) -> Encoding:
    """The encoding with the effects that differ at the significance `level`, corrected for their number."""
    encoding = encoding.with_features(
        [features.trimmed() if isinstance(features, CategoryFeatures) else features for features in encoding.features]
    )
    candidates = _candidates(encoding, tables)
    keys = {features.name: own for features in candidates if len(own := _keys(encoding, features, tables))}
    if not (keys and labels[0].shape[-1]):
        return encoding
    sizes = np.array([table.effective_size for table in tables])
    sizes = np.minimum(sizes, _LARGEST_SIDE * sizes.min())
    predict, means = _regression(encoding, tables, labels, sizes)
    are_events = [np.isin(each, (0, 1)).all() for each in np.vstack(labels).T]
    sums = [_sums(encoding, keys, *each, predict) for each in zip(tables, labels, strict=True)]
    found, least = {features.name: features for features in encoding.features}, level / len(keys) / len(means)
    for each, *own in zip((features for features in candidates if features.name in keys), *sums, strict=True):
        is_number, masses = isinstance(each, NumberFeatures), np.array([part[0].sum(axis=0) for part in own])
        if is_number and (masses @ (masses > 0).all(axis=0) < _SHARED_VALUES * masses.sum(axis=1)).any():
            continue
        mass, *residuals = reduce(add, (size * np.delete(part, 1, 0) for size, part in zip(sizes, own, strict=True)))
        squares = np.tensordot(sizes**2, [part[1] for part in own], 1)
        fits = [RandomEffects(part, mass, squares) for part in residuals]
        fits = [fit.detrended() for fit in fits] if is_number else fits
        if real := [at for at, fit in enumerate(fits) if fit.pvalue < least]:
            values = np.array([fits[at].effects(means[at] if are_events[at] else None) for at in real])
            rows, reliability = masses.mean(axis=0) * sizes.min(), fits[real[0]].reliability
            found[each.name] = each.with_effects(LevelEffects(label, keys[each.name], values, rows, reliability))
    return encoding.with_features(list(found.values()))


def _keys(encoding: Encoding, features: CategoryFeatures | NumberFeatures, tables: Sequence[Table]) -> pd.Index:
    """A column's values in order, or those of its levels that have no indicator."""

    def distinct(part: Table) -> Any:
        (column,) = encoding.with_features([features]).conform(part).columns.values()
        return list(column.used_levels) if column.kind == "category" else np.unique(column.values[~column.missing])

    parts = [each for table in tables for each in table.map(distinct)]
    if isinstance(features, NumberFeatures):
        return pd.Index(np.unique(np.concatenate(parts, dtype=float)))
    return pd.Index(sorted(set().union(*parts) - set(features.labels)), dtype=object)


def _regression(
    encoding: Encoding, tables: Sequence[Table], labels: list[Labels], sizes: Array
) -> tuple[Callable[[Array], Array], Array]:
    """The labels' ridge regression on the features so far, and their means."""
    drawn = [table.draw(_REGRESSED_ROWS, np.random.default_rng(0)) for table in tables]
    parts = [table[at] for table, at in zip(tables, drawn, strict=True)]
    rows = np.vstack([encoding(encoding.conform(table)) for table in parts])
    y = np.vstack(
        [each[at] if each.ndim > 1 else np.tile(each, (len(at), 1)) for each, at in zip(labels, drawn, strict=True)]
    )
    shares = np.concatenate(
        [
            size * table.row_weights / table.row_weights.sum()
            for size, table in zip(sizes / sizes.sum(), parts, strict=True)
        ]
    )
    # Level effects on other labels are no rivals of these.
    is_used = np.array([label not in (EFFECT, PROPENSITY) for _, label in encoding.labels])
    scaler, means = Scaler.fit(rows, bound=CLIP_BOUND), shares @ y
    centre = shares @ (rows := scaler(rows))
    rows = (rows - centre) * is_used
    slopes = ridge_solve(rows.T * shares @ rows, rows.T * shares @ (y - means), (shares @ shares) * rows.shape[1])
    return partial(_predicted, scaler, slopes, means - centre @ slopes), means


def _predicted(scaler: Scaler, slopes: Array, intercept: Array, rows: Array) -> Array:
    return scaler(rows) @ slopes + intercept


def _sums(
    encoding: Encoding,
    keys: dict[Hashable, pd.Index],
    table: Table,
    labels: Labels,
    predict: Callable[[Array], Array] | None,
) -> list[Array]:
    """For each column, Σ w, Σ w² and each label's Σ w e, by fold and level, in one pass. The weights add up to 1.

    Of a row that counts c observations, only one is in its own fold, and the others are spread over all.
    """
    design, total = table.design, float(table.row_weights.sum())
    per_row, constant, width = (labels, 0, labels.shape[1]) if labels.ndim > 1 else (None, labels, len(labels))

    def of_part(part: Table, folds: Array, weights: Array, counts: Array | None, own: Array | None) -> list[Array]:
        if not len(part):
            return []
        shares, fitted = weights / total, 0 if predict is None else encoding.apply(part, predict)
        counts = np.ones(len(part)) if counts is None else np.maximum(counts, 1)
        residuals = np.broadcast_to((constant if own is None else own) - fitted, (len(part), width))
        terms = shares[:, None] * np.c_[np.ones(len(part)), shares / counts, residuals]
        columns = encoding.conform(part).columns
        found = []
        for name, index in keys.items():
            size = len(index) + 1  # the last place is for rows that have none
            codes = columns[name].positions_in(index) % size
            sums = group_sums(terms, size * folds.astype(int) + codes, _FOLDS * size, 1 / counts)
            spread = group_sums(terms, codes, size, (1 - 1 / counts) / _FOLDS)
            found.append((sums.reshape(_FOLDS, size, -1) + spread)[:, :-1].transpose(2, 0, 1))
        return found

    parts = table.map(
        of_part, design.folds, table.row_weights, design.counts if design.groups is None else None, per_row
    )
    return [reduce(add, each) for each in zip(*filter(None, parts), strict=True)]
