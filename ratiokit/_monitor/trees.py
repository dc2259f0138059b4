"""Boosted regression trees as plain arrays, which can be stored and hold no row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ratiokit._core import Array

DEPTH, MOST_TREES = 3, 30  # more no longer lower the error of a batch's mean
NODES, LEAVES = 2**DEPTH - 1, 2**DEPTH
_RATE = 0.25
_LEAF_ROWS, _LEAF_SHARE = 20, 0.005  # whose mean is no one's value, and is steady


@dataclass(frozen=True)
class Trees:
    """Complete binary trees. Node i goes to 2i + 2 if its feature exceeds its threshold, and else to 2i + 1."""

    features: Array  # (trees, nodes)
    thresholds: Array
    leaves: Array  # (trees, leaves, outputs)

    @classmethod
    def fit(cls, rows: Array, targets: Array, count: int = MOST_TREES) -> Self:
        from sklearn.tree import DecisionTreeRegressor  # a slow import

        trees = cls(
            np.zeros((count, NODES), int), np.zeros((count, NODES)), np.zeros((count, LEAVES, targets.shape[1]))
        )
        learner = DecisionTreeRegressor(
            max_depth=DEPTH, min_samples_leaf=max(_LEAF_ROWS, int(_LEAF_SHARE * len(rows))), random_state=0
        )
        for at in range(count):
            tree, nodes = learner.fit(rows, targets).tree_, np.zeros(1, int)
            for depth in range(DEPTH):  # a leaf that comes early stands for both of its children
                is_leaf, level = tree.children_left[nodes] < 0, slice(2**depth - 1, 2 ** (depth + 1) - 1)
                trees.features[at, level] = np.maximum(tree.feature[nodes], 0)
                trees.thresholds[at, level] = tree.threshold[nodes]
                nodes = np.where(is_leaf, nodes, [tree.children_left[nodes], tree.children_right[nodes]]).T.ravel()
            trees.leaves[at] = _RATE * tree.value[nodes, :, 0]
            targets = targets - _RATE * learner.predict(rows).reshape(targets.shape)
        return trees

    def staged(self, rows: Array) -> Iterator[Array]:
        """The sum of no tree, of the first, of the first two, and so on."""
        yield (total := np.zeros((len(rows), self.leaves.shape[2])))
        for features, thresholds, leaves in zip(self.features, self.thresholds, self.leaves, strict=True):
            node = np.zeros(len(rows), int)
            for _ in range(DEPTH):
                node = 2 * node + 1 + (rows[np.arange(len(rows)), features[node]] > thresholds[node])
            yield (total := total + leaves[node - NODES])

    def __call__(self, rows: Array, count: int | None = None) -> Array:
        return [*self.staged(rows)][-1 if count is None else count]
