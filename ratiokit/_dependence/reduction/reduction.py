"""A few directions that keep what a table says about a response."""

from collections.abc import Hashable
from typing import Literal

import numpy as np
import pandas as pd
from sklearn.base import clone

from ratiokit._core import Array, Seed, generator, threads
from ratiokit._core.spectrum import whitener
from ratiokit._dependence.scatter import PLOTTED_ROWS, scatter
from ratiokit._display import (
    LEVEL,
    Axes,
    Chart,
    Result,
    Section,
    View,
    column_facts,
    counted,
    diagnosed,
    number,
    plots,
    result,
)
from ratiokit._display.progress import stages
from ratiokit._tables import Column, Encoding, Names, Table, TableLike, read_pair
from ratiokit._tables.levels import fitted_to
from .confirmation import LEAST_ROWS, confirm_directions, held_out_third
from .lsdr import LSDR
from .sufficient import SEARCH_ROWS

_MAX_CLASSES = 10  # one for each colour
_MAX_CODES = 5  # a response with so few values is drawn as classes


@result
class Reduction(Result):
    """The result of `reduce_dimension`.

    Attributes
    ----------
    components : (n_components, n_features) array
        The directions, in the input's units, most informative first.
    features : list of str
        Their columns' names. A text column has a feature for each category.
    pvalue, smi : float
        The test of independence between the response and the projection, and their squared-loss mutual
        information, on a third of the rows that a second fit did not see.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    estimator : LSDR
        Fitted on the encoded columns of all rows.
    diagnostics : list of Diagnostic
    """

    components: Array
    features: list[str]
    pvalue: float
    smi: float
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    estimator: LSDR
    _encoding: Encoding
    _spread: Array
    _held_out: Array
    _response: Table

    def transform(self, X: TableLike) -> Array:
        """The rows of a raw table, centred and projected on `components`."""
        table = self._encoding.align(X)
        return self._encoding.apply(table, self.estimator.transform).reshape(len(table), len(self.components))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the response over the first one or two directions, on held-out rows, where chance cannot flatter."""
        from matplotlib.dates import DateFormatter

        ax, z = plots.axes(ax, (7.5, 4.5)), self._held_out
        name, response = next(iter(self._response.columns.items()))
        label = name if isinstance(name, str) else "response"
        if z.shape[1] == 1:
            scatter(ax, Column("number", z[:, 0]), response, "component 1, on held-out rows", label)
            return ax
        if response.kind == "category" or len(np.unique(response.values)) <= _MAX_CODES:
            classes = response.as_category()
            for code in np.sort(np.argsort(-classes.counts)[:_MAX_CLASSES]):
                own = z[classes.values == code]
                plots.dots(ax, own[:, 0], own[:, 1], None, plots.literal(classes.levels[code], 18))
            plots.legend_above(ax)
        else:
            # A wild value must not take every colour.
            low, high = np.nanquantile(response.values, [0.02, 0.98])
            points = ax.scatter(z[:, 0], z[:, 1], c=response.values, vmin=low, vmax=high, s=14, linewidths=0)
            dates = DateFormatter("%Y-%m-%d") if response.kind == "date" else None
            ax.figure.colorbar(points, ax=ax, label=plots.literal(label), extend="both", format=dates)
        ax.set(xlabel="component 1, on held-out rows", ylabel="component 2")
        return ax

    def _view(self) -> View:
        loadings = pd.DataFrame((self.components * self._spread).T).rename(columns=lambda k: f"component {k + 1}")
        order = np.argsort(-loadings.abs().max(axis=1).to_numpy(), kind="stable")
        table = loadings.round(2).assign(feature=self.features).iloc[order][["feature", *loadings]]
        holds = self.pvalue <= LEVEL
        return View(
            "Dimension reduction",
            f"{counted(len(self.components), 'direction')} among {counted(len(self.features), 'feature')}"
            if holds
            else "no structure found",
            f"On held-out rows, the information with the response is {number(self.smi)} (p = {self.pvalue:.3g}).",
            "good" if holds else "bad",
            column_facts(self.columns, self.left_out),
            [
                Section("The response over the directions", charts=[Chart(self.plot, (7.5, 4.5))]),
                Section(
                    "Loadings, per standard deviation", table=table[np.abs(self.components).sum(axis=0)[order] > 0]
                ),
            ],
        )


@diagnosed
def reduce_dimension(
    X: TableLike,
    y: TableLike,
    *,
    n_components: int | Literal["auto"] = "auto",
    solver: Literal["cg", "heuristic"] = "cg",
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Reduction:
    """Find a few linear combinations of the columns that keep what they say about a response.

    This is `LSDR` on a raw table. A search can find a pattern in pure noise, so the whole fit, screening
    included, is repeated on two thirds of the rows and tested on the rest. If that fails, a warning says so.

    Parameters
    ----------
    X : table or array
        At least 30 rows.
    y : column or table
        Numbers or classes.
    n_components, solver
        As for `LSDR`.
    columns, exclude, random_state, n_jobs, progress
        As for `density_ratio`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import reduce_dimension
    >>> X = np.random.default_rng(0).normal(size=(400, 6))
    >>> reduce_dimension(X, X[:, 0] + X[:, 1] ** 2, n_components=2).transform(X).shape
    (400, 2)
    """
    (table, response), rng = read_pair(X, y, ("X", "y"), LEAST_ROWS, keep=columns), generator(random_state)
    encoding = Encoding.fit([table], columns=columns, exclude=exclude, response=response)
    encoding, table = fitted_to(encoding, table, response)
    at = rng.permutation(len(table))[: 3 * SEARCH_ROWS // 2]
    rows, response, design = encoding.encode(table[at]), response[at], table.design[at]
    with threads(n_jobs), stages(progress):
        estimator = LSDR(n_components, solver=solver, random_state=random_state)
        estimator.set_output(transform="default").fit(rows, response)
        train, test = held_out_third(response, design.groups)
        # A direction along a rare category may have no rows left to vary on.
        size = whitener(estimator.transform(rows[train])).shape[1]
        second = clone(estimator).set_params(n_components=size).fit(rows[train], response[train])
        held_out = second.transform(rows[test])
        check = confirm_directions(held_out, response[test], design[test].groups, rng)
    # The second fit's axes are turned to face the reported ones.
    left, _, right = np.linalg.svd(held_out.T @ estimator.transform(rows[test]), full_matrices=False)
    return Reduction(
        components=estimator.components_,
        features=encoding.feature_names,
        pvalue=check.pvalue,
        smi=check.smi,
        columns=encoding.kinds,
        left_out=encoding.left_out,
        estimator=estimator,
        _encoding=encoding,
        _spread=rows.std(axis=0),
        _held_out=(held_out @ left @ right)[:PLOTTED_ROWS],
        _response=response[test][:PLOTTED_ROWS],
    )
