"""Intervals around a regressor's predictions for a target."""

from collections.abc import Hashable
from dataclasses import replace
from math import ceil
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ratiokit._core import TINY, Array, InputError, Seed, check_number, generator, threads, warn
from ratiokit._core.checks import as_numbers
from ratiokit._display import Axes, Chart, Result, Section, View, counted, number, plots, result
from ratiokit._ratios.base.protocol import RatioEstimator, ratio_at
from ratiokit._ratios.methods import Components, Method
from ratiokit._shift.learning import ASSUMPTION, RawFeed, shift_view
from ratiokit._shift.seen_rows import SEEN, seems_seen
from ratiokit._shift.weights import ImportanceWeights, Verdict, importance_weights
from ratiokit._tables import Names, Table, TableLike, aligned
from ratiokit._tables.response import read_response
from .conformal import conformal_bounds

_PLOTTED_ROWS = 150  # more bars merge
_EXACT_SHARE = 0.99  # of the rows. A model that gets so many exactly right has most likely seen them
_IF_SEEN = f"{SEEN} If so, the intervals are too short: use rows that it has not seen."


@result
class PredictionIntervals(Result):
    """The result of `prediction_intervals`.

    Attributes
    ----------
    low, high : array
        The ends of each target row's interval. Beyond the source's reach they are −inf and inf, and None in JSON.
    predictions : array
        The model's own, each of which lies in its interval.
    alpha : float
        The share of the target's responses that the intervals may miss.
    n_infinite : int
        The number of rows beyond the source's reach.
    verdict : str
        That of `importance_weights` on the two tables.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    """

    low: Array
    high: Array
    predictions: Array
    alpha: float
    n_infinite: int
    verdict: Verdict
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    _importance: ImportanceWeights
    _is_seen: bool

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the intervals of up to 150 target rows, in the order of their predictions."""
        ax, count = plots.axes(ax), min(len(self.low), _PLOTTED_ROWS)
        at = np.argsort(self.predictions, kind="stable")[np.linspace(0, len(self.low) - 1, count).astype(int)]
        places, is_finite = np.linspace(0, 100, count), np.isfinite(self.low[at])
        if is_finite.any():
            ends = self.low[at][is_finite], self.high[at][is_finite]
            ax.vlines(places[is_finite], *ends, color=plots.BLUE, alpha=0.45, label=f"{self._level} interval")
        if not is_finite.all():
            whole = ax.get_xaxis_transform()
            ax.vlines(places[~is_finite], 0, 1, transform=whole, color=plots.ORANGE, alpha=0.45, label="infinite")
        ax.plot(places, self.predictions[at], ".", color="black", markersize=3, label="prediction")
        ax.set(xlabel="target rows, by percentile of the prediction", ylabel="response")
        plots.legend_above(ax)
        return ax

    @property
    def _level(self) -> str:
        return f"{100 * (1 - self.alpha):g}%"

    @property
    def _lacks_rows(self) -> bool:
        """Whether many intervals are infinite, though the weights are sound."""
        return self.verdict in ("no shift", "usable") and self.n_infinite > self.alpha * len(self.low)

    def _view(self) -> View:
        lengths = (self.high - self.low)[np.isfinite(self.low)]
        headline, facts = f"{self._level} intervals for {counted(len(self.low), 'row')}", {}
        if len(lengths):
            short, median, long = map(number, np.quantile(lengths, [0.1, 0.5, 0.9]))
            facts["Length"] = f"median {median}; eight in ten of the finite ones are from {short} to {long}"
        if self.n_infinite:
            headline += f", of which {self.n_infinite:,} {'is' if self.n_infinite == 1 else 'are'} infinite"
        facts["Infinite"] = f"{counted(self.n_infinite, 'row')} beyond the source's reach"
        text = f"They hold {self._level} of the target's responses on average, and not for each kind of row."
        chart = Section("The intervals", charts=[Chart(self.plot)])
        own = View("Prediction intervals", headline, f"{text} {ASSUMPTION}", facts=facts, sections=[chart])
        view = shift_view(own, self._importance)
        if self._is_seen:
            return replace(view, explanation=_IF_SEEN, tone="bad")
        return replace(view, tone="caution") if self._lacks_rows else view


def prediction_intervals(
    model: Any,
    X: TableLike,
    y: Any,
    X_target: TableLike,
    *,
    alpha: float = 0.1,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> PredictionIntervals:
    """Put intervals around a regressor's predictions that hold 1 − `alpha` of a target's responses.

    This is conformal prediction with importance weights, so it assumes covariate shift. An interval is wider
    where the model errs more, and lopsided where it errs to one side. Beyond the source's reach it is infinite.

    Parameters
    ----------
    model : fitted regressor or pipeline
        Anything with `predict`. It is given the tables as they are.
    X, y : table, and one number for each of its rows
        Labelled rows that the model has not seen: the ratio's denominator. At least 1 / `alpha` are needed,
        and 100 to learn where the model errs.
    X_target : table
        The rows to predict: the ratio's numerator.
    alpha : float in (0, 1)
        The share of responses that may be missed.
    method, n_components, columns, exclude, random_state, n_jobs
        As for `importance_weights`. The model gets excluded columns too.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> from ratiokit import datasets, prediction_intervals
    >>> X_target, X, _ = datasets.make_gaussian_shift(1000, 1500, mean=0.5)
    >>> y, hidden = (np.random.default_rng(0).normal(x[:, 0], np.exp(x[:, 0] / 2)) for x in (X, X_target))
    >>> found = prediction_intervals(LinearRegression().fit(X[:500], y[:500]), X[500:], y[500:], X_target)
    >>> round(float(np.mean((found.low <= hidden) & (hidden <= found.high))), 1)
    0.9
    """
    _check_regressor(model)
    source, target = aligned([Table.read(X, "X"), Table.read(X_target, "X_target")])
    response = read_response(y, len(source), numeric=True)
    feed = RawFeed.of(source, target, model)
    predictions = _predictions(model, feed(X), source), _predictions(model, feed(X_target), target)
    options = {"method": method, "n_components": n_components, "columns": columns, "exclude": exclude}
    return intervals_around(
        predictions, source, response, target, alpha, **options, random_state=random_state, n_jobs=n_jobs
    )


def intervals_around(
    predictions: tuple[Array, Array], source: Table, y: Array, target: Table, alpha: float, **options: Any
) -> PredictionIntervals:
    """`prediction_intervals`, from the predictions for both tables. `options` go to `importance_weights`."""
    alpha, rng = check_number("alpha", alpha, 0, 1, "()"), generator(options["random_state"])
    if len(y) < (needed := ceil(1 / alpha - TINY)):
        raise InputError(
            f"alpha={alpha:g} needs at least {needed:,} labelled rows, and there are {len(y):,}. "
            "Label more, or allow more misses."
        )
    with threads(options["n_jobs"]):
        importance = importance_weights(source, target, **options)
        features = importance._encoding.encode(source), importance._encoding.encode(target)
        # The source's weights are tilted to its own chance gaps too, which would only be noise at other rows.
        weights = importance.weights, ratio_at(cast(RatioEstimator, importance.estimator), features[1])
        low, high = conformal_bounds(features, predictions, weights, y, alpha, rng)
        is_exact = np.mean(np.isclose(predictions[0], y, rtol=TINY, atol=0)) >= _EXACT_SHARE
        if is_seen := bool(is_exact) or seems_seen(features, predictions, y, lambda: weights[0], rng):
            warn(_IF_SEEN)
    found = PredictionIntervals(
        low=low,
        high=high,
        predictions=predictions[1],
        alpha=alpha,
        n_infinite=int(np.isinf(low).sum()),
        verdict=importance.verdict,
        columns=importance.columns,
        left_out=importance.left_out,
        _importance=importance,
        _is_seen=is_seen,
    )
    if found._lacks_rows:
        warn(
            f"{found.n_infinite:,} of {len(low):,} intervals are infinite, as too few labelled rows are like theirs "
            f"for alpha={alpha:g}. Label more, or allow more misses."
        )
    return found


def _check_regressor(model: Any) -> None:
    if not hasattr(model, "predict") or isinstance(model, type):
        raise InputError(f"model must be a fitted regressor, with a predict method, not {model!r}.")
    if hasattr(model, "classes_") or hasattr(model, "predict_proba"):
        raise InputError(
            f"model must be a regressor, and this {type(model).__name__} is a classifier. "
            "For classes, see class_shares and target_score."
        )
    if isinstance(model, BaseEstimator):
        check_is_fitted(model, msg="model must be fitted, on other rows than X, and this %(name)s is not.")


def _predictions(model: Any, inputs: Any, table: Table) -> Array:
    found = as_numbers("The model's predictions", model.predict(inputs))
    if found.size != len(table):
        raise InputError(f"model must predict one number a row, but gave shape {found.shape} for {table.role}.")
    if not (is_finite := np.isfinite(found.ravel())).all():
        raise InputError(
            f"model predicts a missing or infinite value for row {is_finite.argmin() + 1:,} of {table.role}."
        )
    return found.ravel()
