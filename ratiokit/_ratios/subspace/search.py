"""The search for the subspace in which two samples differ, shared by `SubspaceRatio` and `AutoRatio`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ratiokit._core import TINIEST, TINY, Array
from ratiokit._core.losses import LogisticLoss
from ratiokit._core.manifold import maximize
from ratiokit._core.projection import ProjectedFit
from ratiokit._core.samples import Pool
from ratiokit._core.scaling import clip
from ratiokit._core.solvers import Solution
from ratiokit._core.spectrum import whitener

_N_PURSUITS, _PURSUED_VALUES = (64, 256), 300_000  # random starts, which climb together: more where rows are few
# With no difference, the tallest peak is about 1.85 a dimension in units of its variance. This is 3 or 4 deviations
# more.
_PEAK_A_DIMENSION, _PEAK_MARGIN = 2.0, 7.0
_FREQUENCIES = np.linspace(1.5, 3, 14)  # low ones have broad peaks, and high ones tall peaks
_DISTINCT = 0.8  # the cosine below which two directions are different finds
_NEW = 0.1  # of a direction's squared length, outside the frame that it would join
_GROWING_STEPS = 15  # enough to judge a direction; the final frame gets more
# More dimensions need more kernels, and wider ones.
_CENTERS, _CENTERS_EACH, _BANDWIDTH, _BANDWIDTH_EACH = 100, 30, 0.4, 0.2
_RELATIVE_RANGE = 0.06, 1.94  # keeps the plain ratio within a factor of about 30


def whitened(pool: Pool) -> tuple[Pool, Array]:
    """The pool with unit covariance under the even mixture of its samples, and the matrix that does that."""
    rows, shares = clip(pool.rows), pool.mass.mean(axis=0)
    matrix = whitener(rows, shares)
    return pool.with_rows((rows - shares @ rows) @ matrix), matrix


class ProjectedDivergence(ProjectedFit):
    """The uLSIF estimate of the relative Pearson divergence between the samples, as projected on a frame.

    That fit is a regression of each unit's share of the numerator. The relative ratio (β = ½) is bounded,
    so no few rows can dominate the search.
    """

    def __init__(self, pool: Pool, centers: Array, bandwidth: float) -> None:
        base, penalty = pool.mass.mean(axis=0), 2 / pool.counts.sum(axis=1).min()
        super().__init__(pool.rows, (pool.numerator / base)[:, None], base, centers, bandwidth, penalty)

    def ratio(self, frame: Array, rows: Array) -> Array:
        """The plain ratio that the fit on `frame` implies at other whitened rows."""
        relative = np.clip(self.predict(frame, rows)[:, 0], *_RELATIVE_RANGE)
        return relative / (2 - relative)


@dataclass(frozen=True)
class Found:
    """A frame, and the nats that its ratio gained on rows that the search did not see."""

    frame: Array
    gain: float


class Search:
    """Grows a subspace of a whitened pool, a direction at a time."""

    def __init__(self, pool: Pool, rng: np.random.Generator, solver: str = "cg") -> None:
        self._pool, self._solver = pool, solver
        self._centers, self._rng = pool.centers(_CENTERS, rng), rng

    @cached_property
    def _directions(self) -> Array:
        return _informed_directions(self._pool, self._rng)

    def objective(self, n_components: int) -> ProjectedDivergence:
        centers = self._centers[: _CENTERS_EACH * n_components]
        return ProjectedDivergence(self._pool, centers, _BANDWIDTH + _BANDWIDTH_EACH * n_components)

    def grow(self, frame: Array) -> Solution:
        """The best frame with one more direction than `frame`."""
        fresh = self._directions - frame @ (frame.T @ self._directions)
        starts = [np.c_[frame, direction] for direction in fresh.T if direction @ direction > _NEW]
        return self.refine(starts or [np.linalg.svd(frame)[0][:, : frame.shape[1] + 1]], _GROWING_STEPS)

    def refine(self, starts: list[Array], max_iter: int) -> Solution:
        return maximize(self.objective(starts[0].shape[1]), starts, self._solver, max_iter=max_iter)


def choose_dimension(
    pool: Pool, held_out: Array, rng: np.random.Generator, solver: str, most: int, patience: int
) -> Found:
    """Search outside the mask `held_out`, adding directions for as long as the rows inside it gain."""
    search, test = Search(pool[~held_out], rng, solver), pool[held_out]
    frame, loss, best = np.empty((pool.rows.shape[1], 0)), LogisticLoss.on(test), None
    for size in range(1, most + 1):
        frame = search.grow(frame).point
        choice = Found(frame, loss.gain(np.log(search.objective(size).ratio(frame, test.rows))))
        if best is None or choice.gain > max(best.gain, 0) + 1:  # a further direction must earn a nat
            best = choice
        if size - best.frame.shape[1] * (best.gain > 0) >= patience:
            break
    assert best is not None
    return best


def clear_direction(pool: Pool, rng: np.random.Generator, design_effect: float) -> Array | None:
    """A direction along which the samples' characteristic functions differ by more than a search finds in noise."""
    rows, contrast = pool.rows, pool.numerator - pool.denominator
    direction = _pursue(rows, contrast, _unit(_random_starts(rows, rng)), 1)
    height = np.abs(contrast @ np.exp(1j * _FREQUENCIES[-1] * rows @ direction[:, 0])) ** 2
    least = (_PEAK_A_DIMENSION * rows.shape[1] + _PEAK_MARGIN) * design_effect * (contrast @ contrast)
    return direction if height > least else None


def _random_starts(rows: Array, rng: np.random.Generator) -> Array:
    return rng.normal(size=(rows.shape[1], np.clip(_PURSUED_VALUES // len(rows), *_N_PURSUITS)))


def _informed_directions(pool: Pool, rng: np.random.Generator) -> Array:
    """Unit columns along which the samples' means, variances or shapes differ most."""
    rows, contrast = pool.rows, pool.numerator - pool.denominator
    values, vectors = np.linalg.eigh((rows.T * contrast) @ rows)
    second = vectors[:, np.argsort(-np.abs(values))[:4]]
    starts = np.c_[contrast @ rows, second, _random_starts(rows, rng)]
    directions = np.c_[starts[:, :3], _pursue(rows, contrast, _unit(starts))]
    return _unit(directions)


def _pursue(rows: Array, contrast: Array, directions: Array, count: int = 5) -> Array:
    """Climb |E_nu − E_de| of exp(iω u·x) from many directions u at once, and keep the best distinct ends.

    This sees differences of shape that leave means and covariances alone. ω rises as the climb goes on.
    """
    rows, weighted = rows.astype(np.float32), (np.c_[rows, np.ones(len(rows))].T * contrast).astype(np.float32)
    for frequency in _FREQUENCIES:
        phase = rows @ (frequency * directions).astype(np.float32)
        cosine, sine = weighted @ np.cos(phase), weighted @ np.sin(phase)
        height = cosine[-1] ** 2 + sine[-1] ** 2
        slope = sine[-1] * cosine[:-1] - cosine[-1] * sine[:-1]
        slope -= directions * (slope * directions).sum(axis=0)
        # Near a Gaussian, Stein's identity puts the curvature at ω times the height: a Newton step.
        step = slope / (frequency * height + TINY)
        directions = _unit(directions + step / np.maximum(np.linalg.norm(step, axis=0), 1))
    kept: list[Array] = []
    for direction in directions.T[np.argsort(-height)]:
        if len(kept) < count and all(abs(direction @ other) < _DISTINCT for other in kept):
            kept.append(direction)
    return np.transpose(kept)


def _unit(columns: Array) -> Array:
    return columns / np.maximum(np.linalg.norm(columns, axis=0), TINIEST)
