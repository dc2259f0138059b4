"""A check on what is not adjusted for in full: groups, which are no feature, and a category's pooled levels."""

from collections.abc import Hashable

import numpy as np

from ratiokit._core import Array, Diagnostic
from ratiokit._display import number
from ratiokit._inference import Estimate
from ratiokit._tables import Table
from ratiokit._tables.column import stacked_values
from ratiokit._tables.features import is_pooled
from ratiokit._tables.groups import FEW_GROUPS
from .arms import Arms


def check_within_groups(effect: Estimate, arms: Arms, residuals: Array) -> list[Diagnostic]:
    """Whether the arms compare otherwise within groups than `effect` says."""
    if (groups := arms.observed.groups) is None or (within := _within(groups, effect, arms, residuals)) is None:
        return []
    return _confounding(
        None,
        f"Within groups the effect is about {number(within)}, so the groups may themselves be a confounder. To adjust "
        "for them, make them a column of categories, and do not name it in groups.",
    )


def check_within_levels(
    subject: str, effect: Estimate, arms: Arms, residuals: Array, tables: list[Table]
) -> list[Diagnostic]:
    """The same, within the levels of any category that has some pooled. `subject` is what `effect` is called."""
    for each in filter(is_pooled, arms.encoding.features):
        codes = stacked_values(
            [arms.encoding.with_features([each]).conform(table).columns[each.name] for table in tables]
        )
        if (within := _within(codes, effect, arms, residuals)) is not None:
            return _confounding(
                each.name,
                f"Within the levels of {each.name!r}, many of which had to be pooled, {subject} is about "
                f"{number(within)}. Trust that figure more.",
            )
    return []


def _confounding(column: Hashable, message: str) -> list[Diagnostic]:
    return [Diagnostic("residual_confounding", "warning", column, message)]


def _within(keys: Array, effect: Estimate, arms: Arms, residuals: Array) -> float | None:
    """The effect among the rows that share a key, if it differs from `effect` beyond chance (as in Hausman's test).

    The slope of the outcome's residuals on the arm, within units, is what a fixed effect for each unit would add to it.
    """
    units, weights = np.unique(keys, return_inverse=True)[1], arms.observed.shares
    centred = arms.arm - (np.bincount(units, weights * arms.arm) / np.bincount(units, weights))[units]
    if len(np.unique(units[centred != 0])) < FEW_GROUPS:
        return None
    shares = weights * centred / (weights @ centred**2)
    slope = float(shares @ residuals)
    # Taken as independent, the two errors overstate that of the difference, so that false alarms are rare.
    change = Estimate(slope, np.bincount(units, shares * (residuals - slope * centred))).allowing(
        effect=effect.standard_error
    )
    low, high = change.interval()
    return None if low <= 0 <= high else effect.value + slope
