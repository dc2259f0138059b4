"""The rule that gives a source row its weight, and how it is fitted."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from itertools import compress

import numpy as np
from scipy.optimize import brentq

from ratiokit._core import Array, InputError, warn
from ratiokit._core.samples import effective_size
from ratiokit._core.scaling import Scaler
from ratiokit._core.spectrum import Spectrum
from ratiokit._display import listing, number
from ratiokit._ratios.base.held_out import MIN_EVIDENCE, held_out_ratio
from ratiokit._ratios.base.protocol import RatioEstimator, ratio_at
from ratiokit._ratios.overlap import uncovered_share
from ratiokit._shift.codes import warn_of_codes
from ratiokit._tables import Encoding, Table
from .balance import Reference, named
from .margins import ROUNDED
from .quantities import Quantities
from .ranges import out_of_range
from .sampled import Drawn, Sampled
from .tilt import NO_RIDGE, Tilt
from .unanswered import Donors, skipped_shares

MAX_CALIBRATED = 1000  # means and shares; each Newton step is cubic in them
_PRECISION = 4.0  # the soft tilt's ridge, times the effective size: a prior precision on its coefficients
_REACH = 10.0  # standard deviations, so that one wild row cannot take up the whole tilt
_CHANCE_VARIANCE = 0.3  # the most that balancing by chance alone may give the weights, however many the columns
_LEAST_RATIO = 1e-6  # least squares clips ratios at 0, and no tilt could lift such a row again
_NEAR, _EXACT = 1e-4, 1e-9  # tolerances of the soft and the exact tilt, in standard deviations
_MISSED = 1e-6  # standard deviations
_FALLBACK_RIDGE = 0.01  # chasing a target out of reach piles all weight on a few rows; this gets near without that


@dataclass(frozen=True)
class Ratio:
    """A fitted estimator of target density / source density, flattened by `exponent`."""

    estimator: RatioEstimator
    donors: Donors
    exponent: float

    def __call__(self, table: Table) -> Array:
        ratio = self.donors.averaged(partial(ratio_at, self.estimator), table)
        return np.maximum(ratio if self.exponent == 1 else ratio**self.exponent, _LEAST_RATIO)

    def held_out(self, positions: Array, values: Array, part: Table) -> Array:
        """A fit pulls the ratio down at its own denominator rows, so those at `positions` get held-out `values`."""
        own = slice(*np.searchsorted(positions, [part.start, part.start + len(part)]))
        ratio = np.empty(len(part)) if len(positions[own]) == len(part) else self(part)
        ratio[positions[own] - part.start] = np.maximum(values[own], _LEAST_RATIO)
        return ratio


@dataclass(frozen=True)
class Weighting:
    """weight = exact tilt(design × soft tilt(ratio)^power). The exact tilt also scales the weights, and caps them.

    There is no ratio where held-out rows showed none, and neither it nor a soft tilt for margins.
    """

    encoding: Encoding
    ratio: Ratio | None
    soft: Tilt | None
    power: float
    exact: Tilt

    def __call__(self, source: Sampled) -> Array:
        self.encoding.check(source.table)
        ratio = source.table.derive(self.ratio or _ones)
        return self.exact(
            source.table, source.weights * (self.soft(source.table, ratio) if self.soft else 1) ** self.power
        )

    @property
    def tilts(self) -> list[Tilt]:
        return [self.soft, self.exact] if self.soft else [self.exact]


@dataclass(frozen=True)
class Fit:
    """A fitted rule, the source's own weights, and what the held-out ratios say of them."""

    rule: Weighting
    weights: Array
    full_weights: Array  # before flattening and capping, which trade bias for variance
    uncovered: float = 0.0
    out_of_range: dict[Hashable, float] = field(default_factory=dict)


def fit_to_rows(
    source: Sampled,
    target: Sampled,
    quantities: Quantities,
    calibrated: Reference,
    estimator: RatioEstimator,
    power: float,
    cap: float,
    rng: np.random.Generator,
    begin: Callable[[str], object],
) -> Fit:
    begin("Fitting the ratio")
    drawn, wanted_rows = (each.draw(rng, estimator.max_task_rows) for each in (source, target))
    donors = Donors(quantities.encoding, _skipped_columns(quantities), drawn.table, rng)
    filled = drawn._replace(table=donors.filled(drawn.table, rng))
    numerator = target.growing(wanted_rows, quantities, rng)
    denominator = source.growing(filled, lambda table: quantities(donors.filled(table, rng)), rng)
    held_out = held_out_ratio(estimator, numerator, denominator)

    begin("Weighting the rows")
    rule = Ratio(estimator, donors, held_out.exponent) if held_out.evidence >= MIN_EVIDENCE else None
    answered = ~donors.gaps(drawn.table)
    own = (drawn.positions[answered], held_out.denominator[answered])
    ratio = source.table.derive(partial(rule.held_out, *own) if rule else _ones)
    pooled = np.vstack([numerator.rows, denominator.rows])
    features = quantities.scaled(_scaler(quantities, pooled, _REACH))
    noise = 1 / effective_size(source.weights * ratio) + 1 / target.size
    ridge = _PRECISION * noise if rule else _ridge_against_chance(features(filled.table), noise)
    mean = features.moments(target.table, target.design, second=False).mean
    start = denominator.shares * (np.maximum(held_out.denominator, _LEAST_RATIO) if rule else 1)
    fair = _fair_weights(features, filled.table, start, mean, ridge)
    wanted = _with_skipped(quantities, features, mean, source, drawn, fair)
    soft = Tilt.fit(features, source.table, source.weights * ratio, wanted, ridge, _NEAR)
    ratio = soft(source.table, ratio)

    begin("Calibrating")
    weights = source.weights * (ratio if power == 1 else ratio**power)
    exact = _calibration(calibrated, source, weights, cap, drawn, fair)
    final = exact(source.table, weights)
    is_full = power == 1 and float(final.max()) < cap
    uncovered = uncovered_share(held_out, numerator, denominator) if rule else 0.0
    weighting = Weighting(quantities.encoding, rule, soft, power, exact)
    full = final if is_full else source.weights * ratio
    warn_of_codes(quantities.encoding, drawn.side, wanted_rows.side)
    return Fit(weighting, final, full, uncovered, out_of_range(quantities.encoding, drawn, wanted_rows))


def fit_to_margins(
    source: Sampled, margins: Reference, encoding: Encoding, cap: float, rng: np.random.Generator
) -> Fit:
    drawn, quantities = source.draw(rng), margins.quantities
    names = [name for name in encoding.kinds if source.table.columns[name].gaps.any()]
    filled = Donors(encoding, names, drawn.table, rng).filled(drawn.table, rng)
    scaler = _scaler(quantities, quantities(filled))
    start, ridge = drawn.sample(quantities).shares, _PRECISION / source.size
    fair = _fair_weights(quantities.scaled(scaler), filled, start, scaler(margins.mean), ridge)
    exact = _calibration(margins, source, source.weights, cap, drawn, fair)
    weights = exact(source.table, source.weights)
    return Fit(Weighting(encoding, None, None, 1, exact), weights, weights)


def _ones(table: Table) -> Array:
    return np.ones(len(table))


def _skipped_columns(quantities: Quantities) -> list[Hashable]:
    return [name for name, _ in compress(quantities.labels, quantities.skipped & quantities.is_mark)]


def _scaler(quantities: Quantities, rows: Array, reach: float = np.inf) -> Scaler:
    """To about unit spread. An indicator that the rows never set is scaled as any other."""
    found, is_share = Scaler.fit(rows), np.array([bool(category) for _, category in quantities.labels], bool)
    return Scaler(found.center, np.where(is_share, 0.5, found.scale), reach)


def _ridge_against_chance(rows: Array, noise: float) -> float:
    """The usual ridge, raised if need be, since gaps of variance `noise` give the weights noise · Σ (v / (v + λ))²."""
    least = _PRECISION * noise
    if noise * rows.shape[1] <= _CHANCE_VARIANCE:
        return least
    variances = Spectrum.of(np.cov(rows.T)).values

    def excess(ridge: float) -> float:
        return float(noise * np.sum((variances / (variances + ridge)) ** 2) - _CHANCE_VARIANCE)

    return least if excess(least) <= 0 else float(brentq(excess, least, variances.sum() / _CHANCE_VARIANCE + least))


def _fair_weights(features: Quantities, filled: Table, start: Array, mean: Array, ridge: float) -> Array:
    """The weights of a sample whose unanswered questions have been filled in. Without any, nothing needs them."""
    return Tilt.fit(features, filled, start, mean, ridge, _NEAR)(filled, start) if features.skipped.any() else start


def _with_skipped(
    quantities: Quantities, features: Quantities, mean: Array, source: Sampled, drawn: Drawn, fair: Array
) -> Array:
    """The mean to want of the scaled `features`, where `mean` is that of the rows that have an answer."""
    if not quantities.skipped.any():
        return mean
    share = skipped_shares(quantities, source, drawn, fair)
    return (1 - share) * mean + share * features.blank


def _calibration(wanted: Reference, source: Sampled, weights: Array, cap: float, drawn: Drawn, fair: Array) -> Tilt:
    """The tilt that matches `wanted` exactly within the cap, or else comes near, with a warning."""
    table, quantities, positive = source.table, wanted.quantities, float((weights > 0).mean())
    if cap * positive < 1:
        raise InputError(f"max_weight must be at least {1 / positive:.4g} here, since some rows have a weight of 0.")
    if not quantities.labels:
        return Tilt.fit(quantities, table, weights, wanted.mean, NO_RIDGE, _EXACT, cap)
    scaler = _scaler(quantities, quantities(drawn.table))
    features = quantities.scaled(scaler)
    mean = _with_skipped(quantities, features, scaler(wanted.filled_mean), source, drawn, fair)
    # No weights move a mean along a direction in which the source does not vary.
    spectrum = Spectrum.of(features.moments(table, weights).covariance)
    fit = partial(Tilt.fit, features, table, weights, mean, cap=cap, axes=spectrum.vectors[:, spectrum.values > _EXACT])
    tilt = fit(NO_RIDGE, _EXACT)
    is_capped = not tilt.converged and cap < np.inf and fit(NO_RIDGE, _EXACT, cap=np.inf).converged
    tilt = tilt if tilt.converged else fit(_FALLBACK_RIDGE, _EXACT)
    balance = wanted.balance(table, source.design, tilt(table, weights)).query("fitted")
    missed = balance[balance.gap_after.abs() > _MISSED].sort_values("gap_after", key=abs, ascending=False)
    # Published shares that agree but for their rounding cannot all be met to the digit.
    is_rounding = (
        np.isnan(wanted.variance).all() & (missed.category != "") & (abs(missed.after - missed.target) < ROUNDED / 2)
    )
    if len(missed) and not (tilt.ridge == NO_RIDGE and is_rounding.all()):
        misses = [f"{named(row)} is {number(row.after)} for {number(row.target)}" for row in missed.itertuples()]
        cause, remedy = (
            (f"No weights within max_weight={cap:g} can match the target exactly", "Raise max_weight")
            if is_capped
            else ("The source lacks the rows to match the target exactly", "Merge rare categories")
        )
        warn(f"{cause}: {listing(misses, 3)}. {remedy}, or match fewer columns.")
    return tilt
