"""
Thirteen measurements of wine in two directions
===============================================

Principal components keep the inputs' variance. LSDR keeps what they say about a response: here, which of three
cultivars a wine comes from. The table is the UCI wine data that scikit-learn ships.
"""

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ratiokit as rk

wines, codes = load_wine(return_X_y=True, as_frame=True)
cultivar = codes.map("cultivar {}".format)

# %%
# The directions
# --------------
# The picture shows only rows that its directions were not fitted on.
found = rk.reduce_dimension(wines, cultivar, n_components=2)
print(found)
found.plot().set_title("true cultivars", loc="right")

# %%
# A control
# ---------
# With the cultivars shuffled, a search still returns directions. The held-out rows show that they are noise,
# and a ``RatioWarning`` says so.
shuffled = np.random.default_rng(0).permutation(cultivar)
with warnings.catch_warnings(action="ignore", category=rk.RatioWarning):
    control = rk.reduce_dimension(wines, shuffled, n_components=2)
print(f"With shuffled cultivars: p = {control.pvalue:.2f}")
control.plot().set_title("shuffled cultivars", loc="right")

# %%
# In a pipeline
# -------------
# Each fold finds its own directions, so the accuracy is not flattered.
for step in (PCA(2), rk.LSDR(2)):
    model = make_pipeline(StandardScaler(), step, KNeighborsClassifier())
    print(f"{type(step).__name__}: accuracy {cross_val_score(model, wines, cultivar, cv=3).mean():.3f}")
plt.show()
