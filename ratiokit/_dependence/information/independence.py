"""Whether two variables depend on each other in any way."""

from collections.abc import Hashable

import numpy as np

from ratiokit._core import Array, Seed, generator, permutation, threads
from ratiokit._dependence.joint_ratio import JointRatio
from ratiokit._dependence.scatter import Scatter
from ratiokit._dependence.variables import Variable, cross_moments, moment_design_effects
from ratiokit._display import LEVEL, Axes, Chart, Result, Section, View, diagnosed, number, result
from ratiokit._display.progress import stages
from ratiokit._inference.overlap import check_groups
from ratiokit._ratios.methods import Components, Method, build_unless_default
from ratiokit._tables import Names, TableLike
from .sides import Sides, given_facts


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
    given : list
        The names of the columns that were conditioned on.
    diagnostics : list of Diagnostic
    """

    statistic: float
    pvalue: float
    smi: float
    n_rows: int
    n_resamples: int
    given: list[Hashable]
    _scatter: Scatter

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw y against x; of several columns, the two that depend on each other most.

        With `given`, a number is drawn as its standardized residual.
        """
        return self._scatter.plot(ax)

    def _view(self) -> View:
        facts = {
            "p-value": f"{self.pvalue:.3g}, from {self.n_resamples:,} {'resamples' if self.given else 'permutations'}",
            "Information": f"{number(self.smi)} (squared-loss)",
            "Rows": f"{self.n_rows:,}",
        } | given_facts(self.given)
        headline = "they depend on each other" if self.pvalue <= LEVEL else "no dependence found"
        return View(
            "Conditional independence test" if self.given else "Independence test",
            headline,
            facts=facts,
            sections=[Section("The data", charts=[Chart(self.plot)])],
        )


@diagnosed
def independence_test(
    x: TableLike,
    y: TableLike,
    *,
    given: TableLike | None = None,
    n_resamples: int = 999,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> IndependenceTest:
    """Test whether two variables are independent, or whether they are once a third is known.

    This is a least-squares independence test (Sugiyama and Suzuki, 2011). Its members are the squared-loss
    mutual information on many pairs of bases, from trends to fine waves, and they are combined inside each
    permutation. Time is linear in the rows. They must be independent draws, unless `x` is a `Sample`, under whose
    weights or groups the level holds only approximately.

    Parameters
    ----------
    x, y : columns or tables
        Paired rows of numbers or categories, each with up to 200 columns. `x` may be a `Sample`.
    given : column or table, optional
        Up to 200 columns z, with a row for each row of `x`. The test is then whether x tells anything of y among rows
        that are alike in z. It takes out the mean and the spread that z explains, and tests the products of what is
        left, on at most 20,000 rows. Its level is approximate, and needs a few hundred rows.
    n_resamples : int
        Permutations, or with `given` draws of random signs; at most 100,000.
    method, n_components
        As for `mutual_information`. It is fitted on each half of the rows and tested on the other, and the p-value
        is twice the smaller. That is valid for any estimator, and less powerful than the default.
    columns, exclude, random_state, n_jobs, progress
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
    with threads(n_jobs), stages(progress):
        sides = Sides.read(x, y, given, columns, exclude, estimator is None, rng)
        first, second = map(Variable.joint, sides.variables(basis=sides.tested_basis))
        if estimator is not None:
            ratio = JointRatio.fit(estimator, first, second, 2, rng, sides.groups)
            pvalue, smi = ratio.pvalue(n_resamples, rng), ratio.information("pearson")
            statistic = np.log(1 / pvalue)
        else:
            if not (first.width and second.width):
                evidence = np.zeros(1 + n_resamples)
            elif sides.given:
                evidence = sides.given.evidence(first, second, n_resamples, rng)
            else:
                evidence = _permuted_evidence(first, second, n_resamples, rng, sides.groups)
            statistic, pvalue, smi = evidence[0], permutation.pvalue(evidence), sides.information("squared", rng)
        return IndependenceTest(
            statistic=float(statistic),
            pvalue=pvalue,
            smi=smi,
            n_rows=sides.n_rows,
            n_resamples=n_resamples,
            given=sides.given_names,
            diagnostics=check_groups(sides.x, "x"),
            _scatter=sides.scatter(rng),
        )


def _permuted_evidence(
    x: Variable, y: Variable, n_resamples: int, rng: np.random.Generator, groups: Array | None
) -> Array:
    """The combined evidence of dependence, for the rows as they are and for each permutation."""
    x, y = (x, y) if x.width >= y.width else (y, x)
    members, n = x.members(y, n_resamples), len(x.features)
    moved = np.ascontiguousarray(y.features)  # its rows are gathered once for each permutation

    def statistics(orders: Array, effects: Array | int = 1) -> Array:
        return members(cross_moments(x.features, moved, orders) ** 2 / effects)

    found = permutation.permuted(statistics, n, n_resamples, rng, batch=2**21 // (max(n, x.width) * y.width))
    if groups is not None:  # the observed moments are scaled to the variance that they have among independent rows
        found[:1] = statistics(np.arange(n)[None], moment_design_effects(x.features, moved, groups))
    return members.combined(found)
