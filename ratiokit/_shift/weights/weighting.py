"""The rule that gives a source row its weight, and how it is fitted."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
from scipy.optimize import brentq

from ratiokit._core import Array, Diagnostic, InputError
from ratiokit._core.bases import Basis
from ratiokit._core.scaling import Scaler
from ratiokit._core.spectrum import Spectrum
from ratiokit._display import listing, number
from ratiokit._inference.balance import named
from ratiokit._inference.overlap import check_overlap
from ratiokit._inference.quantities import Quantities
from ratiokit._inference.separation import check_separation
from ratiokit._ratios.base.held_out import MIN_EVIDENCE, held_out_ratio, tied
from ratiokit._ratios.base.protocol import FITTING_ROWS, RatioEstimator, ratio_at
from ratiokit._tables import Encoding, Table
from ratiokit._tables.column import FEW_VALUES
from ratiokit._tables.encoding import growing_rows
from ratiokit._tables.features import effects_of
from ratiokit._tables.levels import unfolded
from .imputation import Donors, skipped_shares
from .margins import ROUNDED
from .reference import Reference
from .tilt import NO_RIDGE, Tilt

MAX_CALIBRATED = 1000  # means and shares; each Newton step is cubic in them
_PRECISION = 4.0  # the soft tilt's ridge, times the effective size: a prior precision on its coefficients
_CLIP_BOUND = 10.0  # standard deviations, so that one wild row cannot take up the whole tilt
_CHANCE_VARIANCE = 0.3  # the most that balancing by chance alone may give the weights, however many the columns
_LEAST_RATIO = 1e-6  # least squares clips ratios at 0, and no tilt could lift such a row again
_NEAR, _EXACT = 1e-4, 1e-9  # tolerances of the soft and the exact tilt, in standard deviations
_BEYOND = 0.1  # of a number's range, by which chance takes a further row past it
_WILD = 5  # times the range of a number's other values. So far from them, one row could meet a margin alone
_MISSED = 1e-6  # standard deviations
_FALLBACK_RIDGE = 0.01  # chasing a target out of reach piles all weight on a few rows; this gets near without that


@dataclass(frozen=True)
class Ratio:
    """A fitted estimator of target density / source density, and how its values are `flattened`."""

    estimator: RatioEstimator
    donors: Donors
    flattened: Basis
    evidence: float  # nats that it gains on held-out rows

    def __call__(self, table: Table) -> Array:
        ratio = self.donors.averaged(partial(ratio_at, self.estimator), table)
        return np.maximum(self.flattened(ratio), _LEAST_RATIO)

    def held_out(self, positions: Array, values: Array, part: Table) -> Array:
        """A fit lowers the ratio at its own denominator rows, so those at `positions` get held-out `values`."""
        own = slice(*np.searchsorted(positions, [part.start, part.start + len(part)]))
        ratio = np.empty(len(part)) if len(positions[own]) == len(part) else self(part)
        ratio[positions[own] - part.start] = np.maximum(values[own], _LEAST_RATIO)
        return ratio


@dataclass(frozen=True)
class Weighting:
    """weight = exact tilt(design × soft tilt(ratio)^power). The exact tilt also scales the weights, and caps them.

    There is no ratio where held-out rows showed none, and neither it nor a soft tilt for margins. A tilt is
    exponential, so a further row's numbers count only within the `ranges` that the source had.
    """

    encoding: Encoding
    ratio: Ratio | None
    soft: Tilt | None
    power: float
    exact: Tilt
    ranges: dict[Hashable, tuple[float, float]]

    def __call__(self, source: Table) -> Array:
        self.encoding.check(source)
        ratio = source.derive(self.ratio or _ones)
        *soft, exact = (replace(tilt, features=tilt.features.within(self.ranges)) for tilt in self.tilts)
        return exact(source, source.row_weights * (soft[0](source, ratio) if soft else 1) ** self.power)

    @property
    def tilts(self) -> list[Tilt]:
        return [self.soft, self.exact] if self.soft else [self.exact]


@dataclass(frozen=True)
class Fit:
    """A fitted rule, the source's own weights, and what the checks of overlap and calibration found."""

    rule: Weighting
    weights: Array
    full_weights: Array  # before flattening and capping, which trade bias for variance
    diagnostics: list[Diagnostic]


def fit_to_rows(
    encoding: Encoding,
    tables: Sequence[Table],
    quantities: Quantities,
    calibrated: Reference,
    estimator: RatioEstimator,
    power: float,
    cap: float,
    names: Sequence[str],
    rng: np.random.Generator,
    begin: Callable[[str], object],
) -> Fit:
    """The ratio is fitted on the `encoding` of the source and the target, and the tilt on `quantities`.

    `names` are what the messages call the target and the source.
    """
    begin("Fitting the ratio")
    source, target = map(unfolded, tables)
    at, target_at = (table.draw(estimator.max_task_rows, rng) for table in tables)
    drawn = source[at]
    donors = Donors(encoding, _skipped_columns(quantities), drawn, rng)
    filled = donors.filled(drawn, rng)
    denominator, numerator = (
        growing_rows(table, own, lambda part: encoding.encode(donors.filled(part, rng)), rng)
        for table, own in zip(tables, (at, target_at), strict=True)
    )
    held_out = held_out_ratio(estimator, numerator, denominator)
    if any(map(effects_of, encoding.features)):  # equal rows in different folds must get equal weights
        held_out = replace(held_out, denominator=tied(encoding.encode(filled), held_out.denominator))

    begin("Weighting the rows")
    rule = (
        Ratio(estimator, donors, held_out.flattened, held_out.evidence) if held_out.evidence >= MIN_EVIDENCE else None
    )
    answered = ~donors.missing(drawn)
    ratio = source.derive(partial(rule.held_out, at[answered], held_out.denominator[answered]) if rule else _ones)
    features = quantities.scaled(_scaler(quantities, np.vstack([numerator.rows, denominator.rows]), _CLIP_BOUND))
    noise = 1 / weighted_size(source, source.row_weights * ratio) + 1 / target.effective_size
    ridge = _PRECISION * noise if rule else _ridge_against_chance(features(filled), noise)
    mean = features.moments(target, target.design.weights, second=False).mean
    unanswered = (
        quantities.moments(target, target.design.weights, second=False).mean[quantities.marks] * quantities.skipped
        if quantities.skipped.any()
        else 0
    )
    mean = (mean - unanswered * features.blank) / (1 - unanswered)  # that of the target's rows that have an answer
    start = denominator.shares * (np.maximum(held_out.denominator, _LEAST_RATIO) if rule else 1)
    fair = _fair_weights(features, filled, start, mean, ridge)
    wanted = _with_skipped(quantities, features, mean, source, drawn, fair)
    soft = Tilt.fit(features, source, source.row_weights * ratio, wanted, ridge, _NEAR)
    ratio = soft(source, ratio)

    begin("Calibrating")
    weights = source.row_weights * (ratio if power == 1 else ratio**power)
    exact, missed = _calibration(calibrated, source, weights, cap, drawn, fair)
    final = exact(source, weights)
    full = final if power == 1 and float(final.max()) < cap else source.row_weights * ratio
    weighted = replace(denominator, weights=soft(filled, start))
    found = check_overlap(held_out, numerator, denominator, quantities.labels, names) or check_separation(
        numerator, weighted, held_out, encoding.labels, names, rng
    )
    return Fit(Weighting(encoding, rule, soft, power, exact, _ranges(encoding, source)), final, full, found + missed)


def fit_to_margins(source: Table, margins: Reference, encoding: Encoding, cap: float, rng: np.random.Generator) -> Fit:
    drawn, quantities = source[source.draw(FITTING_ROWS, rng)], margins.quantities
    names = [name for name in encoding.kinds if source.columns[name].missing.any()]
    filled = Donors(encoding, names, drawn, rng).filled(drawn, rng)
    scaler, ridge = _scaler(quantities, quantities(filled)), _PRECISION / source.effective_size
    fair = _fair_weights(quantities.scaled(scaler), filled, drawn.row_weights, scaler(margins.mean), ridge)
    exact, missed = _calibration(margins, source, source.row_weights, cap, drawn, fair)
    weights = exact(source, source.row_weights)
    return Fit(Weighting(encoding, None, None, 1, exact, _ranges(encoding, source)), weights, weights, missed)


def weighted_size(table: Table, weights: Array) -> float:
    """The effective sample size of a table under these weights, in place of its design's."""
    return replace(table.design, weights=weights).effective_size(len(table))


def _ranges(encoding: Encoding, source: Table) -> dict[Hashable, tuple[float, float]]:
    columns = {name: source.columns[name] for name, kind in encoding.kinds.items() if kind in ("number", "date")}
    ends = {
        name: (np.nanmin(column.values), np.nanmax(column.values))
        for name, column in columns.items()
        if column.kind != "category" and not column.missing.all()
    }
    return {name: (low - (margin := _BEYOND * float(high - low)), high + margin) for name, (low, high) in ends.items()}


def _wild_values(encoding: Encoding, source: Table) -> dict[Hashable, tuple[float, tuple[float, float]]]:
    """For each number with a value that lies far from all others, that value and the others' range."""
    found = {}
    for name in _ranges(encoding, source):
        if len(values := np.unique(source.columns[name].values[~source.columns[name].missing])) >= FEW_VALUES:
            width = _WILD * (values[-2] - values[1])
            is_low, is_high = values[1] - values[0] > width, values[-1] - values[-2] > width
            if is_low or is_high:
                found[name] = float(values[-int(is_high)]), (values[int(is_low)], values[-1 - int(is_high)])
    return found


def _ones(table: Table) -> Array:
    return np.ones(len(table))


def _skipped_columns(quantities: Quantities) -> list[Hashable]:
    return [name for name, _ in compress(quantities.labels, quantities.skipped & quantities.is_mark)]


def _scaler(quantities: Quantities, rows: Array, bound: float = np.inf) -> Scaler:
    """To about unit spread. An indicator that the rows never set is scaled as any other."""
    scaler, is_share = Scaler.fit(rows), np.array([bool(category) for _, category in quantities.labels], bool)
    return Scaler(scaler.center, np.where(is_share, 0.5, scaler.scale), bound)


def _ridge_against_chance(rows: Array, noise: float) -> float:
    """The usual ridge, or more: balancing differences of variance `noise` gives weights noise · Σ (v / (v + λ))²."""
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
    quantities: Quantities, features: Quantities, mean: Array, source: Table, drawn: Table, fair: Array
) -> Array:
    """The mean to want of the scaled `features`, where `mean` is that of the rows that have an answer."""
    if not quantities.skipped.any():
        return mean
    share = skipped_shares(quantities, source, drawn, fair)
    return (1 - share) * mean + share * features.blank


def _calibration(
    wanted: Reference, source: Table, weights: Array, cap: float, drawn: Table, fair: Array
) -> tuple[Tilt, list[Diagnostic]]:
    """The tilt that matches `wanted` exactly within the cap, or else comes near, and says what it missed."""
    quantities, positive = wanted.quantities, float((weights > 0).mean())
    if cap * positive < 1:
        raise InputError(f"max_weight must be at least {1 / positive:.4g} here, since some rows have a weight of 0.")
    if not quantities.labels:
        return Tilt.fit(quantities, source, weights, wanted.mean, NO_RIDGE, _EXACT, cap), []
    wild = _wild_values(quantities.encoding, source)
    quantities = quantities.within({name: limits for name, (_, limits) in wild.items()})
    scaler = _scaler(quantities, quantities(drawn))
    features = quantities.scaled(scaler)
    mean = _with_skipped(quantities, features, scaler(wanted.filled_mean), source, drawn, fair)
    # No weights move a mean along a direction in which the source does not vary.
    spectrum = Spectrum.of(features.moments(source, weights).covariance)
    fit = partial(
        Tilt.fit, features, source, weights, mean, cap=cap, axes=spectrum.vectors[:, spectrum.values > _EXACT]
    )
    tilt = fit(NO_RIDGE, _EXACT)
    is_capped = not tilt.converged and cap < np.inf and fit(NO_RIDGE, _EXACT, cap=np.inf).converged
    tilt = tilt if tilt.converged else fit(_FALLBACK_RIDGE, _EXACT)
    balance = wanted.balance(source, tilt(source, weights)).query("fitted")
    missed = balance[balance.gap_after.abs() > _MISSED].sort_values("gap_after", key=abs, ascending=False)
    # Published shares that agree but for their rounding cannot all be met to the digit.
    is_rounding = (
        np.isnan(wanted.variance).all() & (missed.category != "") & (abs(missed.after - missed.target) < ROUNDED / 2)
    )
    if len(missed) and not (tilt.ridge == NO_RIDGE and is_rounding.all()):
        misses = [
            f"{named((row.column, row.category))} is {number(row.after)} for {number(row.target)}"
            for row in missed.itertuples()
        ]
        cause, remedy = (
            (f"No weights within max_weight={cap:g} can match the target exactly", "Raise max_weight")
            if is_capped
            else ("The source lacks the rows to match the target exactly", "Merge rare categories")
        )
        if (name := missed.column.iloc[0]) in wild:
            cause = f"A wild value, {wild[name][0]:g}, was weighted as the nearest other one"
            remedy = "Mend it or make it missing"
        message = f"{cause}: {listing(misses, 3)}. {remedy}, or match fewer columns."
        return tilt, [Diagnostic("missed_margin", "warning", name, message)]
    return tilt, []
