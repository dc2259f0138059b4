"""The inputs of a source and a target, under the kind of shift that is assumed between them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np

from ratiokit._core import Array, InputError, check_choice, generator
from ratiokit._core.samples import draw
from ratiokit._ratios.methods import build
from ratiokit._shift.labels import ClassShares, shares_in
from ratiokit._shift.weights import ImportanceWeights, importance_weights
from ratiokit._tables import Encoding, Table, aligned

Shift = Literal["covariate", "label"]

_TARGET_ROWS = 10_000  # their mean score errs far less than the source's


@dataclass(frozen=True)
class Inputs:
    """`judged` are the positions of a bounded sample of the target. Under label shift there is no `importance`."""

    source: Table
    target: Table
    judged: Array
    encoding: Encoding
    importance: ImportanceWeights | None
    options: Mapping[str, Any]

    @classmethod
    def of(cls, source: Table, target: Table, shift: Shift, has_classes: bool, options: Mapping[str, Any]) -> Self:
        """`options` are those of `importance_weights`."""
        (source, target), importance = aligned([source, target]), None
        if check_choice("shift", shift, get_args(Shift)) == "covariate":
            importance = importance_weights(source, target, **options)
            encoding = importance._populations.encoding  # without bands, since the user's model gets it
        elif has_classes:
            encoding = Encoding.fit([source, target], columns=options["columns"], exclude=options["exclude"])
        else:
            raise InputError("shift=label is a change in the shares of classes, and this response is a number.")
        judged = draw(len(target), _TARGET_ROWS, generator(options["random_state"]))
        return cls(source, target, judged, encoding, importance, options)

    @cached_property
    def features(self) -> tuple[Array, Array]:
        """Of the source, and of the judged rows."""
        return self.encoding.encode(self.source), self.encoding.encode(self.target[self.judged])

    def weights_afresh(self) -> Array:
        """Fitted to the columns of `encoding`, for when it has been narrowed."""
        options = {**self.options, "columns": list(self.encoding.kinds)}
        return importance_weights(self.source, self.target, **options).weights

    def generator(self) -> np.random.Generator:
        return generator(self.options["random_state"])

    def shares(self, codes: Array, classes: list[Any], outputs: tuple[Array, Array] | None) -> ClassShares:
        method, seed, n_components = (self.options[name] for name in ("method", "random_state", "n_components"))
        estimator, rng = build(method, seed, n_components), self.generator()
        return shares_in(self.source, codes, classes, self.target, self.judged, self.encoding, estimator, rng, outputs)
