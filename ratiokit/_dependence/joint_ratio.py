"""p(x, y) / p(x)p(y), fitted by any ratio estimator: the rows as they are paired, against the same rows paired anew."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import clone

from ratiokit._core import TINY, Array, InputError, permutation
from ratiokit._core.folds import assign_folds
from ratiokit._core.samples import WeightedRows
from ratiokit._ratios.base.held_out import implied_divergence, plain_log
from ratiokit._ratios.base.protocol import RatioEstimator, fit_to, mixing_of, ratio_at, relative
from .variables import Variable

_REPAIRINGS = 3  # of the rows, in the denominator; more add little
_TESTED_ROWS = 5000  # of a fold
_BLOCK_ROWS = 32  # each x meets every y of its block, so cost stays linear in rows
_BATCH_VALUES = 2**21  # of permutations at a time


@dataclass(frozen=True)
class JointRatio:
    """For each fold, held-out ratios of shape (blocks, rows, rows). A block's diagonal has the true pairs."""

    folds: list[Array]
    mixing: float

    @classmethod
    def fit(
        cls,
        estimator: RatioEstimator,
        x: Variable,
        y: Variable,
        n_folds: int,
        rng: np.random.Generator,
        groups: Array | None,
    ) -> Self:
        """The estimator sees each number's normal scores, and each category's indicators."""
        _refuse_groups(groups)
        if not (x.width and y.width):
            return cls([np.ones((1, 2, 2))], 0)
        left, right = (variable.leading.astype(float) for variable in (x, y))

        def held_out(fold: Array) -> Array:
            fitted = _fitted(estimator, left, right, rng.permutation(np.flatnonzero(~fold)), _REPAIRINGS)[0]
            test = rng.permutation(np.flatnonzero(fold))[:_TESTED_ROWS]
            count = -(-len(test) // _BLOCK_ROWS)
            rows = test[: len(test) - len(test) % count].reshape(count, -1)
            first, second = np.broadcast_arrays(rows[:, :, None], rows[:, None, :])
            return ratio_at(fitted, np.c_[left[first.ravel()], right[second.ravel()]]).reshape(first.shape)

        return cls([held_out(fold) for fold in assign_folds(len(left), n_folds, rng)], mixing_of(estimator))

    def information(self, kind: str) -> float:
        """The "pearson" or "kl" divergence from the joint distribution to the product of its margins."""
        are_true = [np.eye(fold.shape[1], dtype=bool) for fold in self.folds]
        joint = np.concatenate([fold[:, mask].ravel() for fold, mask in zip(self.folds, are_true, strict=True)])
        product = np.concatenate([fold[:, ~mask].ravel() for fold, mask in zip(self.folds, are_true, strict=True)])
        return implied_divergence(WeightedRows(joint), WeightedRows(product), self.mixing, kind)

    def pvalue(self, n_resamples: int, rng: np.random.Generator) -> float:
        """Each fold's test is exact, since its rows were not fitted. Bonferroni's bound joins them."""
        found = [_pairing_pvalue(relative(fold, 0.5), n_resamples, rng) for fold in self.folds]
        return min(len(found) * min(found), 1.0)


def published_information(
    estimator: RatioEstimator, x: Variable, y: Variable, kind: str, rng: np.random.Generator, groups: Array | None
) -> float:
    """The papers' figure, on the fit's own rows: hᵀα − ½ αᵀHα − ½ for "pearson", and the mean of log r for "kl"."""
    _refuse_groups(groups)
    if not (x.width and y.width):
        return 0.0
    left, right = (variable.leading.astype(float) for variable in (x, y))
    fitted, *samples = _fitted(estimator, left, right, rng.permutation(len(left)), len(left))
    ratios = np.exp(plain_log(ratio_at(fitted, np.vstack(samples)), mixing_of(estimator), TINY))
    joint, product = np.split(ratios, [len(samples[0])])
    if kind == "kl":  # KLIEP has E_product[r] = 1, which leaves the first term
        return float(np.log(joint).mean() - product.mean() + 1)
    return float(joint.mean() - np.mean(product**2) / 2 - 0.5)


def _fitted(
    estimator: RatioEstimator, left: Array, right: Array, rows: Array, n_pairings: int
) -> tuple[RatioEstimator, Array, Array]:
    """The fit to these rows' true pairs, against as many pairings as it takes; and those two samples."""
    rows = rows[: estimator.max_task_rows]
    shifts = 1 + np.arange(np.clip(estimator.max_task_rows // len(rows), 1, n_pairings))
    joint = np.c_[left[rows], right[rows]]
    product = np.vstack([np.c_[left[rows], right[np.roll(rows, shift)]] for shift in shifts])
    return fit_to(clone(estimator), WeightedRows(joint), WeightedRows(product)), joint, product


def _refuse_groups(groups: Array | None) -> None:
    if groups is not None:
        raise InputError("method= and n_components= pair rows anew, which cannot honour a Sample's weight or groups.")


def _pairing_pvalue(ratios: Array, n_resamples: int, rng: np.random.Generator) -> float:
    """Of the true pairs' sum, among those of pairings that are drawn within each block."""
    count, size, _ = ratios.shape
    block, row = np.ogrid[:count, :size]

    def sums(orders: Array) -> Array:
        # The order in which a block's rows come, in a permutation of all, is a permutation of that block.
        return ratios[block, row, orders.reshape(-1, count, size).argsort(axis=2)].sum(axis=(1, 2))

    found = permutation.permuted(sums, count * size, n_resamples, rng, _BATCH_VALUES // (count * size))
    return permutation.pvalue(found - count * size * ratios.mean())
