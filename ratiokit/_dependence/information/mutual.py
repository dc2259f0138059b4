"""Mutual information, squared-loss and Shannon's."""

from collections.abc import Hashable
from typing import Literal

from ratiokit._core import Seed, check_choice, generator, threads
from ratiokit._core.folds import N_FOLDS
from ratiokit._dependence.joint_ratio import JointRatio, published_information
from ratiokit._dependence.scatter import Scatter
from ratiokit._dependence.variables import Variable
from ratiokit._display import Axes, Chart, Result, Section, View, diagnosed, number, result
from ratiokit._display.progress import stages
from ratiokit._ratios.base.protocol import as_published
from ratiokit._ratios.methods import Components, Method, build_unless_default
from ratiokit._tables import Names, TableLike
from .sides import BASES, Sides, given_facts

_TITLES = {"squared": "Squared-loss mutual information", "shannon": "Mutual information, in nats"}
_DIVERGENCES = {"squared": "pearson", "shannon": "kl"}


@result
class MutualInformation(Result):
    """The result of `mutual_information`.

    Attributes
    ----------
    estimate : float
    kind : str
    given : list
        The names of the columns that were conditioned on.
    diagnostics : list of Diagnostic
    """

    estimate: float
    kind: str
    given: list[Hashable]
    _scatter: Scatter

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw y against x; of several columns, the two that depend on each other most.

        With `given`, a number is drawn as its standardized residual.
        """
        return self._scatter.plot(ax)

    def _view(self) -> View:
        sections = [Section("The data", charts=[Chart(self.plot)])]
        return View(
            _TITLES[self.kind],
            number(self.estimate),
            "It is 0 for independent variables.",
            facts=given_facts(self.given),
            sections=sections,
        )


@diagnosed
def mutual_information(
    x: TableLike,
    y: TableLike,
    *,
    given: TableLike | None = None,
    kind: Literal["squared", "shannon"] = "squared",
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> MutualInformation:
    """Estimate how much two variables depend on each other, from the ratio r = p(x, y) / p(x)p(y).

    Only ranks and categories are used, so the estimate is symmetric, and no increasing change of units
    affects it. The columns are split into parts that are independent of each other, so idle ones cost nothing. The
    estimate errs low for an intricate relation among many columns.

    Parameters
    ----------
    x, y : columns or tables
        Paired rows of numbers or categories, each with up to 200 columns. `x` may be a `Sample`.
    given : column or table, optional
        As for `independence_test`: the information that is left once these columns are known.
    kind : {"squared", "shannon"}
        ½ E[(r − 1)²] under p(x)p(y), by least squares (LSMI; Suzuki, Sugiyama, Kanamori and Sese, 2009), which
        is half of the SMI in Sugiyama's lecture (2012). Or E[log r] in nats, on at most 10,000 rows, by a log-linear
        fit under the KL loss (Suzuki and others, 2008). Where a mixture of normal distributions or nearest neighbours
        see more than that fit can, they raise it.
    method, n_components
        As for `density_ratio`. If given, it fits r on the columns' normal scores and indicators: "ulsif" is then
        LSMI with kernels, and "kliep" with `kind="shannon"` is MLMI. The information is that of the calibrated ratio
        on held-out rows, as in `divergence`, so that no estimator can flatter it. With an estimator of
        `variant="paper"` it is the published formula, on the fit's own rows.
    columns, exclude, random_state, n_jobs, progress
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
    estimator, rng = build_unless_default(method, random_state, n_components), generator(random_state)
    with threads(n_jobs), stages(progress):
        sides = Sides.read(x, y, given, columns, exclude, estimator is None, rng)
        if estimator is None:
            estimate = sides.information(kind, rng)
        else:
            first, second = map(Variable.joint, sides.variables(basis=BASES[kind]))
            divergence, groups = _DIVERGENCES[kind], sides.groups
            if as_published(estimator):
                estimate = published_information(estimator, first, second, divergence, rng, groups)
            else:
                estimate = JointRatio.fit(estimator, first, second, N_FOLDS, rng, groups).information(divergence)
        return MutualInformation(estimate, kind, sides.given_names, sides.scatter(rng))
