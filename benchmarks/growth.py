"""Time and memory of every task function at a usual size, and at ten times that."""

import warnings
from collections.abc import Callable, Iterator
from time import perf_counter

import numpy as np
import pandas as pd
from _common import Array, print_table
from sklearn.linear_model import Ridge
from speed import traced

import ratiokit as rk

N_COLUMNS = 8
# Each task's usual number of rows, and its call on a table, a response, and a shifted table.
TASKS: dict[str, tuple[int, Callable[[Array, Array, Array], object]]] = {
    "density_ratio": (2000, lambda X, y, Z: rk.density_ratio(Z, X).predict(X)),
    "importance_weights": (2000, lambda X, y, Z: rk.importance_weights(X, Z)),
    "Sample.regression": (
        2000,
        lambda X, y, Z: rk.Sample(X, weight=np.exp(Z[:, 1]), groups=np.arange(len(y)) // 20).regression(y, [1, 2, 3]),
    ),
    "mean, pooled": (
        2000,
        lambda X, y, Z: rk.importance_weights(with_areas(X), with_areas(Z)).mean(y, by="area", pooled=True),
    ),
    "target_score": (2000, lambda X, y, Z: rk.target_score(Ridge(), X, y, Z)),
    "logged_score": (2000, lambda X, y, Z: rk.logged_score(X, y, X[:, 1], Z, Z[:, 1])),
    "adapt": (2000, lambda X, y, Z: rk.adapt(Ridge(), X, y, Z)),
    "class_shares": (2000, lambda X, y, Z: rk.class_shares(X, y > 1, Z)),
    "prediction_intervals": (2000, lambda X, y, Z: rk.prediction_intervals(Ridge().fit(X[:9], y[:9]), X, y, Z)),
    "treatment_effect": (2000, lambda X, y, Z: rk.treatment_effect(np.c_[X[:, 1] > Z[:, 1], y, X], 0, 1)),
    "treatment_effect(...).segments": (
        2000,
        lambda X, y, Z: rk.treatment_effect(np.c_[X[:, 1] > Z[:, 1], y, X], 0, 1).segments(),
    ),
    "dose_response": (2000, lambda X, y, Z: rk.dose_response(np.c_[X[:, 1] / 2 + Z[:, 1], y, X], 0, 1)),
    "explain_change": (2000, lambda X, y, Z: rk.explain_change(np.c_[y, X], np.c_[Z[:, 0] ** 2, Z], 0)),
    "Monitor": (2000, lambda X, y, Z: rk.Monitor(X).check(Z)),
    "two_sample_test": (2000, lambda X, y, Z: rk.two_sample_test(X, Z)),
    "divergence": (2000, lambda X, y, Z: rk.divergence(Z, X)),
    "detect_outliers": (2000, lambda X, y, Z: rk.detect_outliers(X, Z)),
    "detect_changes": (2000, lambda X, y, Z: rk.detect_changes(np.where(np.c_[y.cumsum() > y.sum() / 2], X, Z))),
    "mutual_information": (2000, lambda X, y, Z: rk.mutual_information(X, y)),
    "mutual_information, Shannon": (2000, lambda X, y, Z: rk.mutual_information(X, y, kind="shannon")),
    "independence_test": (2000, lambda X, y, Z: rk.independence_test(X, y)),
    "independence_test, given": (2000, lambda X, y, Z: rk.independence_test(X[:, 1], y, given=X[:, 2:])),
    "rank_features": (2000, lambda X, y, Z: rk.rank_features(X, y)),
    "reduce_dimension": (2000, lambda X, y, Z: rk.reduce_dimension(X, y)),
    "conditional_density": (2000, lambda X, y, Z: rk.conditional_density(X, y)),
    "classify": (2000, lambda X, y, Z: rk.classify(X, y > 1)),
    "cluster": (2000, lambda X, y, Z: rk.cluster(X + 4 * np.c_[y > 1], 2)),
    "separate_sources": (2000, lambda X, y, Z: rk.separate_sources(np.exp(X[:, :4]).cumsum(axis=1))),
    "canonical_dependency": (2000, lambda X, y, Z: rk.canonical_dependency(X, np.c_[y, Z[:, :3]])),
    "causal_direction": (2000, lambda X, y, Z: rk.causal_direction(X[:, 0], y)),
    "match_objects": (50, lambda X, y, Z: rk.match_objects(X, (X + 0.2 * Z)[::-1])),
}


def with_areas(rows: Array) -> pd.DataFrame:
    return pd.DataFrame(rows).add_prefix("x").assign(area=[f"area {k % 50}" for k in range(len(rows))])


def data(n_rows: int) -> tuple[Array, Array, Array]:
    Z, X, _ = rk.datasets.make_gaussian_shift(n_rows, n_rows, n_columns=N_COLUMNS)
    return X, X[:, 0] ** 2 + 0.5 * X[:, 1] + np.random.default_rng(1).normal(0, 0.3, n_rows), Z


def table_rows() -> Iterator[list[str]]:
    for name, (n_rows, task) in TASKS.items():
        # The traced run comes first, and so also takes the time of any import.
        megabytes, seconds = traced(lambda task=task, n_rows=n_rows: task(*data(10 * n_rows)))[1], []
        for arguments in (data(n_rows), data(10 * n_rows)):
            start = perf_counter()
            task(*arguments)
            seconds.append(perf_counter() - start)
        small, large = seconds
        yield [f"`{name}`", f"{n_rows:,}", f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}×", f"{megabytes:,.0f}"]


if __name__ == "__main__":
    warnings.simplefilter("ignore", rk.RatioWarning)
    header = ["Task", "Rows", "Seconds", "At ten times the rows", "Growth", "Peak MB there"]
    print_table(f"Every task ({N_COLUMNS} columns)", header, table_rows())
