"""A user's model, scored and chosen for another population."""

from .adaptation import Adaptation, adapt
from .adapters import RawAdapter
from .inputs import Shift
from .logged import Logged, PredictionKind, logged_score, scored_outcome
from .models import attempted, grid_points, note_failures, splits_for
from .score import ASSUMPTION, TargetScore, shift_view, target_score
from .scoring import Metric, Recorded, Scoring
