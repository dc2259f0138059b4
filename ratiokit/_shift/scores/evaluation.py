"""A model's outputs, scored under the kind of shift that is assumed, and checked against the other."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ratiokit._core import TINY, Array, Diagnostic
from ratiokit._display import number
from ratiokit._inference import Figures
from ratiokit._inference.leakage import seems_seen, seen_rows
from ratiokit._shift.shares import MIN_CLASS_ROWS, ClassShares, likeliest_shares
from .inputs import Inputs
from .robust_score import Outputs, RobustScore
from .scoring import Metric, Recorded

_OF_PREDICTED_EVENTS = "f1", "precision", "recall", "jaccard", "matthews_corrcoef"
_UNEXPLAINED = 2.0, 20.0  # times, and nats, by which the inputs' evidence passes a mixture's only if there is none


@dataclass(frozen=True)
class Evaluator:
    """`is_one_model` if the outputs on both tables come from one fit. If `y` holds codes, `names` has their classes.

    Where the outputs on the target are unknown, those on the source stand in their place. Logged ones have an
    `output_name`, and a monitor counts that column among the inputs. `retrained` gives the outputs on the source of a
    fitted model's clone, as fitted to all of it and as cross-fitted.
    """

    metric: Metric
    y: Array
    inputs: Inputs
    outputs: Outputs
    is_one_model: bool
    names: list[str] | None = None
    output_name: Hashable = None
    retrained: Callable[[], tuple[Recorded, Recorded] | None] | None = None

    def as_assumed(self) -> tuple[RobustScore, Figures, list[Diagnostic]]:
        """With the diagnostics of the weights, and of the assumptions."""
        classes, importance = self.outputs.source.classes, self.inputs.importance
        if importance is None:
            robust = self._by_classes(self._shares())
        else:
            robust = RobustScore.by_inputs(self.metric, self.y, classes, self.inputs, importance, plain=self._is_plain)
        score = robust.score(self.outputs)
        diagnostics = [*robust.weighting.diagnostics, *check_meaning(self.metric, self.y, self.outputs)]
        if self._seems_seen(robust.weighting._row_weights):
            diagnostics.append(seen_rows("the score is too good"))
        elif (
            classes is not None
            and importance is not None
            and importance.verdict != "no shift"
            and (rival := self._under_label_shift(robust, score))
        ):
            message = (
                f"A change in the classes' shares alone explains the target as well, and {self.metric.name} "
                f"would then be {_spelled(rival)}, not {_spelled(score)}. The interval spans both. If each "
                "class is as it was, pass "
                "shift=label."
            )
            score, diagnostics = score.spanning(rival), [*diagnostics, Diagnostic("label_shift", "note", None, message)]
        return robust, score, diagnostics

    def _seems_seen(self, weights: Array) -> bool:
        """Of classes, the commonest against the rest shows it as well as all would."""
        records, y = (self.outputs.source, self.outputs.target), self.y
        if self._is_plain or not self.is_one_model or not {"predict", "predict_proba"} & records[0].outputs.keys():
            return False
        classes, inputs = records[0].classes, self.inputs
        at = 0 if classes is None else int(np.argmax([np.sum(y == each) for each in classes]))

        def values(pair: tuple[Recorded, Recorded]) -> tuple[Array, Array]:
            first, second = (
                record.outputs["predict"].ravel() if classes is None else record.probability_of(at) for record in pair
            )
            return first, second

        def retrained() -> tuple[Array, Array] | None:
            return values(pair) if self.retrained and (pair := self.retrained()) else None

        y, outputs = y if classes is None else 1.0 * (y == classes[at]), values(records)
        if self.output_name not in inputs.encoding.kinds:
            return seems_seen(inputs.rows_for(y, None), outputs, y, lambda: weights, inputs.generator(), retrained)
        if not (others := [features for features in inputs.encoding.features if features.name != self.output_name]):
            return False
        inputs = replace(inputs, encoding=inputs.encoding.with_features(others))
        return seems_seen(inputs.rows_for(y, None), outputs, y, inputs.weights_afresh, inputs.generator())

    @property
    def _is_plain(self) -> bool:
        return self.outputs.target is self.outputs.source

    def _by_classes(self, shares: ClassShares) -> RobustScore:
        return RobustScore.by_classes(self.metric, self.y, self.inputs, shares, plain=self._is_plain)

    def _shares(self) -> ClassShares:
        """A deployed model may know more than the columns show, so its outputs help to tell the classes apart."""
        classes, codes = np.unique(self.y, return_inverse=True)
        names: list[Any] = self.names or classes.tolist()
        if self._is_plain or not self.is_one_model:
            return self.inputs.shares(codes, names, None)
        return self.inputs.shares(codes, names, (self.outputs.source.features, self.outputs.target.features))

    def _under_label_shift(self, robust: RobustScore, score: Figures) -> Figures | None:
        """The score, if it is clearly another and the inputs allow that shift, as they always do covariate shift."""
        counts = np.unique(self.y, return_counts=True)[1]
        if len(counts) < 2 or counts.min() < MIN_CLASS_ROWS or not self._may_differ(robust, score):
            return None
        if (shares := self._shares()).verdict == "no mixture":
            return None
        rival = self._by_classes(shares).score(self.outputs)
        return rival if score.excludes(rival.estimate) else None

    def _may_differ(self, robust: RobustScore, score: Figures) -> bool:
        """A first look, with the surrogate's probabilities, which spares most calls two more fits."""
        if robust.pseudo_labels is None:
            return True
        labels, (classes, codes) = robust.pseudo_labels.target, np.unique(self.y, return_inverse=True)
        source, target = self.inputs.rows
        probabilities, prior = labels.weights[np.isin(labels.y, classes)], np.bincount(codes, source.shares)
        ratios = probabilities.reshape(-1, len(classes)) / prior
        shares = likeliest_shares(ratios, prior, target.shares * len(target))
        # Under label shift the inputs' ratio is this mixture's, which gains about its KL divergence for each pair of
        # rows.
        explained = target.shares @ np.log(ratios @ shares + TINY) / (1 / len(source) + 1 / len(target))
        ratio = self.inputs.importance and self.inputs.importance._fit.rule.ratio
        if ratio and ratio.evidence > _UNEXPLAINED[0] * explained + _UNEXPLAINED[1]:
            return False
        return score.excludes(robust.score_at_shares(self.outputs, shares))


def check_meaning(metric: Metric, y: Array, outputs: Outputs) -> list[Diagnostic]:
    """Whether the score has a divisor of 0, so that scikit-learn's figure for it is only a convention."""
    if metric.name == "neg_mean_absolute_percentage_error" and (zeros := np.sum(y == 0)):
        text = (
            f"The response is 0 in {zeros:,} row(s), where a percentage error is infinite. Use neg_mean_absolute_error."
        )
    elif metric.name in _OF_PREDICTED_EVENTS and not all(
        np.any(record.outputs["predict"] != 0) for record in (outputs.source, outputs.target)
    ):
        text = (
            f"The model never predicts the positive class, as when no probability reaches ½, so {metric.name} "
            "says nothing of it. Give labels at your own threshold, or use roc_auc or average_precision."
        )
    else:
        return []
    return [Diagnostic("undefined_score", "warning", None, text)]


def _spelled(score: Figures) -> str:
    return f"{number(score.estimate)} ({' to '.join(map(number, score.interval))})"
