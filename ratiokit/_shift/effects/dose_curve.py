"""The mean outcome at each dose, by Kennedy, Ma, McHugh and Small's (2017) doubly robust pseudo-outcome.

With weights w = p(a)p(x) / p(a, x) and an outcome model m, the pseudo-outcome w (y − m(a, x)) + mean over x of m(a, x)
has the curve for its mean at each dose a, if either w or m is right.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.interpolate import CubicSpline

from ratiokit._core import Array
from ratiokit._core.losses import SquaredLoss
from ratiokit._core.ridge import RidgePath
from ratiokit._core.samples import WeightedRows, effective_size, systematic
from ratiokit._core.scaling import Scaler, clip, standardized
from ratiokit._core.stack import Learned
from ratiokit._core.stack.blending import blend
from ratiokit._core.stack.models import Examples
from ratiokit._inference import Estimate
from ratiokit._inference.variance import LEAST_SLACK
from ratiokit._shift.weights import ImportanceWeights, WeightOptions, fit_weights
from ratiokit._tables import Design, Table
from .outcome_model import fit_pair, predicted

_KNOTS = 0.05, 0.275, 0.5, 0.725, 0.95  # quantiles of the dose, as Harrell advises for five
_PENALTIES = np.logspace(-5, 1, 7)
_NO_PENALTY = 1e-10
_MAX_BALANCED = 100  # features whose products with the dose are matched
_BOUND = 3.0  # standard deviations, so that a few rows do not carry a product
_MAX_WEIGHT = 0.5  # times √n, past which one row's noise would outweigh the bias that it removes


@dataclass(frozen=True)
class Spline:
    """The natural cubic splines that are 1 at one knot and 0 at the others. Beyond the knots they go straight on."""

    knots: Array

    @classmethod
    def of(cls, dose: Array) -> Self:
        """A dose that most rows share leaves the knots to its distinct values."""
        knots = np.unique(np.quantile(dose, _KNOTS))
        return cls(
            knots
            if len(knots) >= len(_KNOTS) - 1
            else np.quantile(np.unique(dose), np.linspace(0, _KNOTS[-1], len(_KNOTS)))
        )

    def __call__(self, dose: Array) -> Array:
        curves = CubicSpline(self.knots, np.eye(len(self.knots)), bc_type="natural")
        within = np.clip(dose, *self.knots[[0, -1]])
        return curves(within) + curves(within, 1) * (dose - within)[:, None]


def expected_dose(rows: WeightedRows, dose: Array, rng: np.random.Generator) -> Array:
    """Each row's, from a fit that did not see it."""
    if not rows.rows.shape[1]:
        return np.full(len(dose), rows.shares @ dose)
    return Learned.fit(rows.rows, dose, rng, weights=rows.weights, groups=rows.groups).held_out


def dose_weights(
    rows: Array, dose: Array, expected: Array, design: Design, options: WeightOptions, rng: np.random.Generator
) -> ImportanceWeights:
    """From the rows as they are, toward the same rows with each other's doses.

    Where the columns only shift the dose, the log-ratio is a curve of the dose less one of its residual, so those are
    among the features. The tilt then also takes away each feature's correlation with the dose.
    """
    weights, order = np.asarray(design.weights), rng.permutation(len(dose))
    others = dose[rng.permutation(order[systematic(weights[order], len(dose))])]
    units, own = Scaler.fit(dose[:, None]), standardized(np.c_[expected, rows[:, :_MAX_BALANCED]], _BOUND)
    # A row and its twin share their columns, and so are held out together.
    twins = Design(
        weights if np.ptp(weights) else None,
        design.counts,
        np.arange(len(dose)) if design.groups is None else design.groups,
    )

    def table(doses: Array) -> Table:
        scaled = clip(units(doses[:, None]), _BOUND)
        return replace(Table.read(np.c_[doses, doses - expected, own, own * scaled], "table"), design=twins)

    source, cap = table(dose), max(_MAX_WEIGHT * len(dose) ** 0.5, 2) * weights.max() / weights.mean()
    options = options._replace(columns=list(source.columns))
    return fit_weights(source, table(others), options, cap=cap, names=("all doses", "the table"))


def dose_curve(
    rows: Array, dose: Array, y: Array, weights: Array, design: Design, at: Array, rng: np.random.Generator
) -> Estimate:
    """At the doses `at`. The `weights` include the design's."""
    spline = Spline.of(dose)
    basis, every = spline(dose), np.arange(len(dose))
    at_knots, residuals = np.zeros((2, len(y), len(spline.knots))), np.array([y, 0 * y])
    if rows.shape[1]:
        at_knots, residuals = _outcome_model(rows, dose, y, spline, design, rng)
    averaged = Estimate.mean(at_knots[0], design, every)
    # The residuals' weighted regression on the splines is the pseudo-outcome's, but for the weights' own scale.
    mass = weights / weights.sum()
    smoother = np.linalg.pinv(basis.T * mass @ basis, hermitian=True) @ basis.T * mass
    leverages = np.sum(basis * smoother.T, axis=1)
    left = (residuals[0] - basis @ (smoother @ residuals[0])) / np.sqrt(np.maximum(1 - leverages, LEAST_SLACK))
    correction = Estimate(smoother @ residuals[0], (smoother * left).T, design)
    # Where the weights are right, any model gives the same curve. So the models' disagreement allows for the bias left.
    bias = np.average(at_knots[1], axis=0, weights=design.weights) + smoother @ residuals[1]
    return (averaged + correction).allowing(model_disagreement=bias).contrasted(spline(at))


def _outcome_model(
    rows: Array, dose: Array, y: Array, spline: Spline, design: Design, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each row's prediction at each knot, and its held-out residual; each also for half the two models' difference.

    The dose's own curve is taken out first, by a linear model, so that the flexible ones do not shrink it.
    """
    weights = np.asarray(design.weights)
    shares, basis = weights / weights.sum(), spline(dose)
    others = RidgePath(clip(rows), shares)
    penalty = others.best_penalty(y, _PENALTIES)
    partial = np.c_[basis, y] - others.fitted(np.c_[basis, y], penalty)
    level = RidgePath(partial[:, :-1], shares).solve(partial[:, -1], _NO_PENALTY)[1]
    units, dose_units = Scaler.fit((y - basis @ level)[:, None]), Scaler.fit(dose[:, None])
    scaled = units((y - basis @ level)[:, None])[:, 0]
    pair, held_out = fit_pair(
        Examples(np.c_[rows, dose_units(dose[:, None])], groups=design.groups, weights=weights, y=scaled), rng
    )
    joined = blend(list(held_out), SquaredLoss(scaled, shares, effective_size(shares)))
    outputs = [
        predicted([pair], np.c_[rows, np.full(len(rows), each)]) for each in dose_units(spline.knots[:, None])[:, 0]
    ]
    at_knots = units.inverse(np.column_stack(list(map(joined, outputs)))) + level
    half = np.array([units.scale[0], -units.scale[0]]) / 2
    return np.array([at_knots, (half @ np.array(outputs)).T]), np.array(
        [units.scale * (scaled - joined(held_out)), -half @ held_out]
    )
