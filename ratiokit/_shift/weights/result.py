"""Fitted importance weights, and what can be asked of them."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import Array, InputError, Seed, check_count, check_number, generator, threads, warn
from ratiokit._display import Axes, Chart, Result, Section, View, column_facts, plots, result
from ratiokit._display.view import Tone
from ratiokit._ratios.base.protocol import RatioEstimator
from ratiokit._ratios.description import describe
from ratiokit._tables import Column, Encoding, Table, TableLike, is_name
from ratiokit._tables.groups import names_in
from ratiokit._tables.partitioned import read_any
from ratiokit._tables.screening import check_finite
from .applied import AppliedWeights, size_fact
from .estimates import TargetMean, TargetQuantile, target_mean, target_quantile
from .pictures import balance_section, balance_size, plot_balance, plot_weights, shown_rows, widest_first
from .populations import Populations
from .sampled import Sampled
from .uncertainty import Linearised
from .verdict import Verdict
from .weighting import Fit

_MAX_REPLICATE_CELLS = 250_000_000  # 2 GB


@result
class ImportanceWeights(Result):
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
        (Σw)² / Σw², the number of plain rows that the weighted ones are worth.
    balance : DataFrame
        For each ``column`` and ``category`` ("" for a number): its mean or share in the ``target``, and in
        the source ``before`` and ``after`` weighting; ``gap_before`` and ``gap_after``, the differences in
        standard deviations; and whether it was ``fitted``. Those that were not come last. Dates are in
        days since 1970.
    n_target : int or None
        The target's number of rows: for cells, those that they count, and for margins their `size`.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    notes : dict
        By subject, how the target was read, and how groups and unanswered questions were treated.
    estimator
        The fitted estimator of target density / source density, on the encoded columns. None for margins.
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
    _populations: Populations
    _gaps: Array  # after weighting, with one for each of a text's themes
    _design_name: Hashable | None
    _n_jobs: int | None

    def mean(self, values: Any, *, by: Any = None) -> TargetMean:
        """Estimate the target's mean of something that was measured on the source.

        The 95% interval covers the sampling of both tables, by rows or by their groups. It cannot cover a
        bias that the columns do not explain.

        Parameters
        ----------
        values : column name, or one value for each source row
            Numbers give a mean. Text gives the share of each answer, and 0 and 1 the share of ones. Missing
            values are passed over.
        by : column name, list of names, or one value for each source row, optional
            Estimate within each of these groups.
        """
        column, name, groups, suffix = self._asked(values, by)
        if column.kind == "date" or column.gaps.all():
            raise InputError(f"A mean needs numbers or text answers, and {name!r} has none.")
        title = f"{'Shares' if column.kind == 'category' else 'Mean'} of {name}{suffix}"
        with threads(self._n_jobs):
            return target_mean(self._populations.source, self._models(), column, groups, title)

    def quantile(self, values: Any, q: float | Sequence[float], *, by: Any = None) -> TargetQuantile:
        """Estimate the least value that has the share `q` of the target at or below it, such as the median.

        Parameters
        ----------
        values, by
            As for `mean`. The values must be numbers.
        q : float in (0, 1), or a list of them
        """
        levels = [check_number("q", each, 0, 1, "()") for each in np.ravel(q).tolist() or [q]]
        column, name, groups, suffix = self._asked(values, by)
        if column.kind not in ("number", "flag") or column.gaps.all():
            raise InputError(f"A quantile needs numbers, and {name!r} has none.")
        title = ("Quantiles" if np.ndim(q) else "Median" if q == 0.5 else f"Quantile {q:g}") + f" of {name}{suffix}"
        with threads(self._n_jobs):
            wanted = np.unique(levels) if np.ndim(q) else np.array(levels[0])
            return target_quantile(self._populations.source, self._models(), column, wanted, groups, title)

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
        self._warn_if_apart()
        with threads(self._n_jobs):
            return self._models()[0].replicates(count, generator(random_state))

    def apply(self, new_source: TableLike, *, source_weight: Any = None) -> AppliedWeights:
        """Weight further rows of the source's population by the same rule, and judge their balance.

        If the weighted rows are still far from the target, a warning says so. On the source's own rows the
        weights differ a little from `weights`, which holds each row out of its fit.

        Parameters
        ----------
        new_source : table or array
        source_weight : column name, or one value for each row
            The new rows' design weights, if the source had some. By default, the column of the same name.
        """
        table = self._encoding.align(read_any(new_source, "new_source", 1), "new_source")
        source_weight = self._design_name if source_weight is None else source_weight
        if (source_weight is None) != (self._populations.source.design is None):
            raise InputError("source_weight must be given here if, and only if, the source had design weights.")
        with threads(self._n_jobs):
            rows = Sampled(table, table.weights(source_weight, "source_weight"), len(table))
            return AppliedWeights._of(rows, self._fit.rule(rows), self._populations, self.effective_size, self._gaps)

    def weights_for(self, new_source: TableLike, *, source_weight: Any = None) -> Array:
        """The `weights` of `apply`, which are on the scale of the source's. It warns as that does."""
        table = read_any(new_source, "new_source", 0)
        return self.apply(table, source_weight=source_weight).weights if len(table) else np.empty(0)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the widest gaps from the target, before and after weighting."""
        ax = plots.axes(ax, balance_size(self.balance))
        plot_balance(self.balance, ax)
        return ax

    @property
    def _encoding(self) -> Encoding:
        return self._fit.rule.encoding

    def _asked(self, values: Any, by: Any) -> tuple[Column, Hashable, dict[Hashable, Column], str]:
        """The values and their name, and the columns that group them, with the words for those."""
        table = self._populations.source.table
        column, name = table.per_row(values, "values"), _name_of(values) or "values"
        check_finite(name, column, "source")
        named = {each: each for each in names_in(by, table)} or ({} if by is None else {_name_of(by) or "group": by})
        self._warn_if_apart()
        groups = {label: table.per_row(each, "by") for label, each in named.items()}
        return column, name, groups, f" by {' and '.join(map(str, groups))}" * bool(groups)

    def _warn_if_apart(self) -> None:
        if self.verdict == "no overlap":
            warn("The tables do not overlap, so this estimate and its interval do not describe the target.")

    def _models(self) -> list[Linearised]:
        """Of the final weights, and then of the full ones, if those differ."""
        fit, source, target = self._fit, self._populations.source, self._populations.target
        weightings = [fit.weights] if fit.full_weights is fit.weights else [fit.weights, fit.full_weights]
        return [Linearised(fit.rule, source, weights, target) for weights in weightings]

    def _plot_column(self, name: Hashable, target: Sampled, ax: Axes) -> None:
        def sample(table: Table, weights: Array | None) -> tuple[Column, Array | None]:
            at = shown_rows(len(table))
            return self._encoding.conform(table[at]).columns[name], None if weights is None else np.asarray(weights[at])

        source = self._populations.source
        sides = {
            "target": (target.table, target.design),
            "before": (source.table, source.design),
            "after": (source.table, self.weights),
        }
        plots.overlay_columns(ax, name, {side: sample(*each) for side, each in sides.items()})

    def _view(self) -> View:
        weights, target = self.weights, self._populations.target
        shown = np.asarray(weights[shown_rows(len(weights))])
        facts = {
            "Rows": f"{len(weights):,} in the source"
            + (f", {len(target.table):,} in the target" if isinstance(target, Sampled) else ""),
            **self.notes,
            "Effective size": size_fact(self.effective_size, len(weights), "the source"),
            "Weights": f"{float(weights.min()):.3g} to {float(weights.max()):.3g}, median {np.median(shown):.3g}",
        }
        kinds = {name: each.kind for name, each in self._populations.source.table.columns.items()}
        sections = [
            balance_section("Balance, widest gaps first", self.balance, kinds),
            Section("The weights", "They average 1.", charts=[Chart(partial(plot_weights, shown), (7.5, 2.6))]),
        ]
        if isinstance(target, Sampled) and self.estimator is not None:
            shifted = list(dict.fromkeys(widest_first(self.balance).query("fitted").column))[: plots.PANELS]
            charts = [Chart(partial(self._plot_column, name, target), plots.PANEL_SIZE) for name in shifted]
            sections += [Section("The most shifted columns", charts=charts), describe(self.estimator, self._encoding)]
        tone: Tone = "bad" if self.verdict == "no overlap" else "caution" if self.verdict == "fragile" else "good"
        facts |= column_facts(self.columns, self.left_out)
        return View("Importance weights", self.verdict, self.reason, tone, facts, sections)


def _name_of(option: Any) -> Hashable | None:
    return option if is_name(option) else getattr(option, "name", None)
