"""Targets that are cells with counts, or margins."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ratiokit import Margins, RatioWarning, importance_weights

RNG = np.random.default_rng(0)
POLL = pd.DataFrame(
    {
        "sex": RNG.choice(["f", "m"], 600, p=[0.35, 0.65]),
        "region": RNG.choice([1, 2, 3], 600, p=[0.5, 0.3, 0.2]),
        "age": RNG.normal(55, 15, 600).round(),
    }
)
SEX, REGION = {"f": 0.52, "m": 0.48}, {1: 0.3, 2: 0.3, 3: 0.4}
CROSSED = {
    (sex, region): SEX[sex] * REGION[region] + 0.05 * (region - 2) * (1 if sex == "f" else -1)
    for sex in SEX
    for region in REGION
}
CELLS = pd.DataFrame([(*cell, round(5000 * share)) for cell, share in CROSSED.items()], columns=["sex", "region", "n"])
SOURCE = POLL[["sex", "region"]].astype(str)
CENSUS = CELLS.astype({"region": str})


def shares(weights, *names):
    return (pd.Series(weights).groupby([POLL[name] for name in names]).sum() / len(POLL)).to_dict()


def test_cells_with_counts_are_their_rows():
    rows = importance_weights(SOURCE, CENSUS.loc[CENSUS.index.repeat(CENSUS.n), ["sex", "region"]])
    cells = importance_weights(SOURCE, CENSUS, target_count="n")
    assert_allclose(cells.weights, rows.weights, rtol=1e-3)
    assert cells.mean(POLL.age).interval == pytest.approx(rows.mean(POLL.age).interval, rel=1e-4)
    assert (cells.n_target, cells.notes) == (5000, {"Target": "read as 6 cells that count 5,000 rows"})


@pytest.mark.parametrize(
    ("target", "reading"),
    [
        (CENSUS, "6 cells that count 5,000 rows, since"),
        (CENSUS.assign(n=CENSUS.n / 5000), "exact shares"),
        (CENSUS.assign(n=CENSUS.n / 50), "exact shares"),
        (pd.concat([CENSUS.assign(tenure=each) for each in ("owns", "rents")]), "12 cells that count 10,000 rows"),
    ],
    ids=["counts", "shares", "percentages", "a further column"],
)
def test_cells_with_weights_are_recognised(target, reading):
    found = importance_weights(SOURCE, target, target_weight="n")
    assert shares(found.weights, "sex", "region") == pytest.approx(CROSSED, abs=0.01)
    assert reading in " ".join(repr(found).split())


def test_a_weighted_sample_is_not_taken_for_cells():
    for table in (POLL, SOURCE):
        assert not importance_weights(table[:300], table, target_weight=1 + POLL.index % 3).notes


def test_a_cell_that_the_source_lacks_is_named_though_it_has_one_row():
    with pytest.warns(RatioWarning, match=r"17% of the target has 'region' \(4\), which the source lacks"):
        importance_weights(
            SOURCE, pd.concat([CENSUS, pd.DataFrame([{"sex": "f", "region": "4", "n": 1000}])]), target_count="n"
        )


def test_margins_give_the_weights_of_raking_from_the_design_weights():
    raked = design = 1.0 + POLL.index.to_numpy() % 4
    for name, wanted in [("sex", SEX), ("region", REGION)] * 50:
        raked = raked * POLL[name].map(wanted) / POLL[name].map(shares(raked, name))
    found = importance_weights(POLL, Margins({"sex": SEX, "region": REGION}), source_weight=design)
    assert_allclose(found.weights, raked, rtol=1e-6)
    assert_allclose(found.weights_for(POLL[:5], source_weight=design[:5]), raked[:5], rtol=1e-6)
    assert (found.left_out, found.estimator, found.n_target) == ({"age": "no margin"}, None, None)


@pytest.mark.parametrize("cap", [None, 6])
def test_crossed_margins_and_means_are_met_in_any_units_and_spelling(cap):
    counts = {(sex.upper(), str(region)): 80_000 * share for (sex, region), share in CROSSED.items()}
    margins = Margins({("sex", "region"): counts, "sex": pd.Series({"f": 52, "m": 48}), "age": 47.1})
    weights = importance_weights(POLL, margins, max_weight=cap).weights
    assert shares(weights, "sex", "region") == pytest.approx(CROSSED, abs=1e-7)
    assert (np.average(POLL.age, weights=weights), weights.max() <= 6) == (pytest.approx(47.1), bool(cap))


def test_margins_that_agree_but_for_rounding_are_met_as_nearly_as_can_be():
    weights = importance_weights(POLL, Margins({("sex", "region"): CROSSED, "sex": {"f": 0.525, "m": 0.48}})).weights
    assert shares(weights, "sex", "region") == pytest.approx(CROSSED, abs=0.002)


def test_a_share_of_zero_weights_its_rows_away_and_an_excluded_margin_is_a_check():
    found = importance_weights(POLL, Margins({"region": {1: 0.5, 2: 0.5, 3: 0, 4: 0}, "sex": SEX}), exclude="sex")
    assert shares(found.weights, "region") == pytest.approx({1: 0.5, 2: 0.5, 3: 0}, abs=1e-7)
    assert found.balance.column[~found.balance.fitted].tolist() == ["sex", "sex"]


def test_the_margins_own_sample_enters_the_interval():
    exact, sampled = (
        importance_weights(POLL, Margins({"sex": SEX}, size=size)).mean("sex").interval["f"] for size in (None, 400)
    )
    assert exact == pytest.approx((0.52, 0.52), abs=1e-6)
    assert np.ptp(sampled) == pytest.approx(2 * 1.96 * np.sqrt(0.52 * 0.48 / 400), rel=0.03)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"sex": {"f": 0.52, "m": 0.38}}, "'sex' sums to 0.9, not to 1"),
        ({"sex": {"f": 52, "m": 38}, "region": {1: 30, 2: 30, 3: 40}}, "'sex' sums to 90, not to 100"),
        (
            {"sex": {"f": 520, "m": 480}, "region": {1: 300, 2: 300, 3: 200}},
            "'sex' and 'region' contradict.* 1,000 and 800",
        ),
        (
            {("sex", "region"): CROSSED, "sex": {"f": 0.6, "m": 0.4}},
            "'sex × region' and 'sex' contradict.* 0.52 and 0.6",
        ),
        ({"sex": {"f": 0.5, "m": 0.4, "x": 0.1}}, "'sex' names 'x', which no source row has"),
        ({"region": {1: 0.5, 2: 0.5}}, "'region' lacks '3', which the source has"),
        ({"sex": {"f": 1.2, "m": -0.2}}, "level 'm' of the margin 'sex'"),
        ({("sex", "region"): SEX}, "needs levels of 2 part"),
        ({"age": 470}, "'age' is 470, but the source's values run only"),
        ({"sex": 0.52}, "'sex' is a mean, but"),
        ({"age": np.nan}, "'age' must be a mean"),
        ({"agee": 47}, "Did you mean 'age'"),
    ],
)
def test_faulty_margins_are_named(values, message):
    with pytest.raises(ValueError, match=message):
        importance_weights(POLL, Margins(values))


@pytest.mark.parametrize(
    "option", [{"method": "ulsif"}, {"weight_power": 0.5}, {"calibrate": "sex"}, {"target_groups": "sex"}]
)
def test_options_that_margins_cannot_honour_are_refused(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))}= has no meaning with margins"):
        importance_weights(POLL, Margins({"sex": SEX}), **option)
