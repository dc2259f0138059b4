"""The base of every task function's result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import wraps
from typing import Any, ParamSpec, TypeVar, dataclass_transform

import numpy as np
import pandas as pd

from ratiokit._core.diagnostics import REPEATED_ROWS, Diagnostic, collected, issue
from ratiokit._core.lazy import is_lazy
from .plots import Axes
from .view import View

Class = TypeVar("Class")
Found = TypeVar("Found", bound="Result")
Arguments = ParamSpec("Arguments")


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def result(cls: type[Class]) -> type[Class]:
    """Make a subclass of `Result` a frozen dataclass that keeps its summary as its repr."""
    return dataclass(frozen=True, repr=False, eq=False)(cls)


@result
class Result(ABC):
    """A subclass gives its fields, a `View` and a plot, and gets text, JSON and HTML from them."""

    diagnostics: list[Diagnostic] = field(default_factory=list, kw_only=True)

    @abstractmethod
    def _view(self) -> View: ...

    @abstractmethod
    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the result's main picture, on `ax` or on a new figure."""

    def to_dict(self) -> dict[str, Any]:
        """The fields as strict JSON data, with None for what is not finite. Fitted models are omitted."""
        names = [each.name for each in fields(self) if each.name[0] != "_" and each.name != "estimator"]
        return {name: plain(getattr(self, name)) for name in [*names[1:], names[0]]}  # the diagnostics come last

    def _noted(self, view: View) -> View:
        """With the groups that were found in the rows."""
        messages = [diagnostic.message for diagnostic in self.diagnostics if diagnostic.code == REPEATED_ROWS]
        return replace(view, facts={**view.facts, "Repeated rows": " ".join(messages)}) if messages else view

    def __repr__(self) -> str:
        return self._noted(self._view()).text()

    def _repr_html_(self) -> str:
        from ratiokit._display.html import fragment  # jinja2 and matplotlib are slow imports

        return fragment(self._noted(self._view()))


def diagnosed(task: Callable[Arguments, Found]) -> Callable[Arguments, Found]:
    """Make a task's result carry the notes of its run, after its checks' diagnostics, and warn of them all."""

    @wraps(task)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Found:
        with collected() as notes:
            found = task(*arguments, **options)
        # A task within this one issues its own again, as notes.
        notes = [each for each in notes if all(each.message != diagnostic.message for diagnostic in found.diagnostics)]
        found = replace(found, diagnostics=list(dict.fromkeys([*found.diagnostics, *notes])))
        issue(found.diagnostics, getattr(found, "verdict", None))
        return found

    return run


def plain(value: Any) -> Any:
    """Dicts, lists, text, finite numbers and None. A table becomes a list of its rows."""
    if is_lazy(value):
        value = np.asarray(value)
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.bool_ | np.number):
        value = value.item()
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
