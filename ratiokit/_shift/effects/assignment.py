"""Which arm each row is in, and which rows have an outcome."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ratiokit._core import Array, Diagnostic, InputError
from ratiokit._display import listing
from ratiokit._tables import MIN_ROWS, Outcome, Table
from ratiokit._tables.outcome import complete, control_among

MAX_ARMS = 10  # each costs a fit of its own


@dataclass(frozen=True)
class Assignment:
    """`names` are those of the arms that are large enough, the control's first. `small` has the others' sizes.

    The rows stand in an `order` that has those with an outcome first, and `side` is as for `Arms`.
    """

    names: list[str]
    small: dict[str, int]
    order: Array
    side: Array
    outcome: Outcome
    n_missing: int

    @classmethod
    def read(
        cls, table: Table, treatment: Hashable, outcome: Hashable, treated: Any, control: Any, positive: Any
    ) -> Self:
        given = _arms(table, treatment, treated, control)
        is_missing = table.column(outcome, "outcome").missing
        sizes = np.bincount(given.values[~is_missing], minlength=len(given.names))
        if (is_large := sizes >= MIN_ROWS).sum() < 2 or not is_large[0]:
            at, having = int(is_large.argmin()), " that have an outcome" * bool(is_missing.any())
            raise InputError(
                f"The treatment {treatment!r} is {given.names[at]!r} in {sizes[at]} row(s){having}, and at "
                f"least {MIN_ROWS} are needed."
            )
        # A small arm's rows still belong to the population, as a control's would that had no outcome.
        arm = np.where(is_large, np.cumsum(is_large) - 1, 0)[given.values]
        is_unused = is_missing | ~is_large[given.values]
        order = np.argsort(is_unused, kind="stable")
        measured = Outcome.named([table[order[: np.sum(~is_unused)]]], outcome, "outcome", positive)
        names = [name for name, large in zip(given.names, is_large, strict=True) if large]
        small = {name: int(size) for name, size in zip(given.names, sizes, strict=True) if size < MIN_ROWS}
        return cls(names, small, order, (arm + len(names) * is_unused)[order], measured, int(is_missing.sum()))

    @property
    def is_pair(self) -> bool:
        return len(self.names) + len(self.small) == 2

    @property
    def titles(self) -> list[str]:
        """What messages call each arm, and a target."""
        arms = ["the control arm", "the treated arm"] if self.is_pair else [f"the arm {name!r}" for name in self.names]
        return [*arms, "the target"]

    def check_sizes(self, treatment: Hashable) -> list[Diagnostic]:
        arms = listing([f"{name!r} ({size})" for name, size in self.small.items()])
        text = f"These arms have fewer than {MIN_ROWS} rows with an outcome, and get no estimate: {arms}."
        return [Diagnostic("small_arm", "note", treatment, text)] * bool(self.small)

    def restored(self, values: Array) -> Array:
        """In the table's own order. Rows past the last value get 0."""
        found = np.zeros(len(self.order), values.dtype)
        found[self.order[: len(values)]] = values
        return found


def _arms(table: Table, treatment: Hashable, treated: Any, control: Any) -> Outcome:
    """With the control for its first class."""
    column = complete(table, treatment, "treatment")
    outcome = Outcome.read([column], treatment, as_classes=True)
    if (count := len(outcome.names)) <= 2:
        outcome = Outcome.named([table], treatment, "treatment", treated, "treated", as_classes=True)
        if control is None or not outcome.position(control, "control"):
            return outcome
        if treated is not None:
            raise InputError(f"treated= and control= both name {control!r}.")
        return outcome.with_event(outcome.names[0])
    if count > MAX_ARMS:
        advice = (
            "If it is an amount, use dose_response, or the command dose." if column.kind == "number" else "Merge some."
        )
        raise InputError(
            f"treatment={treatment} has {count:,} values, and at most {MAX_ARMS} arms are compared. {advice}"
        )
    if treated is not None:
        raise InputError(
            f"treated= names one of two arms, and {treatment!r} has {count}. Name the control with control=."
        )
    first = control_among(outcome, column) if control is None else outcome.position(control, "control")
    order = np.r_[first, np.delete(np.arange(count), first)]
    return replace(outcome, values=np.argsort(order)[outcome.values], classes=np.asarray(outcome.classes)[order])
