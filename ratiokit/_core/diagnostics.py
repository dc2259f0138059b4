"""What a user should know about a result, as records. Verdicts and warnings follow from them."""

import inspect
import warnings
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

Severity = Literal["note", "warning", "severe"]
Verdict = Literal["no shift", "usable", "fragile", "no overlap", "no mixture"]

REPEATED_ROWS = "repeated_rows"  # the one note that needs no look, so that only the summary shows it

_PACKAGE = str(Path(__file__).parents[1])
_SERIOUS = "severe", "warning"  # the severities that bear on a verdict, worst first
_SEVERE_VERDICTS: dict[str, Verdict] = {"poor_overlap": "no overlap", "no_mixture": "no mixture"}


class RatioWarning(UserWarning):
    """A result was returned, but something about it needs a look. Its `diagnostics` have that as a record."""


@dataclass(frozen=True)
class Diagnostic:
    """One entry of a result's `diagnostics`.

    Parameters
    ----------
    code : str
        A stable word for a program to test, such as "poor_overlap".
    severity : {"note", "warning", "severe"}
        A note leaves the verdict alone, a warning makes it "fragile", and under a severe one the answer does not hold.
    column
        The column concerned, or None.
    message : str
        For people to read. Its wording may change.
    """

    code: str
    severity: Severity
    column: Hashable
    message: str


_collector: ContextVar[list[Diagnostic] | None] = ContextVar("diagnostics of the running task", default=None)


def note(code: str, message: str, column: Hashable = None) -> None:
    """Point out how the input was read, or how a fit ended. A check that bears on a verdict returns its records."""
    issue([Diagnostic(code, "note", column, message)])


@contextmanager
def collected() -> Iterator[list[Diagnostic]]:
    """Gather what would be issued, as notes. If the work fails they are issued after all, since they may say why."""
    token = _collector.set(notes := list[Diagnostic]())
    try:
        try:
            yield notes
        finally:
            _collector.reset(token)
    except Exception:
        issue(notes)
        raise


def issue(diagnostics: Iterable[Diagnostic], verdict: Verdict | None = None) -> None:
    """The one place that warns: once of each note, and once of the `verdict` that the others make."""
    diagnostics = list(dict.fromkeys(diagnostics))
    if (notes := _collector.get()) is not None:
        notes += [replace(diagnostic, severity="note") for diagnostic in diagnostics]
        return
    diagnostics = [diagnostic for diagnostic in diagnostics if diagnostic.code != REPEATED_ROWS]
    messages = [diagnostic.message for diagnostic in diagnostics if verdict is None or diagnostic.severity == "note"]
    if len(messages) < len(diagnostics):
        grounds = (each.message for severity in _SERIOUS for each in diagnostics if each.severity == severity)
        messages.append(f"Verdict: {verdict}. {' '.join(grounds)}")
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):  # up to the caller's own line
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, RatioWarning, stacklevel=level)


def verdict_of(diagnostics: Sequence[Diagnostic], reason: str, sound: Verdict = "usable") -> tuple[Verdict, str]:
    """The worst severity as a verdict, with the messages of that severity. Where all is `sound`, `reason` says why."""
    for severity in _SERIOUS:
        if worst := [diagnostic for diagnostic in diagnostics if diagnostic.severity == severity]:
            verdict = _SEVERE_VERDICTS[worst[0].code] if severity == "severe" else "fragile"
            return verdict, " ".join(dict.fromkeys(diagnostic.message for diagnostic in worst))
    return sound, reason
