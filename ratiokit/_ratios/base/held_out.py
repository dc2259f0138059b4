"""Ratios at rows that their fit did not see, and the loss that scores them."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from ratiokit._core import Array, generator
from ratiokit._core.folds import N_FOLDS
from ratiokit._core.held_out import cross_fitted
from ratiokit._core.losses import LogisticLoss
from ratiokit._core.samples import Pool, WeightedRows, design_effects, distinct_rows
from ratiokit._core.stack.blending import blend
from .protocol import RatioEstimator, fit_to, ratio_at

# Nats of held-out gain that a shift must show before it is believed.
MIN_EVIDENCE = 4.0
_FLOOR = 0.02  # a ratio clipped at 0 would otherwise lose without bound on a single numerator row
_LEAST_SLACK = 0.02  # keeps the plain ratio behind a relative one finite


@dataclass(frozen=True)
class HeldOut:
    """Each row's ratio from a fit that did not see the row, and the nats that they gain over 1.

    They have been `flattened`, as the fit's other values should be.
    """

    numerator: Array
    denominator: Array
    evidence: float
    exponent: float = 1.0
    factor: float = 1.0

    @classmethod
    def of(cls, pool: Pool, ratio: Array, evidence: float, exponent: float = 1.0, factor: float = 1.0) -> Self:
        """From the ratio of each unit. Equal rows of one sample get equal values."""
        top, bottom = (tied(pool.rows[units], ratio[units]) for units in pool.units)
        return cls(top, bottom, evidence, exponent, factor)

    def flattened(self, ratio: Array) -> Array:
        return ratio if self.exponent == 1 else self.factor * np.exp(self.exponent * floored_log(ratio))


class Reciprocal(RatioEstimator):
    """A stack that was fitted to all rows of the same two samples, with their roles swapped. It needs no fit."""

    def __init__(self, estimator: RatioEstimator, held_out: HeldOut) -> None:
        self.estimator, self.held_out = estimator, held_out
        self._held_out = HeldOut(1 / held_out.denominator, 1 / held_out.numerator, held_out.evidence)

    def __sklearn_clone__(self) -> Self:
        return self

    def fit_samples(self, numerator: Any, denominator: Any, **weights: Any) -> Self:
        return self

    def predict(self, X: Any) -> Array:
        return 1 / ratio_at(self.estimator, X)


def held_out_ratio(estimator: RatioEstimator, numerator: WeightedRows, denominator: WeightedRows) -> HeldOut:
    """Fit to samples of at most `max_task_rows` rows with positive weights, and hold out each row, or each group."""
    fit_to(estimator, numerator, denominator)
    if isinstance(own := getattr(estimator, "_held_out", None), HeldOut):  # a stack has them from its fit
        return own
    rng = generator(getattr(estimator, "random_state", 0))
    pool = Pool.draw([numerator, denominator], max(len(numerator), len(denominator)), rng)
    ratio = cross_fitted(
        pool, pool.folds(N_FOLDS, rng), lambda part: partial(ratio_at, fit_to(clone(estimator), *part.samples()))
    )
    if pool.groups is None:
        return HeldOut.of(pool, ratio, blend([floored_log(ratio)], LogisticLoss.on(pool)).gain)
    evidence, exponent = between_groups(pool, floored_log(ratio))
    flat = ratio if exponent == 1 else np.exp(exponent * floored_log(ratio))
    factor = 1.0 if exponent == 1 else 1 / float(pool.denominator @ flat)
    return HeldOut.of(pool, factor * flat, evidence, exponent, factor)


def between_groups(pool: Pool, log_ratio: Array) -> tuple[float, float]:
    """The evidence of a held-out log-ratio, discounted by its design effect; and the exponent that suits it best.

    A fit takes rows as independent, and so also learns the groups' own quirks, which an exponent below 1 flattens.
    """
    groups = np.asarray(pool.groups)
    counts = pool.counts / [design_effects(log_ratio[:, None], mass, groups) for mass in pool.mass]
    line = blend([log_ratio], LogisticLoss.between(*counts))
    return line.gain, min(float(line.weights[0]), 1.0)


def tied(rows: Array, values: Array) -> Array:
    """The values, averaged among equal rows."""
    same = distinct_rows(rows)[1]
    return (np.bincount(same, values) / np.bincount(same))[same]


def floored_log(ratio: Array) -> Array:
    return np.log(np.maximum(ratio, _FLOOR))


def plain_log(ratio: Array, mixing: float, floor: float = _FLOOR) -> Array:
    """log p/q from a relative ratio. Only a fit that is clipped at 0 is floored: that would blunt any other."""
    plain = (1 - mixing) * ratio / np.maximum(1 - mixing * ratio, _LEAST_SLACK)
    return np.log(plain if plain.min() > 0 else np.maximum(plain, floor))


def held_out_log_losses(pool: Pool, ratios: Array) -> Array:
    """The logistic loss of each column of ratios, from the odds themselves and in single precision, for speed."""
    loss = LogisticLoss.on(pool)
    odds = np.maximum(ratios, _FLOOR, dtype=np.float32) * np.float32(np.exp(loss.offset))
    return loss.both @ np.log(1 + odds) - loss.numerator @ np.log(odds)


def implied_divergence(
    top: WeightedRows, bottom: WeightedRows, own_mixing: float, kind: str, mixing: float = 0.0
) -> float:
    """The divergence between the two distributions on the pooled rows that their calibrated held-out ratios imply."""
    ratio, counts = np.r_[top.rows, bottom.rows], np.r_[top.shares * len(top), bottom.shares * len(bottom)]
    log_ratio = plain_log(ratio, own_mixing)
    in_p = (np.arange(len(ratio)) < len(top)) * 1.0
    loss = LogisticLoss.between(counts * in_p, counts * (1 - in_p))
    line = blend([log_ratio], loss)
    logit = line.intercept + line.weights[0] * log_ratio + loss.offset
    p, q = (mass / mass.sum() for mass in (counts * expit(logit), counts * expit(-logit)))
    base = mixing * p + (1 - mixing) * q
    return float(p @ np.log(p / base) if kind == "kl" else np.sum((p - base) ** 2 / base) / 2)
