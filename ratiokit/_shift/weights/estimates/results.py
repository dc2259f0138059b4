"""Estimates with their intervals, as results."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any, Self

import numpy as np
import pandas as pd

from ratiokit._core import Array, InputError
from ratiokit._display import Axes, Chart, Result, Section, View, counted, listing, number, plots, result, with_interval
from ratiokit._inference import Estimate
from ratiokit._tables.column import label
from .cells import nested

_MAX_PLOTTED = 60  # fit on a page
_HEADINGS = {"standard_error": "standard error", "design_effect": "design effect", "pvalue": "p-value"}


@result
class Estimates(Result):
    """Some figures of a population, each with its interval."""

    estimate: Any
    interval: Any
    standard_error: Any
    table: pd.DataFrame
    _title: str
    _facts: dict[str, str]
    _design: dict[str, str] = field(default_factory=dict, kw_only=True)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each estimate and its interval, beside any unweighted value."""
        shown = self.table.head(_MAX_PLOTTED)
        ax, keys = plots.axes(ax, self._size), self._keys.head(_MAX_PLOTTED).astype(str).to_numpy()
        rows = plots.label_rows(ax, [", ".join(key) or "all rows" for key in keys])
        ax.hlines(rows, shown.low, shown.high, color=plots.BLUE)
        ax.plot(shown.estimate, rows, "o", color=plots.BLUE, label="estimate, with 95% interval")
        if "unweighted" in shown:
            ax.plot(shown.unweighted, rows, "x", color=plots.ORANGE, label="unweighted")
        else:
            ax.axvline(0, color=plots.GREY, linewidth=0.8)
        left_out = f"\nThe first {len(shown)} of {len(self.table):,}. The table has the others." * (
            len(shown) < len(self.table)
        )
        ax.set_xlabel(plots.literal(self._title, 80) + left_out)
        plots.legend_above(ax)
        return ax

    @property
    def _keys(self) -> pd.DataFrame:
        return self.table.loc[:, :"estimate"].iloc[:, :-1]

    @property
    def _size(self) -> tuple[float, float]:
        return plots.rows_size(min(len(self.table), _MAX_PLOTTED))

    def _section(self) -> Section:
        charts = [Chart(self.plot, self._size)] * (len(self.table) > 1)
        table = self.table.dropna(axis=1, how="all").rename(columns=_HEADINGS)
        return Section(self._title, "With 95% intervals.", table, charts, summary_rows=_MAX_PLOTTED, facts=self._facts)

    def _view(self) -> View:
        if isinstance(self.estimate, dict):
            return View("Estimates", counted(len(self.table), "figure"), facts=self._design, sections=[self._section()])
        (row,) = self.table.drop(columns=["estimate", "low", "high"]).dropna(axis=1).to_dict("records")
        text = "; ".join(f"{_HEADINGS.get(str(name), name)} {number(value)}" for name, value in row.items())
        return View(
            self._title,
            with_interval(self.estimate, self.interval),
            f"{text.capitalize()}.",
            facts=self._design | self._facts,
        )

    @classmethod
    def _of(
        cls,
        keys: pd.DataFrame,
        title: str,
        estimate: Array,
        error: Array,
        intervals: Sequence[tuple[Array, Array]],
        further: dict[str, Array],
        facts: dict[str, str] | None = None,
        **fields: Any,
    ) -> Self:
        """Flattening and capping leave bias in, so the interval spans those of the final and of the full weights."""
        low, high = np.fmin.reduce([each[0] for each in intervals]), np.fmax.reduce([each[1] for each in intervals])
        table = keys.assign(estimate=estimate, low=low, high=high, standard_error=error, **further)
        pairs = list(zip(low.tolist(), high.tolist(), strict=True))
        figures = (nested(keys, each) for each in (estimate.tolist(), pairs, error.tolist()))
        return cls(next(figures), next(figures), next(figures), table, title, facts or {}, **fields)


@result
class Difference(Estimates):
    """The result of `TargetMean.difference`: one group's figure less another's.

    Attributes
    ----------
    estimate, interval, standard_error, pvalue
        Floats, or for text dicts of them by answer. The p-value is two-sided.
    table : DataFrame
    diagnostics : list of Diagnostic
    """

    pvalue: Any


@result
class GroupEstimates(Estimates):
    """Estimates whose groups can be compared. `_estimates` has those of the final and of any full weights."""

    heterogeneity_pvalue: float | None
    _estimates: list[Estimate]

    def difference(self, a: Any, b: Any) -> Difference:
        """Estimate group `a`'s figure less group `b`'s, allowing for what the two have in common.

        Parameters
        ----------
        a, b
            Two groups of `by`. If that names several columns, each is a tuple of their values.
        """
        keys, groups = self._keys, self._keys.drop(columns="answer", errors="ignore")
        if groups.columns.empty:
            raise InputError("A difference is between two groups, so the estimate needs by=.")
        names = [", ".join(row) for row in groups.to_numpy()]
        wanted = [", ".join(map(label, each if isinstance(each, tuple) else [each])) for each in (a, b)]
        for name in (name for name in wanted if name not in names):
            raise InputError(f"There is no group {name!r}. The groups are {listing(list(dict.fromkeys(names)), 12)}.")
        first, second = (np.eye(len(keys))[np.array(names) == each] for each in wanted)
        estimates = [estimate.contrasted(first - second) for estimate in self._estimates]
        answers = keys.filter(["answer"]).head(len(first)).reset_index(drop=True)
        pvalue = np.max([estimate.pvalue for estimate in estimates], axis=0)
        title, intervals = f"{self._title}, {wanted[0]} − {wanted[1]}", [each.interval() for each in estimates]
        figures = estimates[0].value, estimates[0].standard_error, intervals, {"pvalue": pvalue}
        return Difference._of(
            answers, title, *figures, pvalue=nested(answers, pvalue.tolist()), diagnostics=self.diagnostics
        )


@result
class TargetMean(GroupEstimates):
    """The result of `mean`, on a `Sample` or on `ImportanceWeights`.

    Attributes
    ----------
    estimate, interval, standard_error
        For numbers, a float, its 95% (low, high) pair and its standard error. For text, dicts of those by answer,
        holding shares. With `by`, dicts of either by group, nested if it names several columns.
    heterogeneity_pvalue : float or None
        Of the hypothesis that all groups have the same figure, by Wald's test. Groups of under five effective rows, or
        of one cluster, take no part. None without two others.
    table : DataFrame
        The same, one row each: ``group`` (or each column of `by`) and ``answer`` where they apply,
        ``estimate``, ``low``, ``high``, ``standard_error``, the ``design_effect``, the ``unweighted`` value (after
        `importance_weights`, with design weights only), and the number of ``rows``. The design effect is the variance
        over that of a simple random sample of as many rows.
    diagnostics : list of Diagnostic
    """


@result
class TargetTotal(GroupEstimates):
    """The result of `total`, on a `Sample` or on `ImportanceWeights`.

    Attributes
    ----------
    estimate, interval, standard_error, heterogeneity_pvalue, table
        As for `TargetMean`. For text they are the number who give each answer.
    diagnostics : list of Diagnostic
    """


@result
class TargetQuantile(Estimates):
    """The result of `quantile`, on a `Sample` or on `ImportanceWeights`.

    Attributes
    ----------
    estimate, interval, standard_error, table
        As for `TargetMean`. With several levels, ``q`` stands in place of ``answer``. The standard error is
        the one that the interval's width implies.
    diagnostics : list of Diagnostic
    """
