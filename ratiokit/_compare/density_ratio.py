"""The ratio of two raw tables' densities."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import numpy as np

from ratiokit._core import Array, Seed, check_number, generator, threads
from ratiokit._display import Axes, Chart, Result, Section, View, column_facts, design_facts, diagnosed, plots, result
from ratiokit._display.progress import stages
from ratiokit._inference.overlap import check_groups, check_overlap
from ratiokit._ratios.auto import AutoRatio
from ratiokit._ratios.base.held_out import HeldOut, held_out_ratio
from ratiokit._ratios.base.protocol import RatioEstimator, fit_to, mixing_of, ratio_at, relative
from ratiokit._ratios.description import describe
from ratiokit._ratios.methods import Components, Method, build
from ratiokit._tables import Encoding, Names, TableLike
from ratiokit._tables.encoding import growing_rows
from ratiokit._tables.levels import fitted_between
from ratiokit._tables.sampling import read_both
from ratiokit._tables.thinning import MANY_CELLS

_SHOWN_ROWS = 5000  # of each table, for the summary and the check of overlap


@result
class DensityRatio(Result):
    """The result of `density_ratio`.

    Attributes
    ----------
    mixing : float
        β of the relative ratio, or 0 for the plain one.
    n_numerator, n_denominator : int
        The tables' numbers of rows.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    estimator
        The fitted ratio estimator, on the encoded columns.
    diagnostics : list of Diagnostic
    """

    mixing: float
    n_numerator: int
    n_denominator: int
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    estimator: RatioEstimator
    _encoding: Encoding
    _shown: HeldOut
    _facts: dict[str, str]
    _n_jobs: int | None

    def predict(self, X: TableLike) -> Array:
        """The ratio at each row of a raw table."""
        table = self._encoding.align(X)
        with threads(self._n_jobs):
            return self._relative(self._shown.flattened(self._encoding.apply(table, partial(ratio_at, self.estimator))))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw how the ratio is distributed over each sample's rows."""
        ax = plots.axes(ax)
        sides = {"denominator": self._shown.denominator, "numerator": self._shown.numerator}
        logs = {name: np.log2(np.maximum(self._relative(ratio), 2**-10)) for name, ratio in sides.items()}
        if any(values.any() for values in logs.values()):
            plots.overlay(ax, {name: (values, None) for name, values in logs.items()})
        else:
            ax.axvline(0, color=plots.BLUE)
            ax.set(xlim=(-1, 1), yticks=[], xlabel="0 at every row, as no difference was found")
        ax.set_title("log₂ of the ratio, at each sample's rows", loc="left")
        return ax

    def _relative(self, ratio: Array) -> Array:
        return relative(ratio, self.mixing - mixing_of(self.estimator))  # unless the estimator already is

    def _view(self) -> View:
        low, high = np.quantile(self._relative(self._shown.denominator), [0.05, 0.95])
        headline = f"{low:.3g} to {high:.3g} on the central 90% of the denominator's rows"
        facts = {
            "Rows": f"{self.n_numerator:,} in the numerator, {self.n_denominator:,} in the denominator",
            "Method": type(self.estimator).__name__ + (f", mixing {self.mixing:g}" if self.mixing else ""),
        }
        return View(
            "Density ratio",
            "1 everywhere, as no difference was found" if low == high == 1 else headline,
            facts=facts | self._facts | column_facts(self.columns, self.left_out),
            sections=[Section("The ratio", charts=[Chart(self.plot)]), describe(self.estimator, self._encoding)],
        )


@diagnosed
def density_ratio(
    numerator: TableLike,
    denominator: TableLike,
    *,
    mixing: float | None = None,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> DensityRatio:
    """Estimate numerator density / denominator density from a sample of each.

    Parameters
    ----------
    numerator, denominator : tables, arrays or Samples
        At least 10 rows each. Columns are matched by name, and encoded as by `TableEncoder`.
    mixing : float in [0, 1), optional
        β, for the relative ratio p_nu / (β p_nu + (1 − β) p_de), which never exceeds 1/β. By default
        the method's own: 0 for all but `RuLSIF`.
    method : str or ratio estimator
        "auto", a lower-case class name such as "ulsif", or an instance.
    n_components : int or "auto", optional
        Fit `method` in a subspace of this dimension, as `SubspaceRatio` finds it.
    columns, exclude : name or list of names, optional
        Use only these columns, or all but these.
    random_state : int, Generator or None
        Seeds every random choice, except those of a `method` instance, which has its own.
    n_jobs : int, optional
        Threads. By default, every core.
    progress : bool
        Show a progress bar on standard error.

    Examples
    --------
    >>> from ratiokit import datasets, density_ratio
    >>> numerator, denominator, true_ratio = datasets.make_gaussian_shift(3000, 3000)
    >>> density_ratio(numerator, denominator).predict([[-1.0], [1.0]]).round()
    array([0., 2.])
    >>> true_ratio([[-1.0], [1.0]]).round()
    array([0., 2.])
    """
    mixing = None if mixing is None else check_number("mixing", mixing, 0, 1, "[)")
    estimator, rng = build(method, random_state, n_components, mixing), generator(random_state)
    tables = read_both({"numerator": numerator, "denominator": denominator}, keep=columns, drawn_cells=MANY_CELLS)
    encoding = Encoding.fit(tables, columns=columns, exclude=exclude).check_width()
    with threads(n_jobs), stages(progress, 1) as begin:
        begin("Fitting the ratio")
        encoding, tables = fitted_between(encoding, tables)
        if isinstance(estimator, AutoRatio) or any(table.design.groups is not None for table in tables):
            samples = [
                growing_rows(table, table.draw(estimator.max_task_rows, rng), encoding.encode, rng) for table in tables
            ]
            shown = held_out_ratio(estimator, *samples)
        else:  # least squares sees every row
            fit_to(estimator, *(encoding.sample(table, len(table), rng) for table in tables))
            samples = [encoding.sample(table, _SHOWN_ROWS, rng) for table in tables]
            shown = HeldOut(ratio_at(estimator, samples[0].rows), ratio_at(estimator, samples[1].rows), np.nan)
    mixing, names = mixing_of(estimator) if mixing is None else mixing, [f"the {table.role}" for table in tables]
    found = [
        replace(each, message=f"{each.message} A relative ratio, such as mixing=0.1, stays bounded.")
        for each in ([] if mixing else check_overlap(shown, samples[0], samples[1], encoding.labels, names))
        if each.severity == "severe"  # a ratio is of use wherever there is overlap, so only its lack is worth a word
    ]
    found += [diagnostic for table, name in zip(tables, names, strict=True) for diagnostic in check_groups(table, name)]
    sizes, facts = (tables[0].n_observed, tables[1].n_observed), design_facts(dict(zip(names, tables, strict=True)))
    return DensityRatio(
        mixing, *sizes, encoding.kinds, encoding.left_out, estimator, encoding, shown, facts, n_jobs, diagnostics=found
    )
