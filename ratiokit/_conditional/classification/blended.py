"""The classifier behind `classify`: LSPC, blended with the stack where there are rows enough."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax, xlogy

from ratiokit._core import Array
from ratiokit._core.samples import WeightedRows, distinct_rows
from ratiokit._core.stack import Learned
from .class_rows import Units
from .lspc import LSPC

_STACKED_ROWS = 1000  # on fewer, the stack adds time and little else
_STACKED_CLASSES = 30  # LSPC's cost does not grow with the classes, and that of the stack's members does
_BLENDED_CENTERS = 500  # of LSPC beside the stack, where more add only time
_LEAST_PROBABILITY = 1e-9


@dataclass(frozen=True)
class BlendedClassifier:
    """`held_out` has the probabilities of the classes that have any weight, at LSPC's held-out `units`."""

    lspc: LSPC
    units: Units
    held_out: Array
    learned: Learned | None = None
    share: float = 1.0  # LSPC's, of the log-probabilities

    @classmethod
    def of(cls, lspc: LSPC, sample: WeightedRows, labels: Array, rng: np.random.Generator) -> Self:
        """From LSPC, as it was fitted to the same rows."""
        units, codes = lspc._units, np.searchsorted(lspc.classes_, labels)
        weights = lspc._weights(codes, np.ones(len(sample)) if sample.weights is None else sample.weights)
        sample = replace(sample, weights=weights)[weights > 0]
        codes = np.searchsorted(lspc._present, codes)[weights > 0]
        rows = sample.rows
        if not _is_blended(len(rows), len(units.priors)):
            return cls(lspc, units, lspc._held_out)
        first, same = distinct_rows(np.vstack([rows, units.rows]))
        at = first[same[len(rows) :]]
        learned = Learned.fit(
            rows, codes, rng, n_classes=len(units.priors), weights=sample.weights, groups=sample.groups, first=at
        )
        mixed = partial(_mixed, lspc._held_out, learned.held_out[at])
        share = minimize_scalar(lambda each: -np.sum(units.shares @ xlogy(units.targets, mixed(each))), bounds=(0, 1)).x
        return cls(lspc, units, mixed(share), learned, share)

    def __call__(self, rows: Array) -> Array:
        probabilities, present = self.lspc.predict_proba(rows), self.lspc._present
        if self.learned is not None:
            probabilities[:, present] = _mixed(probabilities[:, present], self.learned(rows), self.share)
        return probabilities


def kernel_options(labels: Array) -> dict[str, int]:
    return {"n_centers": _BLENDED_CENTERS} if _is_blended(len(labels), len(np.unique(labels))) else {}


def _is_blended(n_rows: int, n_classes: int) -> bool:
    return n_rows >= _STACKED_ROWS and n_classes <= _STACKED_CLASSES


def _mixed(own: Array, other: Array, share: float) -> Array:
    return softmax(share * np.log(own + _LEAST_PROBABILITY) + (1 - share) * np.log(other + _LEAST_PROBABILITY), axis=1)
