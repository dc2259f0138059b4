"""Weighted conformal prediction (Tibshirani, Barber, Candès and Ramdas, 2019), on arrays."""

from dataclasses import replace

import numpy as np
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import pairwise_distances_argmin

from ratiokit._core import Array
from ratiokit._core.ranks import mid_ranks
from ratiokit._core.samples import WeightedRows, design_effects, effective_size, first_distinct, group_codes
from ratiokit._core.scaling import standardized
from ratiokit._inference.overlap import beyond_range
from ratiokit._inference.regression import mean_and_spread
from ratiokit._shift.near_copies import has_near_copies
from ratiokit._tables import MIN_ROWS
from ratiokit._tables.possible import Possible

_FITTED_ROWS = 20_000  # keep the fits to seconds. Any other rows are only scored
_CELL_ROWS, _MAX_CELLS = 10, 500  # cells so large seldom part copies, and so many show where errors are large
_LEARNT_ROWS = 100  # on fewer, the choices of a fit flatter its held-out values, and intervals come out short
_ROUNDING = 1e-9  # relative; it must not push a tie out of its interval
_MARGIN = 6.0  # ranges of a feature, over the root of the rows. Chance takes few rows so far past the others


def conformal_bounds(
    rows: WeightedRows,
    new_rows: Array,
    predictions: tuple[Array, Array],
    weights: tuple[Array, Array],
    y: Array,
    alpha: float,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """The low and high end for each target row, and whether it lies outside the source's support.

    Each pair holds the source's, and then the target's. The ends are values that the response can take.

    With the residual's fitted mean m and spread s, the interval at q is the shortest that holds the prediction f
    and f + m ± qs. A source row's score is the least q at which it is covered.
    """
    order = rng.permutation(len(y))
    source, target = replace(rows, rows=np.c_[rows.rows, predictions[0]])[order], np.c_[new_rows, predictions[1]]
    residuals, head = (y - predictions[0])[order], slice(_FITTED_ROWS)
    found = _location_and_scale(
        source[head], weights[0][order[head]], residuals[head], np.vstack([source.rows[_FITTED_ROWS:], target]), rng
    )
    (own_mean, mean), (own_spread, spread) = (np.split(each, [len(y)]) for each in found)
    is_between = np.sign(residuals) * np.sign(own_mean - residuals) >= 0
    scores = np.where(is_between, 0, np.abs(residuals - own_mean) / own_spread)
    half = (
        spread
        * weighted_quantiles(scores, weights[0][order], weights[1] * _rows_per_draw(source, scores), alpha)
        * (1 + _ROUNDING)
    )
    is_open = np.isinf(half) | beyond_range(rows.rows, new_rows, _MARGIN / np.sqrt(len(y))).any(axis=1)
    possible, half, predicted = Possible.of(y), np.where(is_open, np.inf, half), predictions[1]
    low = np.minimum(possible.nearest(predicted + mean - half, np.ceil), possible.nearest(predicted, np.floor))
    high = np.maximum(possible.nearest(predicted + mean + half, np.floor), possible.nearest(predicted, np.ceil))
    return low, high, is_open


def weighted_quantiles(scores: Array, weights: Array, new_weights: Array, alpha: float) -> Array:
    """For each new row, the 1 − α quantile of the weighted scores, among which its own weight stands at infinity."""
    order = np.argsort(scores)
    totals = np.cumsum(weights[order])
    wanted = (1 - alpha) * (totals[-1] + new_weights) * (1 - _ROUNDING)
    return np.r_[scores[order], np.inf][np.searchsorted(totals, wanted)]


def _rows_per_draw(source: WeightedRows, scores: Array) -> float:
    """The design effect on the scores' distribution. A new row is an independent draw, and weighs as much as one."""
    effect = len(source) / effective_size(source.shares)
    if (groups := group_codes([source.groups], [len(source)])) is not None:
        effect *= design_effects(mid_ranks(scores)[:, None], source.shares, groups)[0]
    return effect


def _neighbourhoods(rows: Array, rng: np.random.Generator) -> Array | None:
    """Cells of neighbouring rows, to be held out as groups, since a near copy would give a row's residual away."""
    distinct = first_distinct(scaled := standardized(rows))
    if (count := min(len(rows) // _CELL_ROWS, _MAX_CELLS, len(distinct))) < _LEARNT_ROWS // _CELL_ROWS:
        return None
    return pairwise_distances_argmin(scaled, kmeans_plusplus(distinct, count, random_state=int(rng.integers(2**32)))[0])


def _location_and_scale(
    source: WeightedRows, weights: Array, residuals: Array, target: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Of the residual: held out at the source's rows, and then at the target's. On few rows they are 0 and 1."""
    can_learn = len(source) >= _LEARNT_ROWS
    if (
        can_learn
        and source.groups is None
        and len(target) >= MIN_ROWS
        and has_near_copies(source.rows, weights, target, rng)
    ):
        source = replace(source, groups=_neighbourhoods(source.rows, rng))
        can_learn = source.groups is not None
    if can_learn:
        return mean_and_spread(source, residuals, target, rng)
    return np.zeros(len(source) + len(target)), np.ones(len(source) + len(target))
