"""scikit-learn's ways work, and a score is not flattered by how it was found."""

import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ratiokit as rk
from ratiokit import RatioWarning

RNG = np.random.default_rng(0)
X, TARGET = RNG.normal(size=(400, 2)), RNG.normal(0.3, 1, (600, 2))
Y = X[:, 0] + RNG.normal(size=400)


def test_metadata_routing_changes_no_fit():
    def fitted(model):
        return rk.ImportanceWeighted(model, rk.ULSIF()).fit(X, Y, X_target=TARGET).predict(TARGET)

    plain = fitted(pipeline := make_pipeline(StandardScaler(), Ridge(100)))
    with sklearn.config_context(enable_metadata_routing=True):
        assert fitted(pipeline) == pytest.approx(plain)
        assert fitted(GridSearchCV(pipeline, {"ridge__alpha": [100]}, cv=2)) == pytest.approx(plain)


@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), ShuffleSplit(3, test_size=0.3, random_state=0), GroupKFold(3)])
def test_only_rows_that_were_held_out_are_scored(cv):
    model, sample = RandomForestRegressor(10, random_state=0), rk.Sample(X, groups=np.arange(400))
    found = rk.target_score(model, sample, Y, TARGET, cv=cv, scoring="neg_mean_squared_error")
    assert -1.7 < found.source_score < -1.1
    assert -1.8 < found.estimate < -1.1


def test_a_search_takes_groups_and_a_splitter_that_lacks_them_says_so():
    search = rk.IWSearchCV(Ridge(), {"alpha": [1, 1e4]}, cv=GroupKFold(3))
    assert search.fit(X, Y, groups=np.arange(400) // 5).best_params_ == {"alpha": 1}
    with pytest.raises(rk.InputError, match="Groups come with the rows"):
        search.fit(X, Y)


def test_a_point_of_the_grid_that_fails_is_passed_over():
    with pytest.warns(RatioWarning, match="fits failed"):
        assert rk.IWSearchCV(Ridge(), {"alpha": [-1, 1]}).fit(X, Y).best_params_ == {"alpha": 1}
    with pytest.warns(RatioWarning, match="fits failed"):
        assert rk.adapt(Ridge(), X, Y, TARGET, param_grid={"alpha": [-1, 1]}).best_params == {"alpha": 1}
    with pytest.raises(ValueError, match="alpha"):
        rk.IWSearchCV(Ridge(), {"alpha": [-1]}).fit(X, Y)


class Noise(RegressorMixin, BaseEstimator):
    """Every phase predicts as badly as any other, with a squared error of 1.5."""

    def __init__(self, phase=0):
        self.phase = phase

    def fit(self, X, y, sample_weight=None):
        return self

    def predict(self, X):
        return np.sin(1e3 * (self.phase + 1) * X[:, 0])


def test_the_best_of_equal_models_is_not_flattered():
    def excess(seed):
        x, y = np.random.default_rng(seed).normal(size=(2, 150, 1))
        found = rk.adapt(
            Noise(), x, y[:, 0], x, param_grid={"phase": range(12)}, scoring="neg_mean_squared_error", cv=2
        )
        scores = found.candidates.target_score
        return found.target_score - scores.mean(), scores.max() - scores.mean()

    reported, best = np.mean([excess(seed) for seed in range(3)], axis=0)
    assert reported < 0.6 * best


def test_a_score_that_means_nothing_is_fragile():
    with pytest.warns(RatioWarning, match="fragile.*never predicts the positive class"):
        rk.logged_score(X, Y > 1.5, RNG.uniform(0, 0.4, 400), TARGET, scoring="f1")
    with pytest.warns(RatioWarning, match="fragile.*percentage error is infinite"):
        rk.logged_score(X, np.maximum(Y, 0), X[:, 0], TARGET, scoring="neg_mean_absolute_percentage_error")
    assert "assumes that the response" in rk.logged_score(X, Y, X[:, 0], TARGET).reason


def test_shares_from_one_score_allow_for_covariate_shift():
    later = RNG.normal(0.5, 1, 2000)
    with pytest.warns(RatioWarning, match="One score cannot show"):
        found = rk.class_shares(X[:, 0], Y > 0, later)
    low, high = found.intervals[True]
    assert low - 0.03 < np.mean(later + RNG.normal(size=2000) > 0) < high


def test_a_classifier_that_balances_its_classes_gives_the_ratio():
    model = rk.ClassifierRatio(make_pipeline(LogisticRegression(class_weight="balanced")))
    assert model.fit_samples(TARGET[:60], X).predict(X).mean() == pytest.approx(1, abs=0.05)


def test_a_target_of_one_row_gets_its_interval():
    with pytest.warns(RatioWarning, match="under 10 rows"):
        found = rk.prediction_intervals(LinearRegression().fit(X, X[:, 0]), X, Y, [[1.0, 0.0]])
    assert [*found.low, *found.high] == pytest.approx([1 - 1.64, 1 + 1.64], abs=0.4)
    assert "1 row" in repr(found)
