"""Sums and exponentials of logarithms that cannot overflow."""

import numpy as np

from .types import Array

# Ratios fitted on the log scale are kept within exp(±30), so that their squares stay finite.
_MAX_LOG_RATIO = 30.0


def bounded_exp(log_ratio: Array) -> Array:
    return np.exp(np.clip(log_ratio, -_MAX_LOG_RATIO, _MAX_LOG_RATIO))


def log_sum_exp(logs: Array) -> Array:
    """Over the last axis. SciPy's costs several times more on arrays this small."""
    peak = logs.max(axis=-1)
    return peak + np.log(np.exp(logs - peak[..., None]).sum(axis=-1))


def log_mean_exp(values: Array, shares: Array) -> float:
    """log Σ shares · exp(values)."""
    peak = values[shares > 0].max()
    return float(peak + np.log(shares @ np.exp(np.minimum(values - peak, 0))))
