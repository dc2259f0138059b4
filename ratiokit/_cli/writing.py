"""Results to the terminal and to files: all of the files, or none."""

import json
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from .._core.types import Array
from .._display.progress import stages
from .._display.result import plain
from .._display.view import View
from .._tables.table import Table
from .options import Outputs, Reports, fold
from .reading import File
from .sheet import identifier, is_parquet

# Cells that a spreadsheet would run: a sign counts only before something other than a number.
_FORMULA = r"(?s)^[\t\r ]*([=@]|[-+].*([(!|=]|[A-DF-Za-df-z]|[eE]([^-+\d]|$)))"


def check_outputs(outputs: Reports, inputs: Sequence[Path | None]) -> None:
    """Refuse, before any work is done, a destination that cannot or must not be written."""
    taken = {path.resolve() for path in inputs if path}
    rows = outputs.output if isinstance(outputs, Outputs) else None
    for flag, path in (("--output", rows), ("--report", outputs.report)):
        if path is None:
            continue
        if path.resolve() in taken:
            raise ValueError(
                f"{flag} {path} would overwrite another file of this command. Choose a new name."
            )
        if not path.parent.is_dir() or (path.exists() and not path.is_file()):
            raise ValueError(f"{flag} {path} must be a file in a folder that exists.")
        taken.add(path.resolve())
    if rows and rows.suffix.lower() not in (".csv", ".tsv", ".txt", ".parquet", ".pq"):
        raise ValueError(f"--output {rows} must end in .csv, .tsv or .parquet.")


def check_new_columns(file: File, added: Sequence[str], remedy: str) -> None:
    for name in added:
        if fold(name) in map(fold, file.sheet.header):
            raise ValueError(f"{file.sheet.path} already has a column {name!r}. {remedy}")


def deliver(
    outputs: Reports,
    view: View,
    data: Callable[[], Any],
    file: File | pd.DataFrame | None = None,
    added: Mapping[str, Array] | None = None,
) -> None:
    """Write a file's rows with the `added` columns, or a table, and the report; then print the summary or JSON."""
    writers: dict[Path, Callable[[Path], object]] = {}
    if isinstance(outputs, Outputs) and outputs.output:
        assert file is not None  # a command that takes --output has rows to write
        writers[outputs.output] = (
            partial(_write_rows, file, added or {}) if isinstance(file, File) else partial(_write_table, file)
        )
    if outputs.report:
        from .._display.html import page  # a slow import

        writers[outputs.report] = lambda path: path.write_text(page(view), encoding="utf-8")
    with stages(bool(writers) and sys.stderr.isatty(), 1) as begin:
        begin("Writing")
        _write_all(writers)
    if outputs.json:
        print(json.dumps(plain(data()), allow_nan=False))
    else:
        print(view.text(), *[""] * bool(writers), *(f"Wrote {path}" for path in writers), sep="\n")


def _write_all(writers: Mapping[Path, Callable[[Path], object]]) -> None:
    """Write each file beside its destination, and move them into place only when all are complete."""
    with ExitStack() as cleanup:
        drafts = {}
        for path, write in writers.items():
            try:
                folder = cleanup.enter_context(
                    tempfile.TemporaryDirectory(".part", ".", path.resolve().parent)
                )
                drafts[path] = Path(folder, path.name)
                write(drafts[path])
            except (OSError, duckdb.Error) as error:
                raise ValueError(f"{path} cannot be written: {error}") from None
        for path, draft in drafts.items():
            draft.replace(path.resolve())


def _write_rows(file: File, added: Mapping[str, Array], path: Path) -> None:
    sheet, new = file.sheet, {f"a{at}": values for at, values in enumerate(added.values())}
    header = [*sheet.header, *added]
    if is_parquet(path):
        sheet.database.register("added", pd.DataFrame(new, copy=False))
        typed = [] if sheet.separator is None else _store_typed(file)
        old = [f"t{at}" if f"t{at}" in typed else f"c{at}" for at in range(len(sheet.header))]
        named = [
            f"{cell} AS {identifier(name or f'Unnamed: {at}')}"
            for at, (cell, name) in enumerate(zip([*old, *new], header, strict=True))
        ]
        tables = " POSITIONAL JOIN ".join(["cells", "added"] + ["typed"] * bool(typed))
        sheet.database.sql(f"SELECT {', '.join(named)} FROM {tables}").write_parquet(str(path))
        return
    sheet.database.register("added", pd.DataFrame(new, copy=False))
    rows = sheet.database.sql("FROM cells POSITIONAL JOIN added")
    separator = "\t" if path.suffix.lower() == ".tsv" else ";" if sheet.separator == ";" else ","
    cells = [
        _inert(name) if kind == "VARCHAR" else f"replace({name}::VARCHAR, '.', '{file.decimal}')"
        for name, kind in zip(rows.columns, map(str, rows.types), strict=True)
    ]
    # The header goes out as a row, so that its cells keep their spelling and get the same care.
    titles = [_inert(f"nullif({duckdb.ConstantExpression(name)}, '')") for name in header]
    query = f"SELECT {', '.join(titles)} UNION ALL SELECT {', '.join(cells)} FROM cells POSITIONAL JOIN added"
    sheet.database.sql(query).write_csv(str(path), sep=separator, header=False)


def _write_table(table: pd.DataFrame, path: Path) -> None:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        rows = database.from_df(table)
        if is_parquet(path):
            rows.write_parquet(str(path))
            return
        cells = [
            f"{_inert(name) if kind == 'VARCHAR' else name} AS {name}"
            for name, kind in zip(map(identifier, rows.columns), map(str, rows.types), strict=True)
        ]
        separator = "\t" if path.suffix.lower() == ".tsv" else ","
        rows.project(", ".join(cells)).write_csv(str(path), sep=separator, header=True)


def _store_typed(file: File) -> list[str]:
    """Put a text file's numbers, flags and dates in the table `typed`, in Parquet's types, and name its columns.

    Numbers too long for a float stay text.
    """
    database, kinds = file.sheet.database, [column.kind for column in file.table.columns.values()]

    def traits(part: Table) -> list[tuple[Any, ...]]:
        seen = [(each, np.abs(each.values[~each.gaps])) for each in part.columns.values()]
        return [
            (each.kind == kind or not len(size), (size < 2**53).all(), (size == np.round(size)).all())
            for (each, size), kind in zip(seen, kinds, strict=True)
        ]

    casts = {}
    for at, (kind, (steady, fits, whole)) in enumerate(
        zip(kinds, np.all(file.table.map(traits), axis=0), strict=True)
    ):
        forms = {
            "date": f"epoch_ms(round(t{at} * 86400000)::BIGINT)",
            "flag": f"t{at}::BOOLEAN",
            "number": f"t{at}::{'BIGINT' if whole else 'DOUBLE'}",
        }
        if kind in forms and steady and fits:
            casts[at] = f"{forms[kind]} AS t{at}"

    def store(part: Table) -> None:
        columns = list(part.columns.values())
        database.register(
            "part",
            pd.DataFrame({f"t{at}": np.where(columns[at].gaps, np.nan, columns[at].values) for at in casts}),
        )
        into = "INSERT INTO typed" if part.start else "CREATE TABLE typed AS"
        database.execute(f"{into} SELECT {', '.join(casts.values())} FROM part")

    if casts:
        file.table.map(store)
    return [f"t{at}" for at in casts]


def _inert(cell: str) -> str:
    """SQL for a text cell, led by an apostrophe if a spreadsheet would take it for a formula."""
    return f"if(regexp_matches({cell}, '{_FORMULA}'), '''' || {cell}, {cell})"
