"""Folds, bases, spectra and Newton's method, against their definitions."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2

from ratiokit._core.bases import Beside, Chain, products, projected, taken, times
from ratiokit._core.folds import assign_folds, in_row_order
from ratiokit._core.newton import damped_newton
from ratiokit._core.permutation import chi2_neg_log_p
from ratiokit._core.samples import WeightedRows
from ratiokit._core.spectrum import Spectrum, ridge_solve, whitener


def test_folds_share_out_each_stratum_of_sorted_rows(rng):
    strata = np.repeat([0, 1, 2], [50, 7, 3])
    folds = assign_folds(60, 4, rng, strata)
    assert_array_equal(np.sum(folds, axis=0), 1)
    assert np.ptp([np.bincount(strata[fold], minlength=3) for fold in folds], axis=0).max() == 1
    assert_array_equal(in_row_order(folds, (np.flatnonzero(fold) for fold in folds)), np.arange(60))


def test_composed_bases_are_their_formulas_and_pickle(rng):
    rows, matrix = rng.normal(size=(5, 3)), rng.normal(size=(3, 2))
    basis = Beside(Chain(times(2.0), projected(matrix)), taken(slice(1)))
    assert_allclose(pickle.loads(pickle.dumps(basis))(rows), np.c_[2 * rows @ matrix, rows[:, 0]])
    assert_allclose(products(rows, rows[:, :2], rows)[4], np.kron(np.kron(rows[4], rows[4, :2]), rows[4]))


def test_a_spectrum_solves_and_whitens(rng):
    rows, right = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 4)), rng.normal(size=4)
    spectrum = Spectrum.of(covariance := np.cov(rows.T))
    assert_allclose(spectrum.solve(right, 0.1), ridge_solve(covariance, right, 0.1))
    assert_allclose(spectrum.whitener(0.1) @ spectrum.whitener(0.1).T, np.linalg.inv(covariance + 0.1 * np.eye(4)))
    assert_allclose(np.cov((rows @ whitener(rows)).T, ddof=0), np.eye(3), atol=1e-9)


def test_rounding_below_zero_cannot_cancel_a_penalty():
    assert_allclose(Spectrum.of(np.diag([-1e-5, 1])).solve(np.ones(2), 1e-5), [1e5, 1], rtol=1e-4)


def test_damping_rescues_newton_s_method_and_a_failure_is_reported():
    def evaluate(x):  # from beyond 1, full steps on √(1 + x²) diverge
        size = np.sqrt(1 + x @ x)
        return size, x / size, np.eye(1) / size**3

    found, _ = damped_newton(evaluate, np.array([3.0]), 0, 1e-16)
    assert found.converged
    assert abs(found.point[0]) < 1e-7
    assert not damped_newton(evaluate, np.array([3.0]), 0, 1e-9, lambda x, *_: (1e6 * x, 1))[0].converged


@pytest.mark.parametrize("freedom", [1, 4, 60])
def test_the_chi_squared_surprise_is_near_the_exact_one(freedom):
    exact = np.array([3.0, 10, 100])
    assert_allclose(chi2_neg_log_p(chi2.isf(np.exp(-exact), freedom), freedom), exact, rtol=0.02, atol=0.7)


def test_repeated_rows_follow_their_weights():
    assert_array_equal(WeightedRows(np.arange(4), np.array([0, 3, 0, 1.0])).repeated(), [1, 1, 1, 3])
