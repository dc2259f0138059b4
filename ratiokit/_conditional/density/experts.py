"""The experts that `conditional_density` blends: densities of what a trend and a spread leave."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import call

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from ratiokit._core import TINIEST, Array, Seed, generator, in_threads, note, with_options
from ratiokit._core.bases import Basis, Chain, projected
from ratiokit._core.floats import log_sum_exp
from ratiokit._core.samples import WeightedRows, distinct_rows, draw, group_codes
from ratiokit._core.scaling import clip
from ratiokit._core.stack import Learned
from ratiokit._core.stack.models import Examples
from ratiokit._core.trend import Trend
from ratiokit._tables.possible import Possible, censored_ends
from .base import DensityEstimator
from .kernel_density import TUNING_ROWS, Gate, KernelDensity
from .mixture import Expert, Mixture, Placement
from .point_masses import PointMassMixture, point_masses_of
from .restricted import Restricted
from .standardiser import Standardiser, Trends, fit_standardiser
from .support import Support
from .training import Training

_N_CENTERS = 120  # of each LSCDE
_WIDTHS = np.geomspace(0.7, 0.06, 8)  # of a component, in standard deviations of the residual
_PENALTIES = np.array([0.3, 0.01])  # firm and light
_LEAST_WEIGHT = 0.01  # a smaller one is not worth its time in prediction
# Standard deviations. A response beyond is clipped, or it alone would set the trend and spread.
_WILD = 50.0
# The inputs' bandwidths at each stage. The more that trend and spread have taken out, the less is local.
_ON_STANDARD, _ON_DETRENDED, _ON_PLAIN = [30, 1, 0.4], [0.5, 0.2, 0.1], [0.5, 0.25, 0.12]
_WIDTH_TOLERANCE = 0.01  # which costs a ten-thousandth of a nat


@dataclass(frozen=True)
class _Placer:
    columns: list[Standardiser]
    gate: Gate | None = None
    scales: Array | None = None

    def __call__(self, rows: Array, trends: Trends) -> Placement:
        rows = clip(rows)
        location, scale = np.array([column(rows, trends) for column in self.columns]).transpose(1, 2, 0)
        return Placement(
            location, scale, np.zeros((len(rows), 1)) if self.gate is None else self.gate(rows * self.scales)
        )


class _Residuals:
    """The held-out, whitened residuals under some standardisers, and experts for their density."""

    def __init__(self, data: Training, columns: list[Standardiser]) -> None:
        self._data, self._columns = data, columns
        location, scale = np.array([column.held_out(len(data.y)) for column in columns]).transpose(1, 2, 0)
        raw = (data.y - location) / scale
        # Rounding is noise too, and keeps the covariance definite when the fit is exact.
        floor = data.least / np.median(scale, axis=0)
        self._shape = np.linalg.cholesky((raw.T * data.shares) @ raw + np.diag(floor**2)).T
        self._e, self._least = raw @ np.linalg.inv(self._shape), float((floor / np.diag(self._shape)).max())
        log_volume = np.log(scale[:TUNING_ROWS]).sum(axis=1) + np.log(np.diag(self._shape)).sum()
        self._charge = log_volume + sum(column.optimism for column in columns)

    def parametric(self, freedom: float) -> tuple[Expert, Array]:
        """A single component at 0, of the width that is most likely."""
        e, shares = self._e[:TUNING_ROWS], self._data.shares[:TUNING_ROWS]

        def expert(width: float) -> Expert:
            return Expert(_Placer(self._columns), self._shape, np.zeros((1, e.shape[1])), width, freedom)

        def logs(width: float) -> Array:
            return expert(width).standard_logpdf(e, np.zeros((len(e), 1)))

        width = minimize_scalar(
            lambda each: -shares @ logs(each), bounds=(min(self._least, 1), 2), options={"xatol": _WIDTH_TOLERANCE}
        ).x
        return expert(width), logs(width) - self._charge

    def kernels(self, scales: Array, bandwidths: list[float]) -> tuple[Expert, Array]:
        """LSCDE, given the inputs in units of their own bandwidths."""
        inputs, widths = clip(self._data.inputs) * scales, np.unique(np.maximum(_WIDTHS, self._least))[::-1]
        density = KernelDensity.fit(
            inputs,
            self._e,
            self._data.shares,
            _N_CENTERS,
            np.array(bandwidths),
            widths,
            _PENALTIES,
            groups=self._data.groups,
        )
        expert = Expert(_Placer(self._columns, density.gate, scales), self._shape, density.means, density.width)
        return expert, density.held_out - self._charge


@with_options
class BlendedDensity(DensityEstimator):
    """The estimator behind `conditional_density`: six experts, weighted by their held-out likelihood."""

    standardize = True
    _fitting_rows = 20_000

    random_state: Seed = 0
    n_jobs: int | None = None

    def _fit_rows(self, rows: WeightedRows, response: Array, rng: np.random.Generator) -> Restricted:
        possible, self._point_masses = [Possible.of(each) for each in response.T], dict[float, float]()
        if len(possible) == 1 and np.ptp(response):
            return Restricted(self._fit_column(rows, response[:, 0], possible[0], rng), possible)
        if any(len(point_masses_of(each)) for each in response.T) and np.ptp(response, axis=0).all():
            note(
                "point_mass",
                "A column of y has a point mass, which a joint density smooths over. Fit it by itself.",
            )
        return Restricted(self._fit(Training.of(rows, response, self._fitting_rows, rng)), possible)

    def _fit_column(
        self, rows: WeightedRows, y: Array, possible: Possible, rng: np.random.Generator
    ) -> Mixture | PointMassMixture:
        """Point masses get their probabilities from a classifier, and the experts model the other rows.

        Whole numbers are first spread evenly over what rounds to them (Machado and Santos Silva, 2005).
        """
        points = point_masses_of(y, censored_ends(y) if possible.step else (possible.low, possible.high))
        half = possible.step / 2
        self._point_masses = {value: float(np.average(y == value, weights=rows.weights)) for value in points.tolist()}
        is_rest = ~np.isin(y, points)
        probabilities, log_loss = _point_probabilities(
            rows, np.where(is_rest, len(points), np.searchsorted(points, y)), len(points), rng
        )
        if not is_rest.any():
            self._weights = dict[str, float]()
            self._log_likelihood = -log_loss
            return PointMassMixture(points, probabilities, None, Support(), (np.nan, np.nan))
        share, rows, y = np.average(is_rest, weights=rows.weights), rows[is_rest], y[is_rest]
        low = (points[points < y.min()] + half).max(initial=possible.low - half)
        high = (points[points > y.max()] - half).min(initial=possible.high + half)
        is_sure = bool(((points < y.min()) | (points > y.max())).any())
        if half:
            groups = group_codes([rows.groups], [len(y)])  # copies of a row stay equal
            same = np.arange(len(y)) if groups is None else distinct_rows(np.c_[groups, y, rows.rows])[1]
            y = y + rng.uniform(-half, half, len(y))[same]
        support = Support.fit(rows, y, low, high, rng, is_sure=is_sure)
        rest = self._fit(Training.of(rows, support.to_line(y)[:, None], self._fitting_rows, rng))
        self._log_likelihood = float(share * (self._log_likelihood + rows.shares @ support.log_slope(y)) - log_loss)
        if support.is_line and not len(points):
            return rest
        at = draw(len(y), self._fitting_rows, rng)
        return PointMassMixture(points, probabilities, rest, support, (y.min(), y.max())).matched(rows[at], y[at])

    def _fit(self, data: Training) -> Mixture:
        data = replace(
            data, y=clip(data.y, _WILD), others=(clip(data.others[0]), clip(data.others[1], _WILD), data.others[2])
        )
        jobs = _expert_jobs(data, generator(self.random_state))
        experts, logs = zip(*in_threads(call, jobs.values()), strict=True)
        held_out = np.transpose(logs)
        counts = data.shares[:TUNING_ROWS] / data.shares[:TUNING_ROWS].mean()
        weights = _stacking_weights(held_out, counts)
        kept = np.flatnonzero(weights)
        likelihood = np.average(log_sum_exp(held_out[:, kept] + np.log(weights[kept])), weights=counts)
        self._weights = dict(zip(jobs, weights.tolist(), strict=True))
        self._log_likelihood = float(likelihood - np.log(data.scalers[1].scale).sum())
        return Mixture([experts[at] for at in kept], weights[kept], *data.scalers)


def _point_probabilities(
    rows: WeightedRows, labels: Array, count: int, rng: np.random.Generator
) -> tuple[Basis, float]:
    """Of each of `count` point masses and then of the rest, given the inputs; and their held-out log-loss."""
    if not count:
        return _certain, 0.0
    n_classes = int(labels.max()) + 1  # there may be no rest
    learned = Learned.fit(rows.rows, labels, rng, n_classes=n_classes, weights=rows.weights, groups=rows.groups)
    log_loss = -rows.shares @ np.log(np.maximum(learned.held_out[np.arange(len(labels)), labels], TINIEST))
    return Chain(learned, projected(np.eye(n_classes, count + 1))), float(log_loss)


def _certain(rows: Array) -> Array:
    return np.ones((len(rows), 1))


def _expert_jobs(data: Training, rng: np.random.Generator) -> dict[str, Callable[[], tuple[Expert, Array]]]:
    """By its name, the job that gives each expert and its held-out log-densities."""
    rows = clip(data.inputs)
    others = [Examples(data.others[0], weights=data.others[2], y=y) for y in data.others[1].T]
    fits = in_threads(
        lambda job: fit_standardiser(rows, data.shares, data.groups, *job),
        zip(data.y.T, data.least, others, rng.spawn(len(others)), strict=True),
    )
    full, on_trend, on_spread = zip(*fits, strict=True)
    spread_scales = np.max(on_spread, axis=0)
    either = np.maximum(np.max(on_trend, axis=0), spread_scales)
    standard = _Residuals(data, list(full))
    line = _Residuals(data, [Standardiser(Trend.linear(rows, y, data.shares, data.groups)) for y in data.y.T])
    detrended = _Residuals(data, [replace(each, spread=None) for each in full])
    plain = _Residuals(data, [Standardiser()] * len(full))
    return {
        "trend and spread, heavy tails": lambda: standard.parametric(3),
        "trend and spread, normal": lambda: standard.parametric(np.inf),
        "line, heavy tails": lambda: line.parametric(5),
        "trend and spread, LSCDE": lambda: standard.kernels(_unit(spread_scales), _ON_STANDARD),
        "trend, LSCDE": lambda: detrended.kernels(_unit(spread_scales), _ON_DETRENDED),
        "LSCDE": lambda: plain.kernels(_unit(either), _ON_PLAIN),
    }


def _unit(scales: Array) -> Array:
    return scales / (np.linalg.norm(scales) or 1)


def _stacking_weights(logs: Array, counts: Array) -> Array:
    """The mixture of held-out densities with the highest likelihood, by EM, with half a row's prior on each.

    The first expert, which has heavy tails, is always kept.
    """
    weights = np.full(logs.shape[1], 1 / logs.shape[1])
    for _ in range(100):
        weights = counts @ softmax(logs + np.log(weights), axis=1) + 0.5
        weights /= weights.sum()
    weights[0] = max(weights[0], 2 * _LEAST_WEIGHT)
    weights[weights < _LEAST_WEIGHT] = 0
    return weights / weights.sum()
