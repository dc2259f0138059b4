"""A category that goes with the numbers differently in the target."""

import numpy as np
import pandas as pd
import pytest

from ratiokit import ULSIF, RatioWarning, importance_weights


def logged(greed, seed, n=1200):
    """Rows whose action is the best of five with probability `greed`, or else any; and whether it is the best."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 5))
    action = np.where(rng.random(n) < greed, x.argmax(axis=1), rng.integers(5, size=n))
    return pd.DataFrame(x).add_prefix("x").assign(action=np.array(list("abcde"))[action]), action == x.argmax(axis=1)


def test_the_value_of_a_new_policy():
    source, is_best = logged(0, 0)
    found = importance_weights(source, logged(0.9, 1)[0])
    assert found.verdict == "usable"
    # The log itself has 0.2. Rows next to the rule's boundary cannot be told apart, which leaves about 0.04.
    assert found.mean(1.0 * is_best).estimate == pytest.approx(0.92, abs=0.07)


def test_weights_that_miss_the_link_are_fragile():
    with pytest.warns(RatioWarning, match="can still be told from the target, above all by how .* goes with"):
        found = importance_weights(logged(0, 0)[0], logged(0.9, 1)[0], method=ULSIF(bandwidth=100, regularization=100))
    assert found.verdict == "fragile"
