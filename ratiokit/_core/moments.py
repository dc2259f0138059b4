"""Sums of features and of their products: all that a least-squares fit needs from the data."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from operator import add
from typing import Self

import numpy as np

from .kernels import KernelBasis
from .lazy import Parts, is_lazy
from .parallel import blocks, in_threads
from .samples import WeightedRows
from .scaling import Scaler
from .types import Array

_ROWS_PER_TASK = 10_000  # milliseconds of work, beside which a thread's overhead is small


@dataclass(frozen=True)
class Moments:
    """Σw, Σwφ and Σwφφᵀ in double precision. They add, so blocks, threads and batches all agree."""

    weight: float
    first: Array
    second: Array

    @classmethod
    def of(cls, features: Array, weights: Array | None = None, *, second: bool = True) -> Self:
        """One block's moments, with products in the block's own precision.

        Without `second`, the costly Σwφφᵀ is left as a scalar 0.
        """
        peak = 1.0 if weights is None else float(weights.max(initial=0)) or 1.0
        # Dividing by the largest weight keeps weights of any scale within single precision.
        unit = np.ones(len(features), features.dtype) if weights is None else weights / peak
        unit = unit.astype(features.dtype, copy=False)
        products = np.zeros(())
        if second:
            rooted = features if weights is None else features * np.sqrt(unit)[:, None]
            products = np.multiply(rooted.T @ rooted, peak, dtype=float)
        return cls(peak * unit.sum(dtype=float), np.multiply(unit @ features, peak, dtype=float), products)

    @staticmethod
    def total(parts: Iterable["Moments"]) -> "Moments":
        return reduce(add, parts)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.weight + other.weight, self.first + other.first, self.second + other.second)

    def with_weight(self, weight: float) -> "Moments":
        """The same distribution with another total weight, as a component of a mixture."""
        factor = weight / self.weight
        return Moments(weight, self.first * factor, self.second * factor)

    def project(self, matrix: Array) -> "Moments":
        """The moments of φ @ matrix."""
        second = matrix.T @ self.second @ matrix if self.second.ndim else self.second
        return Moments(self.weight, self.first @ matrix, second)

    @property
    def mean(self) -> Array:
        return self.first / self.weight

    @property
    def covariance(self) -> Array:
        return self.second / self.weight - np.outer(self.mean, self.mean)


def kernel_moments(basis: KernelBasis, scaler: Scaler, sample: WeightedRows, *, second: bool = True) -> Moments:
    """The moments of a kernel basis over every row of a sample, in constant memory."""

    def part(chunk: WeightedRows) -> Moments:
        return Moments.total(
            Moments.of(
                np.subtract(values, basis.offset, out=values),
                None if chunk.weights is None else chunk.weights[at],
                second=second,
            )
            for at, values in basis.kernel.blocks(scaler(chunk.rows))
        )

    def local(rows: Array, weights: Array | None) -> list[Moments]:
        parts = [WeightedRows(rows, weights)[at] for at in blocks(len(rows), _ROWS_PER_TASK)]
        return [Moments.total(in_threads(part, parts))] if parts else []

    if is_lazy(sample.rows):
        sums = Parts.of(sample.rows).map(local, sample.weights)
    else:
        sums = [local(sample.rows, sample.weights)]
    # Whitening is linear, so it is applied once to the sums and not to each row.
    return Moments.total(chain.from_iterable(sums)).project(basis.whitener)
