import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ratiokit import RatioWarning, treatment_effect
from ratiokit._shift.effects import outcome_model


def effect(table, **options):
    return treatment_effect(table, "took", "y", **options)


def said(table, **options):
    with pytest.warns(RatioWarning) as caught:
        found = effect(table, **options)
    return found, " ".join(str(each.message) for each in caught)


def words(found):
    return " ".join(repr(found).split())


@pytest.fixture(scope="module")
def found(table):
    return effect(table)


def test_the_average_effect_is_found_where_the_plain_difference_is_far_off(table, found):
    assert found.estimate == pytest.approx(1 + table.age.mean(), abs=0.08)  # under three standard errors of the noise
    assert found.interval[0] < 1 < found.interval[1] < found.interval[0] + 0.3
    assert found.estimate == pytest.approx(found.treated_mean - found.control_mean)
    assert found.difference == pytest.approx(table.groupby("took").y.mean().diff().iloc[1])
    assert found.difference > 2.5


def test_the_effect_on_the_treated_leaves_their_weights_alone(table):
    found = effect(table, estimand="att")
    assert found.estimate == pytest.approx(1 + table.age[table.took].mean(), abs=0.08)
    assert found.treated_mean == pytest.approx(table.y[table.took].mean())
    assert_allclose(found.weights[table.took], 1)


def test_a_target_s_effect_is_that_of_its_own_rows(table, patients):
    target = patients(250, seed=1)[["height", "age"]].assign(age=lambda rows: rows.age / 2 + 0.6)
    found = effect(table, target=target)
    assert found.estimand == "target"
    assert found.estimate == pytest.approx(1 + target.age.mean(), abs=0.08)


def test_the_weights_give_both_arms_the_table_s_mix_as_the_balance_says(table, found):
    age = found.balance.set_index("column").loc["age"]
    for arm, at in (("treated", table.took), ("control", ~table.took)):
        assert found.weights[at].mean() == pytest.approx(1)
        assert np.average(table.age[at], weights=found.weights[at]) == pytest.approx(age[f"{arm}_weighted"])
        assert age[f"{arm}_weighted"] == pytest.approx(table.age.mean(), abs=0.05)
    assert (found.verdict, found.revealing) == ("usable", {})


def test_the_summary_names_the_assumption_and_the_treated_value(found):
    assert "only if the columns include every confounder" in words(found)
    assert f"account for {found.robustness:.1%}" in words(found)
    assert "Treated took = True" in words(found)


def test_units_and_a_constant_added_to_one_arm_carry_through(table, found):
    moved = effect(table.assign(age=1e6 * table.age + 1e9, y=100 * (table.y + 50 * table.took)))
    assert_allclose(np.array(moved.interval) / 100 - 50, found.interval, atol=1e-3)


def test_sorted_rows_and_swapped_arms_give_the_same_effect(table, found):
    swapped = effect(table.sort_values(["took", "y"]), treated=False)
    assert -swapped.estimate == pytest.approx(found.estimate, abs=0.03)  # the folds differ


def test_two_answers_give_a_difference_of_shares(table):
    chance = 0.2 + 0.3 * (table.age > 0) + 0.3 * table.took
    found = effect(table.assign(y=np.where(np.random.default_rng(1).random(400) < chance, "yes", "no")), positive="no")
    assert found.interval[0] < -0.3 < found.interval[1] < -0.1
    assert "the share of y = no" in words(found)


def test_a_rare_outcome_is_fragile(table):
    found, text = said(table.assign(y=table.index % 100 == 0))
    assert found.verdict == "fragile"
    assert "have one and the same outcome" in text


def test_a_wide_table_s_residuals_come_from_folds(table, monkeypatch):
    monkeypatch.setattr(outcome_model, "_by_rows", None)
    wide = table[:150].join(pd.DataFrame(np.random.default_rng(1).normal(size=(150, 14))))
    found = effect(wide, method="ulsif")
    assert found.interval[0] < 1 < found.interval[1] < 1.6


def test_groups_widen_the_interval_of_a_treatment_by_site(table):
    site, rng = np.arange(400) % 20, np.random.default_rng(1)
    rows = table.assign(took=site % 2, y=table.age + site % 2 + rng.normal(size=20)[site])
    by_site = effect(rows, groups=site)
    means = (rows.y - rows.age).groupby(site).mean()
    error = np.sqrt(means.groupby(means.index % 2).var().sum() / 10)
    assert np.ptp(by_site.interval) == pytest.approx(2 * 2.1 * error, rel=0.3)  # Student's, on the sites' means


def test_groups_that_are_a_common_cause_are_adjusted_for(table):
    site, rng = np.arange(400) % 20, np.random.default_rng(1)
    level = rng.normal(size=20)[site]
    took = rng.logistic(size=400) < 2 * level
    found = effect(table.assign(site=site, took=took, y=took + 3 * level), groups="site")
    assert found.difference > 2
    assert found.estimate == pytest.approx(1, abs=0.15)


def test_without_overlap_it_says_for_whom_an_effect_can_be_had(table):
    ward = table.index % 4 == 0
    rows = table.assign(ward=ward, took=table.took | ward, y=table.y + 9 * ward)
    found, text = said(rows)
    assert found.verdict != "usable"
    assert f"{found.overlap.sum()} rows that are marked in overlap, of which 0% have ward = True" in text
    kept = rows[found.overlap]
    assert 0.5 < len(kept) / len(rows) <= 0.75
    assert not kept.ward.any()


def test_controls_unlike_any_treated_row_leave_the_effect_on_the_treated(table):
    found, text = said(table.assign(took=(table.age > 0) & (table.index % 2 == 0)))
    assert found.verdict == "no overlap"
    assert "differ most in 'age'" in text
    assert "ask for the estimand att" in text


def test_columns_that_give_the_answer_away_are_named(table):
    found, text = said(
        table.assign(billed=table.took ^ (table.index % 50 == 0), later=np.exp(table.y + np.sin(table.index) / 20))
    )
    assert found.revealing == {"billed": "the treatment", "later": "the outcome"}
    assert "'billed' all but reveals the treatment" in text
    assert "'later' all but reveals the outcome" in text


@pytest.mark.parametrize(("step", "suspects"), [(100, {}), (34, {"later": "the outcome"})])
def test_a_few_groups_neither_feign_nor_hide_such_a_column(table, step, suspects):
    rows = table.assign(y=table.y + 2 * table.height)
    rows = rows.assign(later=np.sin(rows.index) / 20 - rows.y) if suspects else rows
    assert said(rows, groups=table.index // step, method="ulsif")[0].revealing == suspects


def test_text_and_gaps_are_adjusted_for(table):
    is_old, noise = table.age > 0, np.random.default_rng(1).normal(size=400)
    notes = [f"{'frail and short of breath' if old else 'came for a check'}, call {k}" for k, old in enumerate(is_old)]
    rows = table.assign(age=notes, height=table.height.mask(table.index % 5 == 0), y=3 * is_old + noise / 4)
    found = effect(rows)
    assert abs(found.estimate) < 0.1 < found.difference - 0.5
    assert not found.balance.duplicated(["column", "category"]).any()
    assert found.balance.query("column == 'height' and category == ''").population.item() == pytest.approx(
        rows.height.mean()
    )
    assert "Partly known height" in words(found)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"took": np.arange(400) % 11}, {}, "treatment=took has 11 values"),
        ({"took": True}, {}, r"treatment=took has 1 value\(s\)"),
        ({"took": np.arange(400) < 4}, {}, r"'took' is 'True' in 4 row\(s\), and at least 10"),
        ({"took": [None, None, *"ab" * 199]}, {}, r"treatment=took is missing in 2 row"),
        ({"y": np.r_[np.arange(8), [np.nan] * 392]}, {}, r"row\(s\) that have an outcome"),
        ({"y": list("abcd" * 100)}, {}, r"outcome=y has 4 value"),
        ({"y": 2}, {}, "outcome=y is 2 in every row"),
        ({"y": pd.date_range("2020", periods=400)}, {}, "outcome=y holds dates"),
        ({}, {"treated": "drug"}, "treated= names 'drug', but the values are 'False', 'True'"),
        ({}, {"estimand": "att", "target": {"age": range(20)}}, "Give only one"),
        ({}, {"target": {"height": np.linspace(-1, 1, 20)}}, "target lacks 'age'"),
        ({}, {"groups": "took"}, "puts all of the control arm in one group"),
    ],
)
def test_bad_input_is_named(table, changes, options, message):
    with pytest.raises(ValueError, match=message):
        effect(table.assign(**changes), **options)


def test_the_roles_must_be_two_columns(table):
    with pytest.raises(ValueError, match="both name 'y'"):
        treatment_effect(table, "y", "y")
    with pytest.raises(TypeError, match="treatment must be a column's name"):
        treatment_effect(table, table.took, "y")
