"""Importance-weighted least squares."""

from collections.abc import Callable, Iterator
from functools import partial
from math import comb
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.validation import validate_data

from ratiokit._core import TINIEST, Array, InputError, Seed, Tunable, fitted_rows, threads, with_options
from ratiokit._core.bases import Basis
from ratiokit._core.checks import check_choice, check_count, check_limit, check_number, generator, refuse_options
from ratiokit._core.kernels import KernelBasis
from ratiokit._core.ridge import RidgePath
from ratiokit._core.samples import Pool, WeightedRows, draw, effective_size
from ratiokit._core.scaling import Scaler
from ratiokit._core.selection import Model, Trial, best_of, grid, select
from ratiokit._ratios.base.protocol import TUNING_ROWS, RatioEstimator
from ratiokit._ratios.base.tuning import N_CENTERS, KernelTuning, check_centers
from .importance_weighted import source_weights

_PENALTIES = np.logspace(-6, 0, 7)  # from all but none to a firm one
_UNBIASED, _UNPENALISED = 1e-6, 1e-8  # penalties that only keep a reference fit definite
_MAX_TERMS = 2000  # the fit is cubic in them
# The criterion of a fit, given its path and penalty.
Criterion = Callable[[RidgePath, float], float]


@with_options
class IWLS(KernelTuning, RegressorMixin, BaseEstimator):
    """Flattened importance-weighted least squares (Shimodaira, 2000).

    Minimises Σ wᵢ^γ (yᵢ − b − θᵀφ(xᵢ))² / Σ wᵢ^γ + λ‖θ‖², with the weights w of `importance_weights`. The power γ
    runs from ordinary least squares, which is steady but biased, to full weighting.

    Uneven weights make the criterion noisy, so we depart from taking its bare minimum over γ. Each γ counts
    by criterion^(−n/2), for the weights' effective size n, and the median is taken. As n grows, that is
    the minimum.

    Parameters
    ----------
    basis : {"linear", "polynomial", "kernel"}
    weight_power : "auto", float or sequence of float
        γ in [0, 1]: tuned, fixed, or chosen from a grid.
    criterion : {"iwcv", "iwaic", "iwsic"}
        The estimate of the target's squared error that tuning minimises. With residuals e and leverages h,
        "iwcv" is the exact weighted leave-one-out error Σ w e² / (1 − h)² (Sugiyama, Krauledat and Müller,
        2007), and "iwaic" its first-order form Σ w e² (1 + 2h) (Shimodaira, 2000). "iwsic" is the subspace
        information criterion (Sugiyama and Müller, 2005), which measures on the target's own inputs.
    ratio : ratio estimator, optional
        By default, `AutoRatio`.
    degree : int
        Of the polynomial basis.
    regularization, standardize, random_state, n_jobs
        As for `ULSIF`. The penalty may be 0, which gives the shortest θ where several fit equally well.
    bandwidth, n_centers
        Likewise, for the kernel basis, whose centres are drawn from both the source and the target.

    Attributes
    ----------
    weight_power_, regularization_, bandwidth_ : float
        The chosen values; the last only for the kernel basis.
    weights_ : array
        The importance weights, before flattening.

    Examples
    --------
    >>> from ratiokit import IWLS, datasets
    >>> X_target, X, _ = datasets.make_gaussian_shift(mean=1.0, spread=0.4)
    >>> model = IWLS().fit(X, X[:, 0] ** 2, X_target=X_target)
    >>> model.predict([[0.5], [1.5]]).round()  # near the parabola's tangent at 1
    array([0., 2.])
    """

    basis: Literal["linear", "polynomial", "kernel"] = "linear"
    weight_power: Tunable = "auto"
    criterion: Literal["iwcv", "iwaic", "iwsic"] = "iwcv"
    ratio: RatioEstimator | None = None
    degree: int = 2
    bandwidth: Tunable = "auto"
    regularization: Tunable = "auto"
    n_centers: int = N_CENTERS
    standardize: bool = True
    random_state: Seed = 0
    n_jobs: int | None = None

    def fit(
        self, X: ArrayLike, y: ArrayLike, X_target: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit to the labelled source `X, y`, with weights toward `X_target`, or known ones, or else none.

        Known weights are flattened as any others are, unless `weight_power` is 1.
        """
        if X_target is not None and sample_weight is not None:
            raise InputError("sample_weight stands in place of X_target, so give only one of them.")
        check_choice("criterion", self.criterion, ("iwcv", "iwaic", "iwsic"))
        powers, penalties = self._powers(), grid("regularization", self.regularization, _PENALTIES, may_be_zero=True)
        rows, response = validate_data(self, X, y, dtype=float, y_numeric=True)
        known = WeightedRows.checked(rows, sample_weight, "sample_weight")
        weights = np.ones(len(rows)) if known.weights is None else known.weights
        target = known.repeated() if X_target is None else validate_data(self, X_target, dtype=float, reset=False)
        rng = generator(self.random_state)
        with threads(self.n_jobs):
            pool = Pool.draw([WeightedRows(target), WeightedRows(rows)], TUNING_ROWS, rng)
            self._scaler = Scaler.fit(pool.rows, self.standardize)
            bases, bandwidths = self._bases(pool.with_rows(self._scaler(pool.rows)), rng)
            if X_target is not None:
                weights = source_weights(None, rows, response, target, self.ratio, self.random_state)
            powers = powers if np.ptp(weights) else powers[:1]
            rows, target = self._scaler(rows), self._scaler(target[draw(len(target), TUNING_ROWS, rng)])

            def path(bandwidth: float) -> Iterator[Trial[tuple[float, Basis, tuple[Array, Array]]]]:
                basis = bases(bandwidth)
                features = basis(rows).astype(float)
                criterion = self._criterion(features, response, weights / weights.sum(), basis(target))

                def trials(power: float) -> Iterator[Trial[tuple[float, Basis, tuple[Array, Array]]]]:
                    ridge = RidgePath(features, (flat := (weights > 0) * weights**power) / flat.sum())
                    for penalty in penalties.tolist():
                        model = power, basis, ridge.solve(response, penalty)
                        yield Trial(bandwidth, penalty, criterion(ridge, penalty), model)

                yield _central([best_of(trials(power)) for power in powers], effective_size(weights))

            best = select(path, bandwidths)
        self.weight_power_, self._basis, (self._intercept, self._theta) = best.model
        self.regularization_, self.weights_ = best.regularization, weights
        self.__dict__.pop("bandwidth_", None)  # an earlier fit's
        if self.basis == "kernel":
            self.bandwidth_ = best.bandwidth
        return self

    def predict(self, X: ArrayLike) -> Array:
        rows = fitted_rows(self, X)
        return self._intercept + self._basis(self._scaler(rows)) @ self._theta

    def _powers(self) -> list[float]:
        if isinstance(self.weight_power, str) and self.weight_power == "auto":
            return [step / 10 for step in range(11)]
        return sorted(
            check_number("weight_power", each, 0, 1) for each in np.ravel(self.weight_power).tolist() or [None]
        )

    def _bases(self, pool: Pool, rng: np.random.Generator) -> tuple[Callable[[float], Basis], Array]:
        """The basis at a bandwidth, and the bandwidths to try."""
        kind, width = (check_choice("basis", self.basis, ("linear", "polynomial", "kernel")), pool.rows.shape[1])
        if kind != "polynomial":
            refuse_options(self, f"basis={kind!r}", degree=2)
        if kind == "kernel":
            centers = pool.centers(check_centers(self.n_centers), rng)
            return partial(KernelBasis.on, centers), self._bandwidths(centers)
        refuse_options(self, f"basis={kind!r}", bandwidth="auto", n_centers=N_CENTERS)
        degree = check_count("degree", self.degree, 1, 20) if kind == "polynomial" else 1
        check_limit("This basis has", comb(width + degree, degree) - 1, "terms", _MAX_TERMS, "Use basis='kernel'.")
        monomials = PolynomialFeatures(degree, include_bias=False).set_output(transform="default").fit(pool.rows)
        return lambda _: monomials.transform, np.array([np.nan])

    def _criterion(self, features: Array, y: Array, shares: Array, target: Array) -> Criterion:
        if self.criterion == "iwsic":
            return _subspace_criterion(features, y, shares, target)

        def criterion(ridge: RidgePath, penalty: float) -> float:
            leverage = ridge.leverages(penalty)
            inflation = 1 + 2 * leverage if self.criterion == "iwaic" else (1 - leverage) ** -2
            return float(shares @ ((y - ridge.fitted(y, penalty)) ** 2 * inflation))

        return criterion


def _central(trials: list[Trial[Model]], size: float) -> Trial[Model]:
    """The median of trials in order of their power, each counted by its Gaussian likelihood on `size` rows."""
    errors = np.maximum([trial.loss for trial in trials], TINIEST)
    mass = np.cumsum((errors.min() / errors) ** (size / 2))
    return trials[np.searchsorted(mass, mass[-1] / 2)]


def _subspace_criterion(features: Array, y: Array, shares: Array, target: Array) -> Criterion:
    """σ² + ‖(L − L₁) y‖² − σ² ‖L − L₁‖² + σ² ‖L‖², for the fit's smoother L and the fully weighted one L₁.

    Norms are under U, the target's second moment of the features. The middle terms estimate the squared
    bias, and are kept from falling below 0; the last is the variance.
    """
    design = np.c_[np.ones(len(target)), target]
    metric = design.T @ design / len(target)
    unbiased, plain = RidgePath(features, shares).smoother(_UNBIASED), RidgePath(features)
    noise = np.sum((y - plain.fitted(y, _UNPENALISED)) ** 2) / max(len(y) - plain.leverages(_UNPENALISED).sum(), 1)

    def criterion(ridge: RidgePath, penalty: float) -> float:
        smoother = ridge.smoother(penalty)
        difference = smoother - unbiased
        bias = difference @ y @ metric @ (difference @ y) - noise * np.vdot(difference, metric @ difference)
        return float(noise + max(bias, 0) + noise * np.vdot(smoother, metric @ smoother))

    return criterion
