"""Each column's own dependence on a response."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ratiokit._core import Array, permutation
from .variables import Variable, cross_moments, moment_design_effects

_RESAMPLES = 499  # for each column that has ties
_SHARED_DRAWS = 10_000  # for all those that have none
_BATCH_COLUMNS = 500  # in one matrix product
_NO_STEP = 1e-6  # where the deviance is z² to rounding
_ORDINARY_LUMPINESS = 150  # two variables without ties reach about 10 × 10, and need no tempering


def tempered_squares(x: Array, y: Array, groups: Array | None) -> Array:
    """The squared cross-moments z² of two sets of features, with tails about those of χ² even if values are rare.

    Between two rare classes, z is a standardised Poisson count, and one shared row makes it huge. So z² is
    replaced by that count's deviance, 2h(bz) / b² with h(u) = (1 + u) log(1 + u) − u (Bennett's bound). The
    step b is read from the features' skewness and kurtosis, and is 0 where no value is rare.

    `x` is (n_rows, n_features), or (n_rows, n_columns, n_features) for several columns at once.
    """
    effects = moment_design_effects(flat := x.reshape(len(x), -1), y, groups)
    squares = (flat.T @ y).astype(float) ** 2 / len(x) / effects
    left, right = _lumpiness(x), _lumpiness(y)
    left *= left.max(axis=-1, keepdims=True) * right.max() > _ORDINARY_LUMPINESS
    u = np.maximum(np.sqrt(squares * np.outer(left, right) * effects / len(x)), _NO_STEP)
    return squares * 2 * ((1 + u) * np.log1p(u) - u) / u**2


def _lumpiness(features: Array) -> Array:
    """About 1/p for a feature that marks a share p of the rows: its squared skewness, or excess kurtosis.

    A rare value is spread over several features, so the kurtosis is also taken with all earlier ones (Mardia's).
    """
    squares, count = features**2, np.arange(1, features.shape[-1] + 1)
    together = (squares.cumsum(axis=-1) ** 2).mean(axis=0) - count * (count + 2)
    return np.max([(squares * features).mean(axis=0) ** 2, (squares**2).mean(axis=0) - 3, together], axis=0)


def _evidence(x: Variable, y: Variable, squares: Array) -> Array:
    """(n_orders, n_columns) combined −log p, from the squared cross-moments of columns with the bands of `x`."""
    on_y = (squares.reshape(-1, y.width) @ y.bands.T).reshape(len(squares), -1, x.width, len(y.bands))
    members = permutation.chi2_neg_log_p(x.bands @ on_y, np.outer(x.bands.sum(axis=1), y.bands.sum(axis=1)))
    return permutation.combine(members.reshape(*on_y.shape[:2], -1), np.outer(x.priors, y.priors).ravel())


def _permuted_evidence(x: Variable, stacked: Array, y: Variable, orders: Array) -> Array:
    return _evidence(x, y, cross_moments(stacked, y.features, orders) ** 2)


def _batches(variables: Sequence[Variable], keys: Sequence[object]) -> list[list[int]]:
    """Positions of the columns that have any features, grouped by their bands and by `keys`."""
    groups: dict[object, list[int]] = {}
    for at, (variable, key) in enumerate(zip(variables, keys, strict=True)):
        if variable.width:
            groups.setdefault((variable.orders.tobytes(), key), []).append(at)
    return [group[k : k + _BATCH_COLUMNS] for group in groups.values() for k in range(0, len(group), _BATCH_COLUMNS)]


def marginal_evidence(
    variables: Sequence[Variable], y: Variable, groups: Array | None = None, *, tempered: bool = False
) -> Array:
    """Each column's combined −log p: about n × SMI, less a charge for the basis that it takes to see it.

    Only if `tempered` does exp(−evidence) hold as a p-value without permutations. With `groups`, each
    cross-moment is scaled to the variance that it has among independent rows.
    """
    evidence, own = np.zeros(len(variables)), np.arange(len(y.features))[None]
    for batch in _batches(variables, [None] * len(variables)) if y.width else []:
        x, stacked = variables[batch[0]], np.hstack([variables[at].features for at in batch])
        if tempered:
            squares = tempered_squares(stacked.reshape(len(stacked), len(batch), -1), y.features, groups)[None]
        else:
            squares = cross_moments(stacked, y.features, own) ** 2 / moment_design_effects(stacked, y.features, groups)
        evidence[batch] = _evidence(x, y, squares)[0]
    return evidence


def marginal_pvalues(
    variables: Sequence[Variable],
    untied: Sequence[bool],
    y: Variable,
    groups: Array | None,
    evidence: Array,
    rng: np.random.Generator,
) -> Array:
    """Permutation p-values. Columns without ties have the same features in another order, so they share a null.

    Past the largest draw, the tail is continued. Rare values give it lumps that a column's own few draws do not
    show, so there the p-value is never below the tempered bound.
    """
    pvalues, n = np.ones(len(variables)), len(y.features)
    for batch in _batches(variables, untied) if y.width else []:
        shared = untied[batch[0]]
        stacked = np.hstack([variables[at].features for at in batch])
        null = permutation.permuted(
            partial(_permuted_evidence, variables[batch[0]], stacked, y),
            n,
            min(-(-_SHARED_DRAWS // len(batch)), _RESAMPLES) if shared else _RESAMPLES,
            rng,
            # Each batch reads all of `stacked`, so long tables too take several orders at a time.
            batch=max(2**20 // (max(n, stacked.shape[1]) * y.width), min(8, 2**23 // (n * y.width))),
        )[1:]
        if shared:
            pvalues[batch] = permutation.tail_pvalues(evidence[batch], null.ravel())
        else:
            found = [permutation.tail_pvalues(evidence[at], own) for at, own in zip(batch, null.T, strict=True)]
            bounds = np.exp(-marginal_evidence([variables[at] for at in batch], y, groups, tempered=True))
            pvalues[batch] = np.maximum(found, np.minimum(bounds, 1 / (1 + _RESAMPLES)))
    return pvalues
