"""Ratios within the subspace where two samples differ."""

from .estimator import SubspaceRatio
from .search import Search, choose_dimension, clear_direction, whitened
