"""How well a model will do on the target."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ratiokit._core import Diagnostic, Seed, Verdict, threads, verdict_of
from ratiokit._core.diagnostics import issue
from ratiokit._core.folds import N_FOLDS
from ratiokit._display import (
    Axes,
    Chart,
    Result,
    Section,
    View,
    diagnosed,
    number,
    plots,
    result,
    tone_of,
    with_interval,
)
from ratiokit._display.progress import stages
from ratiokit._inference.leakage import REFITTED, SEEN_ROWS, refitted
from ratiokit._ratios.methods import Components, Method
from ratiokit._shift.shares import ClassShares
from ratiokit._shift.weights import ImportanceWeights, WeightOptions
from ratiokit._tables import Names, TableLike
from .evaluation import Evaluator
from .inputs import Shift
from .models import ModelData
from .scoring import Metric, Recorded, Scoring

ASSUMPTION = "This assumes that the response depends on the inputs in the same way in both populations."
# The diagnostics that a summary spells out.
_OF_THE_MODEL = SEEN_ROWS, REFITTED.code, "undefined_score", "label_shift", "infinite_intervals"
_LABEL_ASSUMPTION = "This assumes that only the shares of the classes have changed, and each class has not."


@result
class TargetScore(Result):
    """The result of `target_score`. Higher scores are better.

    Attributes
    ----------
    estimate : float
        The doubly robust estimate of the score on the target.
    interval : (float, float)
        Its 95% interval. It cannot cover if the shift is of another kind than was assumed.
    standard_error : float
    weighted_score : float
        The plain importance-weighted score (IWCV).
    source_score : float
        The source's own held-out score.
    scoring : str
        The scorer's name.
    positive
        Of two classes, the one that counts as the event. Otherwise None.
    verdict : str
        That of `importance_weights` on the two tables, or under label shift that of `class_shares`. It is also
        fragile if logged predictions seem to be of rows that the model has seen, or if the score means nothing here.
    reason : str
        The verdict's reason, and what the estimate assumes.
    shift : {"covariate", "label"}
        The kind of shift that was assumed.
    diagnostics : list of Diagnostic
    """

    estimate: float
    interval: tuple[float, float]
    standard_error: float
    weighted_score: float
    source_score: float
    scoring: str
    positive: Any
    verdict: Verdict
    reason: str
    shift: Shift
    _weighting: ImportanceWeights | ClassShares

    @classmethod
    def _of(cls, evaluator: Evaluator, positive: Any) -> "TargetScore":
        robust, score, diagnostics = evaluator.as_assumed()
        verdict, reason = verdict_of(diagnostics, robust.weighting.reason, robust.weighting.verdict)
        is_label = isinstance(robust.weighting, ClassShares)
        return cls(
            *score,
            weighted_score=robust.weighted_score(evaluator.outputs),
            source_score=robust.source_score(evaluator.outputs),
            scoring=evaluator.metric.name,
            positive=positive,
            verdict=verdict,
            reason=f"{reason} {_LABEL_ASSUMPTION if is_label else ASSUMPTION}",
            shift="label" if is_label else "covariate",
            diagnostics=diagnostics,
            _weighting=robust.weighting,
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the estimate and its interval, beside the weighted and unweighted scores."""
        ax = plots.axes(ax, (7.5, 1.9))
        rows = plots.label_rows(ax, ["on the source", "on the weighted source", "on the target, with 95% interval"])
        ax.hlines(rows[-1], *self.interval, color=plots.BLUE)
        scores = [self.source_score, self.weighted_score, self.estimate]
        ax.scatter(scores, rows, color=[plots.ORANGE, plots.GREY, plots.BLUE], zorder=3)
        ax.set_xlabel(f"{plots.literal(self.scoring)} (higher is better)")
        return ax

    def _view(self) -> View:
        facts = {
            "On the target": with_interval(self.estimate, self.interval),
            "On the source": f"{number(self.source_score)}, or {number(self.weighted_score)} with weights",
        }
        headline = f"{self.scoring} of {number(self.estimate)}"
        chart = Section("The score", charts=[Chart(self.plot, (7.5, 1.9))])
        assumption = _LABEL_ASSUMPTION if self.shift == "label" else ASSUMPTION
        own = View("Target score", headline, assumption, facts=facts | positive_fact(self.positive), sections=[chart])
        return shift_view(own, self._weighting, self.diagnostics)


def positive_fact(positive: Any) -> dict[str, str]:
    return {} if positive is None else {"Positive class": str(positive)}


def shift_view(own: View, weighting: ImportanceWeights | ClassShares, diagnostics: Sequence[Diagnostic]) -> View:
    """A task's own view and what it has found, followed by what the weights behind it say of the two tables."""
    weights = weighting._view()
    facts = {**own.facts, "Weights": f"{weighting.verdict}. {weighting.reason}"}
    facts |= {name: text for name, text in weights.facts.items() if name not in ("Weights", "Verdict")}
    table = replace(weights.sections[0], detail=isinstance(weighting, ImportanceWeights))
    messages = [diagnostic.message for diagnostic in diagnostics if diagnostic.code in _OF_THE_MODEL]
    tone = "caution" if messages and tone_of(diagnostics) == "good" else tone_of(diagnostics)
    return replace(
        own, explanation=" ".join([own.explanation, *messages]), tone=tone, facts=facts, sections=[*own.sections, table]
    )


@diagnosed
def target_score(
    model: Any,
    X: TableLike,
    y: Any,
    X_target: TableLike,
    *,
    scoring: Scoring = None,
    positive: Any = None,
    cv: Any = 5,
    shift: Shift = "covariate",
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> TargetScore:
    """Estimate a model's score on a population of which only the inputs are known.

    Importance-weighted cross-validation is corrected by a flexible surrogate of the response, which makes
    it steadier, and right if either the weights or the surrogate are.

    Parameters
    ----------
    model : scikit-learn regressor, classifier or pipeline
        It is fitted without weights, so it need not take any. A pipeline, or any model under
        `cv="prefit"`, is given the tables as they are. One that takes categories itself, as
        boosted trees do, gets the used columns as a pandas table. Any other gets them as `TableEncoder`
        encodes them.
    X, y : table or Sample, and one response for each of its rows
        The labelled source: the ratio's denominator.
    X_target : table or Sample
        The target's inputs: the ratio's numerator.
    scoring : str or scorer, optional
        Any that takes `sample_weight`. By default accuracy for a classifier, and R² otherwise.
    positive : optional
        The one of two classes that a named scorer, such as recall, is about. By default as for `treatment_effect`.
    cv : int, splitter, list of splits or "prefit"
        Folds, which keep any groups whole. A row is scored where it is first held out, if it ever is.
        With "prefit", `model` is already fitted. If it seems to have seen `X`, it is cross-fitted afresh.
    shift : {"covariate", "label"}
        What has changed: the inputs, and not the response given them; or the shares of the classes, and not
        each class. Under the first, if the second fits too and gives a clearly different score, the interval spans
        both.
    method, n_components, columns, exclude, random_state, n_jobs, progress
        As for `importance_weights`. A model that is given raw tables gets excluded columns too.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from ratiokit import datasets, target_score
    >>> X_target, X, _ = datasets.make_gaussian_shift(1000, 1000, mean=0.0, spread=0.5)
    >>> found = target_score(LinearRegression(), X, X[:, 0] ** 2, X_target, scoring="neg_mean_squared_error")
    >>> round(found.source_score), round(found.estimate)
    (-2, -1)
    """
    metric, prefit = Metric.of(scoring, model), isinstance(cv, str) and cv == "prefit"
    if prefit:
        check_is_fitted(model, msg="cv='prefit' needs a fitted model, and this %(name)s is not.")
    options = WeightOptions(method, n_components, random_state, columns, exclude)
    with threads(n_jobs), stages(progress):
        data = ModelData.of(model, metric, X, y, X_target, positive, options, shift=shift, prefit=prefit)
        names = data.outcome.names if data.is_coded else None
        evaluator = partial(Evaluator, metric, data.scored, names=names)
        splits = data.splits(N_FOLDS if prefit else cv, model)
        if not prefit:
            outputs = data.cross_validated(model, np.ones(len(data.y)), splits)[1]
            return TargetScore._of(evaluator(data.inputs_under(splits), outputs, False), data.positive)

        @cache
        def retrained() -> tuple[Recorded, Recorded] | None:
            if (found := refitted(partial(data.cross_validated, model, np.ones(len(data.y)), splits), model)) is None:
                return None
            return data.outputs(found[0], Recorded.of(found[0], data.X, data.classes)).source, found[1].source

        outputs = data.outputs(model, Recorded.of(model, data.X, data.classes))
        score = TargetScore._of(evaluator(data.inputs, outputs, True, retrained=retrained), data.positive)
        if all(diagnostic.code != SEEN_ROWS for diagnostic in score.diagnostics) or not (fits := retrained()):
            return score
        issue([REFITTED])
        return TargetScore._of(evaluator(data.inputs, replace(outputs, source=fits[1]), False), data.positive)
