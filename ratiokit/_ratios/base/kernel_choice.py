"""The `kernel` option: kernels other than the Gaussian, and a user's own."""

from collections.abc import Callable
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from ratiokit._core import Array, InputError, check_choice
from ratiokit._core.kernels import GaussianKernel, Kernel, KernelKind

KernelFunction: TypeAlias = Callable[[Array, Array], Array]
KernelChoice: TypeAlias = Literal["gaussian", "laplacian", "polynomial"] | KernelFunction

_CHECKED_CENTERS = 50  # enough to show that a function is no kernel
_ROUNDING = 1e-6  # of a kernel matrix's trace


class FunctionKernel(Kernel):
    """function(rows / σ, centres / σ)."""

    def __init__(self, function: KernelFunction, centers: Array, bandwidth: float, *, double: bool = False) -> None:
        super().__init__(centers, bandwidth)
        self._function, few = function, centers[:_CHECKED_CENTERS]
        gram = self._between(few, few)
        slack = _ROUNDING * abs(np.trace(gram))
        if np.abs(gram - gram.T).max() > slack or np.linalg.eigvalsh(gram)[0] < -slack:
            raise InputError("kernel must be symmetric and positive semi-definite, and on these rows it is not.")

    def __call__(self, rows: Array) -> Array:
        return self._between(rows, self.centers)

    def _between(self, rows: Array, centers: Array) -> Array:
        values = np.array(self._function(rows / self.bandwidth, centers / self.bandwidth), dtype=float)
        if values.shape != (len(rows), len(centers)) or not np.isfinite(values).all():
            raise InputError(
                f"kernel must give a finite number for each pair of rows: {len(rows):,} by {len(centers):,}. "
                f"It gave the shape {values.shape}."
            )
        return values


def _laplacian(a: Array, b: Array) -> Array:
    return np.exp(-cdist(a, b))


def _quadratic(a: Array, b: Array) -> Array:
    return (1 + a @ b.T) ** 2


_KINDS: dict[str, KernelKind] = {
    "gaussian": GaussianKernel,
    "laplacian": partial(FunctionKernel, _laplacian),
    "polynomial": partial(FunctionKernel, _quadratic),
}


def kernel_kind(kernel: KernelChoice) -> KernelKind:
    if callable(kernel):
        return partial(FunctionKernel, kernel)
    return _KINDS[check_choice("kernel, unless it is a function,", kernel, _KINDS)]
