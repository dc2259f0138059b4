"""LSPC as published: a separate uLSIF fit for each class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from ratiokit._core import Array, Tunable
from ratiokit._core.folds import N_FOLDS, assign_folds, in_row_order
from ratiokit._core.kernels import GaussianKernel, KernelBasis, median_distance
from ratiokit._core.moments import kernel_moments
from ratiokit._core.samples import WeightedRows, draw
from ratiokit._core.scaling import Scaler
from ratiokit._core.selection import Trial, grid, select
from ratiokit._core.spectrum import Spectrum
from .class_fits import Expansion
from .class_rows import Units, joined

_BANDWIDTHS = np.array([0.1, 0.2, 0.5, 2 / 3, 1, 1.5, 2, 5, 10])  # in median distances
_PENALTIES = np.logspace(-2, 0, 5)
_TUNING_ROWS = 1000  # each setting is refitted in every fold


@dataclass(frozen=True)
class Classwise:
    """The centres are the `given` ones, or each class's own rows, of which at most `limit` are drawn in all."""

    scaler: Scaler
    given: Array | None
    limit: int
    seed: int

    def fits(self, classes: list[WeightedRows], bandwidth: float, penalties: Array) -> list[Expansion]:
        """For each penalty: every class's (H + λI)⁻¹h, with H = E[kkᵀ] and h = E[k · 1{y = class}]."""
        whole, rng = joined(classes), np.random.default_rng(self.seed)
        centers, solutions = [], []
        for sample in classes:
            own = self.scaler(sample.rows[draw(len(sample), -(-self.limit * len(sample) // len(whole)), rng)])
            basis = KernelBasis.plain(own if self.given is None else self.given, bandwidth)
            total = kernel_moments(basis, self.scaler, whole)
            spectrum, first = Spectrum.of(total.second), kernel_moments(basis, self.scaler, sample, second=False).first
            centers.append(basis.kernel.centers)
            solutions.append([spectrum.solve(first, total.weight * penalty)[:, None] for penalty in penalties])
        kernel = GaussianKernel(np.vstack(centers) if self.given is None else self.given, bandwidth, double=True)
        alphas = (block_diag(*each) if self.given is None else np.hstack(each) for each in zip(*solutions, strict=True))
        return [Expansion(kernel, np.zeros(len(classes)), alpha) for alpha in alphas]

    def tuned(
        self, classes: list[WeightedRows], priors: Array, bandwidth: Tunable, penalty: Tunable, rng: np.random.Generator
    ) -> tuple[Trial[Array], Units]:
        """The setting of least held-out squared loss, its held-out outputs, and the rows that they belong to."""
        units, penalties = Units.of(classes, priors, _TUNING_ROWS, rng), grid("regularization", penalty, _PENALTIES)
        rows, mass = self.scaler(units.rows), units.shares[:, None] * units.targets
        folds = assign_folds(len(rows), min(N_FOLDS, len(rows)), rng, units.targets.argmax(axis=1))

        def held_out(width: float, fold: Array) -> Array:
            kept = mass * ~fold[:, None]
            kept = np.where(kept.any(axis=0), kept, mass)  # a class must keep a row
            fits = self.fits([WeightedRows(units.rows, each)[each > 0] for each in kept.T], width, penalties)
            return np.stack([fit(rows[fold]) for fit in fits], axis=1)

        def path(width: float) -> Iterator[Trial[Array]]:
            outputs = in_row_order(folds, (held_out(width, fold) for fold in folds)).swapaxes(0, 1)
            for each, found in zip(penalties.tolist(), outputs, strict=True):
                yield Trial(width, each, np.sum(units.shares @ (np.maximum(found, 0) - units.targets) ** 2), found)

        return select(path, grid("bandwidth", bandwidth, median_distance(rows) * _BANDWIDTHS)), units
