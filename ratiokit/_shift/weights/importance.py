"""Importance weights for a biased table."""

from collections.abc import Hashable
from functools import reduce
from itertools import compress
from operator import add
from typing import Any, cast

import numpy as np

from ratiokit._core import InputError, Seed, check_number, generator, threads, warn
from ratiokit._core.samples import effective_size
from ratiokit._display.progress import stages
from ratiokit._ratios.methods import Components, Method, build
from ratiokit._tables import MIN_ROWS, Names, TableLike, aligned, as_names, is_name
from ratiokit._tables.groups import names_in
from ratiokit._tables.partitioned import read_any
from .balance import by_column
from .margins import Margins
from .populations import Populations
from .result import ImportanceWeights
from .sampled import Sampled
from .verdict import verdict_on
from .weighting import fit_to_margins, fit_to_rows


def importance_weights(
    source: TableLike,
    target: TableLike | Margins,
    *,
    source_weight: Any = None,
    target_weight: Any = None,
    target_count: Any = None,
    source_groups: Any = None,
    target_groups: Any = None,
    calibrate: Names = (),
    weight_power: float = 1.0,
    max_weight: float | None = None,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> ImportanceWeights:
    """Weight the rows of `source` so that they speak for the population of `target`.

    A row's weight is its held-out estimate of target density / source density, tilted so that the
    columns' weighted means come close to the target's. The tilt is made whatever the verdict. The verdicts
    "fragile" and "no overlap" also raise a `RatioWarning`.

    Where only the source has gaps in a column, they are taken for unanswered questions, and those rows keep
    an ordinary weight. Where both tables have gaps, a gap counts as an answer.

    Parameters
    ----------
    source, target : tables or arrays
        The biased sample (the ratio's denominator), and a sample of the population of interest (its
        numerator), with at least 10 rows each. Columns are matched by name, and encoded as by
        `TableEncoder`. Either may be a Dask data frame or array, whose rows then stay on the workers.
        The target may also be `Margins`, which take none of the options for a target table or a ratio.
    source_weight, target_weight : column name, or one value for each row, optional
        Design weights. A column named here, or in the next three, is never a feature. A target that lists
        each combination of values once is read as cells, with `target_weight` for their counts or shares.
    target_count : column name, or one value for each row, optional
        How many observed rows each row of the target stands for, as in a census table.
    source_groups, target_groups : column name, list of names, or one value for each row, optional
        Clusters: rows that share these values are not independent. The verdict and the intervals allow for it.
    calibrate : name or list of names
        Columns whose means and shares must match the target's exactly. If they cannot, a warning says so.
    weight_power : float in [0, 1]
        Flattens the ratio (not the design weights) by this exponent, trading bias for variance.
    max_weight : float, optional
        A cap on the weights, within which `calibrate` and margins still hold. They average 1, so it is at least 1.
    method, n_components, columns, exclude, random_state, n_jobs
        As for `density_ratio`. Excluded columns still appear in the balance table, as a check.
    progress : bool
        Show a progress bar on standard error.

    Examples
    --------
    >>> from ratiokit import datasets, importance_weights
    >>> target, source, _ = datasets.make_gaussian_shift(2000, 1000, mean=0.5)
    >>> found = importance_weights(source, target)
    >>> found.verdict, round(found.mean(source[:, 0]).estimate, 1)
    ('usable', 0.5)
    """
    power = check_number("weight_power", weight_power, 0, 1)
    cap = np.inf if max_weight is None else check_number("max_weight", max_weight, 1, np.inf)
    rng, calibrated = generator(random_state), as_names(calibrate)
    designs = {"design weight": (source_weight, target_weight), "count": (target_count,)}
    reserved = {name: role for role, names in designs.items() for name in names if is_name(name)}

    with threads(n_jobs), stages(progress, 5) as begin:
        begin("Reading the columns")
        if isinstance(target, Margins):
            unused = {"target_weight": target_weight, "target_count": target_count, "target_groups": target_groups}
            _refuse_beside_margins(unused | {"n_components": n_components}, calibrated, power, method)
            rows, estimator = Sampled.read(read_any(source, "source"), source_weight, source_groups), None
            rows.check_rows()
            reserved |= dict.fromkeys(names_in(source_groups, rows.table), "groups")
            populations = Populations.of_margins(rows, target, columns, exclude, reserved)
            begin("Raking")
            fit = fit_to_margins(rows, populations.calibrated, populations.encoding, cap, rng)
        else:
            estimator = build(method, random_state, n_components)
            is_cells = target_count is not None or target_weight is not None
            tables = aligned([read_any(source, "source"), read_any(target, "target", 1 if is_cells else MIN_ROWS)])
            rows = Sampled.read(tables[0], source_weight, source_groups)
            rows.check_rows()
            for table, groups in zip(tables, (source_groups, target_groups), strict=True):
                reserved |= dict.fromkeys(names_in(groups, table), "groups")
            given = Sampled.read(tables[1], target_weight, target_groups, target_count)
            populations = Populations.of_tables(rows, given, calibrated, columns, exclude, reserved, rng)
            fit = fit_to_rows(
                rows,
                cast(Sampled, populations.target),
                populations.fitted.quantities,
                populations.calibrated,
                estimator,
                power,
                cap,
                rng,
                begin,
            )
        begin("Checking the balance")
        balance = reduce(add, populations.checks, populations.fitted).balance(rows.table, rows.design, fit.weights)
        verdict, reason = verdict_on(fit, rows, populations.target_size, balance, populations.chance(rows.size))

    if populations.doubt and verdict in ("no shift", "usable"):
        verdict, reason = "fragile", populations.doubt
    if verdict in ("fragile", "no overlap"):
        warn(f"Verdict: {verdict}. {reason}")
    return ImportanceWeights(
        verdict=verdict,
        reason=reason,
        weights=fit.weights.copy(),  # so that changing them in place cannot change what `mean` computes
        effective_size=effective_size(fit.weights),
        balance=by_column(balance),
        n_target=populations.n_target,
        columns=populations.encoding.kinds,
        left_out=populations.encoding.left_out,
        notes=populations.described(balance),
        estimator=estimator,
        _fit=fit,
        _populations=populations,
        _gaps=balance.gap_after.fillna(0).to_numpy(),
        _design_name=source_weight if is_name(source_weight) else None,
        _n_jobs=n_jobs,
    )


def _refuse_beside_margins(options: dict[str, Any], calibrated: list[Hashable], power: float, method: Method) -> None:
    given = {name: value is not None for name, value in options.items()}
    given |= {"calibrate": bool(calibrated), "weight_power": power != 1, "method": method != "auto"}
    for name in compress(given, given.values()):
        raise InputError(f"{name}= has no meaning with margins, which are all matched exactly and fit no ratio.")
