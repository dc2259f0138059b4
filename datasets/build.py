"""Rebuild the example tables from the copies that statsmodels ships: `python datasets/build.py`."""

from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels import datasets

FOLDER = Path(__file__).parent


def health() -> None:
    raw = datasets.randhie.load_pandas().data
    people = pd.DataFrame(
        {
            "health": np.select(
                [raw.hlthp == 1, raw.hlthf == 1, raw.hlthg == 1], ["poor", "fair", "good"], "excellent"
            ),
            "physical_limitation": raw.physlm > 0.5,
            "disease_index": raw.disea.round(1),
            "coinsurance": np.expm1(raw.lncoins).round().astype(int),
            "individual_deductible": raw.idp == 1,
            "incentive": np.exp(raw.lpi).round().astype(int),
            "doctor_visits": raw.mdvis,
        }
    ).sample(frac=1, random_state=0)
    population, rest = people[:6000], people[6000:]
    # Who volunteers is simulated: the ill, and those whose care is free, are keener.
    keenness = np.exp(0.06 * rest.disease_index.clip(upper=30)) * (1 + rest.physical_limitation)
    keenness *= 1 + 2 * (rest.coinsurance == 0)
    joins = np.random.default_rng(0).random(len(rest)) < keenness * 2000 / keenness.sum()
    population.to_csv(FOLDER / "health_population.csv", index=False)
    rest[joins].to_csv(FOLDER / "health_volunteers.csv", index=False)


if __name__ == "__main__":
    health()
