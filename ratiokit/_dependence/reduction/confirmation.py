"""The check, on held-out rows, of directions that a search has found."""

import numpy as np

from ratiokit._core import Array, note
from ratiokit._core.folds import assign_folds
from ratiokit._dependence.information import IndependenceTest, independence_test
from ratiokit._display import LEVEL
from ratiokit._tables import Sample, Table, TableLike

LEAST_ROWS = 30  # a third of them must be enough for a test


def held_out_third(response: Table, groups: Array | None) -> tuple[Array, Array]:
    """Rows to fit on, and rows to confirm on, by whole groups, or else evenly along a table's values."""
    if groups is not None:
        is_test = assign_folds(len(groups), 3, None, groups=groups)[1]
        return np.flatnonzero(~is_test), np.flatnonzero(is_test)
    order = np.lexsort([column.values for column in response.columns.values()])
    test = np.sort(order[:-1][assign_folds(len(order) - 1, 3, None)[1]])
    return np.setdiff1d(order, test), test


def confirm_directions(x: TableLike, y: TableLike, groups: Array | None, rng: np.random.Generator) -> IndependenceTest:
    """Test projections of held-out rows. A search can find a pattern in pure noise, and then this warns."""
    check = independence_test(Sample(x, groups=groups), y, random_state=rng)
    if check.pvalue > LEVEL:
        note(
            "not_confirmed",
            f"The directions found do not hold on held-out rows (p = {check.pvalue:.2g}). They may be noise.",
        )
    return check
