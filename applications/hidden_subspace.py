"""
Finding a shift hidden among ten columns
========================================

The two samples have the same means and covariances. They differ along one rotated direction, where the
numerator has two modes. D³ (``SubspaceRatio``) finds that direction, and estimates the ratio along it alone.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

import ratiokit as rk

numerator, rows, true_ratio, direction = rk.datasets.make_hidden_shift(1000, 3000, n_columns=10)
denominator, fresh = np.split(rows, [1200])

plain = rk.ULSIF().fit_samples(numerator, denominator)
reduced = rk.SubspaceRatio().fit_samples(numerator, denominator)
found = reduced.components_[0] / np.linalg.norm(reduced.components_[0])
print(f"Dimension chosen: {reduced.n_components_}")
print(f"Angle to the true direction: {np.degrees(np.arccos(abs(found @ direction))):.1f}°")

# %%
# The first column shows next to nothing, and the subspace shows the two modes.
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
left.hist(denominator[:, 0], 25, density=True, color="lightgrey")
left.hist(numerator[:, 0], 25, density=True, histtype="step", linewidth=1.6)
left.set(xlabel="column 1", ylabel="density")
reduced.plot(right)

# %%
# On fresh rows, plain uLSIF stays near 1 while D³ follows the true ratio.
along, truth = fresh @ direction, true_ratio(fresh)
_, panels = plt.subplots(1, 2, figsize=(9, 3.2), sharey=True, layout="constrained")
for ax, model in zip(panels, (plain, reduced), strict=True):
    ratio, name = model.predict(fresh), type(model).__name__
    print(f"{name}: mean absolute error {np.abs(ratio - truth).mean():.2f}")
    ax.plot(along, ratio, ".", markersize=2, label="estimate")
    ax.plot(np.sort(along), truth[np.argsort(along)], "k", label="true ratio")
    ax.set(title=name, xlabel="position along the true direction")
panels[0].set_ylabel("ratio")
panels[0].legend(frameon=False)
plt.show()
