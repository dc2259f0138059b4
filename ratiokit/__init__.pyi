from . import datasets
from ._compare.changes import Changes, detect_changes
from ._compare.density_ratio import DensityRatio, density_ratio
from ._compare.divergence import Divergence, divergence
from ._compare.outliers import Outliers, RatioOutlierDetector, detect_outliers
from ._compare.two_sample import TwoSampleTest, two_sample_test
from ._conditional.classification import LSPC, Classification, classify
from ._conditional.density import LSCDE, ConditionalDensity, conditional_density
from ._core.checks import InputError
from ._core.diagnostics import Diagnostic, RatioWarning
from ._dependence.information import IndependenceTest, MutualInformation, independence_test, mutual_information
from ._dependence.ranking import FeatureRanking, rank_features, smi_score
from ._dependence.reduction import LSCDA, LSDR, CanonicalDependency, Reduction, canonical_dependency, reduce_dimension
from ._dependence.structure import (
    LICA,
    SMIC,
    CausalDirection,
    Clustering,
    Matching,
    Sources,
    causal_direction,
    cluster,
    match_objects,
    separate_sources,
)
from ._files.frames import read_table
from ._inference.segments import Segment
from ._monitor import BatchCheck, Monitor
from ._ratios.auto import AutoRatio
from ._ratios.base.protocol import RatioEstimator
from ._ratios.bregman import BregmanRatio
from ._ratios.classifier import ClassifierRatio
from ._ratios.kde import KDERatio
from ._ratios.kl import KLRatio
from ._ratios.kliep import KLIEP
from ._ratios.kmm import KMM
from ._ratios.kulsif import KuLSIF
from ._ratios.lsdd import LSDD
from ._ratios.lsif import LSIF
from ._ratios.subspace import SubspaceRatio
from ._ratios.ulsif import ULSIF, RuLSIF
from ._shift.conformal import PredictionIntervals, prediction_intervals
from ._shift.effects import (
    DoseResponse,
    ExplainedChange,
    Subgroup,
    TreatmentEffect,
    dose_response,
    explain_change,
    treatment_effect,
)
from ._shift.scores import Adaptation, TargetScore, adapt, logged_score, target_score
from ._shift.shares import ClassShares, class_shares
from ._shift.weights import (
    AppliedWeights,
    Difference,
    ImportanceWeights,
    Margins,
    Regression,
    Sample,
    TargetMean,
    TargetQuantile,
    TargetTotal,
    importance_weights,
)
from ._shift.wrappers import IWLS, ImportanceWeighted, IWSearchCV, MultiTask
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
    "Adaptation",
    "AppliedWeights",
    "AutoRatio",
    "BatchCheck",
    "BregmanRatio",
    "CanonicalDependency",
    "CausalDirection",
    "Changes",
    "ClassShares",
    "Classification",
    "ClassifierRatio",
    "Clustering",
    "ConditionalDensity",
    "DensityRatio",
    "Diagnostic",
    "Difference",
    "Divergence",
    "DoseResponse",
    "ExplainedChange",
    "FeatureRanking",
    "IWSearchCV",
    "ImportanceWeighted",
    "ImportanceWeights",
    "IndependenceTest",
    "InputError",
    "KDERatio",
    "KLRatio",
    "KuLSIF",
    "Margins",
    "Matching",
    "Monitor",
    "MultiTask",
    "MutualInformation",
    "Outliers",
    "PredictionIntervals",
    "RatioEstimator",
    "RatioOutlierDetector",
    "RatioWarning",
    "Reduction",
    "Regression",
    "RuLSIF",
    "Sample",
    "Segment",
    "Sources",
    "Subgroup",
    "SubspaceRatio",
    "TableEncoder",
    "TargetMean",
    "TargetQuantile",
    "TargetScore",
    "TargetTotal",
    "TreatmentEffect",
    "TwoSampleTest",
    "adapt",
    "canonical_dependency",
    "causal_direction",
    "class_shares",
    "classify",
    "cluster",
    "conditional_density",
    "datasets",
    "density_ratio",
    "detect_changes",
    "detect_outliers",
    "divergence",
    "dose_response",
    "explain_change",
    "importance_weights",
    "independence_test",
    "logged_score",
    "match_objects",
    "mutual_information",
    "prediction_intervals",
    "rank_features",
    "read_table",
    "reduce_dimension",
    "separate_sources",
    "smi_score",
    "target_score",
    "treatment_effect",
    "two_sample_test",
]
