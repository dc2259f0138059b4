"""Categories, found again among columns that have been encoded as indicators."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .types import Array


def categories_among(rows: Array, indicators: Array) -> list[Array]:
    """Sets of indicators of which no two are ever set together. The commonest are placed first."""
    are_set = (rows > rows.min(axis=0))[:, indicators].astype(np.float32)
    together = are_set.T @ are_set
    sets: list[list[int]] = []
    for at in np.argsort(-np.diag(together), kind="stable"):
        if (own := next((each for each in sets if not together[at, each].any()), None)) is None:
            sets.append(own := [])
        own.append(at)
    return [indicators[each] for each in sets]


@dataclass(frozen=True)
class Levels:
    """One column of codes from a category's indicators: 0 if none is set."""

    columns: Array
    middles: Array  # between each indicator's two values

    @classmethod
    def of(cls, rows: Array, columns: Array) -> Self:
        return cls(columns, (rows[:, columns].min(axis=0) + rows[:, columns].max(axis=0)) / 2)

    def __call__(self, rows: Array) -> Array:
        are_set = rows[:, self.columns] > self.middles
        return (are_set.any(axis=1) * (1 + are_set.argmax(axis=1)))[:, None]
