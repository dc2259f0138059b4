"""Batches in time: how they are cut, what a bad delivery looks like, and the least change that counts."""

import numpy as np
import pandas as pd
import pytest

from ratiokit import Monitor
from ratiokit._monitor.wording import percent, told_apart


def day(number, size=120):
    rng = np.random.default_rng(number)
    when = pd.Timestamp("2024-03-01") + pd.to_timedelta(86_400 * number + np.sort(rng.integers(86_400, size=size)), "s")
    columns = {"when": when.tz_localize("Asia/Tokyo"), "order_id": 1000 * number + np.arange(size)}
    columns |= {"heat": rng.normal(20, 2, size), "kind": rng.choice(list("abc"), size)}
    return pd.DataFrame(columns | {"price": 100 + number / 2 + rng.normal(size=size) / 2})


PAST, TODAY = pd.concat(map(day, range(30))), day(30)


@pytest.fixture(scope="module")
def monitor():
    return Monitor(PAST)


def test_rows_that_follow_their_dates_are_cut_into_days_of_their_own_zone(monitor):
    assert "30, of 120 rows" in repr(monitor)
    for stamps in (PAST.when.dt.floor("h"), PAST.when.map(pd.Timestamp.isoformat)):
        assert "30, of 120 rows" in repr(Monitor(PAST.assign(when=stamps), groups="when"))
    assert "Batches          60, " in repr(Monitor(PAST, groups="when", period="12h"))
    assert monitor.check(TODAY).passed
    assert monitor.check(TODAY.drop(columns="when")).passed


@pytest.mark.parametrize(
    ("batch", "name", "words"),
    [
        (pd.concat([TODAY, TODAY[:30]]), "order_id", "were rows loaded twice?"),
        (day(12), "when", "is stale"),
        (day(30).assign(when=TODAY.when - pd.Timedelta(days=365)), "when", "is stale"),
        (TODAY.assign(price=TODAY.price * 10), "price", "other units"),
    ],
)
def test_a_bad_delivery_is_broken(monitor, batch, name, words):
    found = monitor.check(batch)
    assert name in found.broken
    assert words in found.problems[name]


def test_a_probability_whose_mean_has_moved_is_unusual_and_not_in_other_units():
    rng = np.random.default_rng(0)
    found = Monitor({"p": rng.beta(0.5, 1, 3000)}).check({"p": rng.beta(0.25, 1, 300)})
    assert (list(found.problems), found.broken) == (["p"], [])


def test_a_change_counts_only_past_its_tolerance_and_a_handful_of_new_values_never():
    rows = day(0, 9000)[["heat", "kind"]]
    reference, batch = rows[:6000], rows[6000:]
    warmer, plain = batch.assign(heat=batch.heat + 0.4), Monitor(reference)
    assert list(plain.check(warmer).problems) == ["heat"]
    assert Monitor(reference, tolerance={"heat": 0.3}).check(warmer).passed
    assert not Monitor(reference, tolerance={"heat": 0.1, "kind": 0.3}).check(warmer).passed
    assert plain.check(batch.assign(kind=batch.kind.mask(batch.index < 6020, "z"))).passed


def test_rare_booleans_fail_about_alpha_of_batches():
    rng = np.random.default_rng(0)
    monitors = [Monitor(pd.DataFrame(rng.random((2000, 12)) < 0.01)) for _ in range(8)]
    failed = [not each.check(pd.DataFrame(rng.random((500, 12)) < 0.01)).passed for each in monitors for _ in range(15)]
    assert np.mean(failed) <= 0.1


def test_one_very_large_batch_of_the_reference_costs_no_power():
    large = day(30, 20_000).assign(heat=lambda rows: rows.heat + 0.6)
    monitor = Monitor(pd.concat([PAST, large]), groups="when", columns=["heat", "kind"])
    assert "heat" in monitor.check(day(31).assign(heat=lambda rows: rows.heat + 1.4)).problems


def test_two_figures_in_a_message_differ():
    assert told_apart(0.9991, 0.9942, percent, 100, "%") == ("99.9%", "99.4%")
