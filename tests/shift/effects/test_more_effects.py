"""Several arms, ratios, subgroups, missing outcomes and trials."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from scipy.stats import ttest_ind

from ratiokit import InputError, RatioWarning, treatment_effect

rng = np.random.default_rng(0)
AGE, NOISE = rng.normal(size=(2, 900))
TOOK = rng.random(900) < expit(AGE)
REGION = rng.choice(["north", "south", "west"], 900)
TABLE = pd.DataFrame(
    {"age": AGE, "region": REGION, "took": TOOK, "y": 2 * AGE + TOOK * (1 + (REGION == "west")) + NOISE / 3}
)
TRIAL = pd.DataFrame(
    {"arm": np.repeat(["placebo", "drug"], [200, 100]), "cured": np.r_[np.arange(200) < 40, np.arange(100) < 50]}
)


def test_each_of_three_arms_is_compared_with_the_control():
    arm = rng.multinomial(1, softmax(np.outer(AGE, [0, 0.6, -0.6]), axis=1)).argmax(axis=1)
    table = pd.DataFrame(
        {"age": AGE, "arm": np.array(["usual care", "call", "visit"])[arm], "y": 2 * AGE + arm + NOISE / 3}
    )
    table.loc[:2, "arm"] = "letter"
    with pytest.warns(RatioWarning, match=r"no estimate: 'letter' \(3\)"):
        found = treatment_effect(table, "arm", "y")
    assert found.control == "usual care"
    assert found.estimate == pytest.approx({"call": 1, "visit": 2, "letter": np.nan}, abs=0.1, nan_ok=True)
    assert found.difference["call"] > 1.5
    assert set(found.balance.arm) == {"call", "visit"}
    assert found.weights[:3].tolist() == [0, 0, 0]
    assert "visit: effect on all rows" in [
        each.get_text() for each in found.plot(plt.Figure().subplots()).get_yticklabels()
    ]


def test_a_trial_with_no_other_column_is_welch_s_test():
    found = treatment_effect(TABLE[["took", "y"]], "took", "y")
    usual = ttest_ind(TABLE.y[TOOK], TABLE.y[~TOOK], equal_var=False).confidence_interval()
    assert found.interval == pytest.approx(usual, abs=0.002)
    assert repr(found).startswith("Effect of took (True against False): ")
    assert found.segments() == []


@pytest.mark.parametrize(
    ("scale", "truth", "variance"),
    [("ratio", 2.5, 1 / 40 - 1 / 200 + 1 / 50 - 1 / 100), ("odds", 4, 1 / 40 + 1 / 160 + 2 / 50)],
)
def test_a_trial_s_ratios_have_the_textbook_s_intervals(scale, truth, variance):
    found = treatment_effect(TRIAL, "arm", "cured", scale=scale)
    assert found.estimate == pytest.approx(truth)
    assert found.interval == pytest.approx(truth * np.exp(np.array([-1.97, 1.97]) * variance**0.5), rel=0.005)
    assert treatment_effect(TRIAL, "arm", "cured", scale=scale, control="drug").estimate == pytest.approx(1 / truth)


def test_subgroups_have_their_own_effects_and_a_small_one_no_interval():
    with pytest.warns(RatioWarning, match="get no interval: 'isle'"):
        found = treatment_effect(
            TABLE.assign(region=np.where(np.arange(900) < 8, "isle", REGION)), "took", "y", by="region"
        )
    effects = {name: each.estimate for name, each in found.subgroups.items() if name != "isle"}
    assert effects == pytest.approx({"north": 1, "south": 1, "west": 2}, abs=0.15)
    assert np.isnan(found.subgroups["isle"].interval).all()
    assert found.heterogeneity_pvalue < 1e-6
    assert found.to_dict()["subgroups"]["isle"]["interval"] == [None, None]
    (segment,) = found.segments()
    assert (segment.rule, segment.estimate) == ("region = west", pytest.approx(2, abs=0.15))


@pytest.mark.parametrize("estimand", ["ate", "att"])
def test_rows_without_an_outcome_are_stood_for(estimand):
    is_lost = np.random.default_rng(1).random(900) < np.where(REGION == "west", 0.7, 0.05)
    found = treatment_effect(TABLE.assign(y=TABLE.y.mask(is_lost)), "took", "y", estimand=estimand)
    # Those who answered have a mean effect of 1.14.
    assert found.estimate == pytest.approx(1 + np.mean(REGION[TOOK if estimand == "att" else ...] == "west"), abs=0.08)
    assert np.array_equal(found.weights == 0, is_lost)


def test_advice_on_overlap_says_whom_it_drops():
    took = AGE + 0.25 * NOISE > 0.8
    with pytest.warns(RatioWarning):
        found = treatment_effect({"age": AGE, "took": took, "y": AGE + took + rng.normal(size=900)}, "took", "y")
    assert (
        f"leaves out {np.sum(took & ~found.overlap)} of the {took.sum()} rows of the treated arm"
        in found.reason.replace(" and ", " leaves out ")
    )


@pytest.mark.parametrize(
    ("treatment", "options", "message"),
    [
        ("age", {}, "use dose_response"),
        ("took", {"scale": "ratio"}, "has negative values"),
        ("took", {"scale": "odds"}, "needs an outcome of two answers"),
        ("region", {"treated": "west"}, "Name the control"),
        ("region", {"control": "east"}, "control= names 'east'"),
        ("region", {"estimand": "att"}, "needs two arms"),
        ("took", {"by": "y"}, "by names 'y'"),
    ],
)
def test_bad_input_is_named(treatment, options, message):
    with pytest.raises(InputError, match=message):
        treatment_effect(TABLE, treatment, "y", **options)
