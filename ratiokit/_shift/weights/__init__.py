"""Weights that make a biased table speak for a target."""

from .applied import AppliedWeights
from .estimates import TargetMean, TargetQuantile
from .importance import fit_weights, importance_weights
from .margins import Margins, margins_of
from .result import ImportanceWeights
