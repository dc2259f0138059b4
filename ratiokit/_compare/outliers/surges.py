"""Values, and whole rows, that are rare in the reference and have become common.

Copies are at no distance from each other, so no summary of distances sees how many there are. Their counts give the
ratio directly.
"""

import numpy as np
from scipy.special import bdtrc

from ratiokit._core import Array

_RARE = 0.05  # of the reference. A commoner value is ordinary, however its share moves
_LEVEL = 0.01  # the probability that any value seems to surge by chance
_LEAST_RATIO = 3  # a smaller rise is drift, and many rows that have the value are ordinary
_DIGITS = 9  # of a row's key, whose last ones depend on the order of the sum


class Surges:
    """For each such value, its new share / its reference share."""

    def __init__(self, reference: Array, new: Array) -> None:
        self._ratios: dict[int, tuple[Array, Array]] = {}
        known, seen = _keys(reference), np.sort(_keys(new), axis=0)
        for at, (before, after) in enumerate(zip(known.T, seen.T, strict=True)):
            values, held = np.unique(before, return_counts=True)
            counts = after.searchsorted(values, "right") - after.searchsorted(values)
            ratios = counts / len(seen) / (held / len(known))
            # If nothing has changed, the number of a value's rows that are new is binomial.
            pvalues = bdtrc(counts - 1, counts + held, len(seen) / (len(seen) + len(known)))
            is_sure = pvalues * known.shape[1] * len(values) < _LEVEL
            if (has_surged := is_sure & (held <= _RARE * len(known)) & (ratios > _LEAST_RATIO)).any():
                self._ratios[at] = values[has_surged], ratios[has_surged]

    def __call__(self, rows: Array) -> Array:
        """The largest among each row's values, or 0."""
        found, keys = np.zeros(len(rows)), _keys(rows)
        for at, (values, ratios) in self._ratios.items():
            places = np.minimum(values.searchsorted(keys[:, at]), len(values) - 1)
            found = np.maximum(found, ratios[places] * (values[places] == keys[:, at]))
        return found


def _keys(rows: Array) -> Array:
    """The columns, and one more that only copies of a row share."""
    return np.c_[rows, np.round(rows @ np.cos(np.arange(rows.shape[1])), _DIGITS)]
