"""How far clusters stand apart, against the pieces of a cloud that has none."""

import numpy as np
from sklearn.metrics import euclidean_distances

from ratiokit._core import TINY, Array
from ratiokit._core.samples import draw
from ratiokit._core.scaling import standardized
from ratiokit._core.spectrum import Spectrum
from .eigenpartition import Partition
from .smic import within_metric

_NEIGHBOURS = 15  # enough to reach across the chance gaps at which a sample is cut, but not between thin rings
_COMPONENTS = 100  # principal ones, which span the means of that many clusters
_ROWS = 800  # each cloud is cut at the cost of a fit
_CLOUDS = 5  # their cuts' mean, less a standard deviation for chance, is the reference


def separation(rows: Array, labels: Array, rng: np.random.Generator) -> float:
    """1 − (the clusters' normalised cut) / (that of a normal cloud of the same covariance, cut into as many)."""
    at = draw(len(rows), _ROWS, rng)
    rows, labels, count = standardized(rows[at]), labels[at], len(np.unique(labels[at]))
    if count in (1, len(rows)):
        return 0.0
    size = int(np.clip(len(rows) // (3 * count), 2, _NEIGHBOURS))
    spectrum, cuts = Spectrum.of(np.cov(rows.T)), []
    rows, variances = rows @ spectrum.vectors[:, -_COMPONENTS:], spectrum.values[-_COMPONENTS:]
    for _ in range(_CLOUDS):
        cloud = rng.normal(size=rows.shape) * np.sqrt(variances)
        metric = np.eye(rows.shape[1])
        for _ in range(2):
            pieces = Partition.solve(cloud, metric, size, count).posterior.argmax(axis=1)
            metric = within_metric(cloud, pieces)
        cuts.append(_cuts(cloud, pieces, size))
    least = np.maximum(np.mean(cuts, axis=0) - np.std(cuts, axis=0), np.mean(cuts, axis=0) / 2)
    return float(np.clip(1 - np.min((_cuts(rows, labels, size) + TINY) / np.maximum(least, TINY)), 0, 1))


def _cuts(rows: Array, labels: Array, n_neighbors: int) -> Array:
    """The share of a cluster's near pairs that reach outside it, on average, in the clusters' own metric.

    Near is meant in two ways. One distance for a whole cluster sees a valley of density, even on a line. Each row's
    own nearest neighbours see a loose cluster beside a tight one.
    """
    rows, shares = rows @ within_metric(rows, labels), []
    for is_own in labels == np.unique(labels)[:, None]:
        distances = euclidean_distances(rows[is_own], rows)
        radii = np.partition(distances, n_neighbors)[:, [n_neighbors]]
        near = distances <= np.median(radii), distances <= radii
        shares.append([each[:, ~is_own].sum() / max(each.sum() - is_own.sum(), 1) for each in near])
    return np.mean(shares, axis=0)
