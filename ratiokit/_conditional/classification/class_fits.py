"""LSPC's fit to all classes at once, and the moments that it needs."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Self

import numpy as np

from ratiokit._core import Array
from ratiokit._core.kernels import GaussianKernel, Kernel, KernelBasis
from ratiokit._core.moments import Moments, kernel_moments
from ratiokit._core.samples import WeightedRows
from ratiokit._core.scaling import Scaler
from ratiokit._core.spectrum import ridge_solve
from .class_rows import joined


@dataclass(frozen=True)
class ClassMoments:
    """The moments of all rows, and each class's Σw and Σwφ. They add, and hold one matrix however many classes."""

    total: Moments
    weights: Array
    firsts: Array

    @classmethod
    def of(cls, basis: KernelBasis, scaler: Scaler, classes: list[WeightedRows]) -> Self:
        """From weighted samples, of which some may be empty."""
        weights, firsts = np.zeros(len(classes)), np.zeros((len(classes), basis.whitener.shape[1]))
        for at, sample in enumerate(classes):
            if len(sample):
                moments = kernel_moments(basis, scaler, sample, second=False)
                weights[at], firsts[at] = moments.weight, moments.first
        return cls(kernel_moments(basis, scaler, joined(classes)), weights, firsts)

    def __add__(self, other: "ClassMoments") -> "ClassMoments":
        return ClassMoments(self.total + other.total, self.weights + other.weights, self.firsts + other.firsts)


@dataclass(frozen=True)
class Expansion:
    """Each class's output: intercept + K(x, centres) @ alpha."""

    kernel: Kernel
    intercept: Array
    alpha: Array

    def __call__(self, rows: Array) -> Array:
        return self.intercept + self.kernel.dot(rows, self.alpha)

    def precise(self) -> "Expansion":
        """In double precision, so that a row's outputs do not depend on the rows that come with it."""
        return replace(self, kernel=GaussianKernel(self.kernel.centers, self.kernel.bandwidth, double=True))

    @classmethod
    def from_moments(cls, basis: KernelBasis, parts: list[ClassMoments], penalty: float) -> Self:
        """The fit on a limited basis, from the moments of the rows' parts."""
        sums = reduce(add, parts)
        total, priors = sums.total, sums.weights / sums.weights.sum()
        cross = sums.firsts.T / total.weight - np.outer(total.mean, priors)  # Cov[φ, 1{y = class}]
        theta = ridge_solve(total.covariance, cross, penalty)
        alpha = basis.whitener @ theta
        return cls(basis.kernel, priors - total.mean @ theta - basis.offset @ alpha, alpha)

    def sensitivity(self, rows: Array) -> Array:
        """Each input's root mean square gradient, over the rows and the classes."""
        values, centers = self.kernel(rows), self.kernel.centers
        # Gradients of Σ αₗ k(x, cₗ) are Σ αₗ k(x, cₗ)(cₗ − x) / σ², and σ is common to all inputs.
        gradients = (
            values @ (each[:, None] * centers).astype(values.dtype)
            - (values @ each.astype(values.dtype))[:, None] * rows
            for each in self.alpha.T
        )
        return np.sqrt(sum((gradient**2).mean(axis=0) for gradient in gradients))
