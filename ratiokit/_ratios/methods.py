"""The `method` option of the task functions."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import pandas as pd
from sklearn.base import clone

from .._core.checks import check_choice
from .._core.types import Seed
from .._display.view import Section, listing
from .._tables.encoding import Encoding
from .auto import AutoRatio
from .base import RatioEstimator
from .classifier import ClassifierRatio
from .ulsif import ULSIF, RuLSIF

Method: TypeAlias = str | RatioEstimator

_ESTIMATORS: list[type[RatioEstimator]] = [AutoRatio, ULSIF, RuLSIF, ClassifierRatio]
METHODS: dict[str, Any] = {"auto": AutoRatio} | {each.__name__.lower(): each for each in _ESTIMATORS}


def build(method: Method, random_state: Seed) -> RatioEstimator:
    """An unfitted estimator. An instance is cloned, and keeps its own settings."""
    if isinstance(method, RatioEstimator):
        return clone(method)
    if not isinstance(method, str):
        raise TypeError(
            f"method must be a name or a ratio estimator, not {method!r}. "
            "A classifier can be wrapped in ClassifierRatio."
        )
    return METHODS[check_choice("method", method, METHODS)](random_state=random_state)


def describe(estimator: RatioEstimator, encoding: Encoding) -> Section:
    """What a fitted estimator chose, for a report."""
    name = type(estimator).__name__
    if not isinstance(estimator, AutoRatio):
        chosen = [key for key in ("bandwidth", "regularization") if hasattr(estimator, f"{key}_")]
        settings = "".join(f", {key} {getattr(estimator, f'{key}_'):.3g}" for key in chosen)
        return Section("The ratio model", f"{name}{settings}.", detail=True)
    owners: list[Hashable] = [column for column, _ in encoding.labels]

    def spell(features: list[int]) -> str:
        names = list(dict.fromkeys(str(owners[at]) for at in features))
        return "all" if len(features) == len(owners) else listing(names)

    table = pd.DataFrame(estimator.candidates_).sort_values(["weight", "gain"], ascending=False)
    table = table.assign(columns=table["columns"].map(spell)).round({"gain": 1, "weight": 2})
    text = f"{name} blends these candidates. Gain is log-likelihood on held-out rows over no shift, in nats."
    return Section("The ratio model", text, table, detail=True)
