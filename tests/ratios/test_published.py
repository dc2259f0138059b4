"""Each variant="paper" against its published formula, and the options with which a reader checks a fit."""

import autograd.numpy as anp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist
from scipy.stats import norm

import ratiokit as rk
from ratiokit._core.samples import WeightedRows
from ratiokit._ratios.ulsif import leave_pair_out_losses

RNG = np.random.default_rng(0)
NU, DE, NEW = 5 + RNG.normal(0.7, 0.6, (70, 2)), 5 + RNG.normal(size=(110, 2)), 5 + RNG.normal(size=(30, 2))
CENTERS, WIDTH, PENALTY = NU[:9], 0.7, 0.03
FIXED = {"variant": "paper", "bandwidth": WIDTH, "standardize": False}


def kernel(a, b=CENTERS, width=WIDTH):
    return np.exp(-cdist(a, b, "sqeuclidean") / (2 * width**2))


def ulsif(top, bottom, penalty, mixing=0):
    second = mixing * top.T @ top / len(top) + (1 - mixing) * bottom.T @ bottom / len(bottom)
    return np.maximum(np.linalg.solve(second + penalty * np.eye(len(second)), top.mean(axis=0)), 0)


@pytest.mark.parametrize("mixing", [0, 0.4])
def test_ulsif_and_rulsif(mixing):
    model = rk.RuLSIF(mixing=mixing) if mixing else rk.ULSIF()
    model.set_params(**FIXED, centers=CENTERS, regularization=PENALTY).fit_samples(NU, DE)
    assert_allclose(model.coef_, alpha := ulsif(kernel(NU), kernel(DE), PENALTY, mixing), atol=1e-9)
    assert_allclose(model.predict(NEW), kernel(NEW) @ alpha, atol=1e-9)


def test_ulsif_s_score_is_that_of_refits_without_each_pair():
    top, bottom = kernel(NU), kernel(DE)

    def refitted(k, penalty):
        alpha = ulsif(np.delete(top, k, axis=0), np.delete(bottom, k, axis=0), penalty)
        return (bottom[k] @ alpha) ** 2 / 2 - top[k] @ alpha

    penalties = np.array([1, 0.1, 0.001])
    exact = [np.mean([refitted(k, each) for k in range(len(top))]) for each in penalties]
    assert_allclose(leave_pair_out_losses(WeightedRows(top), WeightedRows(bottom), penalties), exact)
    tuned = rk.ULSIF(**FIXED, centers=CENTERS, regularization=penalties).fit_samples(NU, DE)
    assert tuned.regularization_ == penalties[np.argmin(exact)]


@pytest.mark.parametrize("centers", [CENTERS, NU])
def test_lsif(centers):
    top, bottom = kernel(NU, centers), kernel(DE, centers)
    alpha = rk.LSIF(**FIXED, centers=centers, regularization=PENALTY).fit_samples(NU, DE).coef_
    slope = bottom.T @ bottom @ alpha / len(DE) - top.mean(axis=0) + PENALTY
    assert_allclose(np.minimum(alpha, slope), 0, atol=1e-7)  # the conditions of Karush, Kuhn and Tucker


def test_kliep():
    top, means, alpha = kernel(NU), kernel(DE).mean(axis=0), np.ones(len(CENTERS))
    for _ in range(20_000):
        alpha *= (top / (top @ alpha)[:, None]).mean(axis=0) / means
    model = rk.KLIEP(**FIXED, centers=CENTERS).fit_samples(NU, DE)
    assert_allclose(model.predict(NEW), kernel(NEW) @ alpha, atol=0.01)


@pytest.mark.parametrize("solver", ["direct", "cg", "bfgs"])
def test_the_kl_estimator(solver):
    model = rk.KLRatio(variant="paper", standardize=False, solver=solver, tol=1e-7).fit_samples(NU, DE)
    assert model.bandwidth_ == pytest.approx(np.median(pdist(DE)))
    assert model.regularization_ == len(NU) ** -0.9
    # Where the objective's gradient is 0, λw = E_nu[k] − E_de[r k].
    ratio, top, bottom = model.predict(DE), *(kernel(DE, each, model.bandwidth_) for each in (NU, DE))
    assert_allclose(-model.regularization_ / ratio, top.mean(axis=1) - bottom @ ratio / len(DE), atol=1e-4)


def test_lspc():
    X, y, outputs = np.r_[NU, DE], np.repeat([1, 0], [len(NU), len(DE)]), []
    for label in (0, 1):
        design = kernel(X, X[y == label])
        second = design.T @ design / len(X) + PENALTY * np.eye(design.shape[1])
        outputs.append(kernel(NEW, X[y == label]) @ np.linalg.solve(second, design[y == label].sum(axis=0) / len(X)))
    exact = np.maximum(outputs, 0).T
    found = rk.LSPC(**FIXED, regularization=PENALTY).fit(X, y).predict_proba(NEW)
    assert_allclose(found, exact / exact.sum(axis=1, keepdims=True), atol=1e-7)


def test_lscde():
    (x, y), (u, v), (new_x, new_y) = (np.hsplit(each, 2) for each in (DE, CENTERS, NEW))
    second = kernel(x, u).T @ kernel(x, u) / len(x) * np.sqrt(np.pi) * WIDTH * kernel(v, v, np.sqrt(2) * WIDTH)
    alpha = np.maximum(np.linalg.solve(second + PENALTY * np.eye(len(u)), kernel(DE).mean(axis=0)), 0)
    model = rk.LSCDE(**FIXED, centers=CENTERS, regularization=PENALTY).fit(x, y[:, 0])
    assert_allclose(model.coef_, alpha, atol=1e-9)
    gates = kernel(new_x, u) * alpha
    assert_allclose(model.pdf(new_x, new_y), (gates * norm.pdf(new_y, v.T, WIDTH)).sum(axis=1) / gates.sum(axis=1))


@pytest.mark.parametrize("kind", [rk.ULSIF, rk.RuLSIF, rk.LSIF, rk.KLIEP])
def test_a_published_estimator_tunes_itself_to_a_fair_fit(kind):
    numerator, denominator, truth = rk.datasets.make_gaussian_shift(400, 600)
    model = kind(variant="paper").fit_samples(numerator, denominator)
    assert np.corrcoef(model.predict(denominator), truth(denominator))[0, 1] > 0.8
    assert cdist(model.centers_, numerator).min(axis=1).max() < 1e-9


def test_the_published_conditional_estimators_tune_themselves():
    x, noise = np.random.default_rng(1).normal(size=(2, 600, 1))
    assert rk.LSPC(variant="paper").fit(x, x[:, 0] ** 2 > 1).score(x, x[:, 0] ** 2 > 1) > 0.9
    assert rk.LSCDE(variant="paper").fit(x, x + noise).score(x, x + noise) > norm.logpdf(noise).mean() - 0.1


@pytest.mark.parametrize(
    ("model", "floor"),
    [(rk.ULSIF(), 0), (rk.LSIF(), 0), (rk.KLIEP(), 0), (rk.KuLSIF(), 0), (rk.BregmanRatio(n_centers=20), 0.001)],
)
def test_a_fit_can_be_evaluated_by_hand_in_any_units(model, floor):
    units = np.array([1000, 0.01])
    model.fit_samples(NU * units, DE * units)
    values = kernel(NEW * units / model.scale_, model.centers_ / model.scale_, model.bandwidth_)
    by_hand = np.maximum(getattr(model, "intercept_", floor) + values @ model.coef_, 0)
    assert_allclose(model.predict(NEW * units), by_hand, atol=2e-3)


@pytest.mark.parametrize(
    ("choice", "formula"),
    [
        ("laplacian", lambda a, b: np.exp(-cdist(a, b) / 2)),
        ("polynomial", lambda a, b: (1 + a @ b.T / 4) ** 2),
        (None, lambda a, b: np.minimum(a[:, :1], b[:, :1].T)),
    ],
)
def test_other_kernels(choice, formula):
    options = {"regularization": PENALTY, "standardize": False}
    options |= {"kernel": choice, "bandwidth": 2} if choice else {"kernel": formula}
    published = rk.ULSIF(variant="paper", centers=CENTERS, **options).fit_samples(NU, DE)
    assert_allclose(published.coef_, ulsif(formula(NU, CENTERS), formula(DE, CENTERS), PENALTY), atol=1e-6)
    pull = formula(DE, NU).mean(axis=1) / PENALTY
    alpha = np.linalg.solve(formula(DE, DE) + len(DE) * PENALTY * np.eye(len(DE)), -pull)
    exact = np.maximum(formula(NEW, DE) @ alpha + formula(NEW, NU).mean(axis=1) / PENALTY, 0)
    assert_allclose(rk.KuLSIF(**options).fit_samples(NU, DE).predict(NEW), exact, atol=1e-5)
    tuned = rk.ULSIF(kernel=choice or (lambda a, b: 1 + a @ b.T)).fit_samples(NU, DE)
    assert tuned.predict(NU).mean() > 1.2


@pytest.mark.parametrize(
    ("name", "g"),
    [
        ("squared", lambda t: (t - 1) ** 2 / 2),
        ("kl", lambda t: t * anp.log(t) - t),
        ("logistic", lambda t: t * anp.log(t) - (1 + t) * anp.log(1 + t)),
    ],
)
def test_a_loss_of_one_s_own_gives_the_fit_of_the_same_named_loss(name, g):
    options = {"bandwidth": 1, "regularization": 0.01, "n_centers": 20}
    own, named = (rk.BregmanRatio(loss=each, **options).fit_samples(NU, DE).predict(NEW) for each in (g, name))
    assert_allclose(own, named, atol=0.02)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (rk.BregmanRatio(loss=lambda t: anp.sin(t)), "strictly convex"),
        (rk.BregmanRatio(loss=lambda t: 2 * t), "strictly convex"),
        (rk.BregmanRatio(loss=lambda t: np.asarray(t, float) ** 2), "autograd.numpy"),
        (rk.KuLSIF(kernel=cdist), "positive semi-definite"),
        (rk.ULSIF(kernel=lambda a, b: a @ b.T, bandwidth=1), "bandwidth has no meaning"),
        (rk.ULSIF(kernel=lambda a, _: a), "for each pair of rows"),
        (rk.ULSIF(centers=CENTERS[:, :1]), "rows of 2 finite"),
        (rk.LSIF(centers=CENTERS, n_centers=5), "n_centers has no meaning"),
        (rk.KLIEP(variant="paper", model="log-linear"), "variant has no meaning"),
        (rk.KLRatio(variant="paper", bandwidth=[1, 2]), "is not tuned"),
    ],
)
def test_what_cannot_be_honoured_is_refused(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit_samples(NU, DE)


@pytest.mark.parametrize("power", [1, 0.5])
def test_iwls_with_known_weights_and_no_penalty_is_weighted_least_squares(power):
    weights, y = np.r_[0, RNG.exponential(size=len(DE) - 1)], np.sin(DE[:, 0])
    root = np.sqrt(weights**power)
    exact = np.linalg.lstsq(np.c_[np.ones(len(DE)), DE] * root[:, None], y * root)[0]
    model = rk.IWLS(weight_power=power, regularization=0).fit(DE[:, [0, 1, 1]], y, sample_weight=weights)
    assert_allclose(model.predict(NEW[:, [0, 1, 1]]), exact[0] + NEW @ exact[1:])
    with pytest.raises(ValueError, match="only one"):
        model.fit(DE, y, NU, weights)
