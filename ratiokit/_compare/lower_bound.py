"""A divergence between samples that lie so far apart that they can only bound it from below.

Where q has no rows, its density may be any amount less than one row's worth. So no sample of n rows shows a
Kullback-Leibler divergence much above log n (McAllester and Stratos, 2020).
"""

import numpy as np

from ratiokit._core import Array
from ratiokit._core.samples import WeightedRows
from ratiokit._inference import Estimate, Figures
from ratiokit._inference.overlap import n_strays, share_beyond
from ratiokit._tables import Design

_TAIL_ROWS = 10  # of q, which show how its tail thins out
# With more of the divergence beyond q's strays, it is the model's extrapolation. Pearson's share is the noisier.
_UNSUPPORTED = {"kl": 0.4, "pearson": 0.55}
_GAP = 2.0  # times p's share among q's last rows. More beyond the very last lies across a gap, not in a tail
_CHANCE_ROWS = 10  # of the smaller sample. So many lie beyond all of a like one's once in a thousand times
_CAPS = np.exp(-np.arange(0, 4, 0.5))  # of the ratio, as shares of q's rows
_UNSEEN_ROWS = 3.0  # the rule of three: that many may be expected where none was seen


def is_unbounded(top: WeightedRows, bottom: WeightedRows, kind: str) -> bool:
    """From each sample's held-out ratios. Pearson's divergence weights the rows of p by their ratio."""
    beyond, tail = (share_beyond(top, bottom, count) for count in (0, _TAIL_ROWS))
    if beyond > max(_GAP * (tail - beyond), _CHANCE_ROWS / min(top.effective_units, bottom.effective_units)):
        return True
    counted = top if kind == "kl" else WeightedRows(top.rows, top.shares * top.rows)
    return share_beyond(counted, bottom, n_strays(bottom)) > _UNSUPPORTED[kind]


def lower_bound(top: WeightedRows, bottom: WeightedRows, design: Design, kind: str) -> Figures:
    """The bound, at the cap on the ratio that gives its interval the highest lower end.

    For any positive T, KL ≥ E_p[log T] − log E_q[T] (Donsker and Varadhan), and Pearson's ≥ ½ E_p[T]² / E_q[T²] − ½.
    """
    size, (first, second) = bottom.effective_units, np.split(np.arange(len(top) + len(bottom)), [len(top)])

    def at(cap: float) -> Figures:
        on_p, on_q = (np.minimum(sample.rows, cap) for sample in (top, bottom))
        power = 1 if kind == "kl" else 2
        gain = Estimate.mean(np.log(on_p) if kind == "kl" else on_p, design, first)
        cost, row = Estimate.mean(on_q**power, design, second), cap**power / size

        def bound(gain: Array, cost: Array) -> float:
            return max(float(gain - np.log(cost) if kind == "kl" else np.maximum(gain, 0) ** 2 / cost / 2 - 0.5), 0.0)

        value = bound(gain.value, np.hypot(cost.value, row))
        margin = np.hypot(cost.interval()[1] - cost.value, _UNSEEN_ROWS * row)
        falls = (
            value - bound(gain.interval()[0], np.hypot(cost.value, row)),
            value - bound(gain.value, cost.value + margin),
        )
        low = max(value - float(np.hypot(*falls)), 0.0)
        return Figures(value, (low, np.inf), (value - low) / float(gain.critical_value))

    return max(map(at, size * _CAPS), key=lambda figures: figures.interval[0])
