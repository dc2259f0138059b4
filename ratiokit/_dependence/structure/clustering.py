"""Groups of similar rows in a raw table."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from ratiokit._core import Array, Seed, generator, note, threads
from ratiokit._core.diagnostics import Diagnostic, collected, issue
from ratiokit._core.samples import draw, first_distinct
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
from ratiokit._display.progress import stages
from ratiokit._tables import Encoding, Names, Table, TableLike
from .cluster_columns import Space, explained, is_continuous, structured_columns
from .separation import separation
from .smic import FITTING_ROWS, SMIC, checked_count

_LEAST_SEPARATION = 0.3  # which the pieces of one cloud seldom reach
_SAME_SEPARATION = 0.15  # a difference that chance gives
_NO_CLUSTERS = "no_clusters"
_ONE_CLOUD = "These groups stand apart hardly more than the pieces of one cloud would, so the labels only divide it."
_STANDS_OUT = 0.2  # standard deviations; usually called a small difference


@result
class Clustering(Result):
    """The result of `cluster`.

    Attributes
    ----------
    labels : array of int
        Each row's cluster, from 0 for the largest.
    separation : float
        How far the clusters stand apart: 1 if no row has a near neighbour in another, and 0 if as many do as
        in one normal cloud that is cut in pieces. Below 0.3, a warning says that no clusters were found.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out, such as "no structure".
    estimator : SMIC
        Fitted on the used numbers, or on principal components if categories take part.
    diagnostics : list of Diagnostic
    """

    labels: Array
    separation: float
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    estimator: SMIC
    _encoding: Encoding
    _space: Space
    _names: Array
    _shown: tuple[Array, Array]

    def predict(self, X: TableLike) -> Array:
        """The cluster of each row of a raw table."""
        return self._names[self.estimator.predict(self._space(self._encoding.encode(X)))]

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
            widest=80,
        )
        facts = {
            "Rows": f"{len(self.labels):,}",
            "Separation": f"{self.separation:.2f}, from 0 for the pieces of one cloud to 1 for groups far apart",
        }
        is_one = any(diagnostic.code == _NO_CLUSTERS for diagnostic in self.diagnostics)
        return View(
            "Clustering",
            f"no clusters found, only {counted(len(table), 'piece')}" if is_one else counted(len(table), "cluster"),
            _ONE_CLOUD if is_one else "",
            "caution" if is_one else "plain",
            facts | column_facts(self.columns, self.left_out),
            [section],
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
    progress: bool = False,
) -> Clustering:
    """Split a table's rows into `n_clusters` groups of any shape, with `SMIC`.

    A column that depends on no other and has a single mode is left out, unless all are so. Categories count by what
    they share with other columns, and not by the gaps between their levels.

    Parameters
    ----------
    X : table or array
    n_clusters : int
        At most 100, and at most the number of distinct rows.
    columns, exclude, random_state, n_jobs, progress
        As for `density_ratio`.

    Examples
    --------
    >>> from ratiokit import cluster
    >>> cluster([1, 2, 3, 4, 5, 6, 7, 51, 52, 53, 54, 55, 56], 2).labels
    array([0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1])
    """
    table, rng = Table.read(X, "X"), generator(random_state)
    encoding = Encoding.fit([table], columns=columns, exclude=exclude).check_width()
    table = encoding.conform(table)
    count = checked_count(n_clusters, len(first_distinct(encoding(table))))
    at = draw(len(table), FITTING_ROWS, rng)
    with threads(n_jobs), stages(progress):
        encoding, has_structure = _screened(encoding, table, at, count, rng)
        rows, model = encoding(table), SMIC(count, random_state=random_state, n_jobs=n_jobs)
        best = _best_fit(model, rows, at, encoding.positions, has_structure, rng)
    issue(best.notes)
    if count > 1 and best.separation < _LEAST_SEPARATION:
        note(_NO_CLUSTERS, f"No clusters were found. {_ONE_CLOUD}")
    names = np.argsort(np.argsort(-np.bincount(best.labels, minlength=count), kind="stable"))
    labels, at = names[best.labels], draw(len(rows), PLOTTED_ROWS, rng)
    return Clustering(
        labels=labels,
        separation=best.separation,
        columns=encoding.kinds,
        left_out=encoding.left_out,
        estimator=best.model,
        _encoding=encoding,
        _space=best.space,
        _names=names,
        _shown=(rows[at], labels[at]),
    )


def _screened(
    encoding: Encoding, table: Table, at: Array, n_clusters: int, rng: np.random.Generator
) -> tuple[Encoding, bool]:
    """With the columns that show structure in the rows `at`, and whether any does. Else with the numbers, or all."""
    is_structured, continuous = structured_columns(encoding, table[at], rng), is_continuous(encoding(table))
    for mask in (is_structured, [continuous[block].any() for block in encoding.positions]):
        kept = encoding.with_features(list(compress(encoding.features, mask)))
        if kept.features and len(first_distinct(kept(table))) >= n_clusters:
            idle = {name: "no structure" for name in encoding.kinds if name not in kept.kinds}
            return replace(kept, left_out=encoding.left_out | idle), any(is_structured)
    return encoding, any(is_structured)


class _Fit(NamedTuple):
    space: Space
    model: SMIC
    labels: Array
    separation: float
    notes: list[Diagnostic]


def _best_fit(
    model: SMIC, rows: Array, at: Array, positions: list[Array], has_structure: bool, rng: np.random.Generator
) -> _Fit:
    """On the numbers alone, unless components of all columns give clusters that explain more and stand as far apart.

    What they explain is measured on the rows `at`.
    """

    def fit(space: Space) -> _Fit:
        points = space.dequantised(rows, rng)
        with collected() as notes:
            fitted = clone(model).set_params(standardize=space.components is None).fit(points)
        labels = fitted.predict(space(rows)) if space.widths.any() else fitted.labels_
        # Independent columns of one mode each make one cloud, and its gaps are those of chance or between levels.
        apart = separation(points, fitted.labels_, rng) if has_structure else 0.0
        return _Fit(space, fitted, labels, apart, notes)

    continuous = is_continuous(rows)
    is_enough = continuous.any() and len(first_distinct(rows[:, continuous])) >= model.n_clusters
    numbers = fit(Space.of_numbers(rows, np.flatnonzero(continuous))) if is_enough else None
    if numbers and all(continuous[block].any() for block in positions):
        return numbers
    mixed = fit(Space.of_components(rows, model.n_clusters))
    if numbers is None:
        return mixed
    before, after = (explained(rows[at], positions, each.labels[at]) for each in (numbers, mixed))
    return mixed if after > before and mixed.separation > numbers.separation - _SAME_SEPARATION else numbers
