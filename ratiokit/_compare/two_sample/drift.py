"""Drift: a rule on the two-sample test's result, applied to one table or to each of its batches."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from ratiokit._core import Array, InputError, note
from ratiokit._core.permutation import MAX_RESAMPLES, check_resamples
from ratiokit._display import LEVEL, Axes, Chart, Result, Section, View, column_facts, diagnosed, listing, plots, result
from ratiokit._tables import MIN_ROWS, Column, Encoding, Table, as_names
from ratiokit._tables.groups import labelled_batches
from .two_sample import TwoSampleTest, two_sample_test

_FIRST_RESAMPLES = 999  # decide most batches


@dataclass(frozen=True)
class Gate:
    """Drift is a p-value `below` one limit and an effect size `above` another. With neither, it is p < 0.05."""

    below: float | None
    above: float | None

    @property
    def is_set(self) -> bool:
        return self.below is not None or self.above is not None

    @property
    def level(self) -> float | None:
        return self.below if self.is_set else LEVEL

    def trips(self, pvalue: float, effect_size: float) -> bool:
        return bool((self.level is None or pvalue < self.level) and (self.above is None or effect_size > self.above))

    def __str__(self) -> str:
        limits = {"a p-value below": self.level, "an effect size above": self.above}
        return " and ".join(f"{words} {limit:g}" for words, limit in limits.items() if limit is not None)


@result
class Batches(Result):
    """A row of `batches` for each batch. One too small to test has missing values for its figures."""

    by: Hashable
    batches: pd.DataFrame
    n_a: int
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    _gate: Gate

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each batch's effect size, with those that drift marked."""
        ax, effects, drift = plots.axes(ax), self.batches.effect_size, self.batches.drift
        ax.plot(effects, color=plots.GREY, linewidth=1)
        for mask, color, label in ((~drift, plots.GREY, "no drift"), (drift, plots.RED, "drift")):
            ax.plot(effects[mask], "o", color=color, markersize=5, label=label, clip_on=False)
        if self._gate.above is not None:
            ax.axhline(self._gate.above, color=plots.BLUE, linewidth=1, linestyle="--", label="limit")
        plots.label_batches(ax, self.batches.batch.tolist())
        ax.set(xlabel=plots.literal(self.by), ylabel="effect size, from 0 to 1")
        ax.set_ylim(0, max(0.1, ax.get_ylim()[1]))
        plots.legend_above(ax)
        return ax

    def _view(self) -> View:
        drifting, tested = self.batches.batch[self.batches.drift].tolist(), self.batches.pvalue.count()
        table = self.batches.drop(columns="pvalue").round({"effect_size": 3}).fillna({"column": ""})
        table.columns = ["batch", "rows", "effect", "p-value", "drift", "most changed"]
        facts = {"Rows": f"{self.n_a:,} in the reference, {self.batches.rows.sum():,} in batches"}
        text = f"Drift is {self._gate}. P-values are corrected for the number of batches."
        return View(
            f"Batches by {self.by}",
            f"drift in {len(drifting) or 'none'} of {tested:,}",
            f"It shows in {listing(drifting, 6)}." if drifting else "",
            "caution" if drifting else "good",
            facts | column_facts(self.columns, self.left_out),
            [Section("Batches", text, table, [Chart(self.plot)], summary_rows=31)],
        )


@result
class Untested(Result):
    """Broken columns left nothing to test."""

    n_a: int
    n_b: int
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]

    def plot(self, ax: Axes | None = None) -> Axes:
        ax = plots.axes(ax)
        ax.bar(["a", "b"], [self.n_a, self.n_b], color=plots.GREY)
        ax.set_ylabel("rows")
        return ax

    def _view(self) -> View:
        return View("Two-sample test", "no column is left to test", facts=column_facts(self.columns, self.left_out))


def broken_columns(reference: Table, new: Table, watched: Collection[Hashable]) -> dict[Hashable, str]:
    """What has become of each watched column of the reference that `new` lacks, or holds as another kind."""
    broken: dict[Hashable, str] = {}
    for name in (name for name in reference.columns if name in watched):
        before, after = reference.columns[name], new.columns.get(name)
        if after is None:
            broken[name] = "missing"
        elif not _is_same_kind(before, after):
            broken[name] = f"{before.kind} became {after.kind}"
    return broken


def _is_same_kind(before: Column, after: Column) -> bool:
    if before.kind == after.kind or before.missing.all() or after.missing.all():  # an empty column has no kind
        return True
    if {before.kind, after.kind} == {"flag", "number"}:
        return all(np.isin(column.values[~column.missing], (0, 1)).all() for column in (before, after))
    # A batch's answers may all happen to be digits, where the reference also has "3 or more".
    return before.kind == "category" and not before.used_levels.isdisjoint(after.as_category().levels)


def decisive_tests(
    reference: Table, batches: Sequence[Table], gate: Gate, n_resamples: int | None, options: Mapping[str, Any]
) -> tuple[list[TwoSampleTest], Array]:
    """Each batch's test against the reference, and the p-values after Benjamini and Hochberg's correction.

    No p-value is below 1 / (1 + permutations), so too few of those would hold a gate open whatever the data.
    Unless their number is given, a batch that beat every one, yet falls short, is tested again with more.
    """
    most = MAX_RESAMPLES if n_resamples is None else check_resamples(n_resamples)
    if gate.below is not None and (least := len(batches) / (1 + most)) >= gate.below:
        remedy = "Raise fail_below." if n_resamples is None else "Raise n_resamples, or leave it out."
        raise InputError(
            f"With {most:,} permutations and {len(batches):,} test(s), a single drift cannot get a p-value "
            f"below {least:.3g}. {remedy}"
        )
    tests = [
        two_sample_test(reference, table, n_resamples=n_resamples or _FIRST_RESAMPLES, **options) for table in batches
    ]
    while True:
        adjusted = np.atleast_1d(false_discovery_control([test.pvalue for test in tests]))
        if n_resamples or gate.level is None:
            return tests, adjusted
        undecided = [
            at
            for at, test in enumerate(tests)
            if adjusted[at] >= gate.level
            and test.pvalue * test.n_resamples < 1
            and test.n_resamples < test._most_resamples
        ]
        if not undecided:
            return tests, adjusted
        enough = round(2 * len(tests) / (gate.level * len(undecided)))
        for at in undecided:
            count = min(max(enough, 2 * tests[at].n_resamples), tests[at]._most_resamples)
            tests[at] = two_sample_test(reference, batches[at], n_resamples=count, **options)


@diagnosed
def compare_batches(
    reference: Table, new: Table, by: Hashable, gate: Gate, n_resamples: int | None, options: Mapping[str, Any]
) -> Batches:
    """Test the rows of `new` that share a value of the column `by` against the whole reference."""
    column = new.column(by, "by=")
    groups = labelled_batches(Column("date", np.floor(column.local_days)) if column.kind == "date" else column, by)
    large = {label: rows for label, rows in groups.items() if new[rows].n_observed >= MIN_ROWS}
    if not large:
        raise InputError(f"No batch of by={by} has the {MIN_ROWS} rows that a test needs. Use a coarser column.")
    if small := [label for label in groups if label not in large]:
        note("small_batches", f"Batches of under {MIN_ROWS} rows were not tested: {listing(small, 6)}.", by)
    if by in as_names(options["columns"]):
        raise InputError(f"by={by} makes the batches, so it cannot be one of columns= too.")
    encoding = Encoding.fit(
        [reference, new],
        columns=options["columns"],
        exclude=options["exclude"],
        reserved={by: "the batches"},
        may_be_constant=True,
    )
    # What the whole tables leave out is left out of every batch, however few its rows.
    options = {**options, "exclude": list(encoding.left_out)}
    tests, adjusted = decisive_tests(reference, [new[rows] for rows in large.values()], gate, n_resamples, options)
    tested = [
        {
            "effect_size": test.effect_size,
            "pvalue": test.pvalue,
            "adjusted_pvalue": pvalue,
            "drift": gate.trips(pvalue, test.effect_size),
            "column": next(iter(test._changed()), None),
        }
        for test, pvalue in zip(tests, adjusted, strict=True)
    ]
    table = pd.DataFrame({"batch": list(groups), "rows": [new[rows].n_observed for rows in groups.values()]})
    table = table.join(pd.DataFrame(tested, index=list(large)), on="batch")
    table["drift"] = table.drift.eq(True)
    return Batches(by, table, reference.n_observed, encoding.kinds, encoding.left_out, gate)
