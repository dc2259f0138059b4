import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import false_discovery_control
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

from ratiokit import RatioOutlierDetector, RatioWarning, detect_outliers


@pytest.mark.parametrize("ties", [False, True])
def test_ordinary_rows_are_flagged_at_most_at_the_level(rng, ties):
    draws = rng.integers(0, 3, (10, 300, 3)) if ties else rng.normal(size=(10, 300, 3))
    share = np.mean([detect_outliers(rows[:200], rows[200:], alpha=0.1).flags for rows in draws])
    assert (0 if ties else 0.06) <= share < 0.14


def test_new_categories_moved_constants_and_first_gaps_are_odd(table, shown):
    reference, new = table(300, gaps=0), table(60, gaps=0)
    new.loc[0, "kind"], new.loc[1, "version"], new.loc[2, "amount"] = "z", 8, np.nan
    found = detect_outliers(reference, new)
    assert found.flags[:3].all()
    blamed = found._oddest.set_index("position").loc[[0, 1, 2], ["oddest column", "is"]]
    assert blamed.to_numpy().tolist() == [["kind", "rare"], ["version", "high"], ["amount", "missing"]]
    assert "rows flagged" in shown(found)


@pytest.mark.parametrize(("n_reference", "n_columns"), [(1000, 1), (1000, 3), (5100, 2)])
def test_a_lone_remote_row_stands_out_among_many(rng, n_reference, n_columns):
    new = rng.normal(size=(1500, n_columns))
    new[0] = 8
    found = detect_outliers(rng.normal(size=(n_reference, n_columns)), new)
    assert found.scores.argmax() == 0
    assert found.pvalues[0] < 0.002


def test_a_group_inside_the_reference_is_found_and_hides_no_remote_row(rng):
    new = rng.normal(size=(400, 3))
    new[:60] *= 0.05
    new[-1] = 8
    found = detect_outliers(rng.normal(size=(500, 3)), new)
    assert found.flags[:60].mean() > 0.9
    assert found.flags[-1]


def test_false_discovery_control_is_benjamini_and_hochberg_s(rng):
    new = rng.normal(size=(100, 2))
    new[:10] += 6
    found = detect_outliers(rng.normal(size=(400, 2)), new, correction="fdr", alpha=0.1)
    assert_array_equal(found.flags, false_discovery_control(found.pvalues) <= 0.1)
    assert found.flags[:10].all()
    assert found.flags[10:].sum() <= 4


def test_units_and_the_order_of_new_rows_do_not_matter(rng):
    reference, new = rng.normal(size=(150, 2)), rng.normal(size=(50, 2))
    found, other = detect_outliers(reference, new), detect_outliers(5 + reference * 1e3, 5 + new[::-1] * 1e3)
    assert_allclose(other.scores[::-1], found.scores, atol=1e-3)


def test_constant_tables_have_no_outlier():
    assert detect_outliers(np.ones(50), [1, 1]).pvalues.tolist() == [1, 1]
    assert detect_outliers(np.ones(50), [1, 2]).flags.tolist() == [False, True]


def test_a_reference_too_small_to_flag_says_so(rng):
    with pytest.warns(RatioWarning, match="no p-value is below 0.0909"):
        detect_outliers(rng.normal(size=10), [9.0])
    found = detect_outliers(rng.normal(size=99), rng.normal(size=50), correction="fdr")
    assert "cannot flag fewer than 10 rows" in repr(found)


def test_a_named_method_finds_a_group(rng):
    new = rng.normal(size=(100, 2))
    new[:25] += 4
    assert detect_outliers(rng.normal(size=(150, 2)), new, method="ulsif").flags[:25].mean() > 0.9


def test_the_detector_flags_about_alpha_of_fresh_inliers(rng):
    detector = RatioOutlierDetector(alpha=0.1).fit(rng.normal(size=(1000, 3)))
    assert np.mean(detector.predict(rng.normal(size=(3000, 3))) == -1) == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("jitter", [0, 1e-4])
def test_a_pile_of_copies_is_never_odd(rng, jitter):
    rows = np.where(rng.random((3000, 1)) < 0.4, jitter * rng.normal(size=(3000, 4)), rng.exponential(size=(3000, 4)))
    rows[-30:] += 4
    found, is_piled = detect_outliers(rows[:1500], rows[1500:]), np.abs(rows[1500:]).max(axis=1) < 0.01
    assert found.flags[-30:].all()
    assert not found.flags[is_piled].any()


def test_pairs_of_copies_are_no_evidence(rng):
    rows = rng.permutation(np.tile(rng.normal(size=(1000, 6)), (2, 1)))
    rows[-20:] *= 2
    scores = detect_outliers(rows[:1000], rows[1000:]).scores
    assert roc_auc_score(np.arange(1000) >= 980, scores) > 0.9


def test_the_detector_alone_catches_as_many_as_a_local_outlier_factor(rng):
    tight, loose = 0.2 * rng.normal(size=(700, 5)), 8 + rng.normal(size=(700, 5))
    planted = np.r_[0.7 * rng.normal(size=(50, 5)), 8 + 2.5 * rng.normal(size=(50, 5))]
    inliers = np.r_[tight, loose]
    peer = LocalOutlierFactor(novelty=True, contamination=0.05).fit(inliers)
    caught = [np.mean(each.predict(planted) == -1) for each in (RatioOutlierDetector().fit(inliers), peer)]
    assert caught[0] >= caught[1] - 0.05


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_any_move_in_a_constant_column_is_odd_to_the_detector(rng, unit):
    detector = RatioOutlierDetector().fit(np.c_[rng.normal(size=200), np.full(200, unit)])
    assert detector.predict([[0, unit], [0, 1.01 * unit]]).tolist() == [1, -1]


@pytest.mark.parametrize("held", [5, 15])
@pytest.mark.parametrize(("usual", "code"), [(range(30, 70), 999), (list("ABC"), "E")])
def test_a_rare_code_that_has_become_common_is_flagged(rng, usual, code, held):
    reference, new = rng.choice(usual, 600), rng.choice(usual, 300)
    reference[:held] = new[:60] = code
    found = detect_outliers(reference, new)
    assert found.flags[:60].all()
    assert found.flags[60:].mean() < 0.08


def test_the_detector_alone_ranks_a_table_of_booleans_as_well_as_nearest_neighbours(rng):
    usual, odd = np.repeat([0.4, 0.05], 15), np.repeat([0.1, 0.05, 0.25], [15, 5, 10])
    inliers, new = rng.random((800, 30)) < usual, rng.random((600, 30)) < np.repeat([usual, odd], 300, axis=0)
    distances = NearestNeighbors().fit(inliers / inliers.std(axis=0)).kneighbors(new / inliers.std(axis=0))[0]
    scores = -RatioOutlierDetector().fit(inliers).score_samples(new), distances.mean(axis=1)
    ours, theirs = (roc_auc_score(np.arange(600) >= 300, each) for each in scores)
    assert ours > theirs - 0.03
