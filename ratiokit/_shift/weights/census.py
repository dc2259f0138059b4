"""Telling a published table of cells, with their counts or shares as weights, from a weighted sample."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from ratiokit._core import note
from ratiokit._core.samples import distinct_rows
from ratiokit._ratios.base.protocol import FITTING_ROWS
from ratiokit._tables import Table
from ratiokit._tables.column import stacked_values
from ratiokit._tables.screening import common_kind
from .margins import is_whole_of

_MATCHED = 0.5  # of the source's rows, which must each be in one of the cells
_FILLED = 0.1  # of all combinations of values. A sample so dense would have rows twice
_LEAST_CROSSED = 4  # cells; fewer could have equally many rows by chance
_ROUNDING = 1e-6
EXACT_ROWS = 1e15  # for which exact shares stand


def as_cells(
    source: Table, target: Table, names: Sequence[Hashable], rng: np.random.Generator
) -> tuple[Table, int, str]:
    """The listed target, with its weights as counts if it has each combination of these columns' values once.

    Its number of rows follows, and a note on how cells were read. Weights that are whole numbers count observed rows,
    and others, or percentages, are exact shares.
    """
    design, cells = target.design, f"read as {len(target):,} cells"
    if design.counts is not None:
        return target, (total := round(design.counts.sum())), f"{cells} that count {total:,} rows"
    if design.weights is None and names and 0 < len(target) <= FITTING_ROWS:
        _note_unused_counts(source, target, names, rng)
    if (
        design.weights is None
        or not names
        or not 0 < len(target) <= FITTING_ROWS
        or not _lists_cells(source, target, names, rng)
    ):
        return target, len(target), ""
    counts = np.asarray(design.weights)
    if np.allclose(counts, counts.round(), 0, _ROUNDING) and not is_whole_of(counts.sum(), 1, 100):
        total, cells = round(counts.sum()), f"{cells} that count {counts.sum():,.0f} rows"
    else:
        total, cells, counts = len(target), f"{cells} with exact shares", counts * (EXACT_ROWS / counts.sum())
    reason = "since it lists each combination once. To say so, name its counts in target_count"
    return replace(target, design=replace(design, weights=counts, counts=counts)), total, f"{cells}, {reason}"


def _note_unused_counts(source: Table, target: Table, names: Sequence[Hashable], rng: np.random.Generator) -> None:
    unused = [
        name
        for name, column in target.columns.items()
        if name not in source.columns
        and name not in target.design.roles
        and column.kind == "number"
        and (column.values >= 0).all()
    ]
    if unused and _lists_cells(source, target, names, rng):
        note(
            "unused_counts",
            f"The target lists each combination of its columns once, as a table of cells does, so every cell counts "
            f"alike. If {unused[0]!r} holds their counts, name it in target_count.",
            unused[0],
        )


def _lists_cells(source: Table, target: Table, names: Sequence[Hashable], rng: np.random.Generator) -> bool:
    """It may list each equally often, as when it is also split by a column that the source lacks."""
    tables = [target[:], source[source.draw(FITTING_ROWS, rng)]]
    rows = np.column_stack([stacked_values(common_kind(name, tables[::-1])[::-1]) for name in names])
    cells, people = np.split(distinct_rows(rows)[1], [len(target)])
    repeats = np.bincount(cells)
    grid = math.prod(len(np.unique(column)) for column in rows[: len(cells)].T)
    is_even = not np.ptp(repeats) and (repeats[0] == 1 or len(repeats) >= _LEAST_CROSSED)
    is_coarse = len(np.unique(people)) <= len(people) / 2 or (rows.shape[1] > 1 and len(repeats) >= _FILLED * grid)
    return bool(is_even and is_coarse and np.mean(people < len(repeats)) >= _MATCHED)
