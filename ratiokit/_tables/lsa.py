"""The one reduction of texts and sparse matrices to a few numbers: latent semantic analysis."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_array, vstack
from sklearn.utils.extmath import randomized_svd, row_norms

from ratiokit._core import TINY, Array, InputError, blocks
from ratiokit._core.samples import thinned
from ratiokit._core.scaling import Scaler
from .column import MISSING, Column
from .text import terms

LENGTH, COMPONENTS = "(length)", "(components)"
_FITTING_ROWS = 5000
_N_COMPONENTS, _ROWS_A_COMPONENT = 24, 40  # on fewer rows, a further axis follows a few texts of its own
_SPREAD = 0.5  # of each feature: that of an even category's indicator


@dataclass(frozen=True, eq=False)
class TextFeatures:
    """A text's size, and its place along the leading singular axes of TF-IDF. A missing text is average, and marked.

    The fit is blind to which table a row is from, so permutation tests stay valid.
    """

    name: Hashable
    rarity: Array  # of each term: its inverse document frequency
    axes: Array
    scaler: Scaler
    has_missing: bool
    is_sparse: bool
    kind: ClassVar[str] = "text"

    @classmethod
    def fit(cls, name: Hashable, columns: Sequence[Column]) -> Self:
        answers = [column.values[~column.missing] for column in columns]
        share = _FITTING_ROWS / sum(map(len, answers))
        parts = [
            terms(column, thinned(np.sort(own), round(share * len(own))))
            for column, own in zip(columns, answers, strict=True)
        ]
        for part in parts:
            _check_width(part, parts[0].shape[1])
        counts = vstack(parts, format="csr")
        holders = np.bincount(counts.indices, minlength=counts.shape[1])
        rarity, seen = np.log((1 + counts.shape[0]) / (1 + holders)) + 1, np.flatnonzero(holders)
        axes = np.zeros(
            (counts.shape[1], min(2 + counts.shape[0] // _ROWS_A_COMPONENT, _N_COMPONENTS, len(seen))), np.float32
        )
        if len(seen):
            # The rows' order must not choose among the random projections, so those are drawn for the terms.
            found = randomized_svd(_weighted(counts, rarity)[:, seen], axes.shape[1], transpose=False, random_state=0)
            axes[seen] = found[2].T * np.sign(found[2] ** 3 @ np.ones(len(seen)))
        has_missing, is_sparse = any(column.missing.any() for column in columns), columns[0].kind == "sparse"
        unscaled = cls(name, rarity, axes, Scaler(np.zeros(1), np.full(1, _SPREAD)), has_missing, is_sparse)
        return replace(unscaled, scaler=Scaler.fit(unscaled._reduced(counts)))

    @property
    def labels(self) -> list[str]:
        return [LENGTH, *[COMPONENTS] * self.axes.shape[1], *[MISSING] * self.has_missing]

    def write(self, column: Column, out: Array) -> None:
        """Tasks pass over a table many times, so the column remembers each of its texts' features."""
        width = 1 + self.axes.shape[1]
        if self not in column.memo:
            n_texts = len(column.levels) if column.matrix is None else column.matrix.shape[0]
            column.memo.setdefault(self, (np.zeros((n_texts + 1, width)), np.arange(n_texts + 1) == n_texts))
        features, is_known = column.memo[self]
        new = np.unique(column.values[~is_known[column.values]])
        for at in blocks(len(new), _FITTING_ROWS):
            features[new[at]] = self._reduced(terms(column, new[at]))
        is_known[new] = True
        out[:width], out[width:] = features[column.values].T, column.missing

    def _reduced(self, counts: csr_array) -> Array:
        _check_width(counts, len(self.rarity))
        found = np.c_[np.log1p(np.diff(counts.indptr)), _weighted(counts, self.rarity) @ self.axes]
        return _SPREAD * self.scaler(found)


def _weighted(counts: csr_array, rarity: Array) -> csr_array:
    """Rows of unit length, in which a rare term counts for more, and a repeated one for little more."""
    rows = counts.astype(np.float32)
    rows.data = np.arcsinh(rows.data) * rarity[rows.indices].astype(np.float32)
    rows.data /= np.repeat(row_norms(rows) + TINY, np.diff(rows.indptr))
    return rows


def _check_width(counts: csr_array, width: int) -> None:
    if counts.shape[1] != width:
        raise InputError(
            f"One sparse matrix has {width:,} columns and another {counts.shape[1]:,}. Make all with one vectoriser."
        )
