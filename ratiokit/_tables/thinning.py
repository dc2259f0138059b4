"""A bounded sample of a table that is not in memory, for a task that would fit on no more rows anyway."""

from dataclasses import replace

import numpy as np

from ratiokit._core import InputError
from ratiokit._core.lazy import is_lazy
from .partitioned import Partitioned, read_any
from .table import Table, TableLike

# Cells that are drawn for a test or a ranking, which show a shift of 0.01 standard deviations in ten columns; and for
# a fit or for many batches, which take 160 MB.
FEW_CELLS, MANY_CELLS = 2_000_000, 20_000_000
_LEAST_ROWS = 20_000  # as many as a fit uses, however wide the table


def in_memory(table: Table, n_cells: int) -> Table:
    """The table, or if it is in parts a sample of about so many cells."""
    return drawn(table, max(n_cells // len(table.columns), _LEAST_ROWS)) if isinstance(table, Partitioned) else table


def drawn(table: Table, n_rows: int) -> Table:
    """Rows drawn evenly from all the parts, with their design. The result remembers which they were."""
    at = table.draw(n_rows, np.random.default_rng(0))
    return replace(table[at], drawn_from=(at, len(table)))


def at_drawn_rows(data: TableLike, role: str, table: Table) -> TableLike:
    """Values with one for each row of the whole from which `table` was drawn, at its rows."""
    if table.drawn_from is None:
        return data
    other = read_any(data.to_frame() if is_lazy(data) and hasattr(data, "to_frame") else data, role, 0)
    at, n_rows = table.drawn_from
    if len(other) != n_rows:
        raise InputError(f"{table.role} has {n_rows:,} rows and {role} has {len(other):,}, but they must pair up.")
    return other[at]
