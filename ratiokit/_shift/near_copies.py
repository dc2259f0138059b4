"""Source rows that come in near copies, as one patient's visits do."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from ratiokit._core import Array
from ratiokit._core.samples import draw, effective_size
from ratiokit._core.scaling import CLIP_BOUND, Scaler

_ASKED_ROWS = 1000  # of each table, which give a share to about 0.01
_CLOSE = 0.1  # the quantile of the target's distances below which a neighbour is close
_COPIED = 0.25  # of the source. A smaller excess over chance costs intervals little of their coverage
_ERRORS = 3.0  # standard errors by which it must pass chance too
_ROUNDING = 1e-4  # standard deviations; rows on a grid are equally far but for this


def has_near_copies(source: Array, weights: Array, target: Array, rng: np.random.Generator) -> bool:
    """Whether the source's rows lie much closer to each other than the target's lie to them.

    Were the rows independent, a weighted source row would be as far from its nearest neighbour as a target row is.
    Where it has a near copy instead, holding it out hides nothing from a flexible model.
    """
    scaler = Scaler.fit(source, bound=CLIP_BOUND)
    own, other = (draw(len(each), _ASKED_ROWS, rng) for each in (source, target))
    search = NearestNeighbors().fit(scaler(source))
    within = search.kneighbors(scaler(source[own]), 2)[0][:, 1]
    between = search.kneighbors(scaler(target[other]), 1)[0][:, 0]
    share = np.average(within < np.quantile(between, _CLOSE) - _ROUNDING, weights=weights[own])
    # Close rows come in pairs, which doubles the source's part of the variance.
    error = np.sqrt(_CLOSE * (1 - _CLOSE) * (2 / effective_size(weights[own]) + 1 / len(other)))
    return bool(share > max(_COPIED, _CLOSE + _ERRORS * error))
