"""Fixed effects: the arms compared within groups, and within levels too small for an indicator.

Groups are no feature, and a level's shrunk effect leaves some of its confounding behind.
"""

from collections.abc import Sequence

import numpy as np

from ratiokit._core import TINY, Array
from ratiokit._core.samples import demeaned
from ratiokit._inference import Estimate
from ratiokit._tables.groups import FEW_GROUPS
from .arms import CONTROL, TREATED, Arms


def within_correction(
    arms: Arms, keys: Sequence[Array], residuals: Array, weights: Array, treated: int = TREATED
) -> Estimate | None:
    """What a fixed effect for each key adds to an arm's difference from the control, or None if too few hold both.

    That is the slope of the outcome's residuals on the arm within keys, less their slope overall. It is made in full
    where the first is the more precise. Otherwise it is scaled by its `signal_share`.
    """
    at = arms.at(CONTROL, treated)
    is_treated = 1.0 * (arms.arm[at] == treated)
    # Within a level, held-out effects vary with a row's own noise, and so would weights that were fitted on them.
    shares = (arms.observed.shares if arms.keys else weights / np.bincount(arms.arm, weights)[arms.arm])[at]
    units = [np.unique(each[at], return_inverse=True)[1] for each in keys]
    units = [unit for unit in units if _n_mixed(unit, is_treated) >= min(FEW_GROUPS, unit.max() + 1)]
    if not units:
        return None
    arm, left = (demeaned(each, units, shares) for each in (is_treated, residuals[at]))
    if (spread := shares @ arm**2) < TINY:
        return None
    slope, influence = float(shares @ (arm * left) / spread), np.zeros(len(arms.rows))
    slack = max(1 - max(unit.max() for unit in units) / len(arm), 0.5) if arms.design.groups is None else 1
    influence[at] = shares * arm * (left - slope * arm) / spread / np.sqrt(slack)
    within = Estimate(slope, influence, arms.design)
    under, without = (
        Estimate.mean(residuals[own], arms.design, own, weights[own]) for own in map(arms.at, (treated, CONTROL))
    )
    change = within - (overall := under - without)
    made = 1.0 if within.standard_error <= overall.standard_error else float(change.signal_share)
    return change.transformed(made * change.value, made).allowing(withheld_fixed_effects=(1 - made) * change.value)


def _n_mixed(units: Array, arm: Array) -> int:
    treated = np.bincount(units, arm)
    return int(np.sum((treated > 0) & (treated < np.bincount(units))))
