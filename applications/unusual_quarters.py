"""
The quarters of a financial crisis
==================================

Outliers are scored against rows known to be ordinary. Here those are the calm quarters of the US economy from
1984 to 2004, and the new rows are the quarters from 2005 to 2009.

Neighbouring quarters are not independent draws, so the p-values are a guide and no guarantee.
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.dates import DateFormatter, YearLocator

import ratiokit as rk

economy = pd.read_csv("datasets/us_economy.csv", index_col="quarter", parse_dates=True)
calm, recent = economy.loc["1984":"2004"], economy.loc["2005":]

# %%
# The flagged quarters
# --------------------
found = rk.detect_outliers(calm, recent)
print(found)
print(recent.assign(pvalue=found.pvalues.round(3))[found.flags].to_string())

# %%
# Scores over time
# ----------------
_, ax = plt.subplots(figsize=(7.5, 3.4), layout="constrained")
ax.plot(recent.index, found.scores, ".-", color="grey")
ax.plot(recent.index[found.flags], found.scores[found.flags], "o", color="#d55e00", label="flagged at 5%")
ax.xaxis.set(major_locator=YearLocator(), major_formatter=DateFormatter("%Y"))
ax.set_ylabel("outlier score")
ax.legend(frameon=False)
plt.show()
