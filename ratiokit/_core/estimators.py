"""What every estimator needs to follow scikit-learn."""

from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .checks import InputError
from .types import Array

Class = TypeVar("Class")


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
def with_options(cls: type[Class]) -> type[Class]:
    """Write the constructor that scikit-learn asks for, which only stores the annotated fields.

    They are keyword-only, unless declared with `field(kw_only=False)`.
    """
    return dataclass(kw_only=True, repr=False, eq=False)(cls)


def fitted_rows(estimator: BaseEstimator, X: Any, dtype: Any = float) -> Array:
    """Further rows for a fitted estimator, with the columns that it was fitted on."""
    check_is_fitted(estimator)
    return validate_data(estimator, X, dtype=dtype, reset=False)


class NeedsResponses(BaseEstimator):
    """An estimator whose `y` is required, and may have several columns."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags


def class_labels(y: Any) -> Array:
    """One label for each row, in a type that scikit-learn takes for classes."""
    labels = np.asarray(y)
    labels = np.array(labels.tolist()) if labels.dtype == object else labels  # as nullable types come out
    if labels.dtype == object or (labels.dtype.kind == "f" and (labels[np.isfinite(labels)] % 1).any()):
        found = "values that are neither text nor whole numbers" if labels.dtype == object else "continuous values"
        raise InputError(f"y holds {found}, which are no class labels. Use a regressor for numbers, or make them text.")
    return labels
