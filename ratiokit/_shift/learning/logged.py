"""The target score of predictions that were logged, with no model at hand."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from ratiokit._core import InputError, threads, warn
from ratiokit._tables import Column, Table
from ratiokit._tables.column import FLAGS
from ratiokit._tables.response import complete
from ratiokit._tables.spelling import fold
from .inputs import Inputs, Shift
from .judging import Judge
from .response import Response
from .robust_score import Outputs
from .score import TargetScore
from .scoring import Metric, Recorded, Scoring

PredictionKind = Literal["numbers", "labels", "probabilities", "scores"]


@dataclass(frozen=True)
class Logged:
    """A response, and a model's logged outputs on the source and, if it has them, on the target."""

    truth: Response
    kind: PredictionKind
    on_source: Recorded
    on_target: Recorded | None
    scoring: Scoring
    name: str | None = None  # of the predictions' column

    @classmethod
    def read(
        cls,
        tables: list[Table],
        response: str,
        prediction: str,
        scoring: Scoring,
        positive: str | None,
        *,
        coded: bool = False,
    ) -> Self:
        """From the columns of those names, in the source and the target. If `coded`, whole numbers are classes."""
        truth = Response.read(tables[0], response, scoring, positive, coded=coded)
        if prediction == response:
            raise InputError("prediction= and response= must name different columns.")
        is_logged = prediction in tables[1].columns and not tables[1].columns[prediction].gaps.all()
        columns = [complete(table, prediction, "prediction") for table in tables[: 1 + is_logged]]
        kind, records = _recorded(columns, tables, truth, prediction)
        if kind in ("probabilities", "scores"):
            scoring, values = scoring or "roc_auc", columns[0].values
            if positive is None and values[truth.y == 1].mean() < values[truth.y == 0].mean():
                warn("The predictions are lower for the positive class. If they are for the other, pass positive=.")
        return cls(truth, kind, records[0], records[1] if is_logged else None, scoring, prediction)

    def score(
        self, source: Table, target: Table, *, n_jobs: int | None, shift: Shift = "covariate", **options: Any
    ) -> TargetScore:
        """`target_score`, from the tables' inputs. `options` are those of `importance_weights`.

        The surrogate's correction needs predictions on the target. Without them, the estimate is the plain
        weighted score.
        """
        metric, names = Metric.of(self.scoring, self.on_source), self.truth.classes
        with threads(n_jobs):
            inputs = Inputs.of(source, target, shift, names is not None, options)
            rows = inputs.features if metric.is_custom else (None, None)  # only a user's own scorer can want them
            on_source = self.on_source.at(np.arange(len(source)), rows[0])
            on_target = on_source if self.on_target is None else self.on_target.at(inputs.judged, rows[1])
            outputs = Outputs(on_source, on_target)
            return TargetScore._of(Judge(metric, self.truth.y, inputs, outputs, True, names, self.name))


def _recorded(
    columns: list[Column], tables: list[Table], truth: Response, name: str
) -> tuple[PredictionKind, list[Recorded]]:
    """What the predictions are, and each table's as a model's outputs."""
    is_text = [column.kind == "category" for column in columns]
    if truth.classes is None:
        if any(is_text):
            raise InputError(
                f"{truth.name!r} is read as a number, but {name!r} of {tables[is_text.index(True)].role} "
                f"holds labels. For classes, pass categories={truth.name}."
            )
        return "numbers", [Recorded({"predict": each.values}, None, None) for each in columns]

    known = {_key(each): code for code, each in enumerate(truth.classes)}
    if len(known) < len(truth.classes):
        raise InputError(f"{truth.name!r} has classes that differ only in case. Spell them alike.")
    values = np.concatenate([column.values for column in columns])
    are_whole = (values == values.round()).all() and (len(known) > 2 or len(np.unique(values)) <= 2)
    if not (any(is_text) or are_whole):
        if len(known) > 2:
            raise InputError(f"{truth.name!r} has {len(known)} classes, so {name!r} must hold their labels.")
        if values.min() < 0 or values.max() > 1:
            return "scores", [Recorded({"decision_function": each.values}, np.arange(2), None) for each in columns]
        chances = [np.c_[1 - column.values, column.values] for column in columns]
        outputs = [{"predict": each.argmax(axis=1), "predict_proba": each} for each in chances]
        return "probabilities", [Recorded(each, np.arange(2), None) for each in outputs]

    codes = []
    for table, column in zip(tables, (each.as_category() for each in columns), strict=False):
        strangers = [level for level in column.levels if _key(level) not in known]
        # Among many classes, a model may well predict one that no labelled row has.
        if strangers and (len(truth.classes) == 2 or len(strangers) == len(column.levels)):
            raise InputError(
                f"{name!r} of {table.role} has {strangers[0]!r}, which is no class of {truth.name!r}, "
                f"such as {truth.classes[0]!r}. Spell them alike."
            )
        if strangers:
            warn(f"{name!r} of {table.role} has {strangers[0]!r}, which no response has. It counts as wrong.")
        codes.append(np.array([known.setdefault(_key(each), len(known)) for each in column.levels])[column.values])
    return "labels", [Recorded({"predict": each}, np.arange(len(truth.classes)), None) for each in codes]


def _key(label: str) -> str:
    """A label without regard to case or spacing, and with true as 1."""
    return f"{FLAGS[fold(label)]:g}" if fold(label) in FLAGS else fold(label)
