"""
Intervals that still cover among the ill
========================================

A model of visits to the doctor is built on the general population, and then used on volunteers, who are more ill.
Ordinary conformal intervals have one length, and miss too often there. ``prediction_intervals`` weights the labelled
rows to look like the volunteers, and lengthens an interval where the model errs more.

The rows are from the RAND Health Insurance Experiment, and who volunteers is simulated. The volunteers' own visits
serve only to check the answers.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import ratiokit as rk

X, X_target = pd.read_csv("datasets/health_population.csv"), pd.read_csv("datasets/health_volunteers.csv")
y, hidden = X.pop("doctor_visits"), X_target.pop("doctor_visits")
model = make_pipeline(rk.TableEncoder(), Ridge()).fit(X[:3000], y[:3000])
X, y = X[3000:], y[3000:]  # rows that the model has not seen

# %%
# The intervals
# -------------
found = rk.prediction_intervals(model, X, y, X_target, alpha=0.1)
print(found)
found.plot()

# %%
# Whom they cover
# ---------------
half = np.quantile(np.abs(y - model.predict(X)), 0.9, method="higher")
covered = pd.DataFrame(
    {
        "one length, no weights": np.abs(hidden - found.predictions) <= half,
        "prediction_intervals": (found.low <= hidden) & (hidden <= found.high),
    }
)
print(covered.mean().round(3).to_string())

by_need = covered.groupby(pd.qcut(found.predictions, 4, labels=["fewest", "few", "many", "most"]), observed=True).mean()
_, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
by_need.plot(ax=ax, marker="o", color=["#d55e00", "#0072b2"], xticks=range(4))
ax.axhline(0.9, color="k", linestyle=":", label="promised on average")
ax.set(xlabel="quarters of the volunteers, by predicted visits", ylabel="share covered")
ax.legend(frameon=False)
plt.show()
