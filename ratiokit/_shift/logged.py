"""The target score of predictions that were logged, with no model at hand."""

from typing import Any

from .._core.checks import generator
from .._core.threads import threads
from .._core.types import Array
from .._tables.table import Table
from .judge import Judge, Outputs
from .problem import judged_rows
from .scoring import Metric, Recorded
from .target_score import TargetScore
from .weights import importance_weights


def logged_score(
    source: Table,
    y: Array,
    target: Table,
    on_source: Recorded,
    on_target: Recorded | None,
    scoring: str | None,
    *,
    n_jobs: int | None,
    **options: Any,
) -> TargetScore:
    """`target_score` from a model's outputs alone. `options` go to `importance_weights`.

    The surrogate's correction needs predictions on the target. Without them, the estimate is the plain
    weighted score.
    """
    metric, rng = Metric.of(scoring, on_source), generator(options["random_state"])
    with threads(n_jobs):
        importance, features, judged = importance_weights(source, target, **options), None, on_source
        if on_target is not None and importance.verdict != "no shift":
            at, features = judged_rows(importance, source, target, rng)
            judged = on_target.at(at, at)
        judge = Judge(metric, y, importance.weights, features, on_source.classes, rng)
        return TargetScore.of(judge, Outputs(on_source, judged), metric, importance)
