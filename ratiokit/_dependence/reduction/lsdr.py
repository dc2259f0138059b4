"""Least-squares dimension reduction."""

from dataclasses import field
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import validate_data

from ratiokit._core import Array, InputError, Seed, check_choice, check_count, generator, threads, with_options
from ratiokit._core.estimators import NeedsResponses
from ratiokit._core.scaling import Scaler, clip
from ratiokit._core.spectrum import whitener
from ratiokit._dependence.marginal import marginal_evidence
from ratiokit._dependence.projector import Projector, signed
from ratiokit._dependence.table_variables import response_features
from ratiokit._dependence.variables import Variable
from ratiokit._tables import Table
from .sufficient import SEARCH_ROWS, Reducer

MAX_COMPONENTS = 20  # the search's 100 centres cannot fill more
_MAX_SEARCHED = 100  # columns; among more, a search mostly finds noise


@with_options
class LSDR(Projector, NeedsResponses):
    """Least-squares dimension reduction (Suzuki and Sugiyama, 2013).

    Finds the W that maximises the squared-loss mutual information between Wx and y, so that Wx holds what x
    says about y. The ratio's basis is Gaussian kernels of Wx times orthonormal functions of y. The search
    runs over the Grassmann manifold, on at most 4,000 rows, from sliced-mean, sliced-variance and gradient
    directions.

    It adds four things to the paper. The search uses a kernel 1.3 times as wide as cross-validation chooses,
    since it would exploit any wiggle. The functions of y are weighted by their signal over their noise. A
    ridge on W is cross-validated. And past 100 columns, or a fifth as many as there are rows, only those
    with the strongest marginal dependence are searched.

    Parameters
    ----------
    n_components : "auto" or int
        At most 20. "auto" chooses up to 5, by leave-one-out and a charge for each parameter of W.
    solver : {"cg", "heuristic"}
        Riemannian conjugate gradients, or the eigenvector update of Yamada, Niu, Takagi and Sugiyama (2011).
    random_state, n_jobs
        As for `ULSIF`.

    Attributes
    ----------
    components_ : (n_components_, n_columns) array
        In the input's units, most informative first. The projections are uncorrelated, with unit variance.
    n_components_ : int
    mean_ : array

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import LSDR
    >>> X = np.random.default_rng(0).normal(size=(400, 4))
    >>> abs(LSDR().fit(X, np.cos(X[:, 0] + X[:, 2])).components_.round(1))
    array([[0.7, 0. , 0.7, 0. ]])
    """

    n_components: int | Literal["auto"] = field(default="auto", kw_only=False)
    solver: Literal["cg", "heuristic"] = "cg"
    random_state: Seed = 0
    n_jobs: int | None = None

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """`y` holds numbers or text classes, in one column or several."""
        if y is None:
            raise InputError("LSDR requires y to be passed, but the target y is None.")
        rows = validate_data(self, X, dtype=float, ensure_min_samples=5)
        response = Table.read(y, "y", min_rows=0)
        if len(response) != len(rows):
            raise InputError(f"X has {len(rows):,} rows and y has {len(response):,}, but they must pair up.")
        solver, rng = check_choice("solver", self.solver, ("cg", "heuristic")), generator(self.random_state)
        size = (
            None
            if self.n_components == "auto"
            else check_count("n_components", self.n_components, 1, min(rows.shape[1], MAX_COMPONENTS))
        )
        at = rng.permutation(len(rows))[:SEARCH_ROWS]
        with threads(self.n_jobs):
            psi, scaler = response_features(response[at]), Scaler.fit(rows[at])
            kept = _screened(rows[at], response[at], size or 1)
            scaled = clip(scaler(rows[at])[:, kept])
            matrix = whitener(scaled)
            if size and size > matrix.shape[1]:
                raise InputError(f"n_components is {size}, but the columns span only {matrix.shape[1]} dimension(s).")
            reducer = Reducer((scaled - scaled.mean(axis=0)) @ matrix, psi, solver)
            solution = reducer.choose() if size is None else reducer.search(size)
            if solution.point.shape[1] < matrix.shape[1]:
                solution = reducer.shrink(solution, (matrix**2).sum(axis=0))
            frame = _most_informative_first(reducer, solution.checked(self, "Try fewer components."))
        self.mean_, self.components_ = scaler.center, np.zeros((frame.shape[1], rows.shape[1]))
        self.components_[:, kept] = signed((matrix @ frame).T) / scaler.scale[kept]
        self.n_components_ = len(self.components_)
        return self


def _screened(rows: Array, response: Table, at_least: int) -> Array:
    """The columns to search: all of a narrow table, or those that stand out among so many, and a few more."""
    n, width = rows.shape
    if width <= max(min(n // 5, _MAX_SEARCHED), at_least, 10):
        return np.arange(width)
    target = Variable.joint([Variable.of(column) for column in response.columns.values()])
    evidence = marginal_evidence([Variable.of_numbers(each) for each in rows.T], target)
    count = np.clip(np.sum(evidence > np.log(width)) + 2, 1, max(min(n // 10, _MAX_SEARCHED), 1))
    return np.sort(np.argsort(-evidence)[: max(count, at_least + 2)])


def _most_informative_first(reducer: Reducer, frame: Array) -> Array:
    """The same subspace, turned so that each direction is the best of those left."""
    done = []
    while frame.shape[1] > 1:
        turn = np.linalg.svd(Reducer(reducer.rows @ frame, reducer.psi, reducer.solver).rough(1))[0]
        done.append(frame @ turn[:, 0])
        frame = frame @ turn[:, 1:]
    return np.column_stack([*done, frame])
