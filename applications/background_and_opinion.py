"""
Who voters are, and how they see the candidates
===============================================

One table holds the backgrounds of 944 voters of 1996, and another where they place themselves and the two
candidates. Which combination of the first goes with which of the second? Then a simulated column shows a
dependence that correlation cannot find.
"""

# %%
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.cross_decomposition import CCA
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale

import ratiokit as rk

folder = Path(sys.argv[0]).resolve().parents[1] / "datasets"  # a gallery build has no __file__
voters = pd.read_csv(folder / "voters_1996.csv")
background = voters[["age", "education", "income", "news_days"]]
opinion = voters[["own_position", "clinton_position", "dole_position"]]

# %%
# The real tables
# ---------------
# Their link is weak and nearly linear, so LSCDA's freedom buys nothing, and canonical correlation is steadier.
methods = {"LSCDA": rk.LSCDA(), "CCA": CCA(1)}
information = pd.DataFrame(columns=list(methods), dtype=float).rename_axis("fold")
for fold, (train, test) in enumerate(KFold(3, shuffle=True, random_state=0).split(voters)):
    for name, model in methods.items():
        model.fit(background.iloc[train], opinion.iloc[train])
        projected = model.transform(background.iloc[test], opinion.iloc[test])
        information.loc[fold, name] = rk.mutual_information(*projected).estimate
print(information.round(3))
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
information.plot.bar(ax=left, ylabel="information on held-out voters", rot=0)

# %%
# A planted link that is not monotone
# -----------------------------------
# The new column is high among the young and the old alike, and uncorrelated with age.
age = scale(voters.age)
bend = age**2 - np.polynomial.Polynomial.fit(age, age**2, 1)(age)
planted = opinion.assign(planted=bend + 0.5 * np.random.default_rng(0).normal(size=len(age)))
found = rk.canonical_dependency(background, planted)
print(found)
found.plot(right)
projections = {
    "LSCDA": found.transform(background, planted),
    "CCA": CCA(1).fit_transform(background, planted),
}
for name, (_, second) in projections.items():
    print(
        f"{name}: correlation with the planted column {abs(planted.planted.corr(pd.Series(second[:, 0]))):.2f}"
    )
plt.show()
