"""A conditional density as a mixture of components, from which everything else about it follows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import gammaln, ndtr, ndtri, stdtr, stdtrit

from ratiokit._core import Array, InputError, blocks, in_threads
from ratiokit._core.checks import as_numbers
from ratiokit._core.floats import log_sum_exp
from ratiokit._core.kernels import GaussianKernel
from ratiokit._core.scaling import Scaler
from .standardiser import Trends

_BLOCK_ROWS = 1024  # times the components, they stay in cache
_MARGIN = 1e-6  # keeps a root strictly inside its bracket
_LEVELS = 1e-300, 1 - 1e-16  # that have a finite normal score
_TOLERANCE = 1e-9  # of the normal score of a quantile's probability


@dataclass(frozen=True)
class Placement:
    """Some rows' `location` and `scale` for each response column, and the log weight of each component."""

    location: Array
    scale: Array
    log_weights: Array

    @cached_property
    def weights(self) -> Array:
        return np.exp(self.log_weights)


@dataclass(frozen=True)
class Expert:
    """y = location(x) + scale(x) · (e @ shape), where e is one of the components at `means`, of this `width`.

    Components are Gaussian, or, with finite `freedom`, Student's t in each column.
    """

    place: Callable[[Array, Trends], Placement]
    shape: Array
    means: Array
    width: float
    freedom: float = np.inf

    def standard_logpdf(self, e: Array, log_weights: Array) -> Array:
        if np.isinf(self.freedom):
            exponents = GaussianKernel(self.means, self.width, double=True).exponents(e)
            logs = log_sum_exp(log_weights + exponents) - e.shape[1] * np.log(2 * np.pi) / 2
        else:
            v = self.freedom
            constant = gammaln((v + 1) / 2) - gammaln(v / 2) - np.log(v * np.pi) / 2
            components = constant - (v + 1) / 2 * np.log1p(((e[:, None] - self.means) / self.width) ** 2 / v)
            logs = log_sum_exp(log_weights + components.sum(axis=2))
        return logs - e.shape[1] * np.log(self.width)

    def logpdf(self, at: Placement, y: Array) -> Array:
        e = (y - at.location) / at.scale @ np.linalg.inv(self.shape)
        return self.standard_logpdf(e, at.log_weights) - np.log(at.scale).sum(axis=1) - np.linalg.slogdet(self.shape)[1]

    def cdf(self, at: Placement, y: Array, rows: Array) -> Array:
        e = (y - at.location[rows, 0]) / at.scale[rows, 0] / self.shape[0, 0]
        z = (e[:, None] - self.means[:, 0]) / self.width
        return np.einsum("ij,ij->i", at.weights[rows], ndtr(z) if np.isinf(self.freedom) else stdtr(self.freedom, z))

    def standard_quantile(self, q: Array) -> Array:
        return ndtri(q) if np.isinf(self.freedom) else stdtrit(self.freedom, q)

    def bracket(self, at: Placement, q: Array) -> Array:
        """The lowest and the highest of the components' own quantiles, between which the mixture's must lie."""
        z = self.width * self.standard_quantile(q)
        ends = np.array([[self.means.min() - _MARGIN], [self.means.max() + _MARGIN]]) + z
        if len(self.means) > 1 and np.isinf(self.freedom):
            # Cantelli's inequality is often tighter: μ − σ √((1 − q) / q) ≤ quantile ≤ μ + σ √(q / (1 − q)).
            mean, square = (at.weights @ np.c_[self.means, self.means**2]).T
            spread, odds = np.sqrt(np.maximum(square - mean**2, 0) + self.width**2), np.sqrt(q / (1 - q))
            ends = np.array([np.maximum(ends[0], mean - spread / odds), np.minimum(ends[1], mean + spread * odds)])
        return at.location[:, 0] + at.scale[:, 0] * self.shape[0, 0] * ends

    def mean(self, at: Placement) -> Array:
        return at.location + at.scale * (at.weights @ self.means @ self.shape)

    def sample(self, at: Placement, rng: np.random.Generator) -> Array:
        component, size = (at.log_weights + rng.gumbel(size=at.log_weights.shape)).argmax(axis=1), at.location.shape
        noise = rng.normal(size=size) if np.isinf(self.freedom) else rng.standard_t(self.freedom, size)
        return at.location + at.scale * ((self.means[component] + self.width * noise) @ self.shape)


@dataclass(frozen=True)
class Mixture:
    """Experts on scaled inputs and responses, answering in the data's own units."""

    experts: list[Expert]
    weights: Array
    inputs: Scaler
    response: Scaler

    def logpdf(self, X: Array, y: Any) -> Array:
        X, values = self._paired(X, y)

        def block(at: slice, places: list[Placement]) -> Array:
            logs = [expert.logpdf(place, values[at]) for expert, place in zip(self.experts, places, strict=True)]
            return log_sum_exp(np.transpose(logs) + np.log(self.weights))

        return self._map(X, block) - np.log(self.response.scale).sum()

    def cdf(self, X: Array, y: Any) -> Array:
        self._check_single("cdf")
        X, values = self._paired(X, y)
        return self._map(X, lambda at, places: self._cdf(places, values[at, 0], np.arange(at.stop - at.start)))

    def quantile(self, X: Array, q: Any) -> Array:
        self._check_single("quantile")
        levels = checked_levels(q)
        return self.inverse_cdf(X, np.broadcast_to(levels.ravel(), (len(X), levels.size))).reshape(
            len(X), *levels.shape
        )

    def inverse_cdf(self, X: Array, levels: Array) -> Array:
        """The quantiles at a row of levels for each row of X."""

        def root(places: list[Placement], level: Array) -> Array:
            ends = np.vstack([expert.bracket(place, level) for expert, place in zip(self.experts, places, strict=True)])
            return find_root(
                # On the normal scale a distribution function is nearly straight, so few steps are needed.
                lambda y, rows, score: ndtri(np.clip(self._cdf(places, y, rows.astype(int)), *_LEVELS)) - score,
                (ends.min(axis=0), ends.max(axis=0)),
                args=(np.arange(len(level)), ndtri(np.clip(level, *_LEVELS))),
                tolerances={"fatol": _TOLERANCE},
            ).x

        found = self._map(X, lambda at, places: np.transpose([root(places, level) for level in levels[at].T]))
        return self.response.inverse(found)

    def expectation(self, X: Array, function: Callable[[Array], Array], nodes: Array) -> Array:
        """The mean of a function of a single response, over these quantiles of each component."""

        def of_expert(expert: Expert, at: Placement) -> Array:
            e = (expert.means + expert.width * expert.standard_quantile(nodes)) * expert.shape[0, 0]
            y = self.response.inverse(at.location[:, None] + at.scale[:, None] * e)
            return (at.weights * function(y).mean(axis=2)).sum(axis=1)

        return self._map(X, lambda _, places: self.weights @ list(map(of_expert, self.experts, places)))

    def mean(self, X: Array) -> Array:
        def block(_: slice, places: list[Placement]) -> Array:
            return np.tensordot(
                self.weights, [expert.mean(place) for expert, place in zip(self.experts, places, strict=True)], 1
            )

        return self._unscaled(self._map(X, block))

    def sample(self, X: Array, rng: np.random.Generator) -> Array:
        rngs = rng.spawn(len(X) // _BLOCK_ROWS + 1)

        def block(at: slice, places: list[Placement]) -> Array:
            draw, count = rngs[at.start // _BLOCK_ROWS], at.stop - at.start
            found = np.array([expert.sample(place, draw) for expert, place in zip(self.experts, places, strict=True)])
            return found[draw.choice(len(found), count, p=self.weights), np.arange(count)]

        return self._unscaled(self._map(X, block))

    def _map(self, X: Array, work: Callable[[slice, list[Placement]], Array]) -> Array:
        def block(at: slice) -> Array:
            rows, trends = self.inputs(X[at]), Trends()
            return work(at, [expert.place(rows, trends) for expert in self.experts])

        return np.concatenate(list(in_threads(block, blocks(len(X), _BLOCK_ROWS))))

    def _cdf(self, places: list[Placement], y: Array, rows: Array) -> Array:
        found = [expert.cdf(place, y, rows) for expert, place in zip(self.experts, places, strict=True)]
        return np.clip(self.weights @ found, 0, 1)

    def _paired(self, X: Array, y: Any) -> tuple[Array, Array]:
        X, values = paired(X, y, len(self.response.scale))
        return X, self.response(values)

    def _unscaled(self, values: Array) -> Array:
        values = self.response.inverse(values)
        return values[:, 0] if values.shape[1] == 1 else values

    def _check_single(self, name: str) -> None:
        if len(self.response.scale) > 1:
            raise InputError(f"{name} needs a response of one column. With several, use pdf or sample.")


def paired(X: Array, y: Any, width: int) -> tuple[Array, Array]:
    """Rows and their responses. A single one of either serves all of the other."""
    values = as_numbers("y", y)
    if values.ndim < 2:
        values = values.reshape((-1, 1) if width == 1 else (1, -1))
    fits = values.shape[1:] == (width,) and (len(values) in (1, len(X)) or len(X) == 1)
    if not fits or not len(values) or np.isnan(values).any():
        raise InputError(
            f"y must hold {width} number(s) for each of the {len(X):,} rows of X, with none missing. "
            f"Its shape is {np.shape(y)}."
        )
    size = len(values) if len(X) == 1 else len(X)
    return np.broadcast_to(X, (size, X.shape[1])), np.broadcast_to(values, (size, width))


def checked_levels(q: Any) -> Array:
    levels = as_numbers("q", q)
    if levels.ndim > 1 or not levels.size or not ((levels > 0) & (levels < 1)).all():
        raise InputError(f"q must be a number strictly between 0 and 1, or a list of them, not {q!r}.")
    return levels
