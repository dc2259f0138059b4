"""The table encoding as a scikit-learn transformer."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from ratiokit._core import Array, InputError, with_options
from .encoding import Encoding
from .features import CategoryFeatures
from .table import Names, Table, TableLike, aligned


@with_options
class TableEncoder(TransformerMixin, BaseEstimator):
    """A raw table as numbers, just as the task functions encode it.

    Numbers keep their units, booleans become 0 and 1, and dates (ISO text included) become days since
    1970. Their missing values are filled with the median and marked by a further feature. A category gets an
    indicator for each of its 100 commonest levels that has at least 3 rows, one for all others, and
    one for missing values. Sentences, and a sparse matrix of over 200 columns, become a length and up to 24 LSA
    components. Columns are matched by name.

    Constant columns are left out, and so, with a warning, are identifiers.

    Parameters
    ----------
    columns : name or list of names, optional
        Use only these, even if they look like identifiers.
    exclude : name or list of names, optional
        Use all but these.

    Attributes
    ----------
    columns_ : dict
        Each used column's kind: "number", "flag", "date", "category" or "text".
    left_out_ : dict
        The reason why each other column was left out.

    Examples
    --------
    >>> from ratiokit import TableEncoder
    >>> table = {"age": [31, 58, None, 44, 27, 60], "plan": ["free", "paid"] * 3}
    >>> TableEncoder().fit(table).get_feature_names_out().tolist()
    ['age', 'age=(missing)', 'plan=free', 'plan=paid']
    """

    columns: Names | None = None
    exclude: Names | None = None

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Learn the encoding of one table. `y` is ignored, as in any unsupervised transformer."""
        return self._fit([self._read(X, min_rows=2)])

    def fit_samples(self, numerator: TableLike, denominator: TableLike) -> Self:
        """Learn one encoding for two tables.

        A category that only one has gets its indicator. Columns that only one has are left out, and so,
        with a warning, are timestamps whose two ranges do not meet.
        """
        return self._fit(aligned([Table.read(numerator, "numerator", 1), Table.read(denominator, "denominator", 1)]))

    def transform(self, X: TableLike) -> Array:
        check_is_fitted(self)
        table = self._read(X, min_rows=0)
        if not (table.named and self._encoding.named) and len(table.columns) != self.n_features_in_:
            raise InputError(
                f"X has {len(table.columns)} features, but TableEncoder is expecting {self.n_features_in_} "
                "features as input. Without names on both, columns are matched by position."
            )
        return self._encoding.encode(table)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The features' names. `input_features` names the columns of a table that had no names."""
        check_is_fitted(self)
        # These name the user's own columns, and are no report.
        named = [
            replace(features, aliases={}) if isinstance(features, CategoryFeatures) else features
            for features in self._encoding.features
        ]
        encoding = self._encoding.with_features(named)
        if input_features is not None:
            given = list(input_features)
            if len(given) != len(encoding.layout) or (encoding.named and given != encoding.layout):
                raise InputError(f"input_features must match the fitted columns {encoding.layout}, not {given}.")
            names = dict(zip(encoding.layout, given, strict=True))
            encoding = encoding.with_features([replace(each, name=names[each.name]) for each in encoding.features])
        return np.array(encoding.feature_names, dtype=object)

    @staticmethod
    def _read(X: TableLike, min_rows: int) -> Table:
        if isinstance(X, np.ndarray) and not X.dtype.names:
            # An array's shape is held to scikit-learn's rules, and refused in its words.
            check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=min_rows)
        return Table.read(X, "X", min_rows)

    def _fit(self, tables: list[Table]) -> Self:
        self._encoding = Encoding.fit(tables, columns=self.columns, exclude=self.exclude)
        self.columns_, self.left_out_ = self._encoding.kinds, self._encoding.left_out
        self.__dict__.pop("feature_names_in_", None)  # an earlier fit's
        self.n_features_in_ = len(self._encoding.layout)
        if self._encoding.named and all(isinstance(name, str) for name in self._encoding.layout):
            self.feature_names_in_ = np.array(self._encoding.layout, dtype=object)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags
