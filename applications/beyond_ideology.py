"""
What tells of a vote, once ideology is known
============================================

Many answers go with a vote only because they go with the voter's own position from left to right. A conditional
independence test asks which still tell something among voters who place themselves and the candidates alike. The rows
are voters in the American National Election Study of 1996.
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd

import ratiokit as rk

voters = pd.read_csv("datasets/voters_1996.csv")
positions = voters[["own_position", "clinton_position", "dole_position"]]

print(rk.independence_test(voters.income, voters.vote, given=positions))

# %%
# A p-value cannot be below 0.001 with the default number of resamples.
pvalues = pd.DataFrame(
    {
        name: {
            "alone": rk.independence_test(voters[name], voters.vote).pvalue,
            "given the three positions": rk.independence_test(voters[name], voters.vote, given=positions).pvalue,
        }
        for name in ["income", "education", "town_size", "age", "news_days"]
    }
).T
print(pvalues)

_, ax = plt.subplots(figsize=(7, 3), layout="constrained")
for (label, column), marker in zip(pvalues.items(), "ox", strict=True):
    ax.plot(column, column.index, marker, label=label)
ax.axvline(0.05, color="grey", linestyle=":")
ax.set(xscale="log", xlabel="p-value of independence from the vote")
ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
plt.show()
