"""A model's score on a batch: estimated from what was fitted to the reference, and true where there are labels."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from ratiokit._core import TINIEST, Array, InputError, note
from ratiokit._core.samples import draw
from ratiokit._display import number
from ratiokit._inference import Estimate
from ratiokit._inference.overlap import POOR_OVERLAP
from ratiokit._shift.scores import Metric
from ratiokit._tables import MIN_ROWS, Column, Table
from .calibration import Calibration
from .pairs import Variable
from .predictions import Predictions, Unreadable
from .profiles import STEADY, Profile
from .wording import told_apart

_MOST_FEATURES = 200  # of the inputs, which bound the time of a fit
_GRID = 20  # steps of a normal score's unit, so that no threshold is a row's value
_SCORED_BATCHES = 100  # show how scores scatter, and each costs two scorings
_UNSURE = 0.25  # of an estimate's distance from the reference's score, which no held-out batch has tested
_ALARMS = 0.2  # of alpha, that the scores may add to the share of ordinary batches that fail
_BEYOND = {"no overlap": 0.5, "fragile": 0.15}  # shares of the rows past the reference's range in one of its numbers
_SQUARED = "r2", "explained_variance", "neg_mean_squared_error", "neg_root_mean_squared_error"


class Scores(NamedTuple):
    """`faults` are of a response or predictions that cannot be read, and `drops` of a score that is too low."""

    figures: dict[str, Any]
    faults: dict[Hashable, str]
    drops: dict[Hashable, str]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Scorer:
    """`overall` has each scorer's value on the reference.

    `actual` and `estimated` have a row for each of some of its batches, of about `n_rows` labelled rows. Unless
    `is_list`, the user named one scorer or none, and gets its figures alone.
    """

    predictions: Predictions
    scoring: list[str]
    is_list: bool
    max_drop: float | None
    calibration: Calibration
    overall: Array
    actual: Array
    estimated: Array
    n_rows: int

    @classmethod
    def fit(
        cls,
        table: Table,
        profiles: Sequence[Profile],
        batches: Sequence[Array],
        rng: np.random.Generator,
        *,
        response: Hashable,
        prediction: list[Hashable],
        scoring: str | list[str] | None,
        positive: str | None,
        max_drop: float | None,
    ) -> Self:
        names = scoring if isinstance(scoring, list) else [scoring]
        predictions, first = Predictions.fit(table, response, prediction, names[0], positive)
        scorers = [first, *map(str, names[1:])]
        for name in (name for name in scorers if Metric.given(name).perfect is None):
            raise InputError(f"scoring={name} has no best value, which a monitor's interval needs.")
        try:
            truth, outputs = predictions.truth(table), predictions.outputs(table)
        except Unreadable as fault:
            raise InputError(f"Column {fault.args[0]!r} cannot be scored. {fault.args[1]}") from None
        conformed = {
            each.name: each.conform(table.columns[each.name]) for each in profiles if each.name in table.columns
        }
        known = {name: each for name, each in conformed.items() if isinstance(each, Column)}
        at = np.flatnonzero(~np.isnan(truth))
        y, outputs = truth[at], outputs[at]
        calibration, expected = Calibration.fit(
            features(profiles, known, len(table))[at], outputs, y, bool(predictions.classes), rng
        )
        blank = np.empty((0, len(scorers)))
        found = cls(predictions, scorers, isinstance(scoring, list), max_drop, calibration, blank, blank, blank, len(y))
        overall = np.array([predictions.score(name, outputs, y[:, None], np.ones(len(y))) for name in scorers])
        if not np.isfinite(overall).all():
            raise InputError(f"scoring={scorers[np.isfinite(overall).argmin()]} has no value on the reference.")
        parts = [
            own for batch in batches if len(own := np.flatnonzero(np.isin(at, batch))) >= max(MIN_ROWS, len(batch) / 2)
        ]
        parts = [parts[each] for each in draw(len(parts), _SCORED_BATCHES, rng)]
        actual = np.reshape([found._scores(outputs[part], y[part]) for part in parts], (-1, len(scorers)))
        estimated = np.reshape([found._estimates(outputs[part], expected[part]) for part in parts], actual.shape)
        return replace(
            found,
            overall=overall,
            actual=actual,
            estimated=estimated,
            n_rows=int(np.median([*map(len, parts)] or len(y))),
        )

    def __call__(
        self, batch: Table, profiles: Sequence[Profile], sound: Mapping[Hashable, Column], alpha: float
    ) -> Scores:
        """`sound` are the batch's columns that are not broken. Any other input counts as missing."""
        predictions, faults, notes = self.predictions, dict[Hashable, str](), []
        estimates = np.full(len(self.scoring), np.nan)
        actual = np.full(len(self.scoring), np.nan)
        sizes = [0, 0]
        verdict = None
        try:
            outputs = predictions.outputs(batch)
            if len(at := np.flatnonzero(~np.isnan(outputs).any(axis=1))):
                expected = self.calibration(features(profiles, sound, len(batch))[at], outputs[at])
                estimates = self._estimates(outputs[at], expected)
                sizes[0] = len(at)
                verdict = _verdict(profiles, sound)
            if len(at := at[~np.isnan((truth := predictions.truth(batch))[at])]):
                actual, sizes[1] = self._scores(outputs[at], truth[at]), len(at)
        except Unreadable as fault:
            faults[fault.args[0]] = f"cannot be scored. {fault.args[1]}"
        if verdict is None:
            notes.append("The predictions cannot be read, so there is no score.")
        elif verdict != "usable":
            few = "few" if verdict == "fragile" else "hardly any"
            note(
                POOR_OVERLAP, text := f"The estimated score is rough, as the reference has {few} rows like the batch's."
            )
            notes.append(text)
        elif any(profile.kind in STEADY and profile.name not in sound for profile in profiles):
            notes.append("The score is estimated without the broken columns.")
        figures, drops = dict[str, Any](), dict[Hashable, str]()
        for k, name in enumerate(self.scoring):
            own = {"scoring": name, "reference": float(self.overall[k]), "estimate": float(estimates[k])}
            own |= self._interval(k, estimates[k], sizes[0]) | {"verdict": verdict, "actual": float(actual[k])}
            figures[name] = own | {
                "n_labelled": sizes[1],
                "positive": predictions.classes[1] if len(predictions.classes) == 2 else None,
            }
            # Where most labels have come, they settle it.
            checked = [(predictions.response, "shows", actual[k], sizes[1])]
            checked += [(predictions.columns[0], "leads one to expect", estimates[k], sizes[0])] * (
                2 * sizes[1] < sizes[0]
            )
            for column, verb, score, size in checked:
                if size >= MIN_ROWS and score < self._least(k, size, alpha):
                    drops.setdefault(
                        column,
                        "{} {} of {}, against {} on the reference".format(
                            verb, name, *told_apart(score, self.overall[k], number)
                        ),
                    )
        if sizes[0] == sizes[1] and any(each["actual"] < each["interval"][0] for each in figures.values()):
            notes.append("The model did worse than its inputs explain: the response may follow them in a new way.")
        return Scores(figures if self.is_list else figures[self.scoring[0]], faults, drops, notes)

    def _scores(self, outputs: Array, y: Array) -> Array:
        return np.array([self._score(name, outputs, y[:, None], np.ones(len(y))) for name in self.scoring])

    def _estimates(self, outputs: Array, expected: Array) -> Array:
        found = []
        for name in self.scoring:
            y, weights = self.calibration.responses(outputs, expected, is_squared=name in _SQUARED)
            needs_positive = "deviance" in name or "log_error" in name
            found.append(
                self._score(name, outputs, np.maximum(y, np.abs(outputs) / _GRID) if needs_positive else y, weights)
            )
        return np.array(found)

    def _score(self, name: str, outputs: Array, y: Array, weights: Array) -> float:
        with warnings.catch_warnings(action="ignore"):  # a batch of one class has no AUC
            try:
                return self.predictions.score(name, outputs, y, weights)
            except InputError:
                return np.nan

    def _distances(self, k: int, scores: Any) -> Any:
        """Cube roots of the distance from a perfect score are near normal, and unlike logs they reach it."""
        return np.cbrt((Metric.given(self.scoring[k]).perfect or 0.0) - scores)

    def _interval(self, k: int, estimate: float, size: int) -> dict[str, Any]:
        """For the batch's own score, from the errors of the estimates for held-out batches of the reference."""
        errors = self._distances(k, self.actual[:, k]) - self._distances(k, self.estimated[:, k])
        if len(errors := errors[np.isfinite(errors)]) < 2 or not np.isfinite(estimate):
            return {"interval": (np.nan, np.nan), "standard_error": np.nan}
        middle = self._distances(k, estimate)
        usual = self._distances(k, self.overall[k])
        metric = Metric.given(self.scoring[k])
        growth = max(middle / max(usual, TINIEST), 1) * self._noise(size)  # larger errors scatter more
        own = Estimate(middle, errors * growth / np.sqrt(len(errors))).allowing(
            extrapolation=_UNSURE * (middle - usual)
        )
        high, low = ((metric.perfect or 0.0) - each**3 for each in own.interval(0))
        interval = float(max(low, 0) if metric.is_share else low), float(high)
        return {"interval": interval, "standard_error": float(own.implied_error(*interval))}

    def _least(self, k: int, size: int, alpha: float) -> float:
        """The score below which a batch fails: by default a prediction limit for an ordinary batch's."""
        if self.max_drop is not None:
            return float(self.overall[k] - self.max_drop)
        if len(history := self._distances(k, self.actual[np.isfinite(self.actual[:, k]), k])) < 2:
            return -np.inf
        reach = -stdtrit(len(history) - 1, _ALARMS * alpha / len(self.scoring)) * np.sqrt(1 + 1 / len(history))
        # A model without a mistake is allowed a few.
        metric = Metric.given(self.scoring[k])
        distance = history.mean() + reach * history.std(ddof=1) * self._noise(size)
        return float((metric.perfect or 0.0) - max(distance**3, 3 / size * metric.is_share))

    def _noise(self, size: int) -> float:
        """A smaller batch scatters more. No batch of the reference shows how much less a larger one does."""
        return max(self.n_rows / size, 1) ** 0.5


def inputs_of(profiles: Sequence[Profile]) -> list[Variable]:
    """The calibration's features. Numbers come first, and then the indicators of common values."""
    steady = [(at, profile) for at, profile in enumerate(profiles) if profile.kind in STEADY]
    numbers = [Variable(at, None) for at, profile in steady if profile.kind == "number"]
    return [*numbers, *(Variable(at, value) for at, each in steady if each.kind != "number" for value in each.common)][
        :_MOST_FEATURES
    ]


def features(profiles: Sequence[Profile], columns: Mapping[Hashable, Column], n_rows: int) -> Array:
    """A missing value counts as the middle one. The last feature is constant, so that there is always one."""
    found = np.zeros((n_rows, len(variables := inputs_of(profiles)) + 1), np.float32)
    for at, variable in enumerate(variables):
        if (name := profiles[variable.column].name) in columns:
            found[:, at] = np.rint(np.nan_to_num(variable.of(profiles[variable.column], columns[name])) * _GRID)
    return found


def _verdict(profiles: Sequence[Profile], sound: Mapping[Hashable, Column]) -> str:
    numbers = [(each, sound[each.name].values) for each in profiles if each.kind == "number" and each.name in sound]
    beyond = max(
        (np.mean((values < each.quantiles[0]) | (values > each.quantiles[-1])) for each, values in numbers), default=0
    )
    return next((verdict for verdict, share in _BEYOND.items() if beyond > share), "usable")
