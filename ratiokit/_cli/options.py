"""The groups of flags that commands share."""

import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from cyclopts import Group, Parameter

from ratiokit._core import InputError
from ratiokit._files.hints import PER_FILE, Hints

Value = TypeVar("Value")
# A flag that may be repeated, as in --exclude a --exclude b.
Repeated = Annotated[tuple[Value, ...], Parameter(show_default=False)]
Side = Annotated[
    Repeated[str], Parameter(help="The columns of one side. Repeat the flag, or separate names with commas.")
]
Responses = Annotated[
    Repeated[str], Parameter(help="The column of numbers or classes to explain. Repeat the flag for several.")
]
OwnMethod = Annotated[
    str, Parameter(help="A ratio estimator to use in place of the task's own: a lower-case class name such as ulsif.")
]
_RESULTS, _FITTING = Group("Results", sort_key=1), Group("Fitting", sort_key=3)
_SAMPLING = Group("How the rows were sampled", "Each applies to every file that has its column.", sort_key=2)
_READING = Group("Reading files", "The first six may be given once, or once for each file in turn.", sort_key=4)


@Parameter(name="*", group=_READING)
@dataclass(frozen=True)
class Reading:
    decimal: Repeated[Literal[".", ","]] = ()
    "The decimal mark, where a file leaves it open."
    skip: Repeated[int] = ()
    "The number of lines above the header."
    header_rows: Repeated[int] = ()
    "The number of header rows, of which the first has the names."
    sheet: Repeated[str] = ()
    "A workbook's sheet. By default the first that has a table."
    encoding: Repeated[str] = ()
    "The text encoding, such as cp1252 or utf-16. By default UTF-8."
    date_format: Repeated[str] = ()
    "How dates are written, such as %d/%m/%Y."
    footnotes: bool = False
    "Drop a statistics office's marks from numbers, as in 12.3 p."
    na: Repeated[str] = ()
    "A further spelling of a missing value. Repeat for several."
    categories: Repeated[str] = ()
    "A column to read as categories, just as they are written. Repeat for several."

    def hints(self, n_files: int) -> list[Hints]:
        def own(option: str, at: int) -> Any:
            values = getattr(self, option)
            if len(values) not in (0, 1, n_files):
                raise InputError(f"{option}= is given {len(values)} times, for {n_files} file(s).")
            return values[at % len(values)] if values else None

        shared = Hints(footnotes=self.footnotes, na=self.na, categories=self.categories)
        return [shared._replace(**{option: own(option, at) for option in PER_FILE}) for at in range(n_files)]


@Parameter(name="*", group=_RESULTS)
@dataclass(frozen=True)
class Reports:
    report: Path | None = None
    "Write a self-contained HTML report to this file."
    json: bool = False
    "Print JSON in place of the summary."


@Parameter(name="*", group=_RESULTS)
@dataclass(frozen=True)
class Outputs(Reports):
    output: Path | None = None
    "Write the result for each row to this CSV, TSV or Parquet file."


@Parameter(name="*", group=_SAMPLING)
@dataclass(frozen=True)
class Sampling:
    """The parts of a `Sample`."""

    weight: str | None = None
    "The column of design weights."
    count: str | None = None
    "The column of the observed rows for which each row stands, as in a census table."
    groups: Repeated[str] = ()
    "The column of clusters, whose rows are not independent. Several make a cluster together."
    strata: Repeated[str] = ()
    "The column of sampling strata. Several make a stratum together."
    population: str | None = None
    "The column of the clusters, or else rows, that the row's stratum has in the population."
    replicate_weights: Repeated[str] = ()
    "The file's own columns of replicate weights. A pattern such as 'repwt*' names them all."
    replicate_scale: float | None = None
    "c in the replicates' variance c Σ (θr − θ)², as the file's guide gives it."


# The fields of the next three are keyword arguments of the task functions.
@Parameter(name="*", group=_FITTING)
@dataclass(frozen=True)
class Running:
    random_state: int = 0
    "The seed of every random choice."
    n_jobs: int | None = None
    "Threads. By default, every core."

    @property
    def arguments(self) -> dict[str, Any]:
        """With a progress bar, on a terminal."""
        return asdict(self) | {"progress": sys.stderr.isatty()}


@Parameter(name="*", group=_FITTING)
@dataclass(frozen=True)
class Fitting(Running):
    columns: Repeated[str] = ()
    "Use only these columns. Repeat the flag, or separate names with commas."
    exclude: Repeated[str] = ()
    "Use all columns but these."


@Parameter(name="*", group=_FITTING)
@dataclass(frozen=True)
class RatioFitting(Fitting):
    method: str = "auto"
    "The ratio estimator: auto, or a lower-case class name such as ulsif."
    n_components: int | Literal["auto"] | None = None
    "Fit the ratio in a subspace of this dimension, or auto to choose it."


def check_needs(flag: str, value: object, needed: str, other: object) -> None:
    """Refuse a flag that is given without the `other` one that it needs."""
    if value and not other:
        raise InputError(f"{flag} needs {needed}.")
