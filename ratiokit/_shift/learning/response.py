"""A table's response column, as numbers or classes, for scoring predictions of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import Array, InputError, check_limit
from ratiokit._shift.outcomes import MAX_CLASSES
from ratiokit._tables import Table
from ratiokit._tables.response import complete
from ratiokit._tables.spelling import fold
from ratiokit._tables.table import hint
from .scoring import Metric, Scoring

_TWO_CLASS_SCORERS = ("roc_auc", "average_precision", "f1", "precision", "recall", "jaccard")


@dataclass(frozen=True)
class Response:
    """`y` holds numbers, or positions in `classes`. Of two classes, the second is the positive one."""

    name: str
    y: Array
    classes: list[str] | None

    @classmethod
    def read(cls, table: Table, name: str, scoring: Scoring, positive: str | None, *, coded: bool = False) -> Self:
        """Text, flags and columns of two values are classes, unless a named scorer says otherwise.

        If `coded`, so are any whole numbers.
        """
        column = complete(table, name, "response")
        count = len(np.unique(column.values))
        if count < 2:
            raise InputError(f"The response {name!r} of {table.role} is the same in every row.")
        looks_numeric = column.kind == "number" and count > 2 and not (coded and (column.values % 1 == 0).all())
        is_numeric = Metric.given(scoring).is_for_numbers if isinstance(scoring, str) else looks_numeric
        if is_numeric and column.kind == "category":
            raise InputError(f"scoring={scoring} is for numbers, but {name!r} holds classes.")
        if positive is not None and (is_numeric or count > 2):
            raise InputError(f"positive= needs a response of two classes, and {name!r} is not read as one.")
        if is_numeric:
            return cls(name, column.values.astype(float), None)
        check_limit(f"{name!r} would have", count, "classes", MAX_CLASSES)
        if count > 2 and scoring in _TWO_CLASS_SCORERS:
            raise InputError(
                f"scoring={scoring} needs two classes, and {name!r} has {count}. Try accuracy or f1_macro."
            )
        rows, y = np.unique(column.values, return_index=True, return_inverse=True)[1:]
        classes = [str(column.cell(row)) for row in rows]
        if positive is None or fold(positive) == fold(classes[1]):
            return cls(name, y, classes)
        if fold(positive) != fold(classes[0]):
            raise InputError(f"positive= names {positive!r}, no class of {name!r}.{hint(positive, classes)}")
        return cls(name, 1 - y, classes[::-1])

    def describe(self) -> str:
        if self.classes is None:
            return f"{self.name}, as a number"
        if len(self.classes) == 2:
            return f"{self.name}, as two classes; the positive one is {self.classes[1]!r}"
        return f"{self.name}, as {len(self.classes)} classes"
