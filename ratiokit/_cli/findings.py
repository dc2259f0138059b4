"""The flags that ask for a survey's estimates, and their answers."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from cyclopts import Group, Parameter

from ratiokit._cli.options import check_needs
from ratiokit._display import Section
from ratiokit._shift.weights import ImportanceWeights, Sample
from .job import Job
from .options import Repeated


@Parameter(name="*", group=Group("Estimates", sort_key=0))
@dataclass(frozen=True)
class Asking:
    mean: Repeated[str] = ()
    "Estimate the population's mean of these columns, or their answers' shares."
    per: str | None = None
    "Divide the total of each --mean column by this column's, in place of taking its mean."
    total: Repeated[str] = ()
    "Estimate the population's total of these columns, or their answers' counts."
    quantile: Repeated[str] = ()
    "Estimate the population's median of these columns."
    q: Repeated[float] = ()
    "Another level for --quantile, between 0 and 1. Repeat for several."
    by: Repeated[str] = ()
    "Estimate within each group of these columns."
    difference: Repeated[str] = ()
    "Give this twice, with two groups of --by, for the first one's mean or total less the second's."
    regression: Repeated[str] = ()
    "Regress these columns on --predictors: linear, or logistic for two answers."
    predictors: Repeated[str] = ()
    "The columns of --regression's terms."

    @property
    def is_empty(self) -> bool:
        return not (self.mean or self.total or self.quantile or self.regression)

    def check(self) -> None:
        is_sum = self.mean or self.total
        check_needs("--by", self.by, "--mean, --total or --quantile, the column to estimate", is_sum or self.quantile)
        check_needs("--q", self.q, "--quantile, the column to estimate", self.quantile)
        check_needs("--per", self.per, "--mean, the column to divide", self.mean)
        check_needs("--regression", self.regression, "--predictors", self.predictors)
        check_needs("--predictors", self.predictors, "--regression, the outcome", self.regression)
        is_pair = len(self.difference) == 2 and self.by
        check_needs("--difference", self.difference, "two groups of --by, and --mean or --total", is_pair and is_sum)

    def spelled(self, job: Job) -> "Asking":
        """With the names as the first file has them."""
        lists = "mean", "total", "quantile", "by", "regression", "predictors"
        found: dict[str, Any] = {name: tuple(job.columns(f"--{name}", getattr(self, name)).columns) for name in lists}
        return replace(self, per=self.per and job.name("--per", self.per), **found)


class Findings:
    """The estimates that were asked for, by their kind and their column."""

    def __init__(self, survey: Sample | ImportanceWeights, asking: Asking, *, pooled: bool = False) -> None:
        by, q = list(asking.by) or None, asking.q if len(asking.q) > 1 else (*asking.q, 0.5)[0]
        means = {name: survey.mean(name, by=by, per=asking.per, pooled=pooled) for name in asking.mean}
        totals = {name: survey.total(name, by=by) for name in asking.total}
        self._found: dict[str, dict[str, Any]] = {
            "means": means,
            "totals": totals,
            "mean_differences": {
                name: mean.difference(*asking.difference) for name, mean in means.items() if asking.difference
            },
            "total_differences": {
                name: each.difference(*asking.difference) for name, each in totals.items() if asking.difference
            },
            "quantiles": {name: survey.quantile(name, q, by=by) for name in asking.quantile},
            "regressions": {name: survey.regression(name, list(asking.predictors)) for name in asking.regression},
        }
        self.results = [each for own in self._found.values() for each in own.values()]

    @property
    def keys(self) -> dict[str, Any]:
        return {key: {name: each.to_dict() for name, each in own.items()} for key, own in self._found.items() if own}

    @property
    def sections(self) -> list[Section]:
        return [result._section() for result in self.results]

    @property
    def table(self) -> pd.DataFrame:
        """All of them in one, with what tells the rows apart first."""
        found = pd.concat([result.table.assign(statistic=result._title) for result in self.results], ignore_index=True)
        keys = dict.fromkeys(name for result in self.results for name in result._keys)
        return found[list(dict.fromkeys(["statistic", *keys, *found]))]
