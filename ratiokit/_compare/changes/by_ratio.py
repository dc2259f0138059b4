"""Changes as any ratio estimator sees them: between one window and the next (Liu and others, 2013)."""

import numpy as np
from scipy.stats import mannwhitneyu
from sklearn.base import clone

from ratiokit._core import Array, check_count, in_threads
from ratiokit._core.samples import WeightedRows
from ratiokit._ratios.base.held_out import implied_divergence
from ratiokit._ratios.base.protocol import RatioEstimator, fit_to, mixing_of, ratio_at
from .scan import Windows

_WINDOWS, _ROWS = 6, (20, 500)  # by default, so many windows fill the series, within these lengths
_STEPS = 4  # of the search, in a window's length
_LEAST_WINDOW = 8  # half of its rows are fitted, and half tested


def default_window(n_rows: int) -> int:
    return min(int(np.clip(n_rows // _WINDOWS, *_ROWS)), n_rows // 2)


def compare_windows(estimator: RatioEstimator, rows: Array, window: int) -> tuple[Windows, Array, Array]:
    """Pairs of adjacent windows, each with its relative Pearson divergence and its p-value for the whole search.

    The ratio is fitted on every other row, and a rank test asks whether it tells the remaining ones apart.
    """
    check_count("With a named method, window", window, _LEAST_WINDOW, len(rows) // 2)
    splits = np.unique(np.r_[window : len(rows) - window : window // _STEPS, len(rows) - window])

    def compare(split: int) -> tuple[float, float]:
        sides = rows[split : split + window], rows[split - window : split]
        fitted = fit_to(clone(estimator), *(WeightedRows(side[::2][: estimator.max_task_rows]) for side in sides))
        after, before = (ratio_at(fitted, side[1::2]) for side in sides)
        if not np.ptp(np.r_[after, before]):
            return 0, 1
        divergence = implied_divergence(WeightedRows(after), WeightedRows(before), mixing_of(estimator), "pearson", 0.5)
        return divergence, mannwhitneyu(after, before, alternative="greater", method="asymptotic").pvalue

    divergences, pvalues = np.transpose(list(in_threads(compare, splits)))
    return Windows(splits - window, splits, splits + window), divergences, np.minimum(len(splits) * pvalues, 1)
