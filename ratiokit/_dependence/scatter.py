"""A picture of one column against another, of any kinds."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import Array
from ratiokit._core.samples import draw
from ratiokit._display import Axes, plots
from ratiokit._tables import MISSING, Column, Table
from ratiokit._tables.privacy import shown_levels
from ratiokit._tables.text import is_text, lengths
from .variables import Variable

PLOTTED_ROWS = 1500  # more dots hide each other
_MAX_TICKS = 15  # more labels overlap


@dataclass(frozen=True)
class Scatter:
    x: Table
    y: Table
    residuals: Collection[tuple[str, Hashable]] = ()  # the role and the name of each column that holds residuals

    @classmethod
    def of(cls, x: Table, y: Table, rng: np.random.Generator, residuals: Collection[tuple[str, Hashable]] = ()) -> Self:
        rows = draw(len(x), PLOTTED_ROWS, rng)
        return cls(x[rows], y[rows], residuals)

    def plot(self, ax: Axes | None) -> Axes:
        """The pair of columns, one from each table, with the largest cross-moments beyond chance."""
        ax = plots.axes(ax)
        left, right = (
            {name: Variable.of(column).features for name, column in table.columns.items()} for table in (self.x, self.y)
        )

        def strength(pair: tuple[Hashable, Hashable]) -> float:
            return float(np.sum((left[pair[0]].T @ right[pair[1]]) ** 2 / len(self.x) - 2))

        names = max(((a, b) for a in left for b in right), key=strength)
        labels = [
            (name if isinstance(name, str) else table.role + f"[{name}]" * (len(table.columns) > 1))
            + ": residual" * ((table.role, name) in self.residuals)
            for name, table in zip(names, (self.x, self.y), strict=True)
        ]
        scatter(ax, self.x.columns[names[0]], self.y.columns[names[1]], *labels)
        return ax


def scatter(ax: Axes, x: Column, y: Column, x_label: str, y_label: str) -> None:
    """Categories and codes are spread out a little. Where a number is missing, the row is marked at the edge."""
    x_label, y_label = x_label + ": length" * is_text(x), y_label + ": length" * is_text(y)
    rng, places = np.random.default_rng(0), []
    for column, axis in ((x, ax.xaxis), (y, ax.yaxis)):
        column = lengths(column) if is_text(column) else column
        place: Array = column.values
        if column.kind in ("category", "flag"):
            category = column.as_category()
            place = category.values + rng.uniform(-0.3, 0.3, len(place))
            shown = np.unique(category.values)
            if len(shown) <= _MAX_TICKS:
                names = [*map(shown_levels(category).get, category.levels), MISSING]
                plots.label_levels(axis, shown, [names[code] for code in shown])
        elif column.kind == "date":
            plots.show_dates(axis)
        elif 1 < len(codes := np.unique(place[~column.missing])) <= _MAX_TICKS:
            place = place + np.diff(codes).min() * rng.uniform(-0.25, 0.25, len(place))
        places.append(place)
    plots.dots(ax, places[0], places[1])
    for k, (label, edge) in enumerate(((x_label, ax.get_yaxis_transform()), (y_label, ax.get_xaxis_transform()))):
        if (missing := np.isnan(places[k])).any():
            marks = [np.full(missing.sum(), 0.015) if at == k else places[at][missing] for at in range(2)]
            name = f"{plots.literal(label, 16)} is missing"
            ax.plot(*marks, "_|"[k], color=plots.ORANGE, alpha=0.6, transform=edge, label=name)
            plots.legend_above(ax)
    ax.set(xlabel=plots.literal(x_label), ylabel=plots.literal(y_label))
