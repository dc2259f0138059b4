"""Clustered volatility, by GARCH(1, 1) (Bollerslev, 1986), measured so that changes of spread do not pass for it."""

from typing import TypeAlias

import numpy as np
from scipy.signal import lfilter

from ratiokit._core import TINY, Array
from .levels import best_level, piece_means, staircases

# The variance is 1 − share + share × (a moving average of the past squares, with this decay).
_DECAYS, _SHARES = (0, 0.5, 0.7, 0.8, 0.87, 0.93), np.array([0.2, 0.4, 0.6, 0.75, 0.9])
_CHARGE = 4  # for those two numbers, as in AIC
_STEP_CHARGE, _MAX_STEPS = 1.4, 6  # times log n: a change of spread is charged less than BIC's 2, or too few are found
_LASTING = 60  # rows, or a quarter of a short series. A spread that lasts less is a burst, and no step

Model: TypeAlias = tuple[float, Array] | None  # a decay and a share, or a steady variance


def volatility(noise: Array) -> Array:
    """For each cell, the factor by which its column's past widens its spread.

    It is 1 throughout a column, unless GARCH explains that better than steps in its spread alone do.
    """
    (n, width), factors = noise.shape, np.ones(noise.shape)
    whole = np.array([0, n])
    if not any(_fit(_relative(column**2, whole))[1] for column in noise.T):
        return factors
    rest = np.column_stack([best_level(column, np.arange(n)).rest for column in noise.T])
    rest /= rest.std(axis=0) + TINY
    shared = whole
    if width > 1:  # columns whose spreads move together tell steps from bursts better than each does alone
        pooled, independent = np.mean(rest**2, axis=1) + TINY, width**2 / (np.sum((rest.T @ rest / n) ** 2) + TINY)
        shared, common = _best(pooled, independent, whole)
        if common:
            factors *= np.sqrt(_variances(_relative(pooled, whole), *common).T)
    for at, column in enumerate((rest / factors).T):
        squares = _relative(column**2 + TINY, whole)
        if _fit(squares)[1] and (own := _best(squares, 1, shared)[1]):
            factors[:, at] *= np.sqrt(_variances(squares, *own)[0])
    return factors


def _best(squares: Array, weight: float, known: Array) -> tuple[Array, Model]:
    """The edges of the steps and the model between them, by penalised likelihood. `known` edges cost nothing."""
    n, fits = len(squares), []
    for edges in [known, *staircases(np.sqrt(squares), _MAX_STEPS, min(_LASTING, n // 4))]:
        cost, model = _fit(_relative(squares, edges), weight)
        charge = 0 if edges is known else _STEP_CHARGE * (len(edges) - 2) * np.log(n)
        fits.append((cost + weight * np.log(piece_means(squares, edges)).sum() + charge, edges, model))
    return min(fits, key=lambda fit: fit[0])[1:]


def _relative(squares: Array, edges: Array) -> Array:
    return squares / (piece_means(squares, edges) + TINY)


def _variances(squares: Array, decay: float, shares: Array) -> Array:
    return 1 + np.outer(shares, lfilter([0, 1 - decay], [1, -decay], squares - 1))


def _fit(squares: Array, weight: float = 1) -> tuple[float, Model]:
    """Twice the negative penalised log-likelihood of squares of mean 1, and the best model."""
    variances = (_variances(squares, decay, _SHARES) for decay in _DECAYS)
    costs = _CHARGE + weight * np.array([(np.log(variance) + squares / variance).sum(axis=1) for variance in variances])
    row, column = np.unravel_index(costs.argmin(), costs.shape)
    if costs.min() >= weight * squares.sum():
        return float(weight * squares.sum()), None
    return float(costs.min()), (_DECAYS[row], _SHARES[[column]])
