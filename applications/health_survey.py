"""
Reweighting a survey of volunteers
==================================

People who volunteer for a health survey are more ill than most, and more often have free care, so they
overstate how often the population sees a doctor. Weights fitted on the background columns correct that.

The rows are from the RAND Health Insurance Experiment, and who volunteers is simulated. The population's
own visits are kept out of the fit, and serve only to check the answer.
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd

import ratiokit as rk

volunteers = pd.read_csv("datasets/health_volunteers.csv")
population = pd.read_csv("datasets/health_population.csv")

# %%
# The weights, and what they balanced
# -----------------------------------
found = rk.importance_weights(volunteers, population, exclude="doctor_visits")
print(found)
found.plot()

# %%
# Visits a year
# -------------
print(found.mean("doctor_visits"))
print(f"In the population: {population.doctor_visits.mean():.3f}")

# %%
# The same weights serve subgroups. The interval widens where few rows stand behind it.
by_health = found.mean("doctor_visits", by="health")
truth = population.groupby("health").doctor_visits.mean()[by_health.table.group]
print(by_health.table.assign(population=truth.to_numpy()).round(2).to_string(index=False))

ax = by_health.plot()
ax.plot(truth.to_numpy(), range(len(truth)), "k|", markersize=14, label="population")
ax.legend(frameon=False, fontsize="small", ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
plt.show()
