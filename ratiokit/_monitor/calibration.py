"""What the response is likely to be, given a model's outputs and its inputs. It is fitted once, and holds no row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression

from ratiokit._core import TINIEST, Array
from ratiokit._core.folds import in_row_order
from ratiokit._core.samples import draw
from .trees import Trees

BINS = 32  # of the calibration curves, and of the errors' distribution
_BIN_ROWS = 20  # whose mean is no one's value
_STRETCHES = 4  # of the rows in their order, which are held out in turn, so that drift counts as error
_FITTED_ROWS = 15_000  # keep the fits to seconds
_SQUARES = 3  # squared errors vary about so much more than sizes do, and must not decide every split
_LEAST_PROBABILITY, _LEAST_ERROR = 1e-4, 0.02  # the second of the mean error, since a sum of trees may fall below 0


@dataclass(frozen=True)
class Calibration:
    """For classes, each one's probability: an isotonic curve of its own output, plus trees on what that leaves.

    For numbers, the means of the error e, of |e| and of e², as trees in units of the means of the last two. Then the
    one row of `knots` has those units, and that of `values` the distribution of e over its expected size.
    """

    knots: Array  # (classes, bins)
    values: Array
    trees: Trees
    has_classes: bool

    @classmethod
    def fit(
        cls, rows: Array, outputs: Array, y: Array, has_classes: bool, rng: np.random.Generator
    ) -> tuple["Calibration", Array]:
        """With its held-out values at the rows. `outputs` has a column for each class, or one of predicted numbers."""
        tests, drawn = np.array_split(np.arange(len(y)), _STRETCHES), draw(len(y), _FITTED_ROWS, rng)

        def fitted(at: Array, *count: int) -> "Calibration":
            calibration = cls._curves(outputs[at], y[at], has_classes)
            return replace(calibration, trees=Trees.fit(rows[at], calibration._residuals(outputs[at], y[at]), *count))

        fits = [fitted(np.setdiff1d(drawn, test)) for test in tests]
        losses = 0
        for fit, test in zip(fits, tests, strict=True):
            residuals = fit._residuals(outputs[at := np.intersect1d(drawn, test)], y[at])
            losses += np.array([np.sum((residuals - each) ** 2) for each in fit.trees.staged(rows[at])])
        count = int(np.argmin(losses))
        held_out = in_row_order(tests, (fit(rows[at], outputs[at], count) for fit, at in zip(fits, tests, strict=True)))
        found = fitted(drawn, count)
        if not has_classes:
            found = replace(found, values=_bin_means(np.sort((y - outputs[:, 0]) / held_out[:, 1]))[None])
        return found, held_out

    @classmethod
    def _curves(cls, outputs: Array, y: Array, has_classes: bool) -> Self:
        none = Trees(np.empty(0), np.empty(0), np.empty(0))
        if not has_classes:
            errors = y - outputs[:, 0]
            units = np.resize(np.maximum([np.abs(errors).mean(), np.mean(errors**2)], TINIEST**0.5), BINS)
            return cls(units[None], np.zeros((1, BINS)), none, False)
        knots, values = np.empty((2, outputs.shape[1], BINS))
        for code, own in enumerate(outputs.T):
            _, tie, sizes = np.unique(own, return_inverse=True, return_counts=True)
            order = np.argsort(own, kind="stable")
            knots[code] = _bin_means(own[order])
            values[code] = isotonic_regression(_bin_means((np.bincount(tie, y == code) / sizes)[tie][order])).x
        return cls(np.maximum.accumulate(knots, axis=1), values, none, True)

    def __call__(self, rows: Array, outputs: Array, count: int | None = None) -> Array:
        found = self._base(outputs) + self.trees(rows, count)
        if self.has_classes:
            found = np.maximum(found, _LEAST_PROBABILITY)
            return found / found.sum(axis=1, keepdims=True)
        size, square = self.knots[0, :2]
        return np.c_[
            size * found[:, 0],
            size * np.maximum(found[:, 1], _LEAST_ERROR),
            square * np.maximum(found[:, 2] * _SQUARES, _LEAST_ERROR**2),
        ]

    def responses(self, outputs: Array, expected: Array, *, is_squared: bool) -> tuple[Array, Array]:
        """Possible responses for each row, and their probabilities. Errors have the right mean square, or else size."""
        if self.has_classes:
            return np.broadcast_to(np.arange(expected.shape[1]), expected.shape), expected
        shape, (mean, size, square) = self.values[0], expected.T[..., None]
        if is_squared:
            mean = np.clip(mean, -np.sqrt(square), np.sqrt(square))
            errors = mean + np.sqrt(np.maximum(square - mean**2, 0)) * np.array([-1, 1])
        else:
            errors = size * shape / max(np.abs(shape).mean(), TINIEST)
        return outputs + errors, np.full(errors.shape, 1 / errors.shape[1])

    def _base(self, outputs: Array) -> Array:
        if not self.has_classes:
            return np.tile([0, 1, 1 / _SQUARES], (len(outputs), 1))
        return np.column_stack([np.interp(*each) for each in zip(outputs.T, self.knots, self.values, strict=True)])

    def _residuals(self, outputs: Array, y: Array) -> Array:
        if self.has_classes:
            return (y[:, None] == np.arange(outputs.shape[1])) - self._base(outputs)
        errors, (size, square) = y - outputs[:, 0], self.knots[0, :2]
        return np.c_[errors / size, np.abs(errors) / size, errors**2 / square / _SQUARES] - self._base(outputs)


def _bin_means(ordered: Array) -> Array:
    """`BINS` means of runs of at least `_BIN_ROWS` values. Where those are fewer, they repeat."""
    means = np.array(
        [each.mean() for each in np.array_split(ordered, int(np.clip(len(ordered) // _BIN_ROWS, 1, BINS)))]
    )
    return means[np.arange(BINS) * len(means) // BINS]
