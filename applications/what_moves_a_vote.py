"""
Which answers predict a vote
============================

Ranking columns one at a time shows what a response depends on. Ranking them jointly shows what each adds to the
others. The rows are voters in the American National Election Study of 1996.
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd

import ratiokit as rk

voters = pd.read_csv("datasets/voters_1996.csv")
vote = voters.pop("vote")

# %%
# Alone and together
# ------------------
# Two columns are added as controls: a copy of the best one on another scale, and shuffled ages.
voters["own_position_percent"] = (voters.own_position - 1) / 6 * 100
voters["shuffled_age"] = voters.age.sample(frac=1, random_state=0).to_numpy()

_, panels = plt.subplots(1, 2, figsize=(11, 3.6), layout="constrained")
for ax, strategy in zip(panels, ("marginal", "joint"), strict=True):
    found = rk.rank_features(voters, vote, strategy=strategy)
    print(found, end="\n\n")
    found.plot(ax).set_title(strategy, loc="right")

# %%
# Dependence that a correlation misses
# ------------------------------------
# Income rises until middle age and then falls, so its correlation with age is small.
print(f"Rank correlation of age and income: {voters.age.corr(voters.income, method='spearman'):.2f}")
test = rk.independence_test(voters.age, voters.income)
print(test)
by_decade = voters.groupby(voters.age // 10)[["age", "income"]].mean()
ax = test.plot()
ax.plot(by_decade.age, by_decade.income, "o-", color="#d55e00", label="mean of each decade of age")
ax.legend(frameon=False, fontsize="small", loc="lower left", bbox_to_anchor=(0, 1))
plt.show()
