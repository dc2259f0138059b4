"""Copies of a row, and the rows of one identifier, are one piece of evidence. Rows that agree by chance are not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import KFold

import ratiokit as rk
from ratiokit._tables import read_sample

RNG = np.random.default_rng(0)


def n_groups(table, **options):
    groups = read_sample(table, "table", **options).design.groups
    return None if groups is None else len(np.unique(groups))


def copied(table, times=3):
    return pd.DataFrame(table).pipe(lambda rows: rows.loc[RNG.permutation(rows.index.repeat(times))])


def answers(size, width, noise):
    """Five-point answers that all follow one trait."""
    return (RNG.normal(size=(size, 1)) + noise * RNG.normal(size=(size, width))).round().clip(-2, 2)


CITY = RNG.integers(400, size=4000)
COPIES = {
    "measurements": (copied(RNG.normal(size=(200, 2))), 200),
    "one measurement": (copied(RNG.normal(size=200)), 200),
    "beside a category": (copied({"x": RNG.normal(size=200), "sex": RNG.choice(["f", "m"], 200)}), 200),
    "rounded": (copied(RNG.normal(size=(200, 4)).round(1), RNG.integers(1, 4, 200)), 200),
    "a few": (copied(RNG.normal(size=(200, 3)), 1 + (np.arange(200) < 40)), 200),
    "numbered rows": (copied(RNG.normal(size=(200, 2))).assign(id=np.arange(600)), 200),
    "short answers": (copied(answers(300, 4, 1), 2), 300),
    "unevenly, with a class": (
        copied({"x": np.sin(np.arange(200)), "y": np.arange(200) % 2}, 1 + np.arange(200) % 3),
        200,
    ),
    "a customer's rows": (pd.DataFrame({"customer_id": np.arange(480) // 8, "x": RNG.normal(size=480)}), 60),
}
CHANCE = {
    "two answers": answers(600, 2, 1),
    "related answers": answers(3000, 8, 0.4),
    "counts": RNG.poisson(3, (3000, 3)),
    "mostly zeros": RNG.exponential(size=(1000, 3)) * (RNG.random((1000, 3)) < 0.3),
    "cities in states": {"city": pd.Categorical(CITY), "state": pd.Categorical(CITY // 8)},
    "a code and its name": {"code": CITY, "name": [f"c{each}" for each in CITY]},
    "close numbers": {"x": CITY, "y": CITY + RNG.integers(3, size=4000)},
    "a list of prices": RNG.exponential(size=400)[CITY],
    "a product's identifier": {"product_id": CITY, "x": RNG.normal(size=4000)},
    "prices in two arms": {"price": RNG.exponential(size=9000)[RNG.integers(9000, size=3000)], "t": CITY[:3000] < 40},
    "a top code in two arms": {"income": np.minimum(np.sin(np.arange(100)), 0.95), "t": np.arange(100) % 2},
    "a full design": copied(np.indices((5, 6)).reshape(2, -1).T),
}


@pytest.mark.parametrize("name", COPIES)
def test_repeats_become_groups(name):
    table, count = COPIES[name]
    assert n_groups(table) == pytest.approx(count, abs=2)


@pytest.mark.parametrize("name", CHANCE)
def test_rows_that_agree_by_chance_do_not(name):
    assert n_groups(CHANCE[name]) is None


def test_nothing_is_inferred_against_what_the_user_says():
    assert n_groups(rk.Sample(COPIES["measurements"][0], groups=np.arange(600))) == 600
    assert n_groups(rk.Sample(RNG.normal(size=(200, 2)), count=np.full(200, 3))) is None
    assert n_groups(COPIES["a customer's rows"][0], keep="customer_id") is None
    assert n_groups(COPIES["measurements"][0], response=RNG.normal(size=600)) is None


def test_tests_keep_their_level_and_the_summary_says_why():
    def tests():
        a, b = (copied(RNG.normal(size=(100, 2))) for _ in range(2))
        return rk.independence_test(a[0], a[1], n_resamples=99), rk.two_sample_test(a, b, n_resamples=99)

    found = [tests() for _ in range(20)]
    assert np.sum([[each.pvalue <= 0.05 for each in pair] for pair in found], axis=0).max() <= 3
    assert "The 300 rows of x are 100 distinct rows" in repr(found[0][0])


@pytest.mark.parametrize("cv", [5, KFold(4, shuffle=True, random_state=0)])
def test_copies_do_not_flatter_a_forest(cv):
    rows = copied(np.random.default_rng(1).normal(size=(200, 3))).to_numpy()
    X, y = rows[:, :2], rows[:, 0] + rows[:, 2]
    found = rk.target_score(RandomForestRegressor(10, random_state=0), X, y, RNG.normal(size=(300, 2)), cv=cv)
    assert found.estimate < 0.55


def test_a_named_method_gets_one_of_each():
    x, y = copied(RNG.normal(size=(150, 2))).to_numpy().T
    assert rk.mutual_information(x, y, method="ulsif").estimate < 0.05
