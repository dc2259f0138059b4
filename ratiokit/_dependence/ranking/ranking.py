"""Which columns matter for a response."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from scipy.stats import false_discovery_control

from ratiokit._core import Array, InputError, Seed, check_choice, check_limit, generator, note, threads
from ratiokit._core.permutation import MAX_RESAMPLES
from ratiokit._dependence.joint_ratio import JointRatio
from ratiokit._dependence.marginal import marginal_evidence, marginal_pvalues
from ratiokit._dependence.scatter import Scatter
from ratiokit._dependence.table_variables import column_variables, side_variables
from ratiokit._dependence.variables import Variable, moment_design_effects
from ratiokit._display import LEVEL, Axes, Chart, Result, Section, View, design_facts, diagnosed, listing, plots, result
from ratiokit._display.progress import stages
from ratiokit._inference.overlap import check_groups
from ratiokit._ratios.base.protocol import RatioEstimator
from ratiokit._ratios.methods import Components, Method, build_unless_default
from ratiokit._tables import Names, Sample, TableLike, as_names, read_pair
from ratiokit._tables.design import unwrapped
from ratiokit._tables.thinning import FEW_CELLS
from .joint import forward_selection

_MAX_CELLS = 2 * 10**8  # of a sparse matrix, which is 1.6 GB when dense
# Enough permutations that a lone column's p-value can pass the correction for all.
_RESAMPLES_PER_COLUMN, _RESAMPLES = 100, (999, MAX_RESAMPLES)


@result
class FeatureRanking(Result):
    """The result of `rank_features`. The arrays are in the order of `names`.

    Attributes
    ----------
    ranking : list
        The columns' names or positions, best first.
    names : list
    scores : array
        Squared-loss mutual information with the response, less a charge for the basis that it takes to see
        it. Under the joint strategy, what the column adds to those before it. A constant column scores 0.
    pvalues, adjusted_pvalues : array
        Raw, and after Benjamini and Hochberg's procedure. Marginal ones come from permutations, with an
        exponential tail past the largest. Joint ones are large-sample bounds, and only approximate.
    strategy : str
    diagnostics : list of Diagnostic
    """

    ranking: list[Hashable]
    names: list[Hashable]
    scores: Array
    pvalues: Array
    adjusted_pvalues: Array
    strategy: str
    _scatter: Scatter
    _facts: dict[str, str]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the best columns' scores."""
        ax, table = plots.axes(ax, self._size), self._table().head(plots.LABELLED_ROWS)
        plots.ranked_bars(
            ax, table.column.tolist(), table.score.to_numpy(), table["adjusted p-value"].to_numpy() <= LEVEL
        )
        ax.set_xlabel("squared-loss mutual information" + ", added" * (self.strategy == "joint"))
        return ax

    @property
    def _size(self) -> tuple[float, float]:
        return plots.rows_size(min(len(self.names), plots.LABELLED_ROWS))

    def _table(self) -> pd.DataFrame:
        found = {
            "column": list(map(str, self.names)),
            "score": self.scores,
            "p-value": self.pvalues,
            "adjusted p-value": self.adjusted_pvalues,
        }
        return pd.DataFrame(found).sort_values("score", ascending=False, kind="stable")

    def _plot_column(self, name: Hashable, ax: Axes) -> None:
        x = self._scatter.x
        Scatter(replace(x, columns={str(name): x.columns[name]}), self._scatter.y).plot(ax)

    def _view(self) -> View:
        table = self._table()
        found = table.column[table["adjusted p-value"] <= LEVEL].tolist()
        charts = [Chart(partial(self._plot_column, name), plots.PANEL_SIZE) for name in self.ranking[: plots.PANELS]]
        return View(
            f"Feature ranking, {self.strategy}",
            f"{len(found):,} of {len(table):,} columns matter",
            f"At a false discovery rate of 5%: {listing(found, 8) or 'none'}.",
            facts=self._facts,
            sections=[
                Section("Columns, best first", "", table, [Chart(self.plot, self._size)], summary_rows=12),
                Section("The response against the best columns", charts=charts),
            ],
        )


@diagnosed
def rank_features(
    X: TableLike,
    y: TableLike,
    *,
    strategy: Literal["marginal", "joint"] = "marginal",
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> FeatureRanking:
    """Rank columns by how much the response depends on them, in any way.

    Parameters
    ----------
    X : table, array or Sample
        A text column is one feature, and a missing value is a value like any other. An identifier scores 0.
    y : column or table
        Numbers or classes.
    strategy : {"marginal", "joint"}
        Score each column alone, or by forward selection. The latter finds pairs and triples that matter only
        together, and passes over copies. It seeks pairs among the best 600 columns, and triples among 30.
    method, n_components
        If given, each column's score and p-value are those of `independence_test` with it. That takes two fits
        for each column, and needs the marginal strategy.
    columns, exclude, random_state, n_jobs, progress
        As for `density_ratio`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import rank_features
    >>> X = np.random.default_rng(0).normal(size=(500, 6))
    >>> rank_features(X, np.cos(3 * X[:, 4])).ranking[0]
    4
    >>> sorted(rank_features(X, X[:, 1] * X[:, 3] > 0, strategy="joint").ranking[:2])
    [1, 3]
    """
    check_choice("strategy", strategy, ("marginal", "joint"))
    if (estimator := build_unless_default(method, random_state, n_components)) is not None and strategy == "joint":
        raise InputError("A named method scores each column alone, so strategy must be 'marginal'.")
    if issparse(cells := unwrapped(X)):  # its columns are what is ranked
        check_limit(
            "X has", cells.shape[0] * cells.shape[1], "cells", _MAX_CELLS, "Keep its commonest columns, or fewer rows."
        )
        X = replace(X, table=cells.toarray()) if isinstance(X, Sample) else cells.toarray()
    table, response = read_pair(X, y, ("X", "y"), keep=columns, takes_groups=estimator is None, drawn_cells=FEW_CELLS)
    rng = generator(random_state)
    table, groups = table.select(columns, exclude), table.design.groups
    with threads(n_jobs), stages(progress):
        variables = column_variables(table, as_names(columns), response)
        target = Variable.joint(side_variables(response))
        if not target.width:
            note(
                "constant_response",
                "The response is constant, or has no class of several rows, so every column scores 0.",
            )
        if estimator is not None:
            evidence, pvalues = _by_method(estimator, variables, target, groups, rng)
        elif strategy == "joint":
            evidence, pvalues = forward_selection(variables, target, groups)
        else:
            untied = [
                each.kind != "category" and len(np.unique(each.values)) == len(table) for each in table.columns.values()
            ]
            evidence = marginal_evidence(variables, target, groups)
            pvalues = marginal_pvalues(variables, untied, target, groups, evidence, rng)
    pvalues = np.maximum(pvalues, np.finfo(float).tiny)  # underflow is not certainty
    leading = np.hstack([variable.features[:, :1] for variable in variables]), target.features[:, :1]
    effect = np.median(moment_design_effects(*leading, groups)) if all(each.size for each in leading) else 1
    names, scores = list(table.columns), evidence * effect / len(table)  # evidence grows with the effective sample size
    return FeatureRanking(
        ranking=[names[at] for at in np.argsort(-scores, kind="stable")],
        names=names,
        scores=scores,
        pvalues=pvalues,
        adjusted_pvalues=false_discovery_control(pvalues),
        strategy=strategy,
        diagnostics=check_groups(table, "X"),
        _scatter=Scatter.of(table, response, rng),
        _facts=design_facts({"X": table}),
    )


def _by_method(
    estimator: RatioEstimator,
    variables: list[Variable],
    target: Variable,
    groups: Array | None,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Each column's n × SMI, and its p-value."""
    n_resamples = int(np.clip(_RESAMPLES_PER_COLUMN * len(variables), *_RESAMPLES))
    ratios = (JointRatio.fit(estimator, variable, target, 2, rng, groups) for variable in variables)
    smi, pvalues = np.transpose([(ratio.information("pearson"), ratio.pvalue(n_resamples, rng)) for ratio in ratios])
    return len(target.features) * smi, pvalues


def smi_score(X: Any, y: Any) -> tuple[Array, Array]:
    """The marginal scores and p-values of `rank_features`, as `SelectKBest` and `SelectFdr` want them.

    Parameters
    ----------
    X : array or sparse matrix
    y : column
        Numbers or classes.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.feature_selection import SelectKBest
    >>> from ratiokit import smi_score
    >>> X = np.random.default_rng(0).normal(size=(300, 5))
    >>> SelectKBest(smi_score, k=1).fit(X, X[:, 2] ** 2).get_support(indices=True)
    array([2])
    """
    found = rank_features(X, y)
    return found.scores, found.pvalues
