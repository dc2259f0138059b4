import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.stats import norm

from ratiokit import RatioWarning, two_sample_test
from ratiokit._compare.two_sample.permuted_sums import permuted_sums
from ratiokit._compare.two_sample.statistics import combined_neg_log_p
from ratiokit._compare.two_sample.units import Units
from ratiokit._core.permutation import combine, neg_log_p, relabellings
from ratiokit._core.samples import WeightedRows


def test_the_effect_of_a_normal_shift_is_the_root_of_twice_the_relative_divergence(rng):
    def integrand(x):
        return (norm.pdf(x - 1) - norm.pdf(x)) ** 2 / (norm.pdf(x - 1) + norm.pdf(x)) / 2

    found = two_sample_test(rng.normal(1, 1, 6000), rng.normal(size=14_000), n_resamples=19)
    assert found.effect_size == pytest.approx(np.sqrt(quad(integrand, -8, 9)[0]), abs=0.02)
    assert found.pvalue == 1 / 20


def test_the_effect_of_a_flag_is_the_phi_coefficient_of_equal_tables():
    found = two_sample_test(np.arange(4000) < 800, np.arange(9000) < 5400, n_resamples=19)
    assert found.column_effects[0] == pytest.approx((0.6 - 0.2) / 2 / np.sqrt(0.4 * 0.6), abs=0.002)


def test_one_matrix_product_equals_refitting_under_each_labelling(rng):
    def members(differences, covariance):
        return (differences * np.linalg.solve(covariance, differences.T).T).sum(axis=1)[:, None], np.ones(1)

    rows, first = rng.normal(size=(50, 3)), np.arange(50) < 20
    (sums,) = permuted_sums(
        lambda block: [block], WeightedRows(rows), first, Units.of_rows(first, rng), 30, np.random.default_rng(1)
    )
    (labellings,) = relabellings(first, [slice(0, 50)], 30, np.random.default_rng(1))
    explained = [
        np.var(np.c_[rows, first | True] @ np.linalg.lstsq(np.c_[rows, first | True], y)[0]) for y in labellings()
    ]
    assert_allclose(combined_neg_log_p(members, sums), combine(neg_log_p(np.array(explained)[:, None])), rtol=1e-3)


def test_the_level_holds_on_raw_tables(table):
    found = [two_sample_test(table(40), table(25), n_resamples=39, random_state=k) for k in range(60)]
    # Of 60 draws at level 0.1, more than 13 reject once in 500 runs.
    assert 1 <= sum(each.pvalue <= 0.1 for each in found) <= 13
    assert sum(min(each.column_pvalues.values()) <= 0.1 for each in found) <= 13


@pytest.mark.parametrize(("change", "column"), [({"gaps": 0.3}, "amount"), ({"kinds": "abcz"}, "kind")])
def test_more_gaps_and_new_categories_are_differences(table, shown, change, column):
    found = two_sample_test(table(300), table(200, **change))
    assert found.pvalue == 0.001
    assert [name for name, p in found.column_pvalues.items() if p < 0.01] == [column]
    assert found.left_out == {"version": "constant"}
    assert f"shows in {column}" in shown(found)


def test_a_change_of_correlation_is_found_though_no_column_changes(rng):
    a, b = rng.normal(size=(300, 2)), rng.normal(size=(200, 2)) @ [[1, 0.8], [0, 0.6]]
    found = two_sample_test(a, b)
    assert found.pvalue == 0.001
    assert min(found.column_pvalues.values()) > 0.01


def test_units_column_order_and_threads_do_not_matter(table):
    a, b = table(90), table(60)
    found = two_sample_test(a, b, n_jobs=1)
    a, b = (each.assign(amount=1e6 + 1e3 * each.amount) for each in (a, b))
    other = two_sample_test(a, b[b.columns[::-1]], n_jobs=2)
    assert other.statistic == pytest.approx(found.statistic, rel=1e-3)
    assert other.column_pvalues == pytest.approx(found.column_pvalues, abs=0.003)


def test_constant_tables_differ_wholly_or_not_at_all(shown):
    same, other = (two_sample_test(np.ones(30), np.full(20, value)) for value in (1, 2))
    assert (same.pvalue, same.effect_size) == (1, 0)
    assert "no difference found" in shown(same)
    assert (other.pvalue, other.effect_size) == (0.001, pytest.approx(1, abs=0.01))
    with pytest.raises(ValueError, match="exclude names 'x'"):
        two_sample_test(np.ones(30), np.ones(20), exclude="x")


@pytest.mark.parametrize("options", [{"method": "ulsif"}, {"n_components": 1}])
def test_a_named_method_is_tested_on_rows_that_it_has_not_seen(rng, options):
    a, b = rng.normal(size=(120, 2)), rng.normal(size=(90, 2))
    assert two_sample_test(a, b, **options).pvalue > 0.01
    assert two_sample_test(a, b + np.array([1.5, 0]), **options).pvalue == 0.001


def test_a_correlation_among_many_columns_is_found_though_no_column_changes(rng):
    a, b = rng.normal(size=(2, 500, 10))
    b[:, 1] = 0.5 * b[:, 0] + 0.75**0.5 * b[:, 1]
    assert two_sample_test(a, b[:400], n_resamples=199).pvalue <= 0.01


def test_a_fine_pattern_is_found_though_margins_and_correlations_agree(rng):
    a, b = rng.random((2, 1000, 2))
    b = b[np.floor(6 * b).sum(axis=1) % 2 == 0]  # a chessboard's white squares
    assert two_sample_test(a, b, n_resamples=199).pvalue <= 0.01


def test_noise_is_no_effect(rng):
    assert two_sample_test(rng.normal(size=(200, 5)), rng.normal(size=(300, 5)), n_resamples=19).effect_size < 0.15


def shops(rng, names, shift=0.0, level=None):
    shop = np.repeat(np.arange(len(names)), rng.integers(3, 25, len(names)))
    level = rng.normal(size=len(names)) if level is None else level
    return {"shop": np.array(names)[shop], "x": level[shop] + rng.normal(shift, 0.5, len(shop))}


@pytest.mark.parametrize("second", [range(20, 50), range(20), range(10, 40)], ids=["apart", "shared", "partly"])
@pytest.mark.parametrize("method", ["auto", "ulsif"])
@pytest.mark.filterwarnings("ignore:groups leaves only")
def test_groups_hold_the_level_and_keep_power(rng, second, method):
    def run(shift):
        return two_sample_test(
            shops(rng, range(20)), shops(rng, second, shift), groups="shop", n_resamples=99, method=method
        )

    null = [run(0) for _ in range(40)]
    assert np.mean([each.pvalue for each in null]) == pytest.approx(0.5, abs=0.13)
    assert np.mean([each.effect_size for each in null]) < 0.15
    assert run(3).pvalue <= 0.05


def test_the_same_groups_in_both_tables_show_a_shift_that_is_small_beside_their_differences(rng):
    level = 3 * rng.normal(size=30)
    a = shops(rng, range(30), 0, level)
    found = two_sample_test(a, a | {"x": rng.normal(level[a["shop"]] + 0.3, 0.5)}, groups="shop")
    assert found.left_out == {"shop": "groups"}
    assert found.pvalue <= 0.05


def test_too_few_groups_warn(rng):
    with pytest.warns(RatioWarning, match="only 3 groups"):
        two_sample_test(shops(rng, range(3)), shops(rng, range(3, 40)), groups="shop")


@pytest.mark.parametrize("pair", [(0, 1), (38, 39)])
def test_a_new_correlation_is_found_in_any_pair_of_a_wide_table(rng, pair):
    a, b = rng.normal(size=(500, 40)), rng.normal(size=(400, 40))
    b[:, pair[1]] = b[:, pair] @ [0.6, 0.8]
    assert two_sample_test(a, b).pvalue < 0.02


def test_resamples_that_would_exhaust_memory_are_refused_at_once(rng):
    with pytest.raises(ValueError, match="n_resamples"):
        two_sample_test(*rng.normal(size=(2, 20, 1000)), n_resamples=100_000)


def test_many_related_columns_give_no_effect_by_chance_and_keep_a_real_one():
    rng = np.random.default_rng(0)
    lift = rng.normal(size=(12, 150))

    def embedded(size, shift):
        return (rng.normal(size=(size, 12)) + shift * np.eye(12)[0]) @ lift + 0.1 * rng.normal(size=(size, 150))

    null, moved = (two_sample_test(embedded(400, each), embedded(300, 0), n_resamples=99) for each in (0, 0.8))
    assert null.effect_size == 0 < max(null.column_effects.values())
    assert 0.2 < moved.effect_size < 0.37  # the truth, δ / √(4 + δ²), less the allowance for noise


@pytest.mark.parametrize("sizes", [(150, 40), (1500, 700)])
def test_an_evenly_split_category_raises_no_false_alarm(rng, sizes):
    """The product of its two indicators is constant, and must not be tested on its rounding errors."""

    def table(size):
        return {"x": rng.normal(size=size), "arm": np.resize(["a", "b"], size)}

    assert np.median([two_sample_test(*map(table, sizes), n_resamples=99).pvalue for _ in range(7)]) > 0.1


def test_a_constant_feature_differs_under_no_labelling(rng):
    in_a = np.arange(900) < 650
    (sums,) = permuted_sums(
        lambda rows: [rows], WeightedRows(np.full((900, 3), 0.7)), in_a, Units.of_rows(in_a, rng), 19, rng
    )
    assert not sums.differences.any()


@pytest.mark.parametrize("sizes", [(1000, 1100), (400, 3000)])
def test_what_is_learnt_of_many_levels_does_not_tell_like_tables_apart(sizes):
    def pvalue(seed):
        rng = np.random.default_rng(seed)
        a, b = ({"item": np.char.add("i", rng.integers(150, size=n_rows).astype(str))} for n_rows in sizes)
        return two_sample_test(a, b, n_resamples=39).pvalue

    assert np.median([pvalue(seed) for seed in range(7)]) > 0.15
