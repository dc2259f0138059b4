import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.decomposition import FastICA

from ratiokit import LICA, RatioWarning, separate_sources
from ratiokit._dependence.structure import lica
from ratiokit._dependence.structure.lica import _non_gaussianity

MIXING = np.array([[1, 0.6], [0.8, 1]])
TRUTH = np.random.default_rng(0).exponential(size=(400, 2))
MIXED = TRUTH @ MIXING


def recovery(truth, found):
    return np.abs(np.corrcoef(truth.T, found.T)[:2, 2:]).max(axis=1).min()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_sources_with_a_gaussian_s_kurtosis_are_separated_where_fastica_fails():
    found = {"lica": [], "cube": [], "logcosh": []}
    for seed in range(4):
        rng = np.random.default_rng(seed)
        # Pulses that are on with the chance ½ − 1/√12 have no excess kurtosis.
        truth = (rng.random((1000, 2)) < 0.5 - 12**-0.5) + 0.15 * rng.normal(size=(1000, 2))
        for name, scores in found.items():
            model = LICA() if name == "lica" else FastICA(fun=name, random_state=0)
            scores.append(recovery(truth, model.fit_transform(truth @ MIXING)))
    assert min(found["lica"]) > 0.995
    assert np.mean(found["cube"]) < 0.95
    assert np.mean(found["logcosh"]) < 0.95


@pytest.mark.parametrize("units", [1, [1e6, 1e-3], 1e-200])
def test_sources_are_the_centred_columns_unmixed_in_any_units(units):
    X = MIXED * units
    found = separate_sources(X)
    assert recovery(TRUTH, found.sources) > 0.995
    assert_allclose(found.sources, (X - X.mean(axis=0)) @ found.unmixing.T, atol=1e-9)
    assert_allclose(found.sources.std(axis=0), 1, atol=0.01)
    assert_allclose(found.estimator.inverse_transform(found.sources), X, rtol=1e-6)


def test_non_gaussianity_is_the_pearson_divergence_from_the_gaussian():
    quantiles = norm.ppf((np.arange(5000) + 0.5) / 5000)
    assert _non_gaussianity(quantiles) == pytest.approx(0, abs=1e-8)
    assert _non_gaussianity(quantiles + 0.3) == pytest.approx(np.expm1(0.3**2) / 2, rel=0.03)


def test_two_gaussian_sources_warn_and_one_does_not():
    noise = np.random.default_rng(1).normal(size=(400, 2))
    with pytest.warns(RatioWarning, match="last 2 sources look Gaussian"):
        separate_sources(noise @ MIXING)
    truth = np.c_[TRUTH[:, 0], noise[:, 0]]
    assert recovery(truth, separate_sources(truth @ MIXING).sources) > 0.98


def test_collinear_constant_and_text_columns_add_no_source():
    table = pd.DataFrame(MIXED, columns=["a", "b"]).assign(total=MIXED.sum(axis=1), gain=0.1, room="hall")
    with pytest.warns(RatioWarning, match="collinear, and hold only 2"):
        found = separate_sources(table)
    assert found.left_out == {"room": "not numbers", "gain": "constant"}
    assert recovery(TRUTH, found.sources) > 0.995
    assert_allclose(found.transform(table.iloc[:5, ::-1]), found.sources[:5])


def test_a_channel_lost_to_one_text_cell_is_not_lost_silently():
    table = pd.DataFrame({"a": MIXED[:, 0], "b": [*map(str, MIXED[1:, 1]), "clipped"]})
    with (
        pytest.warns(RatioWarning, match="'clipped' counts as missing"),
        pytest.raises(ValueError, match="'b' has missing"),
    ):
        separate_sources(table)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LICA().fit(np.ones((20, 2))), "All rows of X are the same"),
        (lambda: separate_sources(MIXED[:150].reshape(20, 15)[:12]), "more rows than columns"),
        (lambda: separate_sources(MIXED.reshape(32, 25)), "limit is 20"),
        (lambda: separate_sources({"a": [None, *MIXED[1:, 0]], "b": MIXED[:, 1]}), "'a' has missing values"),
        (lambda: separate_sources({"a": MIXED[:, 0], "b": ["x", "y"] * 200}, columns=["a", "b"]), "'b'.*numbers"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_convergence_is_reported_only_where_the_full_step_has_vanished(monkeypatch):
    mixed = np.random.default_rng(0).laplace(size=(1000, 2)) @ [[1, 2], [1, -1]]
    assert LICA().fit(mixed).n_iter_ < 30
    monkeypatch.setattr(lica, "_LONGEST_STEP", 1e-9)  # the steps taken are tiny, and get nowhere
    with pytest.warns(RatioWarning, match="before it converged"):
        LICA().fit(mixed)
