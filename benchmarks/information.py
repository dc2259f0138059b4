"""Shannon's mutual information against exact values, beside Kraskov, Stögbauer and Grassberger's nearest neighbours.

The tasks follow Czyż, Grabowski, Vogt, Beerenwinkel and Marx, "Beyond Normal" (2023): distributions whose information
is known, seen through invertible maps that leave it unchanged.
"""

import time
from collections.abc import Callable, Iterator

import numpy as np
from _common import Array, print_table
from scipy.spatial import KDTree
from scipy.special import digamma, gammaln
from scipy.stats import norm, rankdata

import ratiokit as rk

N_ROWS, N_DRAWS, N_NEIGHBOURS, CORRELATION = 3000, 3, 5, 0.8
PAIR = -np.log(1 - CORRELATION**2) / 2  # the information of one correlated pair
Task = Callable[[np.random.Generator], tuple[Array, Array, float]]


def pairs(width: int, n_pairs: int, through: Callable[[Array], Array] = np.asarray) -> Task:
    def draw(rng: np.random.Generator) -> tuple[Array, Array, float]:
        x, y = rng.normal(size=(2, N_ROWS, width))
        y[:, :n_pairs] = CORRELATION * x[:, :n_pairs] + np.sqrt(1 - CORRELATION**2) * y[:, :n_pairs]
        return through(x), through(y), n_pairs * PAIR

    return draw


def mixed(rows: Array) -> Array:
    """Every column gets a part of every other."""
    return rows @ np.linalg.qr(np.vander(np.linspace(-1, 1, rows.shape[1])))[0]


def swirled(rows: Array) -> Array:
    """The first and the last column turn by an angle that grows with the distance from the origin."""
    angle, first, last = np.sum(rows**2, axis=1) / rows.shape[1], rows[:, 0], rows[:, -1]
    return np.c_[
        first * np.cos(angle) - last * np.sin(angle), rows[:, 1:-1], first * np.sin(angle) + last * np.cos(angle)
    ]


def student(rng: np.random.Generator, width: int = 3, freedom: int = 3) -> tuple[Array, Array, float]:
    """Uncorrelated sides that share a random scale."""
    rows = rng.normal(size=(N_ROWS, 2 * width)) / np.sqrt(rng.chisquare(freedom, (N_ROWS, 1)))
    halves = (freedom + width * np.arange(3)) / 2
    return rows[:, :width], rows[:, width:], float((gammaln(halves) - halves * digamma(halves)) @ [1, -2, 1])


TASKS: dict[str, Task] = {
    "One pair, 1 × 1": pairs(1, 1),
    "Two pairs among irrelevant columns, 25 × 25": pairs(25, 2),
    "Three pairs mixed into all columns, 10 × 10": pairs(10, 3, mixed),
    "Two pairs swirled, 3 × 3": pairs(3, 2, swirled),
    "Two pairs swirled, 25 × 25": pairs(25, 2, swirled),
    "Student's t, 3 × 3": student,
}


def neighbours(x: Array, y: Array) -> float:
    sides = [norm.ppf(rankdata(each, axis=0) / (N_ROWS + 1)) for each in (x, y)]
    joint = np.hstack(sides)
    radii = np.nextafter(KDTree(joint).query(joint, N_NEIGHBOURS + 1, p=np.inf)[0][:, -1], 0)
    counts = [KDTree(each).query_ball_point(each, radii, p=np.inf, return_length=True) for each in sides]
    return float(digamma(N_NEIGHBOURS) + digamma(N_ROWS) - digamma(counts).sum(axis=0).mean())


def table_rows() -> Iterator[list[str]]:
    for name, task in TASKS.items():
        found = []
        for seed in range(N_DRAWS):
            x, y, truth = task(np.random.default_rng(seed))
            start = time.process_time()
            ours = rk.mutual_information(x, y, kind="shannon", n_jobs=1).estimate
            middle = time.process_time()
            found.append([truth, ours, neighbours(x, y), middle - start, time.process_time() - middle])
        yield [name, *(f"{each:.2f}" for each in np.mean(found, axis=0))]


if __name__ == "__main__":
    header = ["Task", "Truth", "ratiokit", "Neighbours", "ratiokit's seconds", "Neighbours' seconds"]
    print_table(f"Mutual information in nats ({N_ROWS:,} rows, mean of {N_DRAWS} draws)", header, table_rows())
