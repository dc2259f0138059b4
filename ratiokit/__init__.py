"""Direct density-ratio estimation, and the jobs that it solves."""

from . import datasets
from ._core.checks import RatioWarning
from ._ratios.auto import AutoRatio
from ._ratios.classifier import ClassifierRatio
from ._ratios.density_ratio import density_ratio
from ._ratios.ulsif import ULSIF, RuLSIF
from ._shift.weights import importance_weights
from ._tables.encoder import TableEncoder

__all__ = [
    "ULSIF",
    "AutoRatio",
    "ClassifierRatio",
    "RatioWarning",
    "RuLSIF",
    "TableEncoder",
    "datasets",
    "density_ratio",
    "importance_weights",
]
