"""
The value of a new policy, from an old one's log
================================================

A shop chose one of four offers at random for each visitor, and logged who bought. What would a new policy earn that
picks offers to suit the visitor? Weighting the log by new density / old density of (visitor, offer) reuses its rows,
as Hachiya, Akiyama, Sugiyama and Peters (2009) do. Neither policy's probabilities need to be known. The data are
simulated.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import ratiokit as rk

rng = np.random.default_rng(0)
OFFERS = np.array(["coupon", "bundle", "free delivery", "trial"])
TASTES = np.array([[1, -1, 0, 0], [0, 0, 1, -1], [0.5, -0.5, -0.5, 0.5]])


def visits(n_rows, keenness):
    """Visitors, the offers of a policy that follows their tastes with this keenness, and who bought."""
    table = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["spend", "distance", "age"])
    appeal = table.to_numpy() @ TASTES
    offer = rng.multinomial(1, softmax(keenness * appeal, axis=1)).argmax(axis=1)
    return table.assign(offer=OFFERS[offer]), rng.random(n_rows) < expit(1.5 * appeal[np.arange(n_rows), offer] - 1)


log, bought = visits(2000, keenness=0)

# %%
# The target is what each new policy would offer to fresh visitors. It needs no outcomes.
_, ax = plt.subplots(figsize=(7, 3.4), layout="constrained")
keenness = [0.7, 1.5, 3.0]
found = [rk.importance_weights(log, visits(2000, each)[0]).mean(1.0 * bought) for each in keenness]
for each, value in zip(keenness, found, strict=True):
    print(f"Keenness {each}: {value.estimate:.2f}, from {value.interval[0]:.2f} to {value.interval[1]:.2f}")
    ax.vlines(each, *value.interval)
ax.plot(keenness, [each.estimate for each in found], "o", label="from the log, with 95% intervals")
grid = np.linspace(0, 3.2, 9)
ax.plot(grid, [visits(50_000, each)[1].mean() for each in grid], "k", label="true value")
ax.axhline(bought.mean(), color="grey", linestyle=":", label="the log's own mean")
ax.set(xlabel="how keenly the policy follows tastes", ylabel="share who buy")
ax.legend(frameon=False)
plt.show()
