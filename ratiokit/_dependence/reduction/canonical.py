"""Projections of two tables that depend on each other."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from ratiokit._core import Array, Seed, generator, threads
from ratiokit._dependence.scatter import scatter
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
from ratiokit._tables import Column, Encoding, Names, TableLike, read_pair
from ratiokit._tables.encoding import encode_each
from ratiokit._tables.levels import fitted_to
from .confirmation import LEAST_ROWS, confirm_directions, held_out_third
from .lscda import LSCDA, MAX_COLUMNS
from .sufficient import SEARCH_ROWS


@result
class CanonicalDependency(Result):
    """The result of `canonical_dependency`.

    Attributes
    ----------
    x_components, y_components : (n_components, n_features) arrays
        In the inputs' units.
    x_features, y_features : list of str
        Their columns' names. A text column has a feature for each category.
    pvalue, smi : float
        The test of independence between the first pair of projections, and their squared-loss mutual
        information, on a third of the rows that a second fit did not see.
    estimator : LSCDA
        Fitted on the encoded columns.
    diagnostics : list of Diagnostic
    """

    x_components: Array
    y_components: Array
    x_features: list[str]
    y_features: list[str]
    pvalue: float
    smi: float
    estimator: LSCDA
    _encodings: list[Encoding]
    _spreads: Array
    _held_out: tuple[Array, Array]

    def transform(self, x: TableLike, y: TableLike) -> tuple[Array, Array]:
        """Both raw tables, centred and projected."""
        return self.estimator.transform(self._encodings[0].encode(x, "x"), self._encodings[1].encode(y, "y"))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the first pair of projections on held-out rows, where chance cannot flatter."""
        ax, (first, second) = plots.axes(ax), (Column("number", each[:, 0]) for each in self._held_out)
        scatter(ax, first, second, "projection of x, on held-out rows", "projection of y")
        return ax

    def _view(self) -> View:
        loadings = (np.hstack([self.x_components, self.y_components]) * self._spreads).T.round(2) + 0.0
        table = pd.DataFrame(loadings).rename(columns=lambda k: f"pair {k + 1}")
        table.insert(0, "feature", self.x_features + self.y_features)
        table.insert(0, "table", ["x"] * len(self.x_features) + ["y"] * len(self.y_features))
        holds = self.pvalue <= LEVEL
        return View(
            "Canonical dependency",
            f"{counted(len(self.x_components), 'pair')} of directions" if holds else "no dependence found",
            f"On held-out rows, the first pair's information is {number(self.smi)} (p = {self.pvalue:.3g}).",
            "good" if holds else "bad",
            column_facts({}, self._encodings[0].left_out | self._encodings[1].left_out),
            sections=[
                Section("The first pair", charts=[Chart(self.plot)]),
                Section("Loadings, per standard deviation", table=table, summary_rows=20),
            ],
        )


@diagnosed
def canonical_dependency(
    x: TableLike,
    y: TableLike,
    *,
    n_components: int = 1,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> CanonicalDependency:
    """Find linear combinations of each table's columns that depend on each other, in any way, with `LSCDA`.

    The fit is repeated on two thirds of the rows and tested on the rest. If that fails, a warning says so.

    Parameters
    ----------
    x, y : tables or arrays
        At least 30 paired rows, and at most 50 encoded features each.
    n_components : int
        At most 10, and at most the rank of either table.
    columns, exclude, random_state, n_jobs, progress
        As for `match_objects`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import canonical_dependency
    >>> x, y = np.random.default_rng(0).normal(size=(2, 400, 3))
    >>> y[:, 1] += 3 * abs(x[:, 2])
    >>> found = canonical_dependency(x, y)
    >>> int(found.x_components.argmax()), int(found.y_components.argmax()), found.pvalue
    (2, 1, 0.001)
    """
    tables, rng = list(read_pair(x, y, min_rows=LEAST_ROWS, keep=columns)), generator(random_state)
    encodings = encode_each(tables, columns, exclude, paired=True)
    responses = [encoding.conform(table) for encoding, table in zip(encodings, tables, strict=True)][::-1]
    for side, response in enumerate(responses):
        encodings[side], tables[side] = fitted_to(
            encodings[side], replace(tables[side], design=tables[0].design), response
        )
        encodings[side].check_width(MAX_COLUMNS)
    at = rng.permutation(len(tables[0]))[: 3 * SEARCH_ROWS // 2]
    first, second = (encoding.encode(table[at]) for encoding, table in zip(encodings, tables, strict=True))
    with threads(n_jobs), stages(progress):
        model = LSCDA(n_components, random_state=random_state).set_output(transform="default").fit(first, second)
        design = tables[0].design[at]
        train, test = held_out_third(encodings[1].conform(tables[1][at]), design.groups)
        held_out = _held_out(model, first, second, train, test)
        check = confirm_directions(*held_out, design[test].groups, rng)
    return CanonicalDependency(
        x_components=model.x_components_,
        y_components=model.y_components_,
        x_features=encodings[0].feature_names,
        y_features=encodings[1].feature_names,
        pvalue=check.pvalue,
        smi=check.smi,
        estimator=model,
        _encodings=encodings,
        _spreads=np.r_[first.std(axis=0), second.std(axis=0)],
        _held_out=held_out,
    )


def _held_out(model: LSCDA, x: Array, y: Array, train: Array, test: Array) -> tuple[Array, Array]:
    """The rows at `test`, as projected by a fit to the rest."""
    # A rare value may fall wholly on one side of the split, and then nothing can be confirmed.
    if not all(np.ptp(side[train], axis=0).any() for side in (x, y)):
        return np.zeros((len(test), 1)), np.zeros((len(test), 1))
    return clone(model).set_params(n_components=1).fit(x[train], y[train]).transform(x[test], y[test])
