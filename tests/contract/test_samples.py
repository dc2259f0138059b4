"""A `Sample` means the same to every task, or is refused by name."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor

import ratiokit as rk

REFUSING = rk.detect_changes, rk.cluster, rk.separate_sources, rk.match_objects, rk.causal_direction


def with_design(task, a, b, **parts):
    """The task's result, with a design on its first table. Each part is a function of that table's length."""
    arguments = list(task.arguments(a, b))
    table = pd.DataFrame(arguments[at := int(hasattr(arguments[0], "fit"))])
    table = table.assign(**{name: part(len(table)) for name, part in parts.items()})
    arguments[at] = rk.Sample(table, **{name: name for name in parts})
    return task.function(*arguments)


@pytest.mark.filterwarnings("ignore::ratiokit.RatioWarning")
def test_a_design_is_honoured_or_refused_by_name(task, tables):
    parts = {
        "weight": lambda n: 1.0 * (np.arange(n) % 7),
        "count": lambda n: 1 + np.arange(n) % 2,
        "groups": lambda n: np.arange(n) // 3,
    }
    if task.function in REFUSING:
        for name, part in parts.items():
            with pytest.raises(rk.InputError, match=f"Sample with {name}="):
                with_design(task, *tables, **{name: part})
        return
    found = with_design(task, *tables, **parts)
    answer = np.asarray(task.read(found, tables[0]), dtype=float)
    assert answer.shape == task.expected.shape
    assert not np.isnan(answer).any()
    assert not np.array_equal(answer, task.expected) or not np.ptp(answer)  # a ratio may be 1 either way
    assert not parts.keys() & {*getattr(found, "columns", ()), *getattr(found, "names", ())}
    assert repr(found)


def people(size, seed):
    rng = np.random.default_rng(seed)
    age, town = rng.integers(4, size=size), rng.choice(["north", "south"], size, p=[0.3 + seed / 5, 0.7 - seed / 5])
    took = rng.random(size) < expit(age - 1.5)
    rows = pd.DataFrame({"age": age, "town": town, "took": took, "y": rng.poisson(1 + age / 2 + took).clip(0, 4)})
    return rows.sort_values(list(rows), ignore_index=True)


ON_COUNTS = {
    "weights": lambda on, a, b: rk.importance_weights(on(a), on(b), exclude="y").mean("y").interval,
    "effect": lambda on, a, b: rk.treatment_effect(on(a), "took", "y").interval,
    "explain": lambda on, a, b: rk.explain_change(on(a), on(b), "y").remainder_interval,
    "divergence": lambda on, a, b: rk.divergence(on(a), on(b)).interval,
    "test": lambda on, a, b: rk.two_sample_test(on(a), on(b)).statistic,
}


@pytest.mark.parametrize("name", ON_COUNTS)
def test_a_table_of_counts_gives_the_answer_of_its_rows(name):
    def cells(rows):
        return rk.Sample(rows.value_counts(sort=False).sort_index().reset_index(), count="count")

    a, b = people(400, 0), people(300, 1)
    assert_allclose(ON_COUNTS[name](cells, a, b), ON_COUNTS[name](lambda rows: rows, a, b))


def test_counts_too_large_to_write_out_keep_their_precision():
    def cells(*counts):
        return rk.Sample({"kind": ["a", "b", "a", "b"], "y": [0, 0, 1, 1], "n": np.array(counts) * 10**6}, count="n")

    before, after = cells(30, 30, 20, 20), cells(30, 30, 20, 20.1)
    assert rk.importance_weights(before, after).mean("y").standard_error == pytest.approx((0.24 / 1e8) ** 0.5, rel=0.1)
    assert rk.two_sample_test(before, after, n_resamples=99).pvalue == 0.01
    assert rk.two_sample_test(before, before, n_resamples=99).pvalue > 0.5


def test_a_message_counts_the_rows_as_they_were_listed():
    table = pd.DataFrame({"x": np.r_[np.arange(11.0), np.inf], "n": 3})
    with pytest.raises(rk.InputError, match=r"infinite in row 12\b"):
        rk.classify(rk.Sample(table, count="n"), table.x > 5)


def survey(rng, size):
    """Rows of a hidden kind are a fifth as likely to be drawn. In the population, x and y are independent."""
    x, y = rng.normal(size=(2, 2 * size))
    probability = np.where(x + y > 0, 0.2, 1)
    return pd.DataFrame({"x": x, "y": y, "w": 1 / probability})[rng.random(2 * size) < probability]


def clusters(rng, count=40, size=6):
    site = np.repeat(np.arange(count), size)
    x, y = rng.normal(size=(2, count))[:, site] + rng.normal(size=(2, len(site))) / 4
    return pd.DataFrame({"x": x, "y": y, "site": site})


def against_plain(rows, rng, **design):
    plain = clusters(rng, 400, 1) if "groups" in design else pd.DataFrame(rng.normal(size=(400, 2)), columns=["x", "y"])
    return rk.two_sample_test(rk.Sample(rows, **design), plain[["x", "y"]], n_resamples=99).pvalue


def independence(rows, **design):
    return rk.independence_test(rk.Sample(rows.drop(columns="y"), **design), rows.y, n_resamples=99).pvalue


def joint_ranking(rows):
    return rk.rank_features(rk.Sample(rows.drop(columns="y"), groups="site"), rows.y, strategy="joint").pvalues[0]


NULLS = {
    "weighted against plain": lambda rng: against_plain(survey(rng, 150), rng, weight="w"),
    "clustered against plain": lambda rng: against_plain(clusters(rng), rng, groups="site"),
    "weighted independence": lambda rng: independence(survey(rng, 300), weight="w"),
    "clustered independence": lambda rng: independence(clusters(rng), groups="site"),
    "clustered joint ranking": lambda rng: joint_ranking(clusters(rng)),
}


@pytest.mark.parametrize("name", NULLS)
def test_a_test_keeps_its_level_under_a_design(name):
    assert sum(NULLS[name](rng) <= 0.05 for rng in np.random.default_rng(0).spawn(30)) <= 4


def test_design_weights_give_the_population_s_answer():
    rows = survey(np.random.default_rng(0), 1200)
    sample, line = rk.Sample(rows[["x", "w"]], weight="w"), {"x": [-1.0, 1.0]}
    assert_allclose(rk.conditional_density(sample, rows.y).predict(line), 0, atol=0.15)
    assert_allclose(rk.classify(sample, rows.y > 0).predict_proba(line), 0.5, atol=0.07)
    assert rk.mutual_information(sample, rows.y).estimate < 0.2 * rk.mutual_information(rows.x, rows.y).estimate
    target = {"x": np.random.default_rng(1).normal(size=2000)}
    assert rk.class_shares(sample, rows.x > 0, target).source_shares[True] == pytest.approx(0.5, abs=0.04)


def test_an_effect_is_the_population_s():
    rng = np.random.default_rng(0)
    kind, took = rng.random((2, 3000)) < 0.5
    table = pd.DataFrame(
        {"x": rng.normal(size=3000), "took": took, "y": 3 * kind * took + rng.normal(size=3000), "w": 1 + 4 * kind}
    )
    found = rk.treatment_effect(rk.Sample(table[rng.random(3000) < 1 / table.w], weight="w"), "took", "y")
    assert found.estimate == pytest.approx(1.5, abs=2.5 * found.standard_error)
    assert (found.left_out["w"], found.standard_error < 0.15) == ("design weight", True)


def test_no_model_is_scored_on_the_groups_that_it_learnt():
    rng = np.random.default_rng(0)
    rows = clusters(rng, 50, 8).assign(z=lambda t: rng.normal(size=50)[t.site])
    sample, target = rk.Sample(rows[["x", "z", "site"]], groups="site"), rows[["x", "z"]]
    assert rk.classify(sample, rows.site % 2).accuracy < 0.65
    assert rk.target_score(KNeighborsRegressor(), sample, rows.y, target).source_score < 0
    assert rk.conditional_density(sample, rows.y).log_likelihood < -1.25  # a standard normal's is −1.42
    with pytest.raises(rk.InputError, match="cv parts the rows of a group"):
        rk.target_score(KNeighborsRegressor(), sample, rows.y, target, cv=KFold(3, shuffle=True))


def test_a_margin_is_matched_though_its_column_makes_the_groups():
    rows = pd.DataFrame({"state": np.repeat(list("abcdefghijkl"), 20), "age": np.tile(np.arange(20, 60, 2), 12)})
    shares = dict(zip("abcdefghijkl", np.repeat([0.1, 0.2 / 3], 6), strict=True))
    target = rk.Sample({"state": list(shares), "n": [round(3000 * each) for each in shares.values()]}, count="n")
    by_margin = rk.importance_weights(rows, rk.Margins({"state": shares, "age": 39}), source_groups="state")
    by_table = rk.importance_weights(rk.Sample(rows, groups="state"), target, calibrate="state")
    for found in (by_margin, by_table):
        assert found.mean("state").estimate == pytest.approx(shares)


def test_a_keyword_is_short_for_a_sample_and_cannot_go_beside_it(tables):
    a, b = tables
    weights = np.exp(a.area / 3)
    assert_array_equal(
        rk.importance_weights(rk.Sample(a, weight=weights), b).weights,
        rk.importance_weights(a, b, source_weight=weights).weights,
    )
    with pytest.raises(rk.InputError, match="its own weight, so source_weight cannot"):
        rk.importance_weights(rk.Sample(a, weight=weights), b, source_weight=weights)


def test_a_lack_of_overlap_has_one_code_and_decides_the_verdict(tables):
    a = tables[0][["area", "sales"]]
    far = a.assign(area=a.area + 30)
    calls = [
        lambda: rk.importance_weights(a, far),
        lambda: rk.explain_change(a, far, "sales"),
        lambda: rk.logged_score(a[["area"]], a.sales, a.area, far[["area"]]),
        lambda: rk.density_ratio(far, a),
        lambda: rk.divergence(far, a),
    ]
    for call in calls:
        with pytest.warns(rk.RatioWarning):
            found = call()
        first = found.to_dict()["diagnostics"][0]
        assert (first["code"], first["severity"], first["column"]) == ("poor_overlap", "severe", "area")
        assert getattr(found, "verdict", "no overlap") == "no overlap"


def test_every_task_takes_the_same_answer_for_the_event():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 1))
    is_fraud, said = rng.random(400) < expit(2 * x[:, 0] - 1), x[:, 0] > 1
    y, guess = (np.where(each, "fraud", "not fraud") for each in (is_fraud, said))
    table = pd.DataFrame({"x": x[:, 0], "y": y, "took": rng.random(400) < 0.5})
    model = LogisticRegression().fit(x, y)
    found = [
        rk.logged_score(x, y, guess, x, scoring="recall"),
        rk.target_score(model, x, y, x, scoring="recall", cv="prefit"),
        rk.adapt(model, x, y, x, scoring="recall"),
        rk.treatment_effect(table, "took", "y"),
        rk.explain_change(table[:200], table[200:], "y"),
    ]
    assert [each.positive for each in found] == ["fraud"] * 5
    assert all("fraud" in repr(each) for each in found)
    assert found[0].source_score == said[is_fraud].mean()
    assert found[1].source_score == np.mean(model.predict(x)[is_fraud] == "fraud")
    for column in model.predict_proba(x).T:  # the labelled rows show whose a lone probability is
        assert rk.logged_score(x, y, column, x).source_score > 0.8
