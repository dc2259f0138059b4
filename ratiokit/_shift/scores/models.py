"""A user's model on a labelled source and an unlabelled target: its inputs, its folds, and its held-out outputs."""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, ParameterGrid, StratifiedKFold, check_cv
from sklearn.utils import _safe_indexing as take  # documented as public, despite its name

from ratiokit._core import Array, InputError, check_count, check_limit, note
from ratiokit._core.folds import assign_folds
from ratiokit._core.held_out import Split, cross_fit
from ratiokit._core.samples import WeightedRows
from ratiokit._core.weighted_fit import fit_weighted
from ratiokit._shift.weights import WeightOptions
from ratiokit._tables import MIN_ROWS, Design, Outcome, Table, TableLike
from ratiokit._tables.identifiers import IDENTIFIER, TIMES_APART, predicts
from ratiokit._tables.outcome import MAX_CLASSES
from ratiokit._tables.sampling import PARTS, read_both
from .adapters import Adapter, EncodedAdapter, RawAdapter, adapter_for
from .inputs import Inputs, Shift
from .robust_score import Outputs
from .scoring import Metric, Recorded

Setting = TypeVar("Setting")
Answer = TypeVar("Answer")

_LEAST_TRAINING = 0.75  # of a split's training rows, which must be left once its test rows' groups are taken out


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
        options: WeightOptions,
        *,
        shift: Shift = "covariate",
        prefit: bool = False,
    ) -> Self:
        source, target = read_both({"X": X, "X_target": X_target}, response=y, keep=options.columns, takes=PARTS)
        outcome = Outcome.given(y, source, as_classes=is_classifier(model), positive=positive)
        classes = _classes(outcome.labels, model if prefit else None) if is_classifier(model) else None
        is_coded = outcome.positive is not None and classes is not None and len(classes) == 2 and not metric.is_custom
        if positive is not None and not is_coded:
            raise InputError("positive= needs a named scorer, and a model of two classes.")
        inputs = Inputs.of(source, target, shift, classes is not None, options)
        adapter = adapter_for(model, X, source, target, inputs.encoding, prefit=prefit)
        if isinstance(adapter, EncodedAdapter):
            adapter, own = EncodedAdapter.of(inputs.encoding, source, outcome)
            other = adapter(inputs.target)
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
        """Each row is tested in the first split that holds it out, if any does."""
        found, is_new = [], np.ones(len(self.y), bool)
        for train, test in splits_for(cv, model, self.X, self.y, self.inputs.generator(), self.inputs.source.design):
            if len(test := np.asarray(test)[is_new[test]]):
                found.append((train, test))
                is_new[test] = False
        if np.sum(~is_new) < MIN_ROWS:
            raise InputError(f"cv holds out {np.sum(~is_new)} row(s), and at least {MIN_ROWS} are needed.")
        return found

    def inputs_under(self, splits: list[Split]) -> Inputs:
        return replace(self.inputs, is_tested=held_out_rows(splits, len(self.y)))

    def cross_validated(self, model: Any, weights: Array, splits: list[Split]) -> tuple[Any, Outputs]:
        """The model as fitted with `weights` to all rows, and its outputs: at each source row, from the other folds."""

        def fit(part: WeightedRows) -> Any:
            return fit_weighted(clone(model), take(self.X, part.rows), self.y[part.rows], np.asarray(part.weights))

        def record(train: WeightedRows, test: Array) -> Recorded:
            return Recorded.of(fit(train), take(self.X, test), self.classes)

        folds = cross_fit(WeightedRows(np.arange(len(self.y)), weights), splits, record)
        fitted = fit_weighted(clone(model), self.X, self.y, weights)
        records, tests = folds.models, folds.tests
        if len(untested := np.flatnonzero(~held_out_rows(splits, len(self.y)))):  # they only fill their places
            records, tests = [*records, Recorded.of(fitted, take(self.X, untested), self.classes)], [*tests, untested]
        return fitted, self.outputs(fitted, Recorded.joined(records, tests, self.X))

    def outputs(self, fitted: Any, on_source: Recorded) -> Outputs:
        records = on_source, Recorded.of(fitted, self.X_target, self.classes)
        return Outputs(*(record.coded(self.positive) if self.is_coded else record for record in records))


def splits_for(cv: Any, model: Any, X: Any, y: Array, rng: np.random.Generator, design: Design) -> list[Split]:
    """(train, test) positions. A number of folds keeps groups whole, and is shuffled against sorted rows."""
    groups = design.groups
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
    try:
        with warnings.catch_warnings(
            action="ignore" if groups is not None else None
        ):  # of groups that it has no use for
            found = list(check_cv(cv).split(X, y, groups))
    except ValueError as error:
        raise InputError(
            f"cv: {error}" + " Groups come with the rows: as a Sample, or as fit(groups=)." * (groups is None)
        ) from None
    if groups is None or not any(np.isin(groups[test], groups[train]).any() for train, test in found):
        return found
    # A model that had seen the rest of a group would be flattered.
    purged = [(np.asarray(train)[~np.isin(groups[train], groups[test])], test) for train, test in found]
    if all(len(new) >= _LEAST_TRAINING * len(old) for (new, _), (old, _) in zip(purged, found, strict=True)):
        return purged
    if design.is_inferred:
        return splits_for(max(len(found), 2), model, X, y, rng, design)
    raise InputError("cv parts the rows of a group, which would flatter the model. Give a number, or GroupKFold.")


def held_out_rows(splits: list[Split], n_rows: int) -> Array:
    """Which rows some split tests. A split in time leaves out the earliest."""
    return np.isin(np.arange(n_rows), np.concatenate([test for _, test in splits]))


def attempted(work: Callable[[Setting], Answer], setting: Setting) -> Answer | Exception:
    """The error in place of the answer, if a user's model fails at this point of a grid."""
    try:
        return work(setting)
    except InputError:
        raise
    except Exception as error:
        return error


def note_failures(results: Sequence[Any], points: Sequence[dict[str, Any]]) -> None:
    """Of `attempted` fits, each at its point of the grid. If all failed, the first error is raised."""
    failed = [(point, each) for point, each in zip(points, results, strict=True) if isinstance(each, Exception)]
    if len(failed) == len(results):
        raise failed[0][1]
    if failed:
        note(
            "failed_fit",
            f"{len(failed):,} of {len(results):,} fits failed and are passed over, first at {failed[0][0]}: "
            f"{failed[0][1]}",
        )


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
