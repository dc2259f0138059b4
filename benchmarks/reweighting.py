"""The bias that weights leave in a mean, when real rows are sampled with a known bias."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from _common import Array, Fitter, boosting, logistic, print_table

import ratiokit as rk

N_SOURCE, N_TARGET, REPEATS = 1500, 3000, 8
PEOPLE = pd.read_csv(Path(__file__).parents[1] / "datasets" / "health_population.csv")
COLUMNS = PEOPLE.drop(columns="doctor_visits")
NUMBERS = pd.get_dummies(COLUMNS).to_numpy(float)

ILLNESS, FREE = PEOPLE.disease_index.clip(upper=30), PEOPLE.coinsurance == 0
KEENNESS = {
    "log-linear": np.exp(0.06 * ILLNESS + 0.7 * PEOPLE.physical_limitation - 0.01 * PEOPLE.coinsurance),
    "U-shaped": 1 + ((ILLNESS - 12) / 5) ** 2,
    "interaction": 1 + 5 * (FREE & (ILLNESS > 12)),
}

# Positions of the source's and the target's rows in; the source's weights out.
Weigher = Callable[[Array, Array], Array]


def propensity(fit: Fitter) -> Weigher:
    return lambda source, target: fit(NUMBERS[target], NUMBERS[source])(NUMBERS[source])


METHODS: dict[str, Weigher] = {
    "no weights": lambda source, target: np.ones(len(source)),
    "`importance_weights`": lambda source, target: (
        rk.importance_weights(COLUMNS.iloc[source], COLUMNS.iloc[target]).weights
    ),
    "logistic propensity": propensity(logistic(1)),
    "boosted propensity": propensity(boosting()),
}


def questions() -> Array:
    """Standardised quantities to estimate: the columns, their squares and products, and doctor visits."""
    centred = NUMBERS - NUMBERS.mean(axis=0)
    first, second = np.triu_indices(centred.shape[1])
    values = np.column_stack([centred, centred[:, first] * centred[:, second], PEOPLE.doctor_visits])
    return (values - values.mean(axis=0)) / values.std(axis=0)


def measure(weigh: Weigher, keenness: pd.Series, seed: int) -> tuple[float, float]:
    """The root mean square gap from the target's means, and the effective share of the source's rows."""
    rng, values = np.random.default_rng(seed), questions()
    source = rng.choice(len(PEOPLE), N_SOURCE, p=keenness / keenness.sum())
    target = rng.choice(len(PEOPLE), N_TARGET)
    weights = weigh(source, target)
    gaps = np.average(values[source], axis=0, weights=weights) - values[target].mean(axis=0)
    return np.sqrt(np.mean(gaps**2)), weights.mean() ** 2 / np.mean(weights**2)


def table_rows() -> Iterator[list[str]]:
    for name, weigh in METHODS.items():
        found = [
            np.mean([measure(weigh, keenness, seed) for seed in range(REPEATS)], axis=0)
            for keenness in KEENNESS.values()
        ]
        yield [name, *(f"{gap:.3f} ({share:.0%})" for gap, share in found)]


if __name__ == "__main__":
    title = "Bias left, in standard deviations (and effective size), by the form of the sampling bias"
    print_table(title, ["Weights", *KEENNESS], table_rows())
