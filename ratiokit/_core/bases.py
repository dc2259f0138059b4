"""Bases, and the ways to make one from others. They are plain data, so that fitted models pickle."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from .scaling import clip
from .types import Array

# Rows in, features out. `kernels.py` and `ranks.py` have the others.
Basis: TypeAlias = Callable[[Array], Array]

_POLYNOMIAL_BOUND = 5.0  # standard deviations; past this a square would let one wild row steer the fit


def products(*factors: Array) -> Array:
    """Row by row, every product of one feature from each factor: the basis of a product of spaces."""
    return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), factors)


def pairs(columns: Array, *, with_self: bool = False) -> Array:
    """The first and the second of each two of these columns, in two rows."""
    return columns[np.array(np.triu_indices(len(columns), not with_self))]


def telling_pairs(scores: Array, count: int) -> Array:
    """All `pairs` of some standardised columns, or else the `count` most likely to differ between parts of the rows.

    The choice is blind to which rows are which. A correlation that differs leaves a trace all the same: in the
    pooled one, or in E[x²y²], which a mixture of correlations raises above a normal's 1 + 2ρ².
    """
    every = pairs(np.arange(scores.shape[1]))
    if every.shape[1] <= count:
        return every
    correlation, fourth = ((each.T @ each / len(each))[every[0], every[1]] for each in (scores, scores**2))
    excess = (fourth - 1 - 2 * correlation**2) / (1 + 2 * np.abs(correlation))  # over about its standard deviation
    places = np.minimum(*(np.argsort(np.argsort(-each)) for each in (np.abs(correlation), excess)))
    return every[:, np.lexsort([-excess, places])[:count]]


@dataclass(frozen=True)
class Quadratic:
    """Standardised columns, the squares of those at `squared`, and the products of `pairs`."""

    squared: Array
    pairs: Array

    def __call__(self, rows: Array) -> Array:
        columns = clip(rows.T.astype(np.float32, order="C"), _POLYNOMIAL_BOUND)
        crossed = columns[self.pairs[0]] * columns[self.pairs[1]]
        return np.vstack([columns, (columns[self.squared] ** 2 - 1) / 2, crossed / 2]).T


class Chain:
    """Functions of rows, each applied to what the last gave."""

    def __init__(self, *steps: Basis) -> None:
        self._steps = steps

    def __call__(self, rows: Array) -> Array:
        return reduce(lambda values, step: step(values), self._steps, rows)


class Beside:
    """The features of several bases, side by side."""

    def __init__(self, *bases: Basis) -> None:
        self._bases = bases

    def __call__(self, rows: Array) -> Array:
        return np.hstack([basis(rows) for basis in self._bases])


def taken(columns: Array | slice) -> Basis:
    return itemgetter((slice(None), columns))


def times(factors: Array | float) -> Basis:
    return partial(np.multiply, factors)


def plus(terms: Array | float) -> Basis:
    return partial(np.add, terms)


def projected(matrix: Array) -> Basis:
    return Chain(np.transpose, partial(np.matmul, matrix.T), np.transpose)
