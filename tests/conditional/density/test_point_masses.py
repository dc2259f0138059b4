"""A response with piles of equal values."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm

from ratiokit import RatioWarning, conditional_density

ROWS = np.array([[-1.0], [0], [1]])


@pytest.fixture(scope="module")
def claims():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 1))
    has_claim = rng.random(3000) < expit(X[:, 0] - 1)
    return conditional_density(X, has_claim * np.exp(3 + 0.5 * X[:, 0] + 0.7 * rng.normal(size=3000)))


def test_a_pile_of_zeros_has_its_chance_and_the_mean_is_right(claims):
    chance = expit(ROWS[:, 0] - 1)
    assert list(claims.piles) == [0]
    assert_allclose(claims.pdf(ROWS, [0, 0, 0]), 1 - chance, atol=0.06)
    assert_allclose(claims.predict(ROWS), chance * np.exp(3 + 0.5 * ROWS[:, 0] + 0.7**2 / 2), rtol=0.25)


def test_the_distribution_its_quantiles_and_its_draws_agree(claims):
    assert claims.cdf(ROWS, [-1e-9] * 3).tolist() == [0, 0, 0]
    assert claims.quantile(ROWS, 0.3).tolist() == [0, 0, 0]
    assert_allclose(claims.cdf(ROWS, claims.quantile(ROWS, 0.95)), 0.95, atol=1e-3)
    assert np.mean(claims.sample(np.zeros((4000, 1))) == 0) == pytest.approx(claims.pdf([[0]], [0])[0], abs=0.03)
    assert claims.plot(Figure().subplots()).has_data()


def test_a_floor_and_a_ceiling_are_both_piles():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    found = conditional_density(x, np.clip(x + noise, -1, 1))
    assert list(found.piles) == [-1, 1]
    assert_allclose(found.cdf(ROWS, [0, 0, 0]), norm.cdf(-ROWS[:, 0]), atol=0.05)
    assert np.abs(found.quantile(ROWS, [0.001, 0.999])).max() == 1


def test_a_response_of_two_values_is_all_piles():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    found = conditional_density(x, 10.0 * (rng.random(1000) < expit(x)))
    assert_allclose(found.predict(ROWS), 10 * expit(ROWS[:, 0]), atol=0.7)


def test_rounded_values_are_no_piles():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    assert conditional_density(x, np.round(2 * (x + noise))).piles == {}


def test_a_point_mass_in_a_joint_response_is_warned_of():
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    with pytest.warns(RatioWarning, match="has a point mass"):
        conditional_density(x, np.c_[np.maximum(noise, 0), x + noise])
