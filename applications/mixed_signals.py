"""
Signals that kurtosis cannot see
================================

Two signals are mixed into two columns, and the task is to get them back. The mixing is simulated, so that
the answer is known. The first pair is real: household incomes of 1857, and the ages of voters in 1996. The
second pair is noisy on-off pulses, on so often that their kurtosis is a Gaussian's.
"""

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import ratiokit as rk

rng = np.random.default_rng(0)
incomes = pd.read_csv("datasets/households_1857.csv").income
ages = pd.read_csv("datasets/voters_1996.csv").age
signals = {
    "incomes and ages": np.c_[rng.choice(incomes, 1000), rng.choice(ages, 1000)],
    "pulses": (rng.random((1000, 2)) < 0.5 - 12**-0.5) + 0.15 * rng.normal(size=(1000, 2)),
}

# %%
# How well each signal comes back
# -------------------------------
# The figure is the worse signal's correlation with its best match: 1 is perfect, and 0.71 is an even mixture.
_, axes = plt.subplots(2, 4, figsize=(12, 6), layout="constrained")
for row, (name, truth) in zip(axes, signals.items(), strict=True):
    mixed = scale(truth) @ [[1, 0.6], [0.8, 1]]
    found = {"mixed": mixed}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for contrast in ("cube", "logcosh"):
            found[f"FastICA, {contrast}"] = FastICA(fun=contrast, random_state=0).fit_transform(mixed)
    found["LICA"] = rk.separate_sources(mixed).sources
    for ax, (method, outputs) in zip(row, found.items(), strict=True):
        worst = np.abs(np.corrcoef(truth.T, outputs.T)[:2, 2:]).max(axis=1).min()
        print(f"{name}, {method}: {worst:.3f}")
        ax.plot(*outputs.T, ".", markersize=2)
        ax.set(title=f"{method}: {worst:.3f}", xticks=[], yticks=[])
    row[0].set_ylabel(name)
plt.show()
