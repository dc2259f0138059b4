"""A monitor's state as the document of its file, and back. docs/monitor.md describes the format.

A file of any released version must open for good. So a key here never changes its meaning, and the file has only
what was measured on the reference: limits and p-values are derived on loading.
"""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from sklearn.metrics import get_scorer_names

from ratiokit._core import Array, InputError
from ratiokit._core.diagnostics import collected
from ratiokit._files.destinations import written
from ratiokit._shift.scores import Metric, PredictionKind
from ratiokit._tables import Column, Table
from ratiokit._tables.column import label
from ratiokit._tables.outcome import labels
from .archive import Damage, as_array, packed, unpacked
from .batches import LEAST_ALPHA, LEAST_PERIOD, batches_needed
from .calibration import BINS, Calibration
from .pairs import Pair, Variable
from .predictions import Predictions
from .profiles import MEASURED, MIX_BINS, STEADY, Figures, Kind, Profile
from .reference import Reference, Summaries
from .scores import Scorer, inputs_of
from .state import MAX_COLUMNS, MAX_TOLERANCE, State
from .trees import LEAVES, MOST_TREES, NODES, Trees

_NAME, _NONE = (str, int), type(None)
# The ranges of stored numbers. A value's is wider than any column's, so that knots past a column's ends fit.
_COUNT, _SIZE, _SHARE, _VALUE, _SCORE = (0, 2**53), (1, 2**53), (0, 1), (-1e102, 1e102), (-1000, 1000)
_MOMENT, _COUNTED = (-1e210, 1e210), (-(2**53), 2**53)  # a value's square; a sum over rows, in units of its mean
_FIGURES = Figures(_COUNT, _SHARE, _SHARE, _SHARE, _VALUE, _VALUE, _VALUE, _SCORE, _SCORE, (0, 1000))


def save(state: State, path: Path) -> None:
    if odd := [name for name in state.layout if type(_plain(name)) not in _NAME]:
        raise InputError(f"The column {odd[0]!r} cannot be saved, as its name is neither text nor a whole number.")
    reference, scorer = state.reference, state.scorer
    if not state.is_private:
        reference = reference.private()
        scorer = scorer and _renumbered(scorer, state.reference, reference)
    data = packed(
        {
            "alpha": state.alpha,
            "layout": list(map(_plain, state.layout)),
            "named": state.named,
            "left_out": [{"name": _plain(name), "reason": reason} for name, reason in state.left_out.items()],
            "n_rows": reference.n_rows,
            "n_batches": reference.n_batches,
            "columns": list(map(_column_entry, reference.profiles)),
            "pairs": [{"first": first._asdict(), "second": second._asdict()} for first, second in reference.pairs],
            "batches": _batches_entry(reference.history),
            "period": state.period,
            "tolerances": state.tolerances,
            "model": scorer and _model_entry(scorer),
        }
        | ({"drawn_share": state.drawn_share} if state.drawn_share < 1 else {})
    )
    # The draft is read back, so that no file is put in place that would not open.
    with written({path: lambda draft: (draft.write_bytes(data), load(draft))}):
        pass


def load(path: Path) -> State:
    try:
        return _state(_Entry(*unpacked(path)))
    except Damage as damage:
        raise InputError(f"{path} is damaged, or is not a saved monitor: {damage}.") from None


def _plain(name: Hashable) -> Hashable:
    return name.item() if isinstance(name, np.generic) else name


def _column_entry(profile: Profile) -> dict[str, Any]:
    keys = "kind", "n_values", "least", "levels", "known", "counts", "common", "knots", "scores"
    return {"name": _plain(profile.name)} | {key: getattr(profile, key) for key in keys}


def _batches_entry(history: Summaries) -> dict[str, Array]:
    pairs = {"pair_rows": history.pairs[..., 0], "correlations": history.pairs[..., 1]}
    others = {"shares": history.shares, "mixes": history.mixes}
    return {"rows": history.rows} | history.figures._asdict() | others | pairs


def _model_entry(scorer: Scorer) -> dict[str, Any]:
    predictions, calibration, trees = scorer.predictions, scorer.calibration, scorer.calibration.trees
    found = {"response": _plain(predictions.response), "prediction": list(map(_plain, predictions.columns))}
    found |= {"kind": predictions.kind, "classes": predictions.classes}
    found |= {
        key: getattr(scorer, key)
        for key in ("scoring", "is_list", "max_drop", "overall", "actual", "estimated", "n_rows")
    }
    found |= {"knots": calibration.knots, "values": calibration.values}
    return found | {"features": trees.features, "thresholds": trees.thresholds, "leaves": trees.leaves}


def _renumbered(scorer: Scorer, old: Reference, new: Reference) -> Scorer:
    """With its trees on the features that are left. A level that is gone counts as absent, as the last feature is 0."""

    def keys(reference: Reference) -> list[tuple[int, Any]]:
        profiles = reference.profiles
        return [
            (at, value if value is None else (profiles[at].levels or profiles[at].known)[value])
            for at, value in inputs_of(profiles)
        ]

    after, trees = keys(new), scorer.calibration.trees
    places = np.array([*(after.index(each) if each in after else len(after) for each in keys(old)), len(after)])
    return replace(
        scorer, calibration=replace(scorer.calibration, trees=replace(trees, features=places[trees.features]))
    )


class _Entry:
    """An object of the document, whose values are checked as they are taken."""

    def __init__(self, content: Mapping[str, Any], members: dict[str, bytes]) -> None:
        self._content, self._members = content, members

    def __contains__(self, key: str) -> bool:
        return key in self._content

    def get(self, key: str, *types: type) -> Any:
        _require(key in self._content and type(self._content[key]) in types, key)
        return self._content[key]

    def count(self, key: str, least: int) -> int:
        _require(least <= (found := self.get(key, int)) < 2**53, key)
        return found

    def items(self, key: str, *types: type) -> list[Any]:
        _require(all(type(each) in types for each in self.get(key, list)), key)
        return self._content[key]

    def entry(self, key: str) -> "_Entry":
        return _Entry(self.get(key, dict), self._members)

    def entries(self, key: str) -> list["_Entry"]:
        return [_Entry(each, self._members) for each in self.items(key, dict)]

    def array(
        self, key: str, shape: tuple[int, ...], limits: tuple[float, float], *, may_be_missing: bool = False
    ) -> Array:
        """A member serves once, or a small file could ask for any amount of memory. `may_be_missing` allows NaN."""
        _require(self.get(key, str) in self._members, key)
        found = as_array(self._members.pop(self._content[key]), shape)
        _require(((found >= limits[0]) & (found <= limits[1]) | may_be_missing & np.isnan(found)).all(), key)
        return found


def _require(condition: object, key: str) -> None:
    if not condition:
        raise Damage(f"its {key!r} is not valid")


def _state(document: _Entry) -> State:
    alpha, layout = document.get("alpha", float), document.items("layout", *_NAME)
    profiles = list(map(_profile, document.entries("columns")))
    names = [profile.name for profile in profiles]
    _require(0 < len(names) <= MAX_COLUMNS and len(set(names).intersection(layout)) == len(names), "columns")
    pairs = [_pair(entry, profiles) for entry in document.entries("pairs")]
    history, n_rows = _summaries(document.entry("batches"), profiles, len(pairs)), document.count("n_rows", 1)
    _require(LEAST_ALPHA <= alpha < 1 and len(history.rows) >= batches_needed(alpha), "alpha")
    _require(history.rows.max() < n_rows, "n_rows")
    reference = Reference(profiles, pairs, history, n_rows, document.count("n_batches", 0))
    left_out = {entry.get("name", *_NAME): entry.get("reason", str) for entry in document.entries("left_out")}
    has_model = document.get("model", dict, _NONE) is not None
    head = reference, alpha, layout, document.get("named", bool), left_out
    if document.get("version", int) == 1:
        scorer = _scorer_of_sample(document.entry("model"), reference) if has_model else None
        return State(*head, scorer, 1.0, np.zeros(len(names)), is_private=False)
    _require(LEAST_PERIOD <= (period := document.get("period", float)) < 2**53, "period")
    scorer = _scorer(document.entry("model"), profiles) if has_model else None
    _require(
        0 < (share := document.get("drawn_share", float) if "drawn_share" in document else 1.0) <= 1, "drawn_share"
    )
    return State(
        *head, scorer, period, document.array("tolerances", (len(names),), (0, MAX_TOLERANCE)), drawn_share=share
    )


def _summaries(entry: _Entry, profiles: list[Profile], n_pairs: int) -> Summaries:
    rows = entry.array("rows", (-1,), _SIZE)

    def each_batch(key: str, width: int, limits: tuple[float, float]) -> Array:
        return entry.array(key, (len(rows), width), limits, may_be_missing=limits != _COUNT)

    figures = [each_batch(key, len(profiles), limits) for key, limits in _FIGURES._asdict().items()]
    _require((Figures(*figures).present <= rows[:, None]).all(), "present")
    return Summaries(
        rows,
        np.stack(figures, axis=-1),
        each_batch("shares", sum(len(profile.common) for profile in profiles), _SHARE),
        each_batch("mixes", MIX_BINS * sum(profile.kind == "text" for profile in profiles), _SCORE),
        np.stack([each_batch("pair_rows", n_pairs, _COUNT), each_batch("correlations", n_pairs, (-1, 1))], axis=-1),
    )


def _profile(entry: _Entry) -> Profile:
    kind, levels, common = entry.get("kind", str), entry.items("levels", str), entry.items("common", int)
    known, knots = entry.array("known", (-1,), _VALUE), entry.array("knots", (-1,), _VALUE)
    _require(kind in get_args(Kind), "kind")
    _require(len(set(levels)) == len(levels) == (len(known) if kind == "category" else 0), "levels")
    _require((np.diff(known) > 0).all() and (not levels or (known == np.arange(len(levels))).all()), "known")
    _require(all(0 <= at < len(known) for at in common) and (kind in STEADY or not len(known)), "common")
    _require((np.diff(knots) >= 0).all() and (len(knots) > 2) == (kind in MEASURED), "knots")
    head = entry.get("name", *_NAME), kind, entry.count("n_values", 1), entry.count("least", 1), tuple(levels)
    counts, scores = entry.array("counts", known.shape, _SIZE), entry.array("scores", knots.shape, _SCORE)
    return Profile(*head, known, counts, tuple(common), knots, scores)


def _pair(entry: _Entry, profiles: list[Profile]) -> Pair:
    def variable(key: str) -> Variable:
        column, value = entry.entry(key).count("column", 0), entry.entry(key).get("value", int, _NONE)
        _require(column < len(profiles), "pairs")
        _require(profiles[column].kind in MEASURED if value is None else value in profiles[column].common, "pairs")
        return Variable(column, value)

    return variable("first"), variable("second")


def _scorer(entry: _Entry, profiles: list[Profile]) -> Scorer:
    kind, classes, scoring = entry.get("kind", str), entry.items("classes", str), entry.items("scoring", str)
    columns, count = entry.items("prediction", *_NAME), len(classes)
    _require(kind in get_args(PredictionKind) and (kind == "numbers") == (not classes) and count != 1, "kind")
    is_lone = len(columns) == 1 and (count <= 2 or kind == "labels")
    _require(is_lone or (kind == "probabilities" and len(columns) == count), "prediction")
    _require(set(columns) <= {profile.name for profile in profiles}, "prediction")
    _require(scoring and all(each in get_scorer_names() for each in scoring), "scoring")
    knots, values = (entry.array(key, (max(count, 1), BINS), _MOMENT) for key in ("knots", "values"))
    _require((np.diff(knots) >= 0).all() if classes else (knots > 0).all(), "knots")
    features = entry.array("features", (-1, NODES), (0, len(inputs_of(profiles))))
    _require(len(features) <= MOST_TREES, "features")
    thresholds = entry.array("thresholds", features.shape, _VALUE)
    leaves = entry.array("leaves", (len(features), LEAVES, count or 3), _COUNTED)
    actual = entry.array("actual", (-1, len(scoring)), _MOMENT, may_be_missing=True)
    max_drop = entry.get("max_drop", float, _NONE)
    _require(max_drop is None or max_drop >= 0, "max_drop")
    return Scorer(
        Predictions(entry.get("response", *_NAME), columns, kind, classes),
        scoring,
        entry.get("is_list", bool),
        max_drop,
        Calibration(knots, values, Trees(features.astype(int), thresholds, leaves), bool(classes)),
        entry.array("overall", (len(scoring),), _MOMENT),
        actual,
        entry.array("estimated", actual.shape, _MOMENT, may_be_missing=True),
        entry.count("n_rows", 1),
    )


def _scorer_of_sample(entry: _Entry, reference: Reference) -> Scorer:
    """Version 1 has a sample of the rows, to which the calibration is now fitted, and the batches' actual scores.

    No estimates of those can be had, so the reference's score stands in for them, which errs on the wide side.
    """
    columns = {each.get("name", *_NAME): _sampled(each) for each in entry.entries("sample")}
    response, prediction = entry.get("response", *_NAME), entry.get("prediction", *_NAME)
    sizes, watched = {len(column.values) for column in columns.values()}, [each.name for each in reference.profiles]
    _require(len(sizes) == 1 and prediction in columns and columns.keys() - watched == {response}, "sample")
    scores = entry.array("scores", (1 + len(reference.history.rows),), _MOMENT, may_be_missing=True)[:, None]
    _require(np.isfinite(scores[0]), "scores")
    scoring, positive = entry.get("scoring", str), entry.get("positive", str, _NONE)
    sample, rng = Table(columns, sizes.pop(), "the reference"), np.random.default_rng(entry.count("seed", 0))
    try:
        classes = np.unique(labels(columns[response]))  # where it names no event, that is the later of two
        positive = positive or (
            label(classes.tolist()[1]) if len(classes) == 2 and not Metric.given(scoring).is_for_numbers else None
        )
        with warnings.catch_warnings(action="ignore"), collected():
            scorer = Scorer.fit(
                sample,
                reference.profiles,
                [],
                rng,
                response=response,
                prediction=[prediction],
                scoring=scoring,
                positive=positive,
                max_drop=None,
            )
    except (ValueError, TypeError) as error:
        raise Damage(f"its model cannot be scored ({error})") from error
    size = int(np.median(reference.history.rows))
    return replace(scorer, overall=scores[0], actual=scores[1:], estimated=0 * scores[1:] + scores[0], n_rows=size)


def _sampled(entry: _Entry) -> Column:
    kind, levels = entry.get("kind", str), tuple(entry.items("levels", str))
    values = entry.array("values", (-1,), _VALUE, may_be_missing=True)
    if kind == "category":
        _require(np.isin(values, np.arange(-1, len(levels))).all(), "sample")
        return Column(kind, values.astype(np.int32), levels)
    _require(kind in ("number", "flag", "date") and not levels, "sample")
    return Column(kind, values)
