"""
Why richer voters leaned to Dole
================================

In the American National Election Study of 1996, Dole's share is higher in the richer half of the voters. How much of
that is because they differ in age, schooling, town and outlook, and how much is left among voters who are alike?
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd

import ratiokit as rk

voters = pd.read_csv("datasets/voters_1996.csv")
is_richer = voters.pop("income") > 17  # the median class
poorer, richer = voters[~is_richer], voters[is_richer]

# %%
# Background alone
# ----------------
# The two tables need not be two dates. Here "before" is the poorer half, and "after" the richer.
background = rk.explain_change(poorer, richer, "vote", columns=["age", "education", "town_size", "news_days"])
low, high = background.composition_interval
print(f"Of {background.change:.3f}, background accounts for {background.composition:.3f} ({low:.3f} to {high:.3f})")

# %%
# With their opinions
# -------------------
# The answer depends on which rows count as alike. Opinions may themselves follow from income, so their parts
# describe the difference, and do not show its cause.
found = rk.explain_change(poorer, richer, "vote")
print(found)
found.plot()
plt.show()
