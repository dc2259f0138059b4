"""A figure with its influence values, from which its standard error and its interval follow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ratiokit._core import TINY, Array
from ratiokit._tables import Design
from .variance import LEAST_SLACK, critical_value, sampling_variance

JACKKNIFE_FOLDS = 20  # each costs an evaluation of the statistic


@dataclass(frozen=True)
class Estimate:
    """A number, or a vector of them, whose sampling error is about the sum of the rows of `influence`.

    Attributes
    ----------
    influence
        A row for each row of `design`. Under the plain design the rows are independent, and may be sums of several.
    allowances
        By name, the size of each further error that no influence value shows, such as a bias. They add in squares.
    max_freedom
        Bounds the degrees of freedom, where few rows lie behind many influence values.
    """

    value: Any
    influence: Array
    design: Design = field(default_factory=Design)
    allowances: Mapping[str, Any] = field(default_factory=dict)
    max_freedom: Any = np.inf

    @classmethod
    def mean(cls, values: Array, design: Design, at: Array, weights: Array | None = None) -> Self:
        """The mean of the `values` of the rows `at` of a stacked design, under `weights` or else the design's own."""
        design_weights = np.asarray(design.weights)
        weights = design_weights[at] if weights is None else weights
        shares = weights / weights.sum()
        if design.groups is not None:
            leverage = np.bincount(design.groups[at], shares)[design.groups[at]]
        else:
            leverage = shares if design.counts is None else shares / design.counts[at]
        # The mean lies nearer to a heavy row or group than the truth does, which √(1 − leverage) undoes.
        value, influence = shares @ values, np.zeros((len(design_weights), *values.shape[1:]))
        influence[at] = ((values - value).T * shares / np.sqrt(np.maximum(1 - leverage, LEAST_SLACK))).T
        return cls(value, influence, design)

    @classmethod
    def jackknife(cls, statistic: Callable[[Array], float], folds: Sequence[Array], design: Design) -> Self:
        """A `statistic` of factors on the rows' weights, with the pseudo-values of deleting each fold for influence.

        Of a row that stands for c observations only the part 1/√c is deleted, which has their variance.
        """
        part = 1.0 if design.counts is None or design.groups is not None else np.minimum(design.counts**-0.5, 1)
        replicates = np.array([statistic(1 - part * fold) for fold in folds])
        deviations = np.nan_to_num(np.nanmean(replicates) - replicates)  # a score may be undefined without some rows
        return cls(statistic(np.ones(len(folds[0]))), deviations * np.sqrt(1 - 1 / len(folds)))

    def __add__(self, other: "Estimate") -> "Estimate":
        return self._joined(other, self.value + other.value, 1, 1)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self._joined(other, self.value - other.value, 1, -1)

    def __truediv__(self, other: "Estimate") -> "Estimate":
        return self._joined(other, ratio := self.value / other.value, 1 / other.value, -ratio / other.value)

    def transformed(self, value: Any, slope: Any) -> "Estimate":
        """A smooth function of it, from the function's `value` and `slope` there: the delta method."""
        allowances = {name: slope * size for name, size in self.allowances.items()}
        return replace(self, value=value, influence=self.influence * slope, allowances=allowances)

    def allowing(self, **allowances: Any) -> "Estimate":
        return replace(self, allowances={**self.allowances, **allowances})

    @cached_property
    def standard_error(self) -> Any:
        return np.sqrt(self._sampling[0] + sum(size**2 for size in self.allowances.values()))

    @property
    def critical_value(self) -> Any:
        return critical_value(np.minimum(self._sampling[1], self.max_freedom))

    def interval(self, low: float = -np.inf, high: float = np.inf) -> tuple[Any, Any]:
        """Student's 95% interval, within the values that are possible."""
        margin = self.critical_value * self.standard_error
        return np.clip(self.value - margin, low, high).tolist(), np.clip(self.value + margin, low, high).tolist()

    def implied_error(self, low: Any, high: Any) -> Any:
        """The standard error that an interval's width implies, where that was formed on another scale."""
        return (high - low) / (2 * self.critical_value)

    def proportion_interval(self, size: Array, about: Array | None = None) -> tuple[Array, Array]:
        """Wilson's, for a proportion, or `about` another value with the same precision. It stays within [0, 1].

        It is that of a plain sample with this variance. A proportion of 0 or 1 shows none, and takes the `size` given.
        """
        t, binomial, share = self.critical_value, self.value * (1 - self.value), self.value if about is None else about
        n = np.where(binomial > TINY, binomial / np.maximum(self.standard_error, TINY) ** 2, size)
        middle = share + t**2 / (2 * n)
        half = t * np.sqrt(np.maximum(share * (1 - share), 0) / n + t**2 / (4 * n**2))
        return np.clip((middle - half) / (1 + t**2 / n), 0, share), np.clip((middle + half) / (1 + t**2 / n), share, 1)

    @cached_property
    def _sampling(self) -> tuple[Array, Array]:
        return sampling_variance(self.influence, self.design)

    def _joined(self, other: "Estimate", value: Any, own_slope: Any, other_slope: Any) -> "Estimate":
        """A function of two estimates from the same rows."""
        first, second = self.transformed(value, own_slope), other.transformed(value, other_slope)
        names = {**first.allowances, **second.allowances}
        allowances = {name: first.allowances.get(name, 0) + second.allowances.get(name, 0) for name in names}
        freedom = np.minimum(self.max_freedom, other.max_freedom)
        return Estimate(value, first.influence + second.influence, self.design, allowances, freedom)
