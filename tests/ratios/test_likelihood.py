"""KLIEP, BregmanRatio and ClassifierRatio."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, minimize
from scipy.special import xlogy
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from ratiokit import KLIEP, BregmanRatio, ClassifierRatio, datasets
from ratiokit._core.samples import Pool, WeightedRows
from ratiokit._ratios.kliep_mixtures import Bumps


@pytest.mark.parametrize("model", ["kernel", "log-linear", "gaussian-mixture", "pca-mixture"])
def test_kliep_meets_its_constraint(shift, model):
    assert_allclose(KLIEP(model=model).fit_samples(*shift[:2]).predict(shift[1]).mean(), 1, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Values in x were outside bounds")  # from the peer, in SciPy 1.15
def test_kliep_kernel_model_nears_the_papers_optimum(shift):
    model = KLIEP(bandwidth=1, n_centers=15).fit_samples(*shift[:2])
    top, bottom = (model._ratio.func.__self__(model._scaler(rows)) for rows in shift[:2])
    peer = minimize(
        lambda alpha: -np.log(top @ alpha).mean(),
        np.full(15, 0.2),
        bounds=[(1e-9, None)] * 15,
        constraints={"type": "eq", "fun": lambda alpha: (bottom @ alpha).mean() - 1},
        tol=1e-12,
    )
    assert_allclose(model.predict(shift[1]), bottom @ peer.x, atol=0.02)


def test_kliep_log_linear_model_is_stationary(shift):
    model = KLIEP(model="log-linear", regularization=0.01).fit_samples(*shift[:2])
    basis, fit, _ = model._ratio._steps
    theta = fit.coefficients
    top, bottom = (basis(model._scaler(rows)) for rows in shift[:2])
    assert_allclose(top.mean(axis=0) - model.predict(shift[1]) @ bottom / 130, 0.01 * theta, atol=2e-5)


@pytest.mark.parametrize("rank", [None, 1, 2])
def test_mixture_gradient_matches_finite_differences(rank):
    rng, mixture = np.random.default_rng(0), Bumps(3, rank)
    samples = [WeightedRows(rng.normal(size=(n, 3)), rng.exponential(size=n)) for n in (20, 35)]
    pool, start = Pool.draw(samples, 100, rng), mixture.start(rng.normal(size=(2, 3)), rng)
    point = start + 0.2 * rng.normal(size=start.shape)
    expected = approx_fprime(point.ravel(), lambda p: mixture.objective(p.reshape(point.shape), pool, 0.1)[0])
    assert_allclose(mixture.objective(point, pool, 0.1)[1].ravel(), expected, atol=1e-6)


@pytest.mark.parametrize("model", ["gaussian-mixture", "pca-mixture"])
def test_a_mixture_finds_two_modes(model):
    numerator, denominator, truth, _ = datasets.make_hidden_shift(500, 600, n_columns=2)
    fitted = KLIEP(model=model).fit_samples(numerator, denominator)
    assert fitted.n_centers_ >= 2
    assert np.abs(fitted.predict(denominator) - truth(denominator)).mean() < 0.2


GENERATORS = {  # g and g′
    "squared": (lambda t: (t - 1) ** 2 / 2, lambda t: t - 1),
    "kl": (lambda t: xlogy(t, t) - t, np.log),
    "logistic": (lambda t: xlogy(t, t) - xlogy(1 + t, 1 + t), lambda t: np.log(t / (1 + t))),
    "power": (lambda t: (t**1.5 - t) / 0.75, lambda t: (1.5 * t**0.5 - 1) / 0.75),
}


@pytest.mark.parametrize("loss", GENERATORS)
def test_bregman_ratio_minimises_the_divergence_of_its_generator(shift, loss):
    model = BregmanRatio(loss=loss, bandwidth=1, regularization=0.01, n_centers=12).fit_samples(*shift[:2])
    (g, slope), designs = GENERATORS[loss], [model._kernel(model._scaler(rows)) for rows in shift[:2]]

    def objective(alpha):
        top, bottom = (1e-3 + design @ alpha for design in designs)
        return np.mean(slope(bottom) * bottom - g(bottom)) - slope(top).mean() + 0.01 * alpha @ alpha / 2

    peer = minimize(objective, np.full(12, 0.2), bounds=[(0, None)] * 12, tol=1e-12)
    assert_allclose(model.predict(shift[1]), 1e-3 + designs[1] @ peer.x, atol=0.01)


def test_the_power_loss_resists_contamination():
    numerator, denominator, truth = datasets.make_gaussian_shift(200, 300)
    soiled = np.r_[numerator, np.random.default_rng(1).normal(-5, 0.3, (20, 1))]

    def error(loss):
        model = BregmanRatio(loss=loss, n_centers=30).fit_samples(soiled, denominator)
        return np.abs(model.predict(denominator) - truth(denominator)).mean()

    assert error("power") < 0.6 * error("kl")


def test_kernel_logistic_regression_matches_scikit_learn_on_its_features(shift):
    X, y = np.vstack(shift[:2]), np.arange(220) < 90
    model = ClassifierRatio(bandwidth=1, regularization=0.01).fit(X, y)
    features = model._basis(model._scaler(X)).astype(float)
    peer = LogisticRegression(C=1 / (220 * 0.01), tol=1e-9).fit(features, y)
    assert_allclose(model.predict(X), np.exp(peer.decision_function(features)) * 130 / 90, rtol=0.02)


@pytest.mark.parametrize("classifier", [None, LogisticRegression()])
def test_ratios_among_several_labels(classifier):
    means, sizes = {"a": 0, "b": 0.6, "c": -0.6}, [900, 500, 1400]
    y, x = np.repeat(list(means), sizes), np.random.default_rng(0).normal(np.repeat([*means.values()], sizes))
    model, at = ClassifierRatio(classifier).fit(x[:, None], y), np.linspace(-1, 1, 9)
    for top, bottom in ["ab", "ca", "bc"]:
        expected = norm.pdf(at, means[top]) / norm.pdf(at, means[bottom])
        assert_allclose(model.predict(at[:, None], numerator=top, denominator=bottom), expected, rtol=0.2)
    assert model.score(x[:, None], y) > 0.1
    with pytest.raises(ValueError, match="numerator must be one of the labels"):
        model.predict(at[:, None])


def test_a_weightless_label_is_absent(shift):
    X, y = np.vstack(shift[:2]), np.repeat([2, 1, 0], [10, 80, 130])
    model = ClassifierRatio().fit(X, y, y < 2)
    assert model.classes_.tolist() == [0, 1]
    assert_allclose(model.predict(X), ClassifierRatio().fit(X[10:], y[10:]).predict(X), rtol=1e-3)


def test_a_classifier_without_probabilities_is_refused(shift):
    with pytest.raises(TypeError, match="predict_proba"):
        ClassifierRatio(LinearSVC()).fit(np.vstack(shift[:2]), np.arange(220) < 90)


def test_a_classifier_that_takes_no_weights_sees_repeated_rows():
    X, y = np.random.default_rng(0).uniform(size=(2000, 1)), np.arange(2000) < 900
    model = ClassifierRatio(KNeighborsClassifier(300)).fit(X, y, np.where(y & (X[:, 0] > 0.5), 3, 1))
    assert_allclose(model.predict([[0.25], [0.75]]), [0.5, 1.5], rtol=0.2)


def test_no_vote_among_the_neighbours_counts_as_half_of_one():
    rng = np.random.default_rng(0)
    model = ClassifierRatio(KNeighborsClassifier(20)).fit_samples(rng.normal(2, 1, (600, 1)), rng.normal(size=(400, 1)))
    assert model.predict([[9.0]]) == pytest.approx(20 / 0.5 * 400 / 600)
