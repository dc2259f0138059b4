"""Kernels on fixed centres, and the bases built on them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist, pdist

from .parallel import blocks, in_threads
from .spectrum import Spectrum
from .types import Array

# Entries in a block of kernel values: a megabyte, which stays in cache.
_BLOCK_ENTRIES = 2**18
# exp(−40) is as good as zero, and its square is not yet subnormal, on which processors crawl.
_LOWEST_EXPONENT = -40.0
# Single precision errs by about 1e-7 ‖c‖²/σ² in the exponent. Past this ‖c‖²/σ² we use double.
_SINGLE_LIMIT = 2e3
_MAX_STORED_BYTES = 4e8  # a larger kernel matrix is recomputed for each product
_ROUNDING = 1e-6  # for each centre: the eigenvalues that single-precision kernel values cannot resolve
_YARDSTICK_ROWS = 200  # give a median distance to within a few per cent


class Kernel(ABC):
    """k(x, c) on fixed centres. Without `double`, it may work in single precision."""

    dtype: type[np.floating] = np.float64

    def __init__(self, centers: Array, bandwidth: float, *, double: bool = False) -> None:
        self.centers, self.bandwidth = centers, bandwidth
        self._block_rows = max(_BLOCK_ENTRIES // len(centers), 32)

    def __len__(self) -> int:
        return len(self.centers)

    @abstractmethod
    def __call__(self, rows: Array) -> Array:
        """The (n_rows, n_centers) kernel values."""

    def blocks(self, rows: Array) -> Iterator[tuple[slice, Array]]:
        """The kernel values a cache-sized block of rows at a time, each with its place in `rows`."""
        return ((at, self(rows[at])) for at in blocks(len(rows), self._block_rows))

    def dot(self, rows: Array, coefficients: Array) -> Array:
        """K(rows, centres) @ coefficients, on threads and without storing K."""
        coefficients = coefficients.astype(self.dtype)

        def part(at: slice) -> Array:
            return np.concatenate([values @ coefficients for _, values in self.blocks(rows[at])])

        parts = blocks(len(rows), 8 * self._block_rows)
        return np.concatenate(list(in_threads(part, parts)), dtype=float)


# A kernel's class, or whatever else makes one from its constructor's arguments.
KernelKind = Callable[..., Kernel]


class GaussianKernel(Kernel):
    """k(x, c) = exp(−‖x − c‖² / 2σ²) on fixed centres, in single precision where that is safe.

    Rows and centres must be roughly centred on the origin, as a `Scaler` leaves them.
    """

    def __init__(self, centers: Array, bandwidth: float, *, double: bool = False) -> None:
        super().__init__(centers, bandwidth)
        scaled = centers / bandwidth
        squares = np.einsum("ij,ij->i", scaled, scaled)
        self._reach = float(squares.max())
        self.dtype = np.float64 if double or self._reach > _SINGLE_LIMIT else np.float32
        # −½‖x − c‖² = [x, −½‖x‖², 1] · [c, 1, −½‖c‖²], so one product gives every exponent.
        self._right = np.vstack([scaled.T, np.ones(len(centers)), -squares / 2]).astype(self.dtype)

    def __call__(self, rows: Array) -> Array:
        left, reach = self._extend(rows)
        return self._values(left, reach)

    def blocks(self, rows: Array) -> Iterator[tuple[slice, Array]]:
        left, reach = self._extend(rows)
        for at in blocks(len(rows), self._block_rows):
            yield at, self._values(left[at], reach)

    def exponents(self, rows: Array) -> Array:
        """The logs of the kernel values, with no floor."""
        return self._exponents(self._extend(rows)[0])

    def log_dot(self, rows: Array, weights: Array) -> Array:
        """log(K @ weights) for positive weights, accurate however far the rows are from the centres."""
        left, weights, logs = self._extend(rows)[0], weights.astype(self.dtype), []
        for at in blocks(len(rows), self._block_rows):
            exponent = self._exponents(left[at])
            peak = exponent.max(axis=1)
            exponent -= peak[:, None]
            logs.append(peak + np.log(np.exp(np.maximum(exponent, _LOWEST_EXPONENT, out=exponent)) @ weights))
        return np.concatenate(logs, dtype=float)

    def _extend(self, rows: Array) -> tuple[Array, float]:
        left = np.empty((len(rows), rows.shape[1] + 2), self.dtype)
        scaled = np.multiply(rows, 1 / self.bandwidth, out=left[:, :-2], casting="same_kind")
        left[:, -2] = np.einsum("ij,ij->i", scaled, scaled) / -2
        left[:, -1] = 1
        return left, -2 * float(left[:, -2].min())

    def _exponents(self, left: Array) -> Array:
        if self._reach > _SINGLE_LIMIT**3:  # a wild centre, for which even double precision cancels
            return cdist(left[:, :-2], self._right[:-2].T, "sqeuclidean") / -2
        return left @ self._right

    def _values(self, left: Array, reach: float) -> Array:
        exponent = self._exponents(left)
        if (reach**0.5 + self._reach**0.5) ** 2 / -2 < _LOWEST_EXPONENT:
            np.clip(exponent, _LOWEST_EXPONENT, 0, out=exponent)
        return np.exp(exponent, out=exponent)


@dataclass(frozen=True)
class KernelBasis:
    """Nyström features φ(x) = Wᵀ(k(x) − offset), in which ‖θ‖ is the kernel norm of θᵀφ.

    W whitens the centres' own kernel matrix, less the directions that are lost in rounding. The
    offset, the centres' mean kernel value, keeps single-precision products of features accurate.
    """

    kernel: Kernel
    offset: Array
    whitener: Array

    @classmethod
    def on(cls, centers: Array, bandwidth: float, kind: KernelKind = GaussianKernel) -> Self:
        gram = gram_matrix(centers, bandwidth, kind)
        whitener = Spectrum.of(gram).whitener(least=_ROUNDING * np.trace(gram))
        kernel = kind(centers, bandwidth)
        return cls(kernel, gram.mean(axis=0).astype(kernel.dtype), whitener)

    @classmethod
    def plain(cls, centers: Array, bandwidth: float, kind: KernelKind = GaussianKernel) -> Self:
        """The kernel values themselves, in double precision since nothing centres them."""
        return cls(kind(centers, bandwidth, double=True), np.zeros(len(centers)), np.eye(len(centers)))

    def __call__(self, rows: Array) -> Array:
        values = self.kernel(rows)
        values -= self.offset
        return values @ self.whitener.astype(values.dtype)

    def uncentred(self) -> "KernelBasis":
        """Without the offset, for a model that has no intercept to absorb it."""
        return replace(self, offset=np.zeros_like(self.offset))

    def dot(self, rows: Array, coefficients: Array) -> Array:
        """φ(rows) @ coefficients, without forming φ."""
        on_centers = self.whitener @ coefficients
        return self.kernel.dot(rows, on_centers) - self.offset @ on_centers


def gram_matrix(rows: Array, bandwidth: float, kind: KernelKind = GaussianKernel) -> Array:
    """The kernel between each two rows, in double precision."""
    return kind(rows, bandwidth, double=True)(rows)


def kernel_overlaps(centers: Array, bandwidth: float) -> Array:
    """∫ k(x, cₗ) k(x, cₘ) dx, over its value (πσ²)^(d/2) at cₗ = cₘ."""
    return gram_matrix(centers, np.sqrt(2) * bandwidth)


def median_distance(rows: Array) -> float:
    """The usual yardstick for a bandwidth, from evenly spaced rows. Ties do not count."""
    distances = pdist(rows[:: -(-len(rows) // _YARDSTICK_ROWS)])
    distances = distances[distances > 0]
    return float(np.median(distances)) if len(distances) else 1.0


class KernelMatrix:
    """The kernel matrix of some rows, to multiply by: stored if it is small, else recomputed in blocks."""

    def __init__(
        self, rows: Array, bandwidth: float, kind: KernelKind = GaussianKernel, *, double: bool = False
    ) -> None:
        self._rows, self._kernel = rows, kind(rows, bandwidth, double=double)
        self._dtype: np.dtype[np.floating] = np.dtype(self._kernel.dtype)
        self._blocks: list[Array] = []
        if len(rows) ** 2 * self._dtype.itemsize <= _MAX_STORED_BYTES:
            # Blocks this large are each worth a thread.
            parts = blocks(len(rows), 16 * _BLOCK_ENTRIES // len(rows))
            self._blocks = list(in_threads(lambda at: self._kernel(rows[at]), parts))

    def __matmul__(self, vector: Array) -> Array:
        if not self._blocks:
            return self._kernel.dot(self._rows, vector)
        vector = vector.astype(self._dtype)
        return np.concatenate(list(in_threads(lambda block: block @ vector, self._blocks)), dtype=float)

    def dense(self) -> Array:
        return np.vstack(self._blocks) if self._blocks else self._kernel(self._rows)

    @property
    def rounding(self) -> float:
        """The relative error to expect in a product."""
        return 10 * float(np.finfo(self._dtype).eps)
