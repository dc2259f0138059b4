"""The ratio of two raw tables' densities."""

from collections.abc import Hashable
from functools import partial

import numpy as np

from ratiokit._core import Array, Seed, check_number, generator, threads, warn
from ratiokit._core.samples import WeightedRows
from ratiokit._display import Axes, Chart, Result, Section, View, column_facts, plots, result
from ratiokit._display.progress import stages
from ratiokit._tables import Encoding, Names, Table, TableLike, aligned
from .auto import AutoRatio
from .base.held_out import HeldOut, held_out_ratio
from .base.protocol import FITTING_ROWS, RatioEstimator, mixing_of, ratio_at, relative
from .description import describe
from .methods import Components, Method, build
from .overlap import NO_OVERLAP, uncovered_share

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
    """

    mixing: float
    n_numerator: int
    n_denominator: int
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    estimator: RatioEstimator
    _encoding: Encoding
    _shown: HeldOut
    _n_jobs: int | None

    def predict(self, X: TableLike) -> Array:
        """The ratio at each row of a raw table."""
        table = self._encoding.align(X)
        with threads(self._n_jobs):
            return self._relative(self._encoding.apply(table, partial(ratio_at, self.estimator)))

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
            facts=facts | column_facts(self.columns, self.left_out),
            sections=[Section("The ratio", charts=[Chart(self.plot)]), describe(self.estimator, self._encoding)],
        )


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
    numerator, denominator : tables or arrays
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
    tables = aligned([Table.read(numerator, "numerator"), Table.read(denominator, "denominator")])
    encoding = Encoding.fit(tables, columns=columns, exclude=exclude).check_width()

    def encoded(table: Table, limit: int) -> WeightedRows:
        return WeightedRows(encoding.sample(table, limit, rng))

    with threads(n_jobs), stages(progress, 1) as begin:
        begin("Fitting the ratio")
        if isinstance(estimator, AutoRatio):
            samples = [encoding.growing_sample(table, FITTING_ROWS, rng) for table in tables]
            shown = held_out_ratio(estimator, *samples)
        else:  # least squares sees every row
            estimator.fit_samples(*(encoded(table, len(table)).rows for table in tables))
            samples = [encoded(table, _SHOWN_ROWS) for table in tables]
            shown = HeldOut(ratio_at(estimator, samples[0].rows), ratio_at(estimator, samples[1].rows), np.nan)
    mixing = mixing_of(estimator) if mixing is None else mixing
    if not mixing and (uncovered := uncovered_share(shown, *samples)) > NO_OVERLAP:
        warn(
            f"{uncovered:.0%} of the numerator lies where the denominator has almost no rows, so the ratio "
            "cannot be estimated there. A relative ratio, such as mixing=0.1, stays bounded."
        )
    sizes = len(tables[0]), len(tables[1])
    return DensityRatio(mixing, *sizes, encoding.kinds, encoding.left_out, estimator, encoding, shown, n_jobs)
