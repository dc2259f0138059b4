"""Fitted importance weights, and what can be asked of them."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import Array, Diagnostic, InputError, Seed, Verdict, check_count, generator, threads
from ratiokit._core.diagnostics import issue
from ratiokit._core.samples import draw
from ratiokit._display import Axes, Chart, Result, Section, View, column_facts, diagnosed, plots, result, tone_of
from ratiokit._inference import Estimate
from ratiokit._inference.balance import balance_section, largest_first, plot_balance
from ratiokit._ratios.base.protocol import RatioEstimator
from ratiokit._ratios.description import describe
from ratiokit._tables import MIN_ROWS, Column, Encoding, Sample, Table, TableLike
from ratiokit._tables.partitioned import read_any
from ratiokit._tables.sampling import ROLES, observed, read_listed
from .applied import AppliedWeights, size_fact
from .estimates import Estimating, Survey, Weighted
from .reference import CONTRAST, MEANS
from .sample import population_of
from .targets import Targets
from .weighting import Fit

_PLOTTED_ROWS = 100_000  # give a steady histogram even under uneven weights
_MAX_REPLICATE_CELLS = 250_000_000  # 2 GB


@result
class ImportanceWeights(Result, Estimating):
    """The result of `importance_weights`.

    Attributes
    ----------
    verdict : {"no shift", "usable", "fragile", "no overlap"}
    reason : str
        The verdict's reason, in a sentence.
    weights : array
        One for each source row, with mean 1. They are final: `source_weight` is already in them.
        For a Dask source they are a Dask array, with a block for each of its partitions.
    effective_size : float
        The effective sample size, (Σw)² / Σw²: the number of plain rows whose mean would be as precise.
    balance : DataFrame
        For each ``column`` and ``category`` ("" for a number): its mean or share in the ``target``, and in
        the source ``before`` and ``after`` weighting; ``gap_before`` and ``gap_after``, the standardized
        mean differences; and whether it was ``fitted``. Those that were not come last. Dates are in
        days since 1970.
    n_target : int or None
        The target's number of rows: for cells, those that they count, and for margins their `size`.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    notes : dict
        By subject, how the target was read, and how groups and unanswered questions were treated.
    estimator
        The fitted estimator of target density / source density, on the encoded columns. None for margins.
    diagnostics : list of Diagnostic
    """

    verdict: Verdict
    reason: str
    weights: Array
    effective_size: float
    balance: pd.DataFrame
    n_target: int | None
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    notes: dict[str, str]
    estimator: RatioEstimator | None
    _fit: Fit
    _source: Table
    _targets: Targets
    _differences: Array  # after weighting, with one for each of a text's components
    _is_weighted: bool  # whether the source came with design weights or counts
    _n_jobs: int | None
    _counted: float | None = None  # the population that margins count

    def replicates(self, n: int, *, random_state: Seed = 0) -> Array:
        """An array of source rows × `n` replicate weights, each with mean 1, for the error of any statistic.

        Compute the statistic with each column. Its standard deviation over them is its standard error, which
        covers the sampling of both tables and their groups. A replicate may exceed `max_weight`.

        Parameters
        ----------
        n : int
            100 give a standard error to within about 7%. Rows × `n` may be at most 250 million.
        random_state : int, Generator or None
        """
        count = check_count(f"n (for {len(self.weights):,} rows)", n, 2, _MAX_REPLICATE_CELLS // len(self.weights))
        issue(self._severe)
        with threads(self._n_jobs):
            return self._surveys[0].replicates(count, generator(random_state))

    @diagnosed
    def apply(self, new_source: TableLike, *, source_weight: Any = None) -> AppliedWeights:
        """Weight further rows of the source's population by the same rule, and check their balance.

        If the weighted rows are still far from the target, a warning says so. On the source's own rows the
        weights differ a little from `weights`, which holds each row out of its fit.

        Parameters
        ----------
        new_source : table, array or Sample
        source_weight : column name, or one value for each row
            The new rows' design weights, if the source had some. By default, the column of the same name.
        """
        return self._applied(new_source, source_weight, 1)

    def weights_for(self, new_source: TableLike, *, source_weight: Any = None) -> Array:
        """The `weights` of `apply`, on the scale of the source's. It warns if the rows stay far from the target."""
        applied = self._applied(new_source, source_weight, 0)
        if applied.effective_size >= MIN_ROWS:  # a few rows have no balance to show
            issue(applied.diagnostics)
        return applied.weights

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the largest differences from the target, before and after weighting."""
        return plot_balance(self.balance, CONTRAST, ax)

    @property
    def _encoding(self) -> Encoding:
        return self._fit.rule.encoding

    @property
    def _row_weights(self) -> Array:
        """Of the observed rows, which are the listed ones unless those had counts, or no weight."""
        return self._fit.weights

    @property
    def _severe(self) -> list[Diagnostic]:
        """What every estimate under these weights must repeat."""
        text = "The tables do not overlap, so this estimate and its interval do not describe the target."
        return [replace(diagnostic, message=text) for diagnostic in self.diagnostics if diagnostic.severity == "severe"]

    def _applied(self, data: TableLike, weight: Any, min_rows: int) -> AppliedWeights:
        roles = {role: name for name, role in self._source.design.roles.items()}
        sample = data if isinstance(data, Sample) else Sample(data)
        table = self._encoding.align(read_any(sample.table, "new_source", min_rows), "new_source")
        if not len(table):
            return AppliedWeights("fragile", "There are no new rows.", np.empty(0), 0.0, self.balance[:0], {})
        if weight is None and sample.weight is None:
            sample = replace(sample, weight=roles.get(ROLES["weight"]))
        if sample.count is None:
            sample = replace(sample, count=roles.get(ROLES["count"]))
        table = read_listed(
            replace(sample, table=table), "new_source", takes=("weight", "count"), weight=("source_weight", weight)
        )
        if (table.design.weights is not None) != self._is_weighted:
            raise InputError(
                "source_weight must be given here if, and only if, the source had design weights or counts."
            )
        with threads(self._n_jobs):
            rows = observed(table, 0) if table.design.counts is not None else table
            applied = AppliedWeights._of(
                rows, self._fit.rule(rows), self._source, self._targets, self.effective_size, self._differences
            )
        # As the source's own were, the weights are summed over a listed row's observations, and put on that scale.
        weights = rows.design.to_listed(applied.weights) * (
            len(rows) / rows.n_listed * self._source.n_listed / len(self._source)
        )
        return replace(applied, weights=weights)

    @cached_property
    def _surveys(self) -> list[Survey]:
        """Of the final weights, and then of the full ones, if those differ."""
        fit, targets = self._fit, self._targets
        weightings = [fit.weights] if fit.full_weights is fit.weights else [fit.weights, fit.full_weights]
        return [
            Survey(
                self._source, each, fit.rule.tilts, targets.table, targets.size, has_ratio=fit.rule.ratio is not None
            )
            for each in weightings
        ]

    def _weighted(self) -> Weighted:
        with threads(self._n_jobs):
            return Weighted(
                self._surveys, self._source.design.weights, self._severe, self._targets.encoding, self._n_jobs
            )

    def _population(self, weighted: Weighted) -> Estimate | None:
        if self._counted is not None:
            return Estimate(self._counted, np.zeros(1))
        sizes = (population_of(table) for table in (self._targets.table, self._source) if table is not None)
        return next(filter(None, sizes), None)

    def _plot_column(self, name: Hashable, target: Table, ax: Axes) -> None:
        def sample(table: Table, weights: Array | None) -> tuple[Column, Array | None]:
            at = _shown_rows(len(table))
            return self._encoding.conform(table[at]).columns[name], None if weights is None else np.asarray(weights[at])

        source = self._source
        sides = {
            "target": (target, target.design.weights),
            "before": (source, source.design.weights),
            "after": (source, self._row_weights),
        }
        plots.overlay_columns(ax, name, {side: sample(*each) for side, each in sides.items()})

    def _view(self) -> View:
        weights, target = self.weights, self._targets.table
        shown = np.asarray(weights[_shown_rows(len(weights))])
        facts = {
            "Rows": f"{len(weights):,} in the source"
            + ("" if target is None else f", {target.n_listed:,} in the target"),
            **self.notes,
            "Effective size": size_fact(self.effective_size, self._source.n_observed, "the source"),
            "Weights": f"{float(weights.min()):.3g} to {float(weights.max()):.3g}, median {np.median(shown):.3g}",
        }
        kinds = {name: column.kind for name, column in self._source.columns.items()}
        sections = [
            balance_section(self.balance, kinds, MEANS, CONTRAST),
            Section("The weights", "They average 1.", charts=[Chart(partial(_plot_weights, shown), (7.5, 2.6))]),
        ]
        if target is not None and self.estimator is not None:
            shifted = list(dict.fromkeys(largest_first(self.balance).query("fitted").column))[: plots.PANELS]
            charts = [Chart(partial(self._plot_column, name, target), plots.PANEL_SIZE) for name in shifted]
            sections += [Section("The most shifted columns", charts=charts), describe(self.estimator, self._encoding)]
        facts |= column_facts(self.columns, self.left_out)
        return View("Importance weights", self.verdict, self.reason, tone_of(self.diagnostics), facts, sections)


def _shown_rows(n_rows: int) -> Array:
    """The rows that stand for a long table in its pictures."""
    return draw(n_rows, _PLOTTED_ROWS, np.random.default_rng(0))


def _plot_weights(weights: Array, ax: Axes) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    low, high = max(weights[weights > 0].min(), 1e-3), weights.max()
    ax.hist(np.maximum(weights[weights > 0], low), np.geomspace(low / 1.1, high * 1.1, 42).tolist(), color=plots.BLUE)
    ax.axvline(1, color=plots.GREY, linewidth=0.8)
    ax.set(xscale="log", xlabel="weight", ylabel="rows")
    ax.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)), minor_formatter=NullFormatter()
    )
    ax.xaxis.set_major_formatter("{x:g}")
