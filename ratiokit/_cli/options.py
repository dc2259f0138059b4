"""The groups of flags that commands share."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

# A flag that may be repeated, as in --exclude a --exclude b.
Repeated = Annotated[tuple[str, ...], Parameter(show_default=False)]


@Parameter(name="*", group="Reading files")
@dataclass(frozen=True)
class Reading:
    decimal: Literal[".", ","] | None = None
    "The decimal mark, where a file leaves it open."
    skip: Annotated[int | None, Parameter(validator=validators.Number(gte=0))] = None
    "The number of lines above the header."
    na: Repeated = ()
    "A further spelling of a missing value. Repeat for several."
    encoding: str = "utf-8"
    "The text encoding, such as cp1252 or utf-16."
    date_format: str | None = None
    "How dates are written, such as %d/%m/%Y."
    categories: Repeated = ()
    "A column of codes to read as categories, not as numbers. Repeat for several."


@Parameter(name="*", group="Results")
@dataclass(frozen=True)
class Reports:
    report: Path | None = None
    "Write a self-contained HTML report to this file."
    json: bool = False
    "Print JSON in place of the summary."


@Parameter(name="*", group="Results")
@dataclass(frozen=True)
class Outputs(Reports):
    output: Path | None = None
    "Write the result for each row to this CSV, TSV or Parquet file."


@Parameter(name="*", group="Fitting")
@dataclass(frozen=True)
class Fitting:
    columns: Repeated = ()
    "Use only these columns. Repeat the flag, or separate names with commas."
    exclude: Repeated = ()
    "Use all columns but these."
    random_state: int = 0
    "The seed of every random choice."
    n_jobs: int | None = None
    "Threads. By default, every core."

    def arguments(self, *tables: Any) -> dict[str, Any]:
        """The keyword arguments of a task function on these tables."""
        return {
            "columns": names(self.columns, *tables) or None,
            "exclude": names(self.exclude, *tables),
            "random_state": self.random_state,
            "n_jobs": self.n_jobs,
        }


def tidy(text: object) -> str:
    """Text without the differences that people cannot see: in spacing, and in how accents are stored."""
    return unicodedata.normalize("NFC", " ".join(str(text).split()))


def fold(text: object) -> str:
    return tidy(text).casefold()


def name(typed: str, *tables: Any) -> str:
    """A typed column name as the tables spell it."""
    known = [column for table in tables for column in table.columns]
    return typed if typed in known else next((each for each in known if fold(each) == fold(typed)), typed)


def names(typed: tuple[str, ...], *tables: Any) -> list[str]:
    """Typed names, split at commas unless the comma is part of a column's name."""
    known = {fold(column) for table in tables for column in table.columns}
    parts = [part for each in typed for part in ([each] if fold(each) in known else each.split(","))]
    return [name(part.strip(), *tables) for part in parts]
