import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import cumulative_trapezoid
from scipy.stats import kstest, norm, t

from ratiokit import LSCDE, conditional_density

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(200, 1)), RNG.normal(size=(1000, 1))
NOISE, NEW_NOISE = RNG.normal(size=200), RNG.normal(size=1000)
Y, NEW_Y = X[:, 0] + NOISE, NEW[:, 0] + NEW_NOISE
PAIR = pd.DataFrame({"a": Y, "b": 3 * Y + RNG.normal(size=200)})
both = pytest.mark.parametrize("fit", [LSCDE(n_centers=50).fit, conditional_density], ids=["LSCDE", "task"])


@pytest.fixture(scope="module", params=[LSCDE(n_centers=50).fit, conditional_density], ids=["LSCDE", "task"])
def model(request):
    return pickle.loads(pickle.dumps(request.param(X, 100 + 10 * Y)))


def test_lscde_is_the_paper_s_formula():
    x, y, wide, tall, penalty = X[:40, 0], Y[:40], 0.8, 0.5, 0.05
    grid, step = np.linspace(-10, 10, 801, retstep=True)

    def kernel(a, b, width):
        return np.exp(-(np.subtract.outer(a, b) ** 2) / (2 * width**2))

    on_x, on_grid = kernel(x, x, wide), kernel(grid, y, tall)
    H, h = (on_x.T @ on_x / 40) * (on_grid.T @ on_grid * step), (on_x * kernel(y, y, tall)).mean(axis=0)
    alpha = np.maximum(np.linalg.solve(H + penalty * np.sqrt(np.pi) * tall * np.eye(40), h), 0)
    expected = on_grid @ (alpha * kernel(0.3, x, wide))
    base = t.pdf(grid, 3, y.mean(), np.median(np.abs(np.subtract.outer(y, y))[np.triu_indices(40, 1)]))
    found = LSCDE(bandwidth=wide, response_bandwidth=tall, regularization=penalty, standardize=False)
    assert_allclose(
        found.fit(x[:, None], y).pdf([[0.3]], grid), 0.999 * expected / expected.sum() / step + 0.001 * base, rtol=1e-6
    )


@pytest.mark.parametrize("x", [-1.0, 0.5, 30.0])
def test_every_view_of_the_density_agrees(model, x):
    low, high = model.quantile([[x]], [1e-6, 1 - 1e-6])[0]
    grid = np.linspace(low, high, 8001)
    pdf = model.pdf([[x]], grid)
    assert np.trapezoid(pdf, grid) == pytest.approx(1, abs=1e-3)
    assert_allclose(model.cdf([[x]], grid), cumulative_trapezoid(pdf, grid, initial=0), atol=2e-3)
    assert model.predict([[x]])[0] == pytest.approx(np.trapezoid(grid * pdf, grid), abs=0.1)
    levels = [0.01, 0.5, 0.9]
    assert_allclose(model.cdf([[x]], model.quantile([[x]], levels)[0]), levels, atol=1e-6)
    assert kstest(model.sample(np.full((2000, 1), x)), lambda y: model.cdf([[x]], y)).pvalue > 0.001


def test_it_is_near_the_truth_in_the_response_s_units(model):
    assert model.score(NEW, 100 + 10 * NEW_Y) > norm.logpdf(10 * NEW_NOISE, scale=10).mean() - 0.15


def test_it_is_never_zero_far_away(model):
    assert (model.pdf([[1e6], [0], [-1e6]], [100, 1e6, -1e6]) > 0).all()


def test_samples_follow_their_seed(model):
    assert_array_equal(model.sample(X), model.sample(X))
    assert (model.sample(X) != model.sample(X, random_state=1)).all()


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("quantile", 1, "strictly between"),
        ("quantile", "half", "q must hold numbers"),
        ("pdf", [1, 2], "each of the 3 rows"),
        ("cdf", [1, 2, np.nan], "none missing"),
    ],
)
def test_bad_questions_are_refused(model, method, argument, message):
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(X[:3], argument)


@both
def test_several_responses_have_a_joint_density(fit):
    found = fit(X, PAIR)
    grid = np.stack(np.meshgrid(np.arange(-10, 10, 0.2), np.arange(-30, 30, 0.4)), axis=-1).reshape(-1, 2)
    mass = found.pdf([[1.0]], grid) * 0.2 * 0.4
    assert mass.sum() == pytest.approx(1, abs=5e-3)
    assert_allclose(found.predict([[1.0]])[0], mass @ grid, atol=0.05)
    assert_allclose(found.sample(np.ones((3000, 1))).mean(axis=0), mass @ grid, atol=0.25)
    with pytest.raises(ValueError, match="one column"):
        found.quantile(X, 0.5)
    with pytest.raises(ValueError, match=r"shape is \(2, 200\)"):
        found.pdf(X, PAIR.to_numpy().T)


def test_responses_are_matched_by_name():
    found = conditional_density(X[:60], PAIR[:60])
    assert found.score(X, {"b": PAIR.b, "a": PAIR.a}) == found.score(X, PAIR.to_numpy())
    with pytest.raises(ValueError, match="names 'a', which y lacks"):
        found.score(X, PAIR.rename(columns={"a": "c"}))


@both
@pytest.mark.parametrize(("tie", "peak"), [(np.round, 0.8), (lambda y: np.maximum(y, 0), 50)])
def test_ties_do_not_collapse_the_bandwidth(fit, tie, peak):
    assert fit(X, tie(Y)).pdf(NEW, tie(NEW_Y)).max() < peak


@both
def test_one_wild_response_does_not_spoil_the_rest(fit):
    assert fit(X, np.r_[1e12, Y[1:]]).score(NEW, NEW_Y) > norm.logpdf(NEW_NOISE).mean() - 0.3


@both
@pytest.mark.parametrize(("y", "message"), [(np.ones(200), "constant"), (np.r_[np.nan, Y[1:]], "NaN|missing")])
def test_bad_responses_are_refused(fit, y, message):
    with pytest.raises(ValueError, match=message):
        fit(X, y)


def test_categories_are_fitted_and_drawn_and_a_new_one_works():
    found = conditional_density({"kind": ["a", "b"] * 100}, np.tile([0, 8], 100) + NOISE)
    medians = found.quantile({"kind": ["a", "b", "new"]}, 0.5)
    assert_allclose(medians[:2], [0, 8], atol=0.5)
    assert -1 < medians[2] < 9
    ax = found.plot(Figure().subplots())
    assert [each.get_text() for each in ax.get_xticklabels()] == ["a", "b"]
    assert_allclose(ax.lines[0].get_ydata()[::2], medians[:2])
    assert sum(json.loads(json.dumps(found.to_dict()))["experts"].values()) == pytest.approx(1)


def test_the_width_follows_a_spread_that_depends_on_one_of_many_inputs():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(900, 5)), rng.normal(size=900)
    found = conditional_density(X, X[:, 0] + np.exp(X[:, 1]) * noise)
    widths = np.diff(found.quantile(np.outer([-1.5, 0, 1.5], np.eye(5)[1]), [0.16, 0.84]))[:, 0]
    np.testing.assert_allclose(widths, 2 * np.exp([-1.5, 0, 1.5]), rtol=0.25)


def test_the_plot_follows_the_input_most_related_to_the_response():
    strong, size, first, second, noise = np.random.default_rng(0).normal(size=(5, 600))
    inputs = {"rooms": size + first / 10, "people": size + second / 10, "income": strong}
    found = conditional_density(inputs, strong + 3 * (inputs["rooms"] - inputs["people"]) + noise / 3)
    assert found.plot(Figure().subplots()).get_xlabel().startswith("income")
