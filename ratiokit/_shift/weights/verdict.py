"""Whether weighting has left the source further from the target than chance would."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ratiokit._core import Array, Diagnostic, Verdict, verdict_of
from ratiokit._inference.balance import BALANCED, named
from ratiokit._inference.overlap import check_groups, check_size
from ratiokit._inference.quantities import Quantities, quotient
from ratiokit._tables import MIN_ROWS, Table
from ratiokit._tables.features import PROPENSITY
from .targets import Targets
from .unit_errors import mean_errors
from .weighting import Fit, weighted_size

_IMBALANCED = 0.25  # standard deviations
_KEPT = 0.5  # of the effective sample size, for weights to count as close to 1
_LEVEL = 0.01  # the probability of calling any of the differences real, when none is
_FEW_ROWS = 200  # show only a large shift


@dataclass(frozen=True)
class SamplingNoise:
    """The variance of each standardized mean difference of a balance table, with so many degrees of freedom."""

    variances: Array
    freedom: float

    @classmethod
    def of(cls, quantities: Quantities, table: Table, size: float) -> Self:
        """From the means of rows like this table's, whose effective sample size is `size`."""
        effects, freedom = np.ones(len(quantities.labels)), max(table.design.effective_groups() - 1, 1)
        if table.design.groups is not None:
            whole = replace(quantities, marks=np.full(len(quantities.labels), -1))
            ((_, variance),) = whole.summaries(table, table.design.weights)
            effects = np.fmax(
                quotient(table.effective_size * (mean_errors(quantities, table) ** 2).sum(axis=0), variance), 1
            )
        return cls(effects / size, min(freedom, max(table.effective_size, MIN_ROWS)))

    def is_exceeded_by(self, differences: pd.Series) -> pd.Series:
        errors = np.sqrt(self.variances[differences.index])
        return differences.abs() > stdtrit(self.freedom, 1 - _LEVEL / 2 / len(differences)) * errors


def verdict_on(
    fit: Fit, source: Table, targets: Targets, balance: pd.DataFrame, names: tuple[str, str]
) -> tuple[Verdict, str, list[Diagnostic]]:
    """With its reason, and the diagnostics behind it. `names` are the target's and the source's."""
    size, fitted = weighted_size(source, fit.weights), _fitted(balance)
    diagnostics = [*fit.diagnostics, *check_size(source, size, names[1]), *targets.diagnostics]
    if targets.table is not None:
        diagnostics += (
            check_size(targets.table, targets.size, names[0])
            if targets.size < MIN_ROWS
            else check_groups(targets.table, names[0])
        )
    kept = f"the effective sample size is {size:,.0f}"
    if fit.rule.ratio is None and size >= _KEPT * source.effective_size and not _is_shifted(source, targets, fitted):
        caveat = ", though samples this small show only a large shift" * bool(
            min(source.effective_size, targets.size) < _FEW_ROWS
        )
        reason = f"The differences were within chance{caveat}. They were balanced all the same, and {kept}."
        return *verdict_of(diagnostics, reason, "no shift"), diagnostics
    worst = fitted.loc[fitted.gap_after.abs().idxmax()]
    left = f"{abs(worst.gap_after):.2f} standard deviations"
    # A small target's own means are too noisy to be worth matching closely.
    if abs(worst.gap_after) > max(_IMBALANCED, 2 / targets.size**0.5):
        text = (
            f"After weighting, {names[1]} is still {left} from {names[0]} in {named((worst.column, worst.category))}."
        )
        diagnostics.append(Diagnostic("imbalance", "warning", worst.column, text))
    return *verdict_of(
        diagnostics, f"The largest difference falls from {fitted.gap_before.abs().max():.2f} to {left}, and {kept}."
    ), diagnostics


def check_further_rows(
    balance: pd.DataFrame, size: float, own: Array, noise: SamplingNoise
) -> tuple[list[Diagnostic], str]:
    """For rows of this effective sample `size`, under a rule that left the differences `own` in the rows of its fit.

    The sentence that follows is the reason if nothing is found.
    """
    fitted = _fitted(balance)
    # A level propensity holds the noise of the fit's own rows, which no other rows share.
    differences = fitted.gap_after.where(fitted.category != PROPENSITY, 0)
    is_unlike = (differences.abs() > BALANCED) & noise.is_exceeded_by(differences - own[: len(differences)])
    far = fitted[is_unlike | ((differences.abs() > _IMBALANCED) & noise.is_exceeded_by(differences))]
    worst = (far if len(far) else fitted.assign(gap_after=differences)).sort_values("gap_after", key=abs).iloc[-1]
    left, diagnostics = f"{abs(worst.gap_after):.2f} standard deviations", []
    if size < MIN_ROWS:
        text = f"The new rows have an effective sample size of {size:,.0f}, too few to check their balance."
        diagnostics.append(Diagnostic("few_effective_rows", "warning", None, text))
    elif len(far):
        cause = " They are unlike the rows that the weights were fitted to: weight them afresh." * bool(is_unlike.any())
        text = (
            f"After weighting, the new rows are still {left} from the target in "
            f"{named((worst.column, worst.category))}.{cause}"
        )
        diagnostics.append(Diagnostic("imbalance", "warning", worst.column, text))
    return diagnostics, f"The new rows' largest difference is {left}, and their effective sample size is {size:,.0f}."


def _is_shifted(source: Table, targets: Targets, fitted: pd.DataFrame) -> bool:
    own = SamplingNoise.of(targets.fitted.quantities, source, source.effective_size)
    if targets.table is None:
        other = SamplingNoise(np.array(1 / targets.size), np.inf)
    else:
        other = SamplingNoise.of(targets.fitted.quantities, targets.table, targets.size)
    both = SamplingNoise(own.variances + other.variances, min(own.freedom, other.freedom))
    return bool(both.is_exceeded_by(fitted.gap_before).any())


def _fitted(balance: pd.DataFrame) -> pd.DataFrame:
    return balance[balance.fitted].fillna({"gap_before": 0, "gap_after": 0})
