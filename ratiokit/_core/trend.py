"""A response's trend and spread as functions of the inputs, with held-out values of both."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from .bases import Basis, Beside, Chain, plus, projected, times
from .losses import LogLinearKLLoss, SquaredLoss
from .newton import tuned_fit
from .relevance import Relevance
from .ridge import RidgePath
from .samples import effective_size
from .stack.blending import Member
from .stack.learning import stacked
from .stack.members import MemberFitter
from .stack.models import Examples
from .types import Array

_CENTERS = 250  # more no longer lower the error on a few thousand rows
_LINEAR_PENALTIES = np.logspace(-5, 1, 13)  # from all but none to a flat line
_NOISE_FACTORS = np.array([0.5, 1, 2])  # on the process's own penalty, which was fitted to fewer rows
_GROUPED_NOISE_FACTORS = 4.0 ** np.arange(-0.5, 5)  # the process takes what a group shares for signal
_SPREAD_PRECISIONS = 4.0 ** np.arange(5, -3, -1)  # from a steady spread down
_RESIDUAL_RANGE = 0.02, 20  # in mean residuals, so that neither an exact fit nor a stray sets the spread
_SPREAD_RANGE = 0.005, 0.995  # quantiles of the fitted spreads, within which new rows' are kept
_HEADROOM = np.array([0, 0.3])  # on that range's logs, since too narrow a density costs more than too wide a one


@dataclass(frozen=True)
class Trend:
    """A ridge regression, with the growth of its error away from the data. It may be one member of a `stack`."""

    basis: Basis
    intercept: float
    theta: Array
    mean: Array
    variance_root: Array
    held_out: Array
    held_out_inflation: Array
    stack: Basis | None = None

    @classmethod
    def fit(
        cls, basis: Basis, rows: Array, y: Array, shares: Array, penalties: Array, groups: Array | None = None
    ) -> Self:
        """At the penalty of least leave-one-out error."""
        path = RidgePath(basis(rows).astype(float), shares, groups=groups)
        penalty = path.best_penalty(y, penalties)
        intercept, theta = path.solve(y, penalty)
        root = path.spectrum.whitener(penalty) / len(rows) ** 0.5
        leverage = path.leverages(penalty)
        inflation = np.sqrt(1 + leverage / (1 - leverage) / (shares * len(rows)))
        return cls(basis, float(intercept), theta, path.mean, root, path.held_out(y, penalty), inflation)

    @classmethod
    def linear(cls, rows: Array, y: Array, shares: Array, groups: Array | None = None) -> Self:
        return cls.fit(np.asarray, rows, y, shares, _LINEAR_PENALTIES, groups)

    @classmethod
    def smooth(cls, rows: Array, y: Array, shares: Array, relevance: Relevance, groups: Array | None = None) -> Self:
        """The Gaussian process's mean, on a few hundred centres, so that cost is linear in rows."""
        curve = Chain(relevance.basis(rows, _CENTERS), times(relevance.curved**0.5))
        basis = Beside(times(relevance.linear**0.5), curve)
        factors = _NOISE_FACTORS if groups is None else _GROUPED_NOISE_FACTORS
        return cls.fit(basis, rows, y, shares, relevance.noise / len(rows) * factors, groups)

    def in_stack(
        self,
        rows: Array,
        y: Array,
        shares: Array,
        others: Examples,
        rng: np.random.Generator,
        groups: Array | None = None,
    ) -> Self:
        """Blended with the stack's members, of which the costly ones also learn from `others`, in random order."""
        line = Chain(self.basis, projected(self.theta), plus(self.intercept))
        fitter = MemberFitter(rows, SquaredLoss(y, shares, effective_size(shares)), rng, groups=groups)
        stack = stacked(
            fitter,
            lambda times: others[: round(times * len(rows))] or None,
            [Member("process", fitter.every, line, self.held_out)],
        )
        return replace(self, held_out=stack.held_out, stack=stack.pruned())

    def __call__(self, rows: Array) -> tuple[Array, Array]:
        """The trend, and the factor by which its own uncertainty widens a prediction's error."""
        features = self.basis(rows)
        variance = (((features - self.mean) @ self.variance_root) ** 2).sum(axis=1)
        trend = self.intercept + features @ self.theta if self.stack is None else self.stack(rows)
        return trend, np.sqrt(1 + 1 / len(self.held_out) + variance)


@dataclass(frozen=True)
class Spread:
    """The mean absolute residual: a blend of log-linear models, weighted by their held-out Laplace likelihood."""

    members: list[Chain]
    weights: Array
    unit: float
    limits: tuple[float, float]
    held_out: Array

    @classmethod
    def fit(cls, bases: list[Basis], rows: Array, residuals: Array, shares: Array, groups: Array | None = None) -> Self:
        unit, size = float(shares @ np.abs(residuals)) or 1.0, effective_size(shares)
        # For f = −log spread, the Laplace loss |e| exp(f) − f has the form of the KL loss.
        loss = LogLinearKLLoss(shares, shares * np.clip(np.abs(residuals) / unit, *_RESIDUAL_RANGE))
        trials = [tuned_fit(basis(rows), loss, size, _SPREAD_PRECISIONS, patience=3, groups=groups) for basis in bases]
        weights = softmax([-size * trial.loss for trial in trials])
        logs = -weights @ [trial.model.held_out for trial in trials]
        members = [Chain(basis, trial.model) for basis, trial in zip(bases, trials, strict=True)]
        low, high = np.quantile(logs, _SPREAD_RANGE) + _HEADROOM
        return cls(members, weights, unit, (low, high), unit * np.exp(np.clip(logs, low, high)))

    def __call__(self, rows: Array) -> Array:
        logs = -self.weights @ [member(rows) for member in self.members]
        return self.unit * np.exp(np.clip(logs, *self.limits))
