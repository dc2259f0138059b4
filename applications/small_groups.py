"""
Small areas: groups of a dozen respondents
==========================================

A survey of 400 people cannot say much of a group that has a dozen of them. With ``pooled=True`` each group borrows
strength from the others and from the population's table, as in multilevel regression with post-stratification. The
groups here are insurance plans by state of health, in the RAND Health Insurance Experiment, whose whole table
shows the truth. States or counties work in the same way.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ratiokit as rk

people = pd.read_csv("datasets/health_population.csv").query("health != 'poor'")
people["visited"] = people.pop("doctor_visits") > 0
people["group"] = people.health + ", pays " + people.coinsurance.astype(str) + "%"
truth = people.groupby("group").visited.mean()

found = rk.importance_weights(people.sample(400, random_state=0), people.drop(columns="visited"))
means = {"direct": found.mean("visited", by="group"), "pooled": found.mean("visited", by="group", pooled=True)}
print(means["pooled"])

# %%
# The errors are over the groups that have respondents. The others get a pooled figure too, which is the model's alone.
figure, panels = plt.subplots(1, 2, figsize=(10, 4.5), sharex=True, sharey=True, layout="constrained")
for ax, (name, each) in zip(panels, means.items(), strict=True):
    table = each.table.set_index("group").reindex(truth.index)
    error = np.sqrt(np.mean((table.estimate - truth)[means["direct"].table.group] ** 2))
    ax.hlines(table.index, table.low, table.high)
    ax.plot(table.estimate, table.index, "o", label="estimate, with 95% interval")
    ax.plot(truth, truth.index, "kx", label="truth")
    ax.set(title=f"{name}: RMSE {error:.3f} in groups with respondents", xlabel="share who visited a doctor")
figure.legend(*ax.get_legend_handles_labels(), frameon=False, ncols=2, loc="outside lower center")
plt.show()
