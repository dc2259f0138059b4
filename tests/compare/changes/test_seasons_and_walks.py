import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from ratiokit import detect_changes
from ratiokit._compare.changes.seasons import without_seasons
from ratiokit._compare.changes.volatility import volatility

ROWS = np.arange(336)
WEEKEND, OFFICE = ROWS % 7 > 4, np.abs(ROWS % 24 - 13) < 5


def significant(series, **options):
    found = detect_changes(series, **options)
    return found.locations[found.pvalues <= 0.05].tolist()


def legend(found):
    return {each.get_text() for each in found.plot(Figure().subplots()).get_legend().get_texts()}


@pytest.mark.parametrize(
    ("season", "periods"),
    [
        (7 * OFFICE, [24]),
        (4 * np.sin(2 * np.pi * ROWS / 83.5), [83.5]),
        (3 * np.sin(2 * np.pi * ROWS / 52.2) - 5 * WEEKEND, [7, 52.2]),
        (0.1 * ROWS - 5 * WEEKEND, [7]),
    ],
    ids=["office hours", "four cycles", "two seasons", "on a trend"],
)
def test_a_step_is_found_under_seasons(rng, season, periods):
    found = detect_changes(season + rng.normal(size=336) + 2 * (ROWS >= 200))
    assert_allclose(found.periods[0], periods, rtol=0.01)
    assert_allclose(found.locations, [200], atol=4)


@pytest.mark.parametrize("season", [1.0 * WEEKEND, np.sin(2 * np.pi * ROWS / 13.7), 1 + 2.0 * OFFICE])
def test_nothing_is_left_of_an_exact_season(season):
    assert np.ptp(without_seasons(season, ROWS, None)[0]) == 0


def test_counts_whose_spread_follows_the_season_do_not_change(rng):
    assert sum(bool(significant(rng.poisson(0.1 + 5 * OFFICE))) for _ in range(5)) <= 1


def test_walks_and_irregular_regimes_have_no_season(rng):
    regimes = np.repeat([0, 3] * 4, [20, 70, 35, 25, 80, 30, 16, 60]) + rng.normal(size=336)
    assert not any(without_seasons(each, ROWS, None)[2] for each in [regimes, *rng.normal(size=(10, 336)).cumsum(1)])


def test_absent_days_and_missing_values_do_not_shift_a_season(rng, shown):
    sales = np.where(rng.random(336) < 0.1, np.nan, rng.normal(size=336) - 6 * WEEKEND)
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=336), "sales": sales, "age": rng.normal(size=336)})
    found = detect_changes(table[rng.random(336) < 0.9])
    assert (found.periods, found.times) == ({"sales": [7], "age": []}, [])
    assert "sales (period 7)" in shown(found)
    assert legend(found) == {"observed", "without seasons"}


def test_given_periods_are_taken_out_and_none_leaves_the_season_in(rng):
    series = 2 * (ROWS % 130 > 60) + rng.normal(size=336)
    found, plain = detect_changes(series, period=[130, 7]), detect_changes(series, period=None)
    assert (found.periods, len(found.locations)) == ({0: [7, 130]}, 0)
    assert plain.periods == {0: []}
    assert len(plain.locations)


@pytest.mark.parametrize("period", [1, 169, "7D", [7, None], True])
def test_an_impossible_period_is_refused(period):
    with pytest.raises(ValueError, match="period must be"):
        detect_changes(np.sin(ROWS), period=period)


@pytest.mark.parametrize("noise", [0, 1])
def test_a_walk_seldom_changes_but_its_jump_is_significant(rng, noise):
    walks = rng.normal(size=(10, 200)).cumsum(axis=1) + noise * rng.normal(size=(10, 200))
    assert sum(bool(significant(walk)) for walk in walks) <= 2
    assert all(90 in significant(walk + 10 * np.diff(walk).std() * (ROWS[:200] >= 90)) for walk in walks[:3])


def test_heavy_tails_and_a_lone_outlier_are_no_jump(rng):
    assert sum(bool(significant(walk)) for walk in rng.standard_t(2.5, (8, 200)).cumsum(axis=1)) <= 1
    assert not significant(rng.normal(size=200).cumsum() + 15 * (ROWS[:200] == 90))


def test_a_tested_change_is_told_from_a_description(rng, shown):
    found = detect_changes(rng.normal(size=336).cumsum() + 12 * (ROWS >= 100))
    assert found.locations[np.isfinite(found.pvalues)].tolist() == [100]
    assert None in found.to_dict()["pvalues"]
    assert f"1 found, and {len(found.locations) - 1} untested break" in shown(found)
    assert legend(found) == {"significant change", "break, not tested"}


def test_clustered_volatility_is_no_change_and_a_step_in_spread_is_no_cluster(rng):
    returns, variance = rng.normal(size=(600, 8)), np.ones(8)
    for row in returns:
        row *= np.sqrt(variance)
        variance = 0.05 + 0.15 * row**2 + 0.8 * variance
    assert sum(bool(significant(each)) for each in returns.T) <= 2
    assert (volatility(rng.normal(size=(336, 3)) * (1 + (ROWS[:, None] >= 150))) == 1).all()
