"""Intervals around a regressor's predictions for a target."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache
from math import ceil
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing as take
from sklearn.utils.validation import check_is_fitted

from ratiokit._core import (
    TINY,
    Array,
    Diagnostic,
    InputError,
    Seed,
    Verdict,
    check_number,
    generator,
    note,
    threads,
    verdict_of,
)
from ratiokit._core.bases import Basis
from ratiokit._core.checks import as_numbers
from ratiokit._core.folds import N_FOLDS, assign_folds
from ratiokit._core.held_out import cross_fit, splits_of
from ratiokit._display import Axes, Chart, Result, Section, View, counted, diagnosed, number, plots, result
from ratiokit._display.progress import stages
from ratiokit._inference.leakage import REFITTED, refitted, seems_seen, seen_rows
from ratiokit._ratios.base.protocol import RatioEstimator, ratio_at
from ratiokit._ratios.methods import Components, Method
from ratiokit._shift.scores import ASSUMPTION, RawAdapter, shift_view
from ratiokit._shift.weights import ImportanceWeights, WeightOptions, fit_weights
from ratiokit._tables import MIN_ROWS, Names, Outcome, Table, TableLike, aligned
from ratiokit._tables.levels import labelled_rows
from ratiokit._tables.repeats import with_repeats
from ratiokit._tables.sampling import observed, read_listed
from .conformal import conformal_bounds

_PLOTTED_ROWS = 150  # more bars merge
_EXACT_SHARE = 0.99  # of the rows. A model that gets so many exactly right has most likely seen them


@result
class PredictionIntervals(Result):
    """The result of `prediction_intervals`.

    Attributes
    ----------
    low, high : array
        The ends of each target row's interval. They are values that the response can take, so an amount's are not
        negative. Outside the source's support they are its bounds, or −inf and inf, which are None in JSON.
    predictions : array
        The model's own, each of which lies in its interval, unless it is impossible.
    alpha : float
        The share of the target's responses that the intervals may miss.
    n_infinite : int
        The number of rows outside the source's support.
    verdict : str
        That of `importance_weights` on the two tables. It is also fragile if the model seems to have seen the source,
        and cannot be fitted afresh.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    diagnostics : list of Diagnostic
    """

    low: Array
    high: Array
    predictions: Array
    alpha: float
    n_infinite: int
    verdict: Verdict
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    _importance: ImportanceWeights | None

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the intervals of up to 150 target rows, in the order of their predictions."""
        ax, count = plots.axes(ax), min(len(self.low), _PLOTTED_ROWS)
        at = np.argsort(self.predictions, kind="stable")[np.linspace(0, len(self.low) - 1, count).astype(int)]
        places, is_finite = np.linspace(0, 100, count), np.isfinite((self.high - self.low)[at])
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

    def _view(self) -> View:
        lengths = (self.high - self.low)[np.isfinite(self.high - self.low)]
        headline, facts = f"{self._level} intervals for {counted(len(self.low), 'row')}", {}
        if len(lengths):
            short, median, long = map(number, np.quantile(lengths, [0.1, 0.5, 0.9]))
            facts["Length"] = f"median {median}; eight in ten of the finite ones are from {short} to {long}"
        if self.n_infinite:
            extent = "infinite" if len(lengths) < len(self.low) else "as wide as the response's range"
            headline += f", of which {self.n_infinite:,} {'is' if self.n_infinite == 1 else 'are'} {extent}"
        facts["No support"] = f"{counted(self.n_infinite, 'row')} beyond the source"
        text = f"They hold {self._level} of the target's responses on average, and not for each kind of row."
        chart = Section("The intervals", charts=[Chart(self.plot)])
        own = View("Prediction intervals", headline, f"{text} {ASSUMPTION}", facts=facts, sections=[chart])
        if self._importance is None:
            return replace(own, explanation=" ".join([text, *(diagnostic.message for diagnostic in self.diagnostics)]))
        return shift_view(own, self._importance, self.diagnostics)


@diagnosed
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
    progress: bool = False,
) -> PredictionIntervals:
    """Put intervals around a regressor's predictions that hold 1 − `alpha` of a target's responses.

    This is conformal prediction with importance weights, so it assumes covariate shift. An interval is wider
    where the model errs more, and lopsided where it errs to one side. Outside the source's support it is infinite.

    Parameters
    ----------
    model : fitted regressor or pipeline
        Anything with `predict`. It is given the tables as they are.
    X, y : table or Sample, and one number for each of its rows
        Labelled rows: the ratio's denominator. If the model has seen them, it is cross-fitted afresh. At least 1 /
        `alpha` are needed, and 100 to learn where the model errs.
    X_target : table or Sample
        The rows to predict: the ratio's numerator. Under 10 rows show no shift, and get unweighted intervals.
    alpha : float in (0, 1)
        The share of responses that may be missed.
    method, n_components, columns, exclude, random_state, n_jobs, progress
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
    source, target = aligned([read_listed(X, "X"), read_listed(X_target, "X_target")])
    adapter = RawAdapter.of(source, target, model)
    predictions = _predictions(model, adapter(X), source), _predictions(model, adapter(X_target), target)
    options = WeightOptions(method, n_components, random_state, columns, exclude)

    def retrained(table: Table, values: Array, rng: np.random.Generator) -> tuple[Array, Array] | None:
        rows, inputs = np.arange(len(table)), adapter(X)
        splits = splits_of(assign_folds(len(rows), N_FOLDS, rng, groups=table.design.groups))
        listed = table.listed_positions

        def fit(train: Array, _: Array) -> Basis:
            fitted = clone(model).fit(take(inputs, listed[train]), values[train])
            return lambda at: np.ravel(fitted.predict(take(inputs, listed[at])))

        return refitted(lambda: (fit(rows, rows)(rows), cross_fit(rows, splits, fit).held_out(rows)), model)

    return intervals_around(predictions, source, y, target, alpha, options, n_jobs, progress, retrained)


@diagnosed
def intervals_around(
    predictions: tuple[Array, Array],
    X: TableLike,
    y: Any,
    X_target: TableLike,
    alpha: float,
    options: WeightOptions,
    n_jobs: int | None,
    progress: bool,
    retrained: Callable[[Table, Array, np.random.Generator], tuple[Array, Array] | None] | None = None,
) -> PredictionIntervals:
    """`prediction_intervals`, from the predictions for both tables' listed rows.

    `retrained` gives a clone's predictions for the observed rows, as fitted to them and as cross-fitted.
    """
    alpha, rng = check_number("alpha", alpha, 0, 1, "()"), generator(options.random_state)
    listed, wanted = with_repeats(aligned([read_listed(X, "X"), read_listed(X_target, "X_target")]), y, options.columns)
    source, target = observed(listed), observed(wanted, 1) if len(wanted) >= MIN_ROWS else wanted
    y = Outcome.given(y, source, as_classes=False).values
    predictions = (source.design.from_listed(predictions[0]), predictions[1])
    if len(y) < (needed := ceil(1 / alpha - TINY)):
        raise InputError(
            f"alpha={alpha:g} needs at least {needed:,} labelled rows, and there are {len(y):,}. "
            "Label more, or allow more misses."
        )
    if not len(target):
        raise InputError("X_target has no rows.")
    with threads(n_jobs), stages(progress):
        if len(target) >= MIN_ROWS:
            importance = fit_weights(source, target, options)
            encoding, diagnostics = importance._targets.encoding, list(importance.diagnostics)
            # The source's weights are tilted to its own sampling noise too, which would only be noise at other rows.
            ratio = ratio_at(cast(RatioEstimator, importance.estimator), importance._encoding.encode(wanted))
            weights = importance._row_weights, ratio
        else:
            importance = None
            diagnostics = []
            weights = (source.row_weights / source.row_weights.mean(), np.ones(len(wanted)))
            encoding = options.encoding(source, target).check_width()
            note(
                "few_rows",
                f"A target of under {MIN_ROWS} rows shows no shift, so the intervals are those of rows like "
                "the source's.",
            )

        fits = cache(lambda: retrained(source, y, rng) if retrained else None)
        is_exact = np.mean(np.isclose(predictions[0], y, rtol=TINY, atol=0)) >= _EXACT_SHARE
        if is_exact or seems_seen(
            labelled_rows(encoding, source, y, wanted, as_classes=False), predictions, y, lambda: weights[0], rng, fits
        ):
            diagnostics.append(REFITTED if (own := fits()) else seen_rows("the intervals are too short"))
            predictions = (own[1], predictions[1]) if own else predictions
        rows, new_rows = labelled_rows(encoding, source, y - predictions[0], wanted, as_classes=False)
        low, high, is_open = conformal_bounds(rows, new_rows.rows, predictions, weights, y, alpha, rng)
    if (n_infinite := int(is_open.sum())) > alpha * len(low) and not (importance and importance.diagnostics):
        message = (
            f"{n_infinite:,} of {len(low):,} intervals are infinite, as too few labelled rows are like theirs "
            f"for alpha={alpha:g}. Label more, or allow more misses."
        )
        diagnostics.append(Diagnostic("infinite_intervals", "note", None, message))
    return PredictionIntervals(
        low=low,
        high=high,
        predictions=predictions[1],
        alpha=alpha,
        n_infinite=n_infinite,
        verdict=verdict_of(diagnostics, "", importance.verdict if importance else "usable")[0],
        columns=encoding.kinds,
        left_out=encoding.left_out,
        diagnostics=diagnostics,
        _importance=importance,
    )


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
