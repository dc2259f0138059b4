import json
import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ratiokit import RatioWarning, importance_weights

ignore_verdict = pytest.mark.filterwarnings("ignore:Verdict")


def test_weights_follow_the_true_ratio(found, source):
    truth = np.exp(0.5 * source.x) * source.group.map({"a": 0.25 / 0.5, "b": 1, "c": 0.45 / 0.2})
    assert found.verdict == "usable"
    assert np.corrcoef(found.weights, truth)[0, 1] > 0.9
    assert found.weights.mean() == pytest.approx(1)
    assert found.effective_size == pytest.approx(found.weights.sum() ** 2 / (found.weights**2).sum())


@pytest.mark.parametrize("form", [lambda table: pl.DataFrame(table.to_dict("list")), np.asarray])
def test_other_forms_of_the_tables_give_the_same_weights(found, source, target, form):
    assert_allclose(importance_weights(form(source), form(target)).weights, found.weights)


def test_units_column_order_and_the_scale_of_design_weights_do_not_matter(found, source, target):
    rescaled = importance_weights(
        source.assign(x=1000 * source.x + 1e6),
        target.assign(x=1000 * target.x + 1e6)[["group", "x"]],
        source_weight=np.full(len(source), 250.0),
    )
    assert_allclose(rescaled.weights, found.weights, rtol=0.02)


def test_balance_equals_plain_averages_and_checks_excluded_columns(source, target):
    source = source.assign(x=source.x.mask(source.index % 50 == 0), echo=2 * source.x, d=1 + source.index % 3)
    target = target.assign(echo=2 * target.x, d=1 + target.index % 2)
    found = importance_weights(source, target, source_weight="d", target_weight="d", exclude="echo")
    balance, seen = found.balance.set_index(["column", "category"]), source.x.notna()
    assert found.left_out == {"d": "design weight", "echo": "excluded"}
    assert balance.target["group", "b"] == pytest.approx(np.average(target.group == "b", weights=target.d))
    assert balance.before["x", ""] == pytest.approx(np.average(source.x[seen], weights=source.d[seen]))
    assert balance.after["x", "(missing)"] == pytest.approx(np.average(~seen, weights=found.weights))
    assert balance.after["echo", ""] == pytest.approx(np.average(source.echo, weights=found.weights))
    assert not balance.fitted["echo", ""]


def test_a_target_that_differs_only_by_its_design_weights_is_matched(source):
    design = np.exp(0.6 * source.x)
    found = importance_weights(source, source, target_weight=design)
    assert found.mean("x").estimate == pytest.approx(np.average(source.x, weights=design), abs=0.02)


def test_without_a_shift_the_design_weights_are_the_weights(source):
    design = source.index.to_numpy() % 3
    found = importance_weights(source, source, source_weight=design, target_weight=design)
    assert found.verdict == "no shift"
    assert_allclose(found.weights, design / design.mean())
    assert_allclose(found.weights_for(source[:3], source_weight=[0, 1, 2]), found.weights[:3])
    with pytest.raises(ValueError, match="source_weight must be given"):
        found.weights_for(source)


@ignore_verdict
@pytest.mark.parametrize("power", [0.5, 1])
def test_calibration_is_exact_with_gaps_and_after_flattening(source, target, power):
    source, target = (each.assign(x=each.x.mask(each.index % 9 == 0)) for each in (source, target))
    weights = importance_weights(source, target, calibrate=["x", "group"], weight_power=power).weights
    seen = source.x.notna()
    assert np.average(source.x[seen], weights=weights[seen]) == pytest.approx(target.x.mean(), abs=1e-7)
    for level, share in target.group.value_counts(normalize=True).items():
        assert weights[source.group == level].sum() / len(source) == pytest.approx(share, abs=1e-7)


@ignore_verdict
def test_calibration_on_one_category_alone_is_post_stratification(source, target):
    found = importance_weights(source, target, calibrate="group", weight_power=0)
    ratios = target.group.value_counts(normalize=True) / source.group.value_counts(normalize=True)
    assert_allclose(found.weights, source.group.map(ratios), rtol=1e-6)


@ignore_verdict
def test_impossible_calibration_warns_and_does_not_pile_up_weight(source, target):
    with pytest.warns(RatioWarning, match=r"lacks the rows .*: 'group' \(c\) is 0 for 0\.448"):
        found = importance_weights(source[source.group != "c"], target, calibrate="group")
    assert found.effective_size > 100


@ignore_verdict
def test_flattening_is_a_power_and_the_cap_comes_last(found, source, target):
    flat = importance_weights(source, target, weight_power=0.5).weights
    assert_allclose(flat, found.weights**0.5 / np.mean(found.weights**0.5))
    capped = importance_weights(source, target, weight_power=0.5, max_weight=1.5)
    below = capped.weights < 1.5
    assert (capped.weights.max(), capped.weights.mean()) == pytest.approx((1.5, 1))
    assert np.ptp(capped.weights[below] / flat[below]) < 1e-9
    assert capped.weights_for({"x": [3.0], "group": ["c"]}) == pytest.approx([1.5])


@ignore_verdict
def test_a_cap_and_calibration_hold_together(source, target):
    free = importance_weights(source, target, calibrate=["x", "group"]).weights
    weights = importance_weights(source, target, calibrate=["x", "group"], max_weight=3).weights
    assert weights.max() == 3 < free.max()
    assert (weights.mean(), weights @ source.x / 400) == pytest.approx((1, target.x.mean()), abs=1e-7)
    assert weights[source.group == "c"].sum() / 400 == pytest.approx(np.mean(target.group == "c"), abs=1e-7)


@ignore_verdict
def test_a_cap_too_low_for_calibration_names_the_miss(source, target):
    most = 1.5 * np.mean(source.group == "c")
    with pytest.warns(RatioWarning, match=rf"max_weight=1.5 .*: 'group' \(c\) is {most:.4g} for 0.4483"):
        found = importance_weights(source, target, calibrate="group", max_weight=1.5)
    assert (found.weights.max(), found.weights.mean()) == pytest.approx((1.5, 1))


def test_calibrating_codes_matches_their_mean_or_as_categories_their_shares(source, target):
    coded = [each.assign(group=each.group.map({"a": 1, "b": 2, "c": 3})) for each in (source, target)]
    assert importance_weights(*coded, calibrate="group").mean("group").estimate == pytest.approx(coded[1].group.mean())
    found = importance_weights(*(each.astype({"group": "category"}) for each in coded), calibrate="group")
    assert found.mean("group").estimate["2"] == pytest.approx(np.mean(target.group == "b"))


def test_a_bias_within_chance_is_removed_all_the_same():
    rng = np.random.default_rng(0)
    source, target = rng.normal(0.1, 1, (260, 3)), rng.normal(size=(140, 3))
    found = importance_weights(source, target)
    assert found.verdict == "no shift"
    assert found.balance.gap_before.abs().max() > 0.2 > 10 * found.balance.gap_after.abs().max()
    assert found.effective_size > 230


def test_chance_gaps_in_many_columns_leave_the_weights_close_to_one():
    rng = np.random.default_rng(0)
    found = importance_weights(rng.normal(size=(150, 120)), rng.normal(size=(200, 120)), method="ulsif")
    assert (found.verdict, found.effective_size > 100) == ("no shift", True)


def test_further_rows_that_stay_far_from_the_target_are_judged_so(found, source, people):
    alike = found.apply(people(500, 0, seed=6))
    assert (alike.verdict, alike.effective_size) == (
        "usable",
        pytest.approx(alike.weights.sum() ** 2 / (alike.weights**2).sum()),
    )
    assert "Balance of the new rows" in repr(alike)
    other = source.assign(x=source.x - 1.5)
    with pytest.warns(RatioWarning, match="still .* from the target in 'x'. They are unlike"):
        weights = found.weights_for(other)
    with pytest.warns(RatioWarning, match="weight them afresh"):
        assert found.apply(other).balance.after[0] == pytest.approx(np.average(other.x, weights=weights))


def test_columns_that_were_not_fitted_come_last_and_are_marked(source, target):
    found = importance_weights(
        *(each.assign(echo=each.x**3)[["echo", "x", "group"]] for each in (source, target)), exclude="echo"
    )
    assert found.balance.fitted.tolist() == [True] * 4 + [False]
    assert "echo (not fitted)" in repr(found).splitlines()[-1]
    assert found.plot().get_yticklabels()[-1].get_text() == "(not fitted) echo"


def test_further_rows_are_weighted_one_by_one_on_the_same_scale(found, source):
    again = pickle.loads(pickle.dumps(found)).weights_for(source[["group", "x"]])
    assert np.abs(again - found.weights).mean() < 0.15
    assert_allclose(found.weights_for(source[5:8]), again[5:8], rtol=1e-4)
    assert found.weights_for(source[:0]).shape == (0,)


@pytest.mark.parametrize("size", [10, 200])
@pytest.mark.parametrize("method", ["auto", "ulsif"])
def test_disjoint_samples_do_not_overlap(source, target, size, method):
    with pytest.warns(RatioWarning, match="no overlap.*differ most in 'x'"):
        found = importance_weights(source[:size], target.assign(x=target.x + 20)[:size], method=method)
    assert found.verdict == "no overlap"
    with pytest.warns(RatioWarning, match="do not describe the target"):
        found.mean("x")


@pytest.mark.parametrize(("rows", "verdict"), [(18, "fragile"), (180, "fragile"), (420, "no overlap")])
def test_a_category_that_only_the_target_has_is_named(source, target, rows, verdict):
    with pytest.warns(RatioWarning, match=r"'group' \(new\)"):
        found = importance_weights(source, target.assign(group=target.group.mask(target.index < rows, "new")))
    assert found.verdict == verdict


def test_a_purely_categorical_survey_gets_the_ratio_of_shares(source, target):
    found = importance_weights(source[["group"]], target[["group"]])
    assert found.verdict == "usable"
    assert_allclose(found.balance.after, found.balance.target, atol=0.01)


def test_weights_that_leave_a_wide_gap_are_fragile(source, target):
    with pytest.warns(RatioWarning, match="fragile. After weighting, .* is still"):
        importance_weights(source, target, weight_power=0)


def test_n_components_fits_the_ratio_in_the_direction_of_the_shift():
    rng = np.random.default_rng(0)
    found = importance_weights(rng.normal(size=(200, 3)), rng.normal([0, 1, 0], size=(250, 3)), n_components=1)
    (direction,) = found.estimator.components_
    assert abs(direction[1]) > 0.9 * np.linalg.norm(direction)


def test_small_samples_admit_how_little_they_show(source):
    found = importance_weights(source[:50], source[50:100])
    assert (found.verdict, "samples this small" in found.reason) == ("no shift", True)


@pytest.mark.parametrize(
    "options", [{"source_weight": np.r_[999, np.ones(399)]}, {"target_weight": np.r_[999, np.ones(399)]}]
)
def test_too_few_effective_rows_are_fragile_though_the_tables_are_alike(source, people, options):
    with pytest.warns(RatioWarning, match="effective sample size of [23],"):
        found = importance_weights(source, people(400, 0, seed=3), **options)
    assert found.verdict == "fragile"
    assert "few_effective_rows" in [each.code for each in found.diagnostics]


def test_the_cap_holds_beside_rows_of_no_weight(source, target):
    design = np.arange(400) % 10 > 0
    found = importance_weights(source, target, source_weight=design, max_weight=2.5)
    assert (found.weights.mean(), found.weights.max()) == pytest.approx((1, 2.5))
    assert not found.weights[~design].any()
    assert found.weights_for(source, source_weight=design).max() == pytest.approx(2.5)


def test_an_identifier_does_not_change_the_weights(found, source, target):
    with pytest.warns(RatioWarning, match="'id' was left out"):
        with_id = importance_weights(source.assign(id=source.index), target.assign(id=target.index + 1000))
    assert_array_equal(with_id.weights, found.weights)


def test_the_result_prints_plots_and_is_strict_json(found):
    assert repr(found).startswith("Importance weights: usable")
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["weights"] == found.weights.tolist()
    assert {label.get_text() for label in found.plot().get_yticklabels()} >= {"x", "group = c"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source_weight": "x"}, r"source_weight \(column 'x'\) has a negative weight"),
        ({"target_weight": "group"}, "target_weight .* must hold numbers"),
        ({"target_weight": [1, 2]}, "one value for each of the 600 rows"),
        ({"source_weight": np.arange(400) < 5}, "5 row\\(s\\) of any weight"),
        ({"source_weight": np.arange(400) % 2, "max_weight": 1.5}, "max_weight must be at least 2"),
        ({"calibrate": "grop"}, "Did you mean 'group'"),
        ({"calibrate": "x", "exclude": "x"}, "also excluded"),
        ({"weight_power": 1.5}, "weight_power"),
        ({"max_weight": 0.5}, "max_weight"),
        ({"method": "magic"}, "method must be one of"),
    ],
)
def test_impossible_options_are_refused_by_name(source, target, options, message):
    with pytest.raises(ValueError, match=message):
        importance_weights(source, target, **options)


def test_a_tenth_of_the_target_past_the_source_s_range_makes_the_weights_fragile():
    rng = np.random.default_rng(0)
    adults, everyone = ({"age": rng.integers(least, 98, n_rows)} for least, n_rows in ((18, 2000), (8, 5000)))
    with pytest.warns(RatioWarning, match=r"fragile. In 'age', 1[0-2]% of the target lies beyond the range"):
        importance_weights(adults, everyone)
