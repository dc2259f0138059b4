"""Direct density-ratio estimation with dimensionality reduction (D³)."""

from dataclasses import field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from ratiokit._core import Array, InputError, Seed, check_choice, check_count, with_options
from ratiokit._core.samples import Pool, WeightedRows
from ratiokit._display import Axes, plots
from ratiokit._ratios.base.protocol import TUNING_ROWS, RatioEstimator, fit_to, mixing_of, ratio_at
from ratiokit._ratios.base.scaled import ScaledRatio
from ratiokit._ratios.ulsif import ULSIF
from .search import Search, choose_dimension, whitened

_MAX_AUTOMATIC = 5  # dimensions; in more, the search's kernels are too coarse to show a gain
_MAX_COMPONENTS = 50  # each is a search of its own
_FINAL_STEPS = 300  # enough to converge


@with_options
class SubspaceRatio(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ScaledRatio):
    """A ratio estimated within the subspace where the samples differ (Sugiyama, Yamada, von Bünau and others, 2011).

    If the samples differ only in u = Ux, then r(x) = p_nu(u) / p_de(u), and U maximises the Pearson
    divergence between the projected samples. The search runs over the Grassmann manifold, in whitened
    coordinates and on at most 5,000 rows of each sample. It starts from the directions in which means,
    variances and characteristic functions differ most. `estimator` is then fitted to all rows, projected.

    Unlike the paper, the search maximises the *relative* divergence (β = ½), whose ratio is bounded.

    Parameters
    ----------
    estimator : ratio estimator, optional
        By default, `ULSIF`.
    n_components : "auto" or int
        The subspace's dimension. "auto" chooses up to 5, on a third of the rows that the search does not see.
    solver : {"cg", "heuristic"}
        Riemannian conjugate gradients, or the eigenvector update of Yamada and Sugiyama (2011), which
        needs no line search.
    random_state, n_jobs
        As for `ULSIF`.

    Attributes
    ----------
    components_ : (n_components_, n_columns) array
        The directions, in the input's units. Projections on them have unit variance.
    n_components_ : int
    estimator_
        The fitted clone.

    Examples
    --------
    >>> from ratiokit import SubspaceRatio, datasets
    >>> numerator, denominator, _, direction = datasets.make_hidden_shift(1000, 1200, n_columns=8)
    >>> model = SubspaceRatio().fit_samples(numerator, denominator)
    >>> model.n_components_, bool(abs(model.components_[0] @ direction) > 0.95)
    (1, True)
    """

    standardize = True

    estimator: RatioEstimator | None = field(default=None, kw_only=False)
    n_components: int | Literal["auto"] = "auto"
    solver: Literal["cg", "heuristic"] = "cg"
    random_state: Seed = 0
    n_jobs: int | None = None

    def transform(self, X: ArrayLike) -> Array:
        """The centred rows of `X`, projected on `components_`."""
        return self._project(self._rows(X))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw both samples in the subspace, along its first one or two directions."""
        check_is_fitted(self)
        ax, sides = plots.axes(ax), {"denominator": self._shown[1], "numerator": self._shown[0]}
        if self.n_components_ == 1:
            plots.overlay(ax, {name: (sample.rows[:, 0], sample.weights) for name, sample in sides.items()})
        else:
            for (name, sample), color in zip(sides.items(), (plots.GREY, plots.BLUE), strict=True):
                plots.dots(ax, sample.rows[:, 0], sample.rows[:, 1], color, name)
            ax.set_ylabel("component 2")
            plots.legend_above(ax)
        ax.set_xlabel("component 1")
        return ax

    @property
    def mixing(self) -> float:
        """That of `estimator`."""
        return mixing_of(self.estimator)

    @property
    def max_task_rows(self) -> int:  # type: ignore[override]
        return (self.estimator or ULSIF).max_task_rows

    def _fit(self, numerator: WeightedRows, denominator: WeightedRows, rng: np.random.Generator) -> None:
        if not isinstance(self.estimator, RatioEstimator | None):
            raise InputError(f"estimator must be a ratio estimator, such as ULSIF(), not {self.estimator!r}.")
        pool = self._pool([numerator, denominator], TUNING_ROWS, rng)
        white, matrix = whitened(pool)
        self._projection = matrix @ self._frame(white, rng)
        self.components_ = (self._projection / self._scaler.scale[:, None]).T
        self.n_components_ = self._n_features_out = len(self.components_)

        def within(sample: WeightedRows) -> WeightedRows:
            return WeightedRows(self._project(sample.rows), sample.weights)

        samples = [within(numerator), within(denominator)]
        inner = ULSIF(random_state=self.random_state) if self.estimator is None else clone(self.estimator)
        self.estimator_ = fit_to(inner, *samples)
        self._shown = [
            sample[rng.permutation(at)[: plots.SCATTERED_ROWS]]
            for sample, at in zip(samples, pool.members, strict=True)
        ]

    def _frame(self, pool: Pool, rng: np.random.Generator) -> Array:
        solver, rank = check_choice("solver", self.solver, ("cg", "heuristic")), pool.rows.shape[1]
        search, frame = Search(pool, rng, solver), np.empty((rank, 0))
        if self.n_components == "auto":
            folds = pool.folds(3, rng)
            chosen = [choose_dimension(pool, fold, rng, solver, min(rank, _MAX_AUTOMATIC), 2) for fold in folds[:1]]
            starts, size = [choice.frame for choice in chosen], chosen[0].frame.shape[1] if chosen else 1
        else:
            name = f"n_components (the columns span {rank} dimension(s))"
            starts, size = [], check_count(name, self.n_components, 1, min(rank, _MAX_COMPONENTS))
        for _ in range(size):
            frame = search.grow(frame).point
        return search.refine([frame, *starts], _FINAL_STEPS).checked(self, "Try fewer components.")

    def _project(self, rows: Array) -> Array:
        return self._in_blocks(lambda block: block @ self._projection, rows, self.n_components_)

    def _evaluate(self, rows: Array) -> Array:
        return ratio_at(self.estimator_, rows @ self._projection)
