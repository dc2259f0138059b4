"""Categories of hundreds of levels, each of which carries a little of the bias."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import entr, expit, softmax
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

import ratiokit as rk
from ratiokit import RatioWarning, divergence, explain_change, importance_weights, treatment_effect, two_sample_test
from ratiokit._tables import Encoding, Sample, Table, read_sample
from ratiokit._tables.features import PROPENSITY
from ratiokit._tables.levels import fitted_between

TRAITS = np.random.default_rng(0).normal(size=2000)


def people(n_rows, n_counties, lean, seed):
    """A county's trait is the mean of its `y`, and makes it `exp(lean × trait)` times as common."""
    rng, odds = np.random.default_rng(seed), np.exp(lean * TRAITS[:n_counties])
    at = rng.choice(n_counties, n_rows, p=odds / odds.sum())
    return pd.DataFrame({"county": [f"c{each}" for each in at], "y": TRAITS[at] + rng.normal(size=n_rows) / 2})


def labels(*sides):
    return [
        label for _, label in fitted_between(Encoding.fit(sides, columns=list(sides[0].columns)[:1]), sides)[0].labels
    ]


def test_weights_mend_a_bias_that_lies_in_the_rarer_levels():
    source, target = people(3000, 300, 0.5, 1), people(5000, 300, 0, 2)
    found = importance_weights(source, target, exclude="y")
    assert source.y.mean() - target.y.mean() > 0.4
    assert found.mean("y").estimate == pytest.approx(target.y.mean(), abs=0.04)
    assert found.verdict == "usable"
    assert pd.Series(found.weights).groupby(source.county).std().max() < 1e-9

    further = people(4000, 300, 0.5, 3)
    with pytest.warns(RatioWarning, match="differ only in case"):
        weights = found.weights_for(further.assign(county=further.county.str.upper()))
    assert np.average(further.y, weights=weights) == pytest.approx(target.y.mean(), abs=0.08)


def test_a_census_table_s_levels_count_as_its_counts_say():
    cells = pd.DataFrame({"county": [f"c{at}" for at in range(300)], "n": 1000})
    found = importance_weights(people(3000, 300, 0.5, 1), cells, target_count="n")
    assert found.mean("y").estimate == pytest.approx(TRAITS[:300].mean(), abs=0.04)


def test_levels_too_rare_to_balance_make_the_weights_fragile():
    with pytest.warns(RatioWarning, match=r"fragile.*'county' differ,.*too rare to balance"):
        importance_weights(people(3000, 1500, 0.5, 1), people(4000, 1500, 0, 2), exclude="y")


def test_the_effects_are_the_true_log_ratios_shrunk():
    tables = [Table.read(people(*each), "table") for each in ((20_000, 1000, 0.3, 1), (50_000, 1000, 0, 2))]
    (effects,) = fitted_between(Encoding.fit(tables, columns="county"), tables)[0].features[0].effects
    truth = -0.3 * TRAITS[[int(each[1:]) for each in effects.keys]]
    assert np.polyfit(effects.values[0, -1], truth, 1)[0] == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("seed", range(5))
def test_chance_makes_no_effects_though_rows_are_weighted_or_clustered(seed):
    first, second = people(1500, 300, 0, seed), Table.read(people(4000, 300, 0, seed + 10), "second")
    weights = np.random.default_rng(seed).exponential(size=1500)
    households = Table.read(first.loc[first.index.repeat(4)], "first")
    assert PROPENSITY not in labels(read_sample(Sample(first, weight=weights), "first"), second)
    assert PROPENSITY not in labels(read_sample(Sample(households, groups=np.arange(6000) // 4), "first"), second)
    assert PROPENSITY in labels(households, second)


def test_a_hundred_thousand_levels_make_one_feature():
    rng = np.random.default_rng(0)
    odds = softmax(rng.normal(size=100_000))
    tables = [Table.read({"item": pd.Categorical(rng.choice(100_000, 200_000, p=p))}, "table") for p in (None, odds)]
    assert labels(*tables) == [PROPENSITY]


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


def test_shops_of_three_rows_are_adjusted_for_too():
    low, high = treatment_effect(shops(1500, 500, 0.4), "took", "y").interval
    assert 0.85 < low < 1 < high < 1.15


def test_groups_that_hold_both_arms_are_adjusted_for_and_the_interval_covers():
    def covers(seed):
        rng = np.random.default_rng(seed)
        site, trait = np.arange(240) // 12, rng.normal(size=20)
        took, x = rng.random(240) < expit(trait[site]), rng.normal(size=240)
        table = {"x": x, "site": site, "took": took, "y": took + 2 * trait[site] + x + rng.normal(size=240) / 2}
        found = treatment_effect(table, "took", "y", groups="site", method="ulsif")
        return abs(found.estimate - 1) < found.interval[1] - found.estimate < 0.4

    with warnings.catch_warnings(action="ignore", category=RatioWarning):
        assert sum(map(covers, range(12))) >= 10


def test_a_changed_mix_of_many_levels_leaves_no_remainder():
    found = explain_change(people(3000, 300, 0, 1), people(4000, 300, 0.5, 2), "y")
    assert found.change > 0.4
    assert found.remainder == pytest.approx(0, abs=0.05)


def test_whole_numbers_that_are_codes_count_by_their_values():
    source, target = (
        each.assign(county=each.county.str[1:].astype(int))
        for each in (people(2000, 60, 0.5, 1), people(3000, 60, 0, 2))
    )
    assert importance_weights(source, target, exclude="y").mean("y").estimate == pytest.approx(
        target.y.mean(), abs=0.05
    )
    table = shops(3000, 60, 0.8)
    found = treatment_effect(table | {"shop": [int(each[1:]) for each in table["shop"]]}, "took", "y")
    assert found.estimate == pytest.approx(1, abs=0.07)


def test_a_count_whose_mean_and_zeros_have_moved_is_not_taken_for_codes():
    rng = np.random.default_rng(0)
    source, target = (
        rng.poisson(mean, (3000, 1)) * (rng.random((3000, 1)) > zeros) for mean, zeros in ((12, 0.1), (13, 0.3))
    )
    assert importance_weights(source, target).verdict == "usable"
    ages = [Table.read(rng.normal(mean, 12, 3000).round(), "table") for mean in (40, 45)]
    assert labels(*ages) == [""]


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
    # Three tenths of each lie apart, so the truth is 0.15.
    assert 0.1 < divergence(old, new, mixing=0.5).estimate < 0.18


def test_the_divergence_and_the_information_are_those_of_the_true_shares():
    p, q, shares = people(4000, 400, 0.6, 1), people(8000, 400, 0, 2), softmax(0.6 * TRAITS[:400])
    assert divergence(p[["county"]], q[["county"]], kind="kl").estimate == pytest.approx(
        shares @ np.log(400 * shares), rel=0.2
    )
    rng, chance = np.random.default_rng(0), expit(2 * TRAITS[:400])
    at = rng.integers(400, size=6000)
    truth = entr([chance.mean(), 1 - chance.mean()]).sum() - entr([chance, 1 - chance]).sum(axis=0).mean()
    assert rk.mutual_information(at, rng.random(6000) < chance[at], kind="shannon").estimate == pytest.approx(
        truth, rel=0.12
    )


def test_two_categories_of_many_levels_have_the_information_of_their_table():
    rng = np.random.default_rng(0)
    first = rng.integers(200, size=6000)
    x, y = pd.Categorical(first), pd.Categorical((first + rng.integers(4, size=6000)) % 200)
    assert rk.mutual_information(x, y, kind="shannon").estimate == pytest.approx(np.log(50), rel=0.03)
    assert rk.mutual_information(x, y).estimate == pytest.approx((50 - 1) / 2, rel=0.1)
    assert rk.independence_test(x, y, n_resamples=99).pvalue == 0.01
    assert rk.mutual_information(x, pd.Categorical(rng.permutation(first)), kind="shannon").estimate < 0.02


def test_a_level_that_the_reference_lacks_is_an_outlier():
    new = pd.concat([people(95, 300, 0, 2), people(5, 300, 0, 3).assign(county=list("vwxyz"))])
    assert rk.detect_outliers(people(4000, 300, 0, 1), new).pvalues[95:].max() < 0.02


ON_LEVELS = {
    "weights": lambda a, b: importance_weights(a, b, exclude="y").weights,
    "ratio": lambda a, b: rk.density_ratio(b, a, exclude="y").predict(a),
    "divergence": lambda a, b: divergence(a, b, exclude="y", kind="kl").estimate,
    "test": lambda a, b: two_sample_test(a, b, n_resamples=19).statistic,
    "outliers": lambda a, b: rk.detect_outliers(a, b[:50]).scores,
    "change": lambda a, b: explain_change(a, b, "y").composition,
    "classify": lambda a, b: rk.classify(a[["county"]], a.y > 0).predict_proba(b),
    "density": lambda a, b: rk.conditional_density(a[["county"]], a.y).predict(b),
    "information": lambda a, b: rk.mutual_information(a.county, a.y).estimate,
    "ranking": lambda a, b: rk.rank_features(a[["county"]], a.y).scores,
    "reduction": lambda a, b: rk.reduce_dimension(a[["county"]], a.y, n_components=1).transform(b),
    "shares": lambda a, b: rk.class_shares(a[["county"]], a.y > 0, b[["county"]]).weights,
    "intervals": lambda a, b: (
        rk.prediction_intervals(DummyRegressor().fit([[0]], [0]), a[["county"]], a.y, b[["county"]]).high
    ),
    "adapt": lambda a, b: rk.adapt(Ridge(), a[["county"]], a.y, b[["county"]], cv=2).predict(b),
    "encoder": lambda a, b: np.sort(rk.TableEncoder().fit(a).transform(b), axis=1),
}


@pytest.mark.filterwarnings("ignore::ratiokit.RatioWarning")
@pytest.mark.parametrize("name", ON_LEVELS)
def test_renaming_levels_changes_no_result(name):
    tables = people(800, 120, 0.6, 1), people(800, 120, 0, 2)
    renamed = [each.assign(county=each.county.str[::-1] + "x") for each in tables]
    found, expected = (np.nan_to_num(ON_LEVELS[name](*each), posinf=0) for each in (renamed, tables))
    assert np.ptp(np.r_[0, np.ravel(expected)])
    assert_allclose(np.abs(found - expected).mean(), 0, atol=0.02 * np.abs(expected).mean())
