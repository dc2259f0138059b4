"""Whether a fitted ratio can be trusted, judged from its held-out values."""

import numpy as np

from .._core.samples import Sample, effective_size
from .base import HeldOut

# With more than this share of the numerator out of reach, the samples are said not to overlap.
NO_OVERLAP = 0.5


def uncovered_share(held_out: HeldOut, numerator: Sample, denominator: Sample) -> float:
    """The share of the numerator that lies where the denominator has next to no rows.

    That region is where the ratio exceeds its value at all but five of the denominator's rows (fewer,
    in a sample under 1,000), so that a few stray rows do not count as cover.
    """
    size = effective_size(denominator.shares)
    strays = min(5, size // 200)
    order = np.argsort(-held_out.denominator)
    edge = order[np.searchsorted(np.cumsum(denominator.shares[order]), (strays + 0.5) / size)]
    return float(numerator.shares @ (held_out.numerator > held_out.denominator[edge] * (1 + 1e-6)))
