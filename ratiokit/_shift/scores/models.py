"""A user's model on a labelled source and an unlabelled target: its inputs, its folds, and its held-out outputs."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, ParameterGrid, StratifiedKFold, check_cv
from sklearn.utils import _safe_indexing as take  # documented as public, despite its name

from ratiokit._core import Array, InputError, check_count, check_limit, note
from ratiokit._core.folds import assign_folds
from ratiokit._core.held_out import Split, cross_fit
from ratiokit._core.samples import WeightedRows
from ratiokit._core.weighted_fit import fit_weighted
from ratiokit._tables import Outcome, Table, TableLike
from ratiokit._tables.identifiers import IDENTIFIER, TIMES_APART, predicts
from ratiokit._tables.outcome import MAX_CLASSES
from ratiokit._tables.sampling import read_both
from .adapters import Adapter, EncodedAdapter, RawAdapter, adapter_for
from .inputs import Inputs, Shift
from .robust_score import Outputs
from .scoring import Metric, Recorded


@dataclass(frozen=True)
class ModelData:
    """`X` and `X_target` are in the model's form, and the latter holds only the rows that are evaluated.

    Scorers get `scored` for the response: of two classes, 0 and 1 with the event as 1, unless they are the user's own.
    """

    X: Any
    outcome: Outcome
    X_target: Any
    classes: Array | None
    adapter: Adapter
    inputs: Inputs
    is_coded: bool

    @classmethod
    def of(
        cls,
        model: Any,
        metric: Metric,
        X: TableLike,
        y: Any,
        X_target: TableLike,
        positive: Any,
        options: Mapping[str, Any],
        *,
        shift: Shift = "covariate",
        prefit: bool = False,
    ) -> Self:
        """`options` are those of `fit_weights`."""
        source, target = read_both({"X": X, "X_target": X_target})
        outcome = Outcome.given(y, source, as_classes=is_classifier(model), positive=positive)
        classes = _classes(outcome.labels, model if prefit else None) if is_classifier(model) else None
        is_coded = outcome.positive is not None and classes is not None and len(classes) == 2 and not metric.is_custom
        if positive is not None and not is_coded:
            raise InputError("positive= needs a named scorer, and a model of two classes.")
        inputs = Inputs.of(source, target, shift, classes is not None, options)
        adapter = adapter_for(model, X, source, target, inputs.encoding, prefit=prefit)
        if isinstance(adapter, EncodedAdapter):
            own, other = (each.rows for each in inputs.rows)
        else:
            own = adapter(X) if source.design.origin is None else take(adapter(X), source.design.origin)
            other = take(adapter(X_target), inputs.listed_positions)
        if not isinstance(adapter, RawAdapter):
            _note_lost_predictors(source, inputs.encoding.left_out, outcome.labels)
        return cls(own, outcome, other, classes, adapter, inputs, is_coded)

    @property
    def y(self) -> Array:
        return self.outcome.labels

    @property
    def scored(self) -> Array:
        return self.outcome.values if self.is_coded else self.y

    @property
    def positive(self) -> Any:
        return self.outcome.positive if self.is_coded else None

    def splits(self, cv: Any, model: Any) -> list[Split]:
        found = splits_for(cv, model, self.X, self.y, self.inputs.generator(), self.inputs.source.design.groups)
        if not np.array_equal(np.sort(np.concatenate([test for _, test in found])), np.arange(len(self.y))):
            raise InputError("cv must hold out every row exactly once, as KFold does.")
        return found

    def cross_validated(self, model: Any, weights: Array, splits: list[Split]) -> tuple[Any, Outputs]:
        """The model as fitted with `weights` to all rows, and its outputs: at each source row, from the other folds."""

        def fit(part: WeightedRows) -> Any:
            return fit_weighted(clone(model), take(self.X, part.rows), self.y[part.rows], np.asarray(part.weights))

        def record(train: WeightedRows, test: Array) -> Recorded:
            return Recorded.of(fit(train), take(self.X, test), self.classes)

        folds = cross_fit(WeightedRows(np.arange(len(self.y)), weights), splits, record)
        fitted = fit_weighted(clone(model), self.X, self.y, weights)
        return fitted, self.outputs(fitted, Recorded.joined(folds.models, folds.tests, self.X))

    def outputs(self, fitted: Any, on_source: Recorded) -> Outputs:
        records = on_source, Recorded.of(fitted, self.X_target, self.classes)
        return Outputs(*(each.coded(self.positive) if self.is_coded else each for each in records))


def splits_for(
    cv: Any, model: Any, X: Any, y: Array, rng: np.random.Generator, groups: Array | None = None
) -> list[Split]:
    """(train, test) positions. A number of folds keeps groups whole, and is shuffled against sorted rows."""
    if isinstance(cv, str):
        raise InputError(f"cv must be a number of folds, a splitter or a list of splits here, not {cv!r}.")
    if isinstance(cv, int | np.integer):
        n_splits = check_count("cv", cv, 2, len(y))
        stratified = is_classifier(model) and y.ndim == 1 and np.unique(y, return_counts=True)[1].max() >= n_splits
        if groups is not None:
            folds = assign_folds(
                len(y), n_splits, rng, np.unique(y, return_inverse=True)[1] if stratified else None, groups
            )
            return [(np.flatnonzero(~fold), np.flatnonzero(fold)) for fold in folds]
        cv = (StratifiedKFold if stratified else KFold)(n_splits, shuffle=True, random_state=rng.integers(2**31))
    with warnings.catch_warnings(action="ignore" if groups is not None else None):  # of groups that it has no use for
        found = list(check_cv(cv).split(X, y, groups))
    if groups is not None and any(np.isin(groups[test], groups[train]).any() for train, test in found):
        raise InputError("cv parts the rows of a group, which would flatter the model. Give a number, or GroupKFold.")
    return found


def grid_points(param_grid: Any) -> list[dict[str, Any]]:
    try:
        return list(ParameterGrid(param_grid))
    except (TypeError, ValueError) as error:
        raise InputError(f"param_grid: {error}") from None


def _classes(response: Array, fitted: Any) -> Array:
    """The response's classes, and those of a model that is already fitted."""
    classes = np.unique(response)
    check_limit("y has", len(classes), "classes", MAX_CLASSES, "Merge rare ones.")
    if fitted is None:
        if len(classes) < 2:
            raise InputError(f"y has the one class {classes.tolist()[0]!r}, and a classifier needs two.")
        return classes
    known = fitted.classes_.tolist()
    if set(known).isdisjoint(classes.tolist()):
        raise InputError(
            f"y has labels such as {classes.tolist()[0]!r}, but the model predicts ones such as {known[0]!r}. "
            "Spell them alike."
        )
    return np.union1d(classes, known)


def _note_lost_predictors(source: Table, left_out: Mapping[Hashable, str], response: Array) -> None:
    for name, reason in left_out.items():
        if reason in (IDENTIFIER, TIMES_APART) and predicts(source.columns[name], Table.read(response, "y")):
            note(
                "column_left_out",
                f"Column {name!r} predicts the response, but the model does not get it ({reason}). List it in columns.",
                name,
            )
