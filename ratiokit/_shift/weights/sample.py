"""A table with its design, and the estimates that follow from that alone."""

from dataclasses import dataclass

import numpy as np

from ratiokit import _tables
from ratiokit._inference import Estimate
from ratiokit._inference.overlap import check_groups
from ratiokit._tables import Table
from ratiokit._tables.sampling import PARTS, read_sample
from .census import EXACT_ROWS
from .estimates import Estimating, Survey, Weighted
from .margins import is_whole_of


@dataclass(frozen=True, eq=False, repr=False)
class Sample(_tables.Sample, Estimating):
    """A table, and how it was sampled. It stands wherever a task takes a table, and gives a survey's estimates.

    Each part is a column's name, or one value for each row. A column of weights, counts, populations or replicates is
    no feature. One of `groups` or `strata` is still matched where a margin or `calibrate` names it, and a stratum also
    where another table has it. A task refuses by name a part that it cannot honour.

    Parameters
    ----------
    table : table or array
    weight : optional
        Design weights: the inverse of each row's probability of being sampled. Only a total depends on their scale. A
        row of weight 0 is left out.
    count : optional
        The observed rows for which each row stands, as in a census table. The answer is that of so many rows.
    groups : optional
        Clusters, within any strata: rows that share its value are not independent. Several names make a cluster
        together. A value that two tables share is one cluster.
    strata : optional
        The parts of the population that were each sampled by themselves. Several names make a stratum together.
    population : optional
        The clusters, or without `groups` the rows, that the row's stratum has in the population; or one such number for
        all. It gives the finite population correction, and the design weights if there are no others.
    replicates : list of names, optional
        A file's own replicate weights, in place of `strata` and `population`.
    replicate_scale : float, optional
        c in the variance c Σ (θᵣ − θ)², as the file's guide gives it.

    Examples
    --------
    >>> from ratiokit import Sample
    >>> survey = {"area": ["town"] * 20 + ["country"] * 10, "size": [900] * 20 + [100] * 10, "y": [1, 2, 6] * 10}
    >>> found = Sample(survey, strata="area", population="size").total("y")
    >>> round(found.estimate), round(found.standard_error)
    (2895, 435)
    """

    def _weighted(self) -> Weighted:
        table = read_sample(self, "table", takes=PARTS, may_be_lazy=True)
        return Weighted([Survey(table, table.row_weights)], table.design.counts, check_groups(table, "the table"))

    def _population(self, weighted: Weighted) -> Estimate | None:
        size = _summed_weights(weighted.table)
        return None if size is None else Estimate(size, np.zeros(1))  # its error is in that of the total


def population_of(table: Table) -> Estimate | None:
    """What a table's design weights or counts add up to, unless they are relative ones."""
    if (size := _summed_weights(table)) is None:
        return None
    if table.design.counts is not None:
        return Estimate(size, np.zeros(1))
    share = Survey(table, table.row_weights).totals(
        lambda own: (own[:, None] > 0, 1.0 * (own[:, None] > 0)), 1, table.row_weights
    )
    return Estimate(size, size * share.estimate.standard_error)


def _summed_weights(table: Table) -> float | None:
    design = table.design
    if design.weights is None:
        return float(len(table)) if design.origin is not None else None  # counts that were written out
    size = float(design.weights.sum())
    if design.counts is not None or design.population is not None:
        return None if np.isclose(size, EXACT_ROWS) else size
    return None if size < len(table) or is_whole_of(size, len(table), table.n_listed) else size
