"""
A straight line, far from the training data
===========================================

The response follows sinc(x). Training inputs lie around 1, but predictions are wanted around 2. A line
cannot follow the curve, so it matters where it is fitted: least squares serves the training inputs, and
importance-weighted least squares (``IWLS``) serves the target's.
"""

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np

import ratiokit as rk

rng = np.random.default_rng(0)
X, X_target = rng.normal(1, 0.5, (150, 1)), rng.normal(2, 0.25, (100, 1))
y, truth = np.sinc(X[:, 0]) + rng.normal(0, 0.25, len(X)), np.sinc(X_target[:, 0])

# %%
# Few training rows lie among the target's, and the weights say so.
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always", rk.RatioWarning)
    fits = {
        "least squares": rk.IWLS().fit(X, y),
        "full weights": rk.IWLS(weight_power=1.0).fit(X, y, X_target=X_target),
        "tuned weights": rk.IWLS().fit(X, y, X_target=X_target),
    }
print(*{str(each.message) for each in caught}, sep="\n")
for name, fit in fits.items():
    error = np.mean((fit.predict(X_target) - truth) ** 2)
    print(f"{name}: weight power {fit.weight_power_:g}, squared error on the target {error:.3f}")

# %%
# The area of a training point shows its weight.
grid = np.linspace(-0.5, 3, 200)
_, ax = plt.subplots(figsize=(8, 4), layout="constrained")
ax.scatter(X, y, 4 + 12 * fits["full weights"].weights_, color="grey", alpha=0.5, label="training rows")
ax.plot(X_target, np.full(len(X_target), -1.1), "k|", alpha=0.5)
ax.annotate("target inputs", (2, -1.03), ha="center", fontsize="small")
ax.plot(grid, np.sinc(grid), "k", label="sinc(x)")
for (name, fit), style in zip(fits.items(), ["C1", "C0:", "C0"], strict=True):
    ax.plot(grid, fit.predict(grid[:, None]), style, label=name)
ax.set(xlabel="x", ylabel="y", ylim=(-1.2, 1.6))
ax.legend(frameon=False, loc="upper right")
plt.show()
