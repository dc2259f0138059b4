"""
What free care does to visits to the doctor
===========================================

The RAND Health Insurance Experiment gave families their plans by lot, so a plain comparison shows what free care did.
Had people chosen, the ill would have taken the free plan, and that comparison would mislead. Can it be mended?

The people and their visits are real, and who stays in each plan is simulated. A person may fill several rows, and the
table does not say which, so every interval here is somewhat too narrow.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ratiokit as rk

people = pd.read_csv("datasets/health_population.csv")
people["free_care"] = (people.coinsurance == 0) & ~people.individual_deductible
people = people[["health", "physical_limitation", "disease_index", "free_care", "doctor_visits"]]

# %%
# The experiment
# --------------
# The other terms of the plans were dropped above: they are part of the treatment, and must not be adjusted for.
experiment = rk.treatment_effect(people, "free_care", "doctor_visits")
print(f"By lot: {experiment.difference:.2f} more visits a year, and {experiment.estimate:.2f} when adjusted")

# %%
# If people had chosen
# --------------------
# A row is kept if its plan is the one that the person would have picked.
wish = 0.12 * (people.disease_index.clip(upper=25) - 11) + 1.2 * people.physical_limitation
picks_free = np.random.default_rng(0).logistic(size=len(people)) < wish
chosen = people[picks_free == people.free_care]

found = rk.treatment_effect(chosen, "free_care", "doctor_visits")
print(found)
ax = found.plot()
ax.axvline(experiment.estimate, color="black", linestyle="--", linewidth=1, label="the experiment")
ax.legend(frameon=False, loc="lower right")

# %%
# A hidden cause
# --------------
# Without the two columns that drove the choice, much of the bias stays. The verdict cannot tell: it checks overlap.
blind = rk.treatment_effect(chosen, "free_care", "doctor_visits", columns=["health"])
print(f"Adjusted for self-rated health alone: {blind.estimate:.2f}, with the verdict {blind.verdict!r}")
plt.show()
