"""
How sure is a vote?
===================

Where voters of 1996 placed themselves and the two candidates says much about their vote, but not all. A
forecast needs probabilities that mean what they say: of those given 80%, four in five should vote that way.

The rows are from the American National Election Studies. Every score is on held-out voters.
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ratiokit as rk

voters = pd.read_csv("datasets/voters_1996.csv")
X, vote = voters.drop(columns="vote"), voters.vote

# %%
# Stated probabilities against what happened
# ------------------------------------------
found = rk.classify(X, vote)
print(found)
found.plot()

# %%
# The input scales show which answers the fit leans on.
print(pd.Series(found.estimator.input_scales_, X.columns).sort_values(ascending=False).round(2).to_string())

# %%
# What calibration buys
# ---------------------
# The paper's rule clips outputs at 0, so it can call a vote impossible, which the log-loss punishes.
models = {
    "LSPC": rk.LSPC(),
    "LSPC, options off": rk.LSPC(calibration=False, input_scaling=False),
    "logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
}
folds = StratifiedKFold(3, shuffle=True, random_state=0)
for name, model in models.items():
    scores = cross_validate(model, X, vote, cv=folds, scoring=["accuracy", "neg_log_loss"])
    accuracy, loss = scores["test_accuracy"].mean(), -scores["test_neg_log_loss"].mean()
    print(f"{name:<20} accuracy {accuracy:.3f}, log-loss {loss:.3f}")
plt.show()
