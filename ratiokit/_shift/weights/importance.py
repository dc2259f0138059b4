"""Importance weights for a biased table."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import compress
from operator import add
from typing import Any, NamedTuple, cast

import numpy as np

from ratiokit._core import InputError, Seed, check_number, generator, threads
from ratiokit._display import diagnosed
from ratiokit._display.progress import stages
from ratiokit._inference.balance import by_column
from ratiokit._ratios.base.protocol import RatioEstimator
from ratiokit._ratios.methods import Components, Method, build
from ratiokit._tables import Encoding, Names, Table, TableLike, aligned, as_names
from ratiokit._tables.design import STRATA
from ratiokit._tables.repeats import with_repeats
from ratiokit._tables.sampling import PARTS, observed, read_listed
from .census import as_cells
from .margins import Margins
from .result import ImportanceWeights
from .targets import Targets
from .verdict import verdict_on
from .weighting import fit_to_margins, fit_to_rows, weighted_size


class WeightOptions(NamedTuple):
    """The options that a task hands on to its importance weights, as `importance_weights` describes them."""

    method: Method
    n_components: Components
    random_state: Seed
    columns: Names | None = None
    exclude: Names | None = None

    def estimator(self) -> RatioEstimator:
        return build(self.method, self.random_state, self.n_components)

    def encoding(self, source: Table, target: Table) -> Encoding:
        return Encoding.fit([source, target], columns=self.columns, exclude=self.exclude)


@diagnosed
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

    Where the target has few or none of the source's missing values, they are taken for unanswered questions, and those
    rows keep an ordinary weight. Where both tables have many, a missing value counts as an answer.

    Parameters
    ----------
    source, target : tables, arrays or Samples
        The biased sample (the ratio's denominator), and a sample of the population of interest (its
        numerator), with at least 10 rows each. Columns are matched by name, and encoded as by
        `TableEncoder`. Either may be a Dask data frame or array, whose rows then stay on the workers.
        The target may also be `Margins`, which take none of the options for a target table or a ratio.
    source_weight, target_weight : column name, or one value for each row, optional
        Design weights. These and the next three are short for the parts of a `Sample`. A target that lists each
        combination of values once is read as cells, with its weights for their counts or shares.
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
        For a source with counts, it caps each observation's.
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
    calibrated = as_names(calibrate)
    with threads(n_jobs), stages(progress, 5) as begin:
        begin("Reading the columns")
        own = {"weight": ("source_weight", source_weight), "groups": ("source_groups", source_groups)}
        listed = read_listed(source, "source", takes=PARTS, may_be_lazy=True, **own)
        wanted = {
            "weight": ("target_weight", target_weight),
            "count": ("target_count", target_count),
            "groups": ("target_groups", target_groups),
        }
        if isinstance(target, Margins):
            _refuse_beside_margins(dict(wanted.values()) | {"n_components": n_components}, calibrated, power, method)
            (listed,) = with_repeats([listed], keep=columns)
            n_target, cells = None if target.size is None else round(target.size), ""
        else:
            listed, target = aligned([listed, read_listed(target, "target", takes=PARTS, may_be_lazy=True, **wanted)])
            roles = {**listed.design.roles, **target.design.roles}
            others = {*(name for name, role in roles.items() if role != STRATA), *as_names(exclude)}
            names = [
                name
                for name in as_names(columns) or target.columns
                if name in listed.columns and name in target.columns and name not in others
            ]
            target, n_target, cells = as_cells(listed, target, names, generator(random_state))
            listed, target = with_repeats([listed, target], keep=[*as_names(columns), *calibrated])
            target = observed(target)
        rows = observed(listed)
        # The weights average 1 over the listed rows, of which those of no design weight are left out.
        kept = (
            1
            if listed.design.weights is None or type(listed) is not Table
            else float(np.mean(listed.design.weights > 0))
        )
        if cap * kept < 1:
            raise InputError(f"max_weight must be at least {1 / kept:.4g} here, since some rows have a weight of 0.")
        options = WeightOptions(method, n_components, random_state, columns, exclude)
        importance = fit_weights(rows, target, options, calibrated, power, cap * kept, begin=begin)
    notes = ({"Target": cells} if cells else {}) | importance.notes
    return replace(
        importance,
        n_target=n_target,
        notes=notes,
        _is_weighted=listed.design.weights is not None or listed.design.population is not None,
        _counted=target._population if isinstance(target, Margins) else None,
        _n_jobs=n_jobs,
    )


def fit_weights(
    source: Table,
    target: Table | Margins,
    options: WeightOptions,
    calibrate: Sequence[Hashable] = (),
    power: float = 1.0,
    cap: float = np.inf,
    *,
    names: tuple[str, str] = ("the target", "the source"),
    begin: Callable[[str], object] = str,
) -> ImportanceWeights:
    """`importance_weights` for aligned tables, which messages call by `names`. It does not warn of its verdict."""
    rng, columns, exclude = generator(options.random_state), options.columns, options.exclude
    if isinstance(target, Margins):
        estimator, targets = None, Targets.of_margins(source, target, columns, exclude)
        begin("Raking")
        fit = fit_to_margins(source, targets.calibrated, targets.encoding, cap, rng)
    else:
        estimator = options.estimator()
        targets = Targets.of_table(source, target, list(calibrate), columns, exclude)
        fit = fit_to_rows(
            *cast(tuple[Encoding, list[Table]], targets.for_ratio),
            targets.fitted.quantities,
            targets.calibrated,
            estimator,
            power,
            cap,
            names,
            rng,
            begin,
        )
    begin("Checking the balance")
    balance = reduce(add, targets.checks, targets.fitted).balance(source, fit.weights)
    verdict, reason, diagnostics = verdict_on(fit, source, targets, balance, names)
    return ImportanceWeights(
        verdict=verdict,
        reason=reason,
        weights=source.design.to_listed(fit.weights).copy(),  # so that changing them in place cannot change `mean`
        effective_size=weighted_size(source, fit.weights),
        balance=by_column(balance),
        n_target=None if targets.table is None else targets.table.n_observed,
        columns=targets.encoding.kinds,
        left_out=targets.encoding.left_out,
        notes=targets.described(source, balance),
        estimator=estimator,
        diagnostics=diagnostics,
        _fit=fit,
        _source=source,
        _targets=targets,
        _differences=balance.gap_after.fillna(0).to_numpy(),
        _is_weighted=False,
        _n_jobs=None,
    )


def _refuse_beside_margins(options: dict[str, Any], calibrated: list[Hashable], power: float, method: Method) -> None:
    given = {name: value is not None for name, value in options.items()}
    given |= {"calibrate": bool(calibrated), "weight_power": power != 1, "method": method != "auto"}
    for name in compress(given, given.values()):
        raise InputError(f"{name}= has no meaning with margins, which are all matched exactly and fit no ratio.")
