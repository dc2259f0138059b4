"""The target as a mixture of the source's classes, found from a classifier's probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import TINY, Array
from ratiokit._core.newton import Local, damped_newton
from ratiokit._inference import Estimate
from ratiokit._tables import Design

_PRIOR_ROWS = 0.5  # for each class, as in Jeffreys' prior: no share and no rate of confusion is certain to be 0
_TOLERANCE = 1e-9  # nats
_ROUNDING = 1e-8  # of a mean probability. A smaller difference between two classes tells nothing


@dataclass(frozen=True)
class Mixture:
    """`ratios` are each class's density over the source's, at the source's rows and at the target's."""

    ratios: tuple[Array, Array]
    shares: Estimate

    @classmethod
    def of(cls, codes: Array, probabilities: Array, design: Design) -> Self:
        """Those are held out at the source's rows, whose classes are `codes`. The target's follow, as in `design`."""
        own, weights = np.split(np.asarray(design.weights), [len(codes)])
        prior = np.bincount(codes, own) / own.sum()
        source, target = np.split(probabilities / prior, [len(codes)])
        size = design[len(codes) :].effective_size(len(target))
        shares = likeliest_shares(target, prior, weights * (size / weights.sum()))
        return cls((source, target), _linearized(codes, posterior(probabilities / prior, shares), shares, size, design))

    @property
    def intervals(self) -> Array:
        """A (low, high) row for each class."""
        return np.transpose(self.shares.interval(0, 1))


def _linearized(codes: Array, posteriors: Array, shares: Array, size: float, design: Design) -> Estimate:
    """From the equation E_target[g] = Σ π_c E_source[g | c], which holds for any g, be it calibrated or not.

    Where the classes' means of g all but coincide, the equation leaves the shares open, and their errors are huge.
    """
    target, count = np.arange(len(codes), len(posteriors)), len(shares)
    estimate, means = Estimate.mean(posteriors[target], design, target), np.empty((count, count))
    for code, share in enumerate(shares):
        own = Estimate.mean(posteriors[at := np.flatnonzero(codes == code)], design, at)
        estimate, means[code] = estimate - own.transformed(share * own.value, share), own.value
    inverse = np.linalg.inv(means + TINY * np.eye(count))
    # A class may be taken for another now and then, though none of its rows was; and one may be too rare to have come.
    unseen = _PRIOR_ROWS * np.hypot(np.linalg.norm(shares / np.bincount(codes)) / count**0.5, 2 / size)
    return Estimate(shares, estimate.influence @ inverse, design).allowing(
        miscalibration=estimate.value @ inverse / 2, unseen_rows=unseen + _ROUNDING * np.linalg.norm(inverse, axis=0)
    )


def posterior(ratios: Array, shares: Array) -> Array:
    """Each class's probability in a population of these shares, by Bayes' rule."""
    joint = ratios * shares
    return joint / joint.sum(axis=1, keepdims=True)


def likeliest_shares(ratios: Array, prior: Array, counts: Array) -> Array:
    """The π that maximises Σᵢ cᵢ log(rᵢᵀπ) + Σ a log π: the fixed point of EM (Saerens and others, 2002).

    The few rows a are shared out as `prior`, which is then the answer where the ratios say nothing.
    """
    extra = _PRIOR_ROWS * len(prior) * prior
    size = counts.sum() + extra.sum()

    def evaluate(shares: Array) -> Local:
        if shares.min() <= 0:
            return (np.inf,)
        mixed = ratios @ shares
        scaled = ratios / mixed[:, None]
        # `size` is the Lagrange multiplier at which the shares sum to 1.
        value = shares.sum() - (counts @ np.log(mixed) + extra @ np.log(shares)) / size
        return (
            value,
            1 - (counts @ scaled + extra / shares) / size,
            (scaled.T * counts @ scaled + np.diag(extra / shares**2)) / size,
        )

    shares = damped_newton(evaluate, prior, 0.0, _TOLERANCE / size)[0].point
    return shares / shares.sum()
