import numpy as np
import pandas as pd
import pytest

from ratiokit import Sample, explain_change, two_sample_test


def flights(seed, n=1500):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"carrier": rng.choice(["AA", "B6", "DL"], n), "origin": rng.choice(["EWR", "JFK", "LGA"], n)})
    return table.assign(hour=rng.integers(24, size=n), miles=rng.gamma(2, 500, n))


def is_moved(table):
    return (table.carrier.eq("B6") & table.origin.eq("JFK")).to_numpy()


def test_the_remainder_is_traced_to_its_segment():
    before, after = (flights(seed).assign(delay=np.random.default_rng(seed + 9).normal(0, 10, 1500)) for seed in (0, 1))
    found = explain_change(before, after.assign(delay=after.delay + 30 * is_moved(after)), "delay")
    segment = found.segments()[0]
    assert segment.rule == "carrier = B6 and origin = JFK"
    assert segment.interval[0] < 30 < segment.interval[1] < segment.interval[0] + 6
    assert np.array_equal(segment.contains(flights(2)[["origin", "carrier"]]), is_moved(flights(2)))
    assert segment.rule in repr(found)
    assert found.to_dict()["segments"][0]["rule"] == segment.rule


def test_a_segment_that_vanished_has_a_ratio_of_0():
    b = flights(1).query("not (origin == 'LGA' and 8 < hour <= 17)")
    (segment,) = two_sample_test(flights(0), b, n_resamples=39).segments()
    assert (segment.rule, segment.estimate, segment.interval[0]) == ("origin = LGA and 8 < hour ≤ 17", 0, 0)
    assert segment.interval[1] < 0.05


def test_a_ratio_of_shares_has_about_katz_s_interval():
    a, b = ({"kind": np.repeat(["x", "y", "z"], sizes)} for sizes in ([100, 450, 450], [250, 375, 375]))
    (segment,) = two_sample_test(a, b, n_resamples=39).segments()
    assert segment.estimate == pytest.approx(2.5)
    assert segment.interval == pytest.approx(2.5 * np.exp(np.array([-1.96, 1.96]) * (0.009 + 0.003) ** 0.5), rel=0.01)


def test_like_tables_have_none_though_their_clusters_differ():
    def clustered(seed):
        return Sample(flights(seed, 60).loc[np.arange(600) // 10], groups=np.arange(600) // 10 + 100 * seed)

    assert (
        sum(bool(two_sample_test(clustered(k), clustered(k + 1), n_resamples=1).segments()) for k in range(0, 30, 2))
        <= 1
    )


def test_a_segment_names_no_person():
    a, b = (
        flights(seed, 600).assign(buyer=np.where(np.arange(600) < size, "ann@example.org", "guest"))
        for seed, size in ((0, 5), (1, 150))
    )
    found = two_sample_test(a, b, n_resamples=39)
    assert "@" not in str([each.rule for each in found.segments()])
