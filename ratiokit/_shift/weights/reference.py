"""The target's means and shares, to which the source's are compared."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ratiokit._core import Array
from ratiokit._inference.balance import Means, balance_table, mean_difference
from ratiokit._inference.quantities import Quantities
from ratiokit._tables import Table

CONTRAST, MEANS = mean_difference("source − target"), ("target", "before", "after")  # of the balance table


@dataclass(frozen=True)
class Reference:
    """Some quantities, their mean and variance in the target, and which of them the weights were fitted to.

    A variance that margins do not give is NaN.
    """

    quantities: Quantities
    mean: Array
    variance: Array
    fitted: Array

    @classmethod
    def of(cls, quantities: Quantities, target: Table, fitted: Collection[Hashable]) -> Self:
        ((mean, variance),) = quantities.summaries(target, target.design.weights)
        return cls(quantities, mean, variance, np.array([name in fitted for name, _ in quantities.labels], bool))

    def __add__(self, other: "Reference") -> "Reference":
        parts = (np.r_[getattr(self, name), getattr(other, name)] for name in ("mean", "variance", "fitted"))
        return Reference(self.quantities + other.quantities, *parts)

    @property
    def filled_mean(self) -> Array:
        """The mean over all of the target's rows, in which one without a value counts as the quantity's blank.

        That of an unanswered question is over the rows that answered it.
        """
        quantities = self.quantities
        share = np.where((quantities.marks >= 0) & ~quantities.is_mark, self.mean[quantities.marks], 0)
        share = share * ~quantities.skipped
        return (1 - share) * np.nan_to_num(self.mean) * ~(
            quantities.skipped & quantities.is_mark
        ) + share * quantities.blank

    def balance(self, table: Table, weights: Array) -> pd.DataFrame:
        """With the quantities that were not fitted last. The share of item nonresponse is not meant to match."""
        quantities, own = self.quantities, self.quantities.means(table, weights)
        published = np.where(
            [not category for _, category in quantities.labels], own.variance, self.mean * (1 - self.mean)
        )
        target = Means(self.mean, np.where(np.isnan(self.variance), published, self.variance), self.mean)
        found = balance_table(quantities.labels, own, target, target=self.mean, before=own.before, after=own.after)
        found.loc[is_skip := quantities.skipped & quantities.is_mark, ["gap_before", "gap_after"]] = np.nan
        return found.assign(fitted=self.fitted & ~is_skip).sort_values("fitted", ascending=False, kind="stable")
