"""The Gaussian kernel, and the bases built on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from scipy.spatial.distance import cdist, pdist

from .threads import blocks, in_threads
from .types import Array

# Rows in, features out.
Basis: TypeAlias = Callable[[Array], Array]

# Entries in a block of kernel values: a megabyte, which stays in cache.
_BLOCK_ENTRIES = 2**18
# exp(−40) is as good as zero, and its square is not yet subnormal, on which processors crawl.
_LOWEST_EXPONENT = -40.0
# Single precision errs by about 1e-7 ‖c‖²/σ² in the exponent. Past this ‖c‖²/σ² we use double.
_SINGLE_REACH = 2e3


class GaussianKernel:
    """k(x, c) = exp(−‖x − c‖² / 2σ²) on fixed centres, in single precision where that is safe.

    Rows and centres must be roughly centred on the origin, as a `Scaler` leaves them.
    """

    def __init__(self, centers: Array, bandwidth: float, *, double: bool = False) -> None:
        self.centers, self.bandwidth = centers, bandwidth
        scaled = centers / bandwidth
        squares = np.einsum("ij,ij->i", scaled, scaled)
        self._reach = float(squares.max())
        self.dtype = np.float64 if double or self._reach > _SINGLE_REACH else np.float32
        # −½‖x − c‖² = [x, −½‖x‖², 1] · [c, 1, −½‖c‖²], so one product gives every exponent.
        self._right = np.vstack([scaled.T, np.ones(len(centers)), -squares / 2]).astype(self.dtype)

    def __len__(self) -> int:
        return len(self.centers)

    def __call__(self, rows: Array) -> Array:
        """The (n_rows, n_centers) kernel values."""
        left, reach = self._extend(rows)
        return self._values(left, reach)

    def blocks(self, rows: Array) -> Iterator[tuple[slice, Array]]:
        """The kernel values a cache-sized block of rows at a time, each with its place in `rows`."""
        left, reach = self._extend(rows)
        for at in blocks(len(rows), max(_BLOCK_ENTRIES // len(self), 32)):
            yield at, self._values(left[at], reach)

    def dot(self, rows: Array, coefficients: Array) -> Array:
        """K(rows, centres) @ coefficients, on threads and without storing K."""
        coefficients = coefficients.astype(self.dtype)

        def part(at: slice) -> Array:
            return np.concatenate([values @ coefficients for _, values in self.blocks(rows[at])])

        parts = blocks(len(rows), max(16 * _BLOCK_ENTRIES // len(self), 128))
        return np.concatenate(list(in_threads(part, parts)), dtype=float)

    def _extend(self, rows: Array) -> tuple[Array, float]:
        left = np.empty((len(rows), rows.shape[1] + 2), self.dtype)
        scaled = np.multiply(rows, 1 / self.bandwidth, out=left[:, :-2], casting="same_kind")
        left[:, -2] = np.einsum("ij,ij->i", scaled, scaled) / -2
        left[:, -1] = 1
        return left, -2 * float(left[:, -2].min())

    def _values(self, left: Array, reach: float) -> Array:
        if self._reach > _SINGLE_REACH**3:  # a wild centre, for which even double precision cancels
            exponent = cdist(left[:, :-2], self._right[:-2].T, "sqeuclidean") / -2
        else:
            exponent = left @ self._right
        if (reach**0.5 + self._reach**0.5) ** 2 / -2 < _LOWEST_EXPONENT:
            np.clip(exponent, _LOWEST_EXPONENT, 0, out=exponent)
        return np.exp(exponent, out=exponent)


@dataclass(frozen=True)
class KernelBasis:
    """Nyström features φ(x) = Wᵀ(k(x) − offset), in which ‖θ‖ is the kernel norm of θᵀφ.

    W whitens the centres' own kernel matrix, less the directions that are lost in rounding. The
    offset, the centres' mean kernel value, keeps single-precision products of features accurate.
    """

    kernel: GaussianKernel
    offset: Array
    whitener: Array

    @classmethod
    def on(cls, centers: Array, bandwidth: float) -> Self:
        gram = GaussianKernel(centers, bandwidth, double=True)(centers)
        values, vectors = np.linalg.eigh(gram)
        keep = values > 1e-6 * len(centers)
        kernel = GaussianKernel(centers, bandwidth)
        return cls(kernel, gram.mean(axis=0).astype(kernel.dtype), vectors[:, keep] / np.sqrt(values[keep]))

    def __call__(self, rows: Array) -> Array:
        values = self.kernel(rows)
        values -= self.offset
        return values @ self.whitener.astype(values.dtype)

    def dot(self, rows: Array, coefficients: Array) -> Array:
        """φ(rows) @ coefficients, without forming φ."""
        on_centers = self.whitener @ coefficients
        return self.kernel.dot(rows, on_centers) - self.offset @ on_centers


def median_distance(rows: Array) -> float:
    """The usual yardstick for a bandwidth, from at most 200 evenly spaced rows. Ties do not count."""
    distances = pdist(rows[:: -(-len(rows) // 200)])
    distances = distances[distances > 0]
    return float(np.median(distances)) if len(distances) else 1.0
