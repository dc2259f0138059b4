"""Whether a fitted ratio can be trusted, judged from its held-out values."""

import numpy as np

from ratiokit._core import Array
from ratiokit._core.samples import WeightedRows, effective_size
from ratiokit._core.scaling import Scaler
from .base.held_out import HeldOut

# With more than this share of the numerator out of reach, the samples are said not to overlap.
NO_OVERLAP = 0.5
THIN_COVER = 0.15  # and with more than this, estimates lean on a few rows
_SCALING_ROWS = 500  # enough for a median and a spread
# Factors by which a distance must pass the denominator's, so that chance does not suffice.
_MARGIN, _COLUMN_MARGIN = 1.25, 3.0
_STRAYS, _ROWS_PER_STRAY = 5, 200  # so few rows do not count as cover
_ROUNDING = 1e-6  # equal ratios must not pass for larger ones


def uncovered_share(held_out: HeldOut, numerator: WeightedRows, denominator: WeightedRows) -> float:
    """The share of the numerator that lies where the denominator has next to no rows.

    That region is where the ratio exceeds its value at all but a few stray rows of the denominator.
    Some models cannot rise outside the denominator, so the same is asked of distances from its centre, where
    those are decisive.
    """

    def beyond(top: Array, bottom: Array) -> float:
        size, order = effective_size(denominator.shares), np.argsort(-bottom)
        strays = min(_STRAYS, size // _ROWS_PER_STRAY)
        edge = order[np.searchsorted(np.cumsum(denominator.shares[order]), (strays + 0.5) / size)]
        return float(numerator.shares @ (top > bottom[edge]))

    by_ratio = beyond(held_out.numerator, held_out.denominator * (1 + _ROUNDING))
    top, bottom = _offsets(numerator, denominator)
    column = (numerator.shares @ (top > _COLUMN_MARGIN * bottom.max(axis=0))).argmax()
    by_distance = max(
        beyond(np.linalg.norm(top, axis=1), _MARGIN * np.linalg.norm(bottom, axis=1)),
        beyond(top[:, column], _COLUMN_MARGIN * bottom[:, column]),
    )
    return max(by_ratio, by_distance) if by_distance > NO_OVERLAP else by_ratio


def _offsets(numerator: WeightedRows, denominator: WeightedRows) -> list[Array]:
    """Each sample's standardised distances from the denominator's median, column by column."""
    thinned = [each.rows[:: -(-len(each) // _SCALING_ROWS)] for each in (numerator, denominator)]
    scaler = Scaler(np.median(thinned[1], axis=0), Scaler.fit(np.vstack(thinned)).scale)
    return [np.abs(scaler(each.rows)) for each in (numerator, denominator)]
