"""A segment as a result shows it."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from ratiokit._core import Array
from ratiokit._display import Result, Section, result
from ratiokit._display.result import plain
from ratiokit._tables import TableLike
from .rules import Rule


@dataclass(frozen=True, eq=False)
class Segment:
    """A part of a table in which the shares, the remainder or the effect stand out from the rest.

    Parameters
    ----------
    rule : str
        Up to three conditions in words, such as "carrier = B6 and origin = JFK".
    estimate : float
        The effect or the remainder within it; or for two samples, its share of b over its share of a.
    interval : (float, float)
        A 95% interval. It does not allow for the search, which flatters a faint segment.
    share : float
        Of the rows that the figure is for: the population, the later table, or both tables alike.
    arm : str or None
        With three or more arms, the one whose effect this is.
    """

    rule: str
    estimate: float
    interval: tuple[float, float]
    share: float
    arm: str | None = None
    _rule: Rule = field(kw_only=True, repr=False)

    def contains(self, table: TableLike) -> Array:
        """For each row of a table that has the rule's columns, whether it is in the segment."""
        return self._rule(table)


@result
class Segmented(Result):
    """A result whose segments are sought when they are first asked for."""

    @abstractmethod
    def _find_segments(self) -> list[Segment]: ...

    def segments(self) -> list[Segment]:
        """The parts of the table that stand out from the rest, most important first.

        Each was suggested by one half of the rows and confirmed on the other at 1%, and has at least 30 rows. The list
        is empty if none is confirmed, as where a change or an effect is the same everywhere.
        """
        return list(self._segments)

    @cached_property
    def _segments(self) -> list[Segment]:
        return self._find_segments()

    @property
    def _shown_segments(self) -> list[Segment]:
        return self._segments

    def to_dict(self) -> dict[str, Any]:
        """The fields as strict JSON data, with None for what is not finite; and the `segments`, if any were sought."""
        records = [
            {name: value for name, value in vars(each).items() if name != "_rule"} for each in self._shown_segments
        ]
        return super().to_dict() | {"segments": plain(records)}

    def _segment_sections(self, figure: str) -> list[Section]:
        rows = [(each.arm, each.rule, each.share, each.estimate, *each.interval) for each in self._shown_segments]
        table = pd.DataFrame(rows, columns=["arm", "rule", "share of rows", figure, "low", "high"]).dropna(
            axis=1, how="all"
        )
        text = "With 95% intervals. Each was suggested by one half of the rows, and confirmed on the other."
        return [Section("Segments that stand out", text, table, widest=100)] * bool(rows)
