"""Class shares and prediction intervals in a new population, beside the usual ways to get them."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from _common import Array, logistic, print_table
from scipy.optimize import nnls
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

import ratiokit as rk

REPEATS, ALPHA = 10, 0.1
INTERVAL_REPEATS = 40  # a mean coverage then has a standard error of under a point
MAX_ROWS = 1800  # of a table, which is cut in three: to train a model, to be the labelled source, and to draw a target
TARGET_ROWS = 300


def thirds(n_rows: int, rng: np.random.Generator) -> list[Array]:
    return np.array_split(rng.permutation(n_rows)[:MAX_ROWS], 3)


def drawn(rows: Array, chances: Array, rng: np.random.Generator) -> Array:
    return rng.choice(rows, TARGET_ROWS, p=chances / chances.sum())


def example(name: str, response: str) -> tuple[Array, Array]:
    table = pd.read_csv(f"datasets/{name}.csv")
    y = table.pop(response).to_numpy()
    return rk.TableEncoder().fit_transform(table), y


def usual_shares(X: Array, y: Array, target: Array) -> list[Array]:
    """From logistic regression: its counted predictions, those through its confusion matrix, and EM."""
    model, prior = LogisticRegression(max_iter=1000).fit(X, y), np.bincount(y) / len(y)
    counted = np.bincount(model.predict(target), minlength=len(prior)) / len(target)
    unmixed = nnls(confusion_matrix(y, cross_val_predict(model, X, y), normalize="true").T, counted)[0]
    ratios, shares = model.predict_proba(target) / prior, prior
    for _ in range(500):
        shares = shares * np.mean(ratios / (ratios @ shares)[:, None], axis=0)
    return [counted, unmixed / unmixed.sum(), shares]


def share_rows() -> Iterator[list[str]]:
    tables = {"voters": example("voters_1996", "vote"), "tumours": load_breast_cancer(return_X_y=True)}
    for name, (X, labels) in (tables | {"digits": load_digits(return_X_y=True)}).items():
        rng, X, y, runs = np.random.default_rng(0), scale(X), np.unique(labels, return_inverse=True)[1], []
        for _ in range(REPEATS):
            source, rest = np.array_split(rng.permutation(len(y)), 2)
            truth = rng.dirichlet(np.ones(y.max() + 1))
            target = drawn(rest, (truth / np.bincount(y[rest]))[y[rest]], rng)
            found = rk.class_shares(X[source], y[source], X[target])
            estimates = np.array([list(found.shares.values()), *usual_shares(X[source], y[source], X[target])])
            errors = np.abs(estimates - np.bincount(y[target], minlength=len(truth)) / TARGET_ROWS).mean(axis=1)
            low, high = np.transpose(list(found.intervals.values()))
            runs.append([*errors, np.mean((low <= truth) & (truth <= high)), found.verdict != "usable"])
        *errors, covered, warned = np.mean(runs, axis=0)
        yield [name, *(f"{100 * each:.2f}" for each in errors), f"{covered:.0%}", f"{warned:.0%}"]


def half_lengths(residuals: Array, weights: Array, new_weights: Array) -> Array:
    """Of split conformal intervals on absolute residuals, in which a new row's weight stands at infinity."""
    order = np.argsort(np.abs(residuals))
    places = np.searchsorted(np.cumsum(weights[order]), (1 - ALPHA) * (weights.sum() + new_weights))
    return np.append(np.abs(residuals[order]), np.inf)[places]


def interval_rows() -> Iterator[list[str]]:
    tables = {"doctor's visits": example("health_population", "doctor_visits")}
    for name, (X, y) in (tables | {"diabetes": load_diabetes(return_X_y=True)}).items():
        rng, X, runs = np.random.default_rng(0), scale(X), []
        for _ in range(INTERVAL_REPEATS):
            train, source, rest = thirds(len(y), rng)
            model = Ridge().fit(X[train], y[train])
            target = drawn(rest, np.exp(0.7 * scale(model.predict(X[rest]))), rng)  # the more ill, the likelier
            residuals, ratio = y[source] - model.predict(X[source]), logistic(1)(X[target], X[source])
            found = rk.prediction_intervals(model, X[source], y[source], X[target], alpha=ALPHA)
            ends = [(found.low, found.high)]
            for weights in (np.ones(len(source)), np.ones(TARGET_ROWS)), (ratio(X[source]), ratio(X[target])):
                half = half_lengths(residuals, *weights)
                ends.append((found.predictions - half, found.predictions + half))
            runs.append([[np.mean((a <= y[target]) & (y[target] <= b)), np.median(b - a)] for a, b in ends])
        coverage, lengths = np.transpose(runs)
        yield [name, *map("{:.1%}, {:.3g}".format, coverage.mean(axis=1), np.median(lengths, axis=1))]


if __name__ == "__main__":
    warnings.simplefilter("ignore", rk.RatioWarning)
    print_table(
        f"Mean error of a class's share in points, over {REPEATS} targets of {TARGET_ROWS} rows",
        ["Table", "`class_shares`", "Counting", "Confusion matrix", "EM", "95% intervals that cover", "Warnings"],
        share_rows(),
    )
    print_table(
        f"Coverage and median length of {1 - ALPHA:.0%} intervals around ridge regression, over "
        f"{INTERVAL_REPEATS} targets",
        ["Table", "`prediction_intervals`", "Split conformal", "With logistic weights"],
        interval_rows(),
    )
