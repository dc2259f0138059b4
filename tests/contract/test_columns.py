"""What a column is, which every task must read alike."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ratiokit as rk


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_point_mass_is_not_moved_onto_a_near_neighbour_in_one_table_alone(rng):
    prices = [np.minimum(rng.lognormal(12.5, 0.6, 1500).round(-4), 490_000) for _ in "ab"]
    for table, near in zip(prices, ([500_000], [500_000, 499_900]), strict=True):
        table[table == 490_000] = 500_001
        table[: len(near)] = near
    assert rk.divergence(*({"price": np.log(table)} for table in prices), kind="kl").estimate < 0.01


@pytest.mark.parametrize(
    "rounded", [lambda rate: rate.astype("float32"), lambda rate: rate + 0.7 - 0.7], ids=["single", "sums"]
)
def test_rounding_is_no_difference(rng, rounded):
    rates = rng.choice([0, 0.1, 0.2, 0.3], 600)
    a, b = (pd.DataFrame({"rate": each}) for each in (rates, rounded(rates)))
    assert rk.two_sample_test(a, b).pvalue > 0.9
    assert_allclose(rk.importance_weights(a, b).weights, 1, atol=0.01)
    assert not rk.detect_outliers(a, b).flags.any()
    assert not len(rk.detect_changes(pd.concat([a, b])).locations)


def test_a_small_real_difference_beside_a_large_offset_stays(rng):
    a, b = (1e9 + rng.integers(0, 4, size) + shift for size, shift in ((300, 0.0), (200, 1.0)))
    assert rk.two_sample_test(a, b).pvalue < 0.01


@pytest.mark.parametrize("names", [[2021, 2022], [0, 1], [1, 2]])
def test_whole_numbers_are_names(rng, names):
    a = pd.DataFrame(rng.normal([0, 5], size=(200, 2)), columns=names)
    assert rk.two_sample_test(a, a[names[::-1]]).pvalue > 0.9


@pytest.mark.parametrize(
    "codes",
    [
        2**60 + np.arange(150) % 3,
        pd.array([None, *(2**60 + np.arange(149) % 3)], "Int64"),
        pl.Series([2**100 + k % 3 for k in range(150)], dtype=pl.Int128),
    ],
    ids=["NumPy", "nullable", "128 bits"],
)
def test_long_whole_numbers_stay_distinct(codes):
    table = (pl if isinstance(codes, pl.Series) else pd).DataFrame({"shop": codes})
    assert len(np.unique(rk.TableEncoder().fit_transform(table)[1:], axis=0)) == 3


@pytest.mark.parametrize("form", ["{:.2f}".format, lambda value: Decimal(f"{value:.2f}")], ids=["text", "decimal"])
def test_numbers_in_other_types_are_numbers(rng, form):
    prices = rng.normal(50, 9, 100).round(2)
    assert_array_equal(rk.TableEncoder().fit_transform({"price": list(map(form, prices))})[:, 0], prices)


@pytest.mark.parametrize(
    "codes", [["1", "2", "3"], ["1.0", "2.0"], ["007", "012", "3.5"], [str(10_000 + k) for k in range(30)]]
)
def test_text_that_marks_codes_stays_a_category(codes):
    assert rk.TableEncoder().fit({"code": codes * 10}).columns_ == {"code": "category"}


def test_a_sorted_measurement_and_a_ladder_of_doses_are_no_identifiers(rng):
    incomes = np.sort(rng.choice(70_000, 200, replace=False))
    table = pd.DataFrame({"income": incomes, "dose": 5 * np.arange(1, 201)})
    assert rk.TableEncoder().fit(table).left_out_ == {}
    assert min(rk.rank_features(table, incomes / 1e4 + rng.normal(size=200)).scores) > 0.2


@pytest.mark.parametrize("call", [rk.rank_features, rk.conditional_density, rk.reduce_dimension])
@pytest.mark.parametrize(("name", "said"), [("dose", "so it is used"), ("id", "though it predicts the response")])
def test_a_count_that_predicts_the_response_is_never_dropped_silently(rng, call, name, said):
    table = pd.DataFrame({name: np.r_[1:51, 60:110], "a": rng.normal(size=100), "b": rng.normal(size=100)})
    with pytest.warns(rk.RatioWarning, match=said):
        call(table, np.arange(100) / 20 + 2 * table.a + rng.normal(size=100))


def test_spellings_of_names_and_categories_are_matched(rng):
    a = pd.DataFrame({"city": rng.choice(["Oslo", "Bergen"], 200), "x": rng.normal(size=200)})
    b = pd.DataFrame({"City ": a.city.str.upper() + " ", "x": a.x})
    with pytest.warns(rk.RatioWarning, match="count as one"):
        found = rk.two_sample_test(a, b)
    assert found.pvalue > 0.9
    assert list(found.columns) == ["city", "x"]


def test_spellings_within_a_column_are_one_unless_it_is_categorical():
    cities = pd.DataFrame({"city": ["Oslo", "Oslo", "OSLO ", "Bergen"] * 5})
    with pytest.warns(rk.RatioWarning, match="'Oslo' and 'OSLO"):
        assert len(rk.TableEncoder().fit(cities).get_feature_names_out()) == 2
    assert len(rk.TableEncoder().fit(cities.astype("category")).get_feature_names_out()) == 3


def test_the_year_9999_is_a_date():
    days = rk.TableEncoder().fit_transform({"until": ["1970-01-02", "9999-12-31"]})
    assert days[:, 0].tolist() == [1, 2_932_896]
