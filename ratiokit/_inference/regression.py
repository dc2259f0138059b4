"""The regression of a response that only the source has: held out at its rows, and predicted at the target's."""

import numpy as np

from ratiokit._core import TINIEST, Array, blocks, in_threads
from ratiokit._core.samples import WeightedRows
from ratiokit._core.scaling import canonical_order, standardized
from ratiokit._core.stack import Learned

_BLOCK = 10_000  # rows, whose kernel features take a few megabytes
_CENTRAL = 0.01, 0.99  # quantiles. A value is wild if it lies further beyond them than they are apart
_LEAST_SPREAD = 0.2  # of the mean residual. A fitted spread is noisy, and a line through it even turns negative


def expected(source: WeightedRows, y: Array, target: Array, rng: np.random.Generator, n_classes: int = 0) -> Array:
    """The response's mean, or each class's probability, at the source's rows and then at the target's."""
    order = canonical_order(standardized(source.rows))
    learned = Learned.fit(
        source.rows[:, order], y, rng, n_classes=n_classes, weights=source.weights, groups=source.groups
    )
    on_target = in_threads(lambda at: learned(target[at][:, order]), blocks(len(target), _BLOCK))
    return np.concatenate([learned.held_out, *on_target])


def mean_and_spread(source: WeightedRows, y: Array, target: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """A number's `expected` value, and its expected distance from that, which is positive."""
    low, high = np.quantile(y, _CENTRAL[0], method="higher"), np.quantile(y, _CENTRAL[1], method="lower")
    y = np.clip(y, 2 * low - high, 2 * high - low) if high > low else y  # one wild value would move both everywhere
    mean = expected(source, y, target, rng)
    distances = np.abs(y - mean[: len(y)])
    return mean, np.maximum(expected(source, distances, target, rng), _LEAST_SPREAD * distances.mean() + TINIEST)
