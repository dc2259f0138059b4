"""
How two candidates' voters differ
=================================

A two-sample test says whether two tables differ, in which columns, and by how much. The rows are voters in the
American National Election Study of 1996, split by whether they meant to vote for Clinton or for Dole.
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd

import ratiokit as rk

voters = pd.read_csv("datasets/voters_1996.csv")
clinton, dole = (rows.drop(columns="vote") for _, rows in voters.groupby("vote"))

# %%
# Which columns carry the difference
# ----------------------------------
# Several columns share the least p-value that 999 permutations can give. The effect sizes put them in order.
found = rk.two_sample_test(clinton, dole)
print(found)
found.plot()

# %%
# How far apart they are
# ----------------------
# Some opinions are all but absent from one camp, so the plain ratio is unbounded. The relative one is not.
print(rk.divergence(clinton, dole, mixing=0.5))

# %%
# A control
# ---------
# Two random halves of one camp differ only by chance.
half = clinton.sample(frac=0.5, random_state=0)
control = rk.two_sample_test(half, clinton.drop(half.index))
print(f"Between halves of Clinton's voters: p = {control.pvalue:.2f}, effect size {control.effect_size:.2f}")
plt.show()
