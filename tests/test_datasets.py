import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ratiokit.datasets import make_gaussian_shift, make_hidden_shift

each_generator = pytest.mark.parametrize("make", [make_gaussian_shift, make_hidden_shift])


@each_generator
def test_the_true_ratio_turns_the_denominator_into_the_numerator(make):
    numerator, denominator, ratio, *_ = make(60_000, 80_000, n_columns=2)
    assert (numerator.shape, denominator.shape) == ((60_000, 2), (80_000, 2))
    for feature in (np.ones_like, np.sin, lambda x: np.cos(3 * x)):
        reweighted = ratio(denominator) @ feature(denominator) / 80_000
        assert_allclose(reweighted, feature(numerator).mean(axis=0), atol=0.015)


@each_generator
def test_the_seed_decides(make):
    assert_array_equal(make()[0], make(random_state=0)[0])
    assert not np.allclose(make()[0], make(random_state=1)[0])


def test_the_hidden_shift_leaves_means_and_covariances_alone():
    numerator, _, _, direction = make_hidden_shift(50_000, 10, n_columns=4)
    assert_allclose(numerator.mean(axis=0), 0, atol=0.02)
    assert_allclose(np.cov(numerator.T), np.eye(4), atol=0.03)
    assert ((numerator @ direction) ** 4).mean() < 2  # 3 for a normal
