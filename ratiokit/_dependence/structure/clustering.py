"""Groups of similar rows in a raw table."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ratiokit._core import Array, Seed, generator
from ratiokit._core.samples import draw
from ratiokit._core.scaling import Scaler, standardized
from ratiokit._dependence.scatter import PLOTTED_ROWS
from ratiokit._display import (
    Axes,
    Chart,
    Result,
    Section,
    View,
    column_facts,
    counted,
    diagnosed,
    listing,
    plots,
    result,
)
from ratiokit._tables import Encoding, Names, Table, TableLike
from .smic import SMIC

_STANDS_OUT = 0.2  # standard deviations; usually called a small difference


@result
class Clustering(Result):
    """The result of `cluster`.

    Attributes
    ----------
    labels : array of int
        Each row's cluster, from 0 for the largest.
    separation : float
        How well held-out rows' labels can be told from their values: 1 if perfectly, 0 if not at all. It
        is no evidence that there are clusters: one undivided cloud, cut in pieces, gives 0.7 or more. A
        repeated row counts once, so with few distinct rows it is low.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    estimator : SMIC
        Fitted on the encoded columns.
    diagnostics : list of Diagnostic
    """

    labels: Array
    separation: float
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    estimator: SMIC
    _encoding: Encoding
    _shown: tuple[Array, Array]

    def predict(self, X: TableLike) -> Array:
        """The cluster of each row of a raw table."""
        return self.estimator.predict(self._encoding.encode(X))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the clusters on the two columns, or on the first two principal components of more."""
        ax, (rows, labels), names = plots.axes(ax, (7.5, 4.5)), self._shown, self._encoding.feature_names
        if len(names) == 1:
            rows, names = np.c_[rows, labels], [*names, "cluster"]
            ax.locator_params(axis="y", integer=True)
        elif len(names) > 2:
            scaled = standardized(rows)
            rows = scaled @ np.linalg.svd(scaled, full_matrices=False)[2][:2].T
            names = ["principal component 1", "principal component 2"]
        for label in np.unique(labels):
            # There are ten colours, so each further ten clusters get another marker.
            marker, name = "o^sDv<>PX*"[label // 10], f"cluster {label}" if label < 10 else None
            own = rows[labels == label]
            ax.scatter(own[:, 0], own[:, 1], 12, f"C{label}", marker=marker, linewidths=0, label=name)
        ax.set(xlabel=plots.literal(names[0]), ylabel=plots.literal(names[1]))
        plots.legend_above(ax)
        return ax

    def _view(self) -> View:
        rows, labels = self._shown
        means = pd.DataFrame(Scaler.fit(rows)(rows), columns=self._encoding.feature_names).groupby(labels).mean()
        marks = {
            label: listing(
                [
                    f"{'high' if row[name] > 0 else 'low'} {name}"
                    for name in row.abs().nlargest(2).index
                    if abs(row[name]) > _STANDS_OUT
                ]
            )
            for label, row in means.iterrows()
        }
        table = pd.DataFrame({"rows": np.bincount(self.labels)}).rename_axis("cluster").reset_index()
        section = Section(
            "The clusters",
            "",
            table.assign(**{"stands out by": table.cluster.map(marks).fillna("")}),
            [Chart(self.plot, (7.5, 4.5))],
        )
        facts = {
            "Rows": f"{len(self.labels):,}",
            "Separation": f"{self.separation:.2f}, from 0 to 1. It is no proof of groups: "
            "an undivided cloud, cut in pieces, can come near 1",
        }
        return View(
            "Clustering",
            counted(len(table), "cluster"),
            facts=facts | column_facts(self.columns, self.left_out),
            sections=[section],
        )


@diagnosed
def cluster(
    X: TableLike,
    n_clusters: int,
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Clustering:
    """Split a table's rows into `n_clusters` groups of any shape, with `SMIC`.

    Parameters
    ----------
    X : table or array
    n_clusters : int
        At most 100, and at most the number of distinct rows.
    columns, exclude, random_state, n_jobs
        As for `density_ratio`.

    Examples
    --------
    >>> from ratiokit import cluster
    >>> cluster([1, 2, 3, 4, 5, 6, 7, 51, 52, 53, 54, 55, 56], 2).labels
    array([0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1])
    """
    table = Table.read(X, "X")
    encoding = Encoding.fit([table], columns=columns, exclude=exclude).check_width()
    rows = encoding.encode(table)
    model = SMIC(n_clusters, random_state=random_state, n_jobs=n_jobs).fit(rows)
    at = draw(len(rows), PLOTTED_ROWS, generator(random_state))
    separation = float(np.clip(2 * model.smi_ / max(n_clusters - 1, 1), 0, 1))
    return Clustering(
        model.labels_, separation, encoding.kinds, encoding.left_out, model, encoding, (rows[at], model.labels_[at])
    )
