"""Related tasks that borrow each other's rows."""

from dataclasses import field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import _safe_indexing as take  # documented as public, despite its name
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ratiokit._core import Array, InputError, Seed, check_limit, generator, in_threads, threads, with_options
from ratiokit._core.weighted_fit import weight_argument
from ratiokit._tables import Table
from ratiokit._tables.outcome import Outcome
from .borrowing import Lender
from .meta_estimator import MetaEstimator, model_has

_MAX_TASKS = 200  # each takes about 75 fits


@with_options
class MultiTask(MetaEstimator):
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

    estimator: Any = field(kw_only=False)
    random_state: Seed = 0
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, tasks: Any = None, **params: Any) -> Self:
        """`tasks` labels each row's task. Without it, there is only the pooled fit.

        `params` go to every fit, as in `ImportanceWeighted`.
        """
        weight_argument(self.estimator)
        self.estimators_: dict[Any, Any] = {}
        self.borrowing_, self.strength_ = "even", 1.0
        if tasks is not None:
            y = Outcome.given(y, Table.read(X, "X"), as_classes=is_classifier(self.estimator)).labels
            task, labels = _task_codes(tasks, len(y))
            check_limit("tasks has", len(labels), "labels", _MAX_TASKS, "Merge small ones.")
        self.estimator_ = clone(self.estimator).fit(X, self._response(y), **params)
        if tasks is not None and len(labels) > 1:
            with threads(self.n_jobs):
                rng = generator(self.random_state)
                lender = Lender(self.estimator, X, y, task, len(labels), params, rng)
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
        raise InputError(f"tasks must hold a label for each of the {n_rows:,} rows, with none missing.")
    return codes, labels.tolist()
