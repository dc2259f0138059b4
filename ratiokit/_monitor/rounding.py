"""Stored figures are rounded, so that none is a single row's value."""

import numpy as np

from ratiokit._core import Array
from ratiokit._core.floats import round_step

_NINES = 10.0 ** np.arange(3, 13) - 1
# Codes for "unknown" that are hardly ever a measurement.
CODES = np.r_[_NINES, -_NINES, -99, -99.9, -999.9, 999.9, -999.25, -(2**15), 2**15 - 1, 2**16 - 1, -(2**31), 2**31 - 1]
_END_STEPS = 4  # an extreme is rounded to about a quarter of its distance from the middle, or from 0


def outward(ends: Array, middle: float, rounding: np.ufunc, shared: Array) -> Array:
    """Lows or highs, rounded away from the others. A value that many rows have `shared`, or a code, is no one's."""
    step = round_step(np.nan_to_num(np.minimum(np.abs(ends), np.abs(ends - middle))) / _END_STEPS)
    return np.where(np.isin(ends, np.r_[shared, CODES, middle, 0]), ends, step * rounding(ends / step))
