"""The whole distribution of a response, given a raw table."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import Array, Seed, generator
from ratiokit._core.samples import draw
from ratiokit._core.stack.growth import MAX_CELLS
from ratiokit._display import (
    Axes,
    Chart,
    Result,
    Section,
    View,
    column_facts,
    diagnosed,
    listing,
    number,
    plots,
    result,
)
from ratiokit._display.progress import stages
from ratiokit._inference.overlap import check_groups
from ratiokit._tables import Encoding, Names, Outcome, Table, TableLike, read_sample
from ratiokit._tables.levels import fitted_to
from .experts import BlendedDensity
from .pictures import plot_samples, plot_slices

MAX_DENSITY_FEATURES = 500  # each has a bandwidth to fit
_PLOTTED_ROWS = 800  # more dots would hide the density


@result
class ConditionalDensity(Result):
    """The result of `conditional_density`. Its methods take raw tables, and answer in the response's units.

    Attributes
    ----------
    log_likelihood : float
        The mean log-density of held-out rows. Settings were tuned on those rows, so it is high: a little
        with many rows to each input, and much with few.
    experts : dict
        The weight of each kind of model in the blend.
    piles : dict
        Each value that is modelled as a point mass, and its share of the rows. There `pdf` gives a probability.
    n_rows : int
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    estimator
        The fitted blend, with the methods of `LSCDE`, on the encoded columns.
    diagnostics : list of Diagnostic
    """

    log_likelihood: float
    experts: dict[str, float]
    piles: dict[float, float]
    n_rows: int
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    estimator: BlendedDensity
    _encoding: Encoding
    _shown: tuple[Array, Array]
    _response: Table

    def logpdf(self, X: TableLike, y: Any) -> Array:
        """The log-density of each row's `y` given its `X`. With one row of `X`, `y` may be a grid."""
        return self.estimator.logpdf(self._encoding.encode(X), self._ordered(y))

    def pdf(self, X: TableLike, y: Any) -> Array:
        """The density of each row's `y` given its `X`."""
        return np.exp(self.logpdf(X, y))

    def cdf(self, X: TableLike, y: Any) -> Array:
        """The probability of a response up to each row's `y`."""
        return self.estimator.cdf(self._encoding.encode(X), self._ordered(y))

    def quantile(self, X: TableLike, q: Any) -> Array:
        """One value a row for a single `q`, or a column for each of several."""
        return self.estimator.quantile(self._encoding.encode(X), q)

    def sample(self, X: TableLike, *, random_state: Seed = 0) -> Array:
        """One draw of the response for each row."""
        return self.estimator.sample(self._encoding.encode(X), random_state=random_state)

    def predict(self, X: TableLike) -> Array:
        """The conditional mean."""
        return self.estimator.predict(self._encoding.encode(X))

    def score(self, X: TableLike, y: Any) -> float:
        """The mean log-likelihood."""
        return float(self.logpdf(X, y).mean())

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the density along the input most related to the response, with the others at a typical row.

        For a response of several columns, draw samples of the first two beside the data.
        """
        ax, (X, y) = plots.axes(ax, (7.5, 4.2)), self._shown
        names = [
            plots.literal(name if isinstance(name, str) else "response" + f" {name}" * (y.shape[1] > 1))
            for name in self._response.columns
        ]
        if y.shape[1] > 1:
            plot_samples(ax, self.estimator._mixture, X, y)
            ax.set(xlabel=names[0], ylabel=names[1])
        else:
            plot_slices(ax, self.estimator._mixture, self._encoding, X, y[:, 0])
            ax.set_ylabel(names[0])
        plots.legend_above(ax)
        return ax

    def _ordered(self, y: Any) -> Any:
        """Responses as numbers. A table of them is matched by name, if the fitted one had names too."""
        if not (isinstance(y, Mapping) or hasattr(y, "columns")):
            return y
        table = Table.read(y, "y", min_rows=0)
        if table.named and self._response.named:
            table = replace(table, columns={name: table.column(name, "The fit") for name in self._response.columns})
        return _responses(table, table)

    def _view(self) -> View:
        table = pd.DataFrame({"model": list(self.experts), "weight": list(self.experts.values())}).round(2)
        sections = [
            Section("The density", charts=[Chart(self.plot, (7.5, 4.2))]),
            Section("The blend", table=table[table.weight > 0].sort_values("weight", ascending=False)),
        ]
        masses = [f"{number(value)} ({share:.0%} of the rows)" for value, share in self.piles.items()]
        facts = (
            {"Rows": f"{self.n_rows:,}"}
            | ({"Point masses": listing(masses)} if masses else {})
            | column_facts(self.columns, self.left_out)
        )
        return View(
            "Conditional density",
            f"held-out log-likelihood {number(self.log_likelihood)} a row",
            facts=facts,
            sections=sections,
        )


def _responses(response: Table, table: Table) -> Array:
    return np.column_stack(
        [Outcome.given(response.select([name], None), table, as_classes=False).values for name in response.columns]
    )


@diagnosed
def conditional_density(
    X: TableLike,
    y: TableLike,
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> ConditionalDensity:
    """Estimate p(y | x): the response's whole distribution, be it skewed, two-peaked or of varying spread.

    A smooth trend is removed, and the residual is divided by a fitted spread; both learn a bandwidth for each
    input, so that irrelevant ones drop out. From 2,000 rows on, trees and other models join the trend. `LSCDE`
    then models what is left. That is blended, by held-out likelihood, with LSCDE at the earlier stages and with
    normal and heavy-tailed densities.

    A value that many rows share, such as a claim of 0, is a point mass whose probability comes from `classify`. Answers
    are values that the response can take: an amount keeps its sign, a rate stays under 1, and a count stays whole. A
    skewed amount is fitted through its logarithm.

    Parameters
    ----------
    X : table, array or Sample
        At least 10 rows, and at most 500 encoded features. Past 20,000 rows, only the trend learns more.
    y : column, or table of up to 10
        Numbers, with no missing values.
    columns, exclude, random_state, n_jobs, progress
        As for `density_ratio`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import conditional_density
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> conditional_density(x, 10 * x + noise).quantile([1.0], [0.02, 0.98]).round()
    array([[ 8., 12.]])
    """
    table = read_sample(X, "X", response=y, keep=columns)
    response = Table.read(y, "y", min_rows=0)
    rng = generator(random_state)
    values, response = _responses(response, table), table.beside(response, "y")
    encoding = Encoding.fit([table], columns=columns, exclude=exclude, response=response).check_width(
        MAX_DENSITY_FEATURES
    )
    encoding, table = fitted_to(encoding, table, response)
    at = rng.permutation(draw(len(table), max(BlendedDensity._fitting_rows, MAX_CELLS // len(encoding.labels)), rng))
    rows, values = encoding.encode(table[at]), values[at]
    with stages(progress, 1) as begin:
        begin("Fitting the density")
        model = BlendedDensity(random_state=random_state, n_jobs=n_jobs)._fit_design(rows, values, table.design[at])
    return ConditionalDensity(
        log_likelihood=model._log_likelihood,
        experts=model._weights,
        piles=model._point_masses,
        n_rows=table.n_observed,
        diagnostics=check_groups(table, "X"),
        columns=encoding.kinds,
        left_out=encoding.left_out,
        estimator=model,
        _encoding=encoding,
        _shown=(rows[:_PLOTTED_ROWS], values[:_PLOTTED_ROWS]),
        _response=response[:0],
    )
