"""Checks for leakage: a model that has seen its validation rows, and a column that gives an answer away."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone

from ratiokit._core import Array, Diagnostic
from ratiokit._core.ranks import mid_ranks
from ratiokit._core.samples import Pool, WeightedRows, draw
from ratiokit._tables import MIN_ROWS, Design, Table
from ratiokit._tables.column import FEW_VALUES, stacked_values
from .estimate import Estimate
from .regression import expected

Fit = TypeVar("Fit")

SEEN_ROWS = "seen_rows"
REFITTED = Diagnostic(
    "refitted_model",
    "note",
    None,
    "The model seems to have been trained on the labelled rows, so it was cross-fitted afresh to them.",
)

_ROWS = 2000  # of each table, which give a mean departure to a few percent
_FAR_BETTER = 0.6  # the model's squared error over the stack's. A model that learnt from many more rows reaches it too
_BETTER = 0.97  # the same, at which a refit is worth its time
_ALIKE = 0.3  # of the squared distances. A perfect model that saw no row is at 0.5 or more
_EXCESS = 1.25  # of departures on the source. The stack's own held-out noise gave up to 1.17 in trials
_ERRORS = 3.0  # standard errors by which they must pass chance too
_SORTED_ROWS = 5000  # hold enough of a rare outcome
_LEAST_PAIRS = 15  # of neighbours; fewer often fall in order by chance


def seen_rows(consequence: str) -> Diagnostic:
    text = "The predictions follow the labelled rows' own responses, as if the model had been trained on those rows."
    return Diagnostic(SEEN_ROWS, "warning", None, f"{text} If so, {consequence}: use rows that it has not seen.")


def refitted(fit: Callable[[], Fit], model: Any) -> Fit | None:
    """What `fit` makes of a fitted model's clones, or None if it is frozen, or needs more than rows to be fitted."""
    try:
        return None if clone(model) is model else fit()
    except Exception:  # whatever a user's model raises, the user only asked for its predictions
        return None


def seems_seen(
    rows: tuple[WeightedRows, WeightedRows],
    predictions: tuple[Array, Array],
    y: Array,
    weights: Callable[[], Array],
    rng: np.random.Generator,
    retrained: Callable[[], tuple[Array, Array] | None] | None = None,
) -> bool:
    """Whether the model has learnt the source's noise. Each pair holds the source's, and then the target's.

    It then beats the stack on the source by departing from it, and has nothing to depart for on the target. A model
    that is truly better departs as far on the weighted source as on the target. Few calls need the `weights`.

    A milder case shows if the model can be `retrained`: fitted to the source, and cross-fitted. It is then far nearer
    to the first than the second is.
    """
    own, other = (draw(len(sample), _ROWS, rng) for sample in rows)
    y, model, source, target = y[own], np.r_[predictions[0][own], predictions[1][other]], rows[0][own], rows[1][other]
    stack = expected(source, y, target.rows, rng)
    own_error, stack_error = (np.sum((y - each[: len(y)]) ** 2) for each in (model, stack))
    fits = retrained() if retrained and own_error < _BETTER * stack_error else None
    if fits and np.sum((predictions[0] - fits[0]) ** 2) < _ALIKE * np.sum((fits[1] - fits[0]) ** 2):
        return True
    if own_error >= _FAR_BETTER * stack_error:
        return False
    if len(other) < MIN_ROWS:  # they cannot clear the model
        return True
    designs = Design(weights()[own], groups=source.groups), Design(target.weights, groups=target.groups)
    design, departures = Design.stacked(designs, [len(own), len(other)]), np.abs(model - stack)
    on_source, on_target = (
        Estimate.mean(departures[at], design, at) for at in np.split(np.arange(len(model)), [len(y)])
    )
    excess = on_source - on_target
    return bool(on_source.value > _EXCESS * on_target.value and excess.value > _ERRORS * excess.standard_error)


def revealing_columns(
    rows: WeightedRows,
    positions: Mapping[Hashable, Array],
    answers: Mapping[str, tuple[Array, float]],
    rng: np.random.Generator,
) -> dict[Hashable, str]:
    """For each column that all but determines one of the `answers`, which one. Its features stand at `positions`.

    Each answer comes with the share of its ranks' variance that such a column leaves. Sorted by it, neighbouring rows
    have nearly the same answer (as in Chatterjee's correlation). That holds for a curve, a category or a pattern of
    missing values alike. Copies and groups would feign it, so copies count once, and neighbours from one group do not.
    """
    at = rng.permutation(len(rows))[:_SORTED_ROWS]
    table = np.column_stack([rows.rows[at], *(values[at] for values, _ in answers.values())])
    pool = Pool.draw([WeightedRows(table, groups=rows[at].groups)], _SORTED_ROWS, rng)
    units = np.arange(len(pool)) if pool.groups is None else pool.groups
    orders = {name: np.lexsort(pool.rows[:, own].T) for name, own in positions.items()}
    found: dict[Hashable, str] = {}
    for (answer, (_, share)), values in zip(answers.items(), pool.rows[:, -len(answers) :].T, strict=True):
        ranks = mid_ranks(values)
        found |= {
            name: answer for name, by in orders.items() if name not in found and _is_smooth(ranks[by], units[by], share)
        }
    return found


def _is_smooth(ranks: Array, units: Array, share: float) -> bool:
    """Whether Σ (rᵢ₊₁ − rᵢ)² < least + share · (chance − least), for its values in sorted and in random order."""
    steps = np.diff(ranks)[np.diff(units) != 0]
    least, by_chance = np.sum(np.diff(np.sort(ranks)) ** 2), 2 * len(steps) * ranks.var()
    return bool(len(steps) >= _LEAST_PAIRS and steps @ steps < least + share * (by_chance - least))


def outcome_copies(tables: Sequence[Table], y: Array, keep: Collection[Hashable]) -> dict[Hashable, str]:
    """The columns that are the outcome again in other units or words, which no adjustment may use; and that reason.

    Such a column rises or falls with the outcome in every row that has it. A lone column is not left out.
    """
    names = [name for name in tables[0].columns if name not in keep and all(name in table.columns for table in tables)]
    found: dict[Hashable, str] = {}
    for name in (name for name in names if len({table.columns[name].kind for table in tables}) == 1):
        known = ~np.concatenate([table.columns[name].missing for table in tables])
        values, own = stacked_values([table.columns[name] for table in tables])[known], y[known]
        sizes = [len(np.unique(each)) for each in (values, own)]
        # An outcome of a few values may be a threshold of a true cause, and then has fewer values than that.
        if known.mean() > 0.5 and (sizes[0] == sizes[1] > 1 or min(sizes) >= FEW_VALUES):
            is_monotone = any(
                (np.diff(side[np.lexsort([side, own])]) >= 0).all() for side in (1.0 * values, -1.0 * values)
            )
            found |= {name: "a copy of the outcome"} if is_monotone else {}
    return found if len(found) < len(names) else {}
