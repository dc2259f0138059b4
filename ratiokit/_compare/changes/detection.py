"""When a series changed."""

from collections.abc import Hashable
from typing import Any, Literal

import numpy as np
import pandas as pd

from ratiokit._core import Array, Seed, check_count, check_number, generator, note, threads
from ratiokit._display import Axes, Chart, Result, Section, View, column_facts, diagnosed, listing, plots, result
from ratiokit._ratios.base.protocol import RatioEstimator
from ratiokit._ratios.methods import Components, Method, build_unless_default
from ratiokit._tables import MISSING, Column, Encoding, Names, Table, TableLike, as_names
from .by_ratio import compare_windows, default_window
from .innovations import innovations
from .partition import partition, wanders
from .scan import scan, significant_changes
from .series_features import SeriesFeatures, sliding_scores
from .steps import large_steps, step_pvalues, without_steps
from .timeline import is_ordered, time_labels

_FEW_ROWS = 30  # five of the shortest windows
MAX_SERIES_FEATURES = 300  # each is scanned in every shuffle
_LEAST_ALPHA = 0.001  # needs 10,000 shuffles
_SAME_CHANGE = 5  # rows
_PLOTTED_ROWS = 4000  # more than a plot has pixels


@result
class Changes(Result):
    """The result of `detect_changes`.

    Attributes
    ----------
    locations : array of int
        The position of the first row of each new segment.
    times : list
        Their labels from the time column or index; the positions again if there is none.
    pvalues : array
        Each change's significance, corrected for the search over the whole series. NaN for a break in a
        series that trends or wanders, which has no steady state to test against.
    scores : array
        For each row, the relative Pearson divergence (0 to ½) between the `window` rows before it and after.
    window : int
    trending : list
        The columns that trend or wander.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    diagnostics : list of Diagnostic
    """

    locations: Array
    times: list[Any]
    pvalues: Array
    scores: Array
    window: int
    trending: list[Hashable]
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    _series: pd.DataFrame
    _time: Column | None

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the columns that change most, one above another, with the score below and the changes marked."""
        ax, n = plots.axes(ax, self._size), len(self.scores)
        clock = self._time if self._time and is_ordered(self._time) and not self._time.missing.any() else None
        time, shown = clock.values if clock else np.arange(n), slice(None, None, n // _PLOTTED_ROWS + 1)
        lanes = [*self._series.items(), ("change score", pd.Series(self.scores))]
        for row, (_, values) in zip(plots.label_rows(ax, [name for name, _ in lanes]), lanes, strict=True):
            height = ((values - values.min()) / (np.ptp(values) or 1)).to_numpy()
            color = plots.ORANGE if row == len(lanes) - 1 else plots.BLUE
            ax.plot(time[shown], row + 0.42 - 0.84 * height[shown], color=color, linewidth=0.9)
        for location in self.locations:
            ax.axvline(time[location], color=plots.RED, linewidth=1, linestyle="--")
        if clock and clock.kind == "date":
            plots.show_dates(ax.xaxis)
        ax.set_xlabel("time" if clock else "position")
        return ax

    @property
    def _size(self) -> tuple[float, float]:
        return 7.5, 1.6 + 1.0 * self._series.shape[1]

    def _view(self) -> View:
        count, table, notes = len(self.locations), pd.DataFrame({"position": self.locations}), []
        if self._time is not None:
            table["time"] = ["" if time is None else str(time) for time in self.times]
        if np.isfinite(self.pvalues).any():
            table["p-value"] = self.pvalues
        if len(self.scores) < _FEW_ROWS:
            notes.append("The series is too short to judge well.")
        if self.trending:
            names = listing(list(map(str, self.trending)), 6)
            notes.append(
                f"A trend or a wandering level dominates {names}. "
                "There a change is a break in level or slope, and has no p-value."
            )
        explanation = " ".join(notes)
        facts = {"Rows": f"{len(self.scores):,}", "Score window": f"{self.window:,} rows"} | column_facts(
            self.columns, self.left_out
        )
        text = "A position, counted from 0, is that of the first row of a new segment."
        section = Section(
            "The changes", text, table if count else None, [Chart(self.plot, self._size)], summary_rows=20
        )
        return View("Changes", f"{count or 'none'} found", explanation, facts=facts, sections=[section])


@diagnosed
def detect_changes(
    series: TableLike,
    *,
    window: int | Literal["auto"] = "auto",
    alpha: float = 0.05,
    time: Any = None,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Changes:
    """Find the rows at which a series' distribution changes, if there are any.

    Windows of many lengths are scanned for changes in each column's level, spread and shape, and in the
    correlations, after autocorrelation is taken out. Columns that trend or wander are instead split into
    the flat and straight pieces that describe them best. Cost is linear in the series' length.

    Parameters
    ----------
    series : table or array
        At least 10 rows, in order of time. Under 30, a warning says that they are too few to judge well.
    window : "auto" or int
        Compare only this many rows before and after each row. It is also the shortest piece of a trend.
    alpha : float in [0.001, 1)
        The probability of reporting any change in a steady series that has none.
    time : column name, or one value for each row, optional
        Labels for the rows. By default the first column of dates or of evenly spaced numbers, or of
        rising ones under a name such as "year"; else a pandas index.
    method, n_components
        As for `density_ratio`. If given, it fits the ratio of each window to the one before, at a single length,
        and gives the p-values and the `scores`. It is fitted on every other row, and so needs a larger change.
    columns, exclude, random_state, n_jobs
        As for `density_ratio`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import detect_changes
    >>> series = np.random.default_rng(0).normal(size=(300, 2))
    >>> series[200:, 1] += 3
    >>> detect_changes(series).locations
    array([200])
    """
    alpha, table = check_number("alpha", alpha, _LEAST_ALPHA, 1, "[)"), Table.read(series, "series")
    n, rng = len(table), generator(random_state)
    length = None if window == "auto" else check_count("window", window, 3, n // 2)
    if (estimator := build_unless_default(method, random_state, n_components)) is not None:
        length = length or default_window(n)
    time_name, labels = time_labels(series, table, time, as_names(columns))
    if n < _FEW_ROWS:
        note("few_rows", f"A series of {n} rows is too short to judge well: only a very large change can show.")
    # A count that only grows looks like a row number, but here it is a series like any other.
    numbers = [name for name, column in table.columns.items() if column.kind == "number"]
    reserved: dict[Hashable, str] = {} if time_name is None else {time_name: "time"}
    reserved |= {
        name: "a further date"
        for name, each in table.columns.items()
        if each.kind == "date" and name != time_name and name not in as_names(columns)
    }
    encoding = Encoding.fit(
        [table], columns=columns, exclude=exclude, keep=numbers, reserved=reserved, may_be_constant=True
    ).check_width(MAX_SERIES_FEATURES)
    values, is_filled = _filled(encoding.encode(table), encoding, rng)

    with threads(n_jobs):
        is_number = np.array([not label and encoding.kinds[name] != "flag" for name, label in encoding.labels])
        found, loose, scores = _changes(values, is_filled, is_number, length, alpha, estimator, rng)
        locations = np.array(sorted(found), int)
        shortest = np.diff(np.r_[0, locations, n]).min()
        length = length or int(np.clip(shortest // 2, max(n // 50, 3), max(n // 8, 3)))
        scores = sliding_scores(SeriesFeatures.of(values), length) if scores is None else scores
    return Changes(
        locations=locations,
        times=locations.tolist() if labels is None else [labels.cell(at) for at in locations],
        pvalues=np.array([found[at] for at in locations]),
        scores=scores,
        window=length,
        trending=[name for (name, _), is_loose in zip(encoding.labels, loose, strict=True) if is_loose],
        columns=encoding.kinds,
        left_out=encoding.left_out,
        _series=_most_changed(pd.DataFrame(values, columns=encoding.feature_names), locations),
        _time=labels,
    )


def _changes(
    values: Array,
    is_filled: Array,
    is_number: Array,
    window: int | None,
    alpha: float,
    estimator: RatioEstimator | None,
    rng: np.random.Generator,
) -> tuple[dict[int, float], Array, Array | None]:
    """Each change's p-value by its location, the mask of the columns that trend, and any estimator's scores."""
    loose, levelled, large = wanders(values) & is_number, values.copy(), dict[int, float]()
    for at in np.flatnonzero(loose):
        if steps := large_steps(values[:, at], window):
            loose[at] = False
        if steps and estimator is None:
            levelled[:, at] = without_steps(values[:, at], steps)
            large |= {step: p for step, p in zip(steps, step_pvalues(values[:, at], steps), strict=True) if p <= alpha}
    found = dict.fromkeys(partition(values[:, loose], window) if loose.any() else [], np.nan)
    steady, scores = [], None
    if not loose.all():
        # A filled missing value is a copy of a nearby row. Left in, it would make that part of the series look unlike a
        # shuffle.
        rows = innovations(np.where(is_filled, np.nan, levelled)[:, ~loose])
        features = SeriesFeatures.of(rows, search=True)
        if estimator is None or window is None:
            windows, statistics, pvalues = scan(features, window, alpha, rng)
        else:
            windows, statistics, pvalues = compare_windows(estimator, rows, window)
            scores = np.interp(np.arange(len(rows)), windows.split, statistics, left=0, right=0)
        steady = significant_changes(features, windows, statistics, pvalues, alpha)
    # Of two alarms at one place, a test's replaces a description, and a large step's is the more exact.
    for location, pvalue in [*((each.location, each.pvalue) for each in steady), *large.items()]:
        same = [at for at in found if abs(at - location) <= _SAME_CHANGE and (np.isnan(found[at]) or location in large)]
        found[location] = float(np.nanmin([pvalue, *map(found.pop, same)]))
    return found, loose, scores


def _filled(values: Array, encoding: Encoding, rng: np.random.Generator) -> tuple[Array, Array]:
    """Missing numbers are imputed from nearby rows, so that they break no trend. The mask of those cells follows."""
    jumps, is_filled = rng.integers(-3, 3, len(values)), np.zeros(values.shape, bool)
    for at, (name, label) in enumerate(encoding.labels):
        if label == MISSING and encoding.kinds[name] not in ("category", "text") and not values[:, at].all():
            missing, seen = np.flatnonzero(values[:, at]), np.flatnonzero(values[:, at] == 0)
            nearby = np.searchsorted(seen, missing) + jumps[missing]
            values[missing, at - 1] = values[seen[np.clip(nearby, 0, len(seen) - 1)], at - 1]
            is_filled[missing, at - 1] = True
    return values, is_filled


def _most_changed(values: pd.DataFrame, locations: Array) -> pd.DataFrame:
    """The columns whose ranks, or their distance from the middle, vary most between segments."""
    ranks, edges = values.rank(pct=True).to_numpy() - 0.5, np.r_[0, locations, len(values)]
    between = np.zeros(ranks.shape[1])
    for each in (ranks, 2 * np.abs(ranks)):
        between += (1 / np.diff(edges)) @ np.add.reduceat(each - each.mean(axis=0), edges[:-1]) ** 2
    return values.iloc[:, np.argsort(-between, kind="stable")[: plots.PANELS]]
