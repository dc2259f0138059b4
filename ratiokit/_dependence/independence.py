"""Whether two variables depend on each other in any way."""

from typing import TYPE_CHECKING

import numpy as np

from .._core import permutation
from .._core.checks import generator
from .._core.threads import threads
from .._core.types import Array, Seed
from .._display.result import Result, result
from .._display.view import Chart, Section, View, number
from .._tables.table import TableLike
from .information import squared_information
from .scatter import Scatter
from .variables import Variable, read_pair, whole_variable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_MEMBER_VALUES = 5_000_000


@result
class IndependenceTest(Result):
    """The result of `independence_test`.

    Attributes
    ----------
    statistic : float
        The members' combined evidence, as the log of their weighted mean of 1/p.
    pvalue : float
        At least 1 / (1 + `n_resamples`), since the observed statistic is counted.
    smi : float
        How strong the dependence is: the estimate of `mutual_information`.
    n_rows, n_resamples : int
    """

    statistic: float
    pvalue: float
    smi: float
    n_rows: int
    n_resamples: int
    _scatter: Scatter

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw y against x; of several columns, the two that depend on each other most."""
        return self._scatter.plot(ax)

    def _view(self) -> View:
        facts = {
            "p-value": f"{self.pvalue:.3g}, from {self.n_resamples:,} permutations",
            "Information": f"{number(self.smi)} (squared-loss)",
            "Rows": f"{self.n_rows:,}",
        }
        headline = "they depend on each other" if self.pvalue <= 0.05 else "no dependence found"
        return View(
            "Independence test",
            headline,
            facts=facts,
            sections=[Section("The data", charts=[Chart(self.plot)])],
        )


def independence_test(
    x: TableLike, y: TableLike, *, n_resamples: int = 999, random_state: Seed = 0, n_jobs: int | None = None
) -> IndependenceTest:
    """Test whether two variables are independent.

    This is a least-squares independence test (Sugiyama and Suzuki, 2011). Its members are the squared-loss
    mutual information on many pairs of bases, from trends to fine waves, and they are combined inside each
    permutation. Rows must be independent draws. Time is linear in their number.

    Parameters
    ----------
    x, y : columns or tables
        Paired rows of numbers or categories, each with up to 200 columns.
    n_resamples : int
        Permutations, at most 100,000.
    random_state, n_jobs
        As for `density_ratio`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import independence_test
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 300))
    >>> independence_test(x, x * noise).pvalue  # uncorrelated, but dependent
    0.001
    """
    n_resamples, rng = permutation.check_resamples(n_resamples), generator(random_state)
    tables = read_pair(x, y)
    with threads(n_jobs):
        first, second = map(whole_variable, tables)
        statistic = permuted_evidence(first, second, n_resamples, rng)
        return IndependenceTest(
            statistic=float(statistic[0]),
            pvalue=permutation.pvalue(statistic),
            smi=squared_information(*(whole_variable(table, tails=True) for table in tables)),
            n_rows=len(tables[0]),
            n_resamples=n_resamples,
            _scatter=Scatter.of(*tables, rng),
        )


def cross_moments(fixed: Array, moved: Array, orders: Array) -> Array:
    """√n E[φψᵀ] for each order of the rows of `moved`: (n_orders, n_fixed, n_moved). Each is near N(0, 1) by chance."""
    n, stacked = len(fixed), moved.take(orders.T, axis=0).reshape(len(fixed), -1)
    return (
        (fixed.T @ stacked / np.float32(n**0.5)).reshape(fixed.shape[1], len(orders), -1).transpose(1, 0, 2)
    )


def permuted_evidence(x: Variable, y: Variable, n_resamples: int, rng: np.random.Generator) -> Array:
    """The combined evidence of dependence, for the rows as they are and for each permutation."""
    if not (x.width and y.width):
        return np.zeros(1 + n_resamples)
    x, y = (x, y) if x.width >= y.width else (y, x)
    priors = np.outer(x.priors, y.priors).ravel()
    kept = np.argsort(-priors, kind="stable")[: _MAX_MEMBER_VALUES // n_resamples]
    moved = np.ascontiguousarray(y.features)  # its rows are gathered once for each permutation

    def members(orders: Array) -> Array:
        return (x.bands @ cross_moments(x.features, moved, orders) ** 2 @ y.bands.T).reshape(len(orders), -1)[
            :, kept
        ]

    n = len(x.features)
    found = permutation.permuted(members, n, n_resamples, rng, batch=2**21 // (max(n, x.width) * y.width))
    return permutation.combine(permutation.surprise(found), priors[kept])
