"""
The vote at each income, among comparable voters
================================================

Richer voters are also better educated, and live in other places. ``dose_response`` gives the share who would have voted
for Dole had all voters had each income, with their other traits as they were. The rows are voters in the American
National Election Study of 1996, whose incomes are in 24 bands. Family background is not recorded, and may explain some
of the curve.
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd

import ratiokit as rk

voters = pd.read_csv("datasets/voters_1996.csv")

# Opinions may follow from income, so only what came before it is adjusted for.
found = rk.dose_response(voters, "income", "vote", columns=["age", "education", "town_size"])
print(found)
found.plot()
plt.show()
