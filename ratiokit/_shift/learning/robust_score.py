"""A model's score on the target, estimated without the target's responses."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtrit

from ratiokit._core import TINIEST, TINY, Array
from ratiokit._core.folds import assign_folds
from ratiokit._core.permutation import UPPER_LEVEL
from ratiokit._core.samples import effective_size
from ratiokit._shift.labels import ClassShares
from ratiokit._shift.weights import ImportanceWeights
from .inputs import Inputs
from .scoring import Metric, Recorded
from .surrogate import Labels, StandIns

_GROUPS = 20  # of the jackknife; each costs three calls of the scorer
_SHARE_DRAWS = 50  # of the classes' shares, which give their part of the error to a tenth


@dataclass(frozen=True)
class Outputs:
    """A model's outputs on source rows that it did not see, and on the target rows that are judged."""

    source: Recorded
    target: Recorded


class RobustScore:
    """The doubly robust score: a surrogate's verdict on the target, corrected by the weighted source.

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
        weights: Array,
        stand_ins: StandIns | None,
        rng: np.random.Generator,
        redrawn: tuple[Array, Array] | None = None,
    ) -> None:
        """Without `stand_ins` the estimate is S. `redrawn` has draws of the classes' weights, and each row's class."""
        self._metric, self._weights, self._redrawn, self.stand_ins = metric, weights, redrawn, stand_ins
        self._truth = Labels(np.arange(len(y)), y, np.ones(len(y)))
        # A model without a mistake is credited with half of one, or the log would have no bound.
        self._least_distance = 0.5 / len(y) if metric.is_share else TINIEST
        sizes = [len(y)] if stand_ins is None else [len(y), stand_ins.target.rows[-1] + 1]
        self._groups = [assign_folds(size, _GROUPS, rng) for size in sizes]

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
        rng, stand_ins = inputs.generator(), None
        if not plain and found.verdict != "no shift":
            stand_ins = StandIns.given_inputs(inputs.features[0], y, inputs.features[1], classes, rng)
        return cls(metric, y, found.weights, stand_ins, rng)

    @classmethod
    def by_classes(cls, metric: Metric, y: Array, inputs: Inputs, found: ClassShares, *, plain: bool = False) -> Self:
        """Under label shift."""
        classes, codes = np.unique(y, return_inverse=True)
        stand_ins, draws = None if plain else StandIns.given_shares(found, classes), found._mixture.draws[:_SHARE_DRAWS]
        return cls(metric, y, found.weights, stand_ins, inputs.generator(), (draws / np.bincount(codes), codes))

    def source_score(self, outputs: Outputs) -> float:
        return self._score(outputs.source, self._truth)

    def weighted_score(self, outputs: Outputs, weights: Array | None = None) -> float:
        return self._score(outputs.source, self._truth.times(self._weights if weights is None else weights))

    def estimate(self, outputs: Outputs) -> float:
        return self._from_scale(self._combined(outputs))

    def interval(self, outputs: Outputs) -> tuple[float, float]:
        middle = self._combined(outputs)
        # Half the distance to the plain weighted score stands for the bias that neither estimate can see.
        doubt = 0.0 if self.stand_ins is None else (self._to_scale(self.weighted_score(outputs)) - middle) / 2
        half = stdtrit(_GROUPS - 1, UPPER_LEVEL) * np.hypot(self._error(self._replicates(outputs)), doubt)
        low, high = self._from_scale(middle - half), self._from_scale(middle + half)
        if self._redrawn is not None:
            # A score is about linear in the shares, so their error is added on its own scale.
            draws, codes = self._redrawn
            spread = ndtri(UPPER_LEVEL) * np.std([self.weighted_score(outputs, each[codes]) for each in draws])
            estimate, perfect = self._from_scale(middle), self._metric.perfect
            low = float(estimate - np.hypot(estimate - low, spread))
            high = float(min(estimate + np.hypot(high - estimate, spread), np.inf if perfect is None else perfect))
        if self._metric.is_share:
            # The jackknife sees no spread where there are no mistakes. n such rows allow a rate of 3/n.
            low = max(min(low, 1 - 3 / effective_size(self._weights)), 0.0)
            high = 1.0 if 1 - self.weighted_score(outputs) < self._least_distance else high
        return low, high

    def standard_gain(self, outputs: Outputs, rival: Outputs) -> float:
        """By how many standard errors one model's estimate beats another's."""
        gain = self._combined(outputs) - self._combined(rival)
        return gain / max(self._error(self._replicates(outputs) - self._replicates(rival)), TINY)

    def _replicates(self, outputs: Outputs) -> Array:
        return np.array([self._combined(outputs, group) for group in range(_GROUPS)])

    @staticmethod
    def _error(replicates: Array) -> float:
        """The delete-a-group jackknife, which needs nothing of a scorer but its values."""
        return float(np.sqrt((_GROUPS - 1) * np.nanvar(replicates)))

    def _combined(self, outputs: Outputs, left_out: int | None = None) -> float:
        weights = self._weights * self._kept(0, left_out)
        total = self._to_scale(self._score(outputs.source, self._truth.times(weights)))
        if self.stand_ins is not None:
            on_source, on_target = self.stand_ins.source, self.stand_ins.target
            total -= self._to_scale(self._score(outputs.source, on_source.times(weights)))
            total += self._to_scale(self._score(outputs.target, on_target.times(self._kept(1, left_out))))
        return total

    def _kept(self, table: int, left_out: int | None) -> Array:
        groups = self._groups[table]
        return np.ones(len(groups[0])) if left_out is None else ~groups[left_out]

    def _score(self, recorded: Recorded, labels: Labels) -> float:
        return recorded.scored(self._metric, labels.rows, labels.y, labels.weights)

    def _to_scale(self, score: float) -> float:
        perfect = self._metric.perfect
        return score if perfect is None else -float(np.log(max(perfect - score, self._least_distance)))

    def _from_scale(self, value: float) -> float:
        perfect = self._metric.perfect
        score = float(value if perfect is None else perfect - np.exp(min(-value, 700)))
        return max(score, 0.0) if self._metric.is_share else score
