"""A category with too many levels for an indicator each, such as a county or a product, in a comparison of two tables.

In one pool, the rarer levels would keep whatever bias they carry. Levels whose rows divide alike between the tables
need the same weight, so they are pooled in *bands* by that division, which are strata of the propensity.
"""

import numpy as np

from ratiokit._core import Diagnostic
from ratiokit._tables import MISSING, Encoding, Table
from ratiokit._tables.column import MAX_LEVELS
from ratiokit._tables.features import OTHER, POOLS, CategoryFeatures, is_pooled
from .level_counts import Counts

_LEAST_BANDS = 3  # leave a fifth of a normal propensity's bias, where twenty leave a fiftieth
_BAND_ROWS = 25  # of the smaller table, which give a band's weight to a fifth
_LEVEL_ROWS = 2  # expected in the smaller table. With fewer, chance alone would leave many levels without any
_NOTABLE_BIAS = 0.05  # standard deviations that a mean may stay off: half of what is usually called balanced


def banded(encoding: Encoding, first: Table, second: Table) -> tuple[Encoding, list[Diagnostic]]:
    """The encoding, with bands wherever a category's small levels differ between the tables beyond chance.

    They are no more features than a category may have anyway. A diagnostic says if many rows have levels that are too
    rare even for a band.
    """
    features, diagnostics = list(encoding.features), []
    for at, each in enumerate(features):
        if is_pooled(each):
            features[at], own = _banded(each, Counts.of(encoding.with_features([each]), first, second))
            diagnostics += own
    return encoding.with_features(features), diagnostics


def _banded(features: CategoryFeatures, counts: Counts) -> tuple[CategoryFeatures, list[Diagnostic]]:
    is_own = counts.expected >= _BAND_ROWS
    is_own[np.argsort(-counts.expected, kind="stable")[MAX_LEVELS - POOLS :]] = False
    if not (spread := counts[~is_own].spread()):
        return features, []
    is_rare = counts.expected < _LEVEL_ROWS
    pooled = counts[~is_own & ~is_rare]
    if (n_bands := min(int(pooled.expected.sum() / _BAND_ROWS), POOLS)) >= _LEAST_BANDS:
        names, bands = np.array([f"(other, band {at + 1})" for at in range(n_bands)]), pooled.bands(n_bands)
        labels = [*counts.levels[is_own], *names[np.unique(bands)].tolist()]
        labels += [OTHER] * bool(is_rare.any()) + [MISSING] * (MISSING in features.labels)
        pools = dict(zip(pooled.levels, names[bands].tolist(), strict=True))
        features = CategoryFeatures(features.name, list(dict.fromkeys(labels)), pools=pools)
    left = counts[~counts.levels.isin(features.spellings)]
    if left.shares.sum() * min(spread, 1) <= _NOTABLE_BIAS:
        return features, []
    message = (
        f"The mix of {features.name!r} differs, and {len(left.levels):,} of its levels, with {left.shares.sum():.0%} "
        "of the rows, are too rare to adjust for. Use a coarser column, or if they are clusters, name them as groups."
    )
    return features, [Diagnostic("rare_levels", "warning", features.name, message)]
