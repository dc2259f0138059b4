"""The one learner: its blend against closed forms, its held-out values, and its growth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from ratiokit._core import progress
from ratiokit._core.losses import SquaredLoss
from ratiokit._core.ranks import Binner
from ratiokit._core.stack import Learned, learning
from ratiokit._core.stack.blending import blend


def names(learned):
    return {each.name for each in learned.stack.members}


def test_a_blend_is_non_negative_least_squares(rng):
    good, also, noise = rng.normal(size=(3, 20_000))
    y = 0.5 + 0.7 * good + 0.3 * also - 0.4 * noise
    found = blend([good, also, noise], SquaredLoss(y, np.full(len(y), 1 / len(y)), len(y)))
    assert_allclose([found.intercept, *found.weights], [0.5, 0.7, 0.3, 0], atol=0.01)


def test_a_number_is_learnt_in_its_own_units(rng):
    rows, fresh = rng.normal(size=(600, 3)), rng.normal(size=(300, 3))

    def truth(x):
        return 1e6 + 1e3 * (np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2])

    learned = Learned.fit(rows, truth(rows) + 200 * rng.normal(size=600), rng)
    assert np.median(abs(learned(fresh) - truth(fresh))) < 120


@pytest.mark.parametrize("n_classes", [2, 4])
def test_classes_get_their_true_probabilities(rng, n_classes):
    rows, slopes = rng.normal(size=(1500, 3)), rng.normal(size=(3, n_classes))
    chances = softmax(rows @ slopes + np.arange(n_classes) / 2, axis=1)
    y = (rng.random((len(rows), 1)) > chances.cumsum(axis=1)).sum(axis=1)
    learned = Learned.fit(rows, y, rng, n_classes=n_classes)
    assert abs(learned(rows) - chances).mean() < 0.035
    assert_allclose(learned.held_out.sum(axis=1), 1)


def test_held_out_values_know_nothing_of_noise_even_in_copied_rows(rng):
    rows, y = np.repeat(rng.normal(size=(200, 4)), 3, axis=0), np.repeat(rng.normal(size=200), 3)
    assert np.mean((Learned.fit(rows, y, rng).held_out - y) ** 2) > 0.9 * y.var()


def test_weights_count(rng):
    rows, y = rng.normal(size=(800, 2)), rng.integers(2, size=800)
    assert_allclose(Learned.fit(rows, y, rng, n_classes=2, weights=1.0 + 2 * y)(rows)[:, 1].mean(), 0.75, atol=0.04)


def test_an_easy_long_table_takes_no_costly_member(rng):
    rows = rng.normal(size=(5000, 3))
    learned = Learned.fit(rows, (rng.random(5000) < expit(rows[:, 0])).astype(int), rng, n_classes=2)
    assert not names(learned) & {"network", "deep trees"}


def test_further_rows_buy_accuracy_and_are_reported(rng, monkeypatch):
    monkeypatch.setattr(learning, "_VALIDATION_ROWS", 4000)
    mixtures, said = rng.normal(size=(14, 5)) / 2, []
    rows, fresh = rng.normal(size=(24_000, 14)), rng.normal(size=(2000, 14))

    def truth(x):
        return abs(x @ mixtures) @ [1, -1, 1, -1, 1]

    y = truth(rows) + rng.normal(size=len(rows))
    few = Learned.fit(rows[:4000], y[:4000], rng)
    token = progress.listener.set(said.append)
    many = Learned.fit(rows, y, rng)
    progress.listener.reset(token)
    assert "network" in names(many)
    assert np.std(many(fresh) - truth(fresh)) < 0.75 * np.std(few(fresh) - truth(fresh))
    assert said[1:] == ["Learning from 8,000 rows", "Learning from 24,000 rows"]
    assert np.corrcoef(many.held_out, truth(rows))[0, 1] > 0.95  # so they are in the rows' order


def test_bins_keep_a_rare_value_apart():
    column = np.r_[np.zeros(9990), np.full(5, 7.0), np.full(5, 9.0)][:, None]
    assert_array_equal(np.unique(Binner.fit(column, 100)(column), return_counts=True)[1], [9990, 5, 5])


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_no_member_predicts_a_group_from_its_own_rows(n_classes):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(90), 6)
    rows = rng.normal(size=(90, 3))[groups] + rng.normal(size=(540, 3)) / 20
    y = (np.arange(90) % (n_classes or 3))[groups]
    truth = np.eye(n_classes)[y] if n_classes else y

    def explained(**options):
        held_out = Learned.fit(rows, y, rng, n_classes=n_classes, **options).held_out
        return 1 - np.sum((held_out - truth) ** 2) / np.sum((truth - truth.mean(axis=0)) ** 2)

    assert explained() > 0.7
    assert explained(groups=groups) < 0.1
