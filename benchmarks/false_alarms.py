"""How often tasks find something in noise.

Run it as `python benchmarks/false_alarms.py`.
"""

import warnings
from collections.abc import Iterator

import numpy as np
from _common import Array, print_table
from sklearn.datasets import load_iris

import ratiokit as rk

SMALL_PVALUE, TABLES, COLUMNS, ROWS = 1e-4, 10, 3000, 200
SERIES, CLOUDS = 100, 9
LEAST_SEPARATION = 0.3  # below which `cluster` says that there are none


def pvalue_rows() -> Iterator[list[str]]:
    rng, shape = np.random.default_rng(0), (ROWS, COLUMNS)
    kinds = {
        "normal": lambda: rng.normal(size=shape),
        "rounded": lambda: rng.normal(size=shape).round(),
        "Poisson": lambda: rng.poisson(1, shape),
        "rare binary": lambda: rng.binomial(1, 0.05, shape),
    }
    for name, draw in kinds.items():
        count = sum(np.sum(rk.smi_score(draw(), rng.normal(size=ROWS))[1] < SMALL_PVALUE) for _ in range(TABLES))
        yield [name, str(count), f"{SMALL_PVALUE * TABLES * COLUMNS:.1f}"]


def cluster_rows() -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    clouds = [rng.normal(size=(300, width)) @ rng.normal(size=(width, width)) for width in [2, 4] * CLOUDS]
    separations = [rk.cluster(cloud, n_clusters).separation for cloud in clouds for n_clusters in (2, 3)]
    for name, values in ("one normal cloud", separations), ("iris", [rk.cluster(load_iris().data, 3).separation]):
        n_clustered = np.sum(np.array(values) >= LEAST_SEPARATION)
        yield [name, str(len(values)), str(n_clustered), f"{np.median(values):.2f}", f"{max(values):.2f}"]


def garch(noise: Array, arch: float = 0.1, persistence: float = 0.85) -> Array:
    series, variance = np.empty_like(noise), 1.0
    for at, shock in enumerate(noise):
        series[at] = np.sqrt(variance) * shock
        variance = 1 - arch - persistence + arch * series[at] ** 2 + persistence * variance
    return series


def change_rows() -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    for name, n_rows, process in (
        ("white noise", 300, np.copy),
        ("random walk", 300, np.cumsum),
        ("GARCH(1, 1)", 500, garch),
    ):
        results = [rk.detect_changes(process(noise), alpha=0.05) for noise in rng.normal(size=(SERIES, n_rows))]
        yield [name, str(n_rows), str(sum(np.any(np.asarray(result.pvalues) <= 0.05) for result in results))]


if __name__ == "__main__":
    warnings.simplefilter("ignore", rk.RatioWarning)
    print_table(
        f"Marginal p-values below {SMALL_PVALUE:g}, among {TABLES * COLUMNS:,} irrelevant columns of {ROWS} rows",
        ["Columns", "Observed", "Expected"],
        pvalue_rows(),
    )
    print_table(
        "The separation of clusters",
        ["Table", "Runs", "Said to have clusters", "Median `separation`", "Greatest"],
        cluster_rows(),
    )
    print_table(
        f"Series with a significant change, of {SERIES} without one", ["Series", "Rows", "Alarms"], change_rows()
    )
