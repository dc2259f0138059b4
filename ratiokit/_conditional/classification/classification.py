"""Class probabilities from a raw table."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ratiokit._core import Array, Seed, generator, threads
from ratiokit._display import Axes, Chart, Result, Section, View, column_facts, diagnosed, plots, result
from ratiokit._display.progress import stages
from ratiokit._inference.overlap import check_groups
from ratiokit._tables import Encoding, Names, Outcome, Table, TableLike, read_sample
from ratiokit._tables.levels import fitted_to
from .blended import BlendedClassifier, kernel_options
from .lspc import LSPC


@result
class Classification(Result):
    """The result of `classify`.

    Attributes
    ----------
    classes : array
        The labels, in the order of `predict_proba`'s columns.
    accuracy, log_loss : float
        On held-out rows, under any weights. Settings were tuned on those rows, so both flatter a little.
    n_rows : int
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    estimator : LSPC
        Fitted on the encoded columns. From 1,000 rows on, it is one member of the blend that predicts.
    diagnostics : list of Diagnostic
    """

    classes: Array
    accuracy: float
    log_loss: float
    n_rows: int
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    estimator: LSPC
    _model: BlendedClassifier
    _encoding: Encoding
    _n_jobs: int | None

    def predict_proba(self, X: TableLike) -> Array:
        """A row for each row of `X`, and a column for each of `classes`."""
        table = self._encoding.align(X)
        with threads(self._n_jobs):
            return self._encoding.apply(table, self._model).reshape(-1, len(self.classes))

    def predict(self, X: TableLike) -> Array:
        return self.classes[self.predict_proba(X).argmax(axis=1)]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw a reliability diagram: how often classes turn up, on held-out rows, at each stated probability."""
        ax, (probabilities, targets, shares) = plots.axes(ax, (4.6, 4.4)), _held_out(self._model)
        bins, weights = np.minimum(probabilities * 10, 9).astype(int).ravel(), np.repeat(shares, probabilities.shape[1])
        mass, stated, seen = (
            np.bincount(bins, weights * each, 10) for each in (1, probabilities.ravel(), targets.ravel())
        )
        filled = mass > 0
        ax.plot([0, 1], [0, 1], color=plots.GREY, linewidth=1, label="perfect calibration")
        places, sizes = np.array([stated, seen])[:, filled] / mass[filled], np.sqrt(mass[filled] / mass.max())
        ax.scatter(places[0], places[1], 10 + 200 * sizes, color=plots.BLUE, zorder=3, label="held-out rows")
        ax.set(xlabel="stated probability", ylabel="observed share", aspect="equal")
        plots.legend_above(ax)
        return ax

    def _view_with(self, probabilities: Array) -> View:
        """The view, followed by how some new rows were classified."""
        predicted, view = np.bincount(probabilities.argmax(axis=1), minlength=len(self.classes)), self._view()
        counts = {
            "class": self.classes.astype(str),
            "predicted": predicted,
            "expected": probabilities.sum(axis=0).round(1),
        }
        text = "How many are given each class, and the sum of its probabilities."
        return replace(view, sections=[*view.sections, Section("New rows", text, pd.DataFrame(counts))])

    def _view(self) -> View:
        probabilities, targets, shares = _held_out(self._model)
        prior, called = shares @ targets, np.eye(probabilities.shape[1])[probabilities.argmax(axis=1)]
        table = pd.DataFrame(
            {
                "class": self.classes[self.estimator._present].astype(str),
                "share": prior,
                "recall": shares @ (targets * called) / np.where(prior > 0, prior, np.nan),
            }
        )
        return View(
            "Classification",
            f"{self.accuracy:.1%} right on held-out rows",
            f"Always naming the commonest class would get {prior.max():.1%}. The log-loss is {self.log_loss:.3f}.",
            facts={"Rows": f"{self.n_rows:,}"} | column_facts(self.columns, self.left_out),
            sections=[
                Section(
                    "Classes",
                    "Each one's share of the rows, and the share of its rows that are classified correctly.",
                    table.round(3),
                ),
                Section("Reliability", charts=[Chart(self.plot, (4.6, 4.4))]),
            ],
        )


@diagnosed
def classify(
    X: TableLike,
    y: Any,
    *,
    sample_weight: Any = None,
    class_weight: dict[Any, float] | Literal["balanced"] | None = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Classification:
    """Fit calibrated class probabilities, on a raw table.

    The model is `LSPC`. From 1,000 rows on, and with at most 30 classes, it is blended with linear, additive, kernel
    and tree models by held-out log-loss. Deep trees and a network join them where they gain.

    Parameters
    ----------
    X : table, array or Sample
    y : column
        From 2 to 500 classes, with no missing values.
    sample_weight : column name, or one value for each row, optional
        Short for the `weight` of a `Sample`.
    class_weight
        As for `LSPC`.
    columns, exclude, random_state, n_jobs, progress
        As for `density_ratio`.

    Examples
    --------
    >>> from ratiokit import classify
    >>> table = {"size": [1, 2, 3, 7, 8, 9] * 5, "skin": ["smooth"] * 3 + ["rough"] * 3 + ["smooth"] * 24}
    >>> classify(table, (["plum"] * 3 + ["melon"] * 3) * 5).predict({"size": [8], "skin": ["furry"]}).tolist()
    ['melon']
    """
    table = read_sample(X, "X", response=y, keep=columns, weight=("sample_weight", sample_weight))
    labels = Outcome.given(y, table, as_classes=True).labels
    response = Table.read(pd.Categorical(labels), "y")
    encoding = Encoding.fit([table], columns=columns, exclude=exclude, response=response).check_width()
    encoding, table = fitted_to(encoding, table, response)
    rows = encoding.weighted(table)
    lspc = LSPC(class_weight=class_weight, random_state=random_state, n_jobs=n_jobs).set_params(
        **kernel_options(labels)
    )
    with threads(n_jobs), stages(progress, 2) as begin:
        begin("Fitting kernels")
        lspc._fit_groups(rows.rows, labels, rows.weights, rows.groups)
        begin("Blending")
        model = BlendedClassifier.of(lspc, rows, labels, generator(random_state))
    probabilities, targets, shares = _held_out(model)
    return Classification(
        classes=lspc.classes_,
        accuracy=float(shares @ targets[np.arange(len(targets)), probabilities.argmax(axis=1)]),
        log_loss=float(-shares @ (targets * np.log(np.maximum(probabilities, np.finfo(float).eps))).sum(axis=1)),
        n_rows=table.n_observed,
        diagnostics=check_groups(table, "X"),
        columns=encoding.kinds,
        left_out=encoding.left_out,
        estimator=lspc,
        _model=model,
        _encoding=encoding,
        _n_jobs=n_jobs,
    )


def _held_out(model: BlendedClassifier) -> tuple[Array, Array, Array]:
    """Some rows' held-out probabilities, their true classes, and their shares."""
    return model.held_out, model.units.targets, model.units.shares
