"""The least-squares probabilistic classifier."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import validate_data

from ratiokit._core import Array, InputError, Seed, Tunable, blocks, fitted_rows, threads, with_options
from ratiokit._core.checks import check_flag, check_number, generator, refuse_options
from ratiokit._core.estimators import class_labels
from ratiokit._core.kernels import GaussianKernel, KernelBasis, median_distance
from ratiokit._core.ridge import kernel_ridge
from ratiokit._core.samples import WeightedRows, effective_size
from ratiokit._core.scaling import Scaler
from ratiokit._core.selection import Trial, best_of, grid, select, while_improving
from ratiokit._ratios.base.tuning import Variant, check_centers, given_centers, is_paper
from .calibration import Softmax, clipped
from .class_fits import ClassMoments, Expansion
from .class_rows import Units, class_folds, joined
from .classwise import Classwise

_BANDWIDTHS = np.array([1.6, 0.8, 0.5, 0.3, 0.17])  # in median distances
_RIDGES = np.array([10, 2, 0.4, 0.08, 0.016, 0.003])  # λ times the number of rows
_STRETCHES, _LEAST_STRETCH = 3, 1e-3  # rounds of scaling the inputs, from which none drops out for good
_STRETCHED_WIDTHS = [1.3, 0.8]  # times the last bandwidth
_MOST_FLATTERY = 0.1  # of the loss, that a stretch may gain by having seen the held-out rows
_RETUNED = 4.0 ** np.arange(-2, 3)  # factors on the pool's penalty, when all rows are fitted
_N_CENTERS = 1500  # their matrix is factorised for each setting
_MAX_CLASSES = 500  # each has a coefficient on every centre


@dataclass(frozen=True)
class _Fit:
    scaler: Scaler
    expansion: Expansion
    held_out: Array
    softmax: Softmax | None


@with_options
class LSPC(ClassifierMixin, BaseEstimator):
    """The least-squares probabilistic classifier (Sugiyama, 2010).

    Each class's probability is the ratio p(x, y) / p(x), fitted in closed form by minimising

        E[(q(x) − 1{y = class})²] + λ‖q‖²

    over Gaussian kernels. Unlike in the paper, all classes share their centres, so that one factorisation
    serves them all; each has a free intercept; and the penalty is the kernel norm. Tuning is by
    leave-one-out.

    With `variant="paper"`, each class has kernels on its own rows and the coefficients (H + λI)⁻¹h. Its output is
    clipped at 0, and all are normalised. Tuning is by five-fold cross-validation of the squared loss, on 1,000 rows.

    Parameters
    ----------
    variant : {"improved", "paper"}
        The latter has no calibration and no input scaling.
    centers : (n_centers, n_columns) array, optional
        For the paper's variant: centres in the input's units, which all classes then share.
    n_centers : int
        With at most this many rows, each is a centre. Past it, tuning uses that many, and the fit is linear
        in rows, with no memory that grows beyond copies of them.
    calibration : bool
        Fit a softmax to the held-out outputs. If False, clip them at 0 and normalise, as the paper does.
    input_scaling : "auto" or bool
        Stretch each input by how much the fit depends on it, where leave-one-out then improves. "auto" does
        so unless `bandwidth` is given or `standardize` is False, whose units it would change.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows. "balanced" gives all classes the same total weight.
    bandwidth, regularization, standardize, random_state, n_jobs
        As for `ULSIF`.

    Attributes
    ----------
    classes_ : array
    bandwidth_, regularization_ : float
    input_scales_ : array
        The stretch of each standardised input.
    centers_, coef_, intercept_, mean_, scale_ : array
        As for `ULSIF`, with a column of coefficients for each class that has any weight. They give the outputs q.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import LSPC
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> LSPC().fit(X, np.where(X[:, 0] * X[:, 1] > 0, "same", "differ")).predict([[1, 1], [1, -1]]).tolist()
    ['same', 'differ']
    """

    variant: Variant = "improved"
    centers: ArrayLike | None = None
    bandwidth: Tunable = "auto"
    regularization: Tunable = "auto"
    n_centers: int = _N_CENTERS
    calibration: bool = True
    input_scaling: bool | Literal["auto"] = "auto"
    class_weight: dict[Any, float] | Literal["balanced"] | None = None
    standardize: bool = True
    random_state: Seed = 0
    n_jobs: int | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        return self._fit_groups(X, y, sample_weight, None)

    def _fit_groups(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: Array | None) -> Self:
        """`fit`, which tunes by leaving out whole groups."""
        rows, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        labels = class_labels(labels)
        check_flag("calibration", self.calibration)
        if self.input_scaling != "auto":
            check_flag("input_scaling, unless it is 'auto',", self.input_scaling)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        weights = self._weights(codes, WeightedRows.checked(rows, sample_weight, "sample_weight").shares)
        totals = np.bincount(codes, weights)
        self._present = present = np.flatnonzero(totals)
        if not 2 <= len(present) <= _MAX_CLASSES:
            found = "one class" if len(present) == 1 else f"{len(present):,} classes"
            raise InputError(f"y has {found} with any weight, and from 2 to {_MAX_CLASSES} are needed.")
        classes = [WeightedRows(rows, weights, groups)[(codes == code) & (weights > 0)] for code in present]
        priors = totals[present] / totals.sum()
        limit = check_centers(self.n_centers)
        rng = generator(self.random_state)
        with threads(self.n_jobs):
            best, units = (self._as_published if is_paper(self.variant) else self._improved)(
                classes, priors, limit, rng
            )
        self.bandwidth_, self.regularization_ = best.bandwidth, best.regularization
        self._fit = replace(best.model, expansion=best.model.expansion.precise())
        self._priors, expansion, scaler = priors, self._fit.expansion, self._fit.scaler
        self.centers_, self.mean_, self.scale_ = scaler.inverse(expansion.kernel.centers), scaler.center, scaler.scale
        self.coef_, self.intercept_ = expansion.alpha, expansion.intercept
        self._units, self._held_out = units, self._probabilities(self._fit.held_out)
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        rows = fitted_rows(self, X, [np.float64, np.float32])
        found = np.zeros((len(rows), len(self.classes_)))
        with threads(self.n_jobs):
            for at in blocks(len(rows)):
                found[at, self._present] = self._probabilities(self._fit.expansion(self._fit.scaler(rows[at])))
        return found

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _weights(self, codes: Array, sample_weights: Array) -> Array:
        return sample_weights * self._class_weights(np.bincount(codes, sample_weights))[codes]

    def _class_weights(self, totals: Array) -> Array:
        """Each class's factor, given its total sample weight."""
        given, labels = {} if self.class_weight is None else self.class_weight, self.classes_.tolist()
        if isinstance(given, str) and given == "balanced":
            return 1 / np.where(totals > 0, totals, 1)
        if not isinstance(given, Mapping):
            raise InputError(f"class_weight must be 'balanced' or a dict from class to weight, not {given!r}.")
        # A fold may lack a class, so a further key is a slip only if some class goes without one.
        if (unknown := [key for key in given if key not in labels]) and not set(labels) <= set(given):
            raise InputError(f"class_weight names {unknown[0]!r}, which is no class of y.")
        return np.array(
            [check_number(f"class_weight[{label!r}]", given.get(label, 1), 0, np.inf, "[)") for label in labels]
        )

    def _probabilities(self, outputs: Array) -> Array:
        return clipped(outputs, self._priors) if self._fit.softmax is None else self._fit.softmax(outputs)

    def _trial(
        self, units: Units, scaler: Scaler, expansion: Expansion, held_out: Array, penalty: float
    ) -> Trial[_Fit]:
        """The log-loss of the calibrated outputs, or the Brier score of the clipped ones."""
        softmax = None
        if self.calibration:
            counts = units.shares * effective_size(units.shares)
            softmax, loss = Softmax.fit(held_out, units.targets, counts, units.priors)
        else:
            loss = units.shares @ ((clipped(held_out, units.priors) - units.targets) ** 2).sum(axis=1)
        return Trial(expansion.kernel.bandwidth, penalty, loss, _Fit(scaler, expansion, held_out, softmax))

    def _as_published(
        self, classes: list[WeightedRows], priors: Array, limit: int, rng: np.random.Generator
    ) -> tuple[Trial[_Fit], Units]:
        if self.input_scaling is True:
            raise InputError("input_scaling has no meaning with variant='paper'.")
        scaler, given = Scaler.fit(joined(classes).rows, self.standardize), None
        if self.centers is not None:
            refuse_options(self, "centers", n_centers=_N_CENTERS)
            given = scaler(given_centers(self.centers, self.n_features_in_))
        model = Classwise(scaler, given, limit, int(rng.integers(2**32)))
        best, units = model.tuned(classes, priors, self.bandwidth, self.regularization, rng)
        self.input_scales_ = np.ones(self.n_features_in_)
        (expansion,) = model.fits(classes, best.bandwidth, np.array([best.regularization]))
        return Trial(best.bandwidth, best.regularization, best.loss, _Fit(scaler, expansion, best.model, None)), units

    def _improved(
        self, classes: list[WeightedRows], priors: Array, limit: int, rng: np.random.Generator
    ) -> tuple[Trial[_Fit], Units]:
        refuse_options(self, "variant='improved'", centers=None)
        units = Units.of(classes, priors, limit, rng)
        best, self.input_scales_ = self._tune(units)
        is_long = sum(map(len, classes)) > max(limit, len(classes))
        return self._on_every_row(best, units, classes, rng) if is_long else (best, units)

    def _tune(self, units: Units) -> tuple[Trial[_Fit], Array]:
        scaler, stretch = Scaler.fit(units.rows, self.standardize), np.ones(units.rows.shape[1])
        penalties = grid("regularization", self.regularization, _RIDGES / effective_size(units.shares))

        def path(scaler: Scaler, penalties: Array, bandwidth: float) -> Iterator[Trial[_Fit]]:
            rows = scaler(units.rows)
            kernel = GaussianKernel(rows, bandwidth)
            gram = kernel(rows)

            def trial(penalty: float) -> Trial[_Fit]:
                intercept, alpha, held_out = kernel_ridge(gram, units.targets, units.shares, penalty, units.groups)
                return self._trial(units, scaler, Expansion(kernel, intercept, alpha), held_out, penalty)

            return while_improving(map(trial, penalties.tolist()))

        yardstick = median_distance(scaler(units.rows))
        best = select(partial(path, scaler, penalties), grid("bandwidth", self.bandwidth, yardstick * _BANDWIDTHS))
        is_auto = isinstance(self.bandwidth, str)
        scaling = (is_auto and self.standardize) if self.input_scaling == "auto" else self.input_scaling
        for _ in range(_STRETCHES if scaling and len(stretch) > 1 else 0):
            sensitivity = best.model.expansion.sensitivity(best.model.scaler(units.rows[:: len(units.rows) // 500 + 1]))
            tried = np.maximum(stretch * sensitivity / (sensitivity.max() or 1), _LEAST_STRETCH)
            tried /= np.sqrt(np.mean(tried**2))
            widths = best.bandwidth * np.array(_STRETCHED_WIDTHS if is_auto else [1])
            stretched = Scaler(scaler.center, scaler.scale / tried)
            trial = select(partial(path, stretched, penalties[penalties <= 6 * best.regularization]), widths)
            # The stretch has seen the held-out rows, so it must gain more than that would give it.
            size = len(units.rows) if units.groups is None else len(np.unique(units.groups))
            if trial.loss > best.loss * (1 - min(len(stretch) ** 0.5 * 3 / size, _MOST_FLATTERY)):
                break
            best, stretch = trial, tried
        return best, stretch

    def _on_every_row(
        self, tuned: Trial[_Fit], pool: Units, classes: list[WeightedRows], rng: np.random.Generator
    ) -> tuple[Trial[_Fit], Units]:
        """Choose the penalty and the softmax again on held-out folds, and then add up all the moments."""
        scaler, size = tuned.model.scaler, sum(map(len, classes))
        basis = KernelBasis.on(tuned.model.expansion.kernel.centers, tuned.bandwidth)
        *folds, rest = class_folds(classes, rng)
        folds = [fold for fold in folds if any(map(len, fold))]
        sums = [ClassMoments.of(basis, scaler, part) for part in [*folds, rest] if any(map(len, part))]
        units = Units.stacked(folds, pool.priors)
        tests = np.split(scaler(units.rows), np.cumsum([sum(map(len, fold)) for fold in folds])[:-1])

        def trial(penalty: float) -> Trial[_Fit]:
            held_out = [
                Expansion.from_moments(basis, sums[:k] + sums[k + 1 :], penalty)(rows) for k, rows in enumerate(tests)
            ]
            return self._trial(units, scaler, tuned.model.expansion, np.vstack(held_out), penalty)

        scaled = tuned.regularization * len(pool.rows) / size
        penalties = grid("regularization", self.regularization, scaled * _RETUNED)
        best = best_of(while_improving(map(trial, penalties.tolist())))
        final = replace(best.model, expansion=Expansion.from_moments(basis, sums, best.regularization))
        return replace(best, model=final), units
