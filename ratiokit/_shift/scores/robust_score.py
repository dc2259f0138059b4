"""A model's score on the target, estimated without the target's responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ratiokit._core import TINIEST, TINY, Array
from ratiokit._core.folds import assign_folds
from ratiokit._core.samples import effective_size
from ratiokit._inference import Estimate, Figures
from ratiokit._inference.estimate import JACKKNIFE_FOLDS
from ratiokit._shift.shares import ClassShares
from ratiokit._shift.weights import ImportanceWeights
from .inputs import Inputs
from .scoring import Metric, Recorded
from .surrogate import Labels, PseudoLabels

_DRAWS = 1000  # give an optimism to a thirtieth of a standard error
_STEP = 0.02  # toward a class, over which a score's slope in its share is taken


@dataclass(frozen=True)
class Outputs:
    """A model's outputs on source rows that it did not see, and on the target rows that are evaluated."""

    source: Recorded
    target: Recorded


class RobustScore:
    """The doubly robust score: a surrogate's score on the target, corrected by the weighted source.

    A surrogate of y given x labels the target's rows, which gives a score T. On the weighted source, the
    surrogate's labels give S̃ and the true ones S, which is plain importance-weighted cross-validation. The
    estimate is T + (S − S̃): right if either the weights or the surrogate are, and less noisy than S. Where
    the scorer has a perfect value, that sum is taken on the log of the distance from it, so that the
    estimate and its interval stay possible scores.
    """

    def __init__(
        self,
        metric: Metric,
        y: Array,
        inputs: Inputs,
        weighting: ImportanceWeights | ClassShares,
        pseudo_labels: PseudoLabels | None,
    ) -> None:
        """Without `pseudo_labels` the estimate is S."""
        self._metric, self._inputs, self.weighting, self.pseudo_labels = metric, inputs, weighting, pseudo_labels
        self._truth = Labels(np.arange(len(y)), y, np.ones(len(y)) * inputs.is_tested)
        self._weights = weighting._row_weights * inputs.is_tested
        # A model without a mistake is credited with half of one, or the log would have no bound.
        self._least_distance = 0.5 / len(y) if metric.is_share else TINIEST
        is_target = np.arange(len(y) + len(inputs.target)) >= len(y)
        self._folds = assign_folds(len(is_target), JACKKNIFE_FOLDS, inputs.generator(), is_target, inputs.design.groups)

    @classmethod
    def by_inputs(
        cls,
        metric: Metric,
        y: Array,
        classes: Array | None,
        inputs: Inputs,
        found: ImportanceWeights,
        *,
        plain: bool = False,
    ) -> Self:
        """Under covariate shift. There is no surrogate if it is to be `plain`, or the tables do not differ."""
        if plain or found.verdict == "no shift":
            return cls(metric, y, inputs, found, None)
        source, target = inputs.rows_for(y, classes)
        return cls(
            metric, y, inputs, found, PseudoLabels.given_inputs(source, y, target.rows, classes, inputs.generator())
        )

    @classmethod
    def by_classes(cls, metric: Metric, y: Array, inputs: Inputs, found: ClassShares, *, plain: bool = False) -> Self:
        """Under label shift."""
        return cls(
            metric,
            y,
            inputs,
            found,
            None if plain else PseudoLabels.given_shares(found, *np.unique(y, return_inverse=True)),
        )

    def source_score(self, outputs: Outputs) -> float:
        return self.weighted_score(outputs, self._inputs.source.row_weights)

    def weighted_score(self, outputs: Outputs, weights: Array | None = None) -> float:
        return self._score(outputs.source, self._truth.times(self._weights if weights is None else weights))

    def score_at_shares(self, outputs: Outputs, shares: Array) -> float:
        """The source's, were its classes to have these shares."""
        codes, design = np.unique(self._truth.y, return_inverse=True)[1], self._inputs.source.row_weights
        return self.weighted_score(outputs, design * (shares / np.bincount(codes, design))[codes])

    def estimate(self, outputs: Outputs) -> float:
        return self._from_scale(self._combined(outputs, np.ones(len(self._folds[0]))))

    def score(self, outputs: Outputs) -> Figures:
        found, weighted = self._on_scale(outputs), self.weighted_score(outputs)
        if self.pseudo_labels is not None:  # half the distance to the weighted score, for the bias that neither can see
            found = found.allowing(estimator_disagreement=(self._to_scale(weighted) - found.value) / 2)
        if isinstance(self.weighting, ClassShares):
            found = found.allowing(estimated_shares=self._error_from_shares(outputs, self.weighting._mixture.shares))
        low, high = map(self._from_scale, found.interval())
        if self._metric.is_share:
            # The jackknife sees no spread where there are no mistakes. n such rows allow a rate of 3/n.
            low = max(min(low, 1 - 3 / effective_size(self._weights)), 0.0)
            high = 1.0 if 1 - weighted < self._least_distance else high
        return Figures(self._from_scale(found.value), (low, high), float(found.implied_error(low, high)))

    def standard_gain(self, outputs: Outputs, rival: Outputs) -> float:
        """By how many standard errors one model's estimate beats another's."""
        gain = self._on_scale(outputs) - self._on_scale(rival)
        return gain.value / max(gain.standard_error, TINY)

    def chosen_estimate(self, chosen: Outputs, rivals: Sequence[Outputs]) -> float:
        """The estimate of a model that was chosen among some `rivals`, which include it, less the choice's optimism.

        The estimates' errors e are drawn anew. Then estimate + e and estimate − e are as if from two halves of the
        rows, and one validates the other's choice.
        """
        if len(rivals) == 1:
            return self.estimate(chosen)
        found = [self._on_scale(rival) for rival in rivals]
        values, influence = np.array([each.value for each in found]), np.array([each.influence for each in found])
        errors = (
            self._inputs.generator().normal(size=(_DRAWS, influence.shape[1])) @ (influence - influence.mean(axis=0)).T
        )
        validated = np.take_along_axis(values - errors, (values + errors).argmax(axis=1)[:, None], axis=1).mean()
        return min(self.estimate(chosen), self._from_scale(validated))

    def _on_scale(self, outputs: Outputs) -> Estimate:
        """By the jackknife, which needs nothing of a scorer but its values."""
        return Estimate.jackknife(partial(self._combined, outputs), self._folds, self._inputs.design)

    def _error_from_shares(self, outputs: Outputs, shares: Estimate) -> float:
        """By the delta method, and at most what shares anywhere between the classes would give."""
        moved = (1 - _STEP) * shares.value + _STEP * np.eye(len(shares.value))
        slopes = np.array([self._to_scale(self.score_at_shares(outputs, each)) for each in moved]) / _STEP
        error = Estimate(0, shares.influence @ (slopes - slopes.mean()), shares.design).standard_error
        return float(min(error, np.ptp(slopes) / 2))

    def _combined(self, outputs: Outputs, factors: Array) -> float:
        own, other = np.split(factors, [len(self._weights)])
        weights = self._weights * own
        total = self._to_scale(self.weighted_score(outputs, weights))
        if (labels := self.pseudo_labels) is not None:
            total -= self._to_scale(self._score(outputs.source, labels.source.times(weights)))
            total += self._to_scale(
                self._score(outputs.target, labels.target.times(self._inputs.target.row_weights * other))
            )
        return total

    def _score(self, recorded: Recorded, labels: Labels) -> float:
        return recorded.scored(self._metric, labels.rows, labels.y, labels.weights)

    def _to_scale(self, score: float) -> float:
        perfect = self._metric.perfect
        return score if perfect is None else -float(np.log(max(perfect - score, self._least_distance)))

    def _from_scale(self, value: float) -> float:
        perfect = self._metric.perfect
        score = float(value if perfect is None else perfect - np.exp(min(-value, 700)))
        return max(score, 0.0) if self._metric.is_share else score
