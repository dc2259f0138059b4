"""
When a river and an economy changed
===================================

Two series whose changes are well known. The Nile's flow at Aswan fell at the end of the nineteenth century,
which is a change of level. The growth of US output grew calmer in the mid-1980s, which is a change of spread.
The same call looks for both, and is told neither the kind of change nor their number.
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd

import ratiokit as rk

# %%
# A change of level
# -----------------
# The evenly spaced column of years is taken for the time.
river = rk.detect_changes(pd.read_csv("datasets/nile.csv"))
print(river)
river.plot()

# %%
# A change of spread
# ------------------
economy = pd.read_csv("datasets/us_economy.csv", index_col="quarter", parse_dates=True)
growth = rk.detect_changes(economy, columns=["gdp_growth", "investment_growth"])
print(growth)
growth.plot()

# %%
# A level that wanders
# --------------------
# Summed up, the same growth is the level of output, which has no steady state. It is tested against a random
# walk with drift, and the calm of the 1980s shows in its increments.
level = rk.detect_changes(economy.gdp_growth.cumsum().rename("output") / 4)
print(level)
level.plot()
plt.show()
