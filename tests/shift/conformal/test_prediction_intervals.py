import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor

from ratiokit import RatioWarning, prediction_intervals
from ratiokit._core.samples import WeightedRows
from ratiokit._shift.conformal.conformal import conformal_bounds, weighted_quantiles
from ratiokit._shift.near_copies import has_near_copies

ZERO = DummyRegressor().fit([[0]], [0])


def noisy(size, shift, seed):
    """The response's spread grows with the first column."""
    rng = np.random.default_rng(seed)
    rows = rng.normal([shift, 0], size=(size, 2))
    return rows, rng.normal(size=size) * np.exp(rows[:, 0] / 2)


def bounds(source, y, target, alpha=0.1):
    """Around predictions of 0, with equal weights."""
    zeros, ones = ((fill(len(source)), fill(len(target))) for fill in (np.zeros, np.ones))
    return conformal_bounds(WeightedRows(source), target, zeros, ones, y, alpha, np.random.default_rng(0))[:2]


(X, Y), (TARGET, HIDDEN) = noisy(400, 0, seed=0), noisy(700, 0.7, seed=1)


def test_weighted_quantiles_are_those_of_the_definition():
    rng = np.random.default_rng(0)
    scores, weights, new = rng.integers(0, 12, 40) * 1.0, rng.exponential(size=40), np.array([0, 0.5, 4, 50])
    expected = [
        min([each for each in scores if weights[scores <= each].sum() >= 0.8 * (weights.sum() + own)], default=np.inf)
        for own in new
    ]
    assert_array_equal(weighted_quantiles(scores, weights, new, 0.2), expected)
    assert expected[-1] == np.inf


def test_few_rows_of_equal_weight_get_the_textbook_interval():
    low, high = bounds(X[:39], Y[:39], X[:10])
    assert_allclose([-low, high], np.sort(np.abs(Y[:39]))[36 - 1])  # (39 + 1) × 0.9 = 36


def test_intervals_cover_a_shifted_target_and_follow_the_noise():
    found = prediction_intervals(ZERO, X, Y, TARGET)
    # The coverage of one labelled sample of this size has a standard deviation of about 0.025.
    assert 0.86 < np.mean((found.low <= HIDDEN) & (found.high >= HIDDEN)) < 0.96
    assert np.mean(np.abs(HIDDEN) <= np.quantile(np.abs(Y), 0.9)) < 0.83
    lengths = found.high - found.low
    assert np.median(lengths[TARGET[:, 0] > 1]) > 1.5 * np.median(lengths[TARGET[:, 0] < 0])


def test_bounds_follow_the_response_s_units():
    assert_allclose(bounds(X[:120], 1024 * Y[:120], X[120:]), 1024 * np.array(bounds(X[:120], Y[:120], X[120:])), 1e-6)


def test_counts_get_no_negative_end_and_keep_their_zeros():
    low, _ = bounds(X[:150], np.random.default_rng(0).poisson(0.7, 150) * 1.0, X[150:])
    assert_array_equal(low, 0)


def test_rows_that_come_in_clusters_are_still_covered():
    (rows, y), (target, hidden) = noisy(200, 0, seed=2), noisy(1000, 0, seed=3)
    jitter = np.random.default_rng(0).normal(0, 0.01, (600, 3))
    low, high = bounds(rows.repeat(3, axis=0) + jitter[:, :2], y.repeat(3) + jitter[:, 2], target)
    assert np.mean((low <= hidden) & (hidden <= high)) > 0.85


@pytest.mark.parametrize("rounding", [np.asarray, np.round, np.sign])
def test_independent_rows_have_no_near_copies_however_tied(rounding):
    assert not has_near_copies(rounding(X), np.exp(0.7 * X[:, 0]), rounding(TARGET), np.random.default_rng(0))


def test_rows_beyond_the_source_are_infinite_and_counted():
    source = pd.DataFrame({"x": X[:90, 0], "kind": ["flat", "house"] * 45})
    target = pd.DataFrame({"x": [30, *X[100:199, 0]], "kind": ["flat", "boat", *["flat", "house"] * 49]})
    found = prediction_intervals(ZERO, source, Y[:90], target)
    assert_array_equal(np.flatnonzero(np.isinf(found.low) & np.isinf(found.high)), [0, 1])
    assert found.to_dict()["high"][:2] == [None, None]
    assert "of which 2 are infinite" in repr(found)


def test_too_few_rows_like_the_target_s_bring_a_warning():
    with pytest.warns(RatioWarning, match="intervals are infinite.*alpha=0.011"):
        prediction_intervals(ZERO, X[:95], Y[:95], TARGET, alpha=0.011)


def test_a_model_that_has_seen_the_rows_is_noticed():
    with pytest.warns(RatioWarning, match="cross-fitted afresh"):
        prediction_intervals(KNeighborsRegressor(1).fit(X, Y), X[:60], Y[:60], X[60:])


@pytest.mark.parametrize(
    ("model", "alpha", "message"),
    [
        (LogisticRegression().fit(X, Y > 0), 0.1, "is a classifier"),
        (Ridge(), 0.1, "must be fitted"),
        (Ridge, 0.1, "fitted regressor"),
        (Ridge().fit(X, X), 0.1, "one number a row"),
        (ZERO, 0.001, "at least 1,000 labelled rows, and there are 400"),
        (ZERO, 90, "alpha"),
    ],
)
def test_bad_input_is_named(model, alpha, message):
    with pytest.raises((TypeError, ValueError), match=message):
        prediction_intervals(model, X, Y, TARGET, alpha=alpha)
