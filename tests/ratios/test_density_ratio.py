import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsClassifier

import ratiokit as rk
from ratiokit import ClassifierRatio
from ratiokit._core.samples import WeightedRows
from ratiokit._ratios.base.held_out import MIN_EVIDENCE, held_out_ratio
from ratiokit._ratios.methods import METHODS

NUMERATOR, DENOMINATOR, TRUTH = rk.datasets.make_gaussian_shift(300, 400, n_columns=2, random_state=1)
NAMES = [name for name in METHODS if name != "autoratio"]


@pytest.mark.parametrize("n_components", [None, 1])
def test_every_estimator_serves_as_the_method(estimator, n_components):
    found = rk.density_ratio(NUMERATOR, DENOMINATOR, method=estimator, n_components=n_components)
    truth = TRUTH(DENOMINATOR) / (found.mixing * TRUTH(DENOMINATOR) + 1 - found.mixing)
    assert np.abs(found.predict(DENOMINATOR) - truth).mean() < 0.65 * np.abs(1 - truth).mean()
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["n_denominator"] == 400
    assert type(found.estimator).__name__ in str(found)
    assert not hasattr(estimator, "n_features_in_")
    if n_components:
        assert found.estimator.n_components_ == 1


@pytest.mark.parametrize("method", NAMES)
def test_samples_that_do_not_overlap_are_warned_of(method):
    with pytest.warns(rk.RatioWarning, match="denominator has almost no rows"):
        rk.density_ratio(NUMERATOR[:60] + 5, DENOMINATOR[:80], method=method, mixing=0)


@pytest.mark.parametrize("method", ["auto", "ulsif", "rulsif"])
def test_mixing_gives_the_relative_ratio_under_any_method(method):
    numerator, denominator, truth = rk.datasets.make_gaussian_shift(1500, 2000)
    found = rk.density_ratio(numerator, denominator, mixing=0.5, method=method).predict(numerator)
    assert np.abs(found - 2 * truth(numerator) / (truth(numerator) + 1)).mean() < 0.06


def test_raw_tables_are_matched_by_name():
    numerator = pd.DataFrame({"plan": np.repeat(["a", "b", None], [300, 100, 100]), "site": "x"})
    denominator = pd.DataFrame({"site": "x", "plan": np.repeat(["a", "b", None], [200, 400, 200])})
    found = pickle.loads(pickle.dumps(rk.density_ratio(numerator, denominator)))
    new = pd.DataFrame({"plan": ["a", "b", None], "site": "x"})
    assert_allclose(found.predict(new), [2.4, 0.4, 0.8], rtol=0.1)


def test_the_plot_names_both_samples():
    ax = rk.density_ratio(NUMERATOR, DENOMINATOR).plot(Figure().subplots())
    assert {text.get_text() for text in ax.get_legend().get_texts()} == {"numerator", "denominator"}


@pytest.mark.parametrize(
    "options",
    [{"method": "lsdd"}, {"method": rk.LSDD()}, {"mixing": 1}, {"mixing": 0.5, "method": rk.RuLSIF()}],
    ids=str,
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises((ValueError, TypeError), match=f"^{next(iter(options))}"):
        rk.density_ratio(NUMERATOR, DENOMINATOR, **options)


def test_held_out_values_of_a_model_that_memorises_show_no_shift():
    samples = [WeightedRows(rows) for rows in np.split(np.random.default_rng(0).normal(size=(500, 2)), [200])]
    assert held_out_ratio(ClassifierRatio(KNeighborsClassifier(3)), *samples).evidence < MIN_EVIDENCE
