"""A model's score on a batch: estimated from a labelled sample of the reference, and true where there are labels."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ratiokit._core import TINIEST, Array, InputError, check_count, note
from ratiokit._core.diagnostics import collected
from ratiokit._core.samples import draw
from ratiokit._inference import Estimate
from ratiokit._inference.leakage import SEEN_ROWS
from ratiokit._ratios.methods import Components, Method, build
from ratiokit._shift.scores import Logged, Metric, TargetScore
from ratiokit._tables import MIN_ROWS, Column, Encoding, Table
from ratiokit._tables.column import label
from ratiokit._tables.encoding import MAX_FEATURES
from ratiokit._tables.outcome import labels as class_labels
from ratiokit._tables.screening import common_kind
from .profiles import RARE

SAMPLE_ROWS = 5000  # their mean score errs less than a batch's does, and their ratio is fitted in seconds
_VERDICT_NOTES = {
    "fragile": "The estimated score is rough, as the reference has few rows like the batch's.",
    "no overlap": "The score is not estimated, as the reference has hardly any rows like the batch's.",
}


class Scores(NamedTuple):
    """`faults` are of the response or the predictions, and `notes` say why there is no estimate, or why it is rough."""

    figures: dict[str, Any]
    faults: dict[Hashable, str]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Scorer:
    """`sample` has the inputs, the response and the prediction. `history` is the score of each reference batch."""

    response: Any
    prediction: Any
    scoring: str
    positive: str | None
    method: Method
    n_components: Components
    seed: int
    sample: Table
    overall: float
    history: Array

    @classmethod
    def fit(
        cls,
        table: Table,
        inputs: Sequence[Hashable],
        batches: Sequence[Array],
        rng: np.random.Generator,
        **options: Any,
    ) -> Self:
        """`options` are the fields from `response` to `n_components`."""
        response, prediction = options["response"], options["prediction"]
        logged = Logged.named([table], response, prediction, options["scoring"], options["positive"])
        metric = Metric.of(logged.scoring, logged.records[0])
        with warnings.catch_warnings(action="ignore"):  # a batch of one class has no AUC
            overall, *history = (_actual(logged, rows) for rows in [np.arange(len(table)), *batches])
        rows = draw(len(table), SAMPLE_ROWS, rng)
        if logged.truth.classes is not None:  # however rare a class is, the sample must have it
            rows = np.union1d(rows, logged.truth.examples)
        sample = _own_levels(table.select([*inputs, response, prediction], None)[rng.permutation(rows)])
        options |= {"scoring": metric.name, "seed": int(rng.integers(2**31))}
        options["positive"] = None if logged.truth.positive is None else logged.truth.names[1]
        return cls(**options, sample=sample, overall=overall, history=np.array(history))

    def __post_init__(self) -> None:
        """What would stop every check is refused now."""
        build(self.method, self.seed, self.n_components)
        if self.n_components not in (None, "auto"):
            check_count("n_components", self.n_components, 1, MAX_FEATURES)
        with warnings.catch_warnings(action="ignore"), collected():
            if not np.isfinite(self._true_score(self.sample).get("actual", np.nan)):
                raise InputError(f"scoring={self.scoring} has no value on the reference.")
            Encoding.fit([self.sample], columns=self._inputs, may_be_constant=True).check_width()
        if self._metric.perfect is None:
            raise InputError(f"scoring={self.scoring} has no best value, which a monitor's interval needs.")

    @property
    def _metric(self) -> Metric:
        return Metric.given(self.scoring)

    @property
    def _inputs(self) -> list[Hashable]:
        return [name for name in self.sample.columns if name != self.response]

    def __call__(self, batch: Table, sound: Mapping[Hashable, Column], size_ratio: float) -> Scores:
        """`sound` are the batch's columns that are not broken. The reference's batches are `size_ratio` its size."""
        figures: dict[str, Any] = {"scoring": self.scoring, "reference": self.overall, "estimate": np.nan}
        figures |= {"interval": (np.nan, np.nan), "standard_error": np.nan, "verdict": None}
        figures |= {"actual": np.nan, "n_labelled": 0, "positive": self.positive}
        if self.prediction not in sound:
            return Scores(figures, {}, ["The predictions are broken, so there is no score."])
        labels = {self.response: batch.columns[self.response]} if self.response in batch.columns else {}
        target = Table({**sound, **labels}, len(batch), "the batch")[np.flatnonzero(~sound[self.prediction].missing)]
        target, faults = _own_levels(target), dict[Hashable, str]()
        # The tasks' warnings speak of a source and a target. Their verdict is put in the monitor's words below.
        with warnings.catch_warnings(action="ignore"), collected():
            try:
                logged = self._logged(self.sample, target)
                _actual(logged, np.arange(len(self.sample)))  # a probability past 1 makes all of them mere scores
            except (ValueError, TypeError) as error:
                return Scores(figures, {self.prediction: f"cannot be scored. {error}"})
            try:
                figures |= self._true_score(target)
            except (ValueError, TypeError) as error:
                faults[self.response] = f"cannot be scored. {error}"
            found = self._estimate(logged, target)
        if isinstance(found, str):
            return Scores(figures, faults, [f"The score is not estimated: {found}"])
        figures["verdict"], notes = found.verdict, []
        weights = found._weighting
        diagnostics = [replace(each, message=_VERDICT_NOTES[weights.verdict]) for each in weights.diagnostics[:1]]
        for each in diagnostics + [each for each in found.diagnostics if each.code == SEEN_ROWS]:
            note(each.code, each.message)
            notes.append(each.message)
        if found.verdict != "no overlap":
            figures |= {"estimate": found.estimate, **self._widened(found, size_ratio)}
            if figures["n_labelled"] == len(target) and figures["actual"] < figures["interval"][0]:
                notes.append("The model did worse than its inputs explain: the response may follow them in a new way.")
        return Scores(figures, faults, notes)

    def _estimate(self, logged: Logged, target: Table) -> TargetScore | str:
        """Or else why there is none, which must not cost the batch its check."""
        if not target.columns.keys() >= set(self._inputs):
            return "an input of the model is broken."
        if len(target) < MIN_ROWS:
            return f"there are under {MIN_ROWS} predictions."
        source, target = (each.select(self._inputs, None) for each in (self.sample, target))
        options: dict[str, Any] = {"method": self.method, "n_components": self.n_components, "random_state": self.seed}
        try:
            return logged.score(source, target, columns=self._inputs, n_jobs=None, **options)
        except ValueError as error:
            return str(error)

    def _logged(self, source: Table, target: Table) -> Logged:
        positive = self.positive if len(np.unique(source.columns[self.response].values)) == 2 else None
        return Logged.named([source, target], self.response, self.prediction, self.scoring, positive)

    def _true_score(self, batch: Table) -> dict[str, Any]:
        """The labelled rows are read together with the sample, which has the classes that they may lack."""
        if self.response not in batch.columns or batch.columns[self.response].missing.all():
            return {}
        tables = [self.sample, batch[np.flatnonzero(~batch.columns[self.response].missing)]]
        pairs = {name: common_kind(name, tables) for name in (self.response, self.prediction)}
        _check_classes(*pairs[self.response])
        both = Table({name: _joined(*pair) for name, pair in pairs.items()}, sum(map(len, tables)), batch.role)
        actual = _actual(self._logged(both, Table({}, 0, "")), np.arange(len(self.sample), len(both)))
        return {"actual": actual, "n_labelled": len(tables[1])}

    def _widened(self, found: TargetScore, size_ratio: float) -> dict[str, Any]:
        """From an interval for the batch's population, one for the batch, whose score scatters as the reference's did.

        Cube roots of the distance from a perfect score are near normal, and unlike logs they reach it.
        """
        perfect = self._metric.perfect or 0.0
        history = np.cbrt(perfect - self.history[np.isfinite(self.history)])
        middle, worst, best = np.cbrt(perfect - np.array([found.estimate, *found.interval]))
        if len(history) < 2:
            return {}
        growth = max(middle / max(history.mean(), TINIEST), 1)  # larger errors scatter more
        own = Estimate(0, (history - history.mean()) * growth * np.sqrt(size_ratio / (len(history) - 1)))
        scatter = own.interval()[1]
        low = perfect - (middle + np.hypot(worst - middle, scatter)) ** 3
        high = perfect - max(middle - np.hypot(middle - best, scatter), 0) ** 3
        interval = float(max(low, 0) if self._metric.is_share else low), float(high)
        return {"interval": interval, "standard_error": float(own.implied_error(*interval))}


def sorted_event(sample: Table, response: Hashable, scoring: str) -> str | None:
    """The later of two classes in sorted order, which is the event wherever a file of version 1 names none."""
    classes = np.unique(class_labels(sample.columns[response]))
    return label(classes.tolist()[1]) if len(classes) == 2 and not Metric.given(scoring).is_for_numbers else None


def _actual(logged: Logged, rows: Array) -> float:
    metric = Metric.of(logged.scoring, logged.records[0])
    return logged.records[0].scored(metric, rows, logged.truth.values[rows], np.ones(len(rows)))


def _check_classes(known: Column, labels: Column) -> None:
    """A renamed class would count as the model's error."""
    if labels.kind == "category":
        new = labels.counts * ~np.isin(labels.levels, known.levels)
        if new.sum() > RARE * len(labels.values):
            raise InputError(f"It has the class {labels.levels[new.argmax()]!r:.60}, which the reference lacks.")


def _own_levels(table: Table) -> Table:
    """Without the levels that only other rows had."""

    def pruned(column: Column) -> Column:
        return Column.of_labels(column.values, np.where(column.counts, np.array(column.levels, object), "").tolist())

    columns = {name: pruned(each) if each.kind == "category" else each for name, each in table.columns.items()}
    return replace(table, columns=columns)


def _joined(first: Column, second: Column) -> Column:
    missing = np.full(len(second.values), -1 if first.kind == "category" else np.nan)
    return replace(first, values=np.r_[first.values, missing]).filled(second)
