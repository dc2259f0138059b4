"""How the time of the dependence tasks grows with the rows."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from _common import print_table

import ratiokit as rk

SIZES, N_COLUMNS = (10_000, 30_000, 100_000), 20


def of_first_column(task: Callable[..., object]) -> Callable[..., object]:
    return lambda X, y, **options: task(X[:, 0], y, **options)


JOBS: dict[str, Callable[..., object]] = {
    "`mutual_information`": of_first_column(rk.mutual_information),
    "`mutual_information`, Shannon": of_first_column(partial(rk.mutual_information, kind="shannon")),
    "`independence_test`": of_first_column(rk.independence_test),
    "`rank_features`": rk.rank_features,
    "`rank_features`, joint": partial(rk.rank_features, strategy="joint"),
    "`reduce_dimension`": rk.reduce_dimension,
}


def seconds(job: Callable[..., object], n_rows: int) -> float:
    """Processor time on one thread, which the machine's load disturbs less than it does the clock."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, N_COLUMNS))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(0, 0.5, n_rows)
    start = time.process_time()
    job(X, y, n_jobs=1)
    return time.process_time() - start


def table_rows() -> Iterator[list[str]]:
    for name, job in JOBS.items():
        seconds(job, 500)  # pays for the imports made on first use
        times = [seconds(job, n_rows) for n_rows in SIZES]
        yield [name, *(f"{each:.2f}" for each in times), f"{times[-1] / times[0]:.1f}×"]


if __name__ == "__main__":
    header = ["Task", *(f"{n_rows:,} rows" for n_rows in SIZES), "Growth"]
    print_table(f"Processor seconds for a dependence task ({N_COLUMNS} columns)", header, table_rows())
