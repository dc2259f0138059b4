"""The arithmetic of estimates, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ratiokit._core.folds import assign_folds
from ratiokit._core.samples import merged
from ratiokit._inference import Estimate
from ratiokit._inference.augmented import augmented_mean
from ratiokit._tables import Design

X, NOISE = np.random.default_rng(0).normal(size=(2, 500))
FIRST, SECOND, ALL = np.arange(300), np.arange(300, 500), np.arange(500)
PLAIN = Design(np.ones(500))


def mean(values, at=ALL, design=PLAIN):
    return Estimate.mean(values[at], design, at)


def test_a_plain_difference_has_welch_s_interval():
    y = NOISE * np.where(ALL < 300, 1, 3)
    found = mean(y, SECOND) - mean(y, FIRST)
    assert found.standard_error == pytest.approx(np.hypot(stats.sem(y[FIRST]), stats.sem(y[SECOND])))
    welch = stats.ttest_ind(y[SECOND], y[FIRST], equal_var=False).confidence_interval()
    assert_allclose(found.interval(), welch, atol=0.003)  # only the degrees of freedom differ


def test_copies_in_one_group_count_once():
    copied = mean(np.tile(NOISE, 3), np.arange(1500), Design(np.ones(1500), groups=np.tile(ALL, 3)))
    assert_allclose(copied.interval(), mean(NOISE).interval())


def test_a_count_stands_for_so_many_rows():
    counts = 1 + ALL % 7
    counted, rows = mean(NOISE, design=Design(1.0 * counts, counts)), np.repeat(NOISE, counts)
    assert_allclose([counted.value, counted.standard_error], [rows.mean(), stats.sem(rows)])


def test_a_ratio_has_the_ratio_estimator_s_variance():
    top, bottom = 5 + X + NOISE, 8 + X
    found = mean(top) / mean(bottom)
    assert found.standard_error == pytest.approx(stats.sem(top - found.value * bottom) / bottom.mean())


def test_allowances_cancel_or_add_in_squares():
    first, second = mean(X).allowing(shared=0.3), mean(X).allowing(shared=0.3, own=0.4)
    assert (first - second).standard_error == pytest.approx(0.4)
    assert second.transformed(0, 2).standard_error == pytest.approx(2 * np.hypot(stats.sem(X), 0.5))


def test_a_few_dominant_terms_leave_few_degrees_of_freedom():
    assert Estimate(0, np.r_[1, -1, np.full(500, 1e-4)]).critical_value == pytest.approx(
        stats.t.ppf(0.975, 4), rel=0.01
    )


def test_a_proportion_has_wilson_s_interval():
    found = Estimate(np.array([0.1, 0]), np.outer(np.resize([1, -1], 10_000), [np.sqrt(0.09 / 50) / 100, 0]))
    expected = [stats.binomtest(hits, 50).proportion_ci(method="wilson") for hits in (5, 0)]
    assert_allclose(np.transpose(found.proportion_interval(50)), expected, atol=1e-4)


@pytest.mark.parametrize("counts", [None, np.full(500, 9.0)])
def test_the_jackknife_of_a_mean_has_its_standard_error(counts):
    design = Design(np.ones(500), counts)
    found = Estimate.jackknife(lambda factors: np.average(NOISE, weights=factors), assign_folds(500, 500, None), design)
    assert found.standard_error == pytest.approx(mean(NOISE, design=design).standard_error, rel=0.003)


def test_merging_sorted_rows_keeps_their_variance():
    values = np.linspace(-1, 1, 200_000)
    assert np.sum(np.bincount(merged(np.arange(len(values)), len(values), 2000), values) ** 2) == pytest.approx(
        values @ values, rel=0.1
    )


def test_either_the_model_or_the_weights_suffice():
    kind = np.r_[FIRST < 75, np.arange(200) < 150]  # a quarter of the source, three quarters of the target
    y = 8.0 * kind[FIRST]
    by_model = augmented_mean(y, 8.0 * kind, np.ones(300), PLAIN, FIRST, SECOND)
    by_weights = augmented_mean(y, np.zeros(500), np.where(kind[FIRST], 3, 1 / 3), PLAIN, FIRST, SECOND)
    assert by_model.value == pytest.approx(6)
    assert by_weights.value + by_weights.allowances["withheld_correction"] == pytest.approx(6)
    assert by_weights.value == pytest.approx(6, abs=0.01)
