import numpy as np
import pytest
from numpy.testing import assert_allclose

from ratiokit._core.kernels import KernelBasis
from ratiokit._core.moments import Moments, kernel_moments
from ratiokit._core.parallel import threads
from ratiokit._core.samples import WeightedRows
from ratiokit._core.scaling import Scaler


@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
def test_chunks_add_up_to_numpys_moments_at_any_scale_of_weights(rng, scale):
    features, weights = rng.normal(size=(100, 3)).astype(np.float32), rng.exponential(size=100)
    weights[:10] = 0
    chunks = np.split(np.arange(100), [10, 37])
    total = Moments.total(Moments.of(features[at], scale * weights[at]) for at in chunks)
    assert_allclose(total.mean, np.average(features, axis=0, weights=weights), atol=1e-6)
    assert_allclose(total.covariance, np.cov(features.T, aweights=weights, bias=True), atol=1e-6)


@pytest.mark.parametrize("weighted", [False, True])
def test_kernel_moments_in_chunks_equal_one_pass(rng, weighted):
    sample = WeightedRows(rng.normal(5, 3, (25_000, 2)), rng.exponential(size=25_000) if weighted else None)
    scaler = Scaler.fit(sample.rows)
    basis = KernelBasis.on(scaler(sample.rows[:40]), 0.8)
    features = basis(scaler(sample.rows)).astype(float)
    with threads(2):
        found = kernel_moments(basis, scaler, sample)
    assert_allclose(found.mean, sample.shares @ features, atol=1e-5)
    assert_allclose(found.covariance, np.cov(features.T, aweights=sample.shares, bias=True), atol=1e-4)


def test_reweighted_moments_make_a_mixture(rng):
    a, b = rng.normal(size=(30, 2)), rng.normal(size=(70, 2))
    mixed = Moments.of(a).with_weight(0.8) + Moments.of(b).with_weight(0.2)
    assert_allclose(mixed.second, 0.8 * a.T @ a / 30 + 0.2 * b.T @ b / 70)
