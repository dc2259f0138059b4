"""The monitor's figures, against closed forms and brute force."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency

from ratiokit._monitor.batches import batches_needed
from ratiokit._monitor.profiles import Profile
from ratiokit._monitor.z_scores import Scale, Series, ZScore, mean_deviation, share_deviation
from ratiokit._tables import Column


@pytest.mark.parametrize(("alpha", "count"), [(0.05, 19), (0.01, 99), (0.03, 33), (0.001, 999), (0.5, 9)])
def test_enough_batches_are_those_that_reach_alpha(alpha, count):
    assert batches_needed(alpha) == count


def test_a_share_s_deviation_is_the_root_of_the_g_statistic():
    found = share_deviation(Series(np.array(3 / 40), np.array(40)), Series(np.array(90 / 300), np.array(300)))
    statistic = chi2_contingency([[3, 37], [90, 210]], correction=False, lambda_="log-likelihood").statistic
    assert found == pytest.approx(-np.sqrt(statistic * (1 / 40 + 1 / 300)))


def test_a_batch_is_left_out_as_a_refit_would_leave_it_out():
    rng = np.random.default_rng(0)
    values, counts = rng.uniform(-1, 1, (50, 3)), rng.integers(50, 200, (50, 3)).astype(float)
    scale = Scale(mean_deviation, 0.2)
    refits = [
        ZScore.fit(scale, Series(np.delete(values, at, 0), np.delete(counts, at, 0)), None)(
            Series(values[at], counts[at]), 1
        )
        for at in range(50)
    ]
    # The others' deviations are from means that have the batch in them, which is an error of order 1/50.
    assert ZScore.fit(scale, Series(values, counts), None).own == pytest.approx(np.array(refits), rel=0.05)


def test_a_mix_of_characters_is_as_the_format_defines_it():
    texts, expected = Column("category", np.array([0, 0, 0, 1, -1]), ("aAb", "雨")), np.zeros(32)
    expected[[1, 2, ord("雨") % 32]] = 3 * 2 / 5**0.5, 3 / 5**0.5, 1
    profile = Profile("note", "text", 4)
    assert profile.mix(profile.tally(texts)) == pytest.approx(32**0.5 * expected / 4)
