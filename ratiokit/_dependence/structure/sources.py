"""The independent signals that were mixed into a table's columns."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ratiokit._core import Array, InputError, Seed, note
from ratiokit._display import Axes, Chart, Result, Section, View, column_facts, counted, diagnosed, plots, result
from ratiokit._display.progress import stages
from ratiokit._tables import Encoding, Names, Table, TableLike, as_names
from ratiokit._tables.screening import note_stray_text
from .lica import LICA

_PLOTTED_ROWS = 400  # more would blur into a band
_GAUSSIAN = 10.0  # n times the non-Gaussianity that a Gaussian sample seldom exceeds, even after the search
_LEAST_DIVERGENCE = 0.0005  # below this, no number of rows that LICA uses separates a source


@result
class Sources(Result):
    """The result of `separate_sources`. The sources' signs and order carry no meaning.

    Attributes
    ----------
    sources : (n_rows, n_sources) array
        The centred X @ `unmixing`.T, with unit variance, the least Gaussian first.
    unmixing : (n_sources, n_columns) array
        There are fewer sources than columns if those are collinear.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    estimator : LICA
    diagnostics : list of Diagnostic
    """

    sources: Array
    unmixing: Array
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    estimator: LICA
    _encoding: Encoding

    def transform(self, X: TableLike) -> Array:
        """The sources of further rows."""
        return self.estimator.transform(self._encoding.encode(X))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the first rows of each source, one above another."""
        ax, shown = plots.axes(ax, self._size), self.sources[:_PLOTTED_ROWS]
        rows = plots.label_rows(ax, self._names)
        ax.plot(rows - 0.45 * shown / np.abs(shown).max(axis=0), color=plots.BLUE, linewidth=0.8)
        ax.set_xlabel("position")
        return ax

    @property
    def _names(self) -> list[str]:
        return [f"source {k + 1}" for k in range(len(self.unmixing))]

    @property
    def _size(self) -> tuple[float, float]:
        return 7.5, 1 + 0.8 * min(len(self.unmixing), 10)

    def _view(self) -> View:
        table = pd.DataFrame(self.estimator.mixing_, columns=self._names)
        table.insert(0, "column", self._encoding.feature_names)
        sections = [
            Section("The sources", charts=[Chart(self.plot, self._size)]),
            Section("How much of each source is in each column", table=table),
        ]
        facts = {"Rows": f"{len(self.sources):,}"} | column_facts(self.columns, self.left_out)
        text = "This assumes that the columns are fixed linear mixtures of independent signals."
        return View("Source separation", counted(len(self.unmixing), "source"), text, facts=facts, sections=sections)


@diagnosed
def separate_sources(
    X: TableLike,
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Sources:
    """Recover the independent signals of which a table's columns are linear mixtures, with `LICA`.

    Parameters
    ----------
    X : table or array
        Up to 20 columns of numbers with no missing values. Columns of text, booleans and dates are left out.
    columns, exclude, random_state, n_jobs, progress
        As for `density_ratio`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import separate_sources
    >>> truth = np.random.default_rng(0).exponential(size=(1000, 2))
    >>> found = separate_sources(truth @ [[1, 2], [1, -1]])
    >>> abs(np.corrcoef(found.sources.T, truth.T)[:2, 2:]).max(axis=1).round(2)
    array([1., 1.])
    """
    table = Table.read(X, "X")
    others: dict[Hashable, str] = {name: "not numbers" for name, each in table.columns.items() if each.kind != "number"}
    for name in table.select(columns, exclude).columns:
        if name in others and name in as_names(columns):
            raise InputError(f"columns names {name!r}, which does not hold numbers.")
        note_stray_text(name, table.columns[name], table.role)
    encoding = Encoding.fit([table], columns=columns, exclude=exclude, reserved=others)
    if incomplete := [name for name, label in encoding.labels if label]:
        raise InputError(
            f"Column {incomplete[0]!r} has missing values. Fill them in, remove their rows, or exclude it."
        )
    rows = encoding.encode(table)
    with stages(progress):
        model = LICA(random_state=random_state, n_jobs=n_jobs).set_output(transform="default").fit(rows)
    if len(model.components_) < rows.shape[1]:
        note(
            "collinear_columns",
            f"The {rows.shape[1]} columns are collinear, and hold only {len(model.components_)} source(s).",
        )
    if (count := np.sum(model.non_gaussianity_ < max(_GAUSSIAN / len(rows), _LEAST_DIVERGENCE))) > 1:
        note(
            "gaussian_sources",
            f"The last {count} sources look Gaussian on this many rows, so they may still be mixed together.",
        )
    return Sources(model.transform(rows), model.components_, encoding.kinds, encoding.left_out, model, encoding)
