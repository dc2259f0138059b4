"""Redraw the manual's pictures from the studies in applications/: `python docs/images/build.py`."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt

FOLDER = Path(__file__).parent
# The studies that the manual shows, and the number of the figure that it takes from each.
FIGURES = {
    "health_survey": 1,
    "condition_numbers": 1,
    "growing_dimension": 1,
    "hidden_subspace": 2,
    "food_and_income": 1,
}

if __name__ == "__main__":
    plt.switch_backend("agg")
    for study, number in FIGURES.items():
        runpy.run_path(str(FOLDER.parents[1] / "applications" / f"{study}.py"))
        plt.figure(number).savefig(FOLDER / f"{study}.png", dpi=100)
        plt.close("all")
