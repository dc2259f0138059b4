"""LSPC's two solvers: a kernel on every row, with leave-one-out; and on centres, from moments."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import get_lapack_funcs

from .._core.kernels import GaussianKernel, KernelBasis
from .._core.moments import Moments
from .._core.types import Array


@dataclass(frozen=True)
class Expansion:
    """Each class's output: intercept + K(x, centres) @ alpha."""

    kernel: GaussianKernel
    intercept: Array
    alpha: Array

    def __call__(self, rows: Array) -> Array:
        return self.intercept + self.kernel.dot(rows, self.alpha)

    @classmethod
    def on_all_rows(
        cls, kernel: GaussianKernel, gram: Array, targets: Array, shares: Array, penalty: float
    ) -> tuple[Self, Array]:
        """The fit to all classes from one factorisation, and each row's leave-one-out outputs.

        With G = (K + λ diag(1/shares))⁻¹, the free intercept turns G into M = G − G11ᵀG / 1ᵀG1. Then α = MY, and
        leaving out row i gives Yᵢ − αᵢ / Mᵢᵢ.
        """
        ridge = penalty / shares
        matrix = gram.astype(gram.dtype if ridge.min() > 2e-6 * len(gram) else float)
        matrix[np.diag_indices(len(gram))] += ridge + len(gram) * np.finfo(gram.dtype).eps / 4
        factorise, invert = get_lapack_funcs(("potrf", "trtri"), (matrix,))
        root = invert(factorise(matrix.T, lower=True, overwrite_a=True)[0], lower=True, overwrite_c=True)[0]
        solved = (root.T @ (root @ np.c_[targets, np.ones(len(gram))].astype(root.dtype))).astype(float)
        ones = solved[:, -1]
        intercept = solved[:, :-1].sum(axis=0) / ones.sum()
        alpha = solved[:, :-1] - np.outer(ones, intercept)
        diagonal = np.maximum(np.einsum("ij,ij->j", root, root) - ones**2 / ones.sum(), 1e-30)
        return cls(kernel, intercept, alpha), targets - alpha / diagonal[:, None]

    @classmethod
    def from_moments(cls, basis: KernelBasis, classes: list[Moments], penalty: float) -> Self:
        """The same objective on a limited basis, from each class's moments."""
        total = Moments.total(classes)
        priors = np.array([each.weight for each in classes]) / total.weight
        cross = np.column_stack([each.mean - total.mean for each in classes]) * priors
        theta = np.linalg.solve(total.covariance + penalty * np.eye(len(cross)), cross)
        alpha = basis.whitener @ theta
        return cls(basis.kernel, priors - total.mean @ theta - basis.offset @ alpha, alpha)

    def sensitivity(self, rows: Array) -> Array:
        """Each input's root mean square gradient, over the rows and the classes."""
        values, centers = self.kernel(rows), self.kernel.centers
        # Gradients of Σ αₗ k(x, cₗ) are Σ αₗ k(x, cₗ)(cₗ − x) / σ², and σ is common to all inputs.
        pulls = (
            values @ (each[:, None] * centers).astype(values.dtype)
            - (values @ each.astype(values.dtype))[:, None] * rows
            for each in self.alpha.T
        )
        return np.sqrt(sum((each**2).mean(axis=0) for each in pulls))
