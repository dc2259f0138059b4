"""The rows that a conditional density is fitted to."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ratiokit._core import Array, InputError, check_limit
from ratiokit._core.samples import Pool, WeightedRows
from ratiokit._core.scaling import Scaler

_MAX_RESPONSES = 10  # components cannot fill more dimensions
_HEAVIEST_ATOM = 0.2  # a larger share of equal values widens the components no further


@dataclass(frozen=True)
class Training:
    """Scaled rows in random order, with copies merged, and each response column's `least` bandwidth.

    `others` has the inputs, responses and weights of the rows beyond those, from which only a trend's costly members
    learn.
    """

    inputs: Array
    y: Array
    shares: Array
    least: Array
    scalers: tuple[Scaler, Scaler]
    others: tuple[Array, Array, Array]
    groups: Array | None

    @classmethod
    def of(cls, sample: WeightedRows, y: Array, limit: int, rng: np.random.Generator, standardize: bool = True) -> Self:
        check_limit("y has", y.shape[1], "columns", _MAX_RESPONSES)
        if not np.ptp(y, axis=0).all():
            raise InputError("The response y is constant, so it has no density to estimate.")
        X = sample.rows
        pool = Pool.draw([replace(sample, rows=np.hstack([X, y]))], limit, rng)
        order = rng.permutation(len(pool))
        inputs, response = np.split(pool.rows[order], [X.shape[1]], axis=1)
        scalers = Scaler.fit(inputs, standardize), Scaler.fit(response, standardize)
        response, rest = scalers[1](response), rng.permutation(np.delete(np.arange(len(y)), pool.members[0]))
        rest = rest if pool.groups is None else rest[:0]  # they would share groups with the validation rows
        return cls(
            scalers[0](inputs),
            response,
            pool.mass[0, order],
            np.array([_least_width(each) for each in response.T]),
            scalers,
            (scalers[0](X[rest]), scalers[1](y[rest]), len(y) * sample.shares[rest]),
            None if pool.groups is None else pool.groups[order],
        )


def _least_width(values: Array) -> float:
    """Ties make the likelihood unbounded, so a component is no narrower than half the step of their rounding.

    A single point mass, such as one of zeros, has no step, and sets the floor by its share of the rows.
    """
    distinct, counts = np.unique(values, return_counts=True)
    step = np.median(np.diff(distinct)) if len(distinct) > 1 else 1.0
    return float(
        max(step / 2, min(counts.max() / len(values), _HEAVIEST_ATOM) * np.abs(values).mean() / 2 * (counts.max() > 1))
    )
