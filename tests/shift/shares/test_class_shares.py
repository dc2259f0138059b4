import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import beta, norm

from ratiokit import RatioWarning, class_shares
from ratiokit._shift.shares.mixture import Mixture, likeliest_shares
from ratiokit._tables import Design

NAMES = np.array(["ant", "bee", "fly", "new"])


def insects(counts, seed, apart=2.5):
    """Sorted by class, each of which stands out in a column of its own."""
    codes = np.repeat(np.arange(len(counts)), counts)
    rows = np.random.default_rng(seed).normal(size=(len(codes), 4)) + apart * np.eye(4)[codes]
    return pd.DataFrame(rows, columns=list("abcd")), NAMES[codes]


X, Y = insects([120, 25], seed=0)
TARGET = insects([30, 70], seed=1)[0]


@pytest.fixture(scope="module")
def shares():
    return class_shares(*insects([150, 60, 30], seed=0), insects([40, 0, 160], seed=1)[0])


def test_the_likeliest_shares_are_the_fixed_point_of_em():
    ratios, prior = np.random.default_rng(0).gamma([1, 2, 1.5], size=(50, 3)), np.array([0.5, 0.3, 0.2])
    expected = prior
    for _ in range(2000):
        joint = ratios * expected
        expected = ((joint / joint.sum(axis=1, keepdims=True)).sum(axis=0) + 1.5 * prior) / 51.5
    assert_allclose(likeliest_shares(ratios, prior, np.ones(50)), expected, atol=1e-5)


def test_classes_that_are_told_apart_get_the_binomial_interval():
    codes = np.repeat([0, 1], [1500, 500])
    chances = np.eye(2)[np.r_[codes, np.repeat([0, 1], [30, 70])]]
    found = Mixture.of(codes, chances, Design(np.ones(2100)))
    assert_allclose(found.intervals[1], beta.ppf([0.025, 0.975], 70.5, 30.5), atol=0.012)


def test_intervals_cover_around_an_overconfident_classifier():
    rng, codes, covered = np.random.default_rng(0), np.repeat([0, 1], [300, 100]), []
    for _ in range(30):
        chance = norm.cdf(2 * rng.normal(2 * np.r_[codes, rng.random(250) < 0.7]) - 2.5)
        low, high = Mixture.of(codes, np.c_[1 - chance, chance], Design(np.ones(650))).intervals[1]
        covered.append(low < 0.7 < high and high - low < 0.35)
    assert sum(covered) >= 26


def test_shares_are_found_and_an_absent_class_may_be_absent(shares):
    assert shares.verdict == "usable"
    assert shares.shares == pytest.approx({"ant": 0.2, "bee": 0, "fly": 0.8}, abs=0.06)
    assert shares.intervals["bee"][0] == 0
    assert shares.intervals["fly"][0] < 0.8 < shares.intervals["fly"][1]


def test_the_weights_give_the_source_the_target_s_shares(shares):
    assert_allclose(np.add.reduceat(shares.weights, [0, 150, 210]) / 240, list(shares.shares.values()))


def test_adjust_is_bayes_rule_in_the_order_of_the_user_s_columns(shares):
    assert_allclose(shares.adjust([[150 / 240, 60 / 240, 30 / 240]]), [list(shares.shares.values())])
    joint = np.array([0.2, 0.3, 0.5]) * shares.weights[[239, 0, 150]]
    assert_allclose(shares.adjust(pd.DataFrame({"fly": [0.2], "ant": [0.3], "bee": [0.5]})), [joint / joint.sum()])


@pytest.mark.parametrize(
    ("probabilities", "message"),
    [([[0.5, 0.5]], "each of 3 classes"), ([[0.5, 0.5, 0.5]], "add up to 1"), ([[np.nan, 0.5, 0.5]], "Row 1")],
)
def test_adjust_refuses_what_are_no_probabilities(shares, probabilities, message):
    with pytest.raises(ValueError, match=message):
        shares.adjust(probabilities)


def test_a_lone_probability_is_the_second_class_s_and_units_do_not_matter():
    found = class_shares(X, Y, TARGET)
    odds = found.weights[-1] / found.weights[0]
    assert_allclose(found.adjust([0, 0.5, 1]), [0, odds / (1 + odds), 1])
    rescaled = class_shares(1000 * X + 5, Y, 1000 * TARGET[list("dcba")] + 5)
    assert rescaled.shares == pytest.approx(found.shares, abs=1e-4)


def test_a_target_of_one_class_may_be_all_of_it():
    found = class_shares(*insects([100, 28], 0, apart=20), insects([100], 1, apart=20)[0])
    assert (found.intervals["ant"][1], found.intervals["bee"][0]) == (1, 0)


def test_classes_that_look_alike_get_wide_intervals_and_a_warning():
    with pytest.warns(RatioWarning, match="hardly tell the classes apart"):
        found = class_shares(*insects([120, 25], 0, apart=0), insects([30, 70], 1, apart=0)[0])
    assert np.ptp(found.intervals["bee"]) > 0.7


@pytest.mark.parametrize(
    "target", [insects([30, 30, 0, 40], 1)[0], TARGET.assign(d=TARGET.d + 2)], ids=["new", "moved"]
)
def test_a_target_that_is_no_mixture_is_named(target):
    with pytest.warns(RatioWarning, match="No mixture.*column 'd'"):
        assert class_shares(X, Y, target).verdict == "no mixture"


def test_copies_are_groups_and_near_copies_are_pointed_out():
    rows, classes = insects([60, 24], seed=0)
    once, twice = (class_shares(pd.concat([rows] * times), np.tile(classes, times), TARGET) for times in (1, 2))
    assert list(twice.standard_errors.values()) == pytest.approx(list(once.standard_errors.values()), rel=0.3)
    with pytest.warns(RatioWarning, match="near copy"):
        class_shares(pd.concat([rows, rows + 1e-3]), np.tile(classes, 2), TARGET)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["ant"] * 145, "one class 'ant'"),
        (np.r_[Y[:-2], ["fly"] * 2], "at least 5 labelled rows, but 'fly' has 2"),
        (Y[:-1], "each of the 145 rows"),
        ([None, *Y[1:]], "missing"),
    ],
)
def test_bad_classes_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        class_shares(X, y, TARGET)
