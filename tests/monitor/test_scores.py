"""A model's score on a batch, without its labels and with them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, mean_squared_error

from ratiokit import Monitor, RatioWarning

OPTIONS = {"response": "y", "prediction": "guess"}


def rows(n, seed, mean=0.0, spread=1.0):
    """The squared error has the mean exp(x), and so exp(mean + spread²/2) over a batch."""
    x, noise = np.random.default_rng(seed).normal(size=(2, n))
    x = mean + spread * x
    return pd.DataFrame({"x": x, "guess": 2 * x, "y": 2 * x + np.exp(x / 2) * noise})


@pytest.fixture(scope="module")
def monitor():
    return Monitor(rows(1500, 0), scoring="neg_mean_squared_error", **OPTIONS)


@pytest.fixture(scope="module")
def classes():
    x, luck = np.random.default_rng(0).random((2, 600))
    table = pd.DataFrame({"x": x, "guess": 0.1 + 0.8 * x, "y": np.where(luck < x, "bad", "good")})
    return Monitor(table[:500], scoring="neg_log_loss", positive="bad", **OPTIONS), table[500:]


def test_the_estimate_follows_a_shift_and_needs_no_labels(monitor, tmp_path):
    batch, truth = rows(400, 1, -0.6, 0.8), -np.exp(-0.6 + 0.8**2 / 2)
    blind = monitor.check(batch.drop(columns="y")).scores
    low, high = blind["interval"]
    assert blind["reference"] < low < truth < high
    assert blind["estimate"] == pytest.approx(truth, abs=0.15)
    assert (blind["n_labelled"], np.isnan(blind["actual"])) == (0, True)

    monitor.save(tmp_path / "saved")
    seen = Monitor.load(tmp_path / "saved").check(batch.assign(y=batch.y[:150])).scores
    assert (seen["estimate"], seen["interval"], seen["n_labelled"]) == (blind["estimate"], (low, high), 150)
    assert seen["actual"] == pytest.approx(-mean_squared_error(batch.y[:150], batch.guess[:150]))


def test_a_shift_away_from_0_is_not_taken_for_other_units(monitor):
    batch = rows(200, 4, -1.6, 0.5)
    found = monitor.check(batch)
    assert (found.passed, found.broken) == (False, [])
    assert found.scores["estimate"] == pytest.approx(-np.exp(-1.6 + 0.5**2 / 2), abs=0.3)
    assert "other units" in monitor.check(batch.assign(x=3 * rows(200, 4).x)).problems["x"]


def test_a_renamed_class_is_not_counted_against_the_model(classes):
    table = pd.concat([classes[1]] * 2).assign(guess=lambda t: np.where(t.x > 0.5, "bad", "good"))
    found = Monitor(table, **OPTIONS).check(table.assign(y=table.y.replace("bad", "poor")))
    assert "the class 'poor', which the reference lacks" in found.problems["y"]
    assert np.isnan(found.scores["actual"])


def test_a_drop_fails_the_batch_be_it_actual_or_estimated(monitor):
    batch, hard = rows(200, 2), rows(300, 5, 1.3, 0.5).drop(columns="y")
    found = monitor.check(batch.assign(y=-batch.y))
    assert (list(found.problems), found.broken) == (["y"], [])
    assert "did worse than its inputs explain" in found.notes[0]
    assert "leads one to expect" in monitor.check(hard).problems["guess"]
    lax = Monitor(rows(1500, 0), scoring="neg_mean_squared_error", max_score_drop=50, tolerance=3, **OPTIONS)
    assert lax.check(batch.assign(y=-batch.y)).passed
    assert lax.check(hard).passed


def test_there_is_an_estimate_whenever_the_predictions_can_be_read(monitor):
    batch = rows(200, 3)
    with pytest.warns(RatioWarning, match="hardly any rows like"):
        assert monitor.check(rows(200, 3, 4.5, 0.3)).scores["verdict"] == "no overlap"
    stuck, gone = monitor.check(batch.assign(x=1.0)), monitor.check(batch.drop(columns="guess"))
    assert np.isfinite([stuck.scores["estimate"], stuck.scores["actual"]]).all()
    assert (gone.problems, np.isnan(gone.scores["estimate"])) == ({"guess": "is gone"}, True)


def test_several_classes_and_scorers_with_labels_that_are_late():
    rng, names = np.random.default_rng(0), np.array(["water", "desert", "forest"])
    chances = rng.dirichlet(np.full(3, 0.5), 3400)
    table = pd.DataFrame(chances, columns=[f"p_{each}" for each in names])
    table["y"] = names[(rng.random((3400, 1)) > chances.cumsum(axis=1)).sum(axis=1)]
    reference, batch = table[:3000].assign(y=table.y[:2700]), table[3000:][chances[3000:].max(axis=1) > 0.7]
    monitor = Monitor(reference, response="y", prediction=list(table)[:3], scoring=["accuracy", "neg_log_loss"])
    found, is_right = monitor.check(batch), names[chances.argmax(axis=1)] == table.y
    assert found.scores["accuracy"]["reference"] == pytest.approx(is_right[:2700].mean())
    assert found.scores["accuracy"]["actual"] == pytest.approx(is_right[batch.index].mean())
    assert found.scores["accuracy"]["estimate"] == pytest.approx(chances[batch.index].max(axis=1).mean(), abs=0.03)
    assert "neg_log_loss" in repr(found)


def test_the_interval_covers_a_batch_s_own_score(monitor):
    scores = [monitor.check(rows(200, seed, seed % 3 / 4 - 0.25, 0.9)).scores for seed in range(10, 70)]
    assert np.mean([each["interval"][0] <= each["actual"] <= each["interval"][1] for each in scores]) >= 0.85
    assert np.median([np.ptp(each["interval"]) / -each["estimate"] for each in scores]) < 1.5


def test_labels_of_one_class_are_scored_for_the_positive_one(classes):
    monitor, batch = classes
    found = monitor.check(batch.assign(y="bad")).scores
    assert found["actual"] == pytest.approx(-log_loss(np.ones(100), batch.guess, labels=[0, 1]))


def test_what_cannot_be_scored_fails_the_batch(classes):
    monitor, batch = classes
    assert monitor.check(batch.assign(y=batch.y.replace("bad", "poor"))).broken == ["y"]
    assert monitor.check(batch.assign(guess=batch.guess + 0.2)).broken == ["guess"]


def test_a_scorer_that_does_not_suit_the_predictions_is_refused(classes):
    table = pd.concat([classes[1]] * 2).assign(guess=lambda t: t.y)
    with pytest.raises(TypeError, match="needs more than"):
        Monitor(table, scoring="neg_log_loss", **OPTIONS)
