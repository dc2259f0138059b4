"""Direct density-ratio estimation, and the jobs that it solves."""

from . import datasets
from ._compare.changes import detect_changes
from ._compare.divergence import divergence
from ._compare.outlier_detector import RatioOutlierDetector
from ._compare.outliers import detect_outliers
from ._compare.two_sample import two_sample_test
from ._conditional.classify import classify
from ._conditional.density import conditional_density
from ._conditional.lscde import LSCDE
from ._conditional.lspc import LSPC
from ._core.checks import RatioWarning
from ._dependence.canonical import canonical_dependency
from ._dependence.causal import causal_direction
from ._dependence.clustering import cluster
from ._dependence.independence import independence_test
from ._dependence.information import mutual_information
from ._dependence.lica import LICA
from ._dependence.lscda import LSCDA
from ._dependence.lsdr import LSDR
from ._dependence.matching import match_objects
from ._dependence.ranking import rank_features, smi_score
from ._dependence.reduction import reduce_dimension
from ._dependence.smic import SMIC
from ._dependence.sources import separate_sources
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
from ._shift.adapt import adapt
from ._shift.importance_weighted import ImportanceWeighted
from ._shift.iwls import IWLS
from ._shift.multitask import MultiTask
from ._shift.search import IWSearchCV
from ._shift.target_score import target_score
from ._shift.weights import importance_weights
from ._tables.encoder import TableEncoder

__all__ = [
    "IWLS",
    "KLIEP",
    "KMM",
    "LICA",
    "LSCDA",
    "LSCDE",
    "LSDD",
    "LSDR",
    "LSIF",
    "LSPC",
    "SMIC",
    "ULSIF",
    "AutoRatio",
    "BregmanRatio",
    "ClassifierRatio",
    "IWSearchCV",
    "ImportanceWeighted",
    "KDERatio",
    "KLRatio",
    "KuLSIF",
    "MultiTask",
    "RatioOutlierDetector",
    "RatioWarning",
    "RuLSIF",
    "SubspaceRatio",
    "TableEncoder",
    "adapt",
    "canonical_dependency",
    "causal_direction",
    "classify",
    "cluster",
    "conditional_density",
    "datasets",
    "density_ratio",
    "detect_changes",
    "detect_outliers",
    "divergence",
    "importance_weights",
    "independence_test",
    "match_objects",
    "mutual_information",
    "rank_features",
    "reduce_dimension",
    "separate_sources",
    "smi_score",
    "target_score",
    "two_sample_test",
]
