"""A population's mean by augmented weighting: E_target[m] + E_source[w (y − m)]."""

import numpy as np

from ratiokit._core import TINIEST, Array
from ratiokit._tables import Design
from .estimate import Estimate


def augmented_mean(
    y: Array, predicted: Array, weights: Array, design: Design, source: Array, target: Array
) -> Estimate:
    """The mean of an outcome over the rows at `target`, from its values `y` and the `weights` of those at `source`.

    `predicted` has an outcome model's value m at every row of the stacked `design`, held out where it saw y. The
    estimate is right if either the model or the weights are.

    What the weights add to the residuals' plain mean, c, has a variance v. Its mean squared error is least when it is
    scaled by c² / (c² + v): a clear correction is made in full, and one that may be noise in part.
    """
    residuals = y - predicted[source]
    weighted = Estimate.mean(residuals, design, source, weights)
    correction = weighted - Estimate.mean(residuals, design, source)
    noise = correction.standard_error**2
    withheld = correction.value * (noise / np.maximum(correction.value**2 + noise, TINIEST))
    full = Estimate.mean(predicted[target], design, target) + weighted
    return full.transformed(full.value - withheld, 1).allowing(withheld_correction=withheld)
