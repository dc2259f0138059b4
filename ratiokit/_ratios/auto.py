"""The default estimator: a stack of candidates, weighted by their held-out loss."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._core.logs import bounded_exp
from .._core.samples import Sample
from .._core.scaling import canonical_order
from .._core.stacking import stack
from .._core.threads import in_threads
from .._core.types import Array, Seed
from .base import FITTING_ROWS, RatioEstimator
from .candidates import Candidate, Workbench
from .held_out import MIN_EVIDENCE, HeldOut
from .screening import Screen

_MAX_CHOSEN = 5
_MAX_INTERACTING = 12
_MAX_ROTATED = 50
_MIN_SURPRISE = 3.0  # −log of a 5% significance level


class AutoRatio(RatioEstimator):
    """The default estimator, with nothing to tune.

    It fits logistic models of the log-ratio on linear, quadratic and kernel features, and shallow
    boosted trees: on all columns, and again on the few that score tests single out. A last candidate
    searches for a rotated subspace, as `SubspaceRatio` does. The candidates' held-out
    predictions are stacked with non-negative weights that minimise log-loss. Unless the stack gains
    4 nats over no shift, the estimate is the constant 1.

    It fits on at most 20,000 rows of each sample, and never predicts beyond the range of ratios that it
    found among them. Columns are always standardised.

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

    def __init__(self, *, random_state: Seed = 0, n_jobs: int | None = None) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, numerator: Sample, denominator: Sample, rng: np.random.Generator) -> None:
        pool = self._pool([numerator, denominator], FITTING_ROWS, rng)
        order = canonical_order(pool.rows)
        bench = Workbench(pool.with_rows(pool.rows[:, order]), rng)
        candidates = [replace(each, columns=order[each.columns]) for each in _candidates(bench)]
        held_out = np.column_stack([candidate.held_out for candidate in candidates])
        # Between models that do equally well, the one on fewer columns is the safer.
        charges = np.array([each.optimism + np.log(len(each.columns)) for each in candidates])
        stacked = stack(held_out, bench.loss, charges)
        self.evidence_ = stacked.gain
        shifted = stacked.gain >= MIN_EVIDENCE
        self._intercept, weights = shifted * stacked.intercept, shifted * stacked.weights

        weighted = list(zip(weights.tolist(), candidates, strict=True))
        self._members = [(weight, each.columns, each.log_ratio) for weight, each in weighted if weight > 0]
        self.candidates_ = [
            {
                "model": each.name,
                "columns": sorted(each.columns.tolist()),
                "gain": bench.loss.gain(each.held_out),
                "weight": weight,
            }
            for weight, each in weighted
        ]
        log_ratio = self._intercept + held_out @ weights
        self._range = log_ratio.min(), log_ratio.max()
        self._held_out = HeldOut.of(pool, bounded_exp(log_ratio), stacked.gain)

    def _cross_fit(self, numerator: Sample, denominator: Sample) -> HeldOut:
        return self._fit_checked(numerator, denominator)._held_out

    def _evaluate(self, rows: Array) -> Array:
        total = np.full(len(rows), self._intercept)
        for weight, columns, log_ratio in self._members:
            total += weight * log_ratio(rows[:, columns])
        return bounded_exp(np.clip(total, *self._range))


def _candidates(bench: Workbench) -> list[Candidate]:
    every, screen = np.arange(bench.pool.rows.shape[1]), Screen(bench)
    leading = np.argsort(-screen.columns(np.zeros(len(bench.pool))))
    jobs: list[Callable[[], list[Candidate]]] = [
        lambda: _on_few_columns(bench, screen),
        lambda: bench.trees(every),
        lambda: bench.subspace(leading[~bench.two_valued[leading]][:_MAX_ROTATED]),
        lambda: [bench.kernel(every, [1, 0.5, 0.25], n_centers=100)],
        lambda: [bench.linear(every), bench.quadratic(every, interacting=every[:0])],
        lambda: [bench.quadratic(every, interacting=leading[:_MAX_INTERACTING])] if len(every) > 1 else [],
    ]
    return [candidate for found in in_threads(lambda job: job(), jobs) for candidate in found]


def _on_few_columns(bench: Workbench, screen: Screen) -> list[Candidate]:
    """Add columns for as long as a score test asks for them and a kernel fit on them gains."""
    n_columns = bench.pool.rows.shape[1]
    chosen, log_ratio, found = np.arange(0), np.zeros(len(bench.pool)), []
    while len(chosen) < min(_MAX_CHOSEN, n_columns):
        move, surprise = screen.best_move(log_ratio, chosen)
        if surprise < _MIN_SURPRISE:
            break
        candidate = bench.kernel(np.union1d(chosen, move), [1.5, 0.75, 0.35, 0.15], n_centers=60)
        if bench.loss(candidate.held_out) >= bench.loss(log_ratio):
            break
        chosen, log_ratio = candidate.columns, candidate.held_out
        found.append(candidate)
    if 0 < len(chosen) < n_columns:
        found += [bench.linear(chosen), bench.quadratic(chosen, interacting=chosen), *bench.trees(chosen)]
    return found
