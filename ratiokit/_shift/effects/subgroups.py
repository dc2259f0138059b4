"""The effect within each value of some columns, and whether it differs among them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ratiokit._core import Diagnostic, check_limit
from ratiokit._display import listing
from ratiokit._inference import Estimate, Figures
from ratiokit._shift.weights import Cells, nested
from ratiokit._tables import MIN_ROWS, Table
from ratiokit._tables.column import stacked_column
from ratiokit._tables.screening import common_kind
from .contrasts import Contrasts

_MAX_GROUPS = 60  # fit in a plot
NO_FIGURES = Figures(np.nan, (np.nan, np.nan), np.nan)


@dataclass(frozen=True)
class Subgroup:
    """The effect in one group of `by`.

    Parameters
    ----------
    estimate, interval, standard_error
        As for the whole table. With under 10 rows in an arm, the last two are NaN.
    n_rows : int
        Those that have an outcome.
    """

    estimate: Any
    interval: Any
    standard_error: Any
    n_rows: int


@dataclass(frozen=True)
class Subgroups:
    """`figures` has a list for each group, with an entry for each arm after the control."""

    keys: pd.DataFrame
    figures: list[list[Figures]]
    sizes: list[int]
    pvalue: float | None
    diagnostics: list[Diagnostic]

    @classmethod
    def of(cls, contrasts: Contrasts, tables: Sequence[Table], names: Sequence[Hashable]) -> Self:
        for table in tables:
            for name in names:
                table.column(name, "by")
        arms = contrasts.arms
        cells = Cells.of(
            Table({}, len(arms.side), "table"), {name: stacked_column(common_kind(name, tables)) for name in names}, {}
        )
        check_limit("by makes", len(cells), "groups", _MAX_GROUPS, "Put a number into bands first.")
        figures, tested, small = [], dict[tuple[int, int], Estimate](), []
        for group, key in enumerate(cells.keys.to_numpy()):
            inside, own = cells.group == group, []
            for arm in range(1, arms.n_arms):
                linked = (
                    contrasts.linked(*contrasts.means(arm, inside))
                    if (count := contrasts.counts(arm, inside))
                    else None
                )
                if linked and count >= MIN_ROWS:
                    tested[arm, group] = linked
                    own.append(contrasts.figures(linked))
                else:
                    small.append(repr(", ".join(key)))
                    own.append(NO_FIGURES._replace(estimate=contrasts.figures(linked).estimate if linked else np.nan))
            figures.append(own)
        text = (
            f"These groups have fewer than {MIN_ROWS} rows in an arm, and get no interval: "
            f"{listing([*dict.fromkeys(small)], 8)}."
        )
        sizes = np.bincount(cells.group[: len(arms.y)], minlength=len(cells)).tolist()
        return cls(
            cells.keys,
            figures,
            sizes,
            _heterogeneity(tested),
            [Diagnostic("small_subgroup", "note", names[0], text)] * bool(small),
        )

    def rows(self, arms: Sequence[str]) -> list[tuple[str, str, int, Figures]]:
        """For each group and arm: their names, the group's rows, and the effect."""
        names = [", ".join(f"{by} = {level}" for by, level in key.items()) for key in self.keys.to_dict("records")]
        groups = zip(names, self.sizes, self.figures, strict=True)
        return [(name, arm, size, each) for name, size, own in groups for arm, each in zip(arms, own, strict=True)]

    def records(self, by_arm: Callable[[Sequence[Any]], Any]) -> Any:
        found = []
        for figures, size in zip(self.figures, self.sizes, strict=True):
            estimate, interval, error = map(by_arm, zip(*figures, strict=True))
            found.append(Subgroup(estimate, interval, error, size))
        return nested(self.keys, found)


def _heterogeneity(tested: dict[tuple[int, int], Estimate]) -> float | None:
    """Wald's test that each arm's effect is the same in every group."""
    keys, each = sorted(tested), np.eye(len(tested))
    rows = [each[at] - each[at - 1] for at in range(1, len(keys)) if keys[at][0] == keys[at - 1][0]]
    return Estimate.stacked([tested[key] for key in keys]).contrasted(np.array(rows)).joint_pvalue if rows else None
