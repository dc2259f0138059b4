"""The encoding of the tables that are compared."""

from collections.abc import Hashable, Sequence

from .._tables.encoding import MAX_LEVELS, MIN_LEVEL_ROWS, Encoding
from .._tables.features import fit_features
from .._tables.screening import common_kind, is_constant
from .._tables.table import Names, Table, as_names


def encoding_of(
    tables: Sequence[Table],
    columns: Names | None,
    exclude: Names | None,
    keep: Sequence[Hashable] = (),
    reserved: dict[Hashable, str] | None = None,
) -> Encoding:
    """As `Encoding.fit`, but if every column is constant they are kept: "nothing changed" is an answer."""
    everywhere = list(dict.fromkeys(name for table in tables for name in table.columns))
    shared = [name for name in everywhere if all(name in table.columns for table in tables)]
    wanted, unwanted = shared if columns is None else as_names(columns), as_names(exclude)
    used = [name for name in shared if name in wanted and name not in [*unwanted, *(reserved or {})]]
    is_valid = used and set(wanted) <= set(shared) and set(unwanted) <= set(everywhere)
    if not (is_valid and all(is_constant(common_kind(name, tables)) for name in used)):
        return Encoding.fit(tables, columns=columns, exclude=exclude, keep=keep, reserved=reserved)
    features = [fit_features(name, common_kind(name, tables), MAX_LEVELS, MIN_LEVEL_ROWS) for name in used]
    left_out = {
        name: "excluded" if name in shared else "not in both tables"
        for name in everywhere
        if name not in used
    }
    named = all(table.named for table in tables)
    return Encoding(features, left_out | (reserved or {}), list(tables[0].columns), named)
