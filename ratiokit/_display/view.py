"""What a result has to show, apart from how: the terminal, a notebook and a report all render a `View`."""

import textwrap
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from ratiokit._core import Diagnostic
from ratiokit._tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEVEL = 0.05  # the p-value up to which summaries and plots call something found
Tone = Literal["plain", "good", "caution", "bad"]
PLURALS = {"number": "numbers", "category": "categories", "flag": "booleans", "date": "dates", "text": "text"}


@dataclass(frozen=True)
class Chart:
    """`draw` fills one axes. In a report, `size` is in inches."""

    draw: Callable[["Axes"], object]
    size: tuple[float, float] = (7.5, 3.4)


@dataclass(frozen=True)
class Section:
    """The head of a section's table is part of the short summary, unless the section is `detail`."""

    title: str
    text: str = ""
    table: pd.DataFrame | None = None
    charts: Sequence[Chart] = ()
    detail: bool = False
    summary_rows: int = 8
    brief: pd.DataFrame | None = None  # the summary's rows, if they are not the first
    facts: Mapping[str, str] = field(default_factory=dict)  # below its table
    widest: int = 40  # characters of a cell in the summary


@dataclass(frozen=True)
class View:
    title: str
    headline: str
    explanation: str = ""
    tone: Tone = "plain"
    facts: Mapping[str, str] = field(default_factory=dict)
    sections: Sequence[Section] = ()

    def text(self) -> str:
        lines = [f"{self.title}: {self.headline}", *textwrap.wrap(self.explanation, 100)]
        width = max(map(len, self.facts), default=0)
        lines += [""] * bool(self.facts)
        for name, value in self.facts.items():
            indent = f"  {name:<{width}}  "
            lines += textwrap.wrap(value, 100, initial_indent=indent, subsequent_indent=" " * len(indent))
        for section in self.sections:
            if section.table is not None and not section.detail:
                shown = section.table.head(section.summary_rows) if section.brief is None else section.brief
                lines += ["", section.title, *_text_table(shown, len(section.table), section.widest)]
                for name, value in section.facts.items():
                    lines += textwrap.wrap(f"{name}: {value}", 100, initial_indent="  ", subsequent_indent="  ")
        # Control characters in a user's cells would be commands to the terminal.
        return "\n".join("".join(c if c.isprintable() else " " for c in line).rstrip() for line in lines)


def number(value: Any) -> str:
    """A cell for reading: about four significant digits, and no exponent at everyday sizes."""
    if not isinstance(value, float | np.floating):
        return f"{value:,}" if isinstance(value, int | np.integer) and not isinstance(value, bool) else str(value)
    if np.isnan(value):
        return ""
    if 0 < float(value) < 1e-300:  # a p-value at the floor of floating point
        return "<1e-300"
    return f"{value:,.0f}" if 1000 <= abs(float(value)) < 1e12 else f"{value + 0.0:.4g}"


def with_interval(value: float, interval: tuple[float, float]) -> str:
    return f"{number(value)} (95% interval {number(interval[0])} to {number(interval[1])})"


def tone_of(diagnostics: Sequence[Diagnostic]) -> Tone:
    severities = {diagnostic.severity for diagnostic in diagnostics}
    return "bad" if "severe" in severities else "caution" if "warning" in severities else "good"


def column_facts(kinds: Mapping[Hashable, str], left_out: Mapping[Hashable, str]) -> dict[str, str]:
    """How each column was understood, or why it was not used."""
    facts = {}
    for kind, plural in PLURALS.items():
        if names := [str(name) for name, found in kinds.items() if found == kind]:
            facts[plural.capitalize()] = listing(names)
    if left_out:
        facts["Left out"] = listing([f"{name} ({reason})" for name, reason in left_out.items()])
    return facts


def design_facts(tables: Mapping[str, Table | None]) -> dict[str, str]:
    """The groups, strata, replicates and drawn rows of some tables, under the names that the summary gives those."""
    facts: dict[str, list[str]] = {"Groups": [], "Strata": [], "Replicates": []}
    for name, design in ((name, table.design) for name, table in tables.items() if table is not None):
        counts = [0 if keys is None else len(np.unique(keys)) for keys in (design.groups, design.strata)]
        for texts, count in zip(facts.values(), [*counts, design.n_replicates], strict=True):
            texts += [f"{count:,} in {name}"] * bool(count)
    facts["Rows used"] = [
        f"{len(table):,} drawn from the {table.n_whole:,} of {name}"
        for name, table in tables.items()
        if table is not None and table.drawn_from and len(table) < table.n_whole
    ]
    return {title: ", ".join(texts) for title, texts in facts.items() if texts}


def heterogeneity_facts(pvalue: float | None) -> dict[str, str]:
    return {} if pvalue is None else {"Groups alike": f"p = {number(pvalue)}, by Wald's test"}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def listing(items: Sequence[str], limit: int = 20) -> str:
    return ", ".join(items[:limit]) + (f" and {len(items) - limit:,} more" if len(items) > limit else "")


def _text_table(table: pd.DataFrame, n_rows: int, widest: int) -> list[str]:
    columns = []
    for name, cells in table.items():
        texts = [str(name), *(shorten(number(cell), widest) for cell in cells)]
        justify = str.rjust if cells.dtype.kind in "fiu" else str.ljust
        columns.append([justify(text, max(map(len, texts))) for text in texts])
    lines = ["  " + "  ".join(row) for row in zip(*columns, strict=True)]
    return lines + [f"  … and {n_rows - len(table):,} more"] * (n_rows > len(table))
