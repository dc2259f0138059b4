"""A population's mean by augmented weighting: E_target[m] + E_source[w (y − m)]."""

from ratiokit._core import Array
from ratiokit._tables import Design
from .estimate import Estimate


def augmented_mean(
    y: Array, predicted: Array, weights: Array, design: Design, source: Array, target: Array
) -> Estimate:
    """The mean of an outcome over the rows at `target`, from its values `y` and the `weights` of those at `source`.

    `predicted` has an outcome model's value m at every row of the stacked `design`, held out where it saw y. The
    estimate is right if either the model or the weights are.

    What the weights add to the residuals' plain mean is scaled by its `signal_share`: a clear correction is made in
    full, and one that may be noise in part.
    """
    residuals = y - predicted[source]
    weighted = Estimate.mean(residuals, design, source, weights)
    correction = weighted - Estimate.mean(residuals, design, source)
    withheld = correction.value * (1 - correction.signal_share)
    full = Estimate.mean(predicted[target], design, target) + weighted
    return full.transformed(full.value - withheld, 1).allowing(withheld_correction=withheld)
