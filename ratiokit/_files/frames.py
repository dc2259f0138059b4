"""A file as a pandas table."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Literal

import pandas as pd

from ratiokit._tables import Column, as_names
from .hints import Hints
from .parsing import Parser
from .reading import as_table, check_categories
from .sheet import load_sheets
from .spelling import names


def read_table(
    path: str | PathLike[str],
    *,
    columns: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] | None = None,
    sheet: str | None = None,
    skip: int | None = None,
    header_rows: int | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_format: str | None = None,
    footnotes: bool = False,
    na: str | float | Iterable[str | float] | None = None,
    categories: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Read a file as the commands read it.

    The separator, titles, notes, decimal mark and dates are found from the file itself. Where it leaves one
    open, a `ValueError` names the place and the option that settles it.

    Parameters
    ----------
    path : str or Path
        CSV, TSV or JSON Lines, perhaps with gzip; Parquet, or a folder of it; a workbook; or an SPSS, Stata or SAS
        file, by the end of its name.
    columns, exclude : name or list of names, optional
        Give only these columns, or all but these. A fault in any other is passed over.
    sheet : str, optional
        A workbook's sheet. By default the first that has a table, with a warning if there are others.
    skip : int, optional
        The number of lines above the header.
    header_rows : int, optional
        The number of header rows, of which the first has the names.
    encoding : str, optional
        Such as "cp1252" or "utf-16". By default UTF-8, or what an SPSS or Stata file declares.
    decimal : {".", ","}, optional
        The decimal mark.
    date_format : str, optional
        How dates are written, such as "%d/%m/%Y".
    footnotes : bool
        Drop a statistics office's marks from numbers, as in "12.3 p", and read a mark alone as a missing value.
    na : text, number or list of them, optional
        Further spellings of a missing value, such as "refused" or -99.
    categories : name or list of names, optional
        Columns to read as categories, just as they are written.

    Returns
    -------
    pandas.DataFrame
        Columns of numbers, booleans, dates and categoricals. Dates that were text are in UTC, if they had a zone.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from ratiokit import read_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "prices.csv")
    ...     _ = path.write_text("Spring prices\\n\\nshop;price\\nOslo;1,5\\nLima;2,25\\n")
    ...     read_table(path).to_dict("list")
    {'shop': ['Oslo', 'Lima'], 'price': [1.5, 2.25]}
    """
    hints = Hints(decimal, skip, header_rows, sheet, encoding, date_format, footnotes, _texts(na), _texts(categories))
    (cells,) = load_sheets([Path(path).expanduser()], [hints])
    parser = Parser(cells, hints, {})
    parsed = dict(parser.parse(slice(0, cells.n_rows), parser.positions))
    is_text = cells.layout or cells.has_written_strings
    for name, found in parsed.items():
        if is_text and isinstance(found, pd.Series) and isinstance(found.dtype, pd.DatetimeTZDtype):
            parsed[name] = found.dt.tz_convert(None)
    table, known = as_table(cells, parsed.items()), list(parsed)
    check_categories(hints, [table])
    chosen = table.select(None if columns is None else names(_texts(columns), known), names(_texts(exclude), known))
    parser.accept(chosen.columns, " To leave the column out, pass exclude=.")
    return pd.DataFrame(
        {
            name: _categorical(found) if isinstance(found, Column) else found
            for name, found in parsed.items()
            if name in chosen.columns
        }
    )


def _categorical(column: Column) -> pd.Categorical:
    cells = pd.Categorical.from_codes(column.values, column.levels)
    if not column.order or not set(column.levels) <= set(column.order):
        return cells
    return cells.reorder_categories([each for each in column.order if each in cells.categories], ordered=True)


def _texts(option: object) -> tuple[str, ...]:
    return tuple(map(str, as_names(option)))
