"""A fitted model that is judged on the very rows that trained it."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsRegressor

from ratiokit import RatioWarning, logged_score, prediction_intervals, target_score

AFRESH = "cross-fitted afresh"
SEEN = "as if the model had been trained on those rows"


def rows(n_rows, shift, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(shift, size=(n_rows, 3)), columns=list("abc"))
    return X, X.a + rng.normal(size=n_rows)


X, y = rows(600, 0, 0)
TARGET = rows(500, 0.2, 1)[0]


@pytest.fixture(scope="module")
def forest():
    return RandomForestRegressor(30, random_state=0).fit(X, y)


def test_intervals_are_cross_fitted_afresh_on_training_rows_and_not_on_others(forest):
    with pytest.warns(RatioWarning, match=AFRESH):
        found = prediction_intervals(forest, X, y, TARGET)
    hidden = rows(500, 0.2, 1)[1]
    assert np.mean(hidden.between(found.low, found.high)) == pytest.approx(0.9, abs=0.04)
    assert not prediction_intervals(forest, *rows(600, 0, 2), TARGET).diagnostics


def test_a_model_that_cannot_be_fitted_afresh_is_fragile(forest):
    for task in (prediction_intervals, partial(target_score, cv="prefit")):
        with pytest.warns(RatioWarning, match=f"fragile.*{SEEN}"):
            task(FrozenEstimator(forest), X, y, TARGET)


@pytest.mark.parametrize("shift", ["covariate", "label"])
def test_a_classifier_s_score_is_too(shift):
    classes = np.where(y > 0, "high", "low")
    model = RandomForestClassifier(30, random_state=0).fit(X, classes)
    with pytest.warns(RatioWarning) as caught:
        found = target_score(model, X, classes, rows(500, 0, 1)[0], cv="prefit", shift=shift)
    assert any(AFRESH in str(each.message) for each in caught)
    assert found.estimate == pytest.approx(0.72, abs=0.06)


def test_logged_predictions_of_the_training_rows_are_fragile(forest):
    with pytest.warns(RatioWarning, match=f"fragile.*{SEEN}"):
        logged_score(X, y, forest.predict(X), TARGET, forest.predict(TARGET))


def test_a_model_that_knows_more_than_the_columns_is_not_taken_for_one_that_saw_them():
    rng = np.random.default_rng(0)
    hidden = TARGET.a + rng.normal(size=500)
    found = logged_score(X, y, y + rng.normal(size=600) / 5, TARGET, hidden, scoring="neg_mean_squared_error")
    assert found.estimate == pytest.approx(-0.04, abs=0.01)


@pytest.mark.parametrize("model", [KNeighborsRegressor(3), GradientBoostingRegressor(n_estimators=50, random_state=0)])
def test_a_mild_case_shows_against_a_clone(model):
    truth = model.fit(X, y).score(*rows(5000, 0.2, 1))
    with pytest.warns(RatioWarning, match=AFRESH):
        assert target_score(model, X, y, TARGET, cv="prefit").estimate == pytest.approx(truth, abs=0.1)
    assert not target_score(model.fit(*rows(3000, 0, 5)), X, y, TARGET, cv="prefit").diagnostics
