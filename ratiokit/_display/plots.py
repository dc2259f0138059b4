"""The plot style, and the plots that several results share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.types import Array
from .view import shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From Okabe and Ito's palette, which stays distinct under colour blindness.
BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#d55e00", "#8a8f98"


def axes(ax: "Axes | None", size: tuple[float, float] = (7.5, 3.8)) -> "Axes":
    """`ax`, or a new figure's, in the common style."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: Any, limit: int = 36) -> str:
    """A user's text as a label. Matplotlib would read what stands between two $ as a formula."""
    return shorten(" ".join(str(text).split()), limit).replace("$", r"\$")


def legend_above(ax: "Axes") -> None:
    ax.legend(
        frameon=False, fontsize="small", ncols=4, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0
    )


def label_rows(ax: "Axes", labels: list[str]) -> Array:
    """Put `labels` down the vertical axis, the first on top, and return their positions."""
    positions = np.arange(len(labels))
    ax.set_yticks(positions, [literal(label) for label in labels])
    ax.set_ylim(len(labels) - 0.5, -0.5)
    return positions


def overlay(
    ax: "Axes", samples: Mapping[str, tuple[Array, Array | None]], levels: list[str] | None = None
) -> None:
    """Weighted samples of one column, the first filled in grey and the others drawn over it.

    Values are numbers, or positions in `levels`.
    """
    pooled = np.concatenate([values for values, _ in samples.values()])
    pooled = pooled[np.isfinite(pooled)]
    distinct = np.unique(pooled)
    if levels is None and len(distinct) <= 12:
        levels = [f"{value:g}" for value in distinct]
        samples = {
            name: (np.searchsorted(distinct, values), mass) for name, (values, mass) in samples.items()
        }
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
            ax.stairs(
                shares, edges, fill=k == 0, color=color, alpha=1 if k else 0.4, linewidth=1.6, label=name
            )
        else:
            height = 0.8 / len(samples)
            ax.barh(
                positions - 0.4 + (k + 0.5) * height,
                shares,
                height,
                color=color,
                alpha=1 if k else 0.6,
                label=name,
            )
    (ax.set_ylabel if levels is None else ax.set_xlabel)("share of rows")
    ax.legend(frameon=False, fontsize="small")
