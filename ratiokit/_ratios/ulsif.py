"""Unconstrained least-squares importance fitting, plain and relative."""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ratiokit._core import Array, InputError, threads, with_options
from ratiokit._core.bases import projected
from ratiokit._core.folds import N_FOLDS
from ratiokit._core.held_out import cross_fitted
from ratiokit._core.kernels import KernelBasis
from ratiokit._core.losses import squared_loss
from ratiokit._core.moments import Moments, kernel_moments
from ratiokit._core.ridge import RidgePath, ridge_from_moments
from ratiokit._core.samples import Pool, WeightedRows
from ratiokit._core.selection import grid
from ratiokit._core.spectrum import Spectrum
from .base.held_out import held_out_log_losses
from .base.kernel_choice import KernelChoice
from .base.protocol import TUNING_ROWS, mixing_of
from .base.scaled import ScaledRatio
from .base.tuning import N_CENTERS, KernelOptions, Variant, check_centers, is_paper

_PENALTIES = np.logspace(-5, 1, 13)  # from all but none to a flat ratio
_PAPER_PENALTIES = np.logspace(-3, 1, 9)


@with_options
class ULSIF(KernelOptions, ScaledRatio):
    """Unconstrained least-squares importance fitting (Kanamori, Hido and Sugiyama, 2009).

    Fits r(x) = b + Σₗ αₗ k(x, cₗ), with Gaussian kernels k, by minimising

        ½ E_de[r²] − E_nu[r] + ½ λ αᵀKα.

    The solution and its leave-one-out values are both in closed form. Tuning uses at most 5,000 rows of
    each sample. The fit then sees every row, in constant memory, and the samples may be Dask arrays.

    It departs from the paper in five ways. The free intercept b makes the penalty shrink toward "no
    shift". The penalty is the kernel norm, K being the centres' kernel matrix. Centres come from both
    samples. The output is clipped at 0, not the coefficients. And the leave-one-out values are scored by
    log-loss, since a few rows with a large ratio can make the squared loss choose a wild fit.

    With `variant="paper"` it is as published: r(x) = Σₗ αₗ k(x, cₗ) on centres from the numerator, with
    α = max(0, (H + λI)⁻¹h) for H = E_de[kkᵀ] and h = E_nu[k], and tuned by the leave-one-out squared loss.

    Parameters
    ----------
    variant : {"improved", "paper"}
    kernel : {"gaussian", "laplacian", "polynomial"} or function
        exp(−‖x − x′‖² / 2σ²), exp(−‖x − x′‖ / σ), or (1 + xᵀx′ / σ²)². A function takes two arrays of rows,
        gives their matrix of kernel values, and has no `bandwidth`.
    bandwidth : "auto", float or sequence of float
        σ: tuned, fixed, or chosen from a grid.
    regularization : "auto", float or sequence of float
        λ, likewise.
    n_centers : int
        The number of kernels, at most 5,000.
    centers : (n_centers, n_columns) array, optional
        Their centres, in the input's units, in place of a random choice.
    standardize : bool
        Scale each column to unit spread. If False, `bandwidth` is in the data's own units.
    random_state : int, Generator or None
        Seeds the choice of centres and of tuning rows.
    n_jobs : int, optional
        Threads. By default, every core.

    Attributes
    ----------
    bandwidth_, regularization_ : float
        The values used.
    centers_, coef_, intercept_ : array, array, float
        The cₗ in the input's units, the αₗ, and b.
    mean_, scale_ : array
        The kernel sees each row and centre as ``(x − mean_) / scale_``.

    Examples
    --------
    >>> from ratiokit import ULSIF, datasets
    >>> numerator, denominator, true_ratio = datasets.make_gaussian_shift(2000, 3000)
    >>> ratio = ULSIF().fit_samples(numerator, denominator).predict(denominator)
    >>> bool(abs(ratio - true_ratio(denominator)).mean() < 0.1)
    True
    """

    _takes_dask = True

    variant: Variant = "improved"
    kernel: KernelChoice = "gaussian"
    centers: ArrayLike | None = None

    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add a batch of rows, labelled as in `fit`.

        The first batch must hold both labels, and fixes the scaling, centres, bandwidth and penalty.
        Later ones may hold either label. Weights must be on one scale across batches.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        batch = self._by_label(X, y, sample_weight, reset=False, at_least=1)
        if unknown := [label for label in batch if label not in self._labels]:
            raise InputError(f"y holds the label {unknown[0]!r}, but the first batch had {self._labels}.")
        with threads(self.n_jobs):
            for label, sample in batch.items():
                side = self._labels.index(label)
                self._sums[side] += self._moments(sample, side)
            self._solve()
        return self

    def _fit(self, numerator: WeightedRows, denominator: WeightedRows, rng: np.random.Generator) -> None:
        pool = self._pool([numerator, denominator], TUNING_ROWS, rng)
        centers = self._given_centers(self.centers, N_CENTERS)
        probability = pool.numerator if is_paper(self.variant) else None
        centers = pool.centers(check_centers(self.n_centers), rng, probability) if centers is None else centers
        if is_paper(self.variant):
            self._tune_as_published(pool, centers, rng)
            self._basis = KernelBasis.plain(centers, self.bandwidth_, self._kind)
        else:
            self._tune_on_features(pool, centers, _PENALTIES, self._held_out_losses)
            self._basis = KernelBasis.on(centers, self.bandwidth_, self._kind)
        self._sums = [self._moments(numerator, 0), self._moments(denominator, 1)]
        self._solve()

    def _tune_as_published(self, pool: Pool, centers: Array, rng: np.random.Generator) -> None:
        penalties, mixing = grid("regularization", self.regularization, _PAPER_PENALTIES), mixing_of(self)
        folds = pool.folds(N_FOLDS, rng)

        def losses(bandwidth: float) -> Array:
            valued = pool.with_rows(self._kind(centers, bandwidth, double=True)(pool.rows))
            if not mixing and folds:
                numerator, denominator = valued.samples()
                return leave_pair_out_losses(numerator, denominator, penalties)

            def fit(part: Pool) -> Callable[[Array], Array]:
                sums = [Moments.of(sample.rows, sample.weights) for sample in part.samples()]
                return projected(_clipped_coefficients(sums[0], self._mixed(*sums), penalties))

            base = mixing * pool.numerator + (1 - mixing) * pool.denominator
            return squared_loss(cross_fitted(valued, folds, fit), pool.numerator, base)

        self._tune(pool.rows, penalties, losses)

    def _held_out_losses(self, pool: Pool, basis: KernelBasis, penalties: Array) -> Array:
        mixing = mixing_of(self)
        base = mixing * pool.numerator + (1 - mixing) * pool.denominator
        held_out = RidgePath(basis(pool.rows), base).held_out_path(pool.numerator, penalties)
        if not mixing:
            return held_out_log_losses(pool, held_out)
        return squared_loss(self._clip(held_out), pool.numerator, base)

    def _moments(self, sample: WeightedRows, side: int) -> Moments:
        # The numerator's second moment enters only through the mixture.
        return kernel_moments(self._basis, self._scaler, sample, second=side == 1 or mixing_of(self) > 0)

    def _mixed(self, numerator: Moments, denominator: Moments) -> Moments:
        return numerator.with_weight(mixing_of(self)) + denominator.with_weight(1 - mixing_of(self))

    def _solve(self) -> None:
        numerator, base = self._sums[0], self._mixed(*self._sums)
        if is_paper(self.variant):
            level, theta = 0.0, _clipped_coefficients(numerator, base, np.array([self.regularization_]))[:, 0]
        else:  # the objective is that of regressing the true ratio on φ under `base`: E[r] = 1 and E[φr] = E_nu[φ]
            level, theta = ridge_from_moments(base, 1.0, numerator.mean, self.regularization_)
        self._show_expansion(self._basis.kernel, self._basis.whitener @ theta)
        self.intercept_ = float(level - self._basis.offset @ self.coef_)

    def _evaluate(self, rows: Array) -> Array:
        return self._clip(self.intercept_ + self._basis.kernel.dot(rows, self.coef_))

    def _clip(self, ratio: Array) -> Array:
        mixing = 0 if is_paper(self.variant) else mixing_of(self)
        return np.clip(ratio, 0, 1 / mixing if mixing else np.inf)


@with_options
class RuLSIF(ULSIF):
    """Relative uLSIF (Yamada, Suzuki, Kanamori, Hachiya and Sugiyama, 2011).

    Estimates p_nu / (β p_nu + (1 − β) p_de). That never exceeds 1/β, so it stays easy to estimate
    where the plain ratio diverges. The objective is `ULSIF`'s, with β E_nu[r²] + (1 − β) E_de[r²] in
    place of E_de[r²]. The output is clipped to [0, 1/β], and tuned by that same squared loss. As published, it
    is not clipped from above, and is tuned by five-fold cross-validation.

    Parameters
    ----------
    mixing : float in [0, 1)
        β. With 0 this is `ULSIF`.
    variant, kernel, bandwidth, regularization, n_centers, centers, standardize, random_state, n_jobs
        As for `ULSIF`.
    """

    mixing: float = 0.1


def _clipped_coefficients(numerator: Moments, base: Moments, penalties: Array) -> Array:
    """max(0, (H + λI)⁻¹h), in a column for each λ."""
    spectrum = Spectrum.of(base.second / base.weight)
    return np.maximum([spectrum.solve(numerator.mean, penalty) for penalty in penalties], 0).T


def leave_pair_out_losses(numerator: WeightedRows, denominator: WeightedRows, penalties: Array) -> Array:
    """The paper's score for each λ: ½ r(de)² − r(nu), where the i-th row of both samples was left out of the fit.

    The rows hold kernel values. Leaving out a denominator row of share a makes the coefficients
    (1 − a)(H − aφφᵀ + (1 − a)λI)⁻¹h, which Sherman and Morrison's formula gives from the spectrum of H.
    """
    spectrum = Spectrum.of(Moments.of(denominator.rows, denominator.shares).second)
    head = slice(min(len(numerator), len(denominator)))
    top, bottom, b, a = numerator.rows[head], denominator.rows[head], numerator.shares[head], denominator.shares[head]
    h = ((numerator.shares @ numerator.rows - b[:, None] * top) / (1 - b[:, None])) @ spectrum.vectors
    phi, losses = bottom @ spectrum.vectors, []
    for penalty in penalties:
        shrinkage = spectrum.shrinkage((1 - a) * penalty).T
        lift = a * np.vecdot(phi, shrinkage * h) / (1 - a * np.vecdot(phi, shrinkage * phi))
        alpha = np.maximum((1 - a[:, None]) * shrinkage * (h + lift[:, None] * phi) @ spectrum.vectors.T, 0)
        losses.append(
            np.average(np.vecdot(alpha, bottom) ** 2 / 2, weights=a) - np.average(np.vecdot(alpha, top), weights=b)
        )
    return np.array(losses)
