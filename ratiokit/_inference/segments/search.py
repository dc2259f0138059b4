"""A beam search for the conditions under which Σ numerator / Σ denominator differs most from the other rows'."""

from collections.abc import Sequence

import numpy as np

from ratiokit._core import TINIEST, Array
from .rules import Binned

_MAX_CONDITIONS, _BEAM = 3, 6
_MAX_COLUMNS = 30  # that are combined. In a wider table they are those that show most by themselves
_MAX_SHARE = 0.55  # of the denominator. A larger part is "the rest", and its complement the segment
# χ² that a condition must add, for each choice that it takes: a level, or an end of a range.
_CHARGE = 5.0
_DISCOUNT = 0.98  # for each condition, so that a clear segment is not trimmed for a trifling gain
_SWEEPS = 2  # in which each condition is chosen again, given the others

Conditions = tuple[int, ...]  # rows of the table of candidates


class Search:
    """`codes` has a column of bins for each of `columns`. A segment needs `least_rows`."""

    def __init__(
        self, columns: Sequence[Binned], codes: Array, numerator: Array, denominator: Array, least_rows: int
    ) -> None:
        sizes = np.array([binned.size + 2 for binned in columns])
        self._starts, self._n_bins, self._least_rows = np.cumsum(sizes) - sizes, int(sizes.sum()), least_rows
        self.owner = np.concatenate([np.full(len(binned.ranges()), at) for at, binned in enumerate(columns)])
        self.ranges = np.vstack([binned.ranges() for binned in columns])
        is_number = np.array([binned.kind != "category" for binned in columns])[self.owner]
        is_two_sided = is_number & (self.ranges[:, 0] > 0) & (self.ranges[:, 1] < sizes[self.owner] - 2)
        self._charges = _CHARGE * (1 + is_two_sided + self.ranges[:, 2] / 2)
        self._codes, self._used = codes, np.arange(len(columns))
        residuals = numerator - denominator * numerator.sum() / max(denominator.sum(), TINIEST)
        self._terms = np.array(
            [
                residuals / max(float(np.linalg.norm(residuals)), TINIEST),
                denominator / max(denominator.sum(), TINIEST),
                np.ones(len(codes)),
            ]
        )
        if len(columns) > _MAX_COLUMNS:
            best = np.full(len(columns), -np.inf)
            np.maximum.at(best, self.owner, self._scores(()))
            self._used = np.sort(np.argsort(-best, kind="stable")[:_MAX_COLUMNS])

    def best(self) -> Conditions:
        """Empty if no rule pays for its conditions."""
        beam, found = [Conditions()], {Conditions(): 0.0}
        for _ in range(_MAX_CONDITIONS):
            grown = {rule: score for parent in beam for rule, score in self._children(parent)}
            beam, found = sorted(grown, key=lambda rule: -grown[rule])[:_BEAM], found | grown
            found |= [self.refined(each) for each in beam[:2]]
        return max(found, key=found.__getitem__)

    def refined(self, rule: Conditions) -> tuple[Conditions, float]:
        """With each condition chosen again in turn; and its score."""
        score = -np.inf
        for _ in range(_SWEEPS * len(rule)):
            scores = self._scores(rule[1:])
            rule, score = (*rule[1:], int(scores.argmax())), float(scores.max())
        return rule, score

    def holds(self, rule: Conditions, codes: Array) -> Array:
        found = np.ones(len(codes), bool)
        for at in rule:
            (first, stop, is_negated), own = self.ranges[at], codes[:, self.owner[at]]
            found &= ((first <= own) & (own < stop)) != is_negated
        return found

    def _children(self, parent: Conditions) -> list[tuple[Conditions, float]]:
        """The best further condition on each of the best few columns."""
        scores = self._scores(parent)
        order = np.argsort(-scores, kind="stable")
        firsts = order[np.sort(np.unique(self.owner[order], return_index=True)[1])][:_BEAM]
        return [(tuple(sorted((*parent, int(at)))), float(scores[at])) for at in firsts if np.isfinite(scores[at])]

    def _scores(self, parent: Conditions) -> Array:
        """Of each further condition: R² / V(1 − V) less the charges, for the residuals R and shares V inside."""
        inside = self.holds(parent, self._codes)
        bins, terms = (self._codes[inside][:, self._used] + self._starts[self._used]).ravel(), self._terms[:, inside]
        sums = np.array(
            [np.bincount(bins + 1, np.repeat(term, len(self._used)), self._n_bins + 1).cumsum() for term in terms]
        )
        first, stop = (self._starts[self.owner] + each for each in self.ranges.T[:2])
        within = sums[:, stop] - sums[:, first]
        residual, share, rows = np.where(self.ranges[:, 2], terms.sum(axis=1, keepdims=True) - within, within)
        is_allowed = (
            (rows >= self._least_rows)
            & (share <= _MAX_SHARE)
            & np.isin(self.owner, np.setdiff1d(self._used, self.owner[list(parent)]))
        )
        scores = (
            _DISCOUNT ** len(parent) * residual**2 / np.maximum(share * (1 - share), TINIEST)
            - self._charges
            - self._charges[list(parent)].sum()
        )
        return np.where(is_allowed & (share > 0), scores, -np.inf)
