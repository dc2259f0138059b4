"""The plot style, and the plots that several results share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ratiokit._core import Array
from ratiokit._tables import MISSING, Column
from ratiokit._tables.privacy import shown_levels
from ratiokit._tables.text import is_text, lengths
from .view import shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.axis import Axis
else:  # Matplotlib is a slow import, which annotations must not bring about
    Axes = Axis = Any

# From Okabe and Ito's palette, which stays distinct under colour blindness.
BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#d55e00", "#8a8f98"
SCATTERED_ROWS = 1000  # more dots hide each other
SAMPLED_ROWS = 5000  # give a steady histogram
LABELLED_ROWS = 20  # fit on a screen
PANELS = 4  # small charts, two abreast
PANEL_SIZE = 3.8, 2.9
PHONE_WIDTH = 4.6  # inches of a figure whose labels can still be read on a phone
_NARROW_TICKS = 4  # more numbers run into each other there
_CHARACTERS_AN_INCH = 10  # of a tick's label
_SLANTED: dict[str, Any] = {"rotation": 30, "ha": "right"}
_LABELLED_BATCHES = 12  # more labels overlap
_PLOTTED_LEVELS = 12  # more bars have no room for their labels


def axes(ax: Axes | None, size: tuple[float, float] = (7.5, 3.8)) -> Axes:
    """`ax`, or a new figure's, in the common style."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    if _is_narrow(ax):
        ax.locator_params(axis="x", nbins=_NARROW_TICKS)
    return ax


def literal(text: Any, limit: int = 36) -> str:
    """A user's text as a label. Matplotlib would read what stands between two $ as a formula."""
    return shorten(" ".join(str(text).split()), limit).replace("$", r"\$")


def legend_above(ax: Axes) -> None:
    """On a narrow figure it ends at the right, since the rows' labels may leave the axes little width."""
    style: dict[str, Any] = {"frameon": False, "fontsize": "small", "borderaxespad": 0}
    if _is_narrow(ax):
        ax.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 1), **style)
    else:
        ax.legend(ncols=4, loc="lower left", bbox_to_anchor=(0, 1), **style)


def _is_narrow(ax: Axes) -> bool:
    return bool(ax.figure.bbox.width / ax.figure.dpi <= PHONE_WIDTH)


def rows_size(n_rows: int) -> tuple[float, float]:
    """The size of a figure with a labelled row for each of so many things."""
    return 7.5, 1.2 + 0.25 * n_rows


def show_dates(axis: Axis) -> None:
    """Label an axis of days since 1970."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    class WithinCalendar(AutoDateLocator):
        def view_limits(self, vmin: float, vmax: float) -> tuple[float, float]:
            """The margin beside a date in the year 9999 would be no date."""
            first, last = np.array(["0001-01-02", "9999-12-31"], "datetime64[D]").astype(float)
            return max(vmin, first), min(vmax, last)

    axis.set_major_locator(locator := WithinCalendar(minticks=3, maxticks=7))
    axis.set_major_formatter(ConciseDateFormatter(locator))


def label_rows(ax: Axes, labels: list[str]) -> Array:
    """Put `labels` down the vertical axis, the first on top, and return their positions."""
    positions = np.arange(len(labels))
    ax.set_yticks(positions, [literal(label) for label in labels])
    ax.set_ylim(len(labels) - 0.5, -0.5)
    return positions


def label_levels(axis: Axis, positions: Array, names: list[Any]) -> None:
    """Name a category's levels along an axis, at a slant where they would run into each other."""
    labels = [literal(name, 16) for name in names]
    room = _CHARACTERS_AN_INCH * axis.axes.bbox.width / axis.axes.figure.dpi
    is_crowded = axis is axis.axes.xaxis and len(labels) * max(map(len, labels)) > room
    axis.set_ticks(positions, labels, **(_SLANTED if is_crowded else {}))


def label_batches(ax: Axes, labels: list[str]) -> None:
    """Put some of `labels` along the horizontal axis, at positions from 0."""
    step = -(-len(labels) // (_LABELLED_BATCHES // (1 + _is_narrow(ax))))
    ax.set_xticks(range(0, len(labels), step), [literal(each, 24) for each in labels[::step]], **_SLANTED)
    ax.set_xlim(-0.5, len(labels) - 0.5)


def dots(ax: Axes, x: Array, y: Array, color: str | None = BLUE, label: str | None = None) -> None:
    ax.scatter(x, y, s=9, color=color, alpha=0.6, linewidths=0, label=label)


def ranked_bars(ax: Axes, labels: list[str], values: Array, significant: Array) -> None:
    rows = label_rows(ax, labels)
    for mask, color, label in ((significant, BLUE, "significant at 5%"), (~significant, GREY, "not significant")):
        if mask.any():
            ax.barh(rows[mask], values[mask], 0.7, color=color, label=label)
    legend_above(ax)


def overlay_columns(ax: Axes, title: Any, samples: Mapping[str, tuple[Column, Array | None]]) -> None:
    """`overlay`, for weighted samples of a table's column of any kind."""
    columns, levels = [column for column, _ in samples.values()], None
    if is_text(*columns):
        columns, title = list(map(lengths, columns)), f"{title}: length"
    values = [column.values for column in columns]
    if columns[0].kind in ("category", "flag"):
        values, levels = _common_codes([column.as_category() for column in columns])
    elif columns[0].kind == "date":
        show_dates(ax.xaxis)
    overlay(ax, {name: (each, samples[name][1]) for name, each in zip(samples, values, strict=True)}, levels)
    ax.set_title(literal(title), loc="left", fontsize="medium")


def _common_codes(columns: list[Column]) -> tuple[list[Array], list[str]]:
    """Codes into the commonest levels of several columns, with −1 for the others."""
    cells = [
        pd.Categorical.from_codes(each.values, each.levels).add_categories(MISSING).fillna(MISSING) for each in columns
    ]
    shares = pd.concat([pd.Series(cell).value_counts(normalize=True) for cell in cells], axis=1).sum(axis=1)
    levels = sorted(shares[shares > 0].nlargest(_PLOTTED_LEVELS).index)
    shown = shown_levels(*columns)
    return [cell.set_categories(levels).codes.astype(int) for cell in cells], [shown.get(each, each) for each in levels]


def overlay(ax: Axes, samples: Mapping[str, tuple[Array, Array | None]], levels: list[str] | None = None) -> None:
    """Weighted samples of one column, the first filled in grey and the others drawn over it.

    Values are numbers, or positions in `levels`.
    """
    pooled = np.concatenate([values for values, _ in samples.values()])
    pooled = pooled[np.isfinite(pooled)]
    distinct = np.unique(pooled)
    if levels is None and len(distinct) <= 12:
        levels = [f"{value:g}" for value in distinct]
        samples = {name: (np.searchsorted(distinct, values), mass) for name, (values, mass) in samples.items()}
    if levels is None:
        low, high = np.quantile(pooled, [0.002, 0.998])
        edges = np.histogram_bin_edges(pooled, 25, (low, high))
        if (distinct == np.round(distinct)).all():  # each bin gets equally many whole numbers
            step = np.ceil((high - low + 1) / 25)
            edges = np.arange(np.floor(low) - 0.5, high + step, step)
    else:
        edges = np.arange(len(levels) + 1) - 0.5
        positions = label_rows(ax, levels)
    for k, (name, (values, mass)) in enumerate(samples.items()):
        shares = np.histogram(values, edges, weights=mass)[0] / (len(values) if mass is None else mass.sum())
        color = [GREY, *[ORANGE, BLUE][3 - len(samples) :]][k]
        if levels is None:
            ax.stairs(shares, edges, fill=k == 0, color=color, alpha=1 if k else 0.4, linewidth=1.6, label=name)
        else:
            height = 0.8 / len(samples)
            ax.barh(
                positions - 0.4 + (k + 0.5) * height, shares, height, color=color, alpha=1 if k else 0.6, label=name
            )
    (ax.set_ylabel if levels is None else ax.set_xlabel)("share of rows")
    if levels is not None:  # room for the legend
        ax.set_xlim(0, 1.3 * ax.get_xlim()[1])
    ax.legend(frameon=False, fontsize="small")
