"""Means, totals, quantiles and regressions of a weighted table, with their standard errors."""

from .cells import Cells, nested
from .methods import Estimating, Weighted
from .regression import Regression
from .results import Difference, TargetMean, TargetQuantile, TargetTotal
from .survey import Survey
