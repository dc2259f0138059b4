"""A row as a few numbers, any of which may show it to be odd. Each is 0 or more, and higher is odder."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from ratiokit._core import TINIEST, TINY, Array
from ratiokit._core.scaling import clip
from ratiokit._core.spectrum import shrunk_whitener

_NEAR, _WIDE = 5, 20  # neighbours: the usual numbers for a plain distance, and for a local outlier factor
_CLIP_BOUND = 10.0  # standard deviations; a wilder row must not set the covariance
_SHRINKAGE = 0.02  # keeps a direction of no variance from deciding
_LEAST_SPACING = 0.1  # of the mean spacing, so that a point mass of copies does not make its neighbours odd
_DIGITS = 6  # of a distance, so that copies of a row tie


class Remoteness:
    """The distance to the nearest reference rows, and the distance to more of them against their own spacing.

    `own` has both for the reference's rows, each as if it had been left out.
    """

    def __init__(self, reference: Array) -> None:
        count = min(_WIDE, len(reference) - 2)
        self._neighbours = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(reference)
        distances, neighbours = self._neighbours.kneighbors(n_neighbors=count + 1)
        distances, neighbours, next_distance = distances[:, :-1], neighbours[:, :-1], distances[:, -1]
        self._spacing = distances.mean(axis=1)
        widening = np.maximum(next_distance[neighbours] - distances, 0).mean(axis=1) / count  # without the row
        self.own = self._of(distances, neighbours, widening)

    def __call__(self, rows: Array) -> Array:
        return self._of(*self._neighbours.kneighbors(rows))

    def _of(self, distances: Array, neighbours: Array, widening: Array | float = 0) -> Array:
        distances = np.round(distances, _DIGITS)
        spacing = self._spacing[neighbours].mean(axis=1) + widening + _LEAST_SPACING * self._spacing.mean()
        return np.c_[distances[:, :_NEAR].mean(axis=1), distances.mean(axis=1) / (spacing + TINY)]


class Kinship:
    """Where a group of new rows would show: in their own neighbourhood, along two directions, or in the middle.

    The directions are the difference of the tables' means, and that of greatest skewness. `own` has all four for
    the reference's rows and then the new ones, each as if it had been left out.
    `distance` is the first of `Remoteness`'s summaries.
    """

    def __init__(self, reference: Array, new: Array, distance: Array) -> None:
        pooled, n = np.vstack([reference, new]), len(reference)
        self._neighbours = NearestNeighbors(n_neighbors=min(_NEAR + 1, len(new)), algorithm="brute").fit(new)
        self._least = _LEAST_SPACING * distance[:n].mean() + TINY
        rows = clip(pooled, _CLIP_BOUND)
        self._mean, self._whitener = rows.mean(axis=0), shrunk_whitener(rows, _SHRINKAGE)
        white, contrast = (rows - self._mean) @ self._whitener, np.repeat([-1 / n, 1 / len(new)], [n, len(new)])
        self._directions = contrast @ white, _most_skewed(white)
        self.own = self._of(pooled, distance, contrast > 0, contrast * (white**2).sum(axis=1))

    def __call__(self, rows: Array, distance: Array) -> Array:
        return self._of(rows, distance, np.ones(len(rows), bool), 0)

    def _of(self, rows: Array, distance: Array, may_be_new: Array, own_part: Array | float) -> Array:
        to_new = np.round(self._neighbours.kneighbors(rows)[0], _DIGITS)
        if to_new.shape[1] > 1:  # a new row is not its own neighbour
            to_new = np.where((may_be_new & (to_new[:, 0] == 0))[:, None], to_new[:, 1:], to_new[:, :-1])
        white = (clip(rows, _CLIP_BOUND) - self._mean) @ self._whitener
        shift, skew = (white @ direction for direction in self._directions)
        crowding, centrality = distance / (to_new.mean(axis=1) + self._least), 1 / (1 + (white**2).mean(axis=1))
        return np.c_[crowding, np.logaddexp(0, shift - own_part), np.logaddexp(0, skew), centrality]


def _most_skewed(white: Array) -> Array:
    """The direction of greatest skewness, which a small, distant group of rows creates, by a few power steps."""
    direction = (white**2).sum(axis=1) @ white
    for _ in range(5):
        direction = (white @ (direction / (np.linalg.norm(direction) + TINIEST))) ** 2 @ white
    return direction / (np.linalg.norm(direction) + TINIEST)
