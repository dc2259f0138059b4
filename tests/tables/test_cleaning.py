"""Cleaning loses no confounder and keeps no leak, and one wild value spoils nothing."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import poisson
from sklearn.linear_model import LinearRegression

import ratiokit as rk
from ratiokit import RatioWarning, TableEncoder


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def study(rng, cause):
    took = rng.random(len(cause)) < expit(cause)
    return pd.DataFrame({"took": took, "y": took + 2 * cause + rng.normal(size=len(cause)) / 2})


def test_a_mark_among_numbers_or_dates_is_a_missing_value():
    days = pd.date_range("2024-01-01", periods=49).strftime("%Y-%m-%d")
    encoder = TableEncoder().fit({"pay": ["?", *map(str, range(100, 247, 3))], "day": ["-", *days]})
    assert encoder.columns_ == {"pay": "number", "day": "date"}
    assert encoder.transform({"pay": ["?", "7"], "day": days[:2]})[:, :2].tolist() == [[172, 1], [7, 0]]


def test_a_word_among_numbers_is_missing_too_but_codes_stay_codes():
    with pytest.warns(RatioWarning, match="'refused' counts as missing"):
        assert TableEncoder().fit({"pay": ["refused", *range(100, 149)]}).columns_ == {"pay": "number"}
    with pytest.warns(RatioWarning, match="'V45' in row 1 makes it a category"):
        assert TableEncoder().fit({"code": ["V45", "V45", *range(100, 125)] * 4}).columns_ == {"code": "category"}


@pytest.mark.filterwarnings("ignore::ratiokit.RatioWarning")
def test_common_spellings_stay_apart_also_in_a_few_new_rows(rng):
    genotype = rng.choice(["AA", "Aa", "aa"], 300)
    assert rk.classify({"g": genotype}, genotype == "aa").predict({"g": ["AA", "aa", "AA"]}).tolist() == [0, 1, 0]


@pytest.mark.filterwarnings("ignore::ratiokit.RatioWarning")
def test_but_not_where_the_other_table_or_a_margin_has_only_one(rng):
    source = {"sex": rng.choice(["Male", "male", "Female"], 300)}
    for target in ({"sex": ["Male", "Female"] * 100}, rk.Margins({"sex": {"male": 0.5, "female": 0.5}})):
        weights = rk.importance_weights(source, target).weights
        assert np.ptp(weights[source["sex"] != "Female"]) < 1e-9


def test_the_outcome_in_other_units_is_no_confounder(rng):
    table = study(rng, cause := rng.uniform(-1, 1, 500)).assign(cause=cause)
    found = rk.treatment_effect(table.assign(cents=(100 * table.y).round(), loss=np.exp(-table.y)), "took", "y")
    assert [found.left_out[name] for name in ("cents", "loss")] == ["a copy of the outcome"] * 2
    assert found.estimate == pytest.approx(1, abs=0.15)


def test_row_numbers_of_a_sorted_file_are_left_out(rng):
    y = np.sort(rng.integers(2, size=200))
    with pytest.warns(RatioWarning, match="'row' was left out"):
        assert list(rk.classify({"row": np.arange(1, 201), "x": y + rng.normal(size=200)}, y).columns) == ["x"]


@pytest.mark.parametrize("calibrate", [(), "pay"])
def test_a_few_missing_values_in_the_target_change_little(rng, calibrate):
    source, target = (pd.DataFrame(rng.normal(size=(n, 2)), columns=["age", "pay"]) for n in (1000, 2000))
    source.loc[skips := rng.random(1000) < 0.3, "pay"] = target.loc[:4, "pay"] = np.nan
    found = rk.importance_weights(source, target, calibrate=calibrate)
    assert found.mean(skips).estimate == pytest.approx(skips.mean(), abs=0.02)
    assert found.mean("pay").estimate == pytest.approx(target.pay.mean(), abs=1e-6 if calibrate else 0.01)


def test_a_wild_response_widens_no_interval(rng):
    X = rng.normal(size=(900, 2))
    y, model = X[:, 0] + rng.normal(size=900), LinearRegression().fit(X, X[:, 0])
    y[3] = 9999
    found = rk.prediction_intervals(model, X[:400], y[:400], X[400:])
    assert np.median(found.high - found.low) == pytest.approx(3.3, abs=0.4)


def test_a_wild_age_takes_no_weight_over_and_meets_no_margin(rng):
    source, spoiled = ({"age": rng.normal(42, 12, 500).round(1)} for _ in range(2))
    spoiled["age"][3], margins = 999, rk.Margins({"age": 48})
    assert rk.importance_weights(source, margins).weights_for(spoiled).max() < 10
    with pytest.warns(RatioWarning, match="A wild value, 999"):
        weights = rk.importance_weights(spoiled, margins).weights
    assert np.average(np.delete(spoiled["age"], 3), weights=np.delete(weights, 3)) == pytest.approx(48, abs=0.4)


@pytest.mark.parametrize("share", [0.005, 0.02, 0.06])
def test_a_few_huge_counts_hide_no_ratio(rng, share):
    top, bottom = (
        np.where(rng.random(1500) < share, rng.integers(10**4, 10**7, 1500), rng.poisson(mean, 1500))
        for mean in (4.5, 3)
    )
    at = np.array([1.0, 3, 5])
    found = rk.ULSIF().fit_samples(top, bottom).predict(at[:, None])
    assert found == pytest.approx(poisson.pmf(at, 4.5) / poisson.pmf(at, 3), rel=0.4)
