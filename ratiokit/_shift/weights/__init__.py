"""Weights that make a biased table speak for a target."""

from .applied import AppliedWeights
from .estimates import Cells, Difference, Regression, TargetMean, TargetQuantile, TargetTotal, nested
from .importance import WeightOptions, fit_weights, importance_weights
from .margins import Margins, margins_of
from .result import ImportanceWeights
from .sample import Sample
