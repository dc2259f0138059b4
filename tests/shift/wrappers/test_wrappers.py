import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import make_scorer, mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, TargetEncoder
from sklearn.tree import DecisionTreeClassifier

from ratiokit import ULSIF, ImportanceWeighted, IWSearchCV, MultiTask, RatioWarning

RNG = np.random.default_rng(0)
X, TARGET = RNG.normal(0, 1, (300, 2)), RNG.normal([1, 0], [0.5, 1], (200, 2))
# The second column counts only where the target lies, and the first only elsewhere.
Y = np.where(X[:, 0] > 0.3, X[:, 1], 2 * (X[:, 0] - 0.3))


def test_the_weighted_winner_of_a_grid_differs_and_is_chosen():
    model = make_pipeline(make_column_transformer(("passthrough", [0, 1])), LinearRegression())
    choices = [[("pick", "passthrough", [column])] for column in (0, 1)]
    grid, cv = {"columntransformer__transformers": choices}, KFold(3)
    options = {"scoring": "neg_mean_squared_error", "cv": cv}
    plain, search = GridSearchCV(model, grid, **options).fit(X, Y), IWSearchCV(model, grid, **options)
    assert_allclose(search.fit(X, Y).cv_results_["mean_test_score"], plain.cv_results_["mean_test_score"])
    search.fit(X, Y, X_target=TARGET)
    assert (plain.best_index_, search.best_index_) == (0, 1)
    truth = np.where(TARGET[:, 0] > 0.3, TARGET[:, 1], 2 * (TARGET[:, 0] - 0.3))
    assert search.score(TARGET, truth) > plain.score(TARGET, truth) / 2

    weights = search.weights_
    for k, (train, test) in enumerate(cv.split(X)):
        fit = LinearRegression().fit(X[train, 1:], Y[train], weights[train])
        error = mean_squared_error(Y[test], fit.predict(X[test, 1:]), sample_weight=weights[test])
        assert_allclose(search.cv_results_[f"split{k}_test_score"][1], -error)


def test_a_pipeline_on_raw_tables_gets_the_weights_and_keeps_text_labels(source, target):
    y = np.where(source.x.abs() > 0.7, "far", "near")
    steps = make_column_transformer((OneHotEncoder(), ["group"]), remainder="passthrough")
    model = make_pipeline(steps, LogisticRegression())
    fitted = ImportanceWeighted(model, weight_power=0.5).fit(source, y, X_target=target)
    model.fit(source, y, logisticregression__sample_weight=fitted.weights_)
    assert np.average(source.x, weights=fitted.weights_) > 0.15
    assert_allclose(fitted.predict_proba(target), model.predict_proba(target))
    assert_array_equal(fitted.predict(target), model.predict(target))

    search = IWSearchCV(model, {"weight_power": [0, 1]}, scoring="neg_log_loss", cv=3)
    assert search.fit(source, y, X_target=target).best_params_ == {"weight_power": 1}


def test_a_step_that_cross_fits_makes_no_shift_of_its_own(source):
    model = make_pipeline(TargetEncoder(target_type="continuous"), Ridge())
    rows = source[["group"]]
    assert_allclose(ImportanceWeighted(model).fit(rows, source.x, X_target=rows).weights_, 1)


@pytest.mark.parametrize("wrap", [ImportanceWeighted, MultiTask, lambda model: IWSearchCV(model, {})])
def test_a_model_that_takes_no_weights_is_refused_by_name(wrap):
    with pytest.raises(TypeError, match="KNeighborsRegressor cannot be weighted"):
        wrap(make_pipeline(FunctionTransformer(), KNeighborsRegressor())).fit(X, Y)


@pytest.mark.parametrize("scoring", ["neg_max_error", make_scorer(lambda y, p: 0.0), lambda model, X, y: 0.0])
def test_a_scorer_that_takes_no_weights_is_refused_by_name(scoring):
    with pytest.raises(TypeError, match=r"(max_error|lambda).* cannot be weighted"):
        IWSearchCV(Ridge(), {}, ULSIF(), scoring=scoring).fit(X, Y, X_target=TARGET)


def test_bad_input_is_reported(source, target):
    model = ImportanceWeighted(Ridge())
    with pytest.raises(ValueError, match="missing in 1 row"):
        model.fit(X, np.r_[np.nan, Y[1:]], X_target=TARGET)
    with pytest.raises(ValueError, match="'z', which X_target lacks"):
        model.fit(source[["x"]].assign(z=1.0), source.x, X_target=target)
    with pytest.warns(RatioWarning, match="no overlap"):
        model.fit(X, Y, X_target=TARGET + 20)


def test_tasks_borrow_from_their_like_and_an_unseen_one_gets_the_pooled_fit():
    rng = np.random.default_rng(0)
    rows, tasks = rng.normal(size=(48, 6)), np.repeat(list("abcd"), 12)
    y = np.where(tasks < "c", 1, -1) * rows.sum(axis=1) + rng.normal(0, 1, 48)
    model, fresh = MultiTask(Ridge()).fit(rows, y, tasks), rng.normal(size=(200, 6))
    alone, pooled = Ridge().fit(rows[:12], y[:12]).predict(fresh), Ridge().fit(rows, y).predict(fresh)
    errors = [np.mean((each - fresh.sum(axis=1)) ** 2) for each in (model.predict(fresh, ["a"] * 200), alone, pooled)]
    assert errors[0] < min(errors[1:])
    assert_allclose(model.predict(fresh, ["new"] * 200), pooled)
    with pytest.raises(ValueError, match="tasks must hold a label"):
        model.fit(rows, y, [None, *tasks[1:]])


def test_a_task_that_lacks_a_class_still_knows_it():
    tasks = np.repeat([1, 2], 40)
    y = np.where(tasks == 1, "no", np.where(X[:80, 0] > 0, "yes", "no"))
    model = MultiTask(DecisionTreeClassifier(max_depth=1, random_state=0)).fit(X[:80], y, tasks)
    assert model.predict([[2.0, 0], [2.0, 0]], [1, 2]).tolist() == ["no", "yes"]
    assert model.predict_proba(X[:80], tasks).shape == (80, 2)
