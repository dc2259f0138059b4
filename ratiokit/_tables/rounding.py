"""Numbers that differ only by rounding, such as 0.3, 0.1 + 0.2 and their single-precision form."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import Array
from ratiokit._core.samples import thinned

_SINGLE, _DOUBLE = 2e-7, 1e-14  # relative errors: of single precision, and of a few sums in double
_ISOLATED = 1e-3  # the width of a set of such numbers, over its distance from any other
_ADDED_DIGITS = 4  # that rounding adds to a short decimal, at the least
_MOST_FORMS = 8  # more are a measurement with a large offset


@dataclass(frozen=True)
class Rounding:
    """Each of the sorted `forms` stands for the number at the same place in `meant`."""

    forms: Array
    meant: Array

    @classmethod
    def of(cls, *columns: Array) -> Self:
        cells = np.concatenate([thinned(column) for column in columns], dtype=float)
        values, counts = np.unique(cells[np.isfinite(cells)], return_counts=True)
        sizes, steps = np.maximum(np.abs(values[1:]), np.abs(values[:-1])), np.diff(values)
        near = (steps <= _SINGLE * sizes) | (sizes <= _DOUBLE * np.median(sizes) if len(sizes) else False)
        edges = np.flatnonzero(np.diff(np.r_[False, near, False])).reshape(-1, 2)
        around = np.r_[np.inf, steps, np.inf]
        sets = [
            slice(first, last + 1)
            for first, last in edges
            if counts[first : last + 1].max() > 1  # values that never recur are a measurement, and near by chance
            and _are_one(values[first : last + 1], min(around[first], around[last + 1]))
        ]
        meant = [np.full(at.stop - at.start, _meant(values[at], counts[at])) for at in sets]
        return cls(np.concatenate([[], *(values[at] for at in sets)]), np.concatenate([[], *meant]))

    def __call__(self, values: Array) -> Array:
        if not len(self.forms):
            return values
        at = np.minimum(np.searchsorted(self.forms, values), len(self.forms) - 1)
        return np.where(self.forms[at] == values, self.meant[at], values)


def _meant(forms: Array, counts: Array) -> float:
    """A much shorter decimal, or else the commonest form.

    Another table may keep the same forms apart, so moving a point mass onto a rare neighbour would feign a shift.
    """
    commonest, shortest = float(forms[counts.argmax()]), min(map(float, forms), key=lambda form: len(repr(form)))
    return shortest if len(repr(shortest)) + _ADDED_DIGITS <= len(repr(commonest)) else commonest


def _are_one(forms: Array, distance: float) -> bool:
    """Whether some numbers that are near each other, and so far from any other, are forms of one."""
    width = forms[-1] - forms[0]
    if len(forms) > _MOST_FORMS or np.count_nonzero(forms == forms.round()) > 1:
        return False
    if np.isfinite(distance):
        return bool(width <= _ISOLATED * distance)
    # With no other value to measure by, only the marks of rounding itself count.
    return bool(width <= _DOUBLE * abs(forms[0]) or float(np.float32(forms[0])) in forms)
