"""What our own estimators of two samples share: input checks, scaling, and prediction in blocks."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from ratiokit._core import (
    Array,
    InputError,
    Seed,
    blocks,
    fitted_rows,
    generator,
    in_threads,
    lazy,
    refuse_options,
    threads,
)
from ratiokit._core.kernels import Kernel
from ratiokit._core.lazy import Parts, is_lazy
from ratiokit._core.samples import Pool, WeightedRows
from ratiokit._core.scaling import Scaler
from .protocol import RatioEstimator, TwoSampleEstimator, by_label, pair
from .tuning import given_centers

_FLOATS = [np.float64, np.float32]


class ScaledEstimator(TwoSampleEstimator):
    """A subclass fits checked samples, and evaluates blocks of scaled rows."""

    standardize: bool
    random_state: Seed
    n_jobs: int | None
    # Whether the fit needs only sums over rows, and so can take Dask arrays.
    _takes_dask = False

    @abstractmethod
    def _fit(self, numerator: WeightedRows, denominator: WeightedRows, rng: np.random.Generator) -> None:
        """Fit to checked samples in the caller's units. Must set `_scaler`, as `_pool` does."""

    @abstractmethod
    def _evaluate(self, rows: Array) -> Array:
        """The fitted function on a block of scaled rows."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        with self._afresh():
            samples = self._by_label(X, y, sample_weight, reset=True)
            self._labels = list(samples)
            self._fit(*pair(samples), generator(self.random_state))
        return self

    def fit_samples(
        self,
        numerator: ArrayLike,
        denominator: ArrayLike,
        *,
        numerator_weight: ArrayLike | None = None,
        denominator_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit to two arrays with the same columns, and any sampling weights. A flat array is a single column."""
        samples: list[WeightedRows] = []
        given = {"numerator": (numerator, numerator_weight), "denominator": (denominator, denominator_weight)}
        with self._afresh():
            for name, (rows, weights) in given.items():
                try:
                    rows = lazy.with_known_rows(rows) if is_lazy(rows) else rows
                    table = self._checked(np.reshape(rows, (-1, 1)) if np.ndim(rows) == 1 else rows, reset=not samples)
                except ValueError as error:
                    raise InputError(f"{name}: {error}") from None
                samples.append(WeightedRows.checked(table, weights, f"{name}_weight"))
            self._labels = [1, 0]  # the numerator's and the denominator's
            self._fit(samples[0], samples[1], generator(self.random_state))
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The fitted function at each row of `X`: a lazy Dask array, if `X` is one."""
        if is_lazy(X):
            check_is_fitted(self)
            return Parts.of(X).derive(lambda block: self.predict(block) if len(block) else np.empty(0))
        return self._in_blocks(self._evaluate, self._rows(X))

    @contextmanager
    def _afresh(self) -> Iterator[None]:
        """Around a fit: nothing of the last fit outlives it, unless it fails, when all of that does."""
        before = vars(self).copy()
        for name in before:
            if name.endswith("_"):
                delattr(self, name)
        try:
            with threads(self.n_jobs):
                yield
        except BaseException:
            self.__dict__ = before
            raise

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """Finite numbers in the fitted columns. A Dask array is checked where its blocks are."""
        if not is_lazy(X):
            return validate_data(self, X, dtype=_FLOATS, reset=reset)
        if not self._takes_dask:
            raise InputError(f"{type(self).__name__} cannot fit Dask arrays. Use ULSIF or RuLSIF, or fit a sample.")
        rows = lazy.with_known_rows(X)
        validate_data(self, np.zeros((min(len(rows), 1), *rows.shape[1:])), reset=reset)
        if not np.isfinite(rows).all():
            raise InputError("Input X contains NaN or infinity.")
        return rows

    def _rows(self, X: ArrayLike) -> Array:
        return fitted_rows(self, X, _FLOATS)

    def _in_blocks(self, function: Callable[[Array], Array], rows: Array, *width: int) -> Array:
        values, parts = np.empty((len(rows), *width)), blocks(len(rows))
        with threads(self.n_jobs):
            found = in_threads(lambda at: function(self._scaler(rows[at])), parts)
            for at, part in zip(parts, found, strict=True):
                values[at] = part
        return values

    def _by_label(self, X: Any, y: Any, weights: Any, *, reset: bool, at_least: int = 2) -> dict[Any, WeightedRows]:
        if is_lazy(X):
            return by_label(self._checked(X, reset=reset), y, weights, at_least)
        rows, labels = validate_data(self, X, y, dtype=_FLOATS, reset=reset)
        return by_label(rows, labels, weights, at_least)

    def _pool(self, samples: list[WeightedRows], limit: int, rng: np.random.Generator) -> Pool:
        """Draw at most `limit` rows of each sample, fit the scaler to them, and scale them."""
        pool = Pool.draw(samples, limit, rng)
        self._scaler = Scaler.fit(pool.rows, self.standardize)
        if not self.standardize and getattr(self, "kernel", "gaussian") != "gaussian":  # it may depend on the origin
            self._scaler = Scaler(np.zeros_like(self._scaler.center), self._scaler.scale)
        return pool.with_rows(self._scaler(pool.rows))

    def _scaled(self, sample: WeightedRows) -> WeightedRows:
        """All the rows of a sample that have any weight, scaled."""
        present = sample[sample.shares > 0]
        return WeightedRows(self._scaler(present.rows), present.weights)

    def _refuse_past(self, limit: int, *samples: WeightedRows, what: str = "") -> None:
        if (size := max(map(len, samples))) > limit:
            raise InputError(
                f"{what or type(self).__name__} takes at most {limit:,} rows in a sample, not {size:,}, as its "
                "cost grows at least with their square. Use ULSIF or AutoRatio, which take any number."
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_scaler")


class ScaledRatio(ScaledEstimator, RatioEstimator):
    """One of our own ratio estimators. Its `predict` is finite and never negative."""

    def _given_centers(self, centers: ArrayLike | None, default_count: object) -> Array | None:
        """The option `centers`, scaled."""
        if centers is None:
            return None
        refuse_options(self, "centers", n_centers=default_count)
        return self._scaler(given_centers(centers, self.n_features_in_))

    def _show_expansion(self, kernel: Kernel, coefficients: Array) -> None:
        """Set the attributes from which a reader can evaluate the fit."""
        self.mean_, self.scale_ = self._scaler.center, self._scaler.scale
        self.centers_, self.coef_ = self._scaler.inverse(kernel.centers), coefficients
