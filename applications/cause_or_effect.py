"""
Which is the cause?
===================

In each of these real pairs, common sense gives the direction. The method sees only the numbers, and asks which
regression leaves noise that is independent of its input. That is an assumption about the world, and real
pairs often break it, so the answer is a hint and no proof. It can be wrong even where its own checks pass.
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_diabetes

import ratiokit as rk

households, voters = pd.read_csv("datasets/households_1857.csv"), pd.read_csv("datasets/voters_1996.csv")
patients = load_diabetes(as_frame=True, scaled=False).frame
patients = patients.rename(columns={"bp": "blood_pressure", "target": "progression"})
pairs = [
    (households.income, households.food),
    (voters.age, voters.news_days),
    (patients.age, patients.blood_pressure),
    (patients.bmi, patients.progression),
]

# %%
# The verdicts
# ------------
# The cause is given first, so "x->y" is right. A bounded or coarse effect is no function plus independent
# noise: the days a week of news take only eight values, so that pair is undecided despite its score. The
# patients' pairs do fit the model, but backwards, which no check of the numbers can reveal. Each panel shows the
# residuals both ways, and the direction whose cloud looks the same from left to right wins.
_, axes = plt.subplots(2, 2, figsize=(11, 7), layout="constrained")
for ax, (cause, effect) in zip(axes.flat, pairs, strict=True):
    found = rk.causal_direction(cause, effect)
    print(f"{cause.name} and {effect.name}: {found.direction}, score {found.score:.1f}")
    answer = {"x->y": "right", "y->x": "wrong", "undecided": "undecided"}[found.direction]
    found.plot(ax).set_title(f"{cause.name} and {effect.name}: {answer}", fontweight="bold")
plt.show()
