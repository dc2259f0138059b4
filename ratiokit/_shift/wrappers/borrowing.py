"""The ways in which tasks may weight each other's rows, and the choice among them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing as take

from ratiokit._core import TINIEST, TINY, Array, in_threads
from ratiokit._core.folds import N_FOLDS, assign_folds
from ratiokit._core.kernels import KernelBasis, median_distance
from ratiokit._core.ridge import RidgePath
from ratiokit._core.samples import draw
from ratiokit._core.scaling import standardized
from ratiokit._core.weighted_fit import params_at, weight_argument
from ratiokit._tables import Encoding, Table

_STRENGTHS = (0.03, 0.15, 0.6)  # the weight of a borrowed row of full likeness
_SHARPNESS = (2.0, 6.0)  # how fast likeness falls with the distance between tasks
_CLIP_BOUND = 5.0  # standard deviations; a wilder row would have a kernel to itself
_TREND_PENALTY = 0.01  # only keeps the common trend definite
_CENTERS, _BANDWIDTH, _PENALTIES = (100, 0.7, np.logspace(-3, 0, 4))  # of the ratio; smooth, since tasks are small
# Even "none" keeps a trace of the other rows for a classifier, so that every task knows every class.
_TRACE = 1e-4
Rule = tuple[str, float]


class Lender:
    """Fits one model to the rows of several tasks, under each rule of borrowing."""

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Array,
        task: Array,
        n_tasks: int,
        params: Mapping[str, Any],
        rng: np.random.Generator,
    ) -> None:
        self._model, self._X, self._y, self._rng = model, X, y, rng
        self._params = params
        self._owns = task == np.arange(n_tasks)[:, None]
        self._classes = np.unique(y) if is_classifier(model) else None
        self._targets = y[:, None] if self._classes is None else (y[:, None] == self._classes) * 1.0
        table = Table.read(X, "X")
        encoded = Encoding.fit([table]).check_width().encode(table)
        self._inputs = standardized(encoded, _CLIP_BOUND)

    def fit(self, rows: Array, weights: Array) -> Any:
        weights = weights if self._classes is None else np.maximum(weights, _TRACE)
        rows, weights = rows[weights > 0], weights[weights > 0]
        params, name = params_at(self._params, rows, len(self._y)), weight_argument(self._model)
        # Not scaled to average 1: a task's own rows keep their weight against the model's penalty.
        params[name] = weights * params.get(name, 1)
        return clone(self._model).fit(take(self._X, rows), self._y[rows], **params)

    def best_rule(self) -> Rule:
        losses: dict[Rule, float] = {}
        for fold in assign_folds(len(self._y), N_FOLDS, self._rng, self._owns.argmax(axis=0)):
            train, tests = np.flatnonzero(~fold), [np.flatnonzero(own & fold) for own in self._owns]

            def loss(weights: Array, train: Array = train, tests: list[Array] = tests) -> float:
                pairs = [(own, test) for own, test in zip(weights, tests, strict=True) if len(test)]
                return sum(self._errors(self.fit(train, own), test).sum() for own, test in pairs)

            rules = dict(self.rules(train))
            for rule, value in zip(rules, in_threads(loss, rules.values()), strict=True):
                losses[rule] = losses.get(rule, 0) + value
        return min(losses, key=losses.__getitem__)

    def rules(self, rows: Array) -> Iterator[tuple[Rule, Array]]:
        """Each rule's (n_tasks, n_rows) weights, learnt from `rows` alone."""
        owns = self._owns[:, rows]
        # A task with under two rows here has nothing of its own to go on, and pools.
        keeps = owns | (owns.sum(axis=1, keepdims=True) < 2)
        for strength in (0.0, *_STRENGTHS, 1.0):
            yield ("even" if strength else "none", strength), np.where(keeps, 1, strength)
        distance = self._task_distances(rows, keeps)
        likenesses = {f"tasks {each}": np.exp(-each * distance) @ owns for each in _SHARPNESS}
        for name, likeness in (likenesses | {"rows": self._row_ratios(rows)}).items():
            for strength in _STRENGTHS:
                yield (name, strength), np.where(keeps, 1, strength * likeness)

    def _errors(self, model: Any, rows: Array) -> Array:
        X = take(self._X, rows)
        if self._classes is None:
            found = np.reshape(model.predict(X), (-1, 1))
        elif hasattr(model, "predict_proba"):
            found = model.predict_proba(X) @ (model.classes_[:, None] == self._classes)
        else:
            found = model.predict(X)[:, None] == self._classes
        return ((found - self._targets[rows]) ** 2).sum(axis=1)

    def _task_distances(self, rows: Array, keeps: Array) -> Array:
        """The log of two tasks' errors on each other's rows, less that for each task's nearest other."""
        owns = self._owns[:, rows]
        errors = np.array([self._errors(self.fit(rows, np.where(keep, 1, _STRENGTHS[0])), rows) for keep in keeps])
        crossed = errors @ owns.T / np.maximum(owns.sum(axis=1), 1)
        distance = np.log(crossed + crossed.T + TINIEST)
        np.fill_diagonal(distance, np.inf)
        return distance - distance.min(axis=1, keepdims=True)

    def _row_ratios(self, rows: Array) -> Array:
        """p(x, y | task) / p(x, y) = p(task | x, y) / p(task), by leave-one-out least squares."""
        inputs, owns = self._inputs[rows], self._owns[:, rows].T * 1.0
        # Tasks differ in how y departs from the common trend, so that residual stands in for y.
        residuals = self._targets[rows] - RidgePath(inputs).fitted(self._targets[rows], _TREND_PENALTY)
        joint = np.c_[inputs / inputs.shape[1] ** 0.5, standardized(residuals, _CLIP_BOUND)]
        centers = joint[draw(len(joint), _CENTERS, self._rng)]
        path = RidgePath(KernelBasis.on(centers, _BANDWIDTH * median_distance(centers))(joint))
        probabilities = path.held_out(owns, path.best_penalty(owns, _PENALTIES))
        return np.clip(probabilities / np.maximum(owns.mean(axis=0), TINY), 0, 1 / _STRENGTHS[-1]).T
