"""Fitted weights on further rows, and whether they work there."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from ratiokit._core import Array, Verdict, verdict_of
from ratiokit._display import Axes, Result, View, result, tone_of
from ratiokit._inference.balance import balance_section, by_column, plot_balance
from ratiokit._inference.quantities import quotient
from ratiokit._tables import Table
from .reference import CONTRAST, MEANS
from .targets import Targets
from .verdict import SamplingNoise, check_further_rows
from .weighting import weighted_size


@result
class AppliedWeights(Result):
    """The result of `ImportanceWeights.apply`.

    Attributes
    ----------
    verdict : {"usable", "fragile"}
        "fragile" if the weighted rows are still far from the target, or too few to tell.
    reason : str
    weights : array
        One for each new row, on the scale of the source's.
    effective_size, balance
        As for `importance_weights`, of the new rows.
    diagnostics : list of Diagnostic
    """

    verdict: Verdict
    reason: str
    weights: Array
    effective_size: float
    balance: pd.DataFrame
    _kinds: dict[Hashable, str]

    @classmethod
    def _of(cls, rows: Table, weights: Array, source: Table, targets: Targets, fitted_size: float, own: Array) -> Self:
        """The rule also follows the noise of its `source`, which had `fitted_size` and kept the differences `own`."""
        quantities, size = targets.fitted.quantities, weighted_size(rows, weights) if float(weights.sum()) else 0.0
        balance = targets.fitted.balance(rows, weights)
        noise = SamplingNoise.of(quantities, source, 1 / (1 / max(size, 1) + 1 / fitted_size))
        # Where the heavy rows lie far out, a weighted mean varies more than its effective sample size says.
        (_, plain), (mean, _), (heavy, spread) = quantities.summaries(rows, rows.design.weights, weights, weights**2)
        noise = replace(noise, variances=noise.variances * np.fmax(quotient(spread + (heavy - mean) ** 2, plain), 1))
        diagnostics, reason = check_further_rows(balance, size, own, noise)
        kinds = quantities.encoding.kinds
        return cls(*verdict_of(diagnostics, reason), weights, size, by_column(balance), kinds, diagnostics=diagnostics)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the new rows' largest differences from the target, before and after weighting."""
        return plot_balance(self.balance, CONTRAST, ax)

    def _view(self, fitted: View | None = None) -> View:
        """With the view of the fit, that follows."""
        own = [balance_section(self.balance, self._kinds, MEANS, CONTRAST, "Balance of the new rows")]
        tone = tone_of(self.diagnostics)
        facts = {"Effective size": size_fact(self.effective_size, len(self.weights), "the new rows")}
        if fitted is None:
            return View("Applied weights", self.verdict, self.reason, tone, facts, own)
        facts["The fit"] = f"{fitted.headline}. {fitted.explanation}"
        facts |= {name: text for name, text in fitted.facts.items() if name not in ("Effective size", "Weights")}
        first, *rest = fitted.sections
        sections = [
            *own,
            replace(first, title="Balance of the source, to which the rule was fitted", detail=True),
            *rest,
        ]
        return View(
            "Applied weights",
            self.verdict,
            self.reason,
            tone if fitted.tone == "good" else fitted.tone,
            facts,
            sections,
        )


def size_fact(size: float, n_rows: int, rows: str) -> str:
    return f"{size:,.0f} ({size / n_rows:.0%} of {rows})"
