import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from ratiokit import RatioWarning, detect_changes
from ratiokit._compare.changes.scan import Change, _distinct

DAYS = pd.date_range("2024-01-01", periods=120)


@pytest.fixture
def stepped(rng):
    """A series that changes at row 70, beyond doubt as to the row."""
    return rng.uniform(size=120) + 5.0 * (np.arange(120) >= 70)


@pytest.mark.parametrize("memory", [0, 0.7])
def test_a_steady_series_seldom_raises_an_alarm(rng, memory):
    draws = lfilter([1], [1, -memory], rng.normal(size=(30, 250)))[:, 50:]
    assert sum(len(detect_changes(series).locations) > 0 for series in draws) <= 5


@pytest.mark.parametrize("at", [20, 28, 50, 75])
def test_a_step_is_not_taken_for_autocorrelation_wherever_it_falls(rng, at):
    for series in rng.normal(size=(3, 100)) + 1.8 * (np.arange(100) >= at):
        assert_allclose(detect_changes(series).locations, [at], atol=5)


def test_changes_of_spread_and_correlation_are_found(rng, shown):
    series = rng.normal(size=(600, 2))
    series[200:, 0] *= 3
    series[400:, 1] = 0.3 * series[400:, 0] + 0.44 * series[400:, 1]
    found = detect_changes(series)
    assert_allclose(found.locations, [200, 400], atol=12)
    assert (found.pvalues <= 0.05).all()
    assert 0 <= found.scores.min() < found.scores.max() <= 0.5
    assert "2 found" in shown(found)


@pytest.mark.parametrize("change", [{"gaps": 0.6}, {"kinds": "abczzz"}])
def test_more_gaps_and_new_categories_are_changes(table, change):
    found = detect_changes(pd.concat([table(120), table(80, **change)]))
    assert abs(found.locations[found.pvalues.argmin()] - 120) <= 6
    assert found.times == found.locations.tolist()  # the repeated index of a concatenation labels nothing


def test_a_bend_in_a_trend_is_a_change_of_drift(rng):
    found = detect_changes(np.abs(np.arange(200) - 120) + rng.normal(size=200))
    assert_allclose(found.locations, [120], atol=5)
    assert found.pvalues[0] <= 0.05


@pytest.mark.parametrize("series", [np.ones(50), ["on"] * 50, np.full(50, np.nan), np.arange(50)])
def test_constants_and_straight_lines_do_not_change(shown, series):
    assert "none found" in shown(detect_changes(series))


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (lambda rows: rows.assign(day=DAYS), "2024-03-11"),
        (lambda rows: rows.assign(step=np.arange(0, 240, 2)), 140),
        (lambda rows: rows.assign(Year=np.r_[1800:1850, 1860:1930]), 1880),
        (lambda rows: rows.set_axis(DAYS), "2024-03-11"),
        (lambda rows: rows.set_axis(DAYS.to_period()), "2024-03-11"),
        (lambda rows: rows.set_axis(DAYS.tz_localize("Asia/Tokyo")), "2024-03-11"),
        (lambda rows: rows.assign(day=DAYS.tz_localize("Asia/Tokyo")), "2024-03-11"),
        (lambda rows: rows.set_axis(pd.MultiIndex.from_product([range(2000, 2030), list("abcd")])), "2017, c"),
    ],
)
def test_a_time_column_or_index_labels_the_result(stepped, shown, label, expected):
    found = detect_changes(label(pd.DataFrame({"level": stepped})))
    assert (found.times, found.columns) == ([expected], {"level": "number"})
    assert str(expected) in shown(found)


def test_units_do_not_matter_and_tiny_ones_are_no_clock(rng):
    series = np.c_[rng.normal(size=150), rng.normal(size=150) + 1.5 * (np.arange(150) >= 90)]
    found, other = detect_changes(series), detect_changes(series * [1e9, 1e-12])
    assert len(found.locations) == 1
    assert_array_equal(other.locations, found.locations)
    assert_allclose(other.scores, found.scores)


def test_a_fixed_window_is_used(rng):
    found = detect_changes(rng.normal(size=200) + 1.8 * (np.arange(200) >= 100), window=30)
    assert found.window == 30
    assert_allclose([*found.locations, found.scores.argmax()], [100, 100], atol=5)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (lambda rows: rows.assign(day=DAYS), "2024-03-11"),
        (lambda rows: rows.assign(year=np.arange(1900, 2020)), 1970),
        (lambda rows: rows.set_axis(pd.period_range("2000-01", periods=120, freq="M")), "2005-11"),
    ],
)
def test_dated_rows_are_put_in_order_and_positions_refer_to_the_rows_as_given(rng, stepped, label, expected):
    table, order = label(pd.DataFrame({"level": stepped})), rng.permutation(120)
    with pytest.warns(RatioWarning, match="not in order of time"):
        found = detect_changes(table.iloc[order])
    assert (found.times, order[found.locations].tolist()) == ([expected], [70])
    assert_array_equal(found.segment, order >= 70)
    assert_allclose(found.scores, detect_changes(table).scores[order])


def test_the_date_that_the_rows_follow_is_the_clock(rng, stepped):
    assert detect_changes({"born": rng.permutation(DAYS), "day": DAYS, "level": stepped}).times == ["2024-03-11"]


def test_a_short_series_says_so(rng):
    with pytest.warns(RatioWarning, match="too short"):
        assert "too short" in repr(detect_changes(rng.normal(size=10)))
    with pytest.raises(ValueError, match="at least 10"):
        detect_changes(rng.normal(size=9))


def test_an_echo_of_a_change_is_dropped_but_a_short_burst_keeps_both_ends():
    burst = [Change(100, 0.005, 6), Change(108, 0.01, 12)]
    change, echo = Change(7000, 0.005, 1500), Change(6999, 0.04, 700)
    assert _distinct([*burst, echo, change]) == [*burst, change]


def test_a_trend_is_cut_at_each_of_its_bends_and_nowhere_else(rng):
    series = np.cumsum(np.repeat([1.0, -0.2, 1.2], 100)) + rng.normal(size=300)
    assert_allclose(detect_changes(series).locations, [100, 200], atol=12)


def test_even_stairs_are_no_straight_line(rng):
    assert detect_changes(np.arange(200) // 40 * 10 + rng.normal(size=200)).locations.tolist() == [40, 80, 120, 160]


def test_noise_about_a_straight_trend_is_no_bend(rng):
    assert not sum(len(detect_changes(np.arange(100) + 18 * rng.normal(size=100)).locations) for _ in range(5))


@pytest.mark.parametrize("count", [2, 3])
def test_a_rare_category_raises_no_false_alarm(rng, count):
    shuffled = (rng.permutation(np.where(np.arange(200) < count, "rare", "usual")) for _ in range(30))
    assert sum(len(detect_changes(each).locations) > 0 for each in shuffled) <= 4


@pytest.mark.parametrize("levels", [[0, 8, 9.2], [1.2, 0, 1000], [0, 50, 51.2]])
def test_a_large_step_has_a_p_value_and_hides_no_smaller_one(rng, levels):
    found = detect_changes(rng.normal(size=600) + np.repeat(levels, 200))
    assert_allclose(found.locations, [200, 400], atol=10)
    assert (found.pvalues < 0.05).all()
    assert not found.trending


@pytest.mark.parametrize("pair", [(0, 1), (7, 22), (28, 29)])
def test_a_change_of_correlation_is_found_in_any_pair_of_a_wide_table(rng, pair):
    rows = rng.normal(size=(800, 30))
    rows[400:, pair[1]] = rows[400:, pair] @ [0.9, 0.436]
    assert_allclose(detect_changes(rows).locations, [400], atol=30)


def test_scattered_gaps_are_no_change_and_hide_none():
    def series(seed):
        rng = np.random.default_rng(seed)
        return np.where(rng.random((300, 3)) < 0.4, np.nan, rng.normal(size=(300, 3)))

    assert sum(len(detect_changes(series(seed)).locations) > 0 for seed in range(15)) <= 2
    stepped = series(0) + np.outer(np.arange(300) >= 180, [1.5, 0, 0])
    found = detect_changes(stepped)
    assert abs(found.locations[found.pvalues.argmin()] - 180) <= 10
