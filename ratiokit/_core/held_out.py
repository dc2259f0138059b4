"""Values at rows that a fit did not see: from refits on folds, or from one Newton step without each group."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from .bases import Basis
from .folds import in_row_order
from .samples import Pool
from .types import Array


class Sliceable(Protocol):
    """Rows that take their weights and groups with them."""

    def __getitem__(self, index: Array, /) -> Self: ...


Data = TypeVar("Data", bound=Sliceable)
Model = TypeVar("Model")
Split: TypeAlias = tuple[Array, Array]  # the training rows and the test rows, as masks or positions


def splits_of(folds: Iterable[Array]) -> list[Split]:
    return [(~fold, fold) for fold in folds]


@dataclass(frozen=True)
class CrossFit(Generic[Model]):
    """A model for each fold, which has not seen that fold's `tests` rows."""

    tests: list[Array]
    models: list[Model]

    def held_out(self: "CrossFit[Basis]", rows: Array) -> Array:
        """Each row's value under its own fold's model."""
        return in_row_order(self.tests, (model(rows[at]) for model, at in zip(self.models, self.tests, strict=True)))


def cross_fit(data: Data, splits: Sequence[Split], fit: Callable[[Data, Array], Model]) -> CrossFit[Model]:
    """The one cross-fit. `fit` gets the training part of `data`, and the test rows' place in the whole.

    The splits come from `assign_folds`, which keeps groups together, or from a user's splitter.
    """
    return CrossFit([test for _, test in splits], [fit(data[train], test) for train, test in splits])


def cross_fitted(pool: Pool, folds: list[Array], fit: Callable[[Pool], Basis]) -> Array:
    """Each unit's values under a model fitted without its fold. With no folds, all are fitted together."""
    if not folds:
        return fit(pool)(pool.rows)
    return cross_fit(pool, splits_of(folds), lambda part, _: fit(part)).held_out(pool.rows)


def group_steps(whitened: Array, slope: Array, curvature: Array, groups: Array, slack: float) -> Array:
    """How far each row's fitted value moves when its whole group is left out: Z (I − Zᵀ diag(h) Z)⁻¹ Zᵀ g.

    Z has the group's rows of Φ H^(−½), and g and h are the loss's slope and curvature there. That is one Newton step,
    and exact for a squared loss. `slack` keeps the matrix definite where a group alone determines a coefficient.
    """
    slopes, sizes = slope.reshape(len(groups), -1), np.bincount(groups)
    order, starts, steps = np.argsort(groups, kind="stable"), np.cumsum(sizes) - sizes, np.empty(slopes.shape)
    for size in np.unique(sizes[sizes > 0]):
        at = order[starts[sizes == size, None] + np.arange(size)]
        z, h = whitened[at].astype(float), (1 - slack) * curvature[at][..., None]
        if size <= z.shape[2]:  # by Woodbury's identity, in the smaller of the two dimensions
            hat = z @ z.mT
            steps[at] = hat @ np.linalg.solve(np.eye(size) - h * hat, slopes[at])
        else:
            steps[at] = z @ np.linalg.solve(np.eye(z.shape[2]) - z.mT @ (h * z), z.mT @ slopes[at])
    return steps.reshape(slope.shape)
