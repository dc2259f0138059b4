"""The columns of x and y in parts that are independent of each other, so that their information adds up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from ratiokit._core import TINY, Array
from ratiokit._core.permutation import chi2_neg_log_p
from ratiokit._dependence.marginal import marginal_evidence
from ratiokit._dependence.variables import Variable

_FALSE_LINK = 0.02  # the probability that independent columns get any link
_SCREENED_ROWS = 5000  # a link that they do not show carries little information
_MAX_LINKED = 8  # columns a side; more would leave a smooth fit only their trends


@dataclass(frozen=True)
class Part:
    """The columns of each side, and those few of them that depend most on the other side's."""

    columns: tuple[list[Variable], list[Variable]]
    linked: tuple[list[Variable], list[Variable]]


def independent_parts(x: Sequence[Variable], y: Sequence[Variable], groups: Array | None) -> list[Part]:
    """The connected components of the graph of dependent columns. One that lies within a side has no information."""
    if len(x) == len(y) == 1:
        return [Part(([*x], [*y]), ([*x], [*y]))]
    columns, in_y = [*x, *y], np.arange(len(x) + len(y)) >= len(x)
    rows = slice(None, None, -(-len(x[0].features) // _SCREENED_ROWS))
    evidence = _links([variable[rows] for variable in columns], in_y, None if groups is None else groups[rows])
    labels = connected_components(evidence > 0, directed=False)[1]
    across = np.max(evidence * (in_y[:, None] != in_y), axis=1)
    order, parts = np.argsort(-across, kind="stable"), []
    for label in np.unique(labels[across > 0]):
        sides = [order[(labels[order] == label) & (in_y[order] == side)] for side in (False, True)]
        first, second = ([columns[at] for at in side] for side in sides)
        n_first, n_second = (min(int(np.count_nonzero(across[side])), _MAX_LINKED) for side in sides)
        parts.append(Part((first, second), (first[:n_first], second[:n_second])))
    return parts


def _links(columns: Sequence[Variable], in_y: Array, groups: Array | None) -> Array:
    """For each two columns, by how much −log p exceeds Bonferroni's bound, or 0.

    A column that depends on the product of two on the other side is linked to both.
    """
    count = len(columns)
    evidence = np.zeros((count, count))
    for at in range(1, count):
        evidence[at, :at] = marginal_evidence(columns[:at], columns[at], groups, tempered=True)
    evidence -= np.log(count**2 / _FALSE_LINK)
    leads = np.column_stack([variable.features[:, 0] for variable in columns])
    for own, other in ((~in_y, in_y), (in_y, ~in_y)):
        factors, responses = leads[:, own], leads[:, other]
        for at, factor in zip(np.flatnonzero(own).tolist(), factors.T, strict=True):
            terms = factors * factor[:, None]
            terms -= terms.mean(axis=0)
            squares = (terms.T @ responses) ** 2 / ((terms**2).T @ responses**2 + TINY)
            found = chi2_neg_log_p(squares.max(axis=0).astype(float), 1) - np.log(count**3 / _FALSE_LINK)
            evidence[at, other] = np.maximum(evidence[at, other], found)
    return np.maximum(np.maximum(evidence, evidence.T), 0)
