"""The target score of predictions that were logged, with no model at hand."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from ratiokit._core import InputError, Seed, check_limit, note, threads
from ratiokit._display import diagnosed
from ratiokit._display.progress import stages
from ratiokit._ratios.methods import Components, Method
from ratiokit._shift.weights import WeightOptions
from ratiokit._tables import Column, Names, Outcome, Table, TableLike
from ratiokit._tables.column import FEW_VALUES
from ratiokit._tables.outcome import MAX_CLASSES, class_key, complete, lone_class, read_probabilities, response_column
from ratiokit._tables.sampling import PARTS, observed, read_both, read_listed
from .evaluation import Evaluator
from .inputs import Inputs, Shift
from .robust_score import Outputs
from .score import TargetScore
from .scoring import Metric, Recorded, Scoring

PredictionKind = Literal["numbers", "labels", "probabilities", "scores"]

_TWO_CLASS_SCORERS = ("roc_auc", "average_precision", "f1", "precision", "recall", "jaccard")


def scored_outcome(column: Column, name: Hashable, scoring: Scoring, positive: Any, *, coded: bool = False) -> Outcome:
    """Text, booleans, two values and `coded` whole numbers are classes, unless a named scorer says otherwise."""
    if (count := len(np.unique(column.values))) < 2:
        raise InputError(f"The response {name!r} is the same in every row.")
    looks_numeric = column.kind == "number" and count > 2 and not (coded and (column.values % 1 == 0).all())
    is_numeric = Metric.given(scoring).is_for_numbers if isinstance(scoring, str) else looks_numeric
    if is_numeric and column.kind == "category":
        raise InputError(f"scoring={scoring} is for numbers, but {name!r} holds classes.")
    if not is_numeric:
        check_limit(f"{name!r} would have", count, "classes", MAX_CLASSES)
    if not is_numeric and count > 2 and scoring in _TWO_CLASS_SCORERS:
        raise InputError(f"scoring={scoring} needs two classes, and {name!r} has {count}. Try accuracy or f1_macro.")
    return Outcome.read([column], name, as_classes=not is_numeric, positive=positive)


@dataclass(frozen=True)
class Logged:
    """A response, and a model's logged outputs on the listed rows of the source and, if it has them, of the target."""

    truth: Outcome
    kind: PredictionKind
    records: list[Recorded]
    scoring: Scoring
    name: Hashable = None  # of the predictions' column

    @classmethod
    def named(
        cls,
        tables: list[Table],
        response: Hashable,
        prediction: Hashable,
        scoring: Scoring,
        positive: Any,
        *,
        coded: bool = False,
    ) -> Self:
        """From the columns of those names, in the source and in any target."""
        y = complete(tables[0], response, "response")
        if prediction == response:
            raise InputError("prediction= and response= must name different columns.")
        tables = [
            tables[0],
            *(each for each in tables[1:] if prediction in each.columns and not each.columns[prediction].missing.all()),
        ]
        outputs = [replace(table, columns={prediction: complete(table, prediction, "prediction")}) for table in tables]
        return replace(cls.read(y, response, outputs, scoring, positive, coded=coded), name=prediction)

    @classmethod
    def read(
        cls, y: Column, name: Hashable, outputs: list[Table], scoring: Scoring, positive: Any, *, coded: bool
    ) -> Self:
        """Each table of `outputs` has one column of predictions, or a column of probabilities for each class."""
        if len(outputs[0].columns) > 1:
            truth = scored_outcome(y, name, scoring, positive, coded=True)
            default = "accuracy" if truth.positive is None else "roc_auc"
            return cls(truth, "probabilities", _of_probabilities(truth, outputs), scoring or default)
        columns = [complete(table, next(iter(table.columns)), "prediction") for table in outputs]
        values = np.unique(np.concatenate([column.values for column in (y, *columns)]))
        truth = scored_outcome(
            y, name, scoring, positive, coded=coded or (len(values) <= FEW_VALUES and not (values % 1).any())
        )
        kind, records = _of_columns(truth, columns, outputs)
        if kind not in ("probabilities", "scores"):
            return cls(truth, kind, records, scoring)
        if positive is None:
            truth = _with_predicted_event(truth, columns[0], outputs[0])
        return cls(truth, kind, records, scoring or "roc_auc")

    def score(
        self,
        X: TableLike,
        X_target: TableLike,
        shift: Shift,
        options: WeightOptions,
        n_jobs: int | None,
        progress: bool,
    ) -> TargetScore:
        """`target_score`, from the tables' inputs.

        The surrogate's correction needs predictions on the target. Without them, the estimate is the plain
        weighted score.
        """
        metric = Metric.of(self.scoring, self.records[0])
        source, target = read_both(
            {"X": X, "X_target": X_target}, response=self.truth.values, keep=options.columns, takes=PARTS
        )
        at = source.listed_positions
        with threads(n_jobs), stages(progress):
            inputs = Inputs.of(source, target, shift, self.truth.classes is not None, options)
            # Only a user's own scorer can want the features.
            features = [sample.rows for sample in inputs.rows] if metric.is_custom else [None, None]
            records = list(map(Recorded.at, self.records, (at, inputs.listed_positions), features))
            evaluator = Evaluator(
                metric,
                self.truth.values[at],
                inputs,
                Outputs(records[0], records[-1]),
                True,
                self.truth.names,
                self.name,
            )
            return TargetScore._of(evaluator, self.truth.positive)


@diagnosed
def logged_score(
    X: TableLike,
    y: Any,
    predictions: Any,
    X_target: TableLike,
    target_predictions: Any = None,
    *,
    scoring: Scoring = None,
    positive: Any = None,
    shift: Shift = "covariate",
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> TargetScore:
    """Estimate a model's score on a target, as `target_score` does, from its outputs alone.

    Parameters
    ----------
    X, y : table or Sample, and one response for each of its rows
        Labelled rows that the model was not trained on: the ratio's denominator. Text, booleans and two values are
        classes. So are whole numbers if they and the predictions have at most 20 values, or if `scoring`, `shift` or a
        table of probabilities says so.
    predictions : column or table
        For each row of `X`: a number, a label, or the positive class's probability or score. Or a column of
        probabilities for each class, with the class's name in its own or else in sorted order.
    X_target : table or Sample
        The target's inputs: the ratio's numerator.
    target_predictions : column or table, optional
        The same for the target. Without them, the estimate is the plain weighted score, which is noisier.
    scoring : str or scorer, optional
        By default R² for numbers, AUC for the probabilities or scores of two classes, and otherwise accuracy.
        Your own scorer is given the encoded columns, and classes as 0, 1, 2 and so on.
    positive : optional
        The positive one of two classes. By default the one that a lone column of probabilities is for, and otherwise as
        for `treatment_effect`.
    shift, method, n_components, columns, exclude, random_state, n_jobs, progress
        As for `target_score`.

    Examples
    --------
    >>> from ratiokit import datasets, logged_score
    >>> X_target, X, _ = datasets.make_gaussian_shift(1000, 1000, mean=0.0, spread=0.5)
    >>> found = logged_score(X, X**2, X, X_target, X_target, scoring="neg_mean_absolute_error")
    >>> round(found.source_score, 1), round(found.estimate, 1)
    (-1.2, -0.4)
    """
    tables = read_listed(X, "X", takes=PARTS), read_listed(X_target, "X_target", takes=PARTS)
    for table in tables:
        observed(table)
    given = {"predictions": predictions, "target_predictions": target_predictions}
    outputs = [
        table.beside(each, role)
        for table, (role, each) in zip(tables, given.items(), strict=True)
        if each is not None or role == "predictions"
    ]
    if len(outputs[0].columns) != len(outputs[-1].columns):
        raise InputError("predictions and target_predictions must have the same number of columns.")
    logged = Logged.read(response_column(y, tables[0]), "y", outputs, scoring, positive, coded=shift == "label")
    options = WeightOptions(method, n_components, random_state, columns, exclude)
    return logged.score(*tables, shift, options, n_jobs, progress)


def _of_probabilities(truth: Outcome, outputs: list[Table]) -> list[Recorded]:
    if truth.classes is None:
        raise InputError("predictions has several columns, as classes' probabilities do, but y is read as a number.")
    first, order, records = outputs[0], np.argsort(truth.classes), []
    for table in outputs:
        if table.columns.keys() == first.columns.keys():  # whatever their names say, they are the source's
            table = replace(table, columns={name: table.columns[name] for name in first.columns})
        found = read_probabilities(table, truth.classes[order].tolist(), table.role)[0][:, np.argsort(order)]
        records.append(Recorded({"predict": found.argmax(axis=1), "predict_proba": found}, np.arange(len(order)), None))
    return records


def _with_predicted_event(truth: Outcome, column: Column, table: Table) -> Outcome:
    """A lone probability or score is that of the class in its name, or else the event's.

    scikit-learn's is that of the later class in sorted order. Where the labelled rows show it to be so, that is the
    event.
    """
    if (at := lone_class(table, truth.names)) is not None:
        return truth.with_event(truth.names[at])
    if column.values[truth.values == 1].mean() >= column.values[truth.values == 0].mean():
        return truth
    if (last := np.sort(np.asarray(truth.classes))[-1]) != truth.positive:
        return truth.with_event(last)
    note(
        "reversed_scores",
        "The predictions are lower for the positive class. If they are for the other, pass positive=.",
    )
    return truth


def _of_columns(truth: Outcome, columns: list[Column], tables: list[Table]) -> tuple[PredictionKind, list[Recorded]]:
    """What the predictions are, and each table's as a model's outputs."""
    is_text = [column.kind == "category" for column in columns]
    subjects = [f"{name!r} of {each.role}" if each.named else each.role for each in tables for name in each.columns]
    if truth.classes is None:
        if any(is_text):
            raise InputError(
                f"{truth.name!r} is read as a number, but {subjects[is_text.index(True)]} "
                f"holds labels. For classes, pass categories={truth.name}."
            )
        return "numbers", [Recorded({"predict": each.values}, None, None) for each in columns]

    known = {class_key(each): code for code, each in enumerate(truth.names)}
    if len(known) < len(truth.classes):
        raise InputError(f"{truth.name!r} has classes that differ only in case. Spell them alike.")
    values = np.concatenate([column.values for column in columns])
    are_whole = (values == values.round()).all() and (len(known) > 2 or len(np.unique(values)) <= 2)
    if not (any(is_text) or are_whole):
        if len(known) > 2:
            raise InputError(f"{truth.name!r} has {len(known)} classes, so {subjects[0]} must hold their labels.")
        if values.min() < 0 or values.max() > 1:
            return "scores", [Recorded({"decision_function": each.values}, np.arange(2), None) for each in columns]
        probabilities = [np.c_[1 - column.values, column.values] for column in columns]
        outputs = [{"predict": each.argmax(axis=1), "predict_proba": each} for each in probabilities]
        return "probabilities", [Recorded(output, np.arange(2), None) for output in outputs]

    codes = []
    for subject, column in zip(subjects, (each.as_category() for each in columns), strict=False):
        strangers = [level for level in column.levels if class_key(level) not in known]
        # Among many classes, a model may well predict one that no labelled row has.
        if strangers and (len(truth.classes) == 2 or len(strangers) == len(column.levels)):
            raise InputError(
                f"{subject} has {strangers[0]!r}, which is no class of {truth.name!r}, "
                f"such as {truth.names[0]!r}. Spell them alike."
            )
        if strangers:
            note("unknown_class", f"{subject} has {strangers[0]!r}, which no response has. It counts as wrong.")
        codes.append(np.array([known.setdefault(class_key(each), len(known)) for each in column.levels])[column.values])
    return "labels", [Recorded({"predict": code}, np.arange(len(truth.classes)), None) for code in codes]
