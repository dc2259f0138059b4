"""Categories of hundreds of levels, each of which carries a little of the bias."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from ratiokit import RatioWarning, divergence, explain_change, importance_weights, treatment_effect, two_sample_test
from ratiokit._shift.bands import banded
from ratiokit._shift.level_counts import Counts
from ratiokit._tables import Encoding, Sample, Table, read_sample

TRAITS = np.random.default_rng(0).normal(size=2000)


def people(n_rows, n_counties, lean, seed):
    """A county's trait is the mean of its `y`, and makes it `exp(lean × trait)` times as common."""
    rng, odds = np.random.default_rng(seed), np.exp(lean * TRAITS[:n_counties])
    at = rng.choice(n_counties, n_rows, p=odds / odds.sum())
    return pd.DataFrame({"county": [f"c{each}" for each in at], "y": TRAITS[at] + rng.normal(size=n_rows) / 2})


def labels(*sides):
    encoding = Encoding.fit(sides, columns="county")
    return [label for _, label in banded(encoding, *sides)[0].labels]


def test_weights_mend_a_bias_that_lies_in_the_rarer_levels():
    source, target = people(3000, 300, 0.5, 1), people(5000, 300, 0, 2)
    found = importance_weights(source, target, exclude="y")
    assert source.y.mean() - target.y.mean() > 0.4
    assert found.mean("y").estimate == pytest.approx(target.y.mean(), abs=0.04)
    assert (found.verdict, found.notes["Bands"][:7]) == ("usable", "county.")

    further = people(4000, 300, 0.5, 3)
    with pytest.warns(RatioWarning, match="differ only in case"):
        weights = found.weights_for(further.assign(county=further.county.str.upper()))
    assert np.average(further.y, weights=weights) == pytest.approx(target.y.mean(), abs=0.08)


def test_a_census_table_s_levels_count_as_its_counts_say():
    cells = pd.DataFrame({"county": [f"c{at}" for at in range(300)], "n": 1000})
    found = importance_weights(people(3000, 300, 0.5, 1), cells, target_count="n")
    assert found.mean("y").estimate == pytest.approx(TRAITS[:300].mean(), abs=0.04)


def test_levels_too_rare_for_a_band_make_the_weights_fragile():
    with pytest.warns(RatioWarning, match=r"fragile.*'county' differs.*too rare to adjust for"):
        importance_weights(people(3000, 1500, 0.5, 1), people(4000, 1500, 0, 2), exclude="y")


def test_the_spread_is_that_of_the_true_log_ratios():
    tables = [Table.read(people(*each), "table") for each in ((20_000, 1000, 0.3, 1), (50_000, 1000, 0, 2))]
    counts = Counts.of(Encoding.fit(tables, columns="county"), *tables)
    assert counts.spread() == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("seed", range(5))
def test_chance_makes_no_bands_though_rows_are_weighted_or_clustered(seed):
    first, second = people(1500, 300, 0, seed), Table.read(people(4000, 300, 0, seed + 10), "second")
    weights = np.random.default_rng(seed).exponential(size=1500)
    households = Table.read(first.loc[first.index.repeat(4)], "first")
    assert "(other, band 1)" not in labels(read_sample(Sample(first, weight=weights), "first"), second)
    assert "(other, band 1)" not in labels(
        read_sample(Sample(households, groups=np.arange(6000) // 4), "first"), second
    )
    assert "(other, band 1)" in labels(households, second)


def test_bands_make_a_table_no_wider():
    tables = [Table.read(people(*each), "table") for each in ((20_000, 300, 0.5, 1), (30_000, 300, 0, 2))]
    assert len(labels(*tables)) == 100


def shops(n_rows, n_shops, lean):
    """The effect is 1, and a shop's trait is a common cause."""
    rng = np.random.default_rng(1)
    at = rng.integers(n_shops, size=n_rows)
    took = rng.random(n_rows) < expit(lean * TRAITS[at])
    return {"shop": [f"s{each}" for each in at], "took": took, "y": took + TRAITS[at] + rng.normal(size=n_rows) / 2}


def test_an_effect_is_adjusted_for_hundreds_of_shops():
    found = treatment_effect(shops(4000, 250, 0.6), "took", "y")
    assert found.difference > 1.45
    assert found.estimate == pytest.approx(1, abs=0.08)


def test_where_shops_are_too_small_for_that_the_effect_within_them_is_given():
    with pytest.warns(RatioWarning, match=r"Within the levels of 'shop'.* is about (0\.9|1\.0)"):
        assert treatment_effect(shops(1500, 500, 0.4), "took", "y").verdict == "fragile"


def test_a_changed_mix_of_many_levels_leaves_no_remainder():
    found = explain_change(people(3000, 300, 0, 1), people(4000, 300, 0.5, 2), "y")
    assert found.change > 0.4
    assert found.remainder == pytest.approx(0, abs=0.05)


def test_codes_that_are_read_as_numbers_are_named():
    source, target = (
        each.assign(county=each.county.str[1:].astype(int))
        for each in (people(2000, 60, 0.5, 1), people(3000, 60, 0, 2))
    )
    with pytest.warns(RatioWarning, match="'county' differ value by value.*--categories county"):
        importance_weights(source, target, exclude="y")
    table = shops(3000, 60, 0.8)
    with pytest.warns(RatioWarning, match="'shop' differ value by value"):
        treatment_effect(table | {"shop": [int(each[1:]) for each in table["shop"]]}, "took", "y")


def test_a_count_whose_mean_and_zeros_have_moved_is_not_taken_for_codes():
    rng = np.random.default_rng(0)
    source, target = (
        rng.poisson(mean, (3000, 1)) * (rng.random((3000, 1)) > zeros) for mean, zeros in ((12, 0.1), (13, 0.3))
    )
    assert importance_weights(source, target).verdict == "usable"


def test_a_change_among_the_pooled_levels_alone_is_a_difference():
    def sales(n_rows, first_rare, seed):
        rng = np.random.default_rng(seed)
        rare = first_rare + rng.integers(500, size=n_rows)
        return {
            "item": [f"i{each}" for each in np.where(rng.random(n_rows) < 0.7, rng.integers(100, size=n_rows), rare)]
        }

    old, same, new = sales(4000, 100, 0), sales(3000, 100, 1), sales(3000, 600, 2)
    assert two_sample_test(old, same, n_resamples=99).pvalue > 0.05
    assert two_sample_test(old, new, n_resamples=99).pvalue == 0.01
    # Three tenths of each lie apart, so the truth is 0.15, and a range may mix them.
    assert 0.07 < divergence(old, new, mixing=0.5).estimate < 0.18
