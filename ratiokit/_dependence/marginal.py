"""Each column's own dependence on a response."""

from collections.abc import Sequence

import numpy as np

from .._core import permutation
from .._core.types import Array
from .independence import cross_moments
from .variables import Variable

_RESAMPLES = 499
_SHARED_DRAWS = 10_000
_BATCH_COLUMNS = 500


def _evidence(alike: Sequence[Variable], stacked: Array, y: Variable, orders: Array) -> Array:
    """(n_orders, n_columns) combined −log p, for columns that have the same bands."""
    x = alike[0]
    squares = cross_moments(stacked, y.features, orders) ** 2
    on_y = (squares.reshape(-1, y.width) @ y.bands.T).reshape(len(orders), len(alike), x.width, -1)
    members = permutation.chi2_surprise(x.bands @ on_y, np.outer(x.bands.sum(axis=1), y.bands.sum(axis=1)))
    return permutation.combine(
        members.reshape(len(orders), len(alike), -1), np.outer(x.priors, y.priors).ravel()
    )


def _batches(variables: Sequence[Variable], keys: Sequence[object]) -> list[list[int]]:
    """Positions of the columns that have any features, grouped by their bands and by `keys`."""
    groups: dict[object, list[int]] = {}
    for at, (variable, key) in enumerate(zip(variables, keys, strict=True)):
        if variable.width:
            groups.setdefault((variable.orders.tobytes(), key), []).append(at)
    return [
        group[k : k + _BATCH_COLUMNS]
        for group in groups.values()
        for k in range(0, len(group), _BATCH_COLUMNS)
    ]


def marginal_evidence(variables: Sequence[Variable], y: Variable) -> Array:
    """Each column's combined −log p: about n × SMI, less a charge for the basis that it takes to see it."""
    evidence, own = np.zeros(len(variables)), np.arange(len(y.features))[None]
    for batch in _batches(variables, [None] * len(variables)) if y.width else []:
        alike = [variables[at] for at in batch]
        evidence[batch] = _evidence(alike, np.hstack([each.features for each in alike]), y, own)[0]
    return evidence


def marginal_pvalues(
    variables: Sequence[Variable],
    untied: Sequence[bool],
    y: Variable,
    evidence: Array,
    rng: np.random.Generator,
) -> Array:
    """Permutation p-values. Columns without ties have the same features in another order, so they share a null."""
    pvalues, n = np.ones(len(variables)), len(y.features)
    for batch in _batches(variables, untied) if y.width else []:
        shared = untied[batch[0]]
        alike = [variables[at] for at in batch]
        stacked = np.hstack([each.features for each in alike])
        null = permutation.permuted(
            lambda orders, alike=alike, stacked=stacked: _evidence(alike, stacked, y, orders),  # type: ignore[misc]
            n,
            min(-(-_SHARED_DRAWS // len(batch)), _RESAMPLES) if shared else _RESAMPLES,
            rng,
            batch=2**20 // (max(n, stacked.shape[1]) * y.width),
        )[1:]
        if shared:
            pvalues[batch] = permutation.tail_pvalues(evidence[batch], null.ravel())
        else:
            pvalues[batch] = [
                permutation.tail_pvalues(evidence[at], own) for at, own in zip(batch, null.T, strict=True)
            ]
    return pvalues
