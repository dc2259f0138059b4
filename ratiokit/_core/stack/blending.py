"""A non-negative blend of members' held-out outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
from scipy.optimize import minimize

from ratiokit._core.bases import Basis
from ratiokit._core.losses import StackLoss
from ratiokit._core.types import Array

_RIDGE = 2.0  # nats; shares the weight among models that do equally well
_TOLERANCE = 1e-7  # relative; a small part of a nat on any sample
# Nats a row that the slow members must add. Early stopping alone gains half as much, on the rows that it stops by.
_LEAST_SLOW_GAIN = 2.5e-4
_NEGLIGIBLE = 0.04  # a smaller weight is not worth its model's time in prediction


@dataclass(frozen=True)
class Member:
    """A fitted function of some columns, with its held-out value at each row."""

    name: str
    columns: Array
    predict: Basis
    held_out: Array
    # Nats by which the held-out values flatter it, through choices that were made on the same rows.
    optimism: float = 0.0
    is_slow: bool = False  # to predict


@dataclass(frozen=True)
class Blend:
    """intercept + Σ weights · outputs, and the nats that it gains over a constant."""

    intercept: Array
    weights: Array
    gain: float

    def __call__(self, outputs: Sequence[Array] | Array) -> Array:
        return self.intercept + np.tensordot(self.weights, outputs, 1)


def blend(held_out: Sequence[Array], loss: StackLoss, charges: Array | float = 0.0) -> Blend:
    """The weights of least loss, each charged `charges` nats for a unit. Several outputs have an intercept each."""
    outputs, shape = np.array(held_out, dtype=float), held_out[0].shape[1:]
    loss, count = loss.near(outputs), len(outputs)

    def combined(theta: Array) -> Array:
        return theta[count:].reshape(shape) + np.tensordot(theta[:count], outputs, 1)

    def objective(theta: Array) -> tuple[float, Array]:
        fitted, weights = combined(theta), theta[:count]
        slope = loss.size * loss.derivatives(fitted)[0]
        value = loss.size * loss(fitted) + np.sum(charges * weights) + _RIDGE * weights @ weights / 2
        on_weights = outputs.reshape(count, -1) @ slope.ravel() + charges + _RIDGE * weights
        return float(value), np.r_[on_weights, slope.sum(axis=0)]

    theta, allowed = np.r_[np.full(count, 1 / count), np.zeros(shape)], np.ones(count, bool)
    for _ in range(2):
        bounds = [*((0, None if free else 0) for free in allowed), *[(None, None)] * (len(theta) - count)]
        theta = minimize(objective, theta, jac=True, method="L-BFGS-B", bounds=bounds, tol=_TOLERANCE).x
        allowed = theta[:count] >= _NEGLIGIBLE
    return Blend(theta[count:].reshape(shape), theta[:count], loss.gain(combined(theta)))


@dataclass(frozen=True)
class Stack:
    """Members under their blend."""

    members: list[Member]
    blend: Blend

    @classmethod
    def of(cls, members: list[Member], loss: StackLoss) -> Self:
        # Between models that do equally well, the one on fewer columns is the safer.
        charges = np.array([member.optimism + np.log(len(member.columns)) for member in members])
        found, quick = blend([each.held_out for each in members], loss, charges), [not each.is_slow for each in members]
        if any(quick) and found.weights[np.logical_not(quick)].any():
            lean = blend([member.held_out for member in compress(members, quick)], loss, charges[quick])
            if found.gain - lean.gain < _LEAST_SLOW_GAIN * loss.size:
                found = replace(lean, weights=np.eye(len(members))[:, quick] @ lean.weights)
        return cls(members, found)

    @property
    def weighted(self) -> list[tuple[float, Member]]:
        """The members that have any weight."""
        return [pair for pair in zip(self.blend.weights.tolist(), self.members, strict=True) if pair[0] > 0]

    @property
    def held_out(self) -> Array:
        return self.blend([member.held_out for member in self.members])

    def __call__(self, rows: Array) -> Array:
        total = np.tile(self.blend.intercept, (len(rows), 1)).reshape(len(rows), *self.blend.intercept.shape)
        for weight, member in self.weighted:
            total += weight * member.predict(rows[:, member.columns])
        return total

    def pruned(self) -> "Stack":
        """With only what prediction needs."""
        weights = np.array([weight for weight, _ in self.weighted])
        members = [replace(member, held_out=np.empty(0)) for _, member in self.weighted]
        return Stack(members, replace(self.blend, weights=weights))
