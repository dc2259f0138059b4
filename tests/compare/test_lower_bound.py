import numpy as np
import pytest

from ratiokit import ULSIF, RatioWarning, divergence

P, Q = np.random.default_rng(0).normal(size=(2, 1000))


@pytest.mark.parametrize(("kind", "truth"), [("kl", 18), ("pearson", np.expm1(36) / 2)])
def test_samples_far_apart_give_a_lower_bound(kind, truth):
    with pytest.warns(RatioWarning, match="far larger"):
        found = divergence(P + 6, Q, kind=kind)
    assert found.is_lower_bound
    assert np.log(len(Q)) - 2 < found.interval[0] < found.estimate < truth < found.interval[1]
    assert "at least" in repr(found)
    assert found.to_dict()["interval"][1] is None


def test_a_small_part_across_a_gap_leaves_no_upper_end():
    with pytest.warns(RatioWarning, match="far larger"):
        assert divergence(np.where(np.arange(1000) < 50, P + 30, P), Q, kind="kl").interval[1] == np.inf


@pytest.mark.filterwarnings("ignore:.*almost no rows")
def test_a_narrow_peak_is_covered():
    low, high = divergence(0.1 * P, Q, kind="kl").interval
    assert low < np.log(10) + 0.1**2 / 2 - 0.5 < high < 2.3


def test_a_paper_s_variant_gives_the_published_formula():
    found = divergence(P + 0.7, Q, method=ULSIF(variant="paper"))
    on_p, on_q = (found.estimator.predict(each[:, None]) for each in (P + 0.7, Q))
    assert found.estimate == pytest.approx(on_p.mean() - np.mean(on_q**2) / 2 - 0.5)


@pytest.mark.parametrize("seed", [7, 9])
def test_samples_one_deviation_apart_have_a_finite_pearson_interval(seed):
    p, q = np.random.default_rng(seed).normal(size=(2, 500, 2))
    found = divergence(p, q + 0.7)
    assert found.interval[0] < np.expm1(2 * 0.7**2) / 2 < found.interval[1] < np.inf
