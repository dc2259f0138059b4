"""A conditional density evaluated on rows that neither its fit nor its tuning has seen."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import norm

from ratiokit._core import TINY, Array, InputError, Seed, generator
from ratiokit._core.folds import N_FOLDS, assign_folds
from ratiokit._core.samples import effective_size
from ratiokit._display import Axes, Chart, Section, View, number, plots
from ratiokit._inference.variance import critical_value
from ratiokit._tables import Outcome, Table, read_sample
from .density import ConditionalDensity, conditional_density

COVERAGE_ROWS = 15  # a fold's complement must be enough for a fit
_ENOUGH_ROWS, _MOST_ROWS = 500, 5000  # place a 90% interval's coverage to about 1.3 points, and 0.4
_LEVELS = np.array([0.5, 0.8, 0.9, 0.95])


@dataclass(frozen=True)
class Coverage:
    """Each held-out row's log-density, that under a normal which ignores the inputs, its cdf and its weight."""

    logs: Array
    baseline_logs: Array
    ranks: Array
    weights: Array

    @classmethod
    def of(
        cls, found: ConditionalDensity, X: Table, response: Table, *, random_state: Seed, n_jobs: int | None
    ) -> Self:
        """Refit as `found` was fitted, without one fifth after another, until enough rows have been evaluated."""
        # Naming the columns keeps the refits from screening them, and warning, again.
        fit = partial(conditional_density, columns=list(found.columns), random_state=random_state, n_jobs=n_jobs)
        X = read_sample(X, X.role, response=response, keep=list(found.columns))
        y = Outcome.given(response, X, as_classes=False).values
        parts: list[Array] = []
        rng = generator(random_state)
        for fold in assign_folds(len(X), N_FOLDS, rng, groups=X.design.groups):
            test = rng.permutation(np.flatnonzero(fold))[:_MOST_ROWS]
            rest = np.delete(np.arange(len(X)), test if X.design.groups is None else fold)
            try:
                refit = fit(X[rest], y[rest])
            except InputError as error:
                raise InputError(f"Too little is left once rows are held out to evaluate the fit: {error}") from None
            mean = np.average(y[rest], weights=(weights := X.row_weights)[rest])
            baseline = norm.logpdf(y[test], mean, np.average((y[rest] - mean) ** 2, weights=weights[rest]) ** 0.5)
            # A row on a step of the cdf, as a whole number is, is anywhere within that step.
            below, top = (refit.cdf(X[test], each) for each in (y[test] - TINY * np.ptp(y), y[test]))
            ranks, logs = below + rng.random(len(test)) * (top - below), refit.logpdf(X[test], y[test])
            parts.append(np.c_[logs, baseline, ranks, weights[test]])
            if sum(map(len, parts)) >= _ENOUGH_ROWS:
                break
        return cls(*np.vstack(parts).T)

    def coverage(self, levels: Array = _LEVELS) -> Array:
        """The share of rows inside their central interval of each level."""
        return np.average(np.abs(2 * self.ranks - 1)[:, None] <= levels, 0, self.weights)

    def table(self) -> pd.DataFrame:
        """`standard_error` is how far chance alone would move the share that a true interval covers."""
        error = np.sqrt(_LEVELS * (1 - _LEVELS) / effective_size(self.weights))
        return pd.DataFrame({"level": _LEVELS, "covered": self.coverage(), "standard_error": error})

    def plot(self, ax: Axes | None = None) -> Axes:
        ax, levels = plots.axes(ax, (4.6, 4.4)), np.linspace(0, 1, 51)
        margin = critical_value() * np.sqrt(levels * (1 - levels) / effective_size(self.weights))
        ax.fill_between(
            levels, levels - margin, levels + margin, color=plots.GREY, alpha=0.3, lw=0, label="within chance"
        )
        ax.plot(levels, self.coverage(levels), color=plots.BLUE, label="held-out rows")
        ax.set(xlabel="level of the central interval", ylabel="share of rows inside", aspect="equal")
        plots.legend_above(ax)
        return ax

    def to_dict(self) -> dict[str, Any]:
        scores = {
            "log_likelihood": np.average(self.logs, weights=self.weights),
            "baseline_log_likelihood": np.average(self.baseline_logs, weights=self.weights),
        }
        return scores | {"n_held_out": len(self.logs), "coverage": self.table()}

    def view(self, fitted: View) -> View:
        """The fitted density's view, led by these figures."""
        text = "The share of held-out rows whose response fell inside the interval of each level."
        table = self.table().round(3).rename(columns={"standard_error": "standard error"})
        section = Section("Coverage of central intervals", text, table, [Chart(self.plot, (4.6, 4.4))])
        own, baseline = map(number, np.average([self.logs, self.baseline_logs], 1, self.weights))
        return replace(
            fitted,
            headline=f"90% intervals cover {self.coverage(np.array([0.9]))[0]:.1%} of held-out rows",
            explanation=f"The log-likelihood of those {len(self.logs):,} rows is {own} a row. "
            "A normal density that ignores the inputs gets "
            f"{baseline}; higher is better.",
            sections=[fitted.sections[0], section, *fitted.sections[1:]],
        )
