"""Clustering by squared-loss mutual information."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import eigh, polar, qr
from scipy.sparse.linalg import ArpackNoConvergence, eigsh
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.checks import check_count, generator, warn
from .._core.kernels import KernelBasis
from .._core.projection import tame
from .._core.ridge import RidgePath
from .._core.samples import distinct_rows
from .._core.scaling import Scaler
from .._core.threads import in_threads, threads
from .._core.types import Array, Seed

_FITTING_ROWS = 1500
_MAX_CLUSTERS = 100
_NEIGHBOURS = (5, 8, 13, 24)


@dataclass(frozen=True)
class _Partition:
    """The analytic solution for one metric and one neighbourhood."""

    metric: Array
    index: NearestNeighbors
    reach: Array
    posterior: Array

    @classmethod
    def solve(cls, rows: Array, metric: Array, n_neighbors: int, n_clusters: int) -> Self:
        n, index = len(rows), NearestNeighbors(n_neighbors=n_neighbors).fit(rows @ metric)
        distances, neighbours = index.kneighbors()
        reach = distances[:, -1] + 1e-12
        values = _local_kernel(distances, reach[neighbours])
        kernel = sparse.csr_array(
            (values.ravel(), neighbours.ravel(), np.arange(n + 1) * n_neighbors), (n, n)
        )
        kernel = (kernel + kernel.T) / 2
        # A trace of extra degree keeps a few stray rows from being a perfect cluster of their own.
        root = sparse.diags_array((kernel.sum(axis=1) + 0.1 / n * kernel.sum() / n) ** -0.5)
        vectors = _leading_vectors(root @ kernel @ root, n_clusters)
        # Every rotation of the eigenvectors is as good. Take the one nearest to indicators (Damle and others, 2019).
        posterior = vectors @ polar(vectors[qr(vectors.T, pivoting=True, mode="r")[1][:n_clusters]].T)[0]
        for _ in range(10):
            labels = np.eye(n_clusters)[posterior.argmax(axis=1)]
            posterior = vectors @ polar(vectors.T @ labels)[0]
        return cls(metric, index, reach, np.maximum(posterior, 0))

    def predict(self, rows: Array) -> Array:
        distances, neighbours = self.index.kneighbors(rows @ self.metric)
        # A row that was fitted keeps its own label.
        weights = _local_kernel(distances, self.reach[neighbours]) + 1e9 * (distances < 1e-6)
        return np.einsum("ij,ijc->ic", weights, self.posterior[neighbours]).argmax(axis=1)


def _leading_vectors(kernel: sparse.csr_array, count: int) -> Array:
    n = kernel.shape[0]
    if n > 4 * count:
        # Lanczos stalls if the graph falls into many pieces, since each has an eigenvalue next to 1.
        with suppress(ArpackNoConvergence):
            return eigsh(kernel.tocsc(), count, sigma=1.001, v0=np.cos(np.arange(n)), maxiter=100)[1]
    return eigh(kernel.toarray(), driver="evd")[1][:, -count:]


def _local_kernel(distances: Array, reach: Array) -> Array:
    """exp(−‖x − x′‖² / 2σσ′), where each σ is the distance to that row's last neighbour."""
    return np.exp(-np.minimum(distances**2 / (2 * (distances[:, -1:] + 1e-12) * reach), 30))


def _within_metric(rows: Array, labels: Array) -> Array:
    """The map that makes the clusters round on average. It shrinks toward none as columns outnumber rows."""
    found, at = np.unique(labels, return_inverse=True)
    centred = rows - np.array([rows[labels == each].mean(axis=0) for each in found])[at]
    values, vectors = np.linalg.eigh(centred.T @ centred / len(rows))
    return vectors / np.sqrt(
        np.maximum(values, 0) + (0.01 + 3 * rows.shape[1] / len(rows)) * values.mean() + 1e-12
    )


def _information(rows: Array, labels: Array) -> float:
    """LSMI between rows and labels by leave-one-out, in the labels' own metric so that no shape is favoured."""
    rows = rows @ _within_metric(rows, labels)
    indicators = labels[:, None] == np.unique(labels)
    # A few rows' worth is added to each share, or a tiny cluster would count as much as a real one.
    psi = (indicators - indicators.mean(axis=0)) / np.sqrt(indicators.mean(axis=0) + 3 / len(rows))
    paths = (
        RidgePath(KernelBasis.on(rows[:120], width * rows.shape[1] ** 0.5)(rows)) for width in (0.3, 0.8)
    )
    error = min(np.sum((path.held_out(psi, 0.3 / len(rows)) - psi) ** 2) for path in paths)
    return float((np.sum(psi**2) - error) / len(rows) / 2)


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

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        n_neighbors: int | Literal["auto"] = "auto",
        standardize: bool = True,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.standardize = standardize
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """`y` is ignored, as in any clustering."""
        data = validate_data(self, X, dtype=float, ensure_min_samples=2)
        distinct = data[distinct_rows(data)[0]]
        rows = generator(self.random_state).permutation(distinct)[:_FITTING_ROWS]
        if len(rows) < 2:
            raise ValueError("All rows of X are the same, so there is nothing to cluster.")
        count = check_count(
            f"n_clusters (X has {len(distinct):,} distinct rows)",
            self.n_clusters,
            1,
            min(len(rows), _MAX_CLUSTERS),
        )
        sizes = (
            _NEIGHBOURS
            if self.n_neighbors == "auto"
            else [check_count("n_neighbors", self.n_neighbors, 1, len(rows) - 1)]
        )
        self._scaler = Scaler.fit(rows, self.standardize)
        rows = self._scaled(rows)

        def trials(size: int) -> list[tuple[float, _Partition]]:
            found, metric = [], np.eye(rows.shape[1])
            for _ in range(3):
                partition = _Partition.solve(rows, metric, size, count)
                labels = partition.posterior.argmax(axis=1)
                found.append((_information(rows, labels), partition))
                metric = _within_metric(rows, labels)
            return found

        with threads(self.n_jobs):
            tried = in_threads(trials, sorted({min(size, len(rows) - 1) for size in sizes}, reverse=True))
            self.smi_, self._partition = max(
                (each for found in tried for each in found), key=lambda each: each[0]
            )
            labels = self._partition.predict(self._scaled(data))
        if (filled := len(np.unique(labels))) < count:
            warn(f"Only {filled} of the {count} clusters got any rows. Ask for fewer.")
        self._names = np.argsort(np.argsort(-np.bincount(labels, minlength=count), kind="stable"))
        self.labels_, self.n_neighbors_ = self._names[labels], self._partition.index.n_neighbors
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The cluster of each new row, from the kernel between it and its fitted neighbours."""
        check_is_fitted(self, "labels_")
        return self._names[
            self._partition.predict(self._scaled(validate_data(self, X, dtype=float, reset=False)))
        ]

    def _scaled(self, rows: Array) -> Array:
        return tame(self._scaler(rows)) if self.standardize else self._scaler(rows)
