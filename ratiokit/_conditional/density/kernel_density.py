"""The least-squares fit of p(x, y) / p(x), and its tuning."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import TINIEST, Array, blocks
from ratiokit._core.floats import log_sum_exp
from ratiokit._core.folds import N_FOLDS, assign_folds
from ratiokit._core.kernels import GaussianKernel, kernel_overlaps
from ratiokit._core.moments import Moments
from ratiokit._core.selection import Trial, best_of, select, while_improving
from ratiokit._core.spectrum import ridge_solve

TUNING_ROWS = 1000  # each setting is refitted in every fold
# No held-out row counts as less likely than this, in standard units, so that one stray cannot decide.
_LEAST_LOG_DENSITY = -8.0
_LEAST_SUM = 1e-200  # far above TINIEST, so that a row which no component reaches is unlikely


@dataclass(frozen=True)
class Gate:
    """The log weight αₗ k(x, uₗ) / Σ of each component. In logs, it is defined however far x is from the centres."""

    kernel: GaussianKernel
    log_alpha: Array

    def __call__(self, inputs: Array) -> Array:
        logs = self.kernel.exponents(inputs) + self.log_alpha
        return logs - log_sum_exp(logs)[:, None]


@dataclass(frozen=True)
class KernelDensity:
    """p(y | x) ∝ Σₗ αₗ k(x, uₗ) k(y, vₗ), with the `held_out` log-density of the tuning rows."""

    gate: Gate
    means: Array
    width: float
    regularization: float
    held_out: Array
    centers: Array  # (u, v) for every α, also those that are 0
    alpha: Array

    @classmethod
    def fit(
        cls,
        inputs: Array,
        y: Array,
        shares: Array,
        n_centers: int,
        bandwidths: Array,
        widths: Array | None,
        penalties: Array,
        centers: Array | None = None,
        groups: Array | None = None,
    ) -> Self:
        """Tune on the first rows, which must be in random order, by five-fold likelihood; then fit to all.

        The penalties are relative to the volume V of the response's kernel. Without `widths` it is the published
        method, in which they are not, and the response has the inputs' bandwidth. `centers` replace the first rows.
        """
        head = slice(TUNING_ROWS)
        u, v = (inputs[:n_centers], y[:n_centers]) if centers is None else np.hsplit(centers, [inputs.shape[1]])

        tests = assign_folds(len(y[head]), min(N_FOLDS, len(y)), None, groups=None if groups is None else groups[head])

        def volume(bandwidth: float) -> float:
            return float(np.pi * bandwidth**2) ** (y.shape[1] / 2) if widths is None else 1.0

        def path(bandwidth: float) -> Iterator[Trial[tuple[float, Array]]]:
            folds = _Folds(inputs[head], y[head], shares[head], (u, v), bandwidth, tests, are_rows=centers is None)
            tried, relative = [bandwidth] if widths is None else widths, penalties / volume(bandwidth)
            return while_improving((best_of(folds.trials(width, relative)) for width in tried), patience=2)

        best = select(path, bandwidths)
        (width, held_out), means = best.model, v
        on_x = GaussianKernel(u, best.bandwidth, double=True)
        on_y = GaussianKernel(means, width, double=True)
        parts = blocks(len(y))
        second = Moments.total(Moments.of(on_x(inputs[at]), shares[at]) for at in parts).second
        first = np.sum([shares[at] @ (on_x(inputs[at]) * on_y(y[at])) for at in parts], axis=0)
        alpha = _coefficients(second * kernel_overlaps(means, width), first, best.regularization)
        used = alpha > 0
        gate = Gate(GaussianKernel(on_x.centers[used], best.bandwidth, double=True), np.log(alpha[used]))
        unit = volume(best.bandwidth)
        return cls(gate, means[used], width, best.regularization * unit, held_out, np.c_[u, v], alpha / unit)


def _coefficients(second: Array, first: Array, penalty: float) -> Array:
    """max(0, (H + λI)⁻¹h). The scale of α is lost in normalising, so H's constant factor goes into λ."""
    return np.maximum(ridge_solve(second, first, penalty), 0)


class _Folds:
    """Each fold's sums that the response's bandwidth leaves alone. Centres that `are_rows` leave with their fold."""

    def __init__(
        self,
        inputs: Array,
        y: Array,
        shares: Array,
        centers: tuple[Array, Array],
        bandwidth: float,
        tests: list[Array],
        *,
        are_rows: bool,
    ) -> None:
        self._y, self._shares, self._bandwidth = y, shares / shares.sum(), bandwidth
        self._means, self._n_own = centers[1], len(centers[1]) * (are_rows and len(centers[1]) > 1)
        self._logs = GaussianKernel(centers[0], bandwidth, double=True).exponents(inputs)
        self._values = np.exp(np.maximum(self._logs, -40))
        self._tests = tests
        own = [Moments.of(self._values[test], self._shares[test]).second for test in self._tests]
        self._seconds = [sum(own) - each for each in own]

    def trials(self, width: float, penalties: Array) -> Iterator[Trial[tuple[float, Array]]]:
        y = self._y
        on_y = GaussianKernel(self._means, width, double=True)(y)
        overlaps, joint = kernel_overlaps(self._means, width), self._values * on_y
        logs = np.empty((len(y), len(penalties)))
        for test, second in zip(self._tests, self._seconds, strict=True):
            kept = ~np.isin(np.arange(len(self._means)), np.flatnonzero(test[: self._n_own]))
            matrix, first = (second * overlaps)[np.ix_(kept, kept)], (self._shares * ~test) @ joint[:, kept]
            alphas = np.column_stack([_coefficients(matrix, first, penalty) for penalty in penalties])
            near = self._logs[np.ix_(test, kept)]
            near = np.exp(np.maximum(near - near.max(axis=1, keepdims=True), -300))
            logs[test] = np.log((near * on_y[np.ix_(test, kept)]) @ alphas + TINIEST) - np.log(
                near @ alphas + _LEAST_SUM
            )
        logs -= y.shape[1] * np.log(np.sqrt(2 * np.pi) * width)
        unit = np.log(np.maximum(y.std(axis=0), TINIEST)).sum()
        for penalty, found in zip(penalties.tolist(), logs.T, strict=True):
            yield Trial(
                self._bandwidth, penalty, -self._shares @ np.logaddexp(found, _LEAST_LOG_DENSITY - unit), (width, found)
            )
