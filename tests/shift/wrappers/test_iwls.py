import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge

from ratiokit import IWLS
from ratiokit._core.ridge import RidgePath

RNG = np.random.default_rng(0)
FEATURES, TARGET = RNG.normal(size=(25, 3)), RNG.normal(0.5, 1, (40, 3))
Y = FEATURES[:, 0] ** 2 + FEATURES[:, 1] + RNG.normal(0, 0.3, 25)
SHARES = RNG.dirichlet(np.full(25, 2.0))
FLAT = SHARES**0.5 / np.sum(SHARES**0.5)
DESIGN = np.c_[np.ones(25), FEATURES]


def smoother(shares, penalty):
    weighted = DESIGN.T * shares
    return np.linalg.solve(weighted @ DESIGN + penalty * np.diag([0, 1, 1, 1]), weighted)


def refits(shares, penalty):
    return np.array([DESIGN[i] @ smoother(shares * (np.arange(25) != i), penalty) @ Y for i in range(25)])


def criterion(name):
    return IWLS(criterion=name)._criterion(FEATURES, Y, SHARES, TARGET)(RidgePath(FEATURES, FLAT), 0.1)


@pytest.mark.parametrize("penalty", [1e-6, 0.1, 10])
def test_the_ridge_path_matches_refits(penalty):
    path, ridge = RidgePath(FEATURES, SHARES), Ridge(penalty).fit(FEATURES, Y, SHARES)
    assert_allclose(np.r_[path.solve(Y, penalty)], np.r_[ridge.intercept_, ridge.coef_])
    assert_allclose(path.smoother(penalty), smoother(SHARES, penalty))
    assert_allclose(path.held_out(Y, penalty), refits(SHARES, penalty))
    assert_allclose(path.held_out(np.c_[Y, 2 * Y], penalty)[:, 1], 2 * refits(SHARES, penalty))


def test_iwcv_is_the_weighted_error_of_refits():
    assert_allclose(criterion("iwcv"), SHARES @ (Y - refits(FLAT, 0.1)) ** 2)


def test_iwaic_is_shimodairas_trace_formula():
    errors = Y - DESIGN @ smoother(FLAT, 0.1) @ Y
    hessian = DESIGN.T * FLAT @ DESIGN + 0.1 * np.diag([0, 1, 1, 1])
    gradients = DESIGN.T * (SHARES * FLAT * errors**2) @ DESIGN
    assert_allclose(criterion("iwaic"), SHARES @ errors**2 + 2 * np.trace(np.linalg.solve(hessian, gradients)))


def test_iwsic_is_noise_plus_bias_plus_variance_at_the_targets_rows():
    at_target = np.c_[np.ones(40), TARGET]
    own, full = at_target @ smoother(FLAT, 0.1), at_target @ smoother(SHARES, 1e-6)
    noise = np.linalg.lstsq(DESIGN, Y)[1][0] / (25 - 4)
    bias = np.mean(((own - full) @ Y) ** 2) - noise * np.sum((own - full) ** 2) / 40
    assert_allclose(criterion("iwsic"), noise + max(bias, 0) + noise * np.sum(own**2) / 40, rtol=1e-6)


@pytest.fixture(scope="module")
def sinc():
    rng = np.random.default_rng(1)
    X, target = rng.normal(1, 0.5, (300, 1)), rng.normal(1.7, 0.25, (200, 1))
    return X, np.sinc(X[:, 0]) + rng.normal(0, 0.1, 300), target


@pytest.mark.parametrize("name", ["iwcv", "iwaic", "iwsic"])
def test_each_criterion_mends_a_line_through_a_curve(sinc, name):
    X, y, target = sinc
    fits = IWLS(criterion=name).fit(X, y, target), IWLS(criterion=name).fit(X, y)
    weighted, plain = (np.mean((fit.predict(target) - np.sinc(target[:, 0])) ** 2) for fit in fits)
    assert weighted < plain / 3


def test_a_fixed_power_is_weighted_least_squares(sinc):
    X, y, target = sinc
    model = IWLS(basis="polynomial", weight_power=0.5, regularization=1e-12).fit(X, y, target)
    expected = LinearRegression().fit(X ** [1, 2], y, model.weights_**0.5).predict(target ** [1, 2])
    assert_allclose(model.predict(target), expected, atol=1e-6)


def test_the_kernel_basis_follows_the_curve(sinc):
    X, y, target = sinc
    found = IWLS(basis="kernel", n_centers=20).fit(X, y, target).predict(target)
    assert np.mean((found - np.sinc(target[:, 0])) ** 2) < 0.1**2 / 2


@pytest.mark.parametrize(
    "options",
    [{"basis": "cubic"}, {"criterion": "aic"}, {"weight_power": 2}, {"degree": 3}, {"bandwidth": 1.0}],
    ids=str,
)
def test_a_bad_or_meaningless_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        IWLS(**options).fit(FEATURES, Y)
