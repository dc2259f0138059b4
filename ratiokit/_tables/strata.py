"""The parts of a design that only a variance needs: strata, their populations, and a file's own replicate weights."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import Array, InputError
from .design import Design
from .table import Table, is_name

_SAME_TOTAL = 0.5  # a replicate that keeps only some clusters misses the full total by less than this share


def nested(groups: Array, strata: Array) -> Array:
    """Keys of clusters, whose numbers may start again in each stratum."""
    return pd.util.hash_pandas_object(pd.DataFrame({0: groups, 1: strata}), index=False).to_numpy()


def replicate_factors(table: Table, names: Any, option: str, weights: Array | None) -> Array:
    """Each row's replicate weights over its design weight."""
    if not (isinstance(names, list | tuple | pd.Index) and len(names) > 1 and all(map(is_name, names))):
        raise InputError(f"{option} must name two or more columns of replicate weights.")
    if weights is None:
        raise InputError(f"{option} needs the full sample's weight beside it.")
    own = np.asarray(weights)[:, None]
    found = np.column_stack([np.asarray(table.weights(name, option)) for name in names])
    if not np.allclose(np.median(found.sum(axis=0)), own.sum(), _SAME_TOTAL, 0):
        raise InputError(
            f"{option} add up to about {np.median(found.sum(axis=0)):,.4g}, and the weights to {own.sum():,.4g}. "
            "If they are factors, multiply them by the weight."
        )
    return np.divide(found, own, out=np.ones(found.shape), where=own > 0)


def check_parts(design: Design, role: str) -> None:
    if design.replicates is not None and design.stratum_codes is not None:
        raise InputError(f"{role} has replicates, which already allow for its strata and population. Give only those.")
    if design.counts is not None and (design.replicates is not None or design.population is not None):
        raise InputError(f"{role} has a count, so it can have no replicates or population. Give one row for each case.")


def with_population(table: Table) -> Table:
    """Checks each stratum's population. Without design weights, those are the population over the sample."""
    design = table.design
    if design.population is None or (codes := design.stratum_codes) is None:
        return table
    units, noun = (np.arange(len(codes)), "rows") if design.groups is None else (design.groups, "clusters")
    population = np.zeros(codes.max() + 1)
    population[codes] = design.population
    sampled = np.bincount(codes[np.unique(units, return_index=True)[1]], minlength=len(population))
    if len(at := np.flatnonzero(population[codes] != design.population)):
        raise InputError(
            f"population= differs within {'a stratum' if len(population) > 1 else table.role}, as in row "
            f"{at[0] + 1:,}. It is the number of {noun} in the row's stratum, so name the strata too."
        )
    if len(at := np.flatnonzero((population < sampled)[codes])):
        raise InputError(
            f"population= is {population[codes[at[0]]]:,g} in row {at[0] + 1:,}, which is less than the "
            f"{sampled[codes[at[0]]]:,} {noun} that were sampled there. Give a number of {noun}, not a fraction."
        )
    if design.weights is not None:
        return table
    return replace(table, design=replace(design, weights=(population / np.maximum(sampled, 1))[codes]))
