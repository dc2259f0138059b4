"""Checks of users' options, and the error that refuses them."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from .types import Array, Seed


class InputError(ValueError, TypeError):
    """The input was refused. The message names the argument or column, and what would work.

    Any other exception is a fault of the program, or of a model that it was given.

    Parameters
    ----------
    message : str
    option : str, optional
        The option that the message advises, where a caller may need to know.
    """

    def __init__(self, message: str, *, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option


def check_number(name: str, value: Any, low: float, high: float, ends: str = "[]") -> float:
    """Return `value` if it lies in an interval, whose `ends` are written as in "[)"."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        above = number >= low if ends[0] == "[" else number > low
        below = number <= high if ends[1] == "]" else number < high
        if above and below:
            return number
    raise InputError(f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value!r}.")


def check_count(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def check_limit(subject: str, count: int, noun: str, limit: int, remedy: str = "") -> None:
    """Refuse input past a stated limit."""
    if count > limit:
        raise InputError(f"{subject} {count:,} {noun}, and the limit is {limit:,}. {remedy}".strip())


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def as_numbers(name: str, values: Any) -> Array:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None


def check_weights(name: str, values: Any, n_rows: int) -> Array:
    """Sampling weights as floats: one a row, finite, non-negative and not all zero."""
    weights = as_numbers(name, values)
    if weights.shape != (n_rows,):
        raise InputError(f"{name} needs one value for each of {n_rows:,} rows, not shape {weights.shape}.")
    faults = {
        "missing or infinite": (~np.isfinite(weights), "Correct it, or give the row a weight of 0."),
        "negative": (
            weights < 0,
            "A density needs weights of 0 or more. If they subtract a background, dropping or zeroing those rows "
            "gives a wrong answer: add the weights up within bins or among similar rows until none is negative.",
        ),
    }
    for fault, (found, advice) in faults.items():
        if found.any():
            row = int(found.argmax())
            raise InputError(f"{name} has a {fault} weight ({weights[row]:g} in row {row + 1:,}). {advice}")
    if not weights.any():
        raise InputError(f"{name} is zero in every row; some weights must be positive.")
    return weights


def generator(random_state: Seed) -> np.random.Generator:
    """A generator of our own, so that NumPy's global one is never touched."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be a non-negative integer, a NumPy generator or None, not {random_state!r}."
        ) from None


def refuse_options(owner: object, setting: str, **defaults: Any) -> None:
    """Refuse the options of `owner` that `setting` cannot honour, unless they are at their defaults."""
    for name, default in defaults.items():
        if not np.array_equal(getattr(owner, name), default):
            raise InputError(f"{name} has no meaning with {setting}. Leave it at {default!r}.")


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
