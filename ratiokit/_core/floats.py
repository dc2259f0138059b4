"""Guards against the limits of floating point."""

import numpy as np

from .types import Array

TINY = 1e-12  # keeps a standardised divisor off 0, and is lost beside any real value
TINIEST = 1e-300  # the same, for a quantity in unknown units
# Ratios fitted on the log scale are kept within exp(±30), so that their squares stay finite.
_MAX_LOG_RATIO = 30.0


def bounded_exp(log_ratio: Array) -> Array:
    return np.exp(np.clip(log_ratio, -_MAX_LOG_RATIO, _MAX_LOG_RATIO))


def log_sum_exp(logs: Array, weights: Array | None = None) -> Array:
    """Over the last axis. SciPy's costs several times more on arrays this small."""
    peak = logs.max(axis=-1)
    terms = np.exp(logs - peak[..., None])
    return peak + np.log(terms.sum(axis=-1) if weights is None else terms @ weights)


def log_mean_exp(values: Array, shares: Array) -> float:
    """log Σ shares · exp(values)."""
    peak = values[shares > 0].max()
    return float(peak + np.log(shares @ np.exp(np.minimum(values - peak, 0))))


def round_step(most: Array) -> Array:
    """The greatest of 1, 2 and 5 times a power of ten that is no greater."""
    power = 10.0 ** np.floor(np.log10(most := np.maximum(most, TINIEST**0.5)))
    return power * np.select([most >= 5 * power, most >= 2 * power], [5, 2], 1)
