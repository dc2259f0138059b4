"""The one way from influence values and a design to a sampling variance."""

import numpy as np
from scipy.special import stdtrit

from ratiokit._core import TINIEST, Array
from ratiokit._core.permutation import UPPER_LEVEL
from ratiokit._core.samples import group_sums
from ratiokit._tables import Design

LEAST_SLACK = 0.1  # of 1 − leverage, so that a lone row cannot make an interval endless


def independent_terms(influence: Array, design: Design) -> Array:
    """Rows R for which RᵀR is the covariance: each cluster's total, or each row's own influence.

    A row that stands for c observations is their sum, and so has 1/c of the variance that its size suggests.
    """
    if design.groups is not None:
        return group_sums(influence, design.groups, design.groups.max() + 1)
    return influence if design.counts is None else (influence.T / np.sqrt(np.maximum(design.counts, TINIEST))).T


def sampling_variance(influence: Array, design: Design) -> tuple[Array, Array]:
    """The variance of the sum of each column of influence values, and its degrees of freedom.

    Those are Satterthwaite's, 2 (Σd²)² / Σ(d² − mean d²)²: few, if a few terms d give most of the variance.
    """
    squares = independent_terms(influence, design) ** 2
    variance, count = squares.sum(axis=0), np.count_nonzero(squares, axis=0)
    unevenness = np.sum((squares / np.maximum(variance, TINIEST)) ** 2, axis=0) - 1 / np.maximum(count, 1)
    freedom = np.clip(np.minimum(count - 1, 2 / np.maximum(unevenness, TINIEST)), 1, None)
    return variance, np.where(count > 0, freedom, np.inf)


def critical_value(freedom: Array | float = np.inf) -> Array:
    """The standard errors on either side of a 95% interval, by Student's t."""
    return stdtrit(freedom, UPPER_LEVEL)
