"""Groups of rows and their outcomes, as numbers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ratiokit._core import Array
from ratiokit._core.samples import WeightedRows, demeaned
from ratiokit._core.scaling import Scaler, canonical_order, standardized
from ratiokit._core.spectrum import ridge_solve
from ratiokit._display import design_facts, listing
from ratiokit._inference import Estimate
from ratiokit._inference.leakage import revealing_columns
from ratiokit._tables import MISSING, Design, Encoding, Outcome, Table, stacked_design
from ratiokit._tables.column import stacked_values
from ratiokit._tables.features import PROPENSITY, CategoryFeatures, effects_of
from ratiokit._tables.levels import folded, unfolded, with_effects, with_propensities
from ratiokit._tables.sampling import check_several_groups

# A row's side. An earlier table is the control, and a later one the treated. Further arms follow.
CONTROL, TREATED = 0, 1

# Of the ranks' variance, that a revealing column leaves of the arm and of the outcome. The first is a copy that is
# wrong in one row of 25. The second is less, since an outcome's own earlier value is often close, and is the best to
# adjust for.
UNEXPLAINED = 0.15, 0.05


@dataclass(frozen=True)
class Arms:
    """The rows that have an `outcome`, then the table's others, and last any target's, under one stacked `design`.

    A row's `side` is its arm k if it has an outcome, n_arms + k if it has none, and 2 n_arms in the target.

    `features` are in the columns' own units. `rows` are those standardised, and in an `order` that does not depend
    on the table's. `tables` has each arm's rows and the target's, under the name by which messages call it. `keys` has
    the observed rows' codes in each column whose levels are too small for an indicator.
    """

    tables: dict[str, Table]
    encoding: Encoding
    features: Array
    rows: Array
    order: Array
    side: Array
    outcome: Outcome
    design: Design
    keys: list[Array]
    n_arms: int = 2
    conformed: Sequence[Table] = ()  # all the rows

    @classmethod
    def of(
        cls,
        tables: Sequence[Table],
        encoding: Encoding,
        side: Array,
        outcome: Outcome,
        names: Sequence[str],
        n_arms: int = 2,
    ) -> Self:
        """The arms share the first of `tables`, or have one each."""
        first, tables = side[: len(tables[0])], folded(encoding, tables)
        sides = [tables[0][np.flatnonzero(first == each)] for each in range(n_arms)] if first.any() else [tables[0]]
        sides += tables[1:]
        for table, name in zip(sides, names, strict=False):
            check_several_groups(table, name)
        observed = [tables[0][: len(outcome.values)]] if first.any() else tables[:2]
        encoding = with_propensities(encoding, sides)
        if tables[0].design.folds is not None:
            y, own = np.asarray(outcome.values, float), np.eye(n_arms)[side[: len(outcome.values)], 1:]
            untreated = y - own @ _rough_effects(encoding, observed, own, y)
            encoding = with_effects(encoding, observed, Table.read(untreated, "y"))
        conformed = [encoding.conform(table) for table in tables]
        features = np.vstack(list(map(encoding, conformed)))
        rows = Scaler.fit(features)(features) if features.size else features
        order, design = canonical_order(rows), stacked_design(tables)
        named, keys = dict(zip(names, sides, strict=False)), _keys(encoding, observed)
        return cls(named, encoding, features, rows[:, order], order, side, outcome, design, keys, n_arms, conformed)

    @property
    def y(self) -> Array:
        return np.asarray(self.outcome.values, dtype=float)

    @property
    def arm(self) -> Array:
        """The side of each row that has an outcome."""
        return self.side[: len(self.y)]

    @property
    def weights(self) -> Array:
        """The design weights."""
        return np.asarray(self.design.weights)

    @property
    def observed(self) -> WeightedRows:
        """The rows that have an outcome."""
        return self.design.on(self.rows)[: len(self.y)]

    @property
    def positions(self) -> dict[Hashable, Array]:
        """Where each column's features stand in `rows`."""
        places = np.argsort(self.order)
        return {name: places[at] for name, at in zip(self.encoding.kinds, self.encoding.positions, strict=True)}

    def for_outcomes(self) -> Self:
        """Without the level propensities. Within a level, a held-out one betrays a row's own arm."""
        return replace(
            self,
            rows=self.rows * np.array([label != PROPENSITY for _, label in self.encoding.labels], bool)[self.order],
        )

    @property
    def target(self) -> int:
        return 2 * self.n_arms

    def at(self, *sides: int) -> Array:
        return np.flatnonzero(np.isin(self.side, sides))

    def mean(self, arm: int, inside: Array | None = None) -> Estimate:
        """An arm's own, perhaps over only those of its rows that are `inside`."""
        at = self.at(arm) if inside is None else np.flatnonzero((self.side == arm) & inside)
        return Estimate.mean(self.y[at], self.design, at)

    def revealing(self, subjects: tuple[str, str], rng: np.random.Generator) -> dict[Hashable, str]:
        """For each column that all but reveals the arm or the outcome, which of those `subjects`."""
        answers = zip(subjects, zip((self.arm, self.y), UNEXPLAINED, strict=True), strict=True)
        return revealing_columns(self.observed, self.positions, dict(answers), rng)

    def facts(self) -> dict[str, str]:
        """The design, and the columns that could not be adjusted for in full."""
        facts = design_facts(self.tables)
        if incomplete := [str(name) for name, category in self.encoding.labels if category == MISSING]:
            facts["Partly known"] = (
                f"{listing(incomplete, 5)}. A column cannot be adjusted for in the rows that lack it."
            )
        return facts


def _keys(encoding: Encoding, tables: Sequence[Table]) -> list[Array]:
    keyed = [
        features
        for features in encoding.features
        if effects_of(features) or (isinstance(features, CategoryFeatures) and features.prominent is not None)
    ]
    columns = [encoding.with_features(keyed).conform(table).columns for table in tables]
    return [np.unique(stacked_values([own[each.name] for own in columns]), return_inverse=True)[1] for each in keyed]


def _rough_effects(encoding: Encoding, tables: Sequence[Table], arms: Array, y: Array) -> Array:
    """By a linear regression with fixed effects. What it left in a held-out level effect would betray a row's arm."""
    rows = standardized(np.vstack([encoding.encode(unfolded(table)) for table in tables]))
    table = demeaned(np.c_[arms, rows, y], [np.zeros(len(y), int), *_keys(encoding, tables)], np.ones(len(y)))
    products, ridge = table[:, :-1].T @ table, np.r_[np.ones(arms.shape[1]), np.full(rows.shape[1], rows.shape[1])]
    return ridge_solve(products[:, :-1], products[:, -1], ridge)[: arms.shape[1]]
