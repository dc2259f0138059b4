"""A model's score on a batch: estimated from a labelled sample of the reference, and true where there are labels."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from ratiokit._core import TINIEST, Array, InputError, check_count, warn
from ratiokit._core.permutation import UPPER_LEVEL
from ratiokit._core.samples import draw
from ratiokit._ratios.methods import Components, Method, build
from ratiokit._shift.learning import IF_SEEN, Logged, Metric, TargetScore
from ratiokit._tables import MIN_ROWS, Column, Encoding, Table
from ratiokit._tables.encoding import MAX_FEATURES
from ratiokit._tables.screening import common_kind
from .profiles import RARE

SAMPLE_ROWS = 5000  # their mean score errs less than a batch's does, and their ratio is fitted in seconds
_DOUBTS = {
    "fragile": "The estimated score is rough, as the reference has few rows like the batch's.",
    "no overlap": "The score is not estimated, as the reference has hardly any rows like the batch's.",
}


class Scores(NamedTuple):
    """`faults` are of the response or the predictions, and `notes` say why there is no estimate, or doubt it."""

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
        logged = Logged.read([table, Table({}, 0, "")], response, prediction, options["scoring"], options["positive"])
        metric = Metric.of(logged.scoring, logged.on_source)
        with warnings.catch_warnings(action="ignore"):  # a batch of one class has no AUC
            overall, *history = (_actual(logged, rows) for rows in [np.arange(len(table)), *batches])
        rows = draw(len(table), SAMPLE_ROWS, rng)
        if logged.truth.classes is not None:  # however rare a class is, the sample must have it
            rows = np.union1d(rows, np.unique(logged.truth.y, return_index=True)[1])
        sample = _own_levels(table.select([*inputs, response, prediction], None)[rng.permutation(rows)])
        options |= {"scoring": metric.name, "seed": int(rng.integers(2**31))}
        return cls(**options, sample=sample, overall=overall, history=np.array(history))

    def __post_init__(self) -> None:
        """What would stop every check is refused now."""
        build(self.method, self.seed, self.n_components)
        if self.n_components not in (None, "auto"):
            check_count("n_components", self.n_components, 1, MAX_FEATURES)
        with warnings.catch_warnings(action="ignore"):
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
        figures |= {"interval": (np.nan, np.nan), "verdict": None, "actual": np.nan, "n_labelled": 0}
        if self.prediction not in sound:
            return Scores(figures, {}, ["The predictions are broken, so there is no score."])
        labels = {self.response: batch.columns[self.response]} if self.response in batch.columns else {}
        target = Table({**sound, **labels}, len(batch), "the batch")[np.flatnonzero(~sound[self.prediction].gaps)]
        target, faults = _own_levels(target), dict[Hashable, str]()
        # The tasks' warnings speak of a source and a target. Their verdict is put in the monitor's words below.
        with warnings.catch_warnings(action="ignore"):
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
        if doubt := IF_SEEN if found._doubt == IF_SEEN else _DOUBTS.get(found.verdict):
            warn(doubt)
            notes.append(doubt)
        if found.verdict != "no overlap":
            figures |= {"estimate": found.estimate, "interval": self._widened(found, size_ratio)}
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
        return Logged.read([source, target], self.response, self.prediction, self.scoring, self.positive)

    def _true_score(self, batch: Table) -> dict[str, Any]:
        """The labelled rows are read together with the sample, which has the classes that they may lack."""
        if self.response not in batch.columns or batch.columns[self.response].gaps.all():
            return {}
        tables = [self.sample, batch[np.flatnonzero(~batch.columns[self.response].gaps)]]
        pairs = {name: common_kind(name, tables) for name in (self.response, self.prediction)}
        _check_classes(*pairs[self.response])
        both = Table({name: _joined(*pair) for name, pair in pairs.items()}, sum(map(len, tables)), batch.role)
        actual = _actual(self._logged(both, Table({}, 0, "")), np.arange(len(self.sample), len(both)))
        return {"actual": actual, "n_labelled": len(tables[1])}

    def _widened(self, found: TargetScore, size_ratio: float) -> tuple[float, float]:
        """From an interval for the batch's population, one for the batch, whose score scatters as the reference's did.

        Cube roots of the distance from a perfect score are near normal, and unlike logs they reach it.
        """
        perfect = self._metric.perfect or 0.0
        history = np.cbrt(perfect - self.history[np.isfinite(self.history)])
        middle, worst, best = np.cbrt(perfect - np.array([found.estimate, *found.interval]))
        if len(history) < 2:
            return np.nan, np.nan
        growth = max(middle / max(history.mean(), TINIEST), 1)  # larger errors scatter more
        scatter = stdtrit(len(history) - 1, UPPER_LEVEL) * history.std(ddof=1) * np.sqrt(size_ratio) * growth
        low = perfect - (middle + np.hypot(worst - middle, scatter)) ** 3
        high = perfect - max(middle - np.hypot(middle - best, scatter), 0) ** 3
        return float(max(low, 0) if self._metric.is_share else low), float(high)


def _actual(logged: Logged, rows: Array) -> float:
    metric = Metric.of(logged.scoring, logged.on_source)
    return logged.on_source.scored(metric, rows, logged.truth.y[rows], np.ones(len(rows)))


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
    gaps = np.full(len(second.values), -1 if first.kind == "category" else np.nan)
    return replace(first, values=np.r_[first.values, gaps]).filled(second)
