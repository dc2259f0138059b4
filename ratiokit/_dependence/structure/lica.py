"""Independent components, by least squared-loss mutual information."""

from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import ArrayLike
from scipy.special import ndtr
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ratiokit._core import Array, InputError, Seed, check_limit, generator, threads, with_options
from ratiokit._core.kernels import GaussianKernel
from ratiokit._core.ranks import orthonormal_ranks
from ratiokit._core.samples import draw
from ratiokit._core.scaling import Scaler
from ratiokit._core.solvers import Solution
from ratiokit._core.spectrum import ridge_solve, whitener
from ratiokit._dependence.projector import Projector, signed

MAX_SOURCES = 20  # each sweep visits every pair
_GRID_ROWS, _FITTING_ROWS = 2000, 50_000  # place an angle to within a step of the grid; and to a fifth of a degree
_ANGLES = np.arange(-6, 6) * np.pi / 24  # a quarter turn, after which outputs only swap
_SETTLED = 0.2  # radians: under two steps of the grid
_SCORE_KERNELS = ((1.0, 0.3), (0.3, 3.0))  # bandwidths and penalties. Narrow kernels have steep, and so noisy, slopes
_LEAST_CURVATURE = 0.02  # above a Gaussian's, at which a pair's equations are singular
_LONGEST_STEP = 0.1  # about one step of the grid
_SHORTEN, _LENGTHEN = 0.5, 1.2  # as in Rprop
_TOLERANCE = 0.01  # in standard errors
_MAX_STEPS = 200  # separable sources take under 30


@with_options
class LICA(Projector):
    """Least-squares independent component analysis (Suzuki and Sugiyama, 2011).

    Finds the W whose outputs Wx have the least squared-loss mutual information. That sees any dependence, so
    it separates sources that a fixed contrast such as kurtosis cannot. At most one source may be Gaussian.

    We sum the information over pairs of outputs, which for a linear mixture vanishes only if all are
    independent (Comon, 1994). A grid over each pair's angle gives the start, and Gauss-Newton steps, which
    do not keep the outputs uncorrelated, finish. It takes up to 20 columns, and uses at most 50,000 rows.

    Parameters
    ----------
    random_state, n_jobs
        As for `ULSIF`.

    Attributes
    ----------
    components_ : (n_sources, n_columns) array
        The unmixing matrix. The sources have unit variance, and the least Gaussian comes first. There are
        fewer sources than columns if those are collinear or constant.
    mixing_ : array
        Its inverse.
    mean_ : array
    non_gaussianity_ : array
        Each source's Pearson divergence from the Gaussian. Two sources near 0 cannot be told apart.
    n_iter_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import LICA
    >>> mixing = np.array([[1, 1], [0, 2]])
    >>> X = np.random.default_rng(0).uniform(-(3**0.5), 3**0.5, (2000, 2)) @ mixing.T
    >>> np.sort(abs(LICA().fit(X).components_ @ mixing).round(1))
    array([[0., 1.],
           [0., 1.]])
    """

    random_state: Seed = 0
    n_jobs: int | None = None

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """`y` is ignored, as in any unsupervised transformer."""
        rows, rng = validate_data(self, X, dtype=float, ensure_min_samples=2), generator(self.random_state)
        check_limit("X has", rows.shape[1], "columns", MAX_SOURCES, "Reduce them by PCA first.")
        if len(rows) <= rows.shape[1]:
            raise InputError(
                f"X has {len(rows)} rows and {rows.shape[1]} columns. It needs many more rows than columns."
            )
        mean, rows = rows.mean(axis=0), rng.permutation(rows[draw(len(rows), _FITTING_ROWS, rng)])
        if not np.ptp(rows, axis=0).any():
            raise InputError("All rows of X are the same, so there is nothing to separate.")
        spread = Scaler.fit(rows).scale
        rows = (rows - rows.mean(axis=0)) / spread
        matrix = whitener(rows)
        with threads(self.n_jobs):
            white = rows @ matrix
            solution = _polish(white, _best_rotation(white[:_GRID_ROWS]))
            unmixing = solution.checked(self, "The sources may be Gaussian, or not linearly mixed.")
            information = np.array([_non_gaussianity(each) for each in unmixing @ white.T])
        order = np.argsort(-information)
        self.components_ = signed((unmixing @ matrix.T)[order]) / spread
        self.mixing_ = np.linalg.pinv(self.components_ * spread) * spread[:, None]
        self.mean_, self.non_gaussianity_, self.n_iter_ = mean, information[order], solution.n_iter
        return self

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Sources back to the columns that they mix into."""
        check_is_fitted(self)
        sources = check_array(X, dtype=float, input_name="X")
        if sources.shape[1] != len(self.components_):
            raise InputError(f"X has {sources.shape[1]} column(s), but there are {len(self.components_)} sources.")
        return sources @ self.mixing_.T + self.mean_


def _non_gaussianity(output: Array) -> float:
    """½ Σₖ E[hₖ]², for eight functions that are orthonormal under N(0, 1): Legendre polynomials of its cdf."""
    means = legvander(2 * ndtr(output) - 1, 8).mean(axis=0) * np.sqrt(2 * np.arange(9) + 1)
    return float(np.sum(means[1:] ** 2) / 2)


def _pair_information(first: Array, second: Array) -> float:
    phi, psi = (orthonormal_ranks(each, 5) for each in (first, second))
    return float(np.sum((phi.T @ psi / len(phi)) ** 2) / 2)


def _best_rotation(white: Array) -> Array:
    """Turn each pair of outputs to its best angle on a grid, until a sweep moves none by more than a step."""
    rotation = np.eye(white.shape[1])
    turns = [np.array([[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]]) for a in _ANGLES]
    for _ in range(2 + len(rotation) // 2):
        largest = 0.0
        for pair in map(list, combinations(range(len(rotation)), 2)):
            outputs = rotation[pair] @ white.T
            best = int(np.argmin([_pair_information(*(turn @ outputs)) for turn in turns]))
            rotation[pair], largest = turns[best] @ rotation[pair], max(largest, abs(_ANGLES[best]))
        if largest < _SETTLED:
            break
    return rotation


def _score(output: Array) -> Array:
    """φ(y)ᵀE[φ′] for orthonormal features φ: the least-squares estimate of −d log p / dy."""
    values, slopes, ridge = [output[:, None]], [np.ones(1)], [0.0]
    low, high = np.quantile(output, [0.002, 0.998])
    for bandwidth, penalty in _SCORE_KERNELS:
        centers = np.linspace(low, high, round(4 / bandwidth))
        values.append(GaussianKernel(centers[:, None], bandwidth, double=True)(output[:, None]))
        slopes.append((values[-1] * (centers - output[:, None])).mean(axis=0) / bandwidth**2)
        ridge += [penalty] * len(centers)
    features = np.hstack(values) - np.hstack(values).mean(axis=0)
    return features @ ridge_solve(features.T @ features, len(output) * np.concatenate(slopes), np.array(ridge))


def _polish(white: Array, unmixing: Array) -> Solution:
    """Gauss-Newton on Σ ‖Mᵢⱼ‖², the cross-moments of each pair's features.

    Near independence, adding ε yⱼ to yᵢ moves Mᵢⱼ by ε E[φ′] E[yφ]ᵀ. The normal equations for a pair are then
    [[κᵢ, 1], [1, κⱼ]] (εᵢⱼ, εⱼᵢ) = −(E[sᵢyⱼ], E[sⱼyᵢ]), with the scores s and κ = E[s²].
    """
    lengths, last = np.ones_like(unmixing), np.zeros_like(unmixing)
    for n_iter in range(1, _MAX_STEPS + 1):
        unmixing = unmixing / np.linalg.norm(unmixing, axis=1, keepdims=True)
        outputs = unmixing @ white.T
        scores = np.array([_score(output) for output in outputs])
        gradient, kappa = scores @ outputs.T / len(white), np.maximum((scores**2).mean(axis=1), 1) + _LEAST_CURVATURE
        step = -(gradient * kappa - gradient.T) / (np.outer(kappa, kappa) - 1)
        np.fill_diagonal(step, 0)
        if np.abs(step).max() < _TOLERANCE / len(white) ** 0.5:
            return Solution(unmixing, n_iter, True)
        # The scores are refitted at each step, so there is no objective to search along. A coefficient that
        # overshoots gets shorter steps, and one that keeps its direction longer ones again.
        lengths, last = np.minimum(lengths * np.where(step * last < 0, _SHORTEN, _LENGTHEN), 1), step
        unmixing = unmixing + lengths * np.clip(step, -_LONGEST_STEP, _LONGEST_STEP) @ unmixing
    return Solution(unmixing, _MAX_STEPS, False)
