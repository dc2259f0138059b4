"""The Bregman loss of a user's own convex function, with its derivatives from autograd."""

import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ratiokit._core import TINY, Array, InputError

Convex = Callable[[Array], Array]

_CHECKED_RATIOS = np.geomspace(1e-3, 100, 200)  # from the model's floor to the largest ratio that a sample can show
_ONE_TRACE = threading.Lock()  # autograd counts its nested traces for the whole process


@dataclass(frozen=True)
class OwnLoss:
    """E_de[g′(r) r − g(r)] − E_nu[g′(r)]."""

    numerator: Array
    denominator: Array
    g: Convex

    def __call__(self, ratio: Array) -> float:
        value, slope = _derivatives(self.g, ratio, 1)
        return float(self.denominator @ (slope * ratio - value) - self.numerator @ slope)

    def derivatives(self, ratio: Array) -> tuple[Array, Array]:
        *_, second, third = _derivatives(self.g, ratio, 3)
        excess = self.denominator * ratio - self.numerator
        # A convex g need not make each row's term convex in r. Without its concave part, a step still descends.
        return second * excess, np.maximum(second * self.denominator + third * excess, 0)


def check_convex(g: Convex) -> Convex:
    try:
        with np.errstate(all="ignore"):
            found = _derivatives(g, _CHECKED_RATIOS, 3)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"loss must be a function of an array of ratios, written with autograd.numpy: {error}"
        ) from None
    if found[0].shape != _CHECKED_RATIOS.shape or not np.isfinite(found).all():
        raise InputError("loss must give a finite value and finite derivatives for each positive ratio.")
    if found[2].min() < -TINY or found[2].max() <= 0:
        raise InputError(
            f"loss must be strictly convex, and at a ratio of {_CHECKED_RATIOS[found[2].argmin()]:.3g} it is not."
        )
    return g


def _derivatives(g: Convex, ratio: Array, order: int) -> list[Array]:
    """g, and each derivative up to that order."""
    from autograd import elementwise_grad

    functions = [g]
    for _ in range(order):
        functions.append(elementwise_grad(functions[-1]))
    with _ONE_TRACE, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Output seems independent")  # as a polynomial's last derivative is
        return [np.asarray(function(ratio), dtype=float) for function in functions]
