"""A model's response and predictions in a batch, read as they were in the reference."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ratiokit._core import Array, InputError
from ratiokit._shift.scores import Logged, Metric, Recorded
from ratiokit._tables import MIN_ROWS, Column, Table
from ratiokit._tables.outcome import class_key, complete, read_probabilities
from ratiokit._tables.screening import check_finite
from .profiles import RARE


class Unreadable(Exception):
    """A column's name, and why it cannot be scored."""


@dataclass(frozen=True)
class Predictions:
    """`columns` has one name, or one for each of `classes`, of which the second of two is the event."""

    response: Hashable
    columns: list[Hashable]
    kind: str
    classes: list[str]

    @classmethod
    def fit(
        cls, table: Table, response: Hashable, columns: list[Hashable], scoring: str | None, positive: Any
    ) -> tuple[Self, str]:
        """From the labelled rows, with the name of the scorer that suits them."""
        if response in columns:
            raise InputError("prediction= and response= must name different columns.")
        if len(at := np.flatnonzero(~table.columns[response].missing)) < 2 * MIN_ROWS:
            raise InputError(f"response={response} has {len(at)} value(s), and a score needs at least {2 * MIN_ROWS}.")
        table = table[at]
        outputs = Table(
            {name: complete(table, name, "prediction") for name in columns}, len(table), table.role, table.named
        )
        logged = Logged.read(complete(table, response, "response"), response, [outputs], scoring, positive, coded=False)
        if len(columns) > 1:
            order = np.argsort(classes := np.asarray(logged.truth.classes))
            own = read_probabilities(outputs, classes[order].tolist(), "prediction")[1]
            columns = [columns[each] for each in np.argsort(order[own])]
        return cls(response, columns, logged.kind, logged.truth.names), Metric.of(
            logged.scoring, logged.records[0]
        ).name

    def outputs(self, table: Table) -> Array:
        """A column for each class, or one of numbers. A row without a prediction has NaN."""
        if self.kind == "labels":
            codes = self._codes(table, self.columns[0])
            return np.where(np.isnan(codes)[:, None], np.nan, codes[:, None] == np.arange(len(self.classes)))
        values = np.column_stack([_numbers(table, name) for name in self.columns])
        if self.kind == "numbers":
            return values
        if self.kind == "scores":
            return np.c_[-values, values]
        if (is_wrong := (values < 0) | (values > 1)).any():
            raise Unreadable(
                self.columns[int(is_wrong.any(axis=0).argmax())], "Probabilities must lie between 0 and 1."
            )
        return (
            np.c_[1 - values, values]
            if len(self.columns) == 1
            else values / np.maximum(values.sum(axis=1, keepdims=True), RARE)
        )

    def truth(self, table: Table) -> Array:
        """Numbers or codes, with NaN for a row without a label."""
        if self.response not in table.columns:
            return np.full(len(table), np.nan)
        return self._codes(table, self.response) if self.classes else _numbers(table, self.response)

    def score(self, scoring: str, outputs: Array, y: Array, weights: Array) -> float:
        """`y` and `weights` have a row of possible responses for each row of `outputs`."""
        rows, own = np.repeat(np.arange(len(y)), y.shape[1]), {"predict": outputs.argmax(axis=1)}
        if self.kind == "numbers":
            own = {"predict": outputs[:, 0]}
        elif self.kind == "labels":
            own = {"predict": np.where(outputs.any(axis=1), own["predict"], len(self.classes))}
        else:
            own = {"decision_function": outputs[:, 1]} if self.kind == "scores" else own | {"predict_proba": outputs}
        recorded = Recorded(own, np.arange(len(self.classes)) if self.classes else None, None)
        return recorded.scored(
            Metric.given(scoring), rows, y.ravel().astype(int if self.classes else float), weights.ravel()
        )

    def _codes(self, table: Table, name: Hashable) -> Array:
        """A renamed class would count as the model's error. A few rows of another class have a code of their own."""
        column, keys = _column(table, name).as_category(), _keys(self.classes, self.classes)
        codes = np.array(
            [keys.index(each) if each in keys else len(keys) for each in _keys(column.levels, self.classes)], float
        )
        if (new := column.counts * (codes == len(keys))).sum() > RARE * len(table) * (len(keys) > 2):
            raise Unreadable(name, f"It has the class {column.levels[new.argmax()]!r:.60}, which the reference lacks.")
        return np.r_[np.where((codes == len(keys)) & (name == self.response), np.nan, codes), np.nan][column.values]


def _keys(levels: Sequence[str], classes: Sequence[str]) -> list[str]:
    """Without regard to case, unless the classes themselves differ only in that."""
    return list(map(class_key, levels)) if len(set(map(class_key, classes))) == len(classes) else list(levels)


def _column(table: Table, name: Hashable) -> Column:
    if name not in table.columns:
        raise Unreadable(name, "It is gone.")
    return table.columns[name]


def _numbers(table: Table, name: Hashable) -> Array:
    if (column := _column(table, name).as_kind("number")) is None:
        raise Unreadable(name, "It must hold numbers.")
    try:
        check_finite(name, column, table.role)
    except InputError as error:
        raise Unreadable(name, str(error)) from None
    return column.values.astype(float)
