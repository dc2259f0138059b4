"""Each independent unit's part in the error of a table's own means."""

import numpy as np

from ratiokit._core import Array
from ratiokit._inference.quantities import Quantities, Units
from ratiokit._inference.variance import LEAST_SLACK, independent_terms
from ratiokit._tables import Design, Table


def mean_errors(quantities: Quantities, table: Table, units: Units | None = None, slopes: Array | None = None) -> Array:
    """Independent terms for the table's own means of the quantities, or of their products with `slopes`."""
    width, design = len(quantities.labels) if slopes is None else slopes.shape[1], table.design
    moments = quantities.moments(table, design.weights, second=False)

    def terms(values: Array, weights: Array | None, factors: Array | None = None) -> Array:
        centred = values - moments.mean if slopes is None else (values - moments.mean) @ slopes
        shares = (np.ones(len(values)) if weights is None else weights) / moments.weight
        return centred * (shares if factors is None else shares * factors)[:, None]

    units = Units.of([table], width)[0] if units is None else units
    if design.replicates is not None:
        return units.of_replicates(
            quantities.total(
                table,
                lambda values, weights, own: own.T @ terms(values, weights),
                design.weights,
                design.contrasts,
                width=width,
            )
        )
    errors = quantities.unit_sums(table, units, terms, design.weights, count_factors(table), width=width)
    return (
        units.terms(errors) if units.strata else errors / np.sqrt(max(1 - 1 / design.effective_groups(), LEAST_SLACK))
    )


def count_factors(table: Table) -> Array | None:
    """What `independent_terms` does to a row with a count, which must come before rows are merged."""
    design = table.design
    return (
        None
        if design.counts is None or design.groups is not None
        else independent_terms(np.ones(len(table)), Design(counts=design.counts))
    )
