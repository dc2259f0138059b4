import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_circles
from sklearn.metrics import adjusted_rand_score

from ratiokit import SMIC, RatioWarning, cluster
from ratiokit._dependence.structure.cluster_columns import _has_modes
from ratiokit._dependence.structure.eigenpartition import _leading_vectors
from ratiokit._dependence.structure.smic import _information

UNIFORM = np.random.default_rng(0).uniform(size=(60, 3))


def test_rings_that_k_means_cuts_across_are_found_and_extended_to_new_rows():
    (X, ring), (new, new_ring) = (make_circles((160, 80), noise=0.04, factor=0.4, random_state=seed) for seed in (0, 1))
    model = SMIC(2).fit(X)
    assert adjusted_rand_score(ring, KMeans(2, random_state=0).fit_predict(X)) < 0.1
    assert_array_equal(model.labels_, ring)
    assert_array_equal(model.predict(new), new_ring)


@pytest.mark.parametrize("count", [2, 20])
def test_the_analytic_solution_attains_the_greatest_trace(count):
    kernel = np.exp(-20 * np.sum((UNIFORM[:, None] - UNIFORM) ** 2, axis=2))
    kernel /= np.sqrt(np.outer(kernel.sum(axis=1), kernel.sum(axis=1)))
    vectors = _leading_vectors(sparse.csr_array(kernel), count)
    assert_allclose(np.trace(vectors.T @ kernel @ vectors), np.linalg.eigvalsh(kernel)[-count:].sum())


def test_the_information_of_separate_groups_is_half_their_number_less_one():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [150, 100, 80])
    rows = rng.normal(size=(330, 2)) + 20 * np.eye(3, 2)[labels]
    model = SMIC(3).fit(rows)
    assert_array_equal(model.labels_, labels)
    assert model.smi_ == pytest.approx(1, abs=0.1)
    assert _information(rng.permutation(rows), labels) < 0.01


@pytest.mark.parametrize("correlation", [0, 0.7])
def test_one_cloud_has_no_clusters_and_the_summary_says_so(correlation):
    rows = np.random.default_rng(0).multivariate_normal([0] * 3, correlation + (1 - correlation) * np.eye(3), 200)
    with pytest.warns(RatioWarning, match="No clusters were found"):
        found = cluster(rows, 3)
    assert found.separation < 0.3
    assert [each.code for each in found.diagnostics] == ["no_clusters"]
    assert "no clusters found, only 3 pieces" in str(found)


def test_a_flat_sample_seldom_has_two_modes():
    rng = np.random.default_rng(0)
    assert sum(_has_modes(each, rng) for each in rng.random((60, 60, 1))) <= 3


def test_rings_stand_apart():
    assert cluster(make_circles(300, noise=0.04, factor=0.4, random_state=0)[0], 2).separation > 0.85


def test_idle_columns_weak_categories_and_missing_values_do_not_decide():
    rng, (flowers, species) = np.random.default_rng(0), load_iris(return_X_y=True, as_frame=True)
    table = flowers.assign(paid=rng.choice(["yes", "no"], 150), stars=rng.integers(1, 6, 150), age=rng.normal(size=150))
    table["early"] = rng.random(150) < 0.2 + 0.3 * species
    table.iloc[::9, 0] = np.nan
    found = cluster(table, 3)
    assert found.left_out == dict.fromkeys(["paid", "stars", "age"], "no structure")
    assert adjusted_rand_score(species, found.labels) > 0.85


def test_categories_that_agree_decide():
    rng, kind = np.random.default_rng(0), np.arange(300) % 3
    answers = np.array(list("abc"))[np.where(rng.random((5, 300)) < 0.85, kind, rng.integers(3, size=(5, 300)))]
    table = pd.DataFrame(answers.T).assign(age=rng.normal(size=300))
    found = cluster(table, 3)
    assert adjusted_rand_score(kind, found.labels) > 0.9
    assert_array_equal(found.predict(table), found.labels)


def test_a_number_with_two_modes_counts_though_it_depends_on_no_other():
    rng, side = np.random.default_rng(0), np.arange(200) % 2
    found = cluster(np.c_[rng.normal(7 * side), rng.normal(size=(200, 4))], 2)
    assert list(found.columns) == [0]
    assert adjusted_rand_score(side, found.labels) > 0.95


def test_a_faint_shift_in_many_columns_keeps_them():
    rng, side = np.random.default_rng(0), np.arange(200) % 2
    assert adjusted_rand_score(side, cluster(rng.normal(size=(200, 40)) + 0.7 * side[:, None], 2).labels) > 0.8


def test_a_raw_table_with_gaps_text_a_constant_and_a_copy():
    rng, group = np.random.default_rng(0), np.repeat([0, 1], [50, 30])
    spend = rng.normal(size=80) + 12 * group
    table = pd.DataFrame({"id": range(80), "spend": spend, "cents": 100 * spend, "shop": "one"})
    table["plan"] = np.where(group, "paid", None)
    with pytest.warns(RatioWarning, match="'id' was left out"):
        found = cluster(table, 2)
    assert found.left_out == {"id": "identifier", "shop": "constant"}
    assert found.to_dict()["labels"] == group.tolist()
    assert_array_equal(found.predict(table.iloc[::-1, ::-1]), group[::-1])


def test_copies_of_a_row_share_its_cluster():
    assert_array_equal(cluster(np.repeat(UNIFORM[:3], [9, 7, 5], axis=0), 3).labels, [0] * 9 + [1] * 7 + [2] * 5)


def test_a_graph_in_many_more_pieces_than_clusters_is_solved():
    assert set(SMIC(3, n_neighbors=1).fit(UNIFORM).labels_) == {0, 1, 2}


@pytest.mark.parametrize(
    ("rows", "count", "message"),
    [
        (UNIFORM, 0, "from 1 to 60"),
        (UNIFORM, 2.5, "whole number"),
        (np.repeat(UNIFORM[:3], 20, axis=0), 4, "3 distinct rows"),
        (np.sqrt(np.arange(2000)), 101, "2,000 distinct rows.*to 100"),
        (np.ones((20, 2)), 2, "constant"),
    ],
)
def test_more_clusters_than_the_rows_allow_are_refused(rows, count, message):
    with pytest.raises(ValueError, match=message):
        cluster(rows, count)


def test_long_clusters_that_lie_close_are_found_in_their_own_metric():
    rng, side = np.random.default_rng(1), np.arange(300) % 2
    rows = np.c_[rng.normal(5 * side), 8 * rng.normal(size=(300, 3))] @ np.linalg.qr(rng.normal(size=(4, 4)))[0]
    assert abs(np.corrcoef(SMIC(2).fit(rows).labels_, side)[0, 1]) > 0.9
