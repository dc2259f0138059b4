import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ratiokit._core.held_out import cross_fitted
from ratiokit._core.ranks import Ranker
from ratiokit._core.samples import Pool, WeightedRows, distinct_rows, draw
from ratiokit._core.scaling import Scaler
from ratiokit._core.selection import Trial, grid, select


def pooled(rng, *rows):
    return Pool.draw([WeightedRows(each) for each in rows], 1000, rng)


def test_copies_of_a_row_form_one_unit(rng):
    a, b = rng.normal(size=(30, 2)), rng.normal(size=(50, 2))
    pool = pooled(rng, np.repeat(a, 3, axis=0), np.vstack([b, a[:5]]))
    assert_array_equal(pool.rows, np.vstack([a, b]))
    assert_allclose(pool.counts.sum(axis=1), [30, 55])


def test_rows_of_a_common_value_stay_separate_draws(rng):
    assert len(pooled(rng, rng.integers(3, size=(60, 1)), rng.integers(3, size=(90, 1)))) == 150


def test_mass_follows_weights_and_weightless_rows_are_left_out(rng):
    rows = rng.normal(size=(6, 1))
    pool = Pool.draw([WeightedRows(rows[:3], np.array([1.0, 0, 3])), WeightedRows(rows[3:])], 10, rng)
    assert_array_equal(pool.members[0], [0, 2])
    assert_allclose(pool.mass, [[0.25, 0.75, 0, 0, 0], [0, 0, 1 / 3, 1 / 3, 1 / 3]])


def test_a_draw_from_sorted_rows_is_even(rng):
    assert draw(100_000, 2000, rng).mean() == pytest.approx(50_000, rel=0.05)


def test_negative_zero_is_zero():
    assert_array_equal(distinct_rows(np.array([[1.0], [0.0], [-0.0], [1.0]]))[1], [0, 1, 1, 0])


@pytest.mark.parametrize(("size", "shared", "n_folds"), [(23, 0, 5), (23, 9, 5), (3, 2, 3), (2, 0, 2)])
def test_folds_partition_the_units_and_share_out_each_sample(rng, size, shared, n_folds):
    a = rng.normal(size=(size, 2))
    pool = pooled(rng, a, np.vstack([rng.normal(size=(41, 2)), a[:shared]]))
    folds = np.array(pool.folds(5, rng))
    assert len(folds) == n_folds
    assert_array_equal(folds.sum(axis=0), 1)
    assert np.ptp(folds.astype(int) @ (pool.mass > 0).T, axis=0).max() <= 1


def test_a_part_still_knows_its_rows(rng):
    samples = rng.normal(size=(20, 2)), np.repeat(rng.normal(size=(15, 2)), 2, axis=0)
    pool = pooled(rng, *samples)
    part = pool[pool.folds(3, rng)[0]]
    assert_allclose(part.mass.sum(axis=1), 1)
    for rows, members, units in zip(samples, part.members, part.units, strict=True):
        assert_array_equal(part.rows[units], rows[members])


def test_cross_fitting_keeps_order_and_hides_each_row_from_its_model(rng):
    pool = pooled(rng, rng.normal(size=(20, 1)), rng.normal(size=(30, 1)))
    found = cross_fitted(pool, pool.folds(4, rng), lambda part: lambda x: np.c_[x, np.isin(x, part.rows)])
    assert_array_equal(found, np.c_[pool.rows, np.zeros(50)])


def test_centres_are_distinct_and_come_from_the_chosen_sample(rng):
    pool = pooled(rng, rng.integers(3, size=(60, 1)), rng.integers(9, size=(90, 1)))
    assert sorted(pool.centers(50, rng, pool.numerator)[:, 0]) == [0, 1, 2]


def test_selection_skips_failed_trials_and_breaks_ties_toward_smoothness():
    losses = {4: np.nan, 3: 1.0, 2: 1.0, 1: 2.0}
    widths = grid("bandwidth", [1, 2, 3, 4], np.ones(1))
    assert select(lambda width: [Trial(width, 0, losses[width], None)], widths).bandwidth == 3


def test_scaler_resists_a_wild_value_and_spares_a_rare_category(rng):
    rows = np.c_[np.r_[1e12, rng.normal(size=499)], np.arange(500) < 3, np.full(500, 7)]
    assert_allclose(Scaler.fit(rows).scale, [1, 0.5, 1], rtol=0.25)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_scaler_takes_any_units(rng, unit):
    rows = rng.normal(size=(50, 2))
    assert_allclose(Scaler.fit(unit * rows)(unit * rows), Scaler.fit(rows)(rows))


def test_ranker_gives_mid_ranks():
    rows = np.array([[1.0], [2], [2], [5]])
    assert_allclose(Ranker.fit(rows)(rows)[:, 0], [0.125, 0.5, 0.5, 0.875])
