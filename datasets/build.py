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


def nile() -> None:
    datasets.nile.load_pandas().data.astype(int).to_csv(FOLDER / "nile.csv", index=False)


def economy() -> None:
    raw = datasets.macrodata.load_pandas().data
    growth = 400 * np.log(raw[["realgdp", "realcons", "realinv"]]).diff()
    quarters = pd.date_range("1959-01-01", periods=len(raw), freq="QS")
    table = growth.set_axis(["gdp_growth", "consumption_growth", "investment_growth"], axis=1)
    table = table.assign(inflation=raw.infl, unemployment_change=raw.unemp.diff()).round(2)
    table.set_axis(quarters)[1:].to_csv(FOLDER / "us_economy.csv", index_label="quarter")


def voters() -> None:
    raw = datasets.anes96.load_pandas().data.astype(int)
    names = {
        "age": "age",
        "educ": "education",
        "income": "income",
        "popul": "town_size",
        "TVnews": "news_days",
        "selfLR": "own_position",
        "ClinLR": "clinton_position",
        "DoleLR": "dole_position",
    }
    table = raw[list(names)].rename(columns=names).assign(vote=np.where(raw.vote == 1, "Dole", "Clinton"))
    table.to_csv(FOLDER / "voters_1996.csv", index=False)


def households() -> None:
    raw = datasets.engel.load_pandas().data.rename(columns={"foodexp": "food"})
    raw.round(1).to_csv(FOLDER / "households_1857.csv", index=False)


if __name__ == "__main__":
    health()
    nile()
    economy()
    voters()
    households()
