"""Whether two variables depend on each other in any way."""

import numpy as np

from ratiokit._core import Array, Seed, generator, permutation, threads
from ratiokit._dependence.joint_ratio import JointRatio
from ratiokit._dependence.scatter import Scatter
from ratiokit._dependence.table_variables import paired_variables
from ratiokit._dependence.variables import Variable, cross_moments, moment_design_effects
from ratiokit._display import LEVEL, Axes, Chart, Result, Section, View, diagnosed, number, result
from ratiokit._inference.overlap import check_groups
from ratiokit._ratios.methods import Components, Method, build_unless_default
from ratiokit._tables import Names, TableLike, read_pair
from ratiokit._tables.table import select_each
from .lsmi import squared_basis, squared_information

_MAX_MEMBER_VALUES = 5_000_000  # 40 MB; with many permutations, the least likely members are dropped


@result
class IndependenceTest(Result):
    """The result of `independence_test`.

    Attributes
    ----------
    statistic : float
        The members' combined evidence, as the log of their weighted mean of 1/p. With a named `method`, −log p.
    pvalue : float
        At least 1 / (1 + `n_resamples`), since the observed statistic is counted.
    smi : float
        How strong the dependence is: the estimate of `mutual_information`.
    n_rows, n_resamples : int
    diagnostics : list of Diagnostic
    """

    statistic: float
    pvalue: float
    smi: float
    n_rows: int
    n_resamples: int
    _scatter: Scatter

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw y against x; of several columns, the two that depend on each other most."""
        return self._scatter.plot(ax)

    def _view(self) -> View:
        facts = {
            "p-value": f"{self.pvalue:.3g}, from {self.n_resamples:,} permutations",
            "Information": f"{number(self.smi)} (squared-loss)",
            "Rows": f"{self.n_rows:,}",
        }
        headline = "they depend on each other" if self.pvalue <= LEVEL else "no dependence found"
        return View(
            "Independence test", headline, facts=facts, sections=[Section("The data", charts=[Chart(self.plot)])]
        )


@diagnosed
def independence_test(
    x: TableLike,
    y: TableLike,
    *,
    n_resamples: int = 999,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> IndependenceTest:
    """Test whether two variables are independent.

    This is a least-squares independence test (Sugiyama and Suzuki, 2011). Its members are the squared-loss
    mutual information on many pairs of bases, from trends to fine waves, and they are combined inside each
    permutation. Time is linear in the rows. They must be independent draws, unless `x` is a `Sample`, under whose
    weights or groups the level holds only approximately.

    Parameters
    ----------
    x, y : columns or tables
        Paired rows of numbers or categories, each with up to 200 columns. `x` may be a `Sample`.
    n_resamples : int
        Permutations, at most 100,000.
    method, n_components
        As for `mutual_information`. It is fitted on each half of the rows and tested on the other, and the p-value
        is twice the smaller. That is valid for any estimator, and less powerful than the default.
    columns, exclude, random_state, n_jobs
        As for `match_objects`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import independence_test
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 300))
    >>> independence_test(x, x * noise).pvalue  # uncorrelated, but dependent
    0.001
    """
    n_resamples, rng = permutation.check_resamples(n_resamples), generator(random_state)
    estimator = build_unless_default(method, random_state, n_components)
    tables = select_each(read_pair(x, y, keep=columns, takes_groups=estimator is None), columns, exclude)
    groups = tables[0].design.groups
    with threads(n_jobs):
        first, second = paired_variables(tables, columns)
        if estimator is None:
            evidence = permuted_evidence(first, second, n_resamples, rng, groups)
            statistic, pvalue = evidence[0], permutation.pvalue(evidence)
            smi = squared_information(*paired_variables(tables, columns, basis=squared_basis), groups)
        else:
            ratio = JointRatio.fit(estimator, first, second, 2, rng, groups)
            pvalue, smi = ratio.pvalue(n_resamples, rng), ratio.information("pearson")
            statistic = np.log(1 / pvalue)
        return IndependenceTest(
            statistic=float(statistic),
            pvalue=pvalue,
            smi=smi,
            n_rows=tables[0].n_listed,
            n_resamples=n_resamples,
            diagnostics=check_groups(tables[0], "x"),
            _scatter=Scatter.of(tables[0], tables[1], rng),
        )


def permuted_evidence(
    x: Variable, y: Variable, n_resamples: int, rng: np.random.Generator, groups: Array | None = None
) -> Array:
    """The combined evidence of dependence, for the rows as they are and for each permutation."""
    if not (x.width and y.width):
        return np.zeros(1 + n_resamples)
    x, y = (x, y) if x.width >= y.width else (y, x)
    priors = np.outer(x.priors, y.priors).ravel()
    kept = np.argsort(-priors, kind="stable")[: _MAX_MEMBER_VALUES // n_resamples]
    moved = np.ascontiguousarray(y.features)  # its rows are gathered once for each permutation

    def members(orders: Array, effects: Array | int = 1) -> Array:
        return (x.bands @ (cross_moments(x.features, moved, orders) ** 2 / effects) @ y.bands.T).reshape(
            len(orders), -1
        )[:, kept]

    n = len(x.features)
    found = permutation.permuted(members, n, n_resamples, rng, batch=2**21 // (max(n, x.width) * y.width))
    if groups is not None:  # the observed moments are scaled to the variance that they have among independent rows
        found[:1] = members(np.arange(n)[None], moment_design_effects(x.features, moved, groups))
    return permutation.combine(permutation.neg_log_p(found), priors[kept])
