"""Item nonresponse: questions that some source rows left unanswered, and that the target all but always answers.

Such a missing value is no kind of person, so its rows must not be weighted away. For the ratio's fit they get the
answers of similar rows (hot-deck imputation), and so an ordinary weight. The tilts then hold them at that share, and
balance those who answered.
"""

from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import replace

import numpy as np

from ratiokit._core import Array
from ratiokit._core.scaling import CLIP_BOUND, Scaler
from ratiokit._inference.quantities import Quantities
from ratiokit._tables import MISSING, Encoding, Table

_DONORS, _NEAREST = 1000, 10  # rows that may lend an answer, and how many lend to each missing value
_FEW_MISSING = 0.02  # of the target. So few are its own nonresponse, and no kind of row
_JITTER = 1e-3  # standard deviations: only breaks ties


def unanswered_columns(encoding: Encoding, source: Table, target: Table) -> list[Hashable]:
    """Those whose missing values the target has next to none of."""
    shares = {
        features.name: [table.columns[features.name].missing.mean() for table in (source, target)]
        for features in encoding.features
        if MISSING in features.labels
    }
    return [name for name, (own, other) in shares.items() if 0 < own < 1 and other <= min(_FEW_MISSING, own / 2)]


class Donors:
    """For each of the columns `names`, some rows of `table` that have an answer, to be found by their others."""

    def __init__(self, encoding: Encoding, names: Collection[Hashable], table: Table, rng: np.random.Generator) -> None:
        self._encoding, self._lenders = encoding, {}
        if not names:
            return
        from sklearn.neighbors import NearestNeighbors  # a slow import

        table = encoding.conform(table)
        rows = encoding(table)
        self._scaler = Scaler.fit(rows, bound=CLIP_BOUND)
        for name in names:
            if len(at := rng.permutation(np.flatnonzero(~table.columns[name].missing))[:_DONORS]):
                index = NearestNeighbors(n_neighbors=min(_NEAREST, len(at)), algorithm="brute")
                self._lenders[name] = table.columns[name][at], index.fit(self._places(name, rows[at], rng))

    def filled(self, table: Table, rng: np.random.Generator) -> Table:
        """The table with a random similar row's answer in each missing value."""
        return next(self._fillings(table, rng)) if self._lenders else table

    def averaged(self, function: Callable[[Array], Array], table: Table) -> Array:
        """`function` of each row's features; for an incomplete row, its mean over the answers of similar rows."""
        values, incomplete = self._encoding.apply(table, function), np.flatnonzero(self.missing(table))
        if len(incomplete):
            values[incomplete] = np.mean(
                [self._encoding.apply(each, function) for each in self._fillings(table[incomplete])], 0
            )
        return values

    def missing(self, table: Table) -> Array:
        return np.any([np.zeros(len(table), bool), *(table.columns[name].missing for name in self._lenders)], axis=0)

    def _fillings(self, table: Table, rng: np.random.Generator | None = None) -> Iterator[Table]:
        table, nearest = self._encoding.conform(table), {}
        for name, (_, index) in self._lenders.items():
            if len(at := np.flatnonzero(table.columns[name].missing)):
                found = index.kneighbors(self._places(name, self._encoding(table[at]), rng), return_distance=False)
                nearest[name] = found if rng is None else rng.permuted(found, axis=1)
        for k in range(_NEAREST):
            answers = {name: self._lenders[name][0][found[:, k % found.shape[1]]] for name, found in nearest.items()}
            filled = {name: table.columns[name].filled(column) for name, column in answers.items()}
            yield replace(table, columns=table.columns | filled)

    def _places(self, name: Hashable, rows: Array, rng: np.random.Generator | None) -> Array:
        """The rows by their other answers, and by a random coordinate that lets equal rows take different donors."""
        others = [column != name and label != MISSING for column, label in self._encoding.labels]
        jitter = np.zeros(len(rows)) if rng is None else rng.uniform(-_JITTER, _JITTER, len(rows))
        return np.c_[self._scaler(rows)[:, others], jitter]


def skipped_shares(quantities: Quantities, source: Table, drawn: Table, fair: Array) -> Array:
    """For each quantity, the share of the weight that the rows without an answer should have.

    That is their share under `fair`, the weights that the rows `drawn` get once they are filled in.
    """
    marks = quantities.marks[quantities.skipped]
    whole = quantities.moments(source, source.design.weights, second=False).mean
    sample = drawn.design.on(quantities(drawn))
    # A missing value too rare to have been drawn keeps its share of the design weights.
    after, before = (each @ sample.rows[:, marks] + 1 / len(sample) ** 2 for each in (fair / fair.sum(), sample.shares))
    share = np.zeros(len(whole))
    share[quantities.skipped] = np.minimum(whole[marks] * after / before, (1 + whole[marks]) / 2)
    return share
