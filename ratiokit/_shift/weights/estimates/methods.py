"""What can be asked of a `Sample`, and of fitted weights."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from ratiokit._core import Array, Diagnostic, InputError, check_number, threads
from ratiokit._display import design_facts, diagnosed
from ratiokit._inference import Estimate
from ratiokit._tables import Column, Encoding, Names, Table, as_names, is_name
from ratiokit._tables.groups import names_in
from ratiokit._tables.screening import check_finite
from .pooled import pooled_mean
from .regression import Regression, regression_of
from .results import Estimates, TargetMean, TargetQuantile, TargetTotal
from .statistics import mean_of, quantile_of, total_of
from .survey import Survey

Found = TypeVar("Found", bound=Estimates)


@dataclass(frozen=True)
class Weighted:
    """A table under its final weights, and under the full ones if those differ.

    `plain` are the weights of an unweighted figure, and `diagnostics` what every estimate repeats. `encoding` is that
    of the columns that a target table shares.
    """

    surveys: list[Survey]
    plain: Array | None
    diagnostics: list[Diagnostic]
    encoding: Encoding | None = None
    n_jobs: int | None = None

    @property
    def table(self) -> Table:
        return self.surveys[0].source

    def column(self, values: Any, option: str) -> tuple[Column, Hashable]:
        column, name = self.table.per_row(values, option), _name_of(values) or option
        check_finite(name, column, self.table.role)
        return column, name

    def numbers(self, values: Any, option: str, what: str) -> tuple[Column, Hashable]:
        column, name = self.column(values, option)
        if column.kind not in ("number", "flag") or column.missing.all():
            raise InputError(f"{what} needs numbers, and {name!r} has none.")
        return column, name

    def answers(self, values: Any, what: str) -> tuple[Column, Hashable]:
        column, name = self.column(values, "values")
        if column.kind == "date" or column.missing.all():
            raise InputError(f"{what} needs numbers or text answers, and {name!r} has none.")
        return column, name

    def groups(self, by: Any) -> tuple[dict[Hashable, Column], str]:
        """The columns that group the rows, and the words for those."""
        named = {each: each for each in names_in(by, self.table)} or (
            {} if by is None else {_name_of(by) or "group": by}
        )
        groups = {label: self.table.per_row(each, "by") for label, each in named.items()}
        return groups, f" by {' and '.join(map(str, groups))}" * bool(groups)

    def noted(self, found: Found) -> Found:
        return replace(found, _design=design_facts({"the sample": self.table}), diagnostics=self.diagnostics)


class Estimating(ABC):
    @abstractmethod
    def _weighted(self) -> Weighted: ...

    @abstractmethod
    def _population(self, weighted: Weighted) -> Estimate | None:
        """The number that the weights stand for, if that is known."""

    @diagnosed
    def mean(self, values: Any, *, by: Any = None, per: Any = None, pooled: bool = False) -> TargetMean:
        """Estimate the population's mean of something that was measured on these rows.

        The 95% interval covers the sampling of the rows, and of any target's, under their designs. It cannot cover a
        bias that the weights leave.

        Parameters
        ----------
        values : column name, or one value for each row
            Numbers give a mean. Text gives the share of each answer, and 0 and 1 the share of ones. Missing
            values are passed over.
        by : column name, list of names, or one value for each row, optional
            Estimate within each of these groups. The result then has `difference` and `heterogeneity_pvalue`.
        per : column name, or one value for each row, optional
            Give the ratio of the total of `values` to this one's, over the rows that have both.
        pooled : bool
            Let small groups borrow strength from the others, by multilevel regression with post-stratification. It
            needs weights toward a target table that has the columns of `by`, and covers that table's groups too.
        """
        weighted = self._weighted()
        groups, suffix = weighted.groups(by)
        if per is None:
            (column, name), below = weighted.answers(values, "A mean"), None
            title = f"{'Shares' if column.kind == 'category' else 'Mean'} of {name}"
        else:
            (column, name), (below, unit) = (
                weighted.numbers(*each, "A ratio") for each in ((values, "values"), (per, "per"))
            )
            title = f"Ratio of {name} to {unit}"
        target, names = weighted.surveys[0].target, names_in(by, weighted.table)
        if pooled and (target is None or weighted.encoding is None):
            raise InputError("pooled=True averages a model over a target table's rows. Weight toward one first.")
        if pooled and (per is not None or not names):
            raise InputError("pooled=True needs by= to name the columns of the groups, and takes no per=.")
        with threads(weighted.n_jobs):
            mean = mean_of(weighted.surveys, weighted.plain, column, below, groups, title + suffix)
            if pooled and target is not None and weighted.encoding is not None:
                for each in names:
                    target.column(each, "With pooled=True, by")
                mean = pooled_mean(weighted.table, target, weighted.encoding, column, names, mean)
        return weighted.noted(mean)

    @diagnosed
    def total(self, values: Any, *, by: Any = None) -> TargetTotal:
        """Estimate the population's total of a number, or how many in it give each answer.

        The population is what margins given as counts, or a target's counts or weights add up to; and otherwise what
        the design weights do. A missing value adds nothing.

        Parameters
        ----------
        values, by
            As for `mean`.
        """
        weighted = self._weighted()
        (column, name), (groups, suffix) = weighted.answers(values, "A total"), weighted.groups(by)
        with threads(weighted.n_jobs):
            if (population := self._population(weighted)) is None:
                raise InputError(
                    "A total needs the population's size, and nothing here gives it. Give design weights "
                    "that add up to it, or population=; or weight toward a target's counts or weights, or margins "
                    "that are counts."
                )
            title = f"{'Counts' if column.kind == 'category' else 'Total'} of {name}{suffix}"
            return weighted.noted(total_of(weighted.surveys, population, column, groups, title))

    @diagnosed
    def quantile(self, values: Any, q: float | Sequence[float], *, by: Any = None) -> TargetQuantile:
        """Estimate the least value that has the share `q` of the population at or below it, such as the median.

        Parameters
        ----------
        values, by
            As for `mean`. The values must be numbers.
        q : float in (0, 1), or a list of them
        """
        levels = [check_number("q", each, 0, 1, "()") for each in np.ravel(q).tolist() or [q]]
        weighted = self._weighted()
        (column, name), (groups, suffix) = weighted.numbers(values, "values", "A quantile"), weighted.groups(by)
        title = ("Quantiles" if np.ndim(q) else "Median" if q == 0.5 else f"Quantile {q:g}") + f" of {name}{suffix}"
        with threads(weighted.n_jobs):
            wanted = np.unique(levels) if np.ndim(q) else np.array(levels[0])
            return weighted.noted(quantile_of(weighted.surveys, weighted.plain, column, wanted, groups, title))

    @diagnosed
    def regression(self, outcome: Any, columns: Names, *, positive: Any = None) -> Regression:
        """Estimate the population's linear regression, or for an outcome of two answers its logistic one.

        Rows with a missing value take no part. The standard errors are those of the design and the weighting.

        Parameters
        ----------
        outcome : column name, or one value for each row
        columns : name or list of names
            The predictors. A category gets a term for each level but its first.
        positive : optional
            Of two answers, the one whose probability is modelled. By default as for `treatment_effect`.
        """
        weighted = self._weighted()
        column, name = weighted.column(outcome, "outcome")
        if not (names := as_names(columns)) or name in names or len(set(names)) < len(names):
            raise InputError("columns must name one or more predictors, each once, and not the outcome.")
        predictors = {each: weighted.column(each, "columns")[0] for each in names}
        with threads(weighted.n_jobs):
            return weighted.noted(regression_of(weighted.surveys, name, column, predictors, positive))


def _name_of(option: Any) -> Hashable | None:
    return option if is_name(option) else getattr(option, "name", None)
