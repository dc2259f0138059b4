"""
Three cultivars, without their labels
=====================================

Clustering sees only the 13 measurements of each wine in the UCI table that scikit-learn ships. The cultivars
are kept back to check it. They form round groups, which suit k-means. Two simulated rings do not.
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import load_wine, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import ratiokit as rk

wines, cultivar = load_wine(return_X_y=True, as_frame=True)
points, ring = make_circles((200, 100), noise=0.05, factor=0.4, random_state=0)
problems = {"wine": (wines, cultivar), "rings": (pd.DataFrame(points, columns=["east", "north"]), ring)}

# %%
# Agreement with the truth
# ------------------------
# The adjusted Rand index is 1 for the true groups, and 0 for a random split.
_, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, (name, (table, truth)) in zip(axes, problems.items(), strict=True):
    found = rk.cluster(table, len(set(truth)))
    means = KMeans(len(set(truth)), n_init=10, random_state=0).fit_predict(scale(table))
    ours, theirs = (adjusted_rand_score(truth, labels) for labels in (found.labels, means))
    print(f"{found}\n\nOn {name}: SMIC {ours:.2f}, k-means {theirs:.2f}\n")
    found.plot(ax)
plt.show()
