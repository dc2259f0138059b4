"""The best model for the target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import clone

from ratiokit._core import Array, InputError, Seed, Verdict, in_threads, threads, verdict_of
from ratiokit._core.weighted_fit import weight_argument
from ratiokit._display import Axes, Chart, Result, Section, View, diagnosed, number, plots, result
from ratiokit._display.progress import stages
from ratiokit._ratios.methods import Components, Method
from ratiokit._shift.weights import ImportanceWeights, WeightOptions
from ratiokit._tables import Names, TableLike
from .adapters import Adapter
from .evaluation import check_meaning
from .models import ModelData, attempted, grid_points, note_failures
from .robust_score import Outputs, RobustScore
from .score import ASSUMPTION, positive_fact, shift_view
from .scoring import Metric, Scoring

_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)  # each costs a cross-validation
_RIVALS = 20  # the best fits, among which chance may have chosen. Each costs a jackknife
_LEAST_GAIN, _LEAST_FRAGILE_GAIN = 1.0, 2.0  # standard errors


@result
class Adaptation(Result):
    """The result of `adapt`. Higher scores are better.

    Attributes
    ----------
    weight_power : float
        The exponent on the weights of the chosen fit; 0 is no weighting.
    reason : str
        Why weights were used, or were not.
    best_params : dict
        The chosen point of `param_grid`.
    target_score, unweighted_target_score : float
        The estimated scores on the target of the chosen model, and of the best one without weights. The best
        of several estimates is too high, so each is lowered by what its choice gained from noise.
    candidates : DataFrame
        Each fit's ``params``, ``weight_power``, ``target_score`` and plain IWCV ``weighted_score``.
    scoring : str
    positive
        Of two classes, the one that counts as the event. Otherwise None.
    verdict : str
        That of `importance_weights` on the two tables.
    estimator
        The chosen model, fitted on all of the source.
    diagnostics : list of Diagnostic
    """

    weight_power: float
    reason: str
    best_params: dict[str, Any]
    target_score: float
    unweighted_target_score: float
    candidates: pd.DataFrame
    scoring: str
    positive: Any
    verdict: Verdict
    estimator: Any
    _adapter: Adapter
    _importance: ImportanceWeights

    def predict(self, X: TableLike) -> Array:
        """The chosen model's predictions for a raw table."""
        return self.estimator.predict(self._adapter(X))

    def predict_proba(self, X: TableLike) -> Array:
        """Its class probabilities, in the order of `estimator.classes_`, if it has any."""
        return self.estimator.predict_proba(self._adapter(X))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the estimated target score against the weights' exponent, at the chosen parameters."""
        ax = plots.axes(ax)
        own = self.candidates[[repr(point) == repr(self.best_params) for point in self.candidates.params]]
        ax.plot(own.weight_power, own.target_score, "o-", color=plots.BLUE, label="doubly robust estimate")
        ax.plot(own.weight_power, own.weighted_score, "o:", color=plots.GREY, label="plain weighted cross-validation")
        ax.plot(self.weight_power, self.target_score, "o", color=plots.RED, ms=13, mfc="none", label="chosen")
        ax.set(xlabel="weight power (0 is no weighting)", ylabel=plots.literal(self.scoring), xlim=(-0.05, 1.05))
        plots.legend_above(ax)
        return ax

    def _view(self) -> View:
        score = f"{self.scoring} of {number(self.target_score)}"
        facts = {
            "On the target": score
            + f", against {number(self.unweighted_target_score)} without weights" * (self.weight_power > 0)
        }
        if self.best_params:
            facts["Parameters"] = _spell(self.best_params)
        table = self.candidates.assign(params=self.candidates.params.map(_spell))
        table = table.sort_values("target_score", ascending=False).drop(columns=[] if self.best_params else "params")
        section = Section("The candidates", ASSUMPTION, table, [Chart(self.plot)], detail=True)
        headline = f"weights to the power {self.weight_power:g}" if self.weight_power else "no weighting"
        return shift_view(
            View(
                "Adapted model", headline, self.reason, facts=facts | positive_fact(self.positive), sections=[section]
            ),
            self._importance,
            self.diagnostics,
        )


@dataclass(frozen=True)
class _Fit:
    params: dict[str, Any]
    power: float
    model: Any
    outputs: Outputs
    score: float


@diagnosed
def adapt(
    model: Any,
    X: TableLike,
    y: Any,
    X_target: TableLike,
    *,
    param_grid: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]] | None = None,
    scoring: Scoring = None,
    positive: Any = None,
    cv: Any = 5,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Adaptation:
    """Fit the model that will do best on a population of which only the inputs are known.

    Each point of `param_grid` is fitted with the importance weights raised to the powers 0, ¼, ½, ¾ and 1,
    and scored as by `target_score`. Weights often do harm, so they are used only if they gain a standard
    error over the best unweighted fit. With fragile weights, each power past ¼ must gain two more. Design
    weights enter every fit in full.

    Parameters
    ----------
    model : scikit-learn regressor, classifier or pipeline
        Its `fit` must take `sample_weight`. It is given the tables as in `target_score`.
    param_grid : dict or list of dicts, optional
        As for `GridSearchCV`. A point at which the model fails is passed over, with a warning.
    X, y, X_target, scoring, positive, cv, method, n_components, columns, exclude, random_state, n_jobs, progress
        As for `target_score`, except that `cv` cannot be "prefit".

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from ratiokit import adapt, datasets
    >>> X_target, X, _ = datasets.make_gaussian_shift(500, 500, mean=1.0, spread=0.5)
    >>> found = adapt(LinearRegression(), X, X[:, 0] ** 2, X_target)
    >>> found.weight_power, found.target_score > found.unweighted_target_score
    (1.0, True)
    """
    metric, grid = Metric.of(scoring, model), grid_points(param_grid or {})
    for params in grid:
        weight_argument(clone(model).set_params(**params))
    options = WeightOptions(method, n_components, random_state, columns, exclude)
    with threads(n_jobs), stages(progress):
        data = ModelData.of(model, metric, X, y, X_target, positive, options)
        splits, importance = data.splits(cv, model), cast(ImportanceWeights, data.inputs.importance)
        classes, design = np.arange(2) if data.is_coded else data.classes, data.inputs.source.row_weights
        robust = RobustScore.by_inputs(metric, data.scored, classes, data.inputs_under(splits), importance)

        def attempt(setting: tuple[dict[str, Any], float]) -> _Fit:
            params, power = setting
            candidate = clone(model).set_params(**clone(params, safe=False))
            fitted, outputs = data.cross_validated(
                candidate, design * (importance._row_weights / design) ** power, splits
            )
            return _Fit(params, power, fitted, outputs, robust.estimate(outputs))

        powers = _POWERS[:1] if importance.verdict == "no shift" else _POWERS
        settings = [(params, power) for params in grid for power in powers]
        results = list(in_threads(partial(attempted, attempt), settings))
        note_failures(results, [params for params, _ in settings])
        fits = [each for each in results if not isinstance(each, Exception)]
        if any(np.isnan(fit.score) for fit in fits):
            raise InputError(f"The score {metric.name} is undefined on these rows. Choose another scoring.")
        ranked = sorted(fits, key=lambda fit: -fit.score)
        plains = [fit for fit in ranked if fit.power == 0]
        chosen, reason = _choose(fits, plains[0], robust, importance.verdict)
        score = plain_score = robust.chosen_estimate(plains[0].outputs, [fit.outputs for fit in plains[:_RIVALS]])
        if chosen.power:
            score = robust.chosen_estimate(chosen.outputs, [fit.outputs for fit in ranked[:_RIVALS]])
        diagnostics = importance.diagnostics + check_meaning(metric, data.scored, chosen.outputs)
        candidates = pd.DataFrame(
            [(fit.params, fit.power, fit.score, robust.weighted_score(fit.outputs)) for fit in fits],
            columns=["params", "weight_power", "target_score", "weighted_score"],
        )
    return Adaptation(
        weight_power=chosen.power,
        reason=reason,
        best_params=chosen.params,
        target_score=score,
        unweighted_target_score=plain_score,
        candidates=candidates,
        scoring=metric.name,
        positive=data.positive,
        verdict=verdict_of(diagnostics, "", importance.verdict)[0],
        diagnostics=diagnostics,
        estimator=chosen.model,
        _adapter=data.adapter,
        _importance=importance,
    )


def _choose(fits: list[_Fit], plain: _Fit, robust: RobustScore, verdict: Verdict) -> tuple[_Fit, str]:
    if verdict == "no shift":
        return plain, "The inputs show no shift, so there is nothing for weights to correct."
    best = max(fits, key=lambda fit: fit.score)
    if best.power == 0:
        return plain, "No weighted fit is expected to do better on the target than the plain one."
    if verdict != "usable":
        # The estimates lean on the same few rows as the fits do, so each stronger power must prove itself.
        best, *stronger = (fit for fit in fits if fit.params is best.params and 0 < fit.power <= best.power)
        for fit in stronger:
            if robust.standard_gain(fit.outputs, best.outputs) >= _LEAST_FRAGILE_GAIN:
                best = fit
    gain = robust.standard_gain(best.outputs, plain.outputs)
    if not gain >= _LEAST_GAIN:
        return plain, "The best weighted fit gains less than a standard error, which may be noise."
    return best, f"Weighting is expected to improve the score on the target, by {gain:.1f} standard errors."


def _spell(params: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in params.items())
