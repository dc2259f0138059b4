"""The shortcuts to held-out values, against real refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, Ridge

from ratiokit._core.losses import LogisticLoss, LogLinearKLLoss
from ratiokit._core.moments import Moments
from ratiokit._core.newton import newton_path
from ratiokit._core.ridge import RidgePath, kernel_ridge, ridge_from_moments

IN_NUMERATOR = np.arange(150) < 60


@pytest.fixture
def features(rng):
    return rng.normal(size=(150, 4)) + 0.4 * IN_NUMERATOR[:, None]


def masses(weights):
    return [weights * side / (weights @ side) for side in (IN_NUMERATOR, ~IN_NUMERATOR)]


def normal_equations(features, numerator, base, penalty, intercept):
    """The ratio at every row."""
    design = np.c_[np.ones(len(features)), features] if intercept else features
    ridge = np.r_[[0] * intercept, [penalty] * features.shape[1]]
    return design @ np.linalg.solve((design.T * base) @ design + np.diag(ridge), numerator @ design)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("mixing", [0, 0.3])
@pytest.mark.parametrize("intercept", [True, False])
def test_least_squares_leave_one_out_is_exact(rng, features, weighted, mixing, intercept):
    top, bottom = masses(rng.exponential(size=150) if weighted else np.ones(150))
    base, penalties = mixing * top + (1 - mixing) * bottom, np.array([1e-3, 0.5])
    refits = [
        [normal_equations(features, top * kept, base * kept, each, intercept)[row] for each in penalties]
        for row, kept in enumerate(1 - np.eye(150))
    ]
    found = RidgePath(features, base, intercept=intercept).held_out_path(top, penalties)
    assert_allclose(found, refits, atol=1e-10)


def test_solve_from_moments_meets_the_normal_equations(rng, features):
    top, bottom = masses(rng.exponential(size=150))
    intercept, theta = ridge_from_moments(Moments.of(features, bottom), 1, top @ features, 0.1)
    assert_allclose(intercept + features @ theta, normal_equations(features, top, bottom, 0.1, True))


def test_newton_path_matches_scikit_learns_logistic_regression(features):
    loss, penalties = LogisticLoss.between(1.0 * IN_NUMERATOR, 1.0 * ~IN_NUMERATOR), [1, 0.1, 1e-3]
    for penalty, fit in zip(penalties, newton_path(features, loss, penalties, 1e-14), strict=True):
        peer = LogisticRegression(C=1 / (150 * penalty), tol=1e-10).fit(features, IN_NUMERATOR)
        assert fit.converged
        assert_allclose(fit.coefficients, peer.coef_[0], atol=1e-5)
        assert_allclose(fit.intercept + loss.offset, peer.intercept_[0], atol=1e-5)


@pytest.mark.parametrize("make_loss", [LogLinearKLLoss, lambda top, bottom: LogisticLoss(top, top + bottom, 0, 150)])
def test_approximate_leave_one_out_is_near_real_refits(rng, features, make_loss):
    top, bottom = masses(rng.uniform(0.5, 1.5, 150))

    def fit(kept):
        (found,) = newton_path(features, make_loss(top * kept, bottom * kept), [0.05], 1e-12)
        return found.intercept + features @ found.coefficients, found.held_out

    fitted, held_out = fit(1)
    refits = np.array([fit(kept)[0][row] for row, kept in enumerate(1 - np.eye(150))])
    # It must remove nearly all of the fitted values' optimism.
    assert np.abs(held_out - refits).mean() < 0.05 * np.abs(fitted - refits).mean()


GROUPS = np.repeat(np.arange(8), [1, 1, 2, 3, 3, 5, 10, 15])  # some smaller than the basis, and some larger


def without_each_group(predict):
    return np.concatenate([predict(each != GROUPS, each == GROUPS) for each in range(8)])


def test_a_ridge_leaves_out_whole_groups_as_refits_do():
    rng = np.random.default_rng(0)
    features, y, shares = rng.normal(size=(40, 4)), rng.normal(size=(40, 2)), rng.dirichlet(np.full(40, 5))

    def refit(train, test):
        return Ridge(0.1).fit(features[train], y[train], shares[train]).predict(features[test])

    expected = without_each_group(refit)
    assert_allclose(RidgePath(features, shares, groups=GROUPS).held_out(y, 0.1), expected, atol=1e-6)
    assert_allclose(kernel_ridge(features @ features.T, y, shares, 0.1, GROUPS)[2], expected, atol=1e-6)


def test_one_newton_step_without_a_group_is_near_its_refit():
    rng = np.random.default_rng(0)
    features, y = rng.normal(size=(40, 4)), rng.random(40) < 0.5
    loss = LogisticLoss.between(1.0 * y, 1.0 * ~y)
    (fit,) = newton_path(features, loss, [5 / 40], groups=GROUPS)

    def refit(train, test):
        return LogisticRegression(C=1 / 5).fit(features[train], y[train]).decision_function(features[test])

    expected = without_each_group(refit) - loss.offset
    assert np.abs(fit.held_out - expected).max() < 0.1 * np.abs(fit(features) - expected).max()
