"""The search for the few directions of x that hold what it says about a response."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ratiokit._core import Array
from ratiokit._core.folds import assign_folds
from ratiokit._core.kernels import KernelBasis, median_distance
from ratiokit._core.manifold import maximize
from ratiokit._core.projection import ProjectedFit
from ratiokit._core.ridge import RidgePath
from ratiokit._core.selection import Trial, best_of, while_improving
from ratiokit._core.solvers import Solution

_MAX_AUTOMATIC = 5  # dimensions; in more, a kernel fit is too coarse to show a gain
_CHARGE = 2.2  # nats for each parameter of the frame: AIC's one, and more for the search
_RIDGES = (0.0, 0.3, 2.0, 12.0, 70.0, 400.0)  # on the components, weakest first
_WIDTHS, _PENALTIES = (2.0, 1.3, 0.8, 0.5), (1e-2, 1e-3, 1e-4)  # the former times the root of the dimension
_ROUGH_WIDTH, _ROUGH_WIDTH_EACH = 0.5, 0.4  # a bandwidth for a first search, which grows with the dimension
_SEARCH_PRECISION = 0.03  # all but none: the few centres do the smoothing
_START_CENTERS, _START_WIDTH, _START_PRECISION = 150, 0.7, 0.3  # of the fit in all columns, whose slopes give starts
_LEAST_NOISE, _LEAST_SIGNAL = 1e-3, 0.003  # of a response's variance, so that no weight is infinite or 0
# A frame is best found with a smoother fit than predicts best, since the search exploits any wiggle.
_OVERSMOOTHING = 1.3
SEARCH_ROWS = 4000  # each step of a search visits all


@dataclass(frozen=True)
class _Shrunk:
    """An objective less ½ Σ cost · ‖row of the frame‖²: a ridge on the components, in whitened coordinates."""

    fit: ProjectedFit
    cost: Array

    def __call__(self, frame: Array) -> tuple[float, Array]:
        value, gradient = self.fit(frame)
        return value - float(self.cost @ (frame**2).sum(axis=1)) / 2, gradient - self.cost[:, None] * frame

    def linearize(self, frame: Array) -> Array:
        return self.fit.linearize(frame) - np.diag(self.cost)


@dataclass(frozen=True)
class Smooth:
    """The best kernel regression of the response's features on a projection, by leave-one-out.

    `information` is −½ log det of the held-out residuals' covariance, about the Shannon information that it
    captures. `targets` are the features weighted as generalised least squares would weight them.
    """

    bandwidth: float
    information: float
    targets: Array


@dataclass(frozen=True)
class Reducer:
    """Whitened `rows` in random order, and orthonormal features `psi` of their response."""

    rows: Array
    psi: Array
    solver: str = "cg"

    def rough(self, size: int, previous: Array | None = None) -> Array:
        """A good frame of `size` directions, from informed starts and from `previous`, which has one fewer."""
        informed = self._informed()
        starts = [axes[:, :size] for axes in informed]
        if previous is not None:
            starts += [np.c_[previous, self._beyond(previous, axes)] for axes in informed]
        objective = self._objective(self.psi, size, _ROUGH_WIDTH + _ROUGH_WIDTH_EACH * size)
        return maximize(objective, starts, self.solver, n_finalists=3, max_iter=10).point

    def search(self, size: int, previous: Array | None = None) -> Solution:
        return self.refine(self.rough(size, previous))

    def refine(
        self, frame: Array, max_iter: int = 100, cost: Array | None = None, smooth: Smooth | None = None
    ) -> Solution:
        """Retune the bandwidth and the response's weights at `frame`, and climb from there."""
        smooth = smooth or self.smooth(frame)
        fit = self._objective(smooth.targets, frame.shape[1], smooth.bandwidth)
        return maximize(fit if cost is None else _Shrunk(fit, cost), [frame], self.solver, max_iter=max_iter)

    def choose(self) -> Solution:
        """Add directions while each gains more than the search could have got from noise."""
        n, width = self.rows.shape

        def trials() -> Iterator[Trial[Solution]]:
            frame = None
            for size in range(1, min(width, _MAX_AUTOMATIC) + 1):
                solution = self.search(size, frame)
                frame = solution.point
                charge = _CHARGE * size * (width - (size - 1) / 2) / n
                yield Trial(np.nan, np.nan, charge - self.smooth(frame).information, solution)

        return best_of(while_improving(trials())).model

    def shrink(self, found: Solution, lengths: Array) -> Solution:
        """Choose a ridge on the components by three-fold cross-validation.

        Each is tried, since a direction that fits noise may resist the weak ones, and give way to a strong one.
        `lengths` are the squared lengths that the whitened axes have in standardised columns.
        """
        frame, n = found.point, len(self.rows)
        smooth, folds = self.smooth(frame), assign_folds(n, 3, None)
        parts = [replace(self, rows=self.rows[~fold], psi=self.psi[~fold]) for fold in folds]
        smooths = [replace(smooth, targets=smooth.targets[~fold]) for fold in folds]
        costs = (lengths - lengths.min()) * np.sum(smooth.targets**2) / n**2

        def trials() -> Iterator[Trial[None]]:
            # Each fold searches afresh: a frame that saw all rows would flatter the weakest ridge.
            frames = [part.rough(frame.shape[1]) for part in parts]
            for strength in _RIDGES:
                loss = 0.0
                for k, (part, own, fold) in enumerate(zip(parts, smooths, folds, strict=True)):
                    frames[k] = part.refine(frames[k], 15, strength * costs, own).point
                    fit = part._objective(own.targets, frame.shape[1], own.bandwidth)
                    loss += np.sum((fit.predict(frames[k], self.rows[fold]) - smooth.targets[fold]) ** 2)
                yield Trial(np.nan, strength, loss, None)

        strength = best_of(trials()).regularization
        return self.refine(frame, cost=strength * costs, smooth=smooth) if strength else found

    def smooth(self, frame: Array) -> Smooth:
        projected, size = self.rows @ frame, frame.shape[1]

        def trial(bandwidth: float) -> Trial[Array]:
            path = RidgePath(KernelBasis.on(projected[: _n_centers(size)], bandwidth)(projected))
            residuals = (self.psi - path.held_out(self.psi, penalty) for penalty in _PENALTIES)
            covariances = [each.T @ each / len(each) + _LEAST_NOISE * np.eye(each.shape[1]) for each in residuals]
            return best_of(Trial(bandwidth, np.nan, np.linalg.slogdet(each)[1] / 2, each) for each in covariances)

        best = best_of(while_improving(trial(width * size**0.5) for width in _WIDTHS))
        left, axes = np.linalg.eigh(best.model)
        # A direction of the response counts by its signal over its noise; one with no signal, hardly at all.
        weights = np.sqrt(np.maximum(1 - left, _LEAST_SIGNAL) ** 0.5 / left)
        information = float(-np.log(np.minimum(left, 1)).sum() / 2)
        return Smooth(_OVERSMOOTHING * best.bandwidth, information, self.psi @ axes * weights)

    def _objective(self, targets: Array, size: int, bandwidth: float) -> ProjectedFit:
        n = len(self.rows)
        return ProjectedFit(
            self.rows, targets, np.full(n, 1 / n), self.rows[: _n_centers(size)], bandwidth, _SEARCH_PRECISION / n
        )

    def _informed(self) -> list[Array]:
        """Axes, best first, along which the response moves the mean of x, its spread, both, or a kernel fit."""
        x, psi, n = self.rows, self.psi[:, :4], len(self.rows)
        means = x.T @ self.psi / n
        spreads = [(x.T * each) @ x / n for each in (psi - x @ means[:, :4]).T]
        first, second = means @ means.T, sum(spread @ spread for spread in spreads) / 2

        basis = KernelBasis.on(x[:_START_CENTERS], _START_WIDTH * median_distance(x))
        on_centers = basis.whitener @ RidgePath(basis(x)).solve(psi, _START_PRECISION / n)[1]
        values = basis.kernel(x)
        slopes = np.vstack(
            [(values * each) @ x[:_START_CENTERS] - (values @ each)[:, None] * x for each in on_centers.T]
        )
        return [np.linalg.eigh(matrix)[1][:, ::-1] for matrix in (first, second, first + second, slopes.T @ slopes)]

    @staticmethod
    def _beyond(frame: Array, axes: Array) -> Array:
        """The first of `axes` that is mostly new to `frame`."""
        fresh = ((axes - frame @ (frame.T @ axes)) ** 2).sum(axis=0)
        return axes[:, np.argmax(fresh >= min(0.5, fresh.max()))]


def _n_centers(size: int) -> int:
    return min(10 + 20 * size, 100)
