"""The monitor: fitted once, saved, and given a batch at a time."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from ratiokit._core import InputError, Seed, check_number, generator, note, threads
from ratiokit._display import diagnosed, listing
from ratiokit._display.progress import stages
from ratiokit._ratios.methods import Components, Method
from ratiokit._tables import MIN_ROWS, Names, Sample, Table, TableLike, is_name
from ratiokit._tables.design import is_given
from ratiokit._tables.partitioned import read_any
from ratiokit._tables.thinning import MANY_CELLS, drawn, in_memory
from . import storage
from .batches import LEAST_ALPHA, period_in_days
from .check import ROWS, BatchCheck
from .inspection import inspect
from .overview import Overview
from .ranking import Ranking
from .reference import UNLIKE
from .rules import odd_size
from .scores import Scores
from .state import State

# Of so many runs of a reference's rows, so many are as unusual by chance in one reference of 20,000.
_RUNS, _ODD_RUNS, _ODD = 8, 3, 0.01


class Monitor:
    """Check batches of a table against a reference, and stay quiet on ordinary ones.

    A batch fails if a column is broken: gone, of another kind, in other units, stuck, or with a sentinel value,
    a burst of missing values, a renamed category, repeated identifiers or stale dates. So does one far off the
    usual size, or on which a model's score has dropped. It also fails if its means, spreads, shares or correlations are
    unusual among those of the reference's own batches, as about `alpha` of ordinary batches are.

    Parameters
    ----------
    reference : table, array, or Sample with groups
        Ordinary rows. New values are expected in its dates, counters, identifiers and sentences.
    groups : column name, list of names, or one value for each row, optional
        The reference's batches, such as its days. There must be 1/alpha − 1 of them, with 10 rows or more each.
        By default a column of times that the rows follow. Without one, rows are taken as independent, which those of
        real batches seldom are.
    alpha : float in [0.001, 1)
        The share of ordinary batches that may fail.
    response, prediction : column name, optional
        The true values, and a model's outputs on rows that it was not trained on: numbers, labels, the positive
        class's probabilities or scores, or a list of columns with each class's probability. Each check then estimates
        the model's score. The reference's last labels may still be missing.
    scoring : str or list of str, optional
        A scikit-learn scorer's name, or several. By default r2 for numbers, roc_auc for the probabilities or scores of
        two classes, and otherwise accuracy.
    positive : str, optional
        The positive one of two classes. By default as for `logged_score`.
    max_score_drop : float, optional
        A batch fails if its score, actual or estimated, is so much below the reference's. By default, if it is lower
        than those of ordinary batches.
    period : str, optional
        How a column of times makes batches, such as "1h" or "7D". By default a day, in the column's own zone.
    tolerance : float, or a mapping by column, optional
        The least change that counts, as a share of the rows or in standard deviations.
    method, n_components
        No ratio is fitted, so only their defaults are taken.
    columns, exclude : name or list of names, optional
        Watch only these columns, or all but these.
    random_state, n_jobs, progress
        The seed of every random choice, and the number of threads.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from ratiokit import Monitor
    >>> rng, day = np.random.default_rng(0), np.arange(6100) // 100
    >>> rows = pd.DataFrame({"day": day, "heat": rng.normal(20, 5, 61)[day] + rng.normal(size=6100)})
    >>> monitor, today = Monitor(rows[day < 60], groups="day"), rows[day == 60]
    >>> monitor.check(today).passed
    True
    >>> monitor.check(today.assign(heat=21.5)).problems
    {'heat': 'is stuck at 21.5'}
    """

    def __init__(
        self,
        reference: TableLike,
        *,
        groups: Any = None,
        alpha: float = 0.05,
        response: str | int | None = None,
        prediction: str | int | Sequence[str | int] | None = None,
        scoring: str | Sequence[str] | None = None,
        positive: str | None = None,
        max_score_drop: float | None = None,
        period: str | None = None,
        tolerance: float | Mapping[Any, float] | None = None,
        method: Method = "auto",
        n_components: Components = None,
        columns: Names | None = None,
        exclude: Names | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        alpha, rng = check_number("alpha", alpha, LEAST_ALPHA, 1, "[)"), generator(random_state)
        if isinstance(reference, Sample) and reference.groups is not None:
            if is_given(groups):
                raise InputError("the reference is a Sample that has its own groups, so groups cannot be given too.")
            reference, groups = replace(reference, groups=None), reference.groups
        table = _read(reference, "the reference", MIN_ROWS)
        if method != "auto" or n_components is not None:
            raise InputError("A monitor fits no ratio, so it takes no method= or n_components=. Leave them out.")
        model = _model_options(table, response, prediction, scoring, positive, max_score_drop)
        days = None if period is None else period_in_days(period)
        with threads(n_jobs), stages(progress):
            self._adopt(State.fit(table, groups, alpha, days, tolerance, columns, exclude, model, rng), n_jobs)
        if not self._state.reference.n_batches:
            self._warn_if_dependent(table)

    def _adopt(self, state: State, n_jobs: int | None) -> None:
        self._state, self._n_jobs = state, n_jobs
        self._ranking = Ranking(state.reference, state.alpha, state.tolerances)
        self._overview = Overview.of(state, self._ranking.own_distances)

    def _warn_if_dependent(self, table: Table) -> None:
        """If rows are independent, a run of neighbours is like any other batch."""
        reference = self._state.reference
        size = int(reference.history.rows[0])
        runs = (table[start : start + size] for start in np.linspace(0, len(table) - size, _RUNS).astype(int))
        if sum(inspect(run, reference, self._ranking).pvalue <= _ODD for run in runs) >= _ODD_RUNS:
            note(
                "dependent_rows",
                "Neighbouring rows of the reference are too alike to be independent. Unless it was only sorted, most "
                "ordinary batches will fail. Pass groups= with the column of its batches, such as its days.",
            )

    @diagnosed
    def check(self, batch: TableLike) -> BatchCheck:
        """Check one batch, whose columns are matched by name. It needs neither `groups` nor `response`."""
        state, table = self._state, self._aligned(_read(batch, "the batch", 1))
        # Real batches are thinned as the reference's were, so that they are as noisy.
        n_rows, share = table.n_whole, state.drawn_share if state.reference.n_batches else 1
        table = drawn(table, max(round(share * n_rows), MIN_ROWS)) if share * n_rows < len(table) else table
        found, scores = inspect(table, state.reference, self._ranking, state.left_out), Scores({}, {}, {})
        if state.scorer:
            with threads(self._n_jobs):
                scores = state.scorer(table, state.reference.profiles, found.sound, state.alpha)
        broken = found.broken | {name: words for name, words in scores.faults.items() if name not in found.broken}
        broken |= {ROWS: words} if (words := odd_size(state.reference, n_rows, share)) else {}
        problems = dict(broken)
        for name, words in (*scores.drops.items(), *found.unusual.items()):
            problems.setdefault(name, words)
        distances = {name: far for name, far in found.distances.items() if name not in broken}
        notes = [*self._notes(table, ROWS in broken), *scores.notes]
        notes += [f"{len(table):,} of the rows were drawn, and checked."] * (len(table) < n_rows)
        return BatchCheck(
            not problems,
            problems,
            scores.figures,
            list(broken),
            found.pvalue,
            distances,
            n_rows,
            notes,
            self._overview._basis(),
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the monitor as plain data, which every later release can open. It is written whole, or not at all."""
        storage.save(self._state, Path(path).expanduser())

    @classmethod
    def load(cls, path: str | PathLike[str], *, n_jobs: int | None = None) -> Self:
        """Read a saved monitor. Nothing in the file is run, and a damaged one is refused with a `ValueError`."""
        monitor = cls.__new__(cls)
        with threads(n_jobs):
            monitor._adopt(storage.load(Path(path).expanduser()), n_jobs)
        return monitor

    def __repr__(self) -> str:
        return repr(self._overview)

    def _repr_html_(self) -> str:
        return self._overview._repr_html_()

    def _read_columns(self) -> list[Hashable]:
        """Those of a batch that a check looks at."""
        return [*self._overview.columns, *([self._state.scorer.predictions.response] if self._state.scorer else [])]

    def _aligned(self, table: Table) -> Table:
        if table.named and self._state.named:
            return table.spelled_like(self._state.layout, "the reference")
        return table.named_like(self._state.layout, "the reference")

    def _notes(self, table: Table, has_odd_size: bool) -> list[str]:
        notes, reference = [], self._state.reference
        if len(table) < MIN_ROWS:
            notes.append(f"A batch of under {MIN_ROWS} rows is checked only for broken columns.")
        elif has_odd_size:
            pass  # it has failed for that
        elif reference.n_batches and reference.shortfall(len(table)) >= UNLIKE:
            notes.append("The batch is far smaller than any of the reference's, and a part of one may look unusual.")
        elif reference.is_exceeded_by(len(table)):
            notes.append(
                "The batch is far larger than any of the reference's, so spreads and correlations go unchecked."
            )
        for message in notes:
            note("batch_size", message)
        if extra := [str(name) for name in table.columns if name not in self._state.layout]:
            notes.append(f"Columns that the reference lacks are not checked: {listing(extra, 6)}.")
        return notes


def _read(data: TableLike, role: str, min_rows: int) -> Table:
    table = in_memory(read_any(data, role, min_rows), MANY_CELLS)
    if any(column.kind == "sparse" for column in table.columns.values()):
        raise InputError(
            f"{role} is a wide sparse matrix, which a monitor cannot watch. Give it the texts themselves, or a few "
            "columns from a TableEncoder that was fitted once."
        )
    return table


def _model_options(
    table: Table, response: Any, prediction: Any, scoring: Any, positive: Any, max_drop: Any
) -> dict[str, Any] | None:
    """Those of a `Scorer`, if there is to be one."""
    if response is None and prediction is None:
        options = {"scoring": scoring, "positive": positive, "max_score_drop": max_drop}
        for name in (name for name, value in options.items() if value is not None):
            raise InputError(f"{name}= is for a model's score, which needs response= and prediction=.")
        return None
    columns = list(prediction) if isinstance(prediction, list | tuple) and prediction else [prediction]
    for option, name in (("response", response), *(("prediction", each) for each in columns)):
        if not is_name(name):
            raise InputError(f"A score needs both response= and prediction=, and {option}= must be a column's name.")
        table.column(name, option)
    is_list = isinstance(scoring, list | tuple) and scoring and all(isinstance(each, str) for each in scoring)
    if not (is_list or isinstance(scoring, str | None)):
        raise InputError(f"scoring must be the name of a scikit-learn scorer, or a list of them, not {scoring!r}.")
    return {
        "response": response,
        "prediction": list(dict.fromkeys(columns)),
        "scoring": list(dict.fromkeys(scoring)) if is_list else scoring,
        "positive": None if positive is None else str(positive),
        "max_drop": None if max_drop is None else check_number("max_score_drop", max_drop, 0, np.inf, "[)"),
    }
