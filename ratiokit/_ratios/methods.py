"""The `method` option of the task functions."""

from collections.abc import Hashable
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._core.checks import check_choice
from .._core.types import Seed
from .._display.view import Chart, Section, listing, number
from .._tables.encoding import Encoding
from .auto import AutoRatio
from .base import RatioEstimator
from .bregman import BregmanRatio
from .classifier import ClassifierRatio
from .kde import KDERatio
from .kl import KLRatio
from .kliep import KLIEP
from .kmm import KMM
from .kulsif import KuLSIF
from .lsif import LSIF
from .subspace import SubspaceRatio
from .ulsif import ULSIF, RuLSIF

Method: TypeAlias = str | RatioEstimator
Components: TypeAlias = int | Literal["auto"] | None

_ESTIMATORS: list[type[RatioEstimator]] = [
    AutoRatio,
    ULSIF,
    RuLSIF,
    LSIF,
    KuLSIF,
    KLRatio,
    KLIEP,
    KMM,
    ClassifierRatio,
    BregmanRatio,
    KDERatio,
    SubspaceRatio,
]
METHODS: dict[str, Any] = {"auto": AutoRatio} | {each.__name__.lower(): each for each in _ESTIMATORS}


def build(
    method: Method, random_state: Seed, n_components: Components = None, mixing: float | None = None
) -> RatioEstimator:
    """An unfitted estimator. An instance is cloned, and keeps its own settings.

    `n_components` wraps it in D³. `mixing` goes to a named estimator of the relative ratio.
    """
    if isinstance(method, RatioEstimator):
        estimator = clone(method)
    elif isinstance(method, str):
        estimator = METHODS[check_choice("method", method, METHODS)](random_state=random_state)
        if mixing is not None and isinstance(estimator, RuLSIF):
            estimator.set_params(mixing=mixing)
    else:
        raise TypeError(
            f"method must be a name or a ratio estimator, not {method!r}. "
            "A classifier can be wrapped in ClassifierRatio."
        )
    if mixing is not None and estimator._mixing not in (0, mixing):
        raise ValueError(
            f"mixing is {mixing:g}, but the method's own is {estimator._mixing:g}. Give only one."
        )
    if n_components is None:
        return estimator
    if isinstance(estimator, SubspaceRatio):
        return estimator.set_params(n_components=n_components)
    return SubspaceRatio(estimator, n_components=n_components, random_state=random_state)


def describe(estimator: RatioEstimator, encoding: Encoding) -> Section:
    """What a fitted estimator chose, for a report."""
    name = type(estimator).__name__
    if isinstance(estimator, SubspaceRatio):
        text = (
            f"{type(estimator.estimator_).__name__} in a subspace of {estimator.n_components_} dimension(s)."
        )
        table = pd.DataFrame(estimator.components_.T).rename(columns=lambda k: f"component {k + 1}")
        table.insert(0, "feature", encoding.feature_names)
        return Section("The ratio model", text, table, [Chart(estimator.plot)], detail=True)
    if not isinstance(estimator, AutoRatio):
        chosen = {key: np.ravel(getattr(estimator, f"{key}_", [])) for key in ("bandwidth", "regularization")}
        settings = [
            f"{key} {' and '.join(map(number, values))}" for key, values in chosen.items() if len(values)
        ]
        return Section("The ratio model", ", ".join([name, *settings]) + ".", detail=True)
    owners: list[Hashable] = [column for column, _ in encoding.labels]

    def spell(features: list[int]) -> str:
        names = list(dict.fromkeys(str(owners[at]) for at in features))
        return "all" if len(features) == len(owners) else listing(names)

    table = pd.DataFrame(estimator.candidates_).sort_values(["weight", "gain"], ascending=False)
    table = table.assign(columns=table["columns"].map(spell)).round({"gain": 1, "weight": 2})
    text = f"{name} blends these candidates. Gain is log-likelihood on held-out rows over no shift, in nats."
    return Section("The ratio model", text, table, detail=True)
