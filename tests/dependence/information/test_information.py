import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency, norm
from sklearn.metrics import mutual_info_score

from ratiokit import ULSIF, RatioWarning, independence_test, mutual_information

X, NOISE, OTHER = np.random.default_rng(0).normal(size=(3, 500))
Y = X + NOISE
each_kind = pytest.mark.parametrize("kind", ["squared", "shannon"])


def estimate(x, y, kind="squared"):
    return mutual_information(x, y, kind=kind).estimate


def test_gaussians_match_their_closed_forms():
    x, noise = np.random.default_rng(1).normal(size=(2, 4000))
    y = 0.5 * x + 0.75**0.5 * noise
    # ρ² / 2(1 − ρ²) and −½ log(1 − ρ²), within about two standard errors.
    assert estimate(x, y) == pytest.approx(1 / 6, abs=0.03)
    assert estimate(x, y, "shannon") == pytest.approx(-np.log(0.75) / 2, abs=0.02)


def test_a_table_of_counts_matches_chi_square_and_the_plug_in_entropy():
    a, b = np.digitize(X, [-1, 0, 1]).astype(str), np.digitize(Y, [-1, 1]).astype(str)
    # The plug-in values are too high by about 6 / 2n, which the estimates take off.
    assert estimate(a, b) == pytest.approx(chi2_contingency(pd.crosstab(a, b))[0] / 1000 - 0.006, abs=0.01)
    assert estimate(a, b, "shannon") == pytest.approx(mutual_info_score(a, b) - 0.006, abs=0.01)


@each_kind
def test_the_estimate_is_symmetric_and_has_no_units(kind):
    found = estimate(X, Y, kind)
    assert estimate(Y, X, kind) == pytest.approx(found, rel=1e-3)
    assert estimate(np.exp(X), 1e12 - 1e9 * Y, kind) == pytest.approx(found, rel=5e-3)


@each_kind
def test_two_flags_together_decide_their_exclusive_or(kind):
    flags, parity = pd.DataFrame({"a": X > 0, "b": np.where(OTHER > 0, "u", "v")}), (X > 0) ^ (OTHER > 0)
    assert estimate(flags.a, parity, kind) < 0.01
    assert estimate(flags, parity, kind) == pytest.approx(0.5 if kind == "squared" else np.log(2), abs=0.02)


@pytest.mark.parametrize("empty", [np.ones(500), np.full(500, np.nan), [f"row {k}" for k in range(500)]])
def test_constants_and_labels_carry_nothing(empty):
    assert estimate(empty, Y) == estimate(Y, empty, "shannon") == 0
    assert independence_test(empty, Y).pvalue == 1


def test_an_identifier_among_columns_is_passed_over():
    with pytest.warns(RatioWarning, match="'id'"):
        assert estimate({"id": Y.argsort().argsort(), "x": X}, Y) == estimate(X, Y)


def test_a_gap_is_a_value_and_is_drawn():
    found = mutual_information(np.where(Y > 0, np.nan, OTHER), Y > 0)
    assert found.estimate == pytest.approx(0.5, abs=0.01)
    ax = found.plot(plt.Figure().subplots())
    assert len(ax.lines[0].get_xdata()) == (Y > 0).sum()


def test_the_test_holds_its_level_with_ties_and_rare_classes():
    rng = np.random.default_rng(2)
    pvalues = [
        independence_test(rng.poisson(1, 60), rng.random(60) < 0.1, n_resamples=39, random_state=k).pvalue
        for k in range(150)
    ]
    assert 0.03 < np.mean(np.array(pvalues) <= 0.1) < 0.17  # three standard errors


def test_the_test_sees_what_correlation_cannot():
    found = independence_test(np.c_[X, NOISE], X * NOISE + OTHER, n_resamples=99)
    assert found.pvalue == 0.01
    assert json.loads(json.dumps(found.to_dict()))["n_rows"] == 500


@pytest.mark.parametrize("task", [mutual_information, independence_test])
@pytest.mark.parametrize(
    ("x", "message"),
    [(X[1:], "499 rows and y has 500"), (np.r_[np.inf, X[1:]], "infinite"), (np.ones((500, 201)), "limit")],
)
def test_bad_input_is_named(task, x, message):
    with pytest.raises(ValueError, match=message):
        task(x, Y)


def test_shannon_s_information_is_unbiased_on_few_rows():
    draws = np.random.default_rng(0).integers(4, size=(60, 3, 150))
    # y is x half of the time, and otherwise at random.
    pairs = [(x.astype(str), np.where(coin < 2, x, other).astype(str)) for x, other, coin in draws]
    found = np.mean([mutual_information(*each, kind="shannon").estimate for each in pairs])
    assert found == pytest.approx(5 / 8 * np.log(5 / 2) + 3 / 8 * np.log(1 / 2), abs=0.02)


@pytest.mark.parametrize("curve", [lambda x: 2 * x**2, lambda x: 4 * np.abs(x), lambda x: 2 * np.cos(3 * x)])
def test_shannon_s_information_follows_a_sharp_relation(curve):
    x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    y = curve(x) + noise
    given, overall = norm.logpdf(noise), np.log(norm.pdf(y[:, None] - curve(x)).mean(axis=1))
    assert estimate(x, y, "shannon") == pytest.approx(np.mean(given - overall), abs=0.05)


def test_copies_and_rounding_are_no_sharp_relation():
    x, y = np.random.default_rng(0).normal(size=(2, 1000))
    assert estimate(np.tile(x, 5), np.tile(y, 5), "shannon") < 0.1
    assert estimate(x.round(1), y.round(2), "shannon") < 0.02


def test_idle_columns_take_nothing_from_either_kind():
    x, y = np.random.default_rng(3).normal(size=(2, 1000, 15))
    y[:, :2] = 0.8 * x[:, :2] + 0.6 * y[:, :2]
    assert estimate(x, y, "shannon") == pytest.approx(-np.log(0.36), abs=0.08)
    assert estimate(x, y) == pytest.approx((0.36**-2 - 1) / 2, rel=0.2)


def test_many_weak_links_add_up():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(1000, 30))
    assert estimate(x, x.sum(axis=1) / 30**0.5 + rng.normal(size=1000), "shannon") == pytest.approx(
        np.log(2) / 2, abs=0.05
    )


def test_a_strong_normal_relation_has_its_squared_loss_information():
    x, noise = np.random.default_rng(5).normal(size=(2, 2000))
    assert estimate(np.exp(x), 0.95 * x + (1 - 0.95**2) ** 0.5 * noise) == pytest.approx(
        0.95**2 / (1 - 0.95**2) / 2, rel=0.1
    )


def test_a_paper_s_variant_gives_the_published_formula():
    # For two equal flags, r is 2 on the diagonal and 0 off it: ½ E[(r − 1)²] = ½, and E[log r] = log 2.
    flags = np.tile([True, False, False, True], 15)
    method = ULSIF(variant="paper", bandwidth=0.1, regularization=1e-6)
    assert mutual_information(flags, flags, method=method).estimate == pytest.approx(0.5, abs=0.02)
    assert mutual_information(flags, flags, kind="shannon", method=method).estimate == pytest.approx(
        np.log(2), abs=0.02
    )
