"""The one routine that tunes a bandwidth and a penalty."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from .checks import InputError
from .parallel import in_threads
from .types import Array, Tunable

Model = TypeVar("Model")


@dataclass(frozen=True)
class Trial(Generic[Model]):
    """One setting, its loss on held-out rows, and whatever the fit leaves to be used afterwards."""

    bandwidth: float
    regularization: float
    loss: float
    model: Model


def grid(name: str, option: Tunable, default: Array, *, may_be_zero: bool = False) -> Array:
    """The values to try for a hyperparameter, from the largest (the smoothest fit) down."""
    if isinstance(option, str) and option == "auto":
        return np.sort(default)[::-1]
    try:
        values = np.asarray(option, dtype=float).ravel()
    except (TypeError, ValueError):
        values = np.array([])
    if (
        isinstance(option, str)
        or not len(values)
        or not (np.isfinite(values) & (values >= 0 if may_be_zero else values > 0)).all()
    ):
        raise InputError(f"{name} must be 'auto', a positive number or a sequence of them, not {option!r}.")
    return np.unique(values)[::-1]


def _loss(trial: Trial[Model]) -> float:
    return trial.loss if np.isfinite(trial.loss) else np.inf


def while_improving(trials: Iterable[Trial[Model]], patience: int = 1) -> Iterator[Trial[Model]]:
    """Follow a costly path of trials until `patience` in a row fail to beat the best."""
    best, failures = np.inf, 0
    for trial in trials:
        yield trial
        best, failures = (trial.loss, 0) if trial.loss < best else (best, failures + 1)
        if failures >= patience:
            return


def best_of(trials: Iterable[Trial[Model]]) -> Trial[Model]:
    """The trial of least loss. A tie goes to the first, which is the smoothest."""
    return min(trials, key=_loss)


def select(path: Callable[[float], Iterable[Trial[Model]]], bandwidths: Array) -> Trial[Model]:
    """The best trial of all. `path` tries the penalties at one bandwidth, and each runs on a thread."""
    return best_of(in_threads(lambda bandwidth: best_of(path(float(bandwidth))), bandwidths))
