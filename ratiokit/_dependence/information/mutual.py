"""Mutual information, squared-loss and Shannon's."""

from typing import Literal

from ratiokit._core import Seed, check_choice, generator, threads
from ratiokit._core.folds import N_FOLDS
from ratiokit._dependence.joint_ratio import JointRatio
from ratiokit._dependence.scatter import Scatter
from ratiokit._dependence.table_variables import ColumnBasis, paired_variables
from ratiokit._display import Axes, Chart, Result, Section, View, diagnosed, number, result
from ratiokit._ratios.methods import Components, Method, build_unless_default
from ratiokit._tables import Names, TableLike, read_pair
from ratiokit._tables.table import select_each
from .lsmi import squared_basis, squared_information
from .shannon import shannon_basis, shannon_information

_TITLES = {"squared": "Squared-loss mutual information", "shannon": "Mutual information, in nats"}
_DIVERGENCES = {"squared": "pearson", "shannon": "kl"}
_BASES: dict[str, ColumnBasis] = {"squared": squared_basis, "shannon": shannon_basis}


@result
class MutualInformation(Result):
    """The result of `mutual_information`.

    Attributes
    ----------
    estimate : float
    kind : str
    diagnostics : list of Diagnostic
    """

    estimate: float
    kind: str
    _scatter: Scatter

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw y against x; of several columns, the two that depend on each other most."""
        return self._scatter.plot(ax)

    def _view(self) -> View:
        sections = [Section("The data", charts=[Chart(self.plot)])]
        return View(_TITLES[self.kind], number(self.estimate), "It is 0 for independent variables.", sections=sections)


@diagnosed
def mutual_information(
    x: TableLike,
    y: TableLike,
    *,
    kind: Literal["squared", "shannon"] = "squared",
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> MutualInformation:
    """Estimate how much two variables depend on each other, from the ratio r = p(x, y) / p(x)p(y).

    Only ranks and categories are used, so the estimate is symmetric, and no increasing change of units
    affects it. It errs low for a strong relation, one among many columns, or a category of many levels.

    Parameters
    ----------
    x, y : columns or tables
        Paired rows of numbers or categories, each with up to 200 columns. `x` may be a `Sample`.
    kind : {"squared", "shannon"}
        ½ E[(r − 1)²] under p(x)p(y), by least squares (LSMI; Suzuki, Sugiyama, Kanamori and Sese, 2009), which
        is half of the SMI in Sugiyama's lecture (2012). Or E[log r] in nats, by a log-linear fit under the KL loss
        (Suzuki and others, 2008), on at most 10,000 rows. Where nearest neighbours see a sharper relation than
        that fit can, they raise it.
    method, n_components
        As for `density_ratio`. If given, it fits r on the columns' normal scores and indicators: "ulsif" is then
        LSMI with kernels, and "kliep" with `kind="shannon"` is MLMI. Unlike in those papers, the information is
        that of the calibrated ratio on held-out rows, as in `divergence`, so that no estimator can flatter it.
    columns, exclude, random_state, n_jobs
        As for `match_objects`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import mutual_information
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    >>> round(mutual_information(x, x + 0.5 * noise, kind="shannon").estimate, 1)  # ½ log 5
    0.8
    """
    check_choice("kind", kind, _TITLES)
    estimator = build_unless_default(method, random_state, n_components)
    tables, rng = select_each(read_pair(x, y), columns, exclude), generator(random_state)
    groups = tables[0].design.groups
    with threads(n_jobs):
        first, second = paired_variables(tables, columns, basis=_BASES[kind])
        if estimator is not None:
            estimate = JointRatio.fit(estimator, first, second, N_FOLDS, rng, groups).information(_DIVERGENCES[kind])
        elif kind == "squared":
            estimate = squared_information(first, second, groups)
        else:
            estimate = shannon_information(first, second, groups, rng)
        return MutualInformation(estimate, kind, Scatter.of(tables[0], tables[1], rng))
