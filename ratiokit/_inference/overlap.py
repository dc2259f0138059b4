"""The one check that a source has rows like its target's, and enough of them."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from ratiokit._core import Array, Diagnostic
from ratiokit._core.samples import WeightedRows, effective_size
from ratiokit._core.scaling import Scaler
from ratiokit._ratios.base.held_out import MIN_EVIDENCE, HeldOut
from ratiokit._tables import Table
from ratiokit._tables.features import SUMMARIES
from ratiokit._tables.groups import FEW_GROUPS
from .balance import Label, named, pooled_spread

POOR_OVERLAP = "poor_overlap"
LEAST_ROWS = 30  # effective ones, below which a mean is far from normal

# With more than this share of the target unsupported, the tables do not overlap; or estimates lean on a few rows.
_NO_OVERLAP, _THIN_OVERLAP = 0.5, 0.15
_APART = 4  # standard deviations between two means, which an estimator can miss on a handful of rows
_SCALING_ROWS = 500  # enough for a median and a spread
# Factors by which a distance must pass the source's, so that chance does not suffice.
_MARGIN, _COLUMN_MARGIN = 1.25, 3.0
_STRAYS, _ROWS_PER_STRAY = 5, 200  # at most, and in a small sample
_ROUNDING = 1e-6  # equal ratios must not pass for larger ones
_EDGE_ROWS = 10  # whose span shows how far a thin tail may go on unseen
# Shares of the target past a number's range, of which an ordinary shift takes less; and in a level that the source
# lacks.
_BEYOND, _LACKING = 0.05, 0.02
MISSED_ROWS = 7  # expected in some region of a like table. Chance leaves it none once in a thousand times
_LEAST_SHARE = 0.05  # of a table's own effective size, that the weights must keep
_RAREST = 0.2  # of an arm's share of all rows. For equal arms, that is the usual rule of propensities from 0.1 to 0.9


def check_overlap(
    held_out: HeldOut, target: WeightedRows, source: WeightedRows, labels: Sequence[Label], names: Sequence[str]
) -> list[Diagnostic]:
    """From a ratio's held-out values, and the features behind them. `names` are the target's and the source's."""

    def found(share: float, column: Hashable, message: str) -> list[Diagnostic]:
        return [Diagnostic(POOR_OVERLAP, "severe" if share > _NO_OVERLAP else "warning", column, message)]

    differences = _mean_differences(target, source)
    widest, has_ratio = labels[int(differences.argmax())], not held_out.evidence < MIN_EVIDENCE
    share = _unsupported_share(held_out, target, source) if has_ratio else float(differences.max() > _APART)
    where = f"{share:.0%} of {names[0]} lies where {names[1]} has almost no rows"
    if share > _NO_OVERLAP:
        return found(
            share, widest[0], f"{where}, so any answer is an extrapolation. They differ most in {named(widest)}."
        )
    is_constant = np.ptp(source.rows, axis=0) == 0
    beyond = (
        target.shares @ beyond_range(source.rows, target.rows) * [category not in SUMMARIES for _, category in labels]
    )
    by_chance = MISSED_ROWS / min(target.effective_units, source.effective_units)
    least = np.where(is_constant, max(_LACKING, 0 if has_ratio else by_chance), max(_BEYOND, by_chance))
    if (beyond > least).any():
        at = int(np.argmax(beyond * (beyond > least)))
        if labels[at][1]:
            return found(
                0, labels[at][0], f"{beyond[at]:.0%} of {names[0]} has {named(labels[at])}, which {names[1]} lacks."
            )
        if share <= _THIN_OVERLAP:
            text = f"In {named(labels[at])}, {beyond[at]:.0%} of {names[0]} lies beyond the range of {names[1]}."
            return found(0, labels[at][0], text)
    if share > _THIN_OVERLAP:
        return found(share, widest[0], f"{where}, above all in {named(widest)}, so estimates lean on a few rows.")
    return []


def check_size(table: Table, weighted_size: float, name: str) -> list[Diagnostic]:
    """Whether a table keeps enough effective rows under some weights, and has enough groups."""
    diagnostics = check_groups(table, name)
    if weighted_size < max(LEAST_ROWS, _LEAST_SHARE * table.effective_size):
        text = (
            f"The {len(table):,} rows of {name} have an effective sample size of {weighted_size:,.0f}, so "
            "estimates are rough."
        )
        diagnostics.append(Diagnostic("few_effective_rows", "warning", None, text))
    return diagnostics


def check_groups(table: Table, name: str) -> list[Diagnostic]:
    if (size := table.design.effective_groups()) >= FEW_GROUPS - 0.5:
        return []
    count = len(np.unique(np.asarray(table.design.groups)))
    uneven = f", so uneven that they count as {size:.0f}" * (size < count - 1)
    text = (
        f"There are only {count:,} groups in {name}{uneven}, so standard errors are rough. They need {FEW_GROUPS} "
        "or more."
    )
    return [Diagnostic("few_groups", "warning", None, text)]


def beyond_range(source: Array, target: Array, least_margin: float = 0.0) -> Array:
    """Which features of each target row lie outside the source's range, where the true ratio may be infinite.

    The range is widened by the span of its outermost rows, and at least by `least_margin` times itself.
    """
    edge = min(_EDGE_ROWS, len(source) - 1)
    low, lower, upper, high = np.sort(source, axis=0)[[0, edge, -1 - edge, -1]]
    least = least_margin * (high - low)
    return (target < low - np.maximum(lower - low, least)) | (target > high + np.maximum(high - upper, least))


def common_support(propensities: Array, shares: Array) -> Array:
    """The rows among whose like every arm is common, from each one's probabilities and the arms' overall shares."""
    return np.min(propensities / shares, axis=1) >= _RAREST


def share_beyond(top: WeightedRows, bottom: WeightedRows, n_rows: float) -> float:
    """The share of some positive values that exceed all but so many effective rows of others."""
    order = np.argsort(-bottom.rows)
    place = np.searchsorted(np.cumsum(bottom.shares[order]), (n_rows + 0.5) / effective_size(bottom.shares))
    return float(top.shares @ (top.rows > bottom.rows[order[min(int(place), len(order) - 1)]] * (1 + _ROUNDING)))


def n_strays(source: WeightedRows) -> float:
    """So few rows do not count as support."""
    return min(_STRAYS, effective_size(source.shares) // _ROWS_PER_STRAY)


def _unsupported_share(held_out: HeldOut, target: WeightedRows, source: WeightedRows) -> float:
    """The share of the target that lies where the source has next to no rows.

    That region is where the ratio exceeds its value at all but a few stray rows of the source. Some models cannot rise
    outside the source, so the same is asked of distances from its centre, where those are decisive.
    """

    def beyond(top: Array, bottom: Array) -> float:
        return share_beyond(replace(target, rows=top), replace(source, rows=bottom), n_strays(source))

    by_ratio = beyond(held_out.numerator, held_out.denominator)
    thinned = [sample.rows[:: -(-len(sample) // _SCALING_ROWS)] for sample in (target, source)]
    scaler = Scaler(np.median(thinned[1], axis=0), Scaler.fit(np.vstack(thinned)).scale)
    top, bottom = (np.abs(scaler(sample.rows)) for sample in (target, source))
    column = (target.shares @ (top > _COLUMN_MARGIN * bottom.max(axis=0))).argmax()
    by_distance = max(
        beyond(np.linalg.norm(top, axis=1), _MARGIN * np.linalg.norm(bottom, axis=1)),
        beyond(top[:, column], _COLUMN_MARGIN * bottom[:, column]),
    )
    return max(by_ratio, by_distance) if by_distance > _NO_OVERLAP else by_ratio


def _mean_differences(first: WeightedRows, second: WeightedRows) -> Array:
    """Each feature's absolute standardized mean difference."""
    origin = second.rows[0]  # from which a constant feature is exactly 0
    (a, a_square), (b, b_square) = (
        (sample.shares @ (moved := sample.rows - origin), sample.shares @ moved**2) for sample in (first, second)
    )
    return np.abs(a - b) / pooled_spread(a - b, a_square - a**2, b_square - b**2)
