"""An arm's mean against the control's, in a population or in any part of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import logit

from ratiokit._core import TINIEST, Array, InputError
from ratiokit._inference import Estimate, Figures
from ratiokit._inference.segments import Rule, Segment, confirmed_rules
from ratiokit._tables import Outcome
from .arms import CONTROL, Arms
from .outcome_model import OutcomeModel

Scale: TypeAlias = Literal["difference", "ratio", "odds"]
_PROPENSITIES = 0.02, 0.98  # so that a row's term stays finite
_LEAST_ROWS = 5  # of each arm, within a segment
_LOG_RANGE = 700  # keeps a ratio finite
SCALES = {"difference": "{} − {}", "ratio": "{} / {}", "odds": "odds of {} / odds of {}"}


def check_scale(scale: Scale, outcome: Outcome) -> None:
    if scale == "odds" and outcome.classes is None:
        raise InputError(f"scale='odds' needs an outcome of two answers, and {outcome.name!r} holds other numbers.")
    if scale == "ratio" and outcome.values.min() < 0:
        raise InputError(f"scale='ratio' needs means that are positive, and {outcome.name!r} has negative values.")


@dataclass(frozen=True)
class Contrasts:
    """Toward the population that `sides` make up. An arm without one of the `models` is its own population.

    `corrections` has, for each arm that has fixed effects, what those add to its own mean and take from the control's.
    """

    arms: Arms
    sides: list[int]
    weights: Array
    models: Mapping[int, OutcomeModel]
    corrections: Mapping[int, tuple[Estimate, Estimate]]
    scale: Scale = "difference"

    def means(self, arm: int, inside: Array | None = None) -> tuple[Estimate, Estimate]:
        """The control's and the arm's, over the population's rows that are `inside`."""
        without, under = self._mean(CONTROL, inside), self._mean(arm, inside)
        if arm not in self.corrections:
            return without, under
        return without - self.corrections[arm][1], under + self.corrections[arm][0]

    def linked(self, without: Estimate, under: Estimate) -> Estimate:
        """The contrast on the scale on which it is nearest to normal: a ratio's is its logarithm."""
        if self.scale == "difference":
            return under - without
        # A mean of 0 has no logarithm, and is taken for half of a row's least value.
        least = self.arms.y[self.arms.y > 0].min() / (2 * len(self.arms.y))

        def link(mean: Estimate) -> Estimate:
            value = float(np.clip(mean.value, least, 1 - least if self.scale == "odds" else np.inf))
            error = mean.allowing(no_events=value * np.sqrt(2) * (value != mean.value))
            return (
                error.transformed(np.log(value), 1 / value)
                if self.scale == "ratio"
                else error.transformed(logit(value), 1 / (value * (1 - value)))
            )

        return link(under) - link(without)

    def figures(self, linked: Estimate) -> Figures:
        if self.scale == "difference":
            widest = np.ptp(self.arms.outcome.bounds)
            return linked.figures(-widest, widest)
        value, (low, high) = float(np.exp(linked.value)), np.exp(linked.interval(-_LOG_RANGE, _LOG_RANGE)).tolist()
        return Figures(value, (low, high), value * float(linked.standard_error))

    def counts(self, arm: int, inside: Array) -> int:
        """The fewest rows `inside` of the control, the arm and the population."""
        return min(int(inside[self.arms.at(*each)].sum()) for each in ([CONTROL], [arm], self.sides))

    def segments(self, arm: int, propensities: Array, name: str | None = None) -> list[Segment]:
        """The search is on the R-learner's terms (Nie and Wager, 2021), whose quotient in a part is its effect."""
        arms, at = self.arms, self.arms.at(CONTROL, arm)
        if CONTROL not in self.models:
            return []
        propensity = np.clip(
            propensities[at, arm] / np.maximum(propensities[at][:, [CONTROL, arm]].sum(axis=1), TINIEST), *_PROPENSITIES
        )
        without, under = self.means(arm)
        unexpected = (arms.arm[at] == arm) - propensity
        left = arms.y[at] - self.models[CONTROL].held_out[at] - propensity * (under.value - without.value)
        terms = arms.weights[at] * unexpected * left, arms.weights[at] * unexpected**2
        population = arms.at(*self.sides)

        def segment(rule: Rule) -> Segment | None:
            inside = np.concatenate([rule.holds(table) for table in arms.conformed])
            if self.counts(arm, inside) < _LEAST_ROWS:
                return None
            figures = self.figures(self.linked(*self.means(arm, inside)))
            share = np.average(inside[population], weights=arms.weights[population])
            return Segment(str(rule), figures.estimate, figures.interval, float(share), name, _rule=rule)

        return list(
            filter(None, map(segment, confirmed_rules(arms.encoding, list(arms.conformed), at, *terms, arms.design)))
        )

    def _mean(self, arm: int, inside: Array | None) -> Estimate:
        arms = self.arms
        own, population = (at if inside is None else at[inside[at]] for at in (arms.at(arm), arms.at(*self.sides)))
        if arm not in self.models or (len(own) == len(population) and arm in self.sides):
            return arms.mean(arm, inside)
        return self.models[arm].mean(arms, own, self.weights[own], population)
