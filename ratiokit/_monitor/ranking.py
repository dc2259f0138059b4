"""How unusual a batch is among the reference's own, each of which is left out in turn."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from ratiokit._core import TINY, Array
from . import z_scores
from .profiles import HANDFUL, MIX_BINS
from .reference import Reference, Summaries
from .z_scores import Scale, Series, ZScore

Aspect = Literal["missing", "new", "share", "level", "spread", "correlation", "wording"]
# A level's noise is below that of normal scores, as a batch may hold each hour once.
_SCALES: dict[Aspect, Scale] = {
    "missing": Scale(z_scores.share_deviation, 1),
    "new": Scale(z_scores.share_deviation, 1),
    "share": Scale(z_scores.share_deviation, 1),
    "level": Scale(z_scores.mean_deviation, 0.2),
    "spread": Scale(z_scores.variance_deviation, 2),
    "correlation": Scale(z_scores.correlation_deviation, 1),
    "wording": Scale(z_scores.mean_deviation, 0.2),
}
_ORDINARY = 2.0  # standard deviations, within which no summary counts
_LEAST_SCATTER = 0.25  # of the log of an aspect's widest deviation, about that of a few normal ones
_POINT_MASS = 0.5  # with this share of its rows at one value, a column's spread only repeats that share
_SECOND_MOMENTS = "spread", "correlation"
_SECOND_MOMENT_ROWS = 30  # below which those are far from normal


class Finding(NamedTuple):
    """The summary `at` that place in its aspect, which is `distance` times as far from the usual one as is allowed."""

    distance: float
    aspect: Aspect
    at: int
    value: float
    usual: float


class Ranking:
    """A batch's statistic is its widest deviation in any aspect, on a scale that is that aspect's own.

    On a common scale, the reference's worst bursts of missing values would hide any change of a level.
    """

    def __init__(self, reference: Reference, alpha: float, tolerances: Array) -> None:
        """`tolerances` has the least change that counts in each column."""
        self.tolerances = tolerances
        self._reference, history = reference, reference.history
        texts = [at for at, profile in enumerate(reference.profiles) if profile.kind == "text"]
        # The column, or the two, that each summary is about, where there is not one summary a column.
        self._owners: dict[Aspect, Array] = {
            "share": np.array([at for at, _ in reference.common], int),
            "wording": np.repeat(np.array(texts, int), MIX_BINS),
            "correlation": np.array([[variable.column for variable in pair] for pair in reference.pairs], int),
        }
        self._is_spread = np.array([figures.top < _POINT_MASS for figures in reference.typical])
        drawn = None if reference.n_batches else history.rows[0] / reference.n_rows
        self._z_scores = {aspect: ZScore.fit(_SCALES[aspect], own, drawn) for aspect, own in self._series(history)}

        logs = np.column_stack([_log_widest(aspect, z_score.own) for aspect, z_score in self._z_scores.items()])
        self._centres, self._scatters = logs.mean(axis=0), np.hypot(logs.std(axis=0), _LEAST_SCATTER)
        # Each batch's own statistic takes its centres and scatters from the others, as a new batch's does.
        others = [(total.sum(axis=0) - total) / (len(logs) - 1) for total in (logs, logs**2)]
        own = (logs - others[0]) / np.sqrt(others[1] - others[0] ** 2 + _LEAST_SCATTER**2)
        self._statistics = np.sort(own.max(axis=1))
        # p ≤ alpha when fewer than so many of the reference's batches are as unusual.
        rivals = np.count_nonzero(np.arange(1, len(logs) + 1) / (len(logs) + 1) <= alpha)
        self._limits = np.exp(self._centres + self._scatters * (self._statistics[-rivals] + TINY))
        # Drawn batches share the reference's own error, and are too short to show a rare value's lumps. So they may set
        # no limit below Bonferroni's.
        varying = sum(np.count_nonzero(np.ptp(z_score.own, axis=0)) for z_score in self._z_scores.values())
        self._discounts = (
            np.minimum(self._limits / -ndtri(alpha / 2 / max(varying, 1)), 1) if drawn else np.ones(len(self._limits))
        )
        self.own_distances = (np.exp(logs) / self._limits).max(axis=1)

    def __call__(self, batch: Summaries) -> tuple[float, dict[int, Finding]]:
        """The batch's p-value, and the widest finding on each column. It is at most alpha if a distance is over 1."""
        reference, n_rows = self._reference, batch.rows[0]
        shortfall = reference.shortfall(n_rows) if reference.n_batches else 1
        findings, logs = [], []
        for (aspect, series), limit, discount in zip(self._series(batch), self._limits, self._discounts, strict=True):
            z_score = self._z_scores[aspect]
            deviations = (
                discount * z_score(series, shortfall) * self._is_material(aspect, series.values, z_score.usual.values)
            )
            if aspect in _SECOND_MOMENTS and reference.is_exceeded_by(n_rows):
                deviations = 0 * deviations
            elif aspect in _SECOND_MOMENTS and n_rows < reference.history.rows.min():
                deviations = deviations * (series.counts >= _SECOND_MOMENT_ROWS)
            logs.append(_log_widest(aspect, deviations)[0])
            distances = _counted(aspect, deviations[0]) / limit
            figures = zip(distances.tolist(), series.values[0].tolist(), z_score.usual.values.tolist(), strict=True)
            findings += [Finding(far, aspect, at, value, usual) for at, (far, value, usual) in enumerate(figures)]
        statistic = ((np.array(logs) - self._centres) / self._scatters).max()
        pvalue = (1 + np.count_nonzero(self._statistics + TINY >= statistic)) / (1 + len(self._statistics))
        return float(pvalue), self._by_column(findings)

    def _is_material(self, aspect: Aspect, values: Array, usual: Array) -> Array:
        """Whether a change passes its column's tolerance: as a share, a correlation, or in standard deviations."""
        least = self.tolerances[self._owners.get(aspect, slice(None))]
        least = least.max(axis=1) if least.ndim > 1 else least
        change = np.sqrt(np.abs(values)) - np.sqrt(np.abs(usual)) if aspect == "spread" else values - usual
        return ~(np.abs(change) < np.maximum(least, HANDFUL * (aspect == "new")))

    def _series(self, summaries: Summaries) -> Iterator[tuple[Aspect, Series]]:
        figures, owners = summaries.figures, self._owners
        present = figures.present
        rows = np.broadcast_to(summaries.rows[:, None], present.shape)
        yield "missing", Series(1 - present / rows, rows)
        yield "new", Series(figures.new, present)
        yield "share", Series(summaries.shares, present[:, owners["share"]])
        yield "level", Series(figures.level, present)
        yield "spread", Series(figures.spread, present * self._is_spread)
        yield "correlation", Series(summaries.pairs[..., 1], summaries.pairs[..., 0])
        yield "wording", Series(summaries.mixes, present[:, owners["wording"]])

    def _by_column(self, findings: list[Finding]) -> dict[int, Finding]:
        """A finding on a pair goes to the one of the two that has more against it."""
        suspects = list(map(self._columns_of, findings))
        against = np.zeros(len(self._reference.profiles))
        for finding, columns in zip(findings, suspects, strict=True):
            against[columns] += finding.distance**2
        ranked = sorted(zip(findings, suspects, strict=True), key=lambda each: each[0].distance)
        return {max(columns, key=against.__getitem__): finding for finding, columns in ranked}

    def _columns_of(self, finding: Finding) -> list[int]:
        owners = self._owners.get(finding.aspect)
        return [finding.at] if owners is None else np.atleast_1d(owners[finding.at]).tolist()


def _counted(aspect: Aspect, deviations: Array) -> Array:
    """Fewer new values than usual are no fault."""
    return np.maximum(deviations, 0) if aspect == "new" else np.abs(deviations)


def _log_widest(aspect: Aspect, deviations: Array) -> Array:
    return np.log(_counted(aspect, deviations).max(axis=1, initial=_ORDINARY))
