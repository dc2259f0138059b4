"""What the estimators of a conditional density share."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import validate_data

from ratiokit._core import Array, Seed, fitted_rows, generator, threads
from ratiokit._core.estimators import NeedsResponses
from ratiokit._core.samples import WeightedRows
from ratiokit._tables import Design
from .mixture import Mixture
from .restricted import Restricted
from .training import Training


class DensityEstimator(NeedsResponses, ABC):
    """An estimator of p(y | x). A subclass fits a `Mixture`, from which every answer follows."""

    standardize: bool
    random_state: Seed
    n_jobs: int | None
    _fitting_rows: int

    @abstractmethod
    def _fit(self, data: Training) -> Mixture: ...

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """`y` has one column, or up to 10."""
        return self._fit_design(X, y, Design())

    def _fit_design(self, X: ArrayLike, y: ArrayLike, design: Design) -> Self:
        rows, response = validate_data(self, X, y, dtype=float, y_numeric=True, multi_output=True, ensure_min_samples=2)
        response = np.asarray(response, dtype=float).reshape(len(rows), -1)
        rng = generator(self.random_state)
        with threads(self.n_jobs):
            self._mixture = self._fit_rows(design.on(rows), response, rng)
        return self

    def _fit_rows(self, rows: WeightedRows, response: Array, rng: np.random.Generator) -> Mixture | Restricted:
        return self._fit(Training.of(rows, response, self._fitting_rows, rng, self.standardize))

    def logpdf(self, X: ArrayLike, y: ArrayLike) -> Array:
        """The log-density of each row's `y` given its `X`, in the response's own units."""
        return self._ask("logpdf", X, y)

    def pdf(self, X: ArrayLike, y: ArrayLike) -> Array:
        """The density of each row's `y` given its `X`."""
        return np.exp(self.logpdf(X, y))

    def cdf(self, X: ArrayLike, y: ArrayLike) -> Array:
        """The probability of a response up to each row's `y`."""
        return self._ask("cdf", X, y)

    def quantile(self, X: ArrayLike, q: ArrayLike) -> Array:
        """One value a row for a single `q`, or a column for each of several."""
        return self._ask("quantile", X, q)

    def sample(self, X: ArrayLike, *, random_state: Seed = 0) -> Array:
        """One draw of the response for each row."""
        return self._ask("sample", X, generator(random_state))

    def predict(self, X: ArrayLike) -> Array:
        """The conditional mean."""
        return self._ask("mean", X)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The mean log-likelihood."""
        return float(self.logpdf(X, y).mean())

    def _ask(self, question: str, X: ArrayLike, *arguments: Any) -> Array:
        rows = fitted_rows(self, X)
        with threads(self.n_jobs):
            return getattr(self._mixture, question)(rows, *arguments)
