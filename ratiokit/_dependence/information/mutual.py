"""Mutual information, squared-loss and Shannon's."""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import digamma

from ratiokit._core import Array, Seed, check_choice, generator, threads
from ratiokit._core.folds import N_FOLDS
from ratiokit._dependence.joint_ratio import JointRatio
from ratiokit._dependence.scatter import Scatter
from ratiokit._dependence.table_variables import ColumnBasis, has_many_levels, level_encodings, paired_variables
from ratiokit._display import Axes, Chart, Result, Section, View, diagnosed, number, result
from ratiokit._ratios.methods import Components, Method, build_unless_default
from ratiokit._tables import Names, TableLike, read_pair
from ratiokit._tables.features import effects_of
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
    tables, rng = (
        select_each(read_pair(x, y, keep=columns, takes_groups=estimator is None), columns, exclude),
        generator(random_state),
    )
    groups = tables[0].design.groups

    def information(*, in_sample: bool) -> float:
        first, second = paired_variables(tables, columns, basis=_BASES[kind], in_sample=in_sample)
        if estimator is not None:
            return JointRatio.fit(estimator, first, second, N_FOLDS, rng, groups).information(_DIVERGENCES[kind])
        return (
            squared_information(first, second, groups)
            if kind == "squared"
            else shannon_information(first, second, groups, rng)
        )

    with threads(n_jobs):
        estimate = information(in_sample=False)
        encodings = [
            each
            for pair in (tables, tables[::-1])
            for each, _ in level_encodings(replace(pair[0], design=tables[0].design), pair[1]).values()
        ]
        cells = [column for table in tables for column in table.columns.values()]
        if encodings and estimator is None and groups is None and len(cells) == 2 and all(map(has_many_levels, cells)):
            estimate = max(estimate, contingency_information(cells[0].values, cells[1].values, kind))
        elif encodings:
            # Held-out level effects of reliability ρ show ρ times their information, and in-sample ones 1/ρ times.
            reliability = float(np.mean([effects_of(each.features[0])[0].reliability for each in encodings]))
            estimate += max(information(in_sample=True) - estimate, 0) * reliability / (1 + reliability)
        return MutualInformation(estimate, kind, Scatter.of(tables[0], tables[1], rng))


def contingency_information(x: Array, y: Array, kind: str) -> float:
    """Of two columns of many levels, from their table of counts, less its bias.

    Shannon's takes Grassberger's (2003) entropies, and the squared-loss kind counts only pairs of different rows.
    """
    first, second = (np.unique(each, return_inverse=True)[1] for each in (x, y))
    cells, joint = np.unique(first * len(x) + second, return_counts=True)
    rows, columns = np.bincount(first), np.bincount(second)
    if kind == "squared":
        pairs = (rows * (rows - 1.0))[cells // len(x)] * (columns * (columns - 1.0))[cells % len(x)]
        expected = np.sqrt(np.maximum(pairs, 1))
        return float(np.sum(joint * (joint - 1) / expected) - 1) / 2

    def entropy(counts: Array) -> float:
        logs = digamma(counts) + (-1.0) ** counts * (digamma((counts + 1) / 2) - digamma(counts / 2)) / 2
        return float(np.log(len(x)) - counts @ logs / len(x))

    return entropy(rows) + entropy(columns) - entropy(joint)
