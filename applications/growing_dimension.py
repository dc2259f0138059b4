"""
Direct estimation against dividing two densities
================================================

Slide 36 of Sugiyama's 2012 lecture on density-ratio estimation compares uLSIF with the quotient of two
kernel density estimates. The numerator is N(0, I) and the denominator N((1, 0, …, 0), I), so the ratio
is exp(½ − x₁) in any dimension. Further columns leave the ratio as it is, and make each density harder.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ratiokit as rk

N_NUMERATOR, N_DENOMINATOR, REPEATS = 500, 300, 6
DIMENSIONS = [1, 2, 5, 10, 15, 20]


# %%
# The error is the mean absolute one at the denominator's own rows, where importance weights are needed.
# The estimate is first scaled to average 1, as weights are, so that a wrong scale costs nothing.
def trial(n_columns: int, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    numerator, denominator = (rng.normal(size=(n, n_columns)) for n in (N_NUMERATOR, N_DENOMINATOR))
    denominator[:, 0] += 1
    truth = np.exp(0.5 - denominator[:, 0])
    ratios = {
        type(model).__name__: model.fit_samples(numerator, denominator).predict(denominator)
        for model in (rk.KDERatio(), rk.ULSIF())
    } | {"constant": np.ones(N_DENOMINATOR)}
    return {name: np.abs(each / each.mean() - truth / truth.mean()).mean() for name, each in ratios.items()}


trials = pd.DataFrame([{"columns": d, **trial(d, seed)} for d in DIMENSIONS for seed in range(REPEATS)])
errors = trials.groupby("columns")
print(errors.mean().round(2))

# %%
ax = errors.mean().plot(yerr=errors.sem(), marker="o", capsize=3, xticks=DIMENSIONS, figsize=(7, 4))
ax.set(ylabel="mean absolute error (± standard error)", ylim=(0, None))
plt.show()
