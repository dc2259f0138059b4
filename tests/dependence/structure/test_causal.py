import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import lognorm

from ratiokit import causal_direction
from ratiokit._dependence.structure.causal import _log_likelihood, _objection, _Regression

X, NOISE = np.random.default_rng(0).normal(size=(2, 400))


@pytest.mark.parametrize(
    "effect",
    [
        X**3 + NOISE,
        np.sin(2 * X) + 0.3 * NOISE,
        X + 4 * ndtr(NOISE) ** 3,
        X + 0.5 * np.exp(0.4 * X) * NOISE,
        np.sin(X) + 0.3 * (1 + np.tanh(X) / 2) * NOISE,
    ],
)
def test_the_cause_is_found_in_either_order_and_any_units(effect):
    forward, backward = causal_direction(X, effect), causal_direction(1000 * effect + 5, X)
    assert (forward.direction, backward.direction) == ("x->y", "y->x")
    assert backward.score == pytest.approx(-forward.score, rel=0.01)
    assert forward.dependence["x->y"] < forward.dependence["y->x"]
    assert "additive noise" in str(forward)


@pytest.mark.parametrize(
    ("x", "y"),
    [(X, X + NOISE), (X, 2 * X), (X > 0, X + NOISE), (X, NOISE), (np.arange(400) % 3, NOISE), (np.exp(2 * X), NOISE)],
    ids=["linear Gaussian", "exact line", "two values", "independent", "independent codes", "independent skewed"],
)
def test_a_pair_that_cannot_tell_is_undecided(x, y):
    assert causal_direction(x, y).direction == "undecided"


@pytest.mark.parametrize(
    ("x", "y", "reason"),
    [
        (X, np.clip(X + NOISE, -2, 2).round(), "y has only 5 values"),
        (np.cos(3 * X) + 0.1 * NOISE, np.sin(2 * X) + 0.1 * NOISE[::-1], "fits neither way"),
    ],
    ids=["coarse effect", "confounded"],
)
def test_a_large_score_decides_nothing_where_the_model_does_not_hold(x, y, reason):
    found = causal_direction(x, y)
    assert abs(found.score) > 3
    assert found.direction == "undecided"
    assert reason in " ".join(str(found).split())


def test_a_direction_whose_residuals_are_the_more_dependent_is_not_believed():
    near, far = _Regression(0, 1, X), _Regression(0, 4, X)
    assert not _objection(20, near, far, X, "x")
    assert "disagrees" in _objection(20, far, near, X, "x")


def test_one_wild_value_does_not_turn_the_answer():
    assert causal_direction(X, np.r_[1e6, (X**3 + NOISE)[1:]]).direction == "x->y"


def test_a_long_tail_has_the_likelihood_of_its_law():
    assert _log_likelihood(np.exp(1.5 * X)) == pytest.approx(lognorm(1.5).logpdf(np.exp(1.5 * X)).sum(), abs=15)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (X[:300], "must pair up"),
        (np.ones(400), "x is constant"),
        (np.c_[X, X], "x must be one column"),
        (["a", "b"] * 200, "x must be one column"),
        ({"dose": np.r_[0, np.nan, X[2:]]}, r"'dose' is missing in 1 row\(s\), first in row 2"),
        (np.r_[np.inf, X[1:]], "of x is infinite"),
    ],
)
def test_bad_input_is_named(x, message):
    with pytest.raises(ValueError, match=message):
        causal_direction(x, NOISE)


def test_noise_whose_spread_grows_with_the_cause_leaves_no_dependence():
    cause = 4 * ndtr(X)
    assert causal_direction(cause, 3 * cause + np.exp(cause / 2) * NOISE).dependence["x->y"] < 3
