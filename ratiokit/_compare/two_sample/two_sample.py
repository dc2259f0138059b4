"""Whether two tables differ, by how much, and in which columns."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import Array, Seed, check_count, generator, in_threads, note, permutation, threads
from ratiokit._core.folds import assign_folds
from ratiokit._core.samples import draw
from ratiokit._display import (
    LEVEL,
    Axes,
    Chart,
    Section,
    View,
    column_facts,
    design_facts,
    diagnosed,
    listing,
    plots,
    result,
)
from ratiokit._display.progress import stages
from ratiokit._inference.segments import Segment, Segmented
from ratiokit._ratios.base.protocol import RatioEstimator, fit_to, ratio_at, relative
from ratiokit._ratios.methods import Components, Method, build_unless_default
from ratiokit._tables import Design, Encoding, Names, Table, TableLike, stacked_design
from ratiokit._tables.groups import FEW_GROUPS
from ratiokit._tables.levels import FALSE_EFFECT, fitted_between
from ratiokit._tables.sampling import equally_weighted, read_both
from ratiokit._tables.thinning import FEW_CELLS
from .bases import PooledBases, most_resamples
from .permuted_sums import designed_sums
from .segments import moved_segments
from .statistics import combined_neg_log_p, effect_size, largest_effect, studentising_factors
from .words import moved_words

_SEARCHED_ROWS = 15_000  # of each table, that a result keeps for its segments


@result
class TwoSampleTest(Segmented):
    """The result of `two_sample_test`.

    Attributes
    ----------
    statistic : float
        The members' combined evidence, as the log of their weighted mean of 1/p. With a named `method`, the
        difference between the held-out halves' means of the relative ratio.
    pvalue : float
        At least 1 / (1 + `n_resamples`), since the observed statistic is counted.
    effect_size : float
        From 0 to 1: the correlation between a row's table and the best guess at it, were the tables equally
        large. A shift of δ standard deviations gives about δ/2. Noise is subtracted, so it mostly errs
        low. It is the largest over those bases that show more than chance would give any of them, or else 0.
    column_effects, column_pvalues : dict
        The same for each used column alone, whether or not it stands out. The p-values are corrected for their
        number: the probability that any unchanged column falls below α is at most α.
    n_a, n_b, n_resamples : int
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    moved_words : dict
        For each text column that differs, up to ten words that moved most, each with the share of the texts in `a`
        and in `b` that have it. A sparse matrix's words are its columns' numbers.
    diagnostics : list of Diagnostic
    """

    statistic: float
    pvalue: float
    effect_size: float
    column_effects: dict[Hashable, float]
    column_pvalues: dict[Hashable, float]
    n_a: int
    n_b: int
    n_resamples: int
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    moved_words: dict[Hashable, dict[str, tuple[float, float]]]
    _shown: list[Table]
    _searched: list[Table]
    _encoding: Encoding
    _most_resamples: int
    _facts: dict[str, str]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the columns' effect sizes, largest first."""
        ax, table = plots.axes(ax, self._size), self._table().head(plots.LABELLED_ROWS)
        plots.ranked_bars(ax, table.column.tolist(), table.effect.to_numpy(), table["p-value"].to_numpy() <= LEVEL)
        ax.set(xlabel="effect size, from 0 to 1", xlim=(0, max(0.1, 1.05 * table.effect.max())))
        return ax

    @property
    def _size(self) -> tuple[float, float]:
        return plots.rows_size(min(len(self.columns), plots.LABELLED_ROWS))

    def _table(self) -> pd.DataFrame:
        found = {
            "column": list(map(str, self.columns)),
            "effect": list(self.column_effects.values()),
            "p-value": list(self.column_pvalues.values()),
        }
        return pd.DataFrame(found).sort_values(["effect", "p-value"], ascending=[False, True])

    def _changed(self) -> list[str]:
        """The columns that differ significantly, largest effect first."""
        table = self._table()
        return table.column[table["p-value"] <= LEVEL].tolist()

    def _find_segments(self) -> list[Segment]:
        return moved_segments(self._encoding, self._searched)

    @property
    def _shown_segments(self) -> list[Segment]:
        return self._segments if self.pvalue <= LEVEL else []

    def _plot_column(self, name: Hashable, ax: Axes) -> None:
        plots.overlay_columns(
            ax, name, {table.role: (table.columns[name], table.design.weights) for table in self._shown}
        )

    def _view(self) -> View:
        table, differ = self._table().round({"effect": 3}), self.pvalue <= LEVEL
        changed = self._changed()
        if changed and not differ:
            explanation = f"Taken column by column, though, there is a difference in {listing(changed, 6)}."
        elif changed:
            explanation = f"The difference shows in {listing(changed, 6)}."
        elif differ:
            explanation = "No column stands out: the difference is spread over several, or in how they go together."
        else:
            explanation = "The tables may still differ, by less than this many rows can show."
        facts = {
            "p-value": f"{self.pvalue:.3g}, from {self.n_resamples:,} permutations",
            "Effect size": f"{self.effect_size:.2f}, on a scale from 0 to 1",
            "Rows": f"{self.n_a:,} in a, {self.n_b:,} in b",
        }
        names = list(self.columns)
        charts = [Chart(partial(self._plot_column, names[at]), plots.PANEL_SIZE) for at in table.index[: plots.PANELS]]
        sections = [
            Section(
                "Columns", "P-values are corrected for the number of columns.", table, [Chart(self.plot, self._size)]
            ),
            *self._segment_sections("share of b / share of a"),
            Section("The columns that differ most", charts=charts),
            *(
                Section(f"Words that moved in {name}", "The share of texts that have each.", _word_table(words))
                for name, words in self.moved_words.items()
                if words
            ),
        ]
        headline = "the tables differ" if differ else "no difference found"
        facts |= self._facts | column_facts(self.columns, self.left_out)
        return View("Two-sample test", headline, explanation, "caution" if differ else "good", facts, sections)


@diagnosed
def two_sample_test(
    a: TableLike,
    b: TableLike,
    *,
    groups: Any = None,
    n_resamples: int = 999,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> TwoSampleTest:
    """Test whether two tables' rows come from one distribution.

    This is a least-squares two-sample test (Sugiyama, Suzuki, Itoh, Kanamori and Kimura, 2011) over many
    bases at once: each column's ranks, linear and quadratic features, and kernels of several widths. They
    are combined inside each permutation, so the level holds although the test adapts. Rows must be
    independent draws, unless `groups` is given. Time and memory are linear in their number. Under design
    weights, or groups in one table alone, the level holds only approximately.

    Parameters
    ----------
    a, b : tables, arrays or Samples
        At least 10 rows each; `a` is the ratio's numerator. Missing values and new categories count as differences.
    groups : column name or list of names, optional
        Short for the `groups` of a `Sample`, in both tables. They are permuted whole. A group that is
        in both tables, as with the same shops in two years, has its two parts swapped.
    n_resamples : int
        Permutations: at most 100,000, and fewer past 40 features, down to 6,800 for 2,000.
    method, n_components
        If either is given, that ratio estimator is fitted on half of the rows and tested on the other half,
        which usually has less power. The columns' figures do not depend on it.
    columns, exclude, random_state, n_jobs, progress
        As for `density_ratio`.

    Examples
    --------
    >>> from ratiokit import datasets, two_sample_test
    >>> a, b, _ = datasets.make_gaussian_shift(300, 200, n_columns=4)
    >>> found = two_sample_test(a, b)
    >>> found.pvalue, [column for column, p in found.column_pvalues.items() if p < 0.01]
    (0.001, [0])
    """
    n_resamples, rng = permutation.check_resamples(n_resamples), generator(random_state)
    estimator = build_unless_default(method, random_state, n_components)
    tables = read_both({"a": a, "b": b}, groups, keep=columns, drawn_cells=FEW_CELLS)
    design = stacked_design(tables)
    encoding = Encoding.fit(tables, columns=columns, exclude=exclude, may_be_constant=True)
    most = most_resamples(width := len(encoding.check_width().labels))
    check_count(f"n_resamples (for {width:,} features)", n_resamples, 1, most)
    # Level effects use the labels, so by chance they must come more rarely than the least p-value does.
    encoding, tables = fitted_between(encoding, tables, min(FALSE_EFFECT, 1 / (1 + n_resamples)))
    facts, tables = design_facts({table.role: table for table in tables}), [encoding.conform(table) for table in tables]
    with threads(n_jobs), stages(progress):
        rows = np.vstack([encoding(table) for table in tables])
        in_a, bases = np.arange(len(rows)) < len(tables[0]), PooledBases(rows, encoding.positions, rng)
        sums, units = designed_sums(bases, rows, in_a, design, n_resamples, rng)
        if units.n_compared < FEW_GROUPS:
            note(
                "few_groups",
                f"groups leaves only {units.n_compared} groups to compare on one side, and a test needs {FEW_GROUPS}. "
                "The p-value holds, but can miss even a large difference.",
            )
        jobs = zip((comparison.statistics for comparison in bases.comparisons), sums, strict=True)
        neg_log_ps = np.column_stack(list(in_threads(lambda job: combined_neg_log_p(*job), jobs)))
        effects = list(in_threads(partial(effect_size, by_groups=design.groups is not None), sums))
        if estimator is None:
            statistic = permutation.combine(neg_log_ps, bases.weights)
        else:
            statistic = _held_out_statistic(estimator, rows, in_a, design, n_resamples, rng)
    names, shown = list(encoding.kinds), [table[table.draw(plots.SAMPLED_ROWS, rng)] for table in tables]
    pvalues = dict(zip(names, permutation.stepdown_pvalues(neg_log_ps[:, : len(names)]).tolist(), strict=True))
    texts = [name for name in names if encoding.kinds[name] == "text" and pvalues[name] <= LEVEL]
    return TwoSampleTest(
        statistic=float(statistic[0]),
        pvalue=permutation.pvalue(statistic),
        effect_size=largest_effect(effects, neg_log_ps[0]),
        column_effects=dict(zip(names, effects, strict=False)),
        column_pvalues=pvalues,
        n_a=tables[0].n_observed,
        n_b=tables[1].n_observed,
        n_resamples=n_resamples,
        columns=encoding.kinds,
        left_out=encoding.left_out,
        _most_resamples=most,
        moved_words={name: moved_words(*(equally_weighted(table).columns[name] for table in shown)) for name in texts},
        _shown=shown,
        _searched=[table[table.draw(_SEARCHED_ROWS, rng)] for table in tables],
        _encoding=encoding,
        _facts=facts,
    )


def _word_table(words: dict[str, tuple[float, float]]) -> pd.DataFrame:
    return pd.DataFrame([(word, *shares) for word, shares in words.items()], columns=["word", "in a", "in b"]).round(3)


def _held_out_statistic(
    estimator: RatioEstimator, rows: Array, in_a: Array, design: Design, n_resamples: int, rng: np.random.Generator
) -> Array:
    """The difference between the samples' means of the relative ratio, as fitted on the other half of the rows."""
    half = assign_folds(len(rows), 2, rng, in_a, design.groups)[0]
    fitted = [
        side[draw(len(side), estimator.max_task_rows, rng)] for side in map(np.flatnonzero, (half & in_a, half & ~in_a))
    ]
    fit_to(estimator, *(design[at].on(rows[at]) for at in fitted))
    tested = (
        np.setdiff1d(np.arange(len(rows)), np.concatenate(fitted)) if design.groups is None else np.flatnonzero(~half)
    )
    values = relative(ratio_at(estimator, rows[tested]), 0.5)[:, None]
    (sums,), _ = designed_sums(
        lambda block: [block], values - values.mean(), in_a[tested], design[tested], n_resamples, rng
    )
    found = sums.differences
    found[0] *= np.sqrt(studentising_factors(lambda each, _: (each**2, np.ones(1)), sums, found**2))
    return found[:, 0] * sums.pooled.weight / sums.b.weight
