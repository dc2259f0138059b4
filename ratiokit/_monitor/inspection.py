"""One batch's columns, held first to the rules and then against the reference's batches."""

from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np

from ratiokit._tables import MIN_ROWS, Column, Table
from .profiles import Figures, Profile
from .ranking import Ranking
from .reference import Reference, Summaries
from .rules import Fault, Rules, infinite
from .wording import of_finding


class Inspection(NamedTuple):
    """`broken` and `unusual` are worst first. `sound` has the columns that are not broken, in the reference's terms."""

    broken: dict[Hashable, str]
    unusual: dict[Hashable, str]
    pvalue: float
    distances: dict[Hashable, float]
    sound: dict[Hashable, Column]


def inspect(batch: Table, reference: Reference, ranking: Ranking, optional: Collection[Hashable] = ()) -> Inspection:
    """A batch need not have the `optional` columns."""
    profiles, blank = reference.profiles, Column("number", np.full(len(batch), np.nan))
    faults: dict[int, Fault] = {}
    columns, tallies, absent = [], [], []
    for at, profile in enumerate(profiles):
        column = _conformed(batch, profile)
        if profile.name in optional and profile.name not in batch.columns:
            absent.append(at)
            column, tally = blank, profile.tally(blank)
        elif isinstance(column, Column):
            tally = profile.tally(column)
            column = (
                infinite(tally)
                or Rules(reference, at, tally, profile.figures(tally), len(batch), ranking.tolerances[at]).fault()
                or column
            )
        if isinstance(column, Fault):
            faults[at], column, tally = column, blank, profile.tally(blank)
        columns.append(column)
        tallies.append(tally)
    broken = {profiles[at].name: faults[at].words for at in sorted(faults, key=lambda at: -faults[at].extent)}
    sound = {profile.name: columns[at] for at, profile in enumerate(profiles) if at not in faults and at not in absent}
    if len(batch) < MIN_ROWS or not sound:
        return Inspection(broken, {}, np.nan, {}, sound)

    summaries = Summaries.of(profiles, reference.pairs, columns, tallies)
    summaries.columns[0, [*faults, *absent]] = np.nan
    pvalue, findings = ranking(summaries)
    ranked = sorted(findings.keys() - faults - set(absent), key=lambda at: (-findings[at].distance, at))
    unusual = {
        profiles[at].name: of_finding(findings[at], at, reference, tallies[at], Figures(*summaries.columns[0, at]))
        for at in ranked
        if findings[at].distance > 1
    }
    return Inspection(broken, unusual, pvalue, {profiles[at].name: findings[at].distance for at in ranked}, sound)


def _conformed(batch: Table, profile: Profile) -> Column | Fault:
    """A column that is gone, or of another kind, is worse than one that is wrong in every row."""
    if profile.name not in batch.columns:
        return Fault(np.inf, "is gone")
    found = profile.conform(batch.columns[profile.name])
    return Fault(np.inf, found) if isinstance(found, str) else found
