"""Groups of rows, compared as if they had the same covariates: what a treatment or dose did, and why a mean moved."""

from .change import ExplainedChange, explain_change
from .dose import DoseResponse, dose_response
from .subgroups import Subgroup
from .treatment import treatment_effect
from .treatment_result import TreatmentEffect
