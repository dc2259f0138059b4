"""The default estimator: a stack of candidates, weighted by their held-out loss."""

from dataclasses import replace

import numpy as np

from ratiokit._core import Array, Seed, generator, with_options
from ratiokit._core.floats import bounded_exp
from ratiokit._core.losses import LogisticLoss
from ratiokit._core.samples import WeightedRows, draw_others, effective_size
from ratiokit._core.scaling import canonical_order
from ratiokit._core.stack.blending import Blend, Stack
from ratiokit._core.stack.models import Examples
from ratiokit._ratios.base.held_out import MIN_EVIDENCE, HeldOut, between_groups
from ratiokit._ratios.base.protocol import FITTING_ROWS
from ratiokit._ratios.base.scaled import ScaledRatio
from .members import ratio_stack


@with_options
class AutoRatio(ScaledRatio):
    """The default estimator, with nothing to tune.

    It fits logistic models of the log-ratio on linear, quadratic and kernel features, and shallow
    boosted trees: on all columns, and again on the few that score tests single out. A further candidate
    searches for a rotated subspace, as `SubspaceRatio` does. Where a category goes with the other columns differently
    in the two samples, a model of it in each is a candidate too. The candidates' held-out
    predictions are stacked with non-negative weights that minimise log-loss. Unless the stack gains
    4 nats over no shift, the estimate is the constant 1.

    Those candidates see at most 20,000 rows of each sample. Where the flexible ones gain much, deep trees and a
    network join them, and learn from more and more of the other rows while that gains. It never predicts beyond the
    range of ratios that it found among the held-out rows. Columns are always standardised.

    Parameters
    ----------
    random_state : int, Generator or None
        Seeds the choice of rows, centres and folds.
    n_jobs : int, optional
        Threads. By default, every core.

    Attributes
    ----------
    candidates_ : list of dict
        For each candidate: its kind of ``model``, the ``columns`` it used, its held-out ``gain`` in
        nats, and its ``weight`` in the stack.
    evidence_ : float
        The stack's held-out gain over the constant 1, in nats.

    Examples
    --------
    >>> from ratiokit import AutoRatio, datasets
    >>> numerator, denominator, _ = datasets.make_gaussian_shift(800, 1000, n_columns=10)
    >>> model = AutoRatio().fit_samples(numerator, denominator)
    >>> max(model.candidates_, key=lambda candidate: candidate["weight"])["columns"]
    [0]
    """

    standardize = True

    random_state: Seed = 0
    n_jobs: int | None = None

    def _fit_task_rows(self, numerator: WeightedRows, denominator: WeightedRows) -> None:
        """`fit_samples`, for a task's finite rows, which may have groups, and of which it may supply more."""
        with self._afresh():
            self.n_features_in_, self._labels = numerator.rows.shape[1], [1, 0]
            self._fit(numerator, denominator, generator(self.random_state))

    def _fit(self, numerator: WeightedRows, denominator: WeightedRows, rng: np.random.Generator) -> None:
        pool = self._pool([numerator, denominator], FITTING_ROWS, rng)
        order = canonical_order(pool.rows)

        def further(times: float) -> Examples | None:
            sides = zip((denominator, numerator), pool.members[::-1], strict=True)
            parts = [_others(sample, taken, round(times * FITTING_ROWS), rng) for sample, taken in sides]
            if not any(parts) or pool.groups is not None:  # they would share groups with the validation rows
                return None
            rows = self._scaler(np.vstack([part.rows for part in parts]))[:, order]
            weights = np.concatenate([part.shares * effective_size(part.shares) for part in parts if part])
            return Examples(rows, weights=weights, y=np.repeat([0, 1], list(map(len, parts))), n_classes=2)

        stack, loss = ratio_stack(pool.with_rows(pool.rows[:, order]), further, rng), LogisticLoss.on(pool)
        members = [replace(member, columns=order[member.columns]) for member in stack.members]
        self.evidence_, exponent = (
            (stack.blend.gain, 1.0) if pool.groups is None else between_groups(pool, stack.held_out)
        )
        exponent *= self.evidence_ >= MIN_EVIDENCE
        stack = Stack(members, Blend(exponent * stack.blend.intercept, exponent * stack.blend.weights, self.evidence_))
        self.candidates_ = [
            {
                "model": member.name,
                "columns": sorted(member.columns.tolist()),
                "gain": loss.gain(member.held_out),
                "weight": weight,
            }
            for weight, member in zip(stack.blend.weights.tolist(), members, strict=True)
        ]
        self._stack, log_ratio = stack.pruned(), stack.held_out
        self._range = log_ratio.min(), log_ratio.max()
        self._held_out = HeldOut.of(pool, bounded_exp(log_ratio), self.evidence_)

    def _evaluate(self, rows: Array) -> Array:
        return bounded_exp(np.clip(self._stack(rows), *self._range))


def _others(sample: WeightedRows, taken: Array, limit: int, rng: np.random.Generator) -> WeightedRows:
    """Some rows with weight, beyond those that were `taken`."""
    found = sample.others(limit) if sample.others else sample[draw_others(len(sample), taken, limit, rng)]
    return found if found.weights is None else found[found.weights > 0]
