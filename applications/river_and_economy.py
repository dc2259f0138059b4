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
plt.show()
