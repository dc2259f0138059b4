"""Ordinary batches pass, broken ones fail, and each problem is put in words."""

import json
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import norm

from ratiokit import Monitor, RatioWarning
from ratiokit._monitor import batches


@pytest.fixture(scope="module")
def reference(shop):
    return shop(range(60))


@pytest.fixture(scope="module")
def monitor(reference):
    return Monitor(reference, groups="day")


@pytest.fixture(scope="module")
def batch(shop, monitor):
    rows = shop([70], seed=1).drop(columns="day")
    assert monitor.check(rows).passed
    return rows


def every(cells, step, value=None):
    return cells.mask(np.arange(len(cells)) % step == 0, value)


def test_each_kind_of_column_is_recognised(monitor):
    others = {"time": "date", "order_id": "counter", "token": "label", "member": "flag", "region": "category"}
    numbers = dict.fromkeys(["heat", "weight", "price", "balance", "items"], "number")
    assert monitor._overview.columns == others | numbers | {"review": "text"}


def test_ordinary_days_pass_although_they_differ(shop, monitor):
    checks = [monitor.check(rows) for _, rows in shop(range(60, 100), seed=2).groupby("day")]
    assert not any(each.broken for each in checks)
    assert sum(not each.passed for each in checks) <= 6
    assert all(each.passed == (each.pvalue > 0.05) == (max(each.distances.values()) <= 1) for each in checks)


@pytest.mark.parametrize(("is_grouped", "size"), [(True, 30), (False, 12), (False, 1000)])
def test_about_alpha_of_ordinary_batches_fail(is_grouped, size, monkeypatch):
    def rows(n):
        return np.c_[rng.lognormal(is_grouped * rng.normal(), 1, n), rng.poisson(0.5, n)]

    monkeypatch.setattr(batches, "_KEPT_BATCHES", 19)  # the rate holds for any number, and few are quick
    rng, failed, groups = np.random.default_rng(0), [], np.arange(570) // 30 if is_grouped else None
    for _ in range(20):
        with warnings.catch_warnings(action="ignore", category=RatioWarning):
            monitor = Monitor(np.vstack([rows(30) for _ in range(19)]), groups=groups, alpha=0.2)
        failed += [not monitor.check(rows(size)).passed for _ in range(4)]
    assert 0.05 < np.mean(failed) < 0.35  # three standard errors, with the references' own


MOVING = {
    "late seconds": lambda day, rng: (1.7e9 + 86_400 * (day + 1 - rng.exponential(0.5, 50))).round(),
    "dates as digits": lambda day, rng: recent(day, rng).strftime("%Y%m%d").astype(int),
    "dates as text": lambda day, rng: recent(day, rng).strftime("%d/%m/%Y"),
    "week": lambda day, rng: f"W{day // 4}",
    "month": lambda day, rng: day // 15,
    "customer_id": lambda day, rng: rng.integers(2000 + 100 * day, size=50),
}


def recent(day, rng):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(day - rng.integers(3, size=50), "D")


@pytest.mark.parametrize("name", MOVING)
def test_a_column_that_moves_on_fails_no_later_day(name):
    rng = np.random.default_rng(0)
    days = [pd.DataFrame({"day": [day] * 50, name: MOVING[name](day, rng)}) for day in (*range(30), 40, 400)]
    monitor = Monitor(pd.concat(days[:30]), groups="day")
    assert [monitor.check(each).problems for each in days[30:]] == [{}, {}]
    assert monitor.check(days[30].assign(**{name: None})).broken == [name]


def test_a_measurement_that_trends_is_still_watched():
    rng, day = np.random.default_rng(0), np.arange(6000) // 200
    monitor = Monitor({"price": rng.normal(50 + day / 2, 5)}, groups=day)
    assert "other units" in monitor.check({"price": rng.normal(650, 50, 200)}).problems["price"]


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_a_clock_in_other_units_fails(factor):
    seconds = 1.7e9 + 4000 * np.arange(620)
    monitor = Monitor({"seen": seconds[:600]}, groups=np.arange(600) // 20)
    assert monitor.check({"seen": seconds[600:]}).passed
    assert "other units" in monitor.check({"seen": seconds[600:] * factor}).problems["seen"]


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("weight", lambda x: x * 1000, "times their usual size: are they in other units?"),
        ("price", lambda x: x / 100, "has values about 1/"),
        ("price", lambda x: x.map("{} EUR".format), "held numbers, and now holds text, such as"),
        ("price", lambda x: x > 10, "held numbers, and now holds booleans"),
        ("region", lambda x: x.factorize()[0], "held text, and now holds numbers"),
        ("time", lambda x: x.astype("int64"), "held dates, and now holds numbers"),
        ("member", lambda x: x + 1, "held booleans, and now holds numbers"),
        ("heat", lambda x: every(x, 200, -999), "is -999 in 0.9"),
        ("balance", lambda x: every(x, 20, -999), "is -999 in 5."),  # within the column's range
        ("weight", lambda x: every(x, 10, 0), "is 0 in 1"),
        ("time", lambda x: every(x, 50, pd.Timestamp(0)), "is 1970-01-01 in"),
        ("heat", lambda x: every(x, 200, 4321), "far outside the usual range"),
        ("heat", lambda x: every(x, 200, np.inf), "is inf in"),
        ("heat", lambda x: every(x, 5), "of rows, against 0% in the reference"),
        ("balance", lambda x: every(x, 2), "is missing in 5"),
        ("region", lambda x: None, "is empty"),
        ("heat", lambda x: 15.5, "is stuck at 15.5"),
        ("region", lambda x: "north", "is stuck at 'north'"),
        ("member", lambda x: False, "is stuck at False"),
        ("order_id", lambda x: 7, "is stuck at 7"),
        ("price", lambda x: every(x, 3, 10.5), "is 10.5 in 3"),
        ("region", lambda x: x.replace("west", "W"), "and 'west' is gone: was it renamed?"),
        ("region", lambda x: x.replace("west", "West"), "has the new category 'West'"),
        ("time", lambda x: pd.to_datetime(x.astype("int64") // 10**6), "is it in other units?"),
        ("review", lambda x: every(x, 4, "Error 500"), "is one value in 2"),
        ("review", lambda x: x.str.len(), "held text, and now holds numbers"),
    ],
)
def test_a_broken_column_is_named(monitor, batch, name, spoil, words):
    found = monitor.check(batch.assign(**{name: spoil(batch[name])}))
    assert (found.passed, found.broken) == (False, [name])
    assert words in found.problems[name]


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("weight", lambda x: x * 1.5, "is higher than usual"),
        ("heat", lambda x: x.mean() + 4 * (x - x.mean()), "varies more than usual"),
        ("member", lambda x: ~x, "of rows, against"),
        ("price", lambda x: x.to_numpy()[::-1], "has a correlation of"),
        ("review", lambda x: x.str[:25], "usual"),
        ("review", lambda x: x.str.replace("a", "4"), "is worded unlike the reference"),
    ],
)
def test_an_unusual_column_is_named(monitor, batch, name, spoil, words):
    found = monitor.check(batch.assign(**{name: spoil(batch[name])}))
    assert (found.broken, found.pvalue) == ([], 1 / 61)
    assert any(words in text and name in f"{column} {text}" for column, text in found.problems.items())


def test_a_batch_in_the_tail_is_said_to_have_moved():
    rng, day = np.random.default_rng(0), np.arange(18_000) // 300
    weather = norm.ppf((rng.permutation(60) + 0.5) / 60)
    monitor = Monitor({"heat": 100 + 5 * weather[day] + rng.normal(0, 2, len(day))}, groups=day)
    assert "is lower than usual" in monitor.check({"heat": rng.normal(86, 2, 300)}).problems["heat"]


def test_problems_come_worst_first(monitor, batch):
    spoiled = batch.assign(heat=every(batch.heat, 50, -999), weight=batch.weight * 1.5, price=every(batch.price, 2))
    found = monitor.check(spoiled.drop(columns="region"))
    assert list(found.problems) == ["region", "price", "heat", "weight"]
    assert found.problems["region"] == "is gone"
    assert "failed, with 3 broken columns and 1 unusual column" in repr(found)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["broken"] == ["region", "price", "heat"]
    assert len(found.plot().patches) == 11
    plt.close("all")


def test_a_broken_column_does_not_spoil_the_others(monitor, batch):
    found = monitor.check(batch.drop(columns="heat"))
    assert list(found.problems) == ["heat"]
    assert found.pvalue >= monitor.check(batch).pvalue
    assert all(0 <= each <= 1 for each in found.distances.values())


def test_a_batch_of_other_columns_fails(monitor):
    assert set(monitor.check({"other": range(100)}).problems.values()) == {"is gone"}


def test_order_library_and_precision_do_not_matter(monitor, batch):
    expected = monitor.check(batch).distances
    single = batch.astype({"heat": "float32", "price": "float32"})
    for other in (batch.iloc[::-1, ::-1], pl.from_pandas(batch), single):
        assert monitor.check(other).distances == pytest.approx(expected, rel=1e-4)


def test_units_and_threads_do_not_matter(reference, monitor, batch):
    other = Monitor(reference.assign(weight=reference.weight / 1024), groups=reference.day, exclude="day", n_jobs=2)
    assert other.check(batch.assign(weight=batch.weight / 1024)).distances == pytest.approx(
        monitor.check(batch).distances, rel=0.01
    )


def test_codes_match_although_a_batch_s_are_all_digits():
    codes = np.tile(["007", "012", "A1", "007"], 50)
    found = Monitor({"code": np.random.default_rng(0).permutation(codes)}).check({"code": [7, 12] * 5})
    assert found.broken == []


def test_a_batch_of_an_unlike_size_is_doubted_and_one_far_off_fails(shop, monitor, batch):
    with pytest.warns(RatioWarning, match="under 10 rows"):
        assert monitor.check(batch[:3].assign(heat=-999.0)).broken == ["heat", "(rows)"]
    with pytest.warns(RatioWarning, match="far smaller"):
        assert monitor.check(batch[:50]).passed
    with pytest.warns(RatioWarning, match="far larger"):
        assert monitor.check(shop(range(70, 72), seed=3)).passed
    assert monitor.check(batch[:20]).problems == {"(rows)": "come to 20, against 100 to 123 in an ordinary batch"}


def test_a_further_column_is_noted(monitor, batch):
    found = monitor.check(batch.assign(extra=1))
    assert (found.passed, found.notes) == (True, ["Columns that the reference lacks are not checked: extra."])


def test_without_groups_rows_are_independent_and_it_says_if_they_are_not(reference, batch):
    monitor = Monitor(reference, columns=["weight", "region"])
    assert all("taken as independent" in repr(each) for each in (monitor, monitor.check(batch)))
    with pytest.warns(RatioWarning, match="too alike to be independent"):
        Monitor(reference, columns="heat")


def test_a_reference_with_a_sentinel_or_tiny_groups_is_doubted(reference):
    with pytest.warns(RatioWarning, match="'heat' of the reference has -999"):
        Monitor(reference.assign(heat=every(reference.heat, 500, -999)), groups="day", columns="heat")
    with pytest.warns(RatioWarning, match="1 group of under 10 rows"):
        Monitor(reference.assign(day=every(reference.day, 5000, -1)), groups="day", columns="heat")


def test_times_make_a_batch_of_each_day(reference):
    assert Monitor(reference, groups="time", columns="heat")._overview.n_batches == 60


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0.01}, "needs 99 batches of at least 10 rows, and groups= makes 60.* alpha=0.017"),
        ({"alpha": 1}, "alpha must be a number"),
        ({"groups": "dya"}, "Did you mean 'day'"),
        ({"groups": "balance"}, "groups is missing in"),
        ({"columns": "day"}, "cannot be watched too"),
        ({"response": "price"}, "needs both response= and prediction="),
        ({"scoring": "r2"}, "scoring= is for a model's score"),
        ({"method": "ulsif"}, "fits no ratio"),
        ({"max_score_drop": 0.1}, "max_score_drop= is for a model's score"),
        ({"period": "1h"}, "needs a column of times"),
        ({"period": "month"}, "a fixed length of time"),
        ({"tolerance": {"prize": 0.1}}, "Did you mean 'price'"),
        ({"tolerance": -1}, "tolerance must be"),
        ({"response": "price", "prediction": "weight", "exclude": "weight"}, "always watched"),
    ],
)
def test_bad_options_are_refused(reference, options, message):
    with pytest.raises(ValueError, match=message):
        Monitor(reference[["day", "balance", "price", "weight"]], **{"groups": "day"} | options)


def test_bad_tables_are_refused(monitor, batch):
    with pytest.raises(ValueError, match="the batch has 0 row"):
        monitor.check(batch[:0])
    with pytest.raises(ValueError, match="at least 100"):
        Monitor(np.ones(99))
    with pytest.raises(ValueError, match="infinite in row 100"):
        Monitor([*range(99), np.inf])
    with pytest.raises(TypeError, match=r"sparse matrix.*TableEncoder"):
        Monitor(sparse.eye_array(300))
