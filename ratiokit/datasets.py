"""Seeded generators whose true answer is known."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ._core.checks import generator
from ._core.types import Array, Seed

__all__ = ["make_gaussian_shift"]


def make_gaussian_shift(
    n_numerator: int = 500,
    n_denominator: int = 500,
    *,
    n_columns: int = 1,
    mean: float = 0.5,
    spread: float = 0.7,
    random_state: Seed = 0,
) -> tuple[Array, Array, Callable[[ArrayLike], Array]]:
    """Two standard normal samples, except that the numerator's first column is N(mean, spread²).

    Returns
    -------
    numerator, denominator : arrays with `n_columns` columns
    true_ratio : function of such an array
    """
    rng = generator(random_state)
    numerator, denominator = (rng.normal(size=(n, n_columns)) for n in (n_numerator, n_denominator))
    numerator[:, 0] = mean + spread * numerator[:, 0]
    return numerator, denominator, partial(_gaussian_ratio, mean, spread)


def _gaussian_ratio(mean: float, spread: float, X: ArrayLike) -> Array:
    x = np.asarray(X)[:, 0]
    return np.exp((x**2 - ((x - mean) / spread) ** 2) / 2) / spread
