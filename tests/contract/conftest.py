"""Every task function, on one pair of raw tables. A new task needs only its line in `TASKS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

import ratiokit as rk


def shops(size, shift, seed):
    """Numbers, text, flags, dates and gaps. `staff` mixes two signals, and `sales` follows `area`."""
    rng = np.random.default_rng(seed)
    area = rng.uniform(-2, 2, size)
    area += shift * rng.random(size) * (2 - area) / 2  # upward, and within the same range
    return pd.DataFrame(
        {
            "area": area,
            "staff": rng.exponential(size=size) + area / 3 + 1.5 * (np.arange(size) > size / 2),
            "rent": np.where(rng.random(size) < 0.1, np.nan, rng.normal(size=size)),
            "kind": rng.choice(["café", "kiosk", "market"], size),
            "open": rng.random(size) < 0.5,
            "since": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 60, size)), "D"),
            "sales": area + area**3 / 2 + rng.uniform(-1, 1, size),
        }
    )


A, B = shops(160, 0, seed=1), shops(130, 1, seed=2)


def pick(table, *names):
    return {name: table[name] for name in names} if isinstance(table, dict) else table[list(names)]


def inputs(table):
    return pick(table, *(name for name in getattr(table, "columns", table) if name != "sales"))


def both(a, b):
    return a, b


def supervised(a, b):
    return inputs(a), a["sales"]


def shifted(a, b):
    return Ridge(1e-9, solver="svd"), inputs(a), a["sales"], inputs(b)


def logged(table):
    """Predictions of `sales` that do not depend on the other columns' units."""
    return 0.8 * np.asarray(table["sales"]) + np.where(table["open"], 1, -1)


def signals(a, b):
    return pick(a, "area", "staff")


@dataclass
class Task:
    """`arguments` makes a call from two tables. `read` gives the answer as numbers, one a row if `per_row`."""

    function: Callable
    arguments: Callable
    read: Callable
    per_row: bool = False

    def __call__(self, a=A, b=B, **options):
        return self.function(*self.arguments(a, b), **options)

    def answer(self, a=A, b=B, **options):
        return np.asarray(self.read(self(a, b, **options), a), dtype=float)

    @property
    def options(self):
        return self.function.__wrapped__.__kwdefaults__

    @cached_property
    def result(self):
        return self()

    @cached_property
    def expected(self):
        return np.asarray(self.read(self.result, A), dtype=float)


TASKS = [
    Task(rk.density_ratio, lambda a, b: (b, a), lambda r, a: r.predict(a), per_row=True),
    Task(rk.importance_weights, both, lambda r, a: r.weights, per_row=True),
    Task(
        rk.class_shares,
        lambda a, b: (inputs(a), np.asarray(a["sales"]) > np.median(a["sales"]), inputs(b)),
        lambda r, a: r.weights,
        per_row=True,
    ),
    Task(
        rk.logged_score,
        lambda a, b: (inputs(a), a["sales"], logged(a), inputs(b), logged(b)),
        lambda r, a: r.estimate,
    ),
    Task(
        rk.prediction_intervals,
        lambda a, b: (DummyRegressor().fit([[0]], [0]), inputs(a), a["sales"], inputs(b)),
        lambda r, a: np.quantile(r.high, [0.1, 0.5], method="lower"),
    ),
    Task(rk.adapt, shifted, lambda r, a: r.predict(a), per_row=True),
    Task(rk.target_score, shifted, lambda r, a: r.estimate),
    Task(rk.treatment_effect, lambda a, b: (a, "open", "sales"), lambda r, a: [r.estimate, *r.interval]),
    Task(rk.dose_response, lambda a, b: (a, "area", "sales"), lambda r, a: [r.estimate[10], r.low[10], r.high[10]]),
    Task(rk.explain_change, lambda a, b: (a, b, "sales"), lambda r, a: [r.composition, r.column_parts["area"]]),
    Task(rk.two_sample_test, both, lambda r, a: [r.pvalue, r.column_effects["area"]]),
    Task(rk.divergence, lambda a, b: (b, a), lambda r, a: r.estimate),
    Task(rk.detect_outliers, lambda a, b: (b, a), lambda r, a: r.pvalues, per_row=True),
    Task(rk.detect_changes, lambda a, b: [a], lambda r, a: r.scores),
    Task(rk.mutual_information, supervised, lambda r, a: r.estimate),
    Task(rk.independence_test, supervised, lambda r, a: [r.pvalue, r.smi]),
    Task(rk.rank_features, supervised, lambda r, a: np.sort(r.scores)[-2:]),
    Task(rk.reduce_dimension, supervised, lambda r, a: abs(r.transform(a)[:, 0]), per_row=True),
    Task(rk.conditional_density, supervised, lambda r, a: r.cdf(a, a["sales"]), per_row=True),
    Task(
        rk.classify,
        lambda a, b: (inputs(a), np.asarray(a["sales"]) > np.median(a["sales"])),
        lambda r, a: r.predict_proba(a),
        per_row=True,
    ),
    Task(rk.cluster, lambda a, b: (a, 3), lambda r, a: r.labels, per_row=True),
    Task(rk.separate_sources, lambda a, b: [signals(a, b)], lambda r, a: abs(r.sources), per_row=True),
    Task(rk.match_objects, lambda a, b: (signals(a, b), signals(a, b)), lambda r, a: r.smi),
    Task(
        rk.canonical_dependency,
        lambda a, b: (signals(a, b), pick(a, "sales", "open")),
        lambda r, a: abs(r.transform(a, a)[0]),
        per_row=True,
    ),
    Task(rk.causal_direction, lambda a, b: (a["area"], a["sales"]), lambda r, a: r.score),
]


def pytest_generate_tests(metafunc):
    """A test that asks for `task` runs on each, or on those that have the option in its `with_option` mark."""
    if "task" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("with_option")
        tasks = [each for each in TASKS if not mark or mark.args[0] in each.options]
        metafunc.parametrize("task", tasks, ids=[each.function.__name__ for each in tasks])


@pytest.fixture(scope="session")
def all_tasks():
    return TASKS


@pytest.fixture(scope="session")
def tables():
    return A, B
