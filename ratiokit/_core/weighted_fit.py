"""Handing row weights to a user's model, so that they are never silently dropped."""

import inspect
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing as take  # documented as public, despite its name
from sklearn.utils.validation import has_fit_parameter

from .checks import InputError
from .floats import TINY
from .types import Array


def weight_argument(model: Any) -> str:
    """The argument of `model.fit` that carries weights to its last step."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        inner = weight_argument(last)
        return inner if get_config()["enable_metadata_routing"] else f"{name}__{inner}"
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise InputError(f"The model must be a scikit-learn estimator, such as Ridge(), not {model!r}.")
    if has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    # One that takes any keyword passes it on to the models that it holds. With none, it might drop the weights.
    takes_any = any(each.kind is each.VAR_KEYWORD for each in inspect.signature(model.fit).parameters.values())
    if not (takes_any and (hasattr(model, "regressor") or inner_models(model))):
        raise InputError(f"{type(model).__name__} cannot be weighted: its fit takes no sample_weight.")
    arguments = [weight_argument(each) for each in inner_models(model)]
    return arguments[0] if arguments and not hasattr(model, "estimators") else "sample_weight"


def inner_models(model: Any) -> list[Any]:
    """Those that a search, an ensemble or another wrapper fits."""
    members = [each[1] for each in getattr(model, "estimators", None) or []]
    return [
        each
        for each in (*members, *(getattr(model, name, None) for name in ("estimator", "regressor")))
        if hasattr(each, "fit")
    ]


def takes_weights(model: Any) -> bool:
    try:
        return bool(weight_argument(model))
    except InputError:
        return False


def fit_weighted(model: Any, X: Any, y: Any, weights: Array, params: Mapping[str, Any] | None = None) -> Any:
    """Fit `model` with weights of mean 1, times any among the further arguments `params`.

    Equal weights are no weights, so any model can take them.
    """
    params = dict(params or {})
    if not np.allclose(weights, weights[0], rtol=TINY, atol=0):
        name = weight_argument(model)
        params[name] = weights / weights.mean() * (1 if params.get(name) is None else np.asarray(params[name]))
        if get_config()["enable_metadata_routing"]:
            _request_weights(model)
    return model.fit(X, y, **params)


def _request_weights(model: Any) -> None:
    """Under metadata routing, send the weights where they go without it, wherever the user has not said."""
    parts = [part for part in (model, *model.get_params().values()) if not isinstance(part, type)]
    for part, method in product(parts, ("fit", "score")):
        if request := getattr(part, f"set_{method}_request", None):
            requests = getattr(getattr(part.get_metadata_routing(), method, None), "requests", {})
            # A pipeline's routing hides its own request, which a search reads in scikit-learn 1.7.
            if requests.get("sample_weight", False) is None or isinstance(part, Pipeline):
                request(sample_weight=hasattr(part, "predict"))


def params_at(params: Mapping[str, Any], rows: Array, n_rows: int) -> dict[str, Any]:
    """Further arguments of a fit to some of the rows. Those that have a value for each row are cut down too."""

    def is_per_row(value: Any) -> bool:
        return getattr(value, "shape", (len(value) if isinstance(value, list) else 0,))[:1] == (n_rows,)

    return {name: take(value, rows) if is_per_row(value) else value for name, value in params.items()}
