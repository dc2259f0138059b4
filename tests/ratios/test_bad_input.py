import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import ratiokit as rk

NUMERATOR, DENOMINATOR, TRUTH = rk.datasets.make_gaussian_shift(90, 130, n_columns=2)
HARD = {
    "barely overlapping": (NUMERATOR + 4, DENOMINATOR),
    "far apart": (NUMERATOR + 1e3, DENOMINATOR),
    "one value": (np.ones((20, 2)), np.ones((30, 2))),
    "one value each": (np.ones((20, 2)), np.zeros((30, 2))),
    "one row each": (NUMERATOR[:1], DENOMINATOR[:1]),
    "one denominator row": (NUMERATOR, DENOMINATOR[:1]),
    "a few rows": (NUMERATOR[:2], DENOMINATOR[:3]),
    "more columns than rows": (NUMERATOR.reshape(9, 20), DENOMINATOR.reshape(13, 20)),
}


@pytest.mark.parametrize("case", HARD)
def test_hard_samples_give_a_finite_ratio(estimator, case):
    rows = np.vstack(HARD[case])
    found = estimator.fit_samples(*HARD[case]).predict(np.vstack([rows, np.full_like(rows[0], 1e300)]))
    assert np.isfinite(found).all()
    assert found.min() >= 0


def padded(rows):
    return np.c_[rows, np.full(len(rows), 1e9 + 0.1)]


def test_duplicated_rows_and_a_constant_column_change_nothing(estimator):
    expected = clone(estimator).fit_samples(NUMERATOR, DENOMINATOR).predict(DENOMINATOR)
    estimator.fit_samples(*(np.repeat(padded(rows), 3, axis=0) for rows in (NUMERATOR, DENOMINATOR)))
    assert np.abs(estimator.predict(padded(DENOMINATOR)) - expected).mean() < 0.1


def test_a_constant_column_does_not_change_the_density_difference():
    found = rk.LSDD().fit_samples(padded(NUMERATOR), padded(DENOMINATOR)).predict(padded(DENOMINATOR))
    assert_allclose(found, rk.LSDD().fit_samples(NUMERATOR, DENOMINATOR).predict(DENOMINATOR), atol=1e-8)


@pytest.mark.parametrize("side", [0, 1])
def test_a_far_outlier_does_not_hide_the_shift(estimator, side):
    samples, truth = [NUMERATOR, DENOMINATOR], TRUTH(DENOMINATOR)
    samples[side] = np.r_[samples[side], [[1e12, 0]]]
    found = estimator.fit_samples(*samples).predict(DENOMINATOR)
    assert np.abs(found - truth).mean() < 0.75 * np.abs(1 - truth).mean()


@pytest.mark.parametrize(
    ("estimator", "limit"),
    [
        (rk.KuLSIF(), 50_000),
        (rk.KuLSIF(solver="direct"), 10_000),
        (rk.KLRatio(), 50_000),
        (rk.KMM(), 10_000),
        (rk.KDERatio(), 50_000),
    ],
    ids=str,
)
def test_a_quadratic_method_refuses_past_its_limit_and_names_another(estimator, limit):
    with pytest.raises(ValueError, match=f"at most {limit:,} rows.*ULSIF"):
        estimator.fit_samples(np.zeros(10), np.zeros(limit + 1))


@pytest.mark.parametrize("kind", [rk.KuLSIF, rk.KLRatio])
@pytest.mark.parametrize("solver", ["cg", "bfgs", "gradient"])
def test_a_solver_that_stops_early_warns(kind, solver):
    with pytest.warns(rk.RatioWarning, match=f"{kind.__name__} stopped after 2 steps"):
        model = kind(solver=solver, max_iter=2).fit_samples(NUMERATOR, DENOMINATOR)
    assert np.isfinite(model.predict(DENOMINATOR)).all()


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (rk.ULSIF(bandwidth=0), "bandwidth"),
        (rk.ULSIF(bandwidth="wide"), "bandwidth"),
        (rk.ULSIF(regularization=[]), "regularization"),
        (rk.ULSIF(regularization=[1, np.nan]), "regularization"),
        (rk.ULSIF(n_centers=10**6), "n_centers"),
        (rk.ULSIF(standardize="no"), "standardize"),
        (rk.ULSIF(n_jobs=0), "n_jobs"),
        (rk.ULSIF(random_state=-1), "random_state"),
        (rk.RuLSIF(mixing=1), "mixing"),
        (rk.KuLSIF(solver="newton"), "solver"),
        (rk.KuLSIF(reduced="no"), "reduced"),
        (rk.KLRatio(tol=0), "tol"),
        (rk.KLRatio(max_iter=0), "max_iter"),
        (rk.KLIEP(model="tree"), "model"),
        (rk.KLIEP(regularization=0.1), "regularization"),
        (rk.KLIEP(n_components=2), "n_components"),
        (rk.KLIEP(model="gaussian-mixture", bandwidth=1), "bandwidth"),
        (rk.KLIEP(model="pca-mixture", n_components=3), "n_components"),
        (rk.KMM(max_weight=0.5), "max_weight"),
        (rk.KMM(mean_tolerance=-1), "mean_tolerance"),
        (rk.BregmanRatio(loss="hinge"), "loss"),
        (rk.BregmanRatio(exponent=2), "exponent"),
        (rk.BregmanRatio(loss="kl", exponent=0.2), "exponent"),
        (rk.ClassifierRatio(LogisticRegression(), bandwidth=1), "bandwidth"),
        (rk.SubspaceRatio(solver="bfgs"), "solver"),
        (rk.SubspaceRatio(n_components=0), "n_components"),
        (rk.SubspaceRatio(rk.LSDD()), "estimator"),
    ],
    ids=str,
)
def test_a_bad_option_is_refused_by_name(estimator, name):
    with pytest.raises((ValueError, TypeError), match=f"^{name}"):
        estimator.fit_samples(NUMERATOR, DENOMINATOR)
    with pytest.raises(NotFittedError):
        estimator.predict(DENOMINATOR)


@pytest.mark.parametrize("rows", [[[1, np.inf]], [[1, np.nan]], [[1, 2, 3]], [["a", "b"]], [[1, 2], [3]], []])
def test_a_bad_sample_is_refused_by_name(rows):
    with pytest.raises(ValueError, match=r"^denominator: "):
        rk.ULSIF().fit_samples(NUMERATOR, rows)
