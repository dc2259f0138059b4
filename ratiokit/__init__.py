"""Direct density-ratio estimation, and the jobs that it solves."""

from . import datasets
from ._core.checks import RatioWarning
from ._ratios.auto import AutoRatio
from ._ratios.bregman import BregmanRatio
from ._ratios.classifier import ClassifierRatio
from ._ratios.density_ratio import density_ratio
from ._ratios.kde import KDERatio
from ._ratios.kl import KLRatio
from ._ratios.kliep import KLIEP
from ._ratios.kmm import KMM
from ._ratios.kulsif import KuLSIF
from ._ratios.lsdd import LSDD
from ._ratios.lsif import LSIF
from ._ratios.subspace import SubspaceRatio
from ._ratios.ulsif import ULSIF, RuLSIF
from ._shift.weights import importance_weights
from ._tables.encoder import TableEncoder

__all__ = [
    "KLIEP",
    "KMM",
    "LSDD",
    "LSIF",
    "ULSIF",
    "AutoRatio",
    "BregmanRatio",
    "ClassifierRatio",
    "KDERatio",
    "KLRatio",
    "KuLSIF",
    "RatioWarning",
    "RuLSIF",
    "SubspaceRatio",
    "TableEncoder",
    "datasets",
    "density_ratio",
    "importance_weights",
]
