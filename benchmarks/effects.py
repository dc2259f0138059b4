"""Errors and coverage of effects, dose-response curves and explained changes, where the truth is known."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from _common import Array, print_table
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import SplineTransformer, scale
from threadpoolctl import threadpool_limits

import ratiokit as rk

REPEATS, N_ROWS = 30, 800
DOSES = np.linspace(-1, 1, 5)
CLIP = 0.02  # of a peer's chance of treatment, as is usual
PEOPLE = pd.read_csv(Path(__file__).parents[1] / "datasets" / "health_population.csv")

# A table with `treated` and `y`, and perhaps `site`; and the population's average effect.
Design = Callable[[np.random.Generator], tuple[pd.DataFrame, float]]


def table(x: Array, treated: Array, y: Array) -> pd.DataFrame:
    return pd.DataFrame(x).add_prefix("x").assign(treated=treated, y=y)


def linear(rng: np.random.Generator, n_rows: int = N_ROWS, width: int = 5) -> tuple[pd.DataFrame, float]:
    x = rng.normal(size=(n_rows, width))
    treated = rng.logistic(size=n_rows) < x[:, 0]
    return table(x, treated, 2 * x[:, 0] + x[:, 1] + treated + rng.normal(size=n_rows)), 1


def curved(rng: np.random.Generator) -> tuple[pd.DataFrame, float]:
    x = rng.uniform(-2, 2, (N_ROWS, 5))
    cause = np.cos(2 * x[:, 0]) + x[:, 1] * x[:, 2] / 2
    treated = rng.logistic(size=N_ROWS) < cause
    return table(x, treated, 2 * cause + treated * (1 + x[:, 3]) + rng.normal(size=N_ROWS)), 1


def kang_schafer(rng: np.random.Generator) -> tuple[pd.DataFrame, float]:
    """Kang and Schafer's (2007) design, in which only distortions of the causes are seen."""
    a, b, c, d = rng.normal(size=(4, N_ROWS))
    treated = rng.logistic(size=N_ROWS) < b / 2 - a - c / 4 - d / 10
    x = np.c_[np.exp(a / 2), 10 + b / (1 + np.exp(a)), (0.6 + a * c / 25) ** 3, (20 + b + d) ** 2]
    return table(x, treated, 210 + 27.4 * a + 13.7 * (b + c + d) + treated + rng.normal(size=N_ROWS)), 1


def rare(rng: np.random.Generator) -> tuple[pd.DataFrame, float]:
    x = rng.normal(size=(N_ROWS, 3))
    treated, risk = rng.logistic(size=N_ROWS) < x[:, 0], 0.1 * expit(2 * x[:, 0])
    return table(x, treated, 1.0 * (rng.random(N_ROWS) < risk + 0.02 * treated)), 0.02


def clustered(rng: np.random.Generator) -> tuple[pd.DataFrame, float]:
    """Forty sites, each treated as a whole."""
    site = np.arange(N_ROWS) % 40
    size, level, whim = rng.normal(size=(3, 40))[:, site]
    x, treated = np.c_[size, rng.normal(size=N_ROWS)], size + 2 * whim > 0
    return table(x, treated, x.sum(axis=1) + level / 2 + treated + rng.normal(size=N_ROWS)).assign(site=site), 1


def health(rng: np.random.Generator) -> tuple[pd.DataFrame, float]:
    """Real people and their real visits. The ill are more often given a treatment that does nothing."""
    rows = PEOPLE.sample(N_ROWS, random_state=rng).rename(columns={"doctor_visits": "y"})
    wish = 0.1 * (rows.disease_index.clip(upper=25) - 11) + rows.physical_limitation - rows.coinsurance / 100
    return rows.assign(treated=rng.logistic(size=N_ROWS) < wish), 0


DESIGNS: dict[str, Design] = {
    "linear": linear,
    "linear, 60 rows of 20 columns": lambda rng: linear(rng, 60, 20),
    "curved": curved,
    "Kang and Schafer": kang_schafer,
    "rare yes/no outcome": rare,
    "40 treated or untreated sites": clustered,
    "real health rows": health,
}


def split(rows: pd.DataFrame) -> tuple[Array, Array, Array]:
    x = pd.get_dummies(rows.drop(columns=["treated", "y", "site"], errors="ignore"))
    return scale(x.to_numpy(float)), rows.treated.to_numpy(), rows.y.to_numpy(float)


def peers(x: Array, treated: Array, y: Array) -> list[float]:
    """The plain difference, least squares, inverse propensity weights, and cross-fitted doubly robust boosting."""

    def contrast(values: Array, chance: Array) -> float:
        weights = 1 / np.where(treated, chance, 1 - chance).clip(CLIP)
        return np.average(values, weights=weights * treated) - np.average(values, weights=weights * ~treated)

    chance, without, under = np.empty((3, len(y)))
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(x, treated):
        chance[test] = LogisticRegression().fit(x[train], treated[train]).predict_proba(x[test])[:, 1]
        for fitted, own in ((without, train[~treated[train]]), (under, train[treated[train]])):
            trees = HistGradientBoostingRegressor(max_depth=3, min_samples_leaf=10)
            fitted[test] = trees.fit(x[own], y[own]).predict(x[test])
    return [
        y[treated].mean() - y[~treated].mean(),
        LinearRegression().fit(np.c_[treated, x], y).coef_[0],
        contrast(y, LogisticRegression().fit(x, treated).predict_proba(x)[:, 1]),
        np.mean(under - without) + contrast(y - np.where(treated, under, without), chance),
    ]


def effect(rows: pd.DataFrame) -> tuple[list[float], tuple[float, float]]:
    found = rk.treatment_effect(rows, "treated", "y", groups="site" if "site" in rows else None)
    with threadpool_limits(1):  # on small samples, scikit-learn's threads cost more than they save
        return [found.estimate, *peers(*split(rows))], found.interval


def remainder(rows: pd.DataFrame) -> tuple[list[float], tuple[float, float]]:
    """With the treated rows as the later table, beside Oaxaca and Blinder's linear split."""
    x, later, y = split(rows)
    rows = rows.drop(columns="treated")
    found = rk.explain_change(rows[~later], rows[later], "y")
    line = LinearRegression().fit(x[~later], y[~later])
    return [found.remainder, np.mean(y[later] - line.predict(x[later]))], found.remainder_interval


def three_arms(rng: np.random.Generator) -> tuple[pd.DataFrame, Array]:
    """Real people. The ill lean to the first arm, and those who pay least to the second."""
    rows = PEOPLE.sample(2 * N_ROWS, random_state=rng).rename(columns={"doctor_visits": "y"})
    wishes = np.c_[0 * rows.y, 0.1 * (rows.disease_index.clip(upper=25) - 11), 0.5 - rows.coinsurance / 50]
    arm = np.argmax(wishes + rng.gumbel(size=wishes.shape), axis=1)
    return rows.assign(treated=arm, y=rows.y + arm), np.array([1.0, 2.0])


def curved_dose(rng: np.random.Generator) -> tuple[pd.DataFrame, Array]:
    x = rng.uniform(-2, 2, (N_ROWS, 5))
    cause = np.cos(2 * x[:, 0]) + x[:, 1] * x[:, 2] / 2
    dose = cause / 2 + rng.normal(size=N_ROWS)
    # The mean of cos 2x over (−2, 2) is sin(4) / 4.
    return table(x, dose, 2 * cause + np.tanh(dose) + rng.normal(size=N_ROWS)), np.tanh(DOSES) + np.sin(4) / 2


def health_dose(rng: np.random.Generator) -> tuple[pd.DataFrame, Array]:
    rows = PEOPLE.sample(N_ROWS, random_state=rng).rename(columns={"doctor_visits": "y"})
    dose = 0.08 * (rows.disease_index.clip(upper=25) - 11) + rng.normal(size=N_ROWS)
    return rows.assign(treated=dose, y=rows.y + dose**2 / 2), PEOPLE.doctor_visits.mean() + DOSES**2 / 2


def arms(rows: pd.DataFrame) -> tuple[list[Array], Array]:
    """Beside least squares with an indicator for each arm, and the doubly robust peer on each arm and the control."""
    found, (x, arm, y) = rk.treatment_effect(rows, "treated", "y"), split(rows)
    line = LinearRegression().fit(np.c_[arm == 1, arm == 2, x], y).coef_[:2]
    with threadpool_limits(1):
        robust = [peers(x[at], arm[at] > 0, y[at])[-1] for at in (arm != 2, arm != 1)]
    return [np.array([*found.estimate.values()]), line, np.array(robust)], np.array([*found.interval.values()]).T


def curve(rows: pd.DataFrame) -> tuple[list[Array], Array]:
    """Beside the mean predictions of least squares with a spline of the dose, and of boosted trees."""
    found, (x, dose, y) = rk.dose_response(rows, "treated", "y", at=DOSES), split(rows)
    spline = SplineTransformer(knots="quantile").fit(dose[:, None])
    line = LinearRegression().fit(np.c_[spline.transform(dose[:, None]), x], y)
    with threadpool_limits(1):
        trees = HistGradientBoostingRegressor(max_depth=3, min_samples_leaf=10).fit(np.c_[dose, x], y)
        boosted = np.array([trees.predict(np.c_[np.full(len(x), each), x]).mean() for each in DOSES])
    linear = line.predict(np.c_[spline.transform(DOSES[:, None]), np.zeros((len(DOSES), x.shape[1]))])
    return [found.estimate, linear, boosted], np.array([found.low, found.high])


def several_rows(estimate: Callable, designs: dict[str, Callable]) -> Iterator[list[str]]:
    """For designs that have several true values each."""
    for name, design in designs.items():
        errors, covered = [], []
        for seed in range(REPEATS):
            rows, truth = design(np.random.default_rng(seed))
            values, (low, high) = estimate(rows)
            errors.append(np.abs(np.array(values) - truth).mean(axis=1))
            covered += [*((low <= truth) & (truth <= high))]
        yield [name, f"{sum(covered)} of {len(covered)}", *(f"{error:.3f}" for error in np.mean(errors, axis=0))]


def table_rows(estimate: Callable, names: list[str]) -> Iterator[list[str]]:
    for name in names:
        errors, covered = [], 0
        for seed in range(REPEATS):
            rows, truth = DESIGNS[name](np.random.default_rng(seed))
            values, (low, high) = estimate(rows)
            errors.append(np.abs(np.array(values) - truth))
            covered += low <= truth <= high
        yield [name, f"{covered} of {REPEATS}", *(f"{error:.3f}" for error in np.mean(errors, axis=0))]


if __name__ == "__main__":
    warnings.simplefilter("ignore", rk.RatioWarning)  # every draw counts, whatever its verdict
    header = ["`treatment_effect`", "plain difference", "least squares", "propensity weights", "doubly robust"]
    title = "Mean absolute error of the average effect"
    print_table(title, ["Design", "Intervals that cover", *header], table_rows(effect, list(DESIGNS)))
    # In these, the effect does not depend on what decides the treatment, so the true remainder is the average effect.
    rows = table_rows(remainder, ["linear", "curved", "real health rows"])
    header = ["Design", "Intervals that cover", "`explain_change`", "Oaxaca-Blinder"]
    print_table("Mean absolute error of the remainder", header, rows)
    header = ["Design", "Intervals that cover", "`treatment_effect`", "least squares", "doubly robust"]
    print_table(
        "Mean absolute error of two arms' effects", header, several_rows(arms, {"real health rows": three_arms})
    )
    header, doses = (
        [*header[:2], "`dose_response`", "least squares", "boosted trees"],
        {"curved": curved_dose, "real health rows": health_dose},
    )
    print_table("Mean absolute error of the curve at five doses", header, several_rows(curve, doses))
