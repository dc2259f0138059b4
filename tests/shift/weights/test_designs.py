"""A survey's estimates against the textbook's formulas."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind
from sklearn.linear_model import LinearRegression, LogisticRegression

import ratiokit as rk
from ratiokit import InputError, Margins, RatioWarning, Sample, importance_weights
from ratiokit._cli.main import main

rng = np.random.default_rng(0)
SIZES = {"a": 4000, "b": 600, "c": 250}
ROWS = pd.DataFrame(
    {"kind": np.repeat(list(SIZES), 120), "x": rng.normal(size=360), "cluster": np.tile(np.arange(120) // 6, 3)}
)
ROWS["size"] = ROWS.kind.map(SIZES)
ROWS["weight"] = ROWS["size"] / 120
ROWS["y"] = 10 + ROWS.x + 5 * ROWS.kind.eq("b") + rng.normal(size=360)
ROWS["yes"] = np.where(ROWS.x + rng.logistic(size=360) > 0, "yes", "no")
STRATIFIED = Sample(ROWS, strata="kind", population="size")
REPLICATES = {f"rep{k}": ROWS.weight * rng.choice([0.5, 1.5], 360) for k in range(12)}
REPLICATED = Sample(ROWS.assign(**REPLICATES), weight="weight", replicates=list(REPLICATES), replicate_scale=4 / 12)


def test_a_stratified_total_and_mean_have_cochran_s_variance():
    size = pd.Series(SIZES)
    by_kind = ROWS.groupby("kind").y
    total, error = size @ by_kind.mean(), np.sqrt(np.sum(size**2 * (1 - 120 / size) * by_kind.var() / 120))
    found = STRATIFIED.total("y")
    assert (found.estimate, found.standard_error) == pytest.approx((total, error))
    assert STRATIFIED.mean("y").standard_error == pytest.approx(error / size.sum(), rel=0.01)


def test_merged_rows_keep_their_strata(monkeypatch):
    exact = STRATIFIED.total("y").standard_error
    monkeypatch.setattr("ratiokit._inference.quantities._LEAST_UNITS", 200)
    monkeypatch.setattr("ratiokit._inference.quantities._UNIT_CELLS", 1)
    assert STRATIFIED.total("y").standard_error == pytest.approx(exact, rel=0.15)


def test_clusters_are_numbered_within_strata_and_a_lone_one_takes_the_average():
    def variance(rows):
        totals = (rows.y * rows.weight).groupby([rows.kind, rows.cluster]).sum().groupby("kind")
        return (totals.var() * totals.size()).mean() * 3

    for rows in (ROWS, ROWS[ROWS.kind.ne("c") | ROWS.cluster.eq(0)]):
        found = Sample(rows, weight="weight", strata="kind", groups="cluster").total("y")
        assert found.standard_error**2 == pytest.approx(variance(rows))


def test_own_replicates_give_the_spread_of_the_recomputed_statistic():
    def figures(w):
        slope = LinearRegression().fit(ROWS[["x"]], ROWS.y, w).coef_[0]
        return np.array([np.average(ROWS.y, weights=w), w @ ROWS.y, w @ ROWS.x / (w @ ROWS.y), slope])

    errors = np.sqrt(4 / 12 * sum((figures(w) - figures(ROWS.weight)) ** 2 for w in REPLICATES.values()))
    found = [REPLICATED.mean("y"), REPLICATED.total("y"), REPLICATED.mean("x", per="y")]
    line = REPLICATED.regression("y", "x")
    assert [*(each.estimate for each in found), line.estimate["x"]] == pytest.approx(figures(ROWS.weight))
    assert [*(each.standard_error for each in found), line.standard_error["x"]] == pytest.approx(errors)


def test_own_replicates_are_raked_again_and_counts_give_the_population():
    found = importance_weights(REPLICATED, Margins({"kind": {"a": 300, "b": 500, "c": 200}, "x": 0.1}))
    assert found.mean("x").standard_error == pytest.approx(0, abs=1e-5)
    assert found.total("kind").estimate == pytest.approx({"a": 300, "b": 500, "c": 200})


def test_a_logistic_regression_is_the_weighted_likelihood_s():
    x = pd.get_dummies(ROWS[["x", "kind"]], drop_first=True)
    usual = LogisticRegression(C=1e12, tol=1e-10, max_iter=1000).fit(x, ROWS.yes, ROWS.weight)
    found = STRATIFIED.regression("yes", ["x", "kind"])
    assert list(found.estimate) == ["(intercept)", "x", "kind: b", "kind: c"]
    assert list(found.estimate.values()) == pytest.approx([*usual.intercept_, *usual.coef_[0]], abs=1e-4)
    assert STRATIFIED.regression("yes", "x", positive="no").estimate["x"] < 0 < found.estimate["x"]


def test_a_difference_between_plain_groups_is_welch_s():
    rows = ROWS[ROWS.kind != "b"]
    usual, means = (
        ttest_ind(*(each for _, each in rows.groupby("kind").y), equal_var=False),
        Sample(rows).mean("y", by="kind"),
    )
    found = means.difference("a", "c")
    assert found.interval == pytest.approx(usual.confidence_interval(), abs=0.005)
    assert (found.pvalue, means.heterogeneity_pvalue) == pytest.approx([usual.pvalue] * 2, abs=0.01)
    assert means.table.design_effect.tolist() == pytest.approx([1, 1], abs=0.02)


def test_heterogeneity_holds_its_level_among_small_groups_with_rare_answers():
    rng, group = np.random.default_rng(1), np.arange(300) % 20
    pvalues = [
        Sample({"y": rng.random(300) < 0.1, "g": group}).mean("y", by="g").heterogeneity_pvalue for _ in range(40)
    ]
    assert np.mean(np.array(pvalues) < 0.05) <= 0.1


def test_half_samples_have_the_variance_of_the_design():
    found = importance_weights(STRATIFIED, Margins({"x": 0.0}))
    spread = np.std([np.average(ROWS.y, weights=each) for each in found.replicates(200).T])
    assert spread == pytest.approx(found.mean("y").standard_error, rel=0.15)


def test_pooled_means_beat_direct_ones_and_cover_the_areas_without_rows():
    rng = np.random.default_rng(2)
    area = rng.choice(30, 6000, p=np.arange(1, 31) / 465)
    people = pd.DataFrame({"area": np.char.add("area ", area.astype(str)), "x": rng.normal(size=6000) + area % 3})
    people["y"] = people.x + 0.2 * rng.normal(size=30)[area] + rng.normal(size=6000)
    truth, found = people.groupby("area").y.mean(), importance_weights(people[:300], people.drop(columns="y"))
    pooled, direct = (found.mean("y", by="area", pooled=each) for each in (True, False))
    table = pooled.table.set_index("group")
    errors = [(pd.Series(each.estimate) - truth).dropna().pow(2).mean() for each in (pooled, direct)]
    assert errors[0] < errors[1] / 2
    assert len(table) == 30 > len(direct.table)
    assert truth.between(table.low[truth.index], table.high[truth.index]).mean() >= 0.9
    assert "rest on a model" in " ".join(repr(pooled).split())


def test_a_plot_says_how_many_groups_it_leaves_out():
    found = Sample(ROWS).mean("y", by=np.arange(360) % 90)
    assert "The first 60 of 90" in found.plot(plt.Figure().subplots()).get_xlabel()


def test_strata_and_replicates_reach_a_change_and_a_score():
    flat = pd.DataFrame({"x": ROWS.x, "y": 10 + ROWS.x / 1000})
    for design in (STRATIFIED, REPLICATED):
        change = rk.explain_change(flat, design, "y", columns="x")
        assert change.change_standard_error == pytest.approx(design.mean("y").standard_error, rel=0.05)
    rows = ROWS.assign(error=ROWS.y - ROWS.x)
    errors = [
        rk.logged_score(
            Sample(rows[["x", "kind"]], **parts),
            rows.y,
            rows.x,
            Sample(rows[["x", "kind"]], **parts),
            scoring="neg_mean_absolute_error",
        ).standard_error
        for parts in ({}, {"strata": "kind"})
    ]
    assert errors[1] < errors[0] / 1.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: Sample(
                REPLICATED.table, weight="weight", strata="kind", replicates=list(REPLICATES), replicate_scale=1
            ).mean("y"),
            "already allow for its strata",
        ),
        (lambda: Sample(REPLICATED.table, weight="weight", replicates=list(REPLICATES)).mean("y"), "scale go together"),
        (lambda: Sample(ROWS, population=100).mean("y"), "less than the 360 rows"),
        (lambda: Sample(ROWS, population="size").mean("y"), "name the strata too"),
        (lambda: Sample(ROWS).total("y"), "needs the population's size"),
        (lambda: Sample(ROWS, weight=ROWS.weight / ROWS.weight.mean()).total("y"), "needs the population's size"),
        (lambda: importance_weights(ROWS, Margins({"x": 0.0})).total("y"), "needs the population's size"),
        (lambda: STRATIFIED.regression("y", ["kind", "size"]), "singular: 'size' follows"),
        (lambda: STRATIFIED.regression(ROWS.x.gt(0).to_numpy(), "x"), "'x' tells"),
        (lambda: STRATIFIED.mean("y", by="kind", pooled=True), "target table"),
        (lambda: STRATIFIED.mean("y", by="kind").difference("a", "z"), "no group 'z'"),
        (lambda: rk.two_sample_test(REPLICATED, ROWS), "replicates=, which this task cannot honour"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_unused_counts_and_an_absent_level_are_pointed_out():
    with pytest.warns(RatioWarning, match="If 'people' holds their counts"):
        importance_weights(
            ROWS[["cluster"]].astype(str).add("th"),
            {"cluster": [f"{k}th" for k in range(20)], "people": np.arange(20) ** 2},
        )
    with pytest.warns(RatioWarning, match=r"33.3% of the source has a value of 'kind' that the target lacks \(c\)"):
        importance_weights(ROWS[["kind"]], ROWS[ROWS.kind != "c"])


def test_the_command_gives_what_python_does(tmp_path, capsys):
    REPLICATED.table.to_parquet(path := tmp_path / "t.parquet")
    flags = "--weight weight --replicate-weights rep* --replicate-scale 0.3333333333333333 --mean y --by kind"
    flags += " --difference a --difference b --regression yes --predictors x --json"
    assert main(["estimate", str(path), *flags.split(), "--output", str(tmp_path / "out.csv")]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["mean_differences"]["y"] == REPLICATED.mean("y", by="kind").difference("a", "b").to_dict()
    assert found["regressions"]["yes"] == REPLICATED.regression("yes", "x").to_dict()
    assert len(pd.read_csv(tmp_path / "out.csv")) == 3 + 1 + 2
