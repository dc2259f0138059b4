"""What a user can say of how a file was written."""

from typing import NamedTuple

from ratiokit._core import InputError, check_choice, check_count, check_flag

_SPREADSHEET_ERRORS = ["#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"]
_NA_VALUES = ["", "na", "n/a", "nan", "null", *_SPREADSHEET_ERRORS]
PER_FILE = ("decimal", "skip", "header_rows", "sheet", "encoding", "date_format")  # may differ between files
_MAX_HEADER_ROWS = 20  # well within the rows that are read to find the layout
_MAX_SKIP = 10**9  # only so that the check has an end


class Hints(NamedTuple):
    """The reading options, for one file."""

    decimal: str | None = None
    skip: int | None = None
    header_rows: int | None = None
    sheet: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    footnotes: bool = False
    na: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()

    def check(self) -> None:
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.skip is not None:
            check_count("skip", self.skip, 0, _MAX_SKIP)
        if self.header_rows is not None:
            check_count("header_rows", self.header_rows, 1, _MAX_HEADER_ROWS)
        check_flag("footnotes", self.footnotes)
        for name, value in (("sheet", self.sheet), ("encoding", self.encoding), ("date_format", self.date_format)):
            if not isinstance(value, str | None):
                raise InputError(f"{name} must be text, not {value!r}.")

    @property
    def na_values(self) -> list[str]:
        """The cells that are missing values in any column, in lower case."""
        return _NA_VALUES + [each.strip().lower() for each in self.na]
