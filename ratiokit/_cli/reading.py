"""From a file's cells to a table: what counts as a number, a date, a flag or a gap."""

import pickle
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from .._core.threads import blocks
from .._tables.column import FLAGS, MOSTLY, Column
from .._tables.partitioned import Partitioned
from .._tables.table import Table
from .dates import as_dates, parse
from .options import Reading, fold, names, tidy
from .sheet import Sheet

_GAPS = ["", "na", "n/a", "#n/a", "nan", "null"]
_NUMBER_GAPS = ["-", "–", "—", "?", ".", "none"]  # in a text column these could be answers
_UNITS = "[ \u00a0\u202f]*[$€£¥%][ \u00a0\u202f]*|^ +| +$"
_GROUP = {mark: f"[{other}'’ \u00a0\u202f]" for mark, other in (".,", ",.")}
_UNSIGNED = {
    mark: rf"((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)(e[-+]?\d+)?"
    for mark, group in _GROUP.items()
}
# Accountants write a negative number in brackets, or with its sign last.
_NUMBER = {
    mark: re.compile(rf"[-+−]?({size}|inf(inity)?)|\({size}\)|{size}-", re.ASCII)
    for mark, size in _UNSIGNED.items()
}
_SAMPLE = 2000
PART_CELLS = 5_000_000


@dataclass(frozen=True)
class File:
    sheet: Sheet
    table: Table
    decimal: str


def read(path: Path, reading: Reading, like: File | None = None, *, in_parts: bool = False) -> File:
    """Read a file. Names and categories that differ from those of `like` only in case or spacing take its.

    With `in_parts`, a large file's table is kept on disk.
    """
    sheet = Sheet.open(path, reading)
    header = [tidy(cell) or f"Unnamed: {at}" for at, cell in enumerate(sheet.header)]
    if repeated := pd.Index(header)[pd.Index(header).duplicated()].tolist():
        raise ValueError(f"{path} has several columns named {repeated[0]!r}. Rename or remove one.")
    codes = names(reading.categories, pd.DataFrame(columns=header))
    cells = (
        []
        if sheet.separator is None
        else [_Cells(sheet, at, name, reading) for at, name in enumerate(header)]
    )
    decimal = (reading.decimal if cells else ".") or _decimal_mark(
        [each for each in cells if each.name not in codes], sheet
    )

    def table(rows: slice) -> Table:
        if cells:
            columns = [each.text(rows) if each.name in codes else each.parse(decimal, rows) for each in cells]
        else:
            stored = [
                Column.read(each)
                for _, each in sheet.database.sql(f"FROM {sheet.between(rows)}").df().items()
            ]
            columns = [
                each.as_category() if name in codes else each
                for name, each in zip(header, stored, strict=True)
            ]
        found = Table(
            {name: _without(reading.na, each) for name, each in zip(header, columns, strict=True)},
            rows.stop - rows.start,
            str(path),
        )
        return found if like is None else _respelled(found, like.table)

    parts = blocks(len(sheet), max(PART_CELLS // len(header), 1))
    if not in_parts or len(parts) < 2:
        return File(sheet, table(slice(0, len(sheet))), decimal)
    paths = [Path(sheet.scratch.name, f"part{k}") for k in range(len(parts))]
    for part, rows in zip(paths, parts, strict=True):
        part.write_bytes(pickle.dumps(table(rows)))
    return File(sheet, Partitioned.of(paths, [rows.stop - rows.start for rows in parts], str(path)), decimal)


def read_all(paths: Iterable[Path], reading: Reading, *, in_parts: bool = False) -> list[File]:
    """Read files that are to be compared, all spelled like the first."""
    files: list[File] = []
    for path in paths:
        files.append(read(path, reading, like=files[0] if files else None, in_parts=in_parts))
    tables = [file.table for file in files]
    for name in names(reading.categories, *tables):
        next((table for table in tables if name in table.columns), tables[0]).column(name, "--categories")
    return files


class _Cells:
    """One column of text. A sample of it decides whether it holds numbers; every cell is then checked."""

    def __init__(self, sheet: Sheet, at: int, name: str, reading: Reading) -> None:
        self.name, self._sheet, self._cell, self._reading = name, sheet, f"c{at}", reading
        self._gaps = _GAPS + [fold(each) for each in reading.na]
        self._present = f"coalesce(NOT list_contains($gaps, lower(trim({self._cell}))), false)"
        query = f"SELECT lower(trim({self._cell})) FROM cells WHERE {self._present} LIMIT {_SAMPLE}"
        rows = sheet.database.execute(query, {"gaps": self._gaps + _NUMBER_GAPS}).fetchall()
        self.sample = [re.sub(_UNITS, "", cell) for (cell,) in rows]
        # Leading zeros mark codes, such as postal ones.
        is_code = any(re.fullmatch(r"0\d\d+", cell) for cell in self.sample)
        self.shares = {
            mark: 0.0
            if is_code
            else float(np.mean([bool(pattern.fullmatch(cell)) for cell in self.sample] or [True]))
            for mark, pattern in _NUMBER.items()
        }
        self.is_numeric = max(self.shares.values()) >= MOSTLY

    def parse(self, decimal: str, rows: slice) -> Column:
        form, where = self._reading.date_format, f"Column {self.name!r} of {self._sheet.path}"
        is_date = form and self.sample and parse(pd.Series(self.sample), form).notna().all()
        if self.is_numeric and not is_date:
            return self._numbers(decimal, rows, where)
        text = self.text(rows)
        answers = _without(_NUMBER_GAPS, text)
        if all(fold(level) in FLAGS for level in answers.levels):
            return answers.as_kind("flag") or text
        return as_dates(answers, form, where) or text

    def text(self, rows: slice) -> Column:
        cells = (
            self._sheet.database.sql(f"SELECT {self._cell} FROM {self._sheet.between(rows)}").df().iloc[:, 0]
        )
        codes, labels = pd.factorize(cells)
        return Column.of_labels(codes, ["" if fold(each) in self._gaps else tidy(each) for each in labels])

    def _numbers(self, decimal: str, rows: slice, where: str) -> Column:
        cell = self._cell
        bare = f"lower(regexp_replace({cell}, $units, '', 'g'))"
        spelled = f"""
            CASE WHEN NOT {self._present} THEN 'nan'::DOUBLE WHEN regexp_full_match({bare}, $number) THEN
            replace(regexp_replace({bare}, '^[-+−(]|[-)]$|' || $group, '', 'g'), ',', '.')::DOUBLE
            / if(contains({cell}, '%'), 100, 1) * if(regexp_matches({bare}, '^[-−(]|-$'), -1, 1) END"""
        # A plain cast settles most cells, far faster than the pattern does.
        plain = f"coalesce(try_cast({cell} AS DOUBLE), {spelled})" if decimal == "." else spelled
        values = {"gaps": self._gaps + _NUMBER_GAPS, "units": _UNITS}
        values |= {"number": _NUMBER[decimal].pattern, "group": _GROUP[decimal]}
        found = self._sheet.database.execute(
            f"SELECT {plain} AS x FROM {self._sheet.between(rows)}", values
        ).fetchnumpy()["x"]
        if np.ma.is_masked(found):
            row = rows.start + int(np.ma.getmaskarray(found).argmax())
            text = self._sheet.database.sql(f"SELECT {cell} FROM cells LIMIT 1 OFFSET {row}").fetchall()[0][0]
            raise ValueError(
                f"{where} holds numbers, but row {row + 1:,} has {text!r}. "
                "Pass --na if that marks a gap, --categories if the column holds codes, or --decimal."
            )
        return Column("number", np.asarray(found))


def _without(gaps: Sequence[str], column: Column) -> Column:
    """The column with these cells made missing. Numbers match by value, so -99 is also -99.0."""
    if column.kind == "category" and gaps:
        folded = set(map(fold, gaps))
        return Column.of_labels(
            column.values, ["" if fold(each) in folded else each for each in column.levels]
        )
    if column.kind == "number" and gaps:
        marked = np.isin(column.values, pd.to_numeric(list(gaps), errors="coerce"))
        return Column("number", np.where(marked, np.nan, column.values))
    return column


def _decimal_mark(columns: list[_Cells], sheet: Sheet) -> str:
    """The mark that the file's own numbers bear out."""
    numeric = [each for each in columns if each.is_numeric]
    if lead := sum(np.sign(each.shares[","] - each.shares["."]) for each in numeric):
        return "," if lead > 0 else "."
    # A file separated by commas all but surely means a decimal point by "1.234".
    doubtful = "," if sheet.separator != ";" else ",."
    for each in numeric:
        if cell := next((cell for cell in each.sample if set(cell) & set(doubtful)), None):
            raise ValueError(
                f"In column {each.name!r} of {sheet.path}, {cell!r} may have a decimal mark or a thousands "
                "separator. Pass --decimal . or --decimal , to say which the decimal mark is."
            )
    return "."


def _spellings(own: Iterable[Hashable], model: Iterable[Hashable]) -> list[str]:
    """Each of `own`, replaced by a text of `model` where the two match in no other way than by folding."""
    mine, theirs = list(map(str, own)), set(map(str, model))
    folded = {fold(each): each for each in sorted(theirs)}
    return [each if each in theirs else folded.get(fold(each), each) for each in mine]


def _respelled(table: Table, model: Table) -> Table:
    columns: dict[Hashable, Column] = {}
    spelled = _spellings(table.columns, [name for name in model.columns if name not in table.columns])
    for name, column in zip(spelled, table.columns.values(), strict=True):
        if column.kind == "category" and name in model.columns:
            column = Column.of_labels(column.values, _spellings(column.levels, model.columns[name].levels))
        columns[name] = column
    return replace(table, columns=columns)
