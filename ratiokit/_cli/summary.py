"""What every summary and report says of how the files were read."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from ratiokit._display import View, column_facts, listing
from ratiokit._display.view import PLURALS
from ratiokit._files.reading import File
from ratiokit._tables import Table


def described(view: View, files: Sequence[File], chosen: Mapping[str, Table], inputs: Mapping[Hashable, str]) -> View:
    """The view with each file's rows and missing values, and with the kinds of the columns that it says nothing of.

    `chosen` has the columns that each flag names, and `inputs` the kinds of the other columns in use.
    """
    facts = {
        flag.strip("-").replace("-", " ").capitalize(): listing(
            [f"{name} ({PLURALS[column.kind]})" for name, column in table.columns.items()]
        )
        for flag, table in chosen.items()
        if table.columns
    }
    facts |= {**view.facts, "Rows": ", ".join(map(_rows, files))}
    if (kinds := column_facts(inputs, {})).keys().isdisjoint(facts):
        facts |= kinds
    used = set(inputs).union(*(table.columns for table in chosen.values()))
    n_missing = [
        f"{listing(counts, 8)} in {file.sheet.path}"
        for file in files
        if (counts := [f"{name} ({count:,})" for name, count in file.n_missing.items() if count and name in used])
    ]
    return replace(view, facts=facts | ({"Missing values": "; ".join(n_missing)} if n_missing else {}))


def _rows(file: File) -> str:
    notes = []
    if layout := file.sheet.layout:
        notes += [f"sheet {layout.sheet}"] * bool(layout.sheet)
        notes += [f"header on line {layout.above + 1}"] * (layout.above > 0)
        notes += [f"{layout.header_rows} header rows"] * (layout.header_rows > 1)
        notes += ["decimal commas"] * (file.parser.decimal == ",")
    return f"{len(file.table):,} in {file.sheet.path}" + f" ({', '.join(notes)})" * bool(notes)
