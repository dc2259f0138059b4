"""Least-squares canonical dependency analysis."""

from dataclasses import field
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_array, validate_data

from ratiokit._core import Array, InputError, Seed, check_count, check_limit, generator, threads, with_options
from ratiokit._core.bases import products
from ratiokit._core.estimators import NeedsResponses
from ratiokit._core.manifold import orthonormal
from ratiokit._core.ranks import orthonormal_ranks
from ratiokit._core.scaling import Scaler, clip
from ratiokit._core.spectrum import whitener
from ratiokit._dependence.projector import Projector, signed
from ratiokit._dependence.table_variables import response_features
from ratiokit._tables import Table
from .sufficient import SEARCH_ROWS, Reducer

MAX_COLUMNS = 50  # a start takes the products of each two
MAX_PAIRS = 10  # each is a search of its own


@with_options
class LSCDA(Projector, NeedsResponses):
    """Least-squares canonical dependency analysis (Karasuyama and Sugiyama, 2012).

    Finds projections Ux and Vy with the greatest squared-loss mutual information, so that, unlike canonical
    correlation, it sees dependence of any form. It alternates `LSDR`'s search between the two sides, starting
    from the cross-moments of their linear and quadratic terms. Pairs of directions are found one after
    another, each uncorrelated with the earlier ones. It takes 50 columns a side, and uses at most 4,000 rows.

    Parameters
    ----------
    n_components : int
        At most 10, and at most the rank of either table.
    random_state, n_jobs
        As for `ULSIF`.

    Attributes
    ----------
    x_components_, y_components_ : (n_components, n_columns) arrays
        In the inputs' units. The projections have unit variance.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import LSCDA
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 500, 3))
    >>> Y[:, 2] = X[:, 0] ** 2 + 0.3 * Y[:, 2]
    >>> model = LSCDA().fit(X, Y)
    >>> int(model.x_components_.argmax()), int(model.y_components_.argmax())
    (0, 2)
    """

    n_components: int = field(default=1, kw_only=False)
    random_state: Seed = 0
    n_jobs: int | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """`y` is the second table."""
        first, second = validate_data(self, X, y, dtype=float, multi_output=True, y_numeric=True, ensure_min_samples=5)
        at = generator(self.random_state).permutation(len(first))[:SEARCH_ROWS]
        sides = [first[at], second[at].reshape(len(at), -1).astype(float)]
        for name, side in zip("Xy", sides, strict=True):
            check_limit(f"{name} has", side.shape[1], "columns", MAX_COLUMNS, "Choose fewer.")
            if not np.ptp(side, axis=0).any():
                raise InputError(f"All rows of {name} are the same, so it can depend on nothing.")
        scalers = [Scaler.fit(side) for side in sides]
        sides = [clip(scaler(side)) for scaler, side in zip(scalers, sides, strict=True)]
        sides, matrices = [side - side.mean(axis=0) for side in sides], [whitener(side) for side in sides]
        rank = min(matrix.shape[1] for matrix in matrices)
        name = f"n_components (the narrower side spans {rank} dimension(s))"
        count = check_count(name, self.n_components, 1, min(rank, MAX_PAIRS))
        found: list[list[Array]] = [[], []]
        with threads(self.n_jobs):
            for _ in range(count):
                for k, direction in enumerate(_best_pair(sides[0] @ matrices[0], sides[1] @ matrices[1])):
                    found[k].append(matrices[k] @ direction[:, 0])
                    matrices[k] = matrices[k] @ np.linalg.svd(direction)[0][:, 1:]
        self.x_components_, self.y_components_ = (
            signed(np.array(each)) / scaler.scale for each, scaler in zip(found, scalers, strict=True)
        )
        self.components_, self.mean_, self._y_mean = self.x_components_, scalers[0].center, scalers[1].center
        return self

    def transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Any:
        """The centred `X`, projected; or, with `y`, the pair of both projections."""
        projected = super().transform(X)
        if y is None:
            return projected
        second = check_array(y, dtype=float, ensure_2d=False, input_name="y")
        second = second.reshape(len(second), -1)
        if second.shape[1] != len(self._y_mean):
            raise InputError(f"y has {second.shape[1]} column(s), but LSCDA was fitted with {len(self._y_mean)}.")
        return projected, (second - self._y_mean) @ self.y_components_.T


def _features(rows: Array, direction: Array) -> Array:
    return orthonormal_ranks(rows @ direction[:, 0], 4)


def _best_pair(x: Array, y: Array) -> tuple[Array, Array]:
    """A unit column for each of two whitened tables."""

    def information(pair: tuple[Array, Array]) -> float:
        return float(np.sum((_features(x, pair[0]).T @ _features(y, pair[1])) ** 2))

    def improve(rows: Array, direction: Array, other: Array) -> Array:
        return Reducer(rows, response_features(Table.read(other, "y", 0))).refine(direction, max_iter=10).point

    def alternate(pair: tuple[Array, Array], rounds: int) -> tuple[Array, Array]:
        u, v = pair
        for _ in range(rounds):
            u = improve(x, u, y @ v)
            v = improve(y, v, x @ u)
        return u, v

    starts = sorted(_starts(x, y), key=information)[-3:]
    return alternate(max((alternate(pair, 1) for pair in starts), key=information), 3)


def _starts(x: Array, y: Array) -> list[tuple[Array, Array]]:
    """From the leading cross-moments between either side's linear or quadratic terms and the other's."""

    def terms(rows: Array, degree: int) -> Array:
        # Squares are taken of values drawn in, so that a few far rows do not decide.
        gentle = rows / np.sqrt(1 + (rows**2).mean(axis=1, keepdims=True))
        found = rows if degree == 1 else products(gentle, gentle)
        return (found - found.mean(axis=0)).astype(np.float32)

    def directions(vector: Array, width: int) -> list[Array]:
        if len(vector) == width:
            return [orthonormal(vector[:, None].astype(float))]
        values, axes = np.linalg.eigh(vector.reshape(width, width).astype(float))
        return [axes[:, [at]] for at in np.argsort(-np.abs(values))[:2]]

    starts: list[tuple[Array, Array]] = []
    for degrees in product((1, 2), repeat=2):
        cross = terms(x, degrees[0]).T @ terms(y, degrees[1])
        left, _, right = randomized_svd(cross, min(2, *cross.shape), random_state=0)
        for u, v in zip(left.T, right, strict=True):
            starts += product(directions(u, x.shape[1]), directions(v, y.shape[1]))
    return starts
