"""Models that hold others, take further arguments, or read categories themselves."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, StackingRegressor, VotingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor

import ratiokit as rk

RNG = np.random.default_rng(0)
X, TARGET = RNG.normal(size=(300, 1)), RNG.normal(1, 0.5, (200, 1))
Y = X[:, 0] ** 2


class Recording(Ridge):
    def fit(self, X, y, sample_weight=None, eval_set=None, offset=None):
        assert eval_set == "held out"
        return super().fit(X, y - offset, sample_weight)


@pytest.mark.parametrize(
    "model",
    [
        VotingRegressor([("line", Ridge())]),
        StackingRegressor([("line", Ridge())], LinearRegression()),
        TransformedTargetRegressor(Ridge()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_weights_reach_the_models_inside(model):
    plain = rk.ImportanceWeighted(Ridge()).fit(X, Y, TARGET)
    assert_allclose(rk.ImportanceWeighted(model).fit(X, Y, TARGET).predict([[2.0]]), plain.predict([[2.0]]), rtol=0.15)


def test_a_member_that_takes_no_weights_is_named():
    with pytest.raises(TypeError, match="KNeighborsRegressor cannot be weighted"):
        rk.ImportanceWeighted(VotingRegressor([("near", KNeighborsRegressor())])).fit(X, Y, TARGET)


@pytest.mark.parametrize("wrap", [rk.ImportanceWeighted, lambda model: rk.IWSearchCV(model, {"alpha": [1, 2]})])
def test_further_arguments_reach_every_fit(wrap):
    fitted = wrap(Recording()).fit(X, Y, TARGET, eval_set="held out", offset=Y)
    assert_allclose(fitted.predict(TARGET), 0, atol=1e-9)


def test_a_model_that_takes_categories_gets_the_user_s_columns():
    source, target = (pd.DataFrame({"plan": RNG.choice(list("abc"), len(x)), "x": x[:, 0]}) for x in (X, TARGET))
    source, target = (each.astype({"plan": "category"}) for each in (source, target))
    model = HistGradientBoostingRegressor(max_iter=10, categorical_features="from_dtype", monotonic_cst={"x": 1})
    found = rk.adapt(model, source, Y + (source.plan == "a"), target)
    assert list(found.estimator.feature_names_in_) == ["plan", "x"]
    assert_allclose(found.estimator.predict(target), found.predict(target))


@pytest.mark.parametrize(
    "fit",
    [
        lambda y: rk.ImportanceWeighted(LogisticRegression()).fit(X, y, TARGET),
        lambda y: rk.LSPC().fit(X, y),
        lambda y: rk.adapt(LogisticRegression(), X, y, TARGET),
    ],
)
def test_labels_held_as_objects_work_and_fractions_are_named(fit):
    assert set(fit((Y > 1).astype(int).astype(object)).predict(TARGET)) <= {0, 1}
    with pytest.raises(ValueError, match="no class labels"):
        fit(Y)
