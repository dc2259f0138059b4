"""Whether the target is a mixture of the source's classes, and whether their shares can be told."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ratiokit._core import Array, Diagnostic
from ratiokit._core.ranks import mid_ranks
from ratiokit._core.samples import WeightedRows, draw, effective_size
from ratiokit._core.spectrum import whitener
from ratiokit._display import listing
from ratiokit._inference.overlap import LEAST_ROWS
from ratiokit._ratios.base.held_out import MIN_EVIDENCE, held_out_ratio
from ratiokit._ratios.base.protocol import RatioEstimator
from .mixture import Mixture

# An interval is wide if it spans so many standard errors of counting known labels, which would span four.
_WIDE_ERRORS = 12
_NEVER_WIDE, _ALWAYS_WIDE = 0.1, 0.4  # in shares, whatever counting would give
_WIDER = 1.5  # times, by which an interval is no longer the one that label shift alone gives
_EDGES = 0.01, 0.25, 0.5, 0.75, 0.9, 0.98  # quantiles of the ratio, for misfits that are broad and narrow
# Nats. Weights add noise to the evidence, and at the usual bar one sound target in twenty would be refused.
_MISFIT_EVIDENCE = 1.5 * MIN_EVIDENCE


def check_fit(
    source: WeightedRows,
    target: WeightedRows,
    names: Sequence[Hashable],
    estimator: RatioEstimator,
    rng: np.random.Generator,
) -> list[Diagnostic]:
    """How the target differs from the source as weighted by class, if held-out rows show that it does.

    `names` has the column of each feature.
    """
    source, target = (sample[draw(len(sample), estimator.max_task_rows, rng)] for sample in (source, target))
    held_out = held_out_ratio(estimator, target, source)
    if held_out.evidence < _MISFIT_EVIDENCE:
        return []
    # The target's greatest excess over the source in any region is their total variation.
    top, bottom = held_out.numerator, held_out.denominator
    excess = max(target.shares @ (top >= edge) - source.shares @ (bottom >= edge) for edge in np.quantile(top, _EDGES))
    ranks, signed = mid_ranks(np.vstack([target.rows, source.rows])), np.r_[target.shares, -source.shares]
    differences = sum((signed @ np.cos(order * np.pi * ranks)) ** 2 for order in (1, 2))  # in level, and in spread
    column = names[int(np.argmax(differences))]
    message = (
        f"No mixture of the source's classes looks like the target: about {max(excess, 0.01):.0%} of its rows are "
        f"unexplained, and it differs most in column {column!r}. A class has changed, a new one "
        "has appeared or the rows come in clusters, so the shares and their intervals may be wrong."
    )
    return [Diagnostic("no_mixture", "severe", column, message)]


def check_precision(mixture: Mixture, classes: Sequence[Any], weights: Array, *, near_copies: bool) -> list[Diagnostic]:
    """`near_copies` says whether the source has many."""
    (low, high), size, found = mixture.intervals.T, effective_size(weights), {}
    if near_copies:
        found["near_copies"] = (
            "Many labelled rows have a near copy, as one person's visits do, so the shares may be biased and their "
            "intervals are too narrow. Give them as a Sample with groups."
        )
    share = np.minimum(high, 0.5)
    counting = np.sqrt(share * (1 - share) * sum(1 / len(ratio) for ratio in mixture.ratios))
    if (is_wide := high - low > np.clip(_WIDE_ERRORS * counting, _NEVER_WIDE, _ALWAYS_WIDE)).any():
        names = listing([repr(classes[at]) for at in np.flatnonzero(is_wide).tolist()], 5)
        found["similar_classes"] = (
            f"These rows and columns can hardly tell the classes apart, so the shares of {names} are loose. "
            "Go by their intervals. More rows, more telling columns or merged classes would narrow them."
        )
    if size < min(LEAST_ROWS, len(weights) / 2):
        found["few_effective_rows"] = (
            f"The target is rich in classes that the source has few rows of: weighted, its {len(weights):,} rows "
            f"have an effective sample size of {size:,.0f}. Label more of those."
        )
    return [Diagnostic(code, "warning", None, message) for code, message in found.items()]


def is_lone_score(rows: Array, n_classes: int) -> bool:
    """Whether the rows have no more dimensions than the shares have, so that a mixture can follow most shifts."""
    return whitener(rows).shape[1] < n_classes


def check_lone_score(intervals: Array, spanning: Array, rival: Array, classes: Sequence[Any]) -> list[Diagnostic]:
    """Whether the `rival` shares of covariate shift make an interval much wider."""
    growth = np.ptp(spanning, axis=1) - _WIDER * np.ptp(intervals, axis=1)
    if growth[at := int(growth.argmax())] <= 0:
        return []
    message = (
        f"One score cannot show whether only the classes' shares have changed. If the rows have changed instead, the "
        f"share of {classes[at]!r} is {rival[at]:.0%}, and the intervals span both. Give the columns behind the score."
    )
    return [Diagnostic("untested_label_shift", "warning", None, message)]
