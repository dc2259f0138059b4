"""Clustering by squared-loss mutual information."""

from dataclasses import field
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import validate_data

from ratiokit._core import (
    Array,
    InputError,
    Seed,
    check_count,
    fitted_rows,
    generator,
    in_threads,
    note,
    threads,
    with_options,
)
from ratiokit._core.kernels import KernelBasis
from ratiokit._core.ridge import RidgePath
from ratiokit._core.samples import first_distinct
from ratiokit._core.scaling import CLIP_BOUND, Scaler
from ratiokit._core.spectrum import shrunk_whitener
from .eigenpartition import Partition

FITTING_ROWS = 1500  # the fallback eigensolver is cubic in them
_MAX_CLUSTERS = 100  # leaves 15 fitted rows for each
_NEIGHBOURS = (5, 8, 13, 24)  # from thin curves to round clouds
_LEAST_SHRINKAGE = 0.01  # keeps a direction without spread from deciding
_CENTERS, _WIDTHS, _PRECISION = 120, (0.3, 0.8), 0.3  # of the fit that scores labels: flexible, for any shape


def checked_count(n_clusters: int, n_distinct: int) -> int:
    if n_distinct < 2:
        raise InputError("All rows of X are the same, so there is nothing to cluster.")
    return check_count(
        f"n_clusters (X has {n_distinct:,} distinct rows)", n_clusters, 1, min(n_distinct, _MAX_CLUSTERS)
    )


def within_metric(rows: Array, labels: Array) -> Array:
    """The map that makes the clusters round on average. It shrinks toward none as columns outnumber rows."""
    found, at = np.unique(labels, return_inverse=True)
    centred = rows - np.array([rows[labels == each].mean(axis=0) for each in found])[at]
    return shrunk_whitener(centred, _LEAST_SHRINKAGE + 3 * rows.shape[1] / len(rows))


def _information(rows: Array, labels: Array) -> float:
    """LSMI between rows and labels by leave-one-out, in the labels' own metric so that no shape is favoured."""
    rows = rows @ within_metric(rows, labels)
    indicators = labels[:, None] == np.unique(labels)
    # A few rows' worth is added to each share, or a tiny cluster would count as much as a real one.
    psi = (indicators - indicators.mean(axis=0)) / np.sqrt(indicators.mean(axis=0) + 3 / len(rows))
    paths = (RidgePath(KernelBasis.on(rows[:_CENTERS], width * rows.shape[1] ** 0.5)(rows)) for width in _WIDTHS)
    error = min(np.sum((path.held_out(psi, _PRECISION / len(rows)) - psi) ** 2) for path in paths)
    return float((np.sum(psi**2) - error) / len(rows) / 2)


@with_options
class SMIC(ClusterMixin, BaseEstimator):
    """SMI-based clustering (Sugiyama, Yamada, Kimura and Hachiya, 2011).

    The cluster probabilities that maximise squared-loss mutual information with x are the leading
    eigenvectors of a sparse, locally scaled kernel matrix, so there are no local optima. The size of its
    neighbourhoods is chosen by LSMI between the rows and the resulting labels.

    Unlike in the paper, the kernel is normalised by its degrees, the eigenvectors are rotated toward
    indicators, and each partition is tried again in the metric that makes its own clusters round. At most
    1,500 distinct rows are fitted, and the others are assigned as by `predict`. A repeated row counts once.

    Parameters
    ----------
    n_clusters : int
        At most 100. If some stay empty, a warning says so.
    n_neighbors : "auto" or int
    standardize, random_state, n_jobs
        As for `ULSIF`.

    Attributes
    ----------
    labels_ : array
        From 0, for the largest cluster, upward.
    n_neighbors_ : int
    smi_ : float
        The labels' information with the rows. Perfectly separate clusters give about (n_clusters − 1) / 2.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from ratiokit import SMIC
    >>> X, ring = make_circles((200, 100), noise=0.04, factor=0.4, random_state=0)
    >>> bool((SMIC(2).fit(X).labels_ == ring).all())
    True
    """

    n_clusters: int = field(default=2, kw_only=False)
    n_neighbors: int | Literal["auto"] = "auto"
    standardize: bool = True
    random_state: Seed = 0
    n_jobs: int | None = None

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """`y` is ignored, as in any clustering."""
        data = validate_data(self, X, dtype=float, ensure_min_samples=2)
        distinct = first_distinct(data)
        rows = generator(self.random_state).permutation(distinct)[:FITTING_ROWS]
        count, sizes = checked_count(self.n_clusters, len(distinct)), list(_NEIGHBOURS)
        if self.n_neighbors != "auto":
            sizes = [check_count("n_neighbors", self.n_neighbors, 1, len(rows) - 1)]
        self._scaler = Scaler.fit(rows, self.standardize, CLIP_BOUND if self.standardize else np.inf)
        rows = self._scaler(rows)

        def trials(size: int) -> list[tuple[float, Partition]]:
            found, metric = [], np.eye(rows.shape[1])
            for _ in range(3):
                partition = Partition.solve(rows, metric, size, count)
                labels = partition.posterior.argmax(axis=1)
                found.append((_information(rows, labels), partition))
                metric = within_metric(rows, labels)
            return found

        with threads(self.n_jobs):
            tried = in_threads(trials, sorted({min(size, len(rows) - 1) for size in sizes}, reverse=True))
            self.smi_, self._partition = max((each for found in tried for each in found), key=lambda each: each[0])
            labels = self._partition.predict(self._scaler(data))
        if (filled := len(np.unique(labels))) < count:
            note("empty_clusters", f"Only {filled} of the {count} clusters got any rows. Ask for fewer.")
        self._names = np.argsort(np.argsort(-np.bincount(labels, minlength=count), kind="stable"))
        self.labels_, self.n_neighbors_ = self._names[labels], self._partition.index.n_neighbors
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The cluster of each new row, from the kernel between it and its fitted neighbours."""
        rows = fitted_rows(self, X)
        return self._names[self._partition.predict(self._scaler(rows))]
