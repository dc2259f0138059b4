"""Least-squares conditional density estimation."""

from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.checks import generator
from .._core.kernels import median_distance
from .._core.selection import grid
from .._core.threads import threads
from .._core.types import Array, Seed, Tunable
from .._ratios.tuning import KernelTuning, check_centers
from .kernel_density import TUNING_ROWS, Gate, KernelDensity, Training
from .mixture import Expert, Mixture, Placement

_BASE_WEIGHT = 1e-3
_MAX_ROWS = 1_000_000


class LSCDE(KernelTuning, BaseEstimator):
    """Least-squares conditional density estimation (Sugiyama, Takeuchi, Suzuki and others, 2010).

    Fits the ratio p(x, y) / p(x) as Σₗ αₗ k(x, uₗ) k(y, vₗ). With H = ∫E[φφᵀ]dy and h = E[φ], both in closed
    form, α = max(0, (H + λVI)⁻¹h), where V = (πσ²)^(d/2). The result is normalised over y analytically.
    Tuning is by five-fold likelihood on 1,000 rows; the fit then sees up to a million.

    Unlike the paper, x and y have their own bandwidths, and a thousandth of the mass goes to a broad
    Student's t, so that the density is never 0. `conditional_density` builds on this estimator, and is
    much better where there is a trend or there are irrelevant inputs.

    Parameters
    ----------
    bandwidth, regularization, n_centers, standardize, random_state, n_jobs
        As for `ULSIF`. `bandwidth` is that of the inputs.
    response_bandwidth : "auto", float or sequence of float
        σ of the response. "auto" keeps above half the step of a rounded response.

    Attributes
    ----------
    bandwidth_, response_bandwidth_, regularization_ : float

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import LSCDE
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> LSCDE().fit(x[:, None], x + noise).quantile([[0.0]], [0.16, 0.84]).round()
    array([[-1.,  1.]])
    """

    def __init__(
        self,
        *,
        bandwidth: Tunable = "auto",
        response_bandwidth: Tunable = "auto",
        regularization: Tunable = "auto",
        n_centers: int = 150,
        standardize: bool = True,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.response_bandwidth = response_bandwidth
        self.regularization = regularization
        self.n_centers = n_centers
        self.standardize = standardize
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """`y` has one column, or up to 10."""
        rows, response = validate_data(
            self, X, y, dtype=float, y_numeric=True, multi_output=True, ensure_min_samples=2
        )
        response = np.asarray(response, dtype=float).reshape(len(rows), -1)
        with threads(self.n_jobs):
            data = Training.of(rows, response, _MAX_ROWS, generator(self.random_state), self.standardize)
            spread = median_distance(data.y[:TUNING_ROWS])
            widths = np.unique(np.maximum(spread * np.geomspace(0.02, 1, 10), data.least.max()))
            found = KernelDensity.fit(
                data.inputs,
                data.y,
                data.shares,
                check_centers(self.n_centers),
                grid("bandwidth", self.bandwidth, median_distance(data.inputs) * np.geomspace(0.04, 2, 8)),
                grid("response_bandwidth", self.response_bandwidth, widths),
                grid("regularization", self.regularization, np.logspace(-3, 0, 4)),
            )
        self.bandwidth_, self.response_bandwidth_ = found.gate.kernel.bandwidth, float(found.width)
        self.regularization_, width = found.regularization, response.shape[1]
        experts = [
            Expert(partial(unmoved, width, found.gate), np.eye(width), found.means, found.width),
            Expert(partial(unmoved, width, None), np.eye(width), np.zeros((1, width)), spread, freedom=3),
        ]
        self._mixture = Mixture(experts, np.array([1 - _BASE_WEIGHT, _BASE_WEIGHT]), *data.scalers)
        return self

    def logpdf(self, X: ArrayLike, y: ArrayLike) -> Array:
        """The log-density of each row's `y` given its `X`, in the response's own units."""
        with threads(self.n_jobs):
            return self._fitted().logpdf(self._rows(X), y)

    def pdf(self, X: ArrayLike, y: ArrayLike) -> Array:
        return np.exp(self.logpdf(X, y))

    def cdf(self, X: ArrayLike, y: ArrayLike) -> Array:
        with threads(self.n_jobs):
            return self._fitted().cdf(self._rows(X), y)

    def quantile(self, X: ArrayLike, q: ArrayLike) -> Array:
        """One value a row for a single `q`, or a column for each of several."""
        with threads(self.n_jobs):
            return self._fitted().quantile(self._rows(X), q)

    def sample(self, X: ArrayLike, *, random_state: Seed = 0) -> Array:
        """One draw of the response for each row."""
        with threads(self.n_jobs):
            return self._fitted().sample(self._rows(X), generator(random_state))

    def predict(self, X: ArrayLike) -> Array:
        """The conditional mean."""
        with threads(self.n_jobs):
            return self._fitted().mean(self._rows(X))

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The mean log-likelihood."""
        return float(self.logpdf(X, y).mean())

    def _fitted(self) -> Mixture:
        check_is_fitted(self, "_mixture")
        return self._mixture

    def _rows(self, X: ArrayLike) -> Array:
        return validate_data(self, X, dtype=float, reset=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags


def unmoved(width: int, gate: Gate | None, rows: Array) -> Placement:
    """Bumps that stay where they are, whatever the inputs."""
    size = len(rows), width
    return Placement(np.zeros(size), np.ones(size), np.zeros((len(rows), 1)) if gate is None else gate(rows))
