"""
A model of volunteers, used on everyone
=======================================

A model of visits to the doctor is trained on volunteers, who are more ill than most. Cross-validation
tells how it does on volunteers. ``target_score`` tells how it will do on the population, from the
population's inputs alone, and ``adapt`` tells whether weights would make it better there.

The rows are from the RAND Health Insurance Experiment, and who volunteers is simulated. The population's
own visits serve only to check the answers.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import ratiokit as rk

X, X_target = pd.read_csv("datasets/health_volunteers.csv"), pd.read_csv("datasets/health_population.csv")
y, hidden = X.pop("doctor_visits"), X_target.pop("doctor_visits")
scoring = "neg_mean_absolute_error"

# %%
# Would weights help?
# -------------------
adapted = rk.adapt(Ridge(), X, y, X_target, scoring=scoring)
print(adapted)
print(f"In the population: {-np.abs(adapted.predict(X_target) - hidden).mean():.3f}")
adapted.plot()

# %%
# How will the plain model do?
# ----------------------------
# The population's visits vary less than the volunteers', so cross-validation overstates the error.
found = rk.target_score(Ridge(), X, y, X_target, scoring=scoring)
print(found)

encoder = rk.TableEncoder().fit(X)
predictions = Ridge().fit(encoder.transform(X), y).predict(encoder.transform(X_target))
truth = -np.abs(predictions - hidden).mean()
print(f"In the population: {truth:.3f}")

ax = found.plot()
ax.axvline(truth, color="k", linestyle=":", label="in the population")
ax.legend(frameon=False, fontsize="small")
plt.show()
