"""The form in which a user's model is given a table."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ratiokit._core import Array
from ratiokit._core.weighted_fit import inner_models
from ratiokit._tables import Encoding, Outcome, Table, TableLike
from ratiokit._tables.column import label
from ratiokit._tables.design import unwrapped
from ratiokit._tables.features import CategoryFeatures, effects_of, fit_features
from ratiokit._tables.levels import as_response, fitted_to

# The options by which scikit-learn, XGBoost and CatBoost say that they take categories. LightGBM's is on its fit.
_CATEGORY_OPTIONS = "categorical_features", "enable_categorical", "cat_features"
_MAX_LEVELS = 250  # boosted trees have 255 bins


@dataclass(frozen=True)
class EncodedAdapter:
    """Numbers, as `TableEncoder` makes them."""

    encoding: Encoding

    @classmethod
    def of(cls, encoding: Encoding, source: Table, outcome: Outcome) -> tuple[Self, Array]:
        """With the level effects of a category too large for indicators; and the source's rows, held out from those."""
        large = [
            each.name for each in encoding.features if isinstance(each, CategoryFeatures) and each.prominent is not None
        ]
        if large:
            learnt, source = fitted_to(
                encoding, source, as_response(outcome.values, as_classes=outcome.classes is not None)
            )
            pairs = zip(encoding.features, learnt.features, strict=True)
            encoding = encoding.with_features(
                [new if old.name in large and effects_of(new) else old for old, new in pairs]
            )
        return cls(encoding), encoding.encode(source)

    def __call__(self, X: TableLike) -> Any:
        return self.encoding.encode(X)


@dataclass(frozen=True)
class RawAdapter:
    """The user's own table, with its columns `names`, for a model that prepares its inputs."""

    names: list[Hashable]
    by_position: bool  # whether an array has columns of a design, which the model does not get

    @classmethod
    def of(cls, source: Table, target: Table, fitted: Any = None) -> Self:
        """The columns that a model was `fitted` on, if it knows them, and otherwise those of both tables."""
        shared = [name for name in source.columns if name in target.columns]
        shared = [name for name in shared if name not in source.design.roles and name not in target.design.roles]
        names = list(getattr(fitted, "feature_names_in_", shared))
        return cls(names, bool(source.design.roles) and all(isinstance(name, int) for name in names))

    def __call__(self, X: TableLike) -> Any:
        X = unwrapped(X)
        if self.by_position and isinstance(X, np.ndarray) and X.shape[1:] > (len(self.names),):
            return X[:, np.array(self.names)]
        if isinstance(X, Mapping) or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
            X = pd.DataFrame(X)  # scikit-learn cannot take rows of these
        columns = list(getattr(X, "columns", []))
        return X[self.names] if columns != self.names and set(self.names) <= set(columns) else X


@dataclass(frozen=True)
class FrameAdapter:
    """A pandas table with a column for each of the user's, for a model that takes categories and missing values itself.

    `categories` has the value that the model sees for each level, which is the user's own where there is one.
    """

    encoding: Encoding
    categories: dict[Hashable, dict[str, Any]]

    @classmethod
    def of(cls, X: TableLike, source: Table, encoding: Encoding) -> Self:
        # Constant columns stay, so that options which go by position keep their meaning.
        features = {each.name: each for each in encoding.features}
        features |= {
            name: fit_features(name, [source.columns[name]])
            for name, why in encoding.left_out.items()
            if why == "constant"
        }
        categories = {}
        for name in (name for name, each in features.items() if each.kind == "category"):
            column = source.columns[name].as_category()
            own = {label(each): each for each in X[name].dropna().unique()} if isinstance(X, pd.DataFrame) else {}
            common = [column.levels[at] for at in np.sort(np.argsort(-column.counts, kind="stable")[:_MAX_LEVELS])]
            categories[name], features[name] = (
                {level: own.get(level, level) for level in common},
                CategoryFeatures(name, common),
            )
        return cls(encoding.with_features([features[name] for name in source.columns if name in features]), categories)

    def __call__(self, X: TableLike) -> Any:
        columns: dict[Hashable, Any] = {}
        table = self.encoding.conform(self.encoding.align(X))
        for features, (name, column) in zip(self.encoding.features, table.columns.items(), strict=True):
            if features.kind == "text":
                components = self.encoding.with_features([features])
                columns |= dict(zip(components.feature_names, components(table).T, strict=True))
            elif (levels := self.categories.get(name)) is not None:
                columns[name] = pd.Categorical.from_codes(column.codes_in(list(levels)), list(levels.values()))
            else:
                columns[name] = column.values
        return pd.DataFrame(columns)


Adapter: TypeAlias = EncodedAdapter | RawAdapter | FrameAdapter


def adapter_for(model: Any, X: TableLike, source: Table, target: Table, encoding: Encoding, *, prefit: bool) -> Adapter:
    if isinstance(X := unwrapped(X), Table):  # a file's, which no model of a user's knows
        return EncodedAdapter(encoding)
    if prefit or issparse(X):
        return RawAdapter.of(source, target, model)
    if _prepares_its_inputs(model):
        return RawAdapter.of(source, target)
    if all(_takes_categories(each) for each in _with_inner(model) if not inner_models(each)):
        return FrameAdapter.of(X, source, encoding)
    return EncodedAdapter(encoding)


def _prepares_its_inputs(model: Any) -> bool:
    """Whether it is a pipeline, a search over one, or holds a step that picks out columns."""
    if isinstance(model, Pipeline) or any(hasattr(each, "transformers") for each in model.get_params().values()):
        return True
    return hasattr(getattr(model, "estimator", None), "get_params") and _prepares_its_inputs(model.estimator)


def _with_inner(model: Any) -> list[Any]:
    return [model, *(each for inner in inner_models(model) for each in _with_inner(inner))]


def _takes_categories(model: Any) -> bool:
    options = (getattr(model, name, None) for name in _CATEGORY_OPTIONS)
    return any(option is not None and option is not False for option in options) or has_fit_parameter(
        model, "categorical_feature"
    )
