"""A figure with its influence values, from which its standard error and its interval follow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import fdtrc, stdtr

from ratiokit._core import TINIEST, TINY, Array
from ratiokit._core.spectrum import Spectrum
from ratiokit._tables import Design
from .variance import LEAST_SLACK, critical_value, independent_terms, perturbations, sampling_variance

_SINGULAR = 1e-8  # an eigenvalue of a correlation matrix, as of shares that add up to 1
_STEP = 0.2  # of a perturbation, which keeps every weight positive
JACKKNIFE_FOLDS = 20  # each costs an evaluation of the statistic


class Figures(NamedTuple):
    """What a result reports of one number."""

    estimate: float
    interval: tuple[float, float]
    standard_error: float

    def spanning(self, other: "Figures") -> "Figures":
        """With an interval that holds the other's too, and a standard error that grows in proportion."""
        low, high = min(self.interval[0], other.interval[0]), max(self.interval[1], other.interval[1])
        return Figures(
            self.estimate, (low, high), self.standard_error * (high - low) / max(np.ptp(self.interval), TINY)
        )

    def excludes(self, value: float) -> bool:
        return value < self.interval[0] or value > self.interval[1]


@dataclass(frozen=True)
class Estimate:
    """A number, or a vector of them, whose sampling error is about the sum of the rows of `influence`.

    Attributes
    ----------
    influence
        A row for each row of `design`. Under the plain design the rows are independent, and may be sums of several.
    allowances
        By name, the size of each further error that no influence value shows, such as a bias. They add in squares.
        That of a vector may be a matrix R, for the covariance RᵀR.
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

        Of a row that stands for c observations only the part 1/√c is deleted, which has their variance. Under strata
        or replicates, small `perturbations` take the folds' place.
        """
        value = statistic(np.ones(len(folds[0])))
        if design.stratum_codes is not None or design.replicates is not None:
            return cls(
                value,
                np.array([(statistic(1 + _STEP * each) - value) / _STEP for each in perturbations(design, len(folds))]),
            )
        part = 1.0 if design.counts is None or design.groups is not None else np.minimum(design.counts**-0.5, 1)
        replicates = np.array([statistic(1 - part * fold) for fold in folds])
        deviations = np.nan_to_num(np.nanmean(replicates) - replicates)  # a score may be undefined without some rows
        return cls(value, deviations * np.sqrt(1 - 1 / len(folds)))

    @classmethod
    def stacked(cls, parts: Sequence["Estimate"]) -> Self:
        """Numbers from the same rows as one vector. Their allowances count as independent."""
        sizes = [np.sqrt(sum(np.square(size) for size in estimate.allowances.values())) for estimate in parts]
        influence = np.column_stack([estimate.influence for estimate in parts])
        return cls(np.array([each.value for each in parts]), influence, parts[0].design, {"each": np.diag(sizes)})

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

    def contrasted(self, matrix: Array) -> "Estimate":
        """Linear combinations of a vector's entries: one for each row of `matrix`."""
        is_used, freedom = matrix != 0, np.broadcast_to(self.max_freedom, matrix.shape)
        freedom = np.where(is_used, freedom, 0).sum(axis=1)  # Welch's is at most their sum
        allowances = {name: np.nan_to_num(size) @ matrix.T for name, size in self.allowances.items()}
        value = np.where(is_used, matrix * self.value, 0).sum(axis=1)
        return Estimate(value, np.nan_to_num(self.influence) @ matrix.T, self.design, allowances, freedom)

    @property
    def pvalue(self) -> Any:
        """Two-sided, of the value 0."""
        return 2 * stdtr(self.freedom, -np.abs(self.value) / np.maximum(self.standard_error, TINIEST))

    @property
    def joint_pvalue(self) -> float:
        """That all entries are 0, by Wald's test, with Hotelling's F on the degrees of freedom of the covariance.

        Those are q(q + 1) over the variance of its whitened entries (Tipton and Pustejovsky, 2015).
        """
        terms = independent_terms(self.influence, self.design)
        scale = np.maximum(self.standard_error, TINIEST)
        root = np.vstack([terms, *map(np.atleast_2d, self.allowances.values())]) / scale
        whitener = Spectrum.of(root.T @ root).whitener(least=_SINGULAR)
        sizes, rank = np.sum((terms / scale @ whitener) ** 2, axis=1), whitener.shape[1]
        if not rank:
            return float(not np.any(self.value))
        count = max(int(np.count_nonzero(sizes)), 1)
        freedom = min(
            rank * (rank + 1) / max(sizes @ sizes - rank / count, TINY),
            max(count - 1, rank) if sizes.any() else 1 / TINY,
        )
        left = max(freedom - rank + 1, 1)
        return float(
            fdtrc(rank, left, np.sum((self.value / scale @ whitener) ** 2) * left / ((left + rank - 1) * rank))
        )

    def allowing(self, **allowances: Any) -> "Estimate":
        return replace(self, allowances={**self.allowances, **allowances})

    @cached_property
    def standard_error(self) -> Any:
        squares = (np.square(size) for size in self.allowances.values())
        return np.sqrt(self._sampling[0] + sum(each.sum(axis=0) if each.ndim == 2 else each for each in squares))

    @property
    def freedom(self) -> Any:
        return np.minimum(self._sampling[1], self.max_freedom)

    @property
    def critical_value(self) -> Any:
        return critical_value(self.freedom)

    def interval(self, low: float = -np.inf, high: float = np.inf) -> tuple[Any, Any]:
        """Student's 95% interval, within the values that are possible."""
        margin = self.critical_value * self.standard_error
        return np.clip(self.value - margin, low, high).tolist(), np.clip(self.value + margin, low, high).tolist()

    def figures(self, low: float = -np.inf, high: float = np.inf) -> Figures:
        return Figures(float(self.value), self.interval(low, high), float(self.standard_error))

    @property
    def signal_share(self) -> Any:
        """c² / (c² + v), for a correction c of variance v: the factor that gives it the least mean squared error."""
        return self.value**2 / np.maximum(self.value**2 + self.standard_error**2, TINIEST)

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
