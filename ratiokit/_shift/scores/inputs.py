"""The inputs of a source and a target, under the kind of shift that is assumed between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np

from ratiokit._core import Array, InputError, check_choice, generator
from ratiokit._core.samples import WeightedRows
from ratiokit._shift.shares import ClassShares, shares_in
from ratiokit._shift.weights import ImportanceWeights, WeightOptions, fit_weights
from ratiokit._tables import Design, Encoding, Table, stacked_design
from ratiokit._tables.levels import labelled_rows

Shift = Literal["covariate", "label"]

_TARGET_ROWS = 10_000  # their mean score errs far less than the source's


@dataclass(frozen=True)
class Inputs:
    """`target` is a bounded sample: the user's rows at `listed_positions`. Label shift has no `importance`."""

    source: Table
    target: Table
    listed_positions: Array
    encoding: Encoding
    importance: ImportanceWeights | None
    options: WeightOptions
    is_tested: Array | bool = True  # which source rows have held-out outputs, and so are scored

    @classmethod
    def of(cls, source: Table, target: Table, shift: Shift, has_classes: bool, options: WeightOptions) -> Self:
        """From aligned tables."""
        importance = None
        if check_choice("shift", shift, get_args(Shift)) == "covariate":
            importance = fit_weights(source, target, options)
            encoding = importance._targets.encoding  # without level effects, since the user's model gets it
        elif has_classes:
            encoding = options.encoding(source, target)
            encoding.check(target)
        else:
            raise InputError("shift=label is a change in the shares of classes, and this response is a number.")
        at = target.draw(_TARGET_ROWS, generator(options.random_state))
        return cls(source, target[at], target.listed_positions[at], encoding, importance, options)

    @cached_property
    def rows(self) -> tuple[WeightedRows, WeightedRows]:
        source, target = (self.encoding.weighted(table) for table in (self.source, self.target))
        return source, target

    def rows_for(self, y: Array, classes: Array | None) -> tuple[WeightedRows, WeightedRows]:
        """The same, with the level effects on a response."""
        return labelled_rows(self.encoding, self.source, y, self.target, as_classes=classes is not None)

    @cached_property
    def design(self) -> Design:
        return stacked_design([self.source, self.target])

    def weights_afresh(self) -> Array:
        """Fitted to the columns of `encoding`, for when it has been narrowed."""
        options = self.options._replace(columns=list(self.encoding.kinds))
        return fit_weights(self.source, self.target, options)._row_weights

    def generator(self) -> np.random.Generator:
        return generator(self.options.random_state)

    def shares(self, codes: Array, classes: list[Any], outputs: tuple[Array, Array] | None) -> ClassShares:
        estimator = self.options.estimator()
        return shares_in(self.source, codes, classes, self.target, self.encoding, estimator, self.generator(), outputs)
