"""The `method` option of the task functions."""

from typing import Any, Literal, TypeAlias

from sklearn.base import clone

from ratiokit._core import InputError, Seed, check_choice
from .auto import AutoRatio
from .base.protocol import RatioEstimator, mixing_of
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

_KERNEL_METHODS = ULSIF, RuLSIF, LSIF, KuLSIF, KLRatio, KLIEP, KMM, ClassifierRatio, BregmanRatio, KDERatio
METHODS: dict[str, Any] = {"auto": AutoRatio} | {
    each.__name__.lower(): each for each in (AutoRatio, *_KERNEL_METHODS, SubspaceRatio)
}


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
        raise InputError(
            f"method must be a name or a ratio estimator, not {method!r}. "
            "Wrap a classifier in ClassifierRatio, or subclass RatioEstimator."
        )
    if mixing is not None and mixing_of(estimator) not in (0, mixing):
        raise InputError(f"mixing is {mixing:g}, but the method's own is {mixing_of(estimator):g}. Give only one.")
    if n_components is None:
        return estimator
    if isinstance(estimator, SubspaceRatio):
        return estimator.set_params(n_components=n_components)
    return SubspaceRatio(estimator, n_components=n_components, random_state=random_state)


def build_unless_default(method: Method, random_state: Seed, n_components: Components) -> RatioEstimator | None:
    """None if neither option is given, for a task whose own way is better than a general estimator's."""
    return None if method == "auto" and n_components is None else build(method, random_state, n_components)
