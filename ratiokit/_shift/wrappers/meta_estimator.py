"""The base of the estimators that wrap a user's own model."""

from collections.abc import Callable
from typing import Any

from scipy.sparse import issparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ratiokit._core import Array
from ratiokit._core.estimators import class_labels


def model_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class MetaEstimator(MetaEstimatorMixin, BaseEstimator):
    """Passes for the regressor or classifier that it wraps, once that is fitted as `estimator_`."""

    estimator: Any
    estimator_: Any

    def _response(self, y: Any) -> Any:
        return class_labels(y) if is_classifier(self) and y is not None and not issparse(y) else y

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(model_has("predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(model_has("decision_function"))
    def decision_function(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The wrapped model's own score."""
        check_is_fitted(self)
        return self.estimator_.score(X, y, sample_weight=sample_weight)

    @property
    def classes_(self) -> Array:
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in ("estimator_type", "classifier_tags", "regressor_tags", "target_tags", "input_tags"):
            setattr(tags, name, getattr(inner, name))
        return tags
