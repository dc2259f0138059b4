import numpy as np
import pytest

from ratiokit import AutoRatio, datasets


def test_a_rotated_shift_is_found_by_the_subspace_candidate():
    numerator, denominator, truth, _ = datasets.make_hidden_shift(900, 1200, n_columns=10)
    model = AutoRatio().fit_samples(numerator, denominator)
    assert max(model.candidates_, key=lambda each: each["weight"])["model"] == "subspace"
    ratio = truth(denominator)
    assert np.abs(model.predict(denominator) - ratio).mean() < 0.35 * np.abs(1 - ratio).mean()


@pytest.mark.parametrize("n_columns", [1, 4, 20])
@pytest.mark.parametrize("copies", [1, 3])
def test_without_a_shift_the_ratio_is_exactly_one(n_columns, copies):
    rows = np.repeat(np.random.default_rng(0).exponential(size=(500, n_columns)), copies, axis=0)
    assert (AutoRatio().fit(rows, np.arange(len(rows)) < 200 * copies).predict(rows) == 1).all()


def test_weights_that_undo_the_shift_leave_none():
    numerator, denominator, truth = datasets.make_gaussian_shift(600, 900, n_columns=2)
    X, weights = np.r_[numerator, denominator], np.r_[np.ones(600), truth(denominator)]
    assert (AutoRatio().fit(X, np.arange(1500) < 600, weights).predict(X) == 1).all()


def test_the_order_of_the_columns_does_not_matter():
    numerator, denominator, _, _ = datasets.make_hidden_shift(900, 700, n_columns=4)
    straight = AutoRatio().fit_samples(numerator, denominator).predict(denominator)
    backward = AutoRatio().fit_samples(numerator[:, ::-1], denominator[:, ::-1]).predict(denominator[:, ::-1])
    assert straight.std() > 0.1
    np.testing.assert_allclose(backward, straight, rtol=1e-4)


def test_a_sharp_region_among_idle_columns_is_found_by_the_trees():
    def truth(rows):
        return (0.3 + 5.6 * (rows[:, :3] > 0.5).all(axis=1)) * 1.0

    rng = np.random.default_rng(0)
    pool, denominator, fresh = rng.random((3, 20_000, 6))
    numerator = pool[rng.choice(len(pool), 3000, replace=False, p=truth(pool) / truth(pool).sum())]
    model = AutoRatio().fit_samples(numerator, denominator[:4000])
    assert np.abs(model.predict(fresh) - truth(fresh)).mean() < 0.3 * np.abs(1 - truth(fresh)).mean()
    assert sum(each["weight"] for each in model.candidates_ if each["model"] == "trees") > 0.5


@pytest.mark.parametrize("seed", range(4))
def test_a_hidden_shift_is_found_on_few_rows(seed):
    numerator, denominator, truth, _ = datasets.make_hidden_shift(500, 500, n_columns=10, random_state=seed)
    fresh = np.random.default_rng(9).normal(size=(500, 10))
    # The constant 1 errs by 0.53.
    assert np.abs(AutoRatio().fit_samples(numerator, denominator).predict(fresh) - truth(fresh)).mean() < 0.3
