"""
How a town votes, without asking
================================

A poll records how people vote and what they think. Elsewhere we know only what they think. Counting a model's
predictions pulls every town toward the poll's own result, and ``class_shares`` does not.

The voters are from the 1996 American National Election Studies. The towns are simulated: each draws its two camps, in
shares of its own, from voters outside the poll. Their votes serve only to check the answers.
"""

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import ratiokit as rk

voters = pd.read_csv("datasets/voters_1996.csv").sample(frac=1, random_state=0)
poll, others = voters[:500], voters[500:]
questions = ["own_position", "income", "age"]
model = LogisticRegression().fit(poll[questions], poll.vote)


def town(dole, size=180):
    counts = {"Dole": round(dole * size), "Clinton": size - round(dole * size)}
    return pd.concat(others[others.vote == name].sample(count, random_state=0) for name, count in counts.items())


# %%
# One town
# --------
rows = town(0.8)
found = rk.class_shares(poll[questions], poll.vote, rows[questions])
print(found)

probabilities = model.predict_proba(rows[questions])
for name, each in {"as trained": probabilities, "adjusted": found.adjust(probabilities)}.items():
    print(f"Accuracy in the town, {name}: {np.mean(model.classes_[each.argmax(axis=1)] == rows.vote):.1%}")

# %%
# A town that is not just another mixture
# ---------------------------------------
# If its voters are all young, the two camps themselves differ from the poll's, and the verdict says so.
with warnings.catch_warnings(action="ignore", category=rk.RatioWarning):
    print(rk.class_shares(poll[questions], poll.vote, others[others.age < 40][questions]).reason)

# %%
# Five towns
# ----------
truths = [0.1, 0.3, 0.5, 0.7, 0.9]
towns = [town(each)[questions] for each in truths]
results = [rk.class_shares(poll[questions], poll.vote, each) for each in towns]
counted = [np.mean(model.predict(each) == "Dole") for each in towns]

_, ax = plt.subplots(figsize=(6, 4.2), layout="constrained")
ax.plot([0, 1], [0, 1], "k:", label="the truth")
ax.plot(truths, counted, "s", color="#d55e00", label="counted predictions")
ax.plot(truths, [each.shares["Dole"] for each in results], "o", color="#0072b2", label="class_shares, 95% interval")
ax.vlines(truths, *np.transpose([each.intervals["Dole"] for each in results]), color="#0072b2")
ax.set(xlabel="Dole's true share of the town", ylabel="estimated share")
ax.legend(frameon=False)
plt.show()
