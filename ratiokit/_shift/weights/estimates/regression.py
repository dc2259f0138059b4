"""A weighted linear or logistic regression, with the standard errors of the design."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ratiokit._core import Array, InputError, check_limit
from ratiokit._core.newton import Local, damped_newton
from ratiokit._core.spectrum import ridge_solve
from ratiokit._display import result
from ratiokit._tables import Column, Outcome, Table
from .results import Estimates
from .survey import Figures, Survey

_MAX_TERMS = 200  # a regression is refitted for each replicate
_TOLERANCE = 1e-22  # of the loss; the coefficients are then right to about its root
_RIDGE = 1e-13  # keeps the Hessian definite in a replicate that has lost a level
_COLLINEAR = 1e-6  # of a term's standard deviation: what is left of it below this is rounding
_SEPARATED = 1e-9  # of the Hessian's least eigenvalue, on standardized terms


@result
class Regression(Estimates):
    """The result of `regression`, on a `Sample` or on `ImportanceWeights`.

    Attributes
    ----------
    estimate, interval, standard_error, pvalue : dict
        By term: "(intercept)", a number's name, or "name: level" for a level against its column's first. A logistic
        regression's are log odds ratios.
    positive
        Of two answers, the one whose probability is modelled. None for numbers.
    n_rows : int
        Those that have the outcome and every column.
    table : DataFrame
        The same, with a row for each ``term``, and its ``design_effect``.
    diagnostics : list of Diagnostic
    """

    pvalue: dict[str, float]
    positive: Any
    n_rows: int


def regression_of(
    surveys: list[Survey], name: Hashable, outcome: Column, columns: Mapping[Hashable, Column], positive: Any
) -> Regression:
    """Rows with a missing value take no part, but stay in the design."""
    outcome, *others = (replace(column, values=np.asarray(column.values)) for column in (outcome, *columns.values()))
    is_used = ~np.any([column.missing for column in (outcome, *others)], axis=0) & (np.asarray(surveys[0].shares) > 0)
    if not len(at := np.flatnonzero(is_used)):
        raise InputError(f"No row has {name!r} and all of the columns.")
    is_binary = len(np.unique(outcome.values[at])) == 2 and outcome.kind != "date"
    response = Outcome.named(
        [Table({name: outcome[at]}, len(at), "table")], name, "outcome", positive, as_classes=is_binary
    )
    terms, x, references = _terms({label: column[at] for label, column in zip(columns, others, strict=True)})
    # The fit is on standardized terms, and `back` takes its coefficients to the columns' own units.
    center, scale = x.mean(axis=0), x.std(axis=0)
    back = np.r_[[np.r_[1, -center / scale]], np.c_[np.zeros(len(scale)), np.diag(1 / scale)]]
    x, y = np.c_[np.ones(len(x)), (x - center) / scale], response.values.astype(float)

    def figures(survey: Survey) -> Figures:
        theta, residuals, hessian = _fit(x, y, np.asarray(survey.shares)[at], is_binary, np.zeros(x.shape[1]))
        if is_binary and np.linalg.eigvalsh(hessian / np.asarray(survey.shares)[at].sum())[0] < _SEPARATED:
            raise InputError(
                f"The term {terms[1 + np.abs(theta[1:]).argmax()]!r} tells {name!r} without fail in some rows, so its "
                "coefficient is infinite. Merge levels, or leave the column out."
            )
        influence = np.zeros((len(is_used), x.shape[1]))
        influence[at] = (x * residuals[:, None]) @ np.linalg.solve(hessian, back.T)
        return survey.coefficients(
            back @ theta, influence, is_used, lambda weights: back @ _fit(x, y, weights[at], is_binary, theta)[0]
        )

    found = list(map(figures, surveys))
    estimate, pvalue = found[0].estimate, np.max([each.estimate.pvalue for each in found], axis=0)
    title = f"Logistic regression of {name} = {response.names[1]}" if is_binary else f"Linear regression of {name}"
    facts = {"Rows": f"{len(at):,}" + f", without {np.sum(~is_used):,} that lack a value" * (not is_used.all())}
    facts |= {"Reference levels": ", ".join(references)} if references else {}
    return Regression._of(
        pd.DataFrame({"term": terms}),
        title,
        estimate.value,
        estimate.standard_error,
        [each.estimate.interval() for each in found],
        {"pvalue": pvalue, "design_effect": found[0].design_effect},
        facts,
        pvalue=dict(zip(terms, pvalue.tolist(), strict=True)),
        positive=response.positive,
        n_rows=len(at),
    )


def _terms(columns: Mapping[Hashable, Column]) -> tuple[list[str], Array, list[str]]:
    """Their names with the intercept's, their values without it, and the levels that have no term."""
    names, parts, references = ["(intercept)"], list[Array](), list[str]()
    for name, column in columns.items():
        if not np.ptp(column.values):
            raise InputError(f"The regression is singular: {name!r} is the same in every row that it uses.")
        if column.kind == "category":
            levels = set(column.used_levels)
            first, *others = [each for each in column.order if each in levels] + sorted(levels - set(column.order))
            check_limit("The regression has", len(names) + len(others), "terms", _MAX_TERMS, "Merge levels.")
            parts += [column.values == column.levels.index(other) for other in others]
            names, references = names + [f"{name}: {other}" for other in others], [*references, f"{name}: {first}"]
        else:
            names, parts = [*names, str(name)], [*parts, column.values]
    x = np.column_stack(parts).astype(float)
    check_limit("The regression has", len(names), "terms", min(_MAX_TERMS, len(x) - 1), "Use fewer columns.")
    standardized = (x - x.mean(axis=0)) / x.std(axis=0)
    is_new = np.abs(np.diag(np.linalg.qr(standardized, mode="r"))) > _COLLINEAR * len(x) ** 0.5
    if not is_new.all():
        raise InputError(
            f"The regression is singular: {names[1 + is_new.argmin()]!r} follows from the terms before it. "
            "Leave one out."
        )
    return names, x, references


def _fit(x: Array, y: Array, weights: Array, is_binary: bool, start: Array) -> tuple[Array, Array, Array]:
    """The coefficients, the residuals and the Hessian."""
    if not is_binary:
        theta = ridge_solve(hessian := x.T * weights @ x, weights * y @ x, _RIDGE * weights.sum())
        return theta, y - x @ theta, hessian
    shares = weights / weights.sum()

    def evaluate(theta: Array) -> Local:
        p = expit(logits := x @ theta)
        return shares @ (np.logaddexp(0, logits) - y * logits), shares * (p - y) @ x, x.T * (shares * p * (1 - p)) @ x

    solution, local = damped_newton(evaluate, start, _RIDGE, _TOLERANCE)
    return solution.point, y - expit(x @ solution.point), local[2] * weights.sum()
