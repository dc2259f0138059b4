"""The one reading of a response, a treatment or a prediction: numbers or classes, and which answer is the event."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ratiokit._core import Array, InputError
from ratiokit._core.estimators import class_labels
from .column import FLAGS, Column, label
from .screening import check_complete, check_finite, common_kind
from .spelling import fold
from .table import SPARSE, Table, TableLike, hint

MAX_CLASSES = 100  # each row gets a probability of each
_LISTED = 4  # values, in a message
_ROUNDING = 0.005  # of each probability, which may have been logged to two decimals
_PREFIXES = "a", "dis", "il", "im", "in", "ir", "no", "non", "not", "un"  # which negate the label that follows them
_NEGATION = re.compile(r"(?i)(^|[\W_])(no|not|non\w*|never|without|negative|un(?!ited)\w+ed)($|[\W_])")
_CONTROL = re.compile(r"(?i)control|placebo|sham|holdout|baseline|standard|usual|(old|before|pre)($|[\W_])")


@dataclass(frozen=True)
class Outcome:
    """`values` are numbers, or positions in `classes`, which are the user's own labels.

    Of two classes, the second is the event. More are in sorted order.
    """

    name: Hashable
    values: Array
    classes: Array | None = None

    @classmethod
    def read(
        cls,
        columns: Sequence[Column],
        name: Hashable,
        *,
        as_classes: bool,
        positive: Any = None,
        option: str = "positive",
    ) -> Self:
        """From a complete column of each of some tables, in turn. `option` is what the user calls `positive`."""
        if not as_classes:
            numbers = [column.as_kind("number") for column in columns]
            if any(column is None for column in numbers):
                raise InputError(
                    f"{name} must hold numbers here, not {columns[0].kind} values. Use a classifier for classes."
                )
            if positive is not None:
                raise InputError(f"{option}= needs two classes, and {name!r} is read as a number.")
            return cls(name, np.concatenate([column.values for column in numbers if column is not None], dtype=float))
        merged = [column.merged() if column.written else column for column in columns]  # "yes" and "Yes" are one answer
        columns = merged if any(len(column.used_levels) > 1 for column in merged) else columns
        classes, codes = np.unique(np.concatenate([labels(column) for column in columns]), return_inverse=True)
        outcome = cls(name, codes, classes)
        if len(classes) == 2 and positive is None:
            return outcome.with_event(classes[_event(outcome.names, columns[0])])
        return outcome if positive is None else outcome.with_event(positive, option)

    @classmethod
    def given(cls, y: Any, table: Table, *, as_classes: bool, positive: Any = None) -> Self:
        """From one value for each listed row of a table. Classes keep the type in which the user holds them."""
        column = response_column(y, table)
        outcome = cls.read([column], "y", as_classes=as_classes, positive=positive)
        if outcome.classes is None:
            return outcome
        own = table.design.from_listed(np.asarray(y.to_numpy() if hasattr(y, "to_numpy") else y).ravel())
        is_respelled = column.kind == "category" and len(pd.unique(own)) != len(outcome.classes)
        return replace(outcome, classes=class_labels(outcome.classes if is_respelled else own[outcome.examples]))

    @classmethod
    def named(
        cls,
        tables: Sequence[Table],
        name: Hashable,
        role: str,
        positive: Any = None,
        option: str = "positive",
        *,
        as_classes: bool = False,
    ) -> Self:
        """A column of some tables that holds numbers, or else two answers. `role` is the option that names it."""
        for table in tables:
            complete(table, name, role)
        columns = common_kind(name, tables)
        is_binary = all(np.isin(column.values, (0, 1)).all() for column in columns)
        as_classes |= columns[0].kind != "number" or is_binary or positive is not None
        found = cls.read(columns, name, as_classes=as_classes)
        if found.classes is None and not np.ptp(found.values):
            raise InputError(f"{role}={name} is {label(found.values[0])} in every row, so there is nothing to compare.")
        if found.classes is not None and (count := len(found.classes)) != 2:
            remedy = (
                f" {option}= names one of them."
                if positive is not None
                else " Keep the rows of two, or merge some." * (count > 2)
            )
            raise InputError(f"{role}={name} has {count:,} value(s) ({found._listed}), and must have two.{remedy}")
        return found if positive is None else found.with_event(positive, option)

    @property
    def names(self) -> list[str]:
        """The classes as text."""
        return [] if self.classes is None else list(map(label, self.classes.tolist()))

    @property
    def labels(self) -> Array:
        """Each row's number, or its class as the user holds it."""
        return self.values if self.classes is None else self.classes[self.values]

    @property
    def examples(self) -> Array:
        """The first row of each class."""
        return np.unique(self.values, return_index=True)[1]

    @property
    def positive(self) -> Any:
        """The event, or None unless there are two classes."""
        return self.classes.tolist()[1] if self.classes is not None and len(self.classes) == 2 else None

    @property
    def bounds(self) -> tuple[float, float]:
        """Of a mean of the values, which are known only where there are two of them."""
        low, high = float(self.values.min()), float(self.values.max())
        return (low, high) if np.isin(self.values, (low, high)).all() else (-np.inf, np.inf)

    @property
    def mean_in_words(self) -> str:
        return f"the mean of {self.name}" if self.classes is None else f"the share of {self.name} = {self.names[1]}"

    def describe(self) -> str:
        if self.classes is None:
            return f"{self.name}, as a number"
        if len(self.classes) == 2:
            return f"{self.name}, as two classes; the positive one is {self.names[1]!r}"
        return f"{self.name}, as {len(self.classes)} classes"

    def with_event(self, positive: Any, option: str = "positive") -> Self:
        if self.classes is None or len(self.classes) != 2:
            raise InputError(f"{option}= needs two classes, and {self.name!r} is not read as such.")
        return (
            self
            if self.position(positive, option)
            else replace(self, values=1 - self.values, classes=self.classes[::-1])
        )

    def position(self, value: Any, option: str) -> int:
        """Of the class that an option names, in any spelling."""
        names = self.names
        keys, wanted = (
            (names, label(value)) if label(value) in names else (list(map(class_key, names)), class_key(value))
        )
        if wanted not in keys:
            raise InputError(f"{option}= names {value!r}, but the values are {self._listed}.{hint(value, names)}")
        return keys.index(wanted)

    @property
    def _listed(self) -> str:
        return ", ".join(map(repr, sorted(self.names)[:_LISTED])) + ", …" * (len(self.names) > _LISTED)


def _event(names: list[str], column: Column) -> int:
    """Which of two sorted labels is the event: true or 1, the later in a declared order, the label that the other
    negates, the one beside a control's name, and last the later in sorted order. Of two numbers it is the greater.
    """
    keys = list(map(class_key, names))
    if column.kind != "category":
        return 1
    if set(keys) in ({"0", "1"}, {"-1", "1"}):
        return keys.index("1")
    if set(names) <= set(column.order):
        return int(column.order.index(names[1]) > column.order.index(names[0]))
    negates = [any(own == prefix + other for prefix in _PREFIXES) for own, other in (keys, keys[::-1])]
    for is_absent in (negates, [_NEGATION.search(name) for name in names], [_CONTROL.match(name) for name in names]):
        if bool(is_absent[0]) != bool(is_absent[1]):
            return int(bool(is_absent[0]))
    return int(keys[1] >= keys[0])


def control_among(classes: Outcome, column: Column) -> int:
    """Of several arms: the least number, the first in a declared order, one with a control's name, or the largest."""
    names = classes.names
    if column.kind != "category":
        return 0
    if set(names) <= set(column.order):
        return min(range(len(names)), key=lambda at: column.order.index(names[at]))
    is_named = [bool(_CONTROL.match(name) or _NEGATION.search(name)) for name in names]
    return int(np.lexsort([-np.bincount(classes.values), np.logical_not(is_named)])[0])


def class_key(value: Any) -> str:
    """A label without regard to case or spacing, and with true as 1."""
    key = fold(label(value))
    return f"{FLAGS[key]:g}" if key in FLAGS else key


def class_named_in(name: Hashable, classes: Sequence[str]) -> int | None:
    """The class that a column's name holds as whole words, as `p_not_fraud` does. The longest wins."""

    def words(text: object) -> list[str]:
        return re.findall(r"(?<![^\W_])-\d+|\d+(?:\.\d+)?|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(text)))

    own, keys = words(name), [class_key("".join(words(each))) for each in classes]
    runs = {class_key("".join(own[start:end])) for end in range(1, len(own) + 1) for start in range(end)}
    if (exact := [at for at, each in enumerate(classes) if class_key(each) == class_key(name)]) or not runs & set(keys):
        return exact[0] if exact else None
    return max((at for at, key in enumerate(keys) if key in runs), key=lambda at: len(keys[at]))


def read_probabilities(data: TableLike, classes: Sequence[Any], role: str) -> tuple[Array, Array]:
    """A column for each of `classes`, which are sorted; and the class that each of the user's columns stands for.

    Columns are matched to classes by the classes' names in theirs, or else in order. A lone one is the second class's.
    """
    table, names = Table.read(data, role, min_rows=0), list(map(label, classes))
    if any(column.kind not in ("number", "flag") for column in table.columns.values()) and len(table):
        raise InputError(f"{role} must hold probabilities, and has values that are not numbers.")
    if len(table.columns) != len(names) and (len(table.columns), len(names)) != (1, 2):
        raise InputError(f"{role} has {len(table.columns)} column(s), and needs one for each of {len(names)} classes.")
    values, own = np.column_stack([column.values for column in table.columns.values()]), _classes_of(table, names)
    found = np.tile(1.0 - values[:, :1], len(names))
    found[:, own] = values
    is_sound = (found >= 0).all(axis=1) & (np.abs(found.sum(axis=1) - 1) <= _ROUNDING * len(names))
    if not is_sound.all():
        row = int(is_sound.argmin())
        raise InputError(
            f"{role} must lie between 0 and 1, and add up to 1 over the classes. "
            f"Row {row + 1:,} has {np.round(values[row], 3).tolist()}."
        )
    return found / found.sum(axis=1, keepdims=True), own


def lone_class(table: Table, classes: Sequence[str]) -> int | None:
    """The class that a table's one column is named after. A digit within a name, as in `model_0`, names none."""
    (name,) = table.columns
    if not (table.named or isinstance(name, str)) or (at := class_named_in(name, classes)) is None:
        return None
    return at if class_key(name) == class_key(classes[at]) or not _is_numeral(classes[at]) else None


def _classes_of(table: Table, classes: list[str]) -> Array:
    if len(table.columns) == 1:
        return np.array([1 if (at := lone_class(table, classes)) is None else at])
    found = [class_named_in(name, classes) if table.named else None for name in table.columns]
    named = {at for at in found if at is not None}
    if len(named) == len(classes):
        return np.array(found)
    # Numbers in names may only count the columns, and one word may be in all of them by accident.
    if (
        all(map(_is_numeral, classes))
        or all(at in (None, place) for place, at in enumerate(found))
        or len(set(found)) == 1
    ):
        return np.arange(len(classes))
    lacking = next(each for at, each in enumerate(classes) if at not in named)
    raise InputError(
        f"Some columns of {table.role} are named after classes, but none after {lacking!r}. Name each after its class."
    )


def _is_numeral(name: str) -> bool:
    return class_key(name).lstrip("-").isdigit()


def response_column(y: Any, table: Table) -> Column:
    """One finite value for each listed row of a table, at its rows."""
    own = Table.read(y, "y", min_rows=0)
    if len(own.columns) != 1 or SPARSE in own.columns or len(own) != table.n_listed:
        raise InputError(
            f"y must hold one value for each of the {table.n_listed:,} rows, but has {len(own):,} row(s) "
            f"and {len(own.columns)} column(s)."
        )
    ((name, column),) = table.beside(own, "y").columns.items()
    check_finite(name or "y", column, "y")
    check_complete(f"The response {name or 'y'!r}", column)
    return column


def complete(table: Table, name: Hashable, option: str) -> Column:
    """A column of finite numbers or of labels, with no value missing."""
    column = table.column(name, option)
    if column.kind == "date":
        raise InputError(f"{option}={name} holds dates, and must hold numbers or class labels.")
    check_complete(f"{option}={name}", column, table.role)
    check_finite(name, column, table.role)
    return column


def labels(column: Column) -> Array:
    """Each row's class as the table holds it: text, a boolean or a number."""
    if column.kind == "flag":
        return column.values > 0
    rows, codes = np.unique(column.values, return_index=True, return_inverse=True)[1:]
    return np.array([column.cell(row) for row in rows])[codes]
