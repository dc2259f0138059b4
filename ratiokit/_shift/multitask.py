"""Related tasks that borrow each other's rows."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import _safe_indexing as take  # documented as public, despite its name
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._core.checks import generator
from .._core.kernels import KernelBasis, median_distance
from .._core.ridge import RidgePath
from .._core.samples import draw
from .._core.scaling import Scaler
from .._core.threads import in_threads, threads
from .._core.types import Array, Seed
from .._core.weighted_fit import weight_argument
from .._tables.encoding import Encoding
from .._tables.response import read_response
from .._tables.table import Table
from .wrappers import Wrapper, model_has

_MAX_TASKS = 200
_STRENGTHS = (0.03, 0.15, 0.6)
_SHARPNESS = (2.0, 6.0)
# Even "none" keeps a trace of the other rows for a classifier, so that every task knows every class.
_TRACE = 1e-4
Rule = tuple[str, float]


class MultiTask(Wrapper):
    """A model for each task, fitted on its own rows and, with weights, on the other tasks'.

    These ways to borrow compete at several strengths, by five-fold cross-validation of the squared error
    (for a classifier, of the Brier score):

    - "none", and "even": all other rows alike, up to full pooling;
    - "tasks": whole tasks, by how well each one's model predicts the other's rows;
    - "rows": each row by the ratio p(x, y | task) / p(x, y), as in Bickel, Bogojeska, Lengauer and Scheffer
      (2008), here estimated by least squares.

    That takes about 75 fits of `estimator` for each of at most 200 tasks.

    Parameters
    ----------
    estimator
        A regressor, classifier or pipeline whose `fit` takes `sample_weight`.
    random_state : int, Generator or None
    n_jobs : int, optional
        Threads. By default, every core.

    Attributes
    ----------
    estimators_ : dict
        Each task's model.
    estimator_
        The pooled model, which serves a task that was not seen, or rows given without tasks.
    borrowing_ : str
    strength_ : float
        The chosen way to borrow, and the weight that it gives a borrowed row of full likeness.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> from ratiokit import MultiTask
    >>> X, tasks = np.random.default_rng(0).normal(size=(90, 1)), np.repeat(["a", "b", "c"], 30)
    >>> model = MultiTask(Ridge()).fit(X, np.where(tasks == "c", -1, 1) * X[:, 0], tasks)
    >>> model.predict([[1.0], [1.0]], ["a", "c"]).round()
    array([ 1., -1.])
    """

    def __init__(self, estimator: Any, *, random_state: Seed = 0, n_jobs: int | None = None) -> None:
        self.estimator = estimator
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, tasks: Any = None) -> Self:
        """`tasks` labels each row's task. Without it, there is only the pooled fit."""
        weight_argument(self.estimator)
        self.estimators_: dict[Any, Any] = {}
        self.borrowing_, self.strength_ = "even", 1.0
        if tasks is not None:
            y = read_response(y, len(Table.read(X, "X")), numeric=not is_classifier(self.estimator))
            task, labels = _task_codes(tasks, len(y))
            if len(labels) > _MAX_TASKS:
                raise ValueError(
                    f"tasks has {len(labels):,} labels, and the limit is {_MAX_TASKS}. Merge small ones."
                )
        self.estimator_ = clone(self.estimator).fit(X, y)
        if tasks is not None and len(labels) > 1:
            with threads(self.n_jobs):
                rng = generator(self.random_state)
                lender = _Lender(self.estimator, X, y, task, len(labels), rng)
                rule = lender.best_rule()
                weights = dict(lender.rules(np.arange(len(y))))[rule]
                models = in_threads(lambda own: lender.fit(np.arange(len(y)), own), weights)
                self.estimators_ = dict(zip(labels, models, strict=True))
            self.borrowing_, self.strength_ = rule[0].split()[0], rule[1]
        return self

    def predict(self, X: Any, tasks: Any = None) -> Array:
        return self._by_task("predict", X, tasks)

    @available_if(model_has("predict_proba"))
    def predict_proba(self, X: Any, tasks: Any = None) -> Array:
        return self._by_task("predict_proba", X, tasks)

    @available_if(model_has("decision_function"))
    def decision_function(self, X: Any, tasks: Any = None) -> Array:
        return self._by_task("decision_function", X, tasks)

    def score(self, X: Any, y: Any, sample_weight: Any = None, tasks: Any = None) -> float:
        """Accuracy for a classifier, and R² otherwise."""
        measure = accuracy_score if is_classifier(self) else r2_score
        return float(measure(y, self.predict(X, tasks), sample_weight=sample_weight))

    def _by_task(self, method: str, X: Any, tasks: Any) -> Array:
        check_is_fitted(self)
        found = getattr(self.estimator_, method)(X)
        if tasks is not None:
            task, labels = _task_codes(tasks, len(found))
            for code, label in enumerate(labels):
                if label in self.estimators_:
                    rows = np.flatnonzero(task == code)
                    found[rows] = getattr(self.estimators_[label], method)(take(X, rows))
        return found


def _task_codes(tasks: Any, n_rows: int) -> tuple[Array, list[Any]]:
    codes, labels = pd.factorize(np.asarray(tasks, dtype=object).ravel())
    if len(codes) != n_rows or (codes < 0).any():
        raise ValueError(f"tasks must hold a label for each of the {n_rows:,} rows, with none missing.")
    return codes, labels.tolist()


class _Lender:
    """The rules by which tasks may weight each other's rows, and the choice among them."""

    def __init__(
        self, model: Any, X: Any, y: Array, task: Array, n_tasks: int, rng: np.random.Generator
    ) -> None:
        self._model, self._X, self._y, self._rng = model, X, y, rng
        self._owns = task == np.arange(n_tasks)[:, None]
        self._classes = np.unique(y) if is_classifier(model) else None
        self._targets = y[:, None] if self._classes is None else (y[:, None] == self._classes) * 1.0
        table = Table.read(X, "X")
        encoded = Encoding.fit([table]).check_width().encode(table)
        self._inputs = np.clip(Scaler.fit(encoded)(encoded), -5, 5)

    def fit(self, rows: Array, weights: Array) -> Any:
        weights = weights if self._classes is None else np.maximum(weights, _TRACE)
        rows, weights = rows[weights > 0], weights[weights > 0]
        return clone(self._model).fit(
            take(self._X, rows), self._y[rows], **{weight_argument(self._model): weights}
        )

    def best_rule(self) -> Rule:
        fold = np.empty(len(self._y), int)
        fold[np.lexsort([self._rng.random(len(fold)), self._owns.argmax(axis=0)])] = np.arange(len(fold)) % 5
        losses: dict[Rule, float] = {}
        for k in range(5):
            train, tests = (
                np.flatnonzero(fold != k),
                [np.flatnonzero(own & (fold == k)) for own in self._owns],
            )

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
        errors = np.array(
            [self._errors(self.fit(rows, np.where(own, 1, _STRENGTHS[0])), rows) for own in keeps]
        )
        crossed = errors @ owns.T / np.maximum(owns.sum(axis=1), 1)
        distance = np.log(crossed + crossed.T + 1e-300)
        np.fill_diagonal(distance, np.inf)
        return distance - distance.min(axis=1, keepdims=True)

    def _row_ratios(self, rows: Array) -> Array:
        """p(x, y | task) / p(x, y) = p(task | x, y) / p(task), by leave-one-out least squares."""
        inputs, owns = self._inputs[rows], self._owns[:, rows].T * 1.0
        # Tasks differ in how y departs from the common trend, so that residual stands in for y.
        residuals = self._targets[rows] - RidgePath(inputs).fitted(self._targets[rows], 0.01)
        joint = np.c_[inputs / inputs.shape[1] ** 0.5, np.clip(Scaler.fit(residuals)(residuals), -5, 5)]
        centers = joint[draw(len(joint), 100, self._rng)]
        path = RidgePath(KernelBasis.on(centers, 0.7 * median_distance(centers))(joint))
        chances = min(
            (path.held_out(owns, each) for each in np.logspace(-3, 0, 4)),
            key=lambda p: np.sum((p - owns) ** 2),
        )
        return np.clip(chances / np.maximum(owns.mean(axis=0), 1e-9), 0, 1 / _STRENGTHS[-1]).T
