import numpy as np
import pytest
from scipy import stats

from ratiokit import treatment_effect
from ratiokit._shift.effects.arms import CONTROL, TREATED, Arms
from ratiokit._shift.effects.outcome_model import _levels
from ratiokit._shift.effects.treatment import robustness
from ratiokit._tables import Design, Outcome

SIDE = np.repeat([CONTROL, TREATED], [300, 200])
X, NOISE = np.random.default_rng(0).normal(size=(2, 500))


def arms(y, x=X):
    return Arms({}, None, x[:, None], x[:, None], np.arange(1), SIDE, Outcome("y", y), Design(np.ones(500)), [])


@pytest.mark.filterwarnings("ignore::ratiokit.RatioWarning")
def test_shares_and_their_difference_stay_within_their_limits():
    took = np.arange(60) % 2 == 0
    found = treatment_effect({"x": X[:60], "took": took, "y": took ^ (np.arange(60) < 2)}, "took", "y")
    assert 0 <= found.control_mean < found.treated_mean <= 1
    assert found.interval[1] == 1


def test_robustness_is_cinelli_and_hazlett_s_value_in_an_experiment():
    y = 0.4 * SIDE + NOISE
    fit = stats.linregress(SIDE, y)
    f = fit.slope / fit.stderr / np.sqrt(498)
    found = robustness(fit.slope, arms(y), TREATED, y - fit.intercept - fit.slope * SIDE, np.ones(500))
    assert found == pytest.approx((np.sqrt(f**4 + 4 * f**2) - f**2) / 2)


def test_the_arms_levels_differ_by_the_adjusted_difference():
    x = X + SIDE
    assert np.diff(_levels(arms(3 * x + 2 * SIDE, x))) == pytest.approx(2, abs=0.005)
