import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer, mean_absolute_error
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from ratiokit import RatioWarning, adapt, importance_weights, target_score

RNG = np.random.default_rng(0)
X, TARGET = RNG.normal(0, 1, (300, 1)), RNG.normal(0.8, 0.5, (400, 1))
Y = X[:, 0] ** 2 + RNG.normal(0, 0.3, 300)
FAST = {"method": "ulsif", "n_jobs": 1}


def answers(table, seed=0):
    chance = 1 / (1 + np.exp(-2 * table.x + 2 * (table.group == "c") * table.x))
    return np.where(np.random.default_rng(seed).random(len(table)) < chance, "yes", "no")


def pipeline(last):
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["group"]), remainder="passthrough"), last)


def test_the_plain_scores_are_those_of_scikit_learn():
    found = target_score(Ridge(), X, Y, TARGET, scoring="neg_mean_absolute_error", cv=KFold(4))
    errors = np.abs(cross_val_predict(Ridge(), X, Y, cv=KFold(4)) - Y)
    assert_allclose(found.source_score, -errors.mean())
    assert_allclose(found.weighted_score, -np.average(errors, weights=importance_weights(X, TARGET).weights))


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "neg_log_loss"])
def test_a_deployed_classifiers_interval_covers_its_score(source, target, scoring):
    model = pipeline(LogisticRegression()).fit(source, answers(source, seed=1))
    many = pd.concat([target] * 8)
    found = target_score(model, source, answers(source), target[["group", "x"]], scoring=scoring, cv="prefit")
    assert_allclose(found.source_score, get_scorer(scoring)(model, source, answers(source)))
    assert found.interval[0] < get_scorer(scoring)(model, many, answers(many)) < found.interval[1]
    assert found.interval[1] - found.interval[0] < 0.35


@pytest.mark.parametrize("model", [LogisticRegression(), pipeline(LogisticRegression())], ids=["bare", "pipeline"])
def test_pandas_polars_and_dicts_agree(source, target, model):
    if hasattr(model, "steps"):
        pytest.importorskip("sklearn", "1.8")  # an older ColumnTransformer fails on Polars tables
    y = answers(source)
    expected = target_score(model, source, pd.Series(y, dtype="category"), target, **FAST).to_dict()
    assert (
        target_score(model, pl.from_pandas(source), pl.Series(y), pl.from_pandas(target), **FAST).to_dict() == expected
    )
    assert target_score(model, source.to_dict("list"), list(y), target.to_dict("list"), **FAST).to_dict() == expected


def test_a_custom_scorer_is_given_the_real_inputs():
    def mean_input(model, X, y, sample_weight=None):
        return np.average(X[:, 0] + 0 * model.predict(X), weights=sample_weight)

    assert_allclose(target_score(Ridge(), X, Y, TARGET, scoring=mean_input, **FAST).estimate, TARGET.mean())
    scorers = make_scorer(mean_absolute_error, greater_is_better=False), "neg_mean_absolute_error"
    own, named = (target_score(Ridge(), X, Y, TARGET, scoring=each, **FAST) for each in scorers)
    assert_allclose(own.weighted_score, named.weighted_score)


@pytest.mark.parametrize("mistakes", [0, 1])
def test_a_nearly_perfect_classifier_gets_a_possible_interval(mistakes):
    y = X[:, 0] > 0.8
    model = FrozenEstimator(DecisionTreeClassifier().fit(X, y))
    y[:mistakes] = ~y[:mistakes]
    low, high = target_score(model, X, y, X[::2], cv="prefit", **FAST).interval
    assert 0.95 < low <= 1 - 3 / 300
    assert 1 - 1 / 300 < high <= 1


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_log_loss_copes_with_a_class_of_one_row():
    y = np.where(np.arange(300) == 0, "rare", np.where(Y > 0.5, "high", "low"))
    found = target_score(LogisticRegression(), X, y, TARGET, scoring="neg_log_loss", **FAST)
    assert found.interval[0] < found.estimate < found.interval[1] < 0


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        (Ridge(), np.r_[Y[:-1], np.nan], {}, "missing in 1 row.*row 300"),
        (Ridge, Y, {}, "must be a scikit-learn estimator"),
        (Ridge(), Y[1:], {}, "one value for each of the 300 rows"),
        (Ridge(), np.where(Y > 1, "a", "b"), {}, "Use a classifier"),
        (LogisticRegression(), Y, {}, "Use a regressor"),
        (LogisticRegression(), ["a"] * 300, {}, "one class"),
        (Ridge(), Y, {"cv": "prefit"}, "needs a fitted model"),
        (LogisticRegression().fit(X, Y > 1), np.where(Y > 1, "a", "b"), {"cv": "prefit"}, "Spell them alike"),
        (Ridge(), Y, {"cv": ShuffleSplit(1, test_size=5)}, "holds out 5 row"),
        (Ridge(), Y, {"scoring": "r3"}, "'r3'"),
        (Ridge(), Y, {"scoring": "roc_auc"}, "roc_auc needs more than the model's predict"),
        (Ridge(), Y, {"scoring": "neg_max_error"}, "neg_max_error cannot be weighted"),
    ],
)
def test_bad_input_is_named(model, y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        target_score(model, X, y, TARGET, **options, **FAST)


def test_poor_overlap_warns_with_the_verdict():
    with pytest.warns(RatioWarning, match="no overlap"):
        assert target_score(KNeighborsRegressor(), X, Y, TARGET + 20).verdict == "no overlap"


def test_adapt_weights_a_wrong_model_and_its_result_travels():
    found = adapt(Ridge(), X, Y, TARGET, param_grid={"alpha": [1e4, 0.1]}, **FAST)
    weights = importance_weights(X, TARGET, **FAST).weights ** found.weight_power
    assert found.weight_power >= 0.5
    assert found.best_params == {"alpha": 0.1}
    assert_allclose(found.predict(TARGET), Ridge(0.1).fit(X, Y, weights / weights.mean()).predict(TARGET))
    assert_array_equal(pickle.loads(pickle.dumps(found)).predict(TARGET), found.predict(TARGET))
    assert len(json.loads(json.dumps(found.to_dict(), allow_nan=False))["candidates"]) == 10
    assert found.plot(Figure().subplots()).lines[-1].get_xdata() == [found.weight_power]


def test_adapt_keeps_to_no_weighting_without_a_reason():
    assert "no shift" in adapt(DummyRegressor(), X, Y, X[::2], **FAST).reason
    line = X[:, 0] + Y - X[:, 0] ** 2
    assert adapt(LinearRegression(), X, line, TARGET, **FAST).weight_power == 0


def test_adapt_predicts_text_labels_for_raw_tables(source, target):
    gappy = source.assign(x=source.x.where(source.index > 5))
    found = adapt(LogisticRegression(), gappy, answers(source), target, scoring="roc_auc", cv=3, **FAST)
    new = pl.DataFrame({"group": ["a", "b"], "x": [3.0, -3.0]})
    assert found.predict(new).tolist() == ["yes", "no"]
    assert found.predict_proba(new)[0, 1] > 0.8


def test_adapt_refuses_what_it_cannot_fit():
    with pytest.raises(TypeError, match="KNeighborsRegressor"):
        adapt(KNeighborsRegressor(), X, Y, TARGET)
    with pytest.raises(ValueError, match="not 'prefit'"):
        adapt(Ridge(), X, Y, TARGET, cv="prefit", **FAST)


def test_a_model_of_raw_tables_gets_only_the_columns_that_it_can_use(source, target):
    y, options = source.x**2, {"scoring": "r2", **FAST}
    model = pipeline(Ridge())
    expected = target_score(model, source, y, target, **options).estimate
    assert target_score(model, source.assign(y=y), y, target, **options).estimate == expected
    records = source.to_dict("records"), y, target.to_dict("records")
    assert target_score(model, *records, **options).estimate == expected

    deployed = Ridge().fit(source[["x"]], y)
    found = target_score(deployed, source, y, target, cv="prefit", **options)
    assert_allclose(found.source_score, deployed.score(source[["x"]], y))
