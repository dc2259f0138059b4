"""No summary, report or JSON names a level that identifies a person."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import ratiokit as rk


def customers(seed, n_people):
    rng = np.random.default_rng(seed)
    who = np.where(rng.random(900) < 0.1 * seed, 0, rng.integers(n_people, size=900))
    names = [f"Surname{each}" if n_people > 100 else f"surname{each}@example.org" for each in who]
    plan = rng.choice(["basic", "family"], 900, p=[0.5 - seed / 5, 0.5 + seed / 5])
    return pd.DataFrame(
        {"who": names, "plan": plan, "took": rng.random(900) < 0.5, "y": rng.normal(size=900) + 3 * (who == 0)}
    )


TASKS = {
    "weights": lambda a, b: rk.importance_weights(a, b, method="ulsif"),
    "excluded": lambda a, b: rk.importance_weights(a, b, exclude="who", method="ulsif"),
    "test": lambda a, b: rk.two_sample_test(a, b, n_resamples=19),
    "effect": lambda a, b: rk.treatment_effect(b, "took", "y", method="ulsif"),
    "outliers": lambda a, b: rk.detect_outliers(a, b[:100]),
    "ranking": lambda a, b: rk.rank_features(b[["who", "plan"]], b.y),
    "reduction": lambda a, b: rk.reduce_dimension(b[["who", "plan"]], b.y, n_components=1),
}


@pytest.mark.filterwarnings("ignore::ratiokit.RatioWarning")
@pytest.mark.parametrize("n_people", [12, 250])
@pytest.mark.parametrize("name", TASKS)
def test_no_one_is_named(name, n_people):
    found = TASKS[name](customers(0, n_people), customers(1, n_people))
    axes = np.ravel(found.plot())[0].figure.axes
    ticks = [each.get_text() for ax in axes for each in (*ax.get_xticklabels(), *ax.get_yticklabels())]
    plt.close("all")
    said = " ".join([repr(found), json.dumps(found.to_dict()), *ticks])
    assert "surname" not in said.lower()
    assert "family" in said or name not in ("weights", "effect")


def test_a_level_that_is_asked_for_is_named():
    found = rk.importance_weights(table := customers(0, 12), table, method="ulsif")
    assert "surname3@example.org" in found.mean("y", by="who").estimate
