"""The inputs of a source and a target, under the kind of shift that is assumed between them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np

from ratiokit._core import Array, InputError, check_choice, generator
from ratiokit._core.samples import WeightedRows
from ratiokit._ratios.methods import build
from ratiokit._shift.shares import ClassShares, shares_in
from ratiokit._shift.weights import ImportanceWeights, fit_weights
from ratiokit._tables import Design, Encoding, Table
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
    options: Mapping[str, Any]
    is_tested: Array | bool = True  # which source rows have held-out outputs, and so are scored

    @classmethod
    def of(cls, source: Table, target: Table, shift: Shift, has_classes: bool, options: Mapping[str, Any]) -> Self:
        """From aligned tables. `options` are those of `fit_weights`."""
        importance = None
        if check_choice("shift", shift, get_args(Shift)) == "covariate":
            importance = fit_weights(source, target, **options)
            encoding = importance._targets.encoding  # without level effects, since the user's model gets it
        elif has_classes:
            encoding = Encoding.fit([source, target], columns=options["columns"], exclude=options["exclude"])
            encoding.check(target)
        else:
            raise InputError("shift=label is a change in the shares of classes, and this response is a number.")
        at = target.draw(_TARGET_ROWS, generator(options["random_state"]))
        return cls(
            source, target[at], target.design.from_listed(np.arange(target.n_listed))[at], encoding, importance, options
        )

    @cached_property
    def rows(self) -> tuple[WeightedRows, WeightedRows]:
        source, target = (each.design.on(self.encoding.encode(each)) for each in (self.source, self.target))
        return source, target

    def rows_for(self, y: Array, classes: Array | None) -> tuple[WeightedRows, WeightedRows]:
        """The same, with the level effects on a response."""
        return labelled_rows(self.encoding, self.source, y, self.target, as_classes=classes is not None)

    @cached_property
    def design(self) -> Design:
        return Design.stacked([self.source.design, self.target.design], [len(self.source), len(self.target)])

    def weights_afresh(self) -> Array:
        """Fitted to the columns of `encoding`, for when it has been narrowed."""
        return fit_weights(
            self.source, self.target, **{**self.options, "columns": list(self.encoding.kinds)}
        )._row_weights

    def generator(self) -> np.random.Generator:
        return generator(self.options["random_state"])

    def shares(self, codes: Array, classes: list[Any], outputs: tuple[Array, Array] | None) -> ClassShares:
        estimator = build(*(self.options[name] for name in ("method", "random_state", "n_components")))
        return shares_in(self.source, codes, classes, self.target, self.encoding, estimator, self.generator(), outputs)
