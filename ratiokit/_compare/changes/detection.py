"""When a series changed."""

from collections.abc import Hashable, Iterable
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from ratiokit._core import Array, InputError, Seed, check_count, check_number, generator, note, threads
from ratiokit._core.ranks import mid_ranks
from ratiokit._display import diagnosed, plots
from ratiokit._display.progress import stages
from ratiokit._ratios.base.protocol import RatioEstimator
from ratiokit._ratios.methods import Components, Method, build_unless_default
from ratiokit._tables import MISSING, Encoding, Names, Table, TableLike, as_names
from .by_ratio import compare_windows, default_window
from .innovations import innovations
from .partition import partition
from .preparation import Feature
from .result import FEW_ROWS, Changes
from .scan import scan, significant_changes
from .series_features import SeriesFeatures, sliding_scores
from .timeline import Timeline

Periods: TypeAlias = Literal["auto"] | float | Iterable[float] | None

MAX_SERIES_FEATURES = 300  # each is scanned in every shuffle
_LEAST_ALPHA = 0.001  # needs 10,000 shuffles
_SCAN_SHARE = 0.5  # of alpha, where the rest goes to the jumps of a wandering column
_SAME_CHANGE = 5  # rows
_SAME_BREAK = 0.04  # of the series; a bend is placed less exactly than a step


@diagnosed
def detect_changes(
    series: TableLike,
    *,
    window: int | Literal["auto"] = "auto",
    alpha: float = 0.05,
    time: Any = None,
    period: Periods = "auto",
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Changes:
    """Find the rows at which a series' distribution changes, if there are any.

    Windows of many lengths are scanned for changes in each column's level, spread and shape, and in the
    correlations, after seasons, autocorrelation and clustered volatility are taken out. A column that trends or
    wanders is tested against a random walk, and is also split into the straight pieces that describe it best.
    Cost is about linear in the series' length.

    Parameters
    ----------
    series : table or array
        At least 10 rows, in order of time unless they are dated. Under 30 bring a warning.
    window : "auto" or int
        Compare only this many rows before and after each row. It is also the shortest piece of a trend.
    alpha : float in [0.001, 1)
        The probability of reporting any significant change in a series that has none.
    time : column name, or one value for each row, optional
        Labels for the rows. By default the first column of dates or of evenly spaced numbers, or of
        rising ones under a name such as "year"; else a pandas index. Dates or such numbers also order the rows.
    period : "auto", number, sequence or None
        The lengths of the seasons to take out of every column, in rows, each from 2 to half of the series.
        "auto" finds up to three for each column, of at least four cycles. None takes out none.
        A row that is absent from evenly spaced times still counts.
    method, n_components
        As for `density_ratio`. If given, it fits the ratio of each window to the one before, at a single length,
        and gives the p-values and the `scores`. It is fitted on every other row, and so needs a larger change.
    columns, exclude, random_state, n_jobs, progress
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
    given_periods = _checked_periods(period, n)
    if (estimator := build_unless_default(method, random_state, n_components)) is not None:
        length = length or default_window(n)
    timeline = Timeline.of(series, table, time, as_names(columns))
    if n < FEW_ROWS:
        note("few_rows", f"A series of {n} rows is too short to judge well: only a very large change can show.")
    encoding = _encoding(table, timeline.name, columns, exclude)
    observed = _with_missing(encoding.encode(table), encoding)[timeline.order]
    names = [name for name, _ in encoding.labels]
    is_number = np.array([not label and encoding.kinds[name] != "flag" for name, label in encoding.labels])

    with threads(n_jobs), stages(progress):
        prepare = partial(
            Feature.of, ticks=timeline.ticks, periods=given_periods, window=length, keeps_steps=bool(estimator), rng=rng
        )
        features = list(map(prepare, encoding.feature_names, observed.T, is_number))
        values = np.column_stack([each.adjusted for each in features])
        wandering = np.array([each.is_wandering for each in features])
        share = _SCAN_SHARE if wandering.any() else 1
        steady = np.column_stack([each.steady for each in features])
        scanned, scores = _scanned(steady, length, share * alpha, estimator, rng)
        described = partition(values[:, wandering], length) if wandering.any() else []
        found = _merged(described, {at: p / share for at, p in scanned.items()}, _significant_steps(features, alpha), n)
        starts = np.array(sorted(found), int)
        shortest = np.diff(np.r_[0, starts, n]).min()
        length = length or int(np.clip(shortest // 2, max(n // 50, 3), max(n // 8, 3)))
        scores = sliding_scores(SeriesFeatures.of(values), length) if scores is None else scores
    locations, places = timeline.order[starts], np.argsort(timeline.order)
    by_column = {name: set[float]() for name in names}
    for name, feature in zip(names, features, strict=True):
        by_column[name].update(feature.periods)
    return Changes(
        locations=locations,
        times=locations.tolist() if timeline.labels is None else [timeline.labels.cell(at) for at in locations],
        pvalues=np.array([found[at] for at in starts]),
        scores=scores[places],
        segment=np.searchsorted(starts, places, "right"),
        window=length,
        trending=[name for name, is_wandering in zip(names, wandering, strict=True) if is_wandering],
        periods={name: sorted(own) for name, own in by_column.items()},
        columns=encoding.kinds,
        left_out=encoding.left_out,
        _shown=_most_changed(features, starts),
        _timeline=timeline,
    )


def _checked_periods(period: Periods, n_rows: int) -> list[float] | None:
    """None, if they are to be searched for."""
    if isinstance(period, str):
        if period != "auto":
            raise InputError(f'period must be "auto", None, or one or more numbers of rows, not {period!r}.')
        return None
    listed = [] if period is None else period if isinstance(period, Iterable) else [period]
    return sorted({check_number("period", each, 2, n_rows / 2) for each in listed})


def _encoding(table: Table, time_name: Hashable, columns: Names | None, exclude: Names | None) -> Encoding:
    # A count that only grows looks like a row number, but here it is a series like any other.
    numbers = [name for name, column in table.columns.items() if column.kind == "number"]
    reserved: dict[Hashable, str] = {} if time_name is None else {time_name: "time"}
    reserved |= {
        name: "a further date"
        for name, column in table.columns.items()
        if column.kind == "date" and name != time_name and name not in as_names(columns)
    }
    return Encoding.fit(
        [table], columns=columns, exclude=exclude, keep=numbers, reserved=reserved, may_be_constant=True
    ).check_width(MAX_SERIES_FEATURES)


def _with_missing(values: Array, encoding: Encoding) -> Array:
    """With NaN for each missing number, whose mark stands in the next feature."""
    for at, (name, label) in enumerate(encoding.labels):
        if label == MISSING and encoding.kinds[name] not in ("category", "text") and not values[:, at].all():
            values[values[:, at] > 0, at - 1] = np.nan
    return values


def _scanned(
    steady: Array, window: int | None, alpha: float, estimator: RatioEstimator | None, rng: np.random.Generator
) -> tuple[dict[int, float], Array | None]:
    """Each significant change's p-value by its location, and any estimator's scores."""
    rows, scores = innovations(steady[:, ~np.isnan(steady).all(axis=0)]), None
    if not rows.size:
        return {}, None
    features = SeriesFeatures.of(rows, search=True)
    if estimator is None or window is None:
        windows, statistics, pvalues = scan(features, window, alpha, rng)
    else:
        windows, statistics, pvalues = compare_windows(estimator, rows, window)
        scores = np.interp(np.arange(len(rows)), windows.split, statistics, left=0, right=0)
    changes = significant_changes(features, windows, statistics, pvalues, alpha)
    return {change.location: change.pvalue for change in changes}, scores


def _significant_steps(features: list[Feature], alpha: float) -> dict[int, float]:
    """Large steps and jumps, by Bonferroni's bound over the features that were searched for them."""
    count, found = sum(each.is_wandering or bool(each.steps) for each in features), dict[int, float]()
    for feature in features:
        found |= {at: min(count * p, found.get(at, 1)) for at, p in feature.steps.items() if count * p <= alpha}
    return found


def _merged(described: list[int], scanned: dict[int, float], steps: dict[int, float], n_rows: int) -> dict[int, float]:
    """Of two alarms at one place, a step's own is the more exact, and a test's replaces a description."""
    found = dict(scanned)
    for location, pvalue in steps.items():
        same = [at for at in found if abs(at - location) <= _SAME_CHANGE]
        found[location] = min([pvalue, *map(found.pop, same)])
    reach = max(_SAME_CHANGE, _SAME_BREAK * n_rows)
    return found | {at: np.nan for at in described if all(abs(at - other) > reach for other in found)}


def _most_changed(features: list[Feature], starts: Array) -> list[Feature]:
    """Those whose ranks, or their distance from the middle, vary most between segments; or else the seasonal ones."""
    ranks = mid_ranks(np.column_stack([feature.adjusted for feature in features])) - 0.5
    edges, between = np.r_[0, starts, len(ranks)], np.zeros(len(features))
    for values in (ranks, 2 * np.abs(ranks)):
        between += (1 / np.diff(edges)) @ np.add.reduceat(values - values.mean(axis=0), edges[:-1]) ** 2
    order = np.argsort(-between if len(starts) else [not feature.periods for feature in features], kind="stable")
    return [features[at] for at in order[: plots.PANELS]]
