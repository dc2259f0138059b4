"""A response keeps its bounds."""

import numpy as np
import pytest
from scipy.stats import lognorm, poisson
from sklearn.dummy import DummyRegressor

import ratiokit as rk
from ratiokit._conditional.density.support import Support

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1600, 1))
OWN, NEW = slice(600), slice(600, None)
AMOUNTS, COUNTS = RNG.lognormal(X[:, 0]), RNG.poisson(np.exp(X[:, 0] / 2))


@pytest.mark.parametrize("ends", [(0, np.inf), (-np.inf, 3), (0, 3)])
@pytest.mark.parametrize("scale", [0.01, 1, 1000])
def test_a_map_has_its_inverse_and_its_slope(ends, scale):
    support, y = Support(*ends, scale), np.array([0.001, 0.5, 2, 2.99])
    assert support.from_line(support.to_line(y)) == pytest.approx(y)
    slope = (support.to_line(y + 1e-7) - support.to_line(y - 1e-7)) / 2e-7
    assert np.exp(support.log_slope(y)) == pytest.approx(slope, rel=1e-4)


def test_an_amount_needs_no_logarithm():
    found = rk.conditional_density(X[OWN], AMOUNTS[OWN])
    assert found.score(X[NEW], AMOUNTS[NEW]) == pytest.approx(
        lognorm.logpdf(AMOUNTS, 1, scale=np.exp(X[:, 0]))[NEW].mean(), abs=0.04
    )
    assert found.quantile(X, 0.001).min() > 0 == found.pdf(X[:1], -1) == found.cdf(X[:1], -1)
    assert found.predict(X[OWN]).mean() == pytest.approx(AMOUNTS[OWN].mean())


@pytest.mark.parametrize("step", [1, 5])
def test_counts_stay_whole_and_their_probabilities_add_up(step):
    found, values = rk.conditional_density(X[OWN], step * COUNTS[OWN]), step * np.arange(200)
    assert np.isin(np.c_[found.sample(X[:300]), found.quantile(X[:300], [0.01, 0.9])], values).all()
    masses = step * found.pdf([[0.5]], values)
    assert masses.cumsum() == pytest.approx(found.cdf([[0.5]], values), abs=1e-4)
    assert masses[:4] == pytest.approx(poisson.pmf(range(4), np.exp(0.25)), abs=0.06)


def test_a_rate_stays_under_one():
    rates = RNG.beta(0.6, 0.7, 600)
    draws = rk.conditional_density(X[OWN], rates).sample(X)
    assert 0 <= draws.min() < 0.01 < 0.99 < draws.max() <= 1


def test_a_response_that_is_positive_by_chance_keeps_a_finite_density_below_zero():
    y = 4 + X[OWN, 0] + RNG.normal(size=600) / 2
    assert np.isfinite(rk.conditional_density(X[OWN], y).logpdf([[-3.0]], -0.1)).all()


@pytest.mark.parametrize("y", [AMOUNTS, COUNTS], ids=["amounts", "counts"])
def test_prediction_intervals_hold_only_what_is_possible(y):
    found = rk.prediction_intervals(DummyRegressor().fit(X, y), X[OWN], y[OWN], X[NEW])
    assert found.low.min() >= 0
    assert np.mean((found.low <= y[NEW]) & (y[NEW] <= found.high)) > 0.87
    assert (found.low % 1 == 0).all() == (y is COUNTS)


@pytest.mark.parametrize("rounding", [np.round, np.positive])
def test_a_top_coded_amount_has_a_point_mass_at_its_cap_and_nothing_above(rounding):
    capped = np.minimum(rounding(1000 * AMOUNTS), 14_000)  # about 3% of the rows
    found = rk.conditional_density(X, capped)
    assert list(found.piles) == [14_000]
    assert found.quantile([[3.0]], 0.95) == 14_000
    assert found.pdf([[2.0]], 14_000) == pytest.approx(lognorm.sf(14, 1, scale=np.exp(2)), abs=0.08)


def test_a_cap_costs_no_accuracy_below_it():
    inputs = np.random.default_rng(1).uniform(-1, 1, (2000, 6))
    signal = np.sign(inputs[:, 0]) * np.sign(inputs[:, 1]) + inputs[:, 2]
    y, below = signal + np.random.default_rng(2).normal(0, 0.2, 2000), signal < 1.5
    free, capped = (
        np.abs(rk.conditional_density(inputs, np.minimum(y, cap)).quantile(inputs, 0.5) - signal)[below].mean()
        for cap in (np.inf, 1.85)
    )
    assert capped < 1.25 * free
