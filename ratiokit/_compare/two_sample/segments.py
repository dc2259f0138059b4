"""Segments whose share differs between two tables."""

import numpy as np

from ratiokit._core import Array
from ratiokit._inference import Estimate
from ratiokit._inference.segments import Rule, Segment, confirmed_rules
from ratiokit._tables import Encoding, Table, stacked_design


def moved_segments(encoding: Encoding, tables: list[Table]) -> list[Segment]:
    """The search is for where the share of b among the rows, with the tables made equally large, is not ½."""
    design = stacked_design(tables)
    rows = np.arange(len(weights := np.asarray(design.weights)))
    sides, in_b = np.split(rows, [len(tables[0])]), rows >= len(tables[0])
    shares = weights / np.where(in_b, len(tables[1]), len(tables[0]))

    def segment(rule: Rule) -> Segment:
        inside = [rule.holds(table) * 1.0 for table in tables]
        a, b = (Estimate.mean(own, design, at) for own, at in zip(inside, sides, strict=True))
        (a_low, a_high), (b_low, b_high) = (
            each.proportion_interval(np.array(table.effective_size)) for each, table in zip((a, b), tables, strict=True)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = b.value / a.value
            interval = _ratio_end(b.value, b_low, a.value, a_high), 1 / _ratio_end(a.value, a_low, b.value, b_high)
        return Segment(
            str(rule), float(ratio), (float(interval[0]), float(interval[1])), float(a.value + b.value) / 2, _rule=rule
        )

    return list(map(segment, confirmed_rules(encoding, tables, rows, shares * (in_b - 0.5), shares, design)))


def _ratio_end(top: Array, top_low: Array, bottom: Array, bottom_high: Array) -> Array:
    """The least r for which top − r · bottom may be 0, by the shares' own intervals (Donner and Zou, 2012)."""
    below, beyond = top_low * (2 * top - top_low), bottom_high * (2 * bottom - bottom_high)
    return below / (top * bottom + np.sqrt((top * bottom) ** 2 - below * beyond)) if top else np.array(0.0)
