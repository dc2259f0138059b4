"""Intervals against known truths, over seeded draws.

Coverage alone would need hundreds of draws to notice a halved standard error. So each test also compares the intervals'
width with the estimates' root mean squared error, which a few dozen draws give to about 15%.
"""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.dummy import DummyRegressor

import ratiokit as rk

pytestmark = pytest.mark.filterwarnings("ignore::ratiokit.RatioWarning")


def assert_calibrated(estimates, intervals, truth, widest=1.7):
    low, high = np.transpose(intervals)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.85
    assert 0.8 < np.mean(high - low) / 3.92 / np.sqrt(np.mean((np.array(estimates) - truth) ** 2)) < widest


def draws(count):
    return np.random.default_rng(0).spawn(count)


@pytest.mark.parametrize("is_logged_on_target", [False, True])
def test_a_score_s_interval_covers(is_logged_on_target):
    def score(rng):
        x, target = rng.normal(size=200), rng.normal(0.5, 0.8, 300)
        y = x + np.exp(x / 2) * rng.normal(size=200)
        options = {"scoring": "neg_mean_absolute_error", "method": "ulsif"}
        return rk.logged_score(x, y, x, target, target if is_logged_on_target else None, **options)

    found = [score(rng) for rng in draws(24)]
    truth = -np.sqrt(2 / np.pi) * np.exp(0.5 / 2 + 0.8**2 / 8)
    assert_calibrated([each.estimate for each in found], [each.interval for each in found], truth)


def test_an_effect_s_interval_covers():
    def effect(rng):
        x = rng.normal(size=200)
        took = rng.random(200) < expit(x)
        table = {"x": x, "took": took, "y": x + took * (1 + x / 2) + rng.normal(size=200)}
        return rk.treatment_effect(table, "took", "y", method="ulsif")

    found = [effect(rng) for rng in draws(24)]
    assert_calibrated([each.estimate for each in found], [each.interval for each in found], 1)


def test_conformal_intervals_cover_where_only_the_weights_can_make_them():
    """Under 100 rows no spread is learnt, and without the weights these intervals cover under 60%."""

    def covered(rng):
        x, target = rng.normal(size=(99, 1)), rng.normal(0.8, 0.5, (300, 1))
        y, hidden = (rng.normal(0, np.exp(each[:, 0])) for each in (x, target))
        found = rk.prediction_intervals(DummyRegressor().fit([[0]], [0]), x, y, target, alpha=0.2, method="ulsif")
        return np.mean((found.low <= hidden) & (hidden <= found.high))

    assert 0.77 < np.mean([covered(rng) for rng in draws(24)]) < 0.87
