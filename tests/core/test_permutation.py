from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2, chisquare

from ratiokit._core.parallel import blocks, threads
from ratiokit._core.permutation import combine, neg_log_p, permuted, pvalue, relabellings, stepdown_pvalues


def masks(first, block, count):
    deals = relabellings(first, blocks(len(first), block), count, np.random.default_rng(0))
    return np.hstack([assign_folds() for assign_folds in deals])


def test_relabelling_in_blocks_draws_every_subset_equally_often():
    first = np.arange(7) < 3
    found = masks(first, 3, 7000)
    assert_array_equal(found[0], first)
    counts = Counter(tuple(np.flatnonzero(row)) for row in found[1:])
    assert set(counts) == set(combinations(range(7), 3))
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_the_pvalue_approaches_that_of_full_enumeration():
    values = np.array([5.0, 3, 3, 1, 4, 3, 2, 1, 1, 2])
    exact = np.mean([sum(subset) >= values[:4].sum() for subset in combinations(values, 4)])
    assert pvalue(masks(np.arange(10) < 4, 4, 20_000) @ values) == pytest.approx(exact, abs=0.01)


def test_the_observed_statistic_and_its_ties_are_counted():
    assert pvalue(np.array([9.0, 1, 2, 3])) == 0.25
    assert pvalue(np.array([0.1 + 0.2, 0.3, 0.2, 0.1])) == 0.5
    assert pvalue(np.zeros(4)) == 1


def test_orders_begin_with_the_observed_one_whatever_the_threads():
    found = []
    for n_jobs in (1, 3):
        with threads(n_jobs):
            found.append(permuted(lambda orders: orders, 12, 50, np.random.default_rng(0), 7))
    assert_array_equal(*found)
    assert_array_equal(found[0][0], np.arange(12))
    assert_array_equal(np.sort(found[0]), np.tile(np.arange(12), (51, 1)))
    assert len(np.unique(found[0], axis=0)) == 51


def test_stepdown_pvalues_follow_their_definition():
    statistics = np.random.default_rng(0).exponential(size=(200, 5))
    statistics[0] = [3, 0.5, 7, 2.9, 1.5]
    remaining, expected, last = list(np.argsort(-statistics[0])), np.empty(5), 0
    while remaining:
        last = max(last, np.mean(statistics[:, remaining].max(axis=1) >= statistics[0, remaining[0]]))
        expected[remaining.pop(0)] = last
    assert_allclose(stepdown_pvalues(statistics), expected)


def test_surprise_is_near_minus_log_p_and_zero_information_is_harmless():
    draws = np.random.default_rng(0).chisquare(5, (20_000, 1))
    draws[0] = chi2.isf(0.01, 5)
    assert neg_log_p(draws)[0, 0] == pytest.approx(np.log(100), abs=0.15)
    assert_allclose(neg_log_p(np.ones((5, 1))), np.log(2))


def test_combining_is_the_log_of_a_weighted_mean_and_cannot_overflow():
    assert combine(np.log([2.0, 10]), np.array([3, 1])) == pytest.approx(np.log(4))
    assert combine(np.array([5000.0, 0])) == pytest.approx(5000 - np.log(2))


def test_every_labelling_in_turn_as_the_observed_one_gives_uniform_pvalues():
    members = np.random.default_rng(0).chisquare([1, 3, 10], (20, 3))
    found = [pvalue(combine(neg_log_p(np.roll(members, k, axis=0)))) for k in range(20)]
    assert_allclose(np.sort(found), np.arange(1, 21) / 20)
