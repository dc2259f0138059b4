"""Whatever a user holds, as named columns."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array, issparse
from sklearn.utils import check_array

from ratiokit._core import Array, InputError, check_weights, note
from ratiokit._core.lazy import is_lazy
from ratiokit._core.samples import draw, group_codes
from .column import EXACT, Column
from .design import Design, Sample
from .spelling import note_respellings, respellings
from .text import is_text

# An array, a list, a dict of columns, or a pandas, Polars or Arrow table or column.
TableLike: TypeAlias = Any
Names: TypeAlias = Hashable | Iterable[Hashable]
MIN_ROWS = 10  # two for each fold
SPARSE = "sparse matrix"  # the name of the one column that a wide one is
_MAX_DENSIFIED = 200  # columns of a sparse matrix that are still taken one by one, as a dense one's are
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Table:
    """Columns by name, or by position if not `named`. Messages call the table by its `role`."""

    columns: dict[Hashable, Column]
    n_rows: int
    role: str
    named: bool = True
    start: int = 0  # of a part, within its whole table
    is_frame: bool = False  # whose columns keep their numbers when they are reordered
    aliases: Mapping[Hashable, Hashable] = field(default_factory=dict)  # the user's names for respelled columns
    design: Design = field(default_factory=Design)
    drawn_from: tuple[Array, int] | None = None  # if it is a sample of a long table: its positions, and that one's rows

    @classmethod
    def read(cls, data: TableLike, role: str, min_rows: int = MIN_ROWS) -> "Table":
        """For a table whose design cannot be honoured. `read_sample` takes one whose design can."""
        if isinstance(data, Sample):
            refuse_parts(data._parts, role)
            data = data.table
        if isinstance(data, Table):
            table = replace(data, role=role)
        else:
            cells, named = _cells(data, role)
            names = [name for name, _ in cells]
            if repeated := pd.Index(names)[pd.Index(names).duplicated()].tolist():
                raise InputError(f"{role} has several columns named {repeated[0]!r}. Rename or drop one.")
            columns = {name: _read_column(name, column, role) for name, column in cells}
            table = cls(
                columns,
                len(columns[names[0]].values) if cells else 0,
                role,
                named,
                is_frame=isinstance(data, pd.DataFrame),
            )
        if len(table) < min_rows:
            raise InputError(f"{role} has {len(table)} row(s), and at least {min_rows} are needed.")
        return table

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, rows: slice | Array) -> "Table":
        size = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        columns = {name: column[rows] for name, column in self.columns.items()}
        return replace(self, columns=columns, n_rows=size, design=self.design[rows])

    @property
    def n_listed(self) -> int:
        """The rows that the user gave, which are others if some had a count, or no weight."""
        return self.n_rows if self.design.origin is None else self.design.n_listed

    @property
    def listed_positions(self) -> Array:
        """Each row's position among the rows that the user gave."""
        return self.design.from_listed(np.arange(self.n_listed))

    @property
    def n_whole(self) -> int:
        """The rows of the table from which these were drawn, or else the observed ones."""
        return self.n_observed if self.drawn_from is None else self.drawn_from[1]

    @property
    def n_observed(self) -> int:
        """The rows, or the observations that they count."""
        return self.n_rows if self.design.counts is None else round(self.design.counts.sum())

    @property
    def effective_size(self) -> float:
        return self.design.effective_size(self.n_rows)

    @cached_property
    def row_weights(self) -> Array:
        """The design weights, or else ones."""
        return self.derive(lambda part: np.ones(len(part))) if self.design.weights is None else self.design.weights

    def draw(self, limit: int, rng: np.random.Generator) -> Array:
        """The positions of at most `limit` random rows that have any weight."""
        weights = self.design.weights
        at = draw(len(self), limit, rng, weights)
        return at[np.asarray(weights[at]) > 0] if is_lazy(weights) and weights is not None else at

    def beside(self, data: TableLike, role: str) -> "Table":
        """Another table, with a row for each listed row of this one, at this one's rows."""
        other = Table.read(data, role, min_rows=0)
        if len(other) != self.n_listed:
            raise InputError(
                f"{self.role} has {self.n_listed:,} rows and {role} has {len(other):,}, but they must pair up."
            )
        if (origin := self.design.origin) is None:
            return other
        columns = {name: replace(column[origin], origin=origin) for name, column in other.columns.items()}
        return replace(other, columns=columns, n_rows=len(origin))

    def map(self, work: Callable[..., Answer], *per_row: Any) -> list[Answer]:
        """`work` on each part of the table and its piece of each array. A table in memory is one part."""
        return [work(self, *per_row)]

    def derive(self, work: Callable[..., Array], *per_row: Any, dtype: type = float) -> Any:
        """Like `map`, for `work` that gives a value for each row. They are kept where the parts are."""
        return np.asarray(work(self, *per_row), dtype)

    def column(self, name: Hashable, option: str) -> Column:
        """The column that the user named in `option`."""
        if not isinstance(name, Hashable):
            raise InputError(
                f"{option} must be a column's name, not {type(name).__name__}. Put the values in the table."
            )
        name = self.aliases.get(name, name)
        if name not in self.columns:
            raise InputError(f"{option} names {name!r}, which {self.role} lacks.{hint(name, self.columns)}")
        return self.columns[name]

    def select(self, columns: Names | None, exclude: Names | None) -> "Table":
        """The table under the options of those names."""
        for option, names in (("columns", columns), ("exclude", exclude)):
            for name in as_names(names):
                self.column(name, option)
        wanted = set(self.columns if columns is None else as_names(columns)) - set(as_names(exclude))
        if not wanted:
            raise InputError(f"No column of {self.role} is left to use.")
        return replace(self, columns={name: column for name, column in self.columns.items() if name in wanted})

    def named_like(self, names: Sequence[Hashable], other: str) -> "Table":
        """The table with its columns matched to `names` by position."""
        if self.is_frame and set(names) == set(self.columns):
            return self
        if (SPARSE in names) != (SPARSE in self.columns):
            raise InputError(f"Only one of {self.role} and {other} is a wide sparse matrix. Give both in one form.")
        if len(names) != len(self.columns):
            raise InputError(
                f"{self.role} has {len(self.columns)} column(s) and {other} has {len(names)}. "
                "Without names on both, columns are matched by position."
            )
        return self._renamed(dict(zip(self.columns, names, strict=True)))

    def spelled_like(self, names: Collection[Hashable], other: str) -> "Table":
        """The table with each name that differs from one of `names` only in case or spacing spelled as there."""
        found = respellings(self.columns, [name for name in names if name not in self.columns])
        found = {own: name for name, own in {name: own for own, name in found.items()}.items()}  # one for each
        note_respellings(None, found, (other, self.role))
        return replace(self._renamed(found), aliases=found)

    def _renamed(self, names: Mapping[Hashable, Hashable]) -> "Table":
        columns = {names.get(name, name): column for name, column in self.columns.items()}
        roles = {names.get(name, name): role for name, role in self.design.roles.items()}
        return replace(self, columns=columns, design=replace(self.design, roles=roles))

    def per_row(self, values: Any, option: str) -> Column:
        """An option that is a column's name, or one value for each row."""
        if is_name(values):
            return self.column(values, option)
        table = Table.read(values, option, min_rows=0)
        if len(table.columns) != 1 or SPARSE in table.columns or len(table) != self.n_listed:
            raise InputError(
                f"{option} must be a column's name, or one value for each of the {self.n_listed:,} rows of "
                f"{self.role}. It has {len(table):,} row(s) and {len(table.columns)} column(s)."
            )
        return next(iter(self.beside(table, option).columns.values()))

    def weights(self, values: Any, option: str) -> Array | None:
        """Checked sampling weights, from an option as for `per_row`."""
        if values is None:
            return None
        name = f"{option} (column {values!r})" if is_name(values) else option
        column = self.per_row(values, option).as_kind("number")
        if column is None:
            raise InputError(f"{name} must hold numbers.")
        return check_weights(name, column.values, len(self))


def stacked_design(tables: Sequence[Table]) -> Design:
    """The design of some tables, one below another."""
    return Design.stacked([table.design for table in tables], list(map(len, tables)))


def shared_groups(tables: Sequence[Table]) -> list[Array | None]:
    """For each table that has groups, its rows' codes from 0. A group that several tables have gets one code."""
    grouped = [table for table in tables if table.design.groups is not None]
    if (codes := group_codes([table.design.groups for table in grouped], list(map(len, grouped)))) is None:
        return [None] * len(tables)
    parts = iter(np.split(codes, np.cumsum(list(map(len, grouped)))))
    return [None if table.design.groups is None else next(parts) for table in tables]


def refuse_parts(parts: Collection[str], role: str) -> None:
    if parts:
        raise InputError(
            f"{role} is a Sample with {' and '.join(f'{part}=' for part in parts)}, which this task cannot "
            "honour there. Give the table without that."
        )


def is_name(option: Any) -> bool:
    return isinstance(option, str | int | np.integer)


def as_names(option: Names | None) -> list[Hashable]:
    """An option that takes one column's name or several."""
    if option is None:
        return []
    return list(option) if isinstance(option, Iterable) and not isinstance(option, str) else [option]


def hint(name: Hashable, known: Iterable[Hashable]) -> str:
    close = get_close_matches(str(name), [str(each) for each in known], n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def aligned(tables: Sequence[Table]) -> list[Table]:
    """Tables whose columns can be matched by name: if any lacks names, they are matched by position."""
    if all(table.named for table in tables):
        return [tables[0], *(table.spelled_like(tables[0].columns, tables[0].role) for table in tables[1:])]
    model = max(tables, key=lambda table: table.named)
    return [table.named_like(list(model.columns), model.role) for table in tables]


def options_for_each(
    tables: Sequence[Table], columns: Names | None, exclude: Names | None
) -> list[tuple[Names | None, Names]]:
    """Each of some unlike tables' own part of `columns` and `exclude`, whose names may be in any of them."""
    wanted, unwanted = as_names(columns), as_names(exclude)
    for option, names in (("columns", wanted), ("exclude", unwanted)):
        for name in names:
            next((table for table in tables if name in table.columns), tables[0]).column(name, option)
    return [
        (
            [name for name in wanted if name in table.columns] or None,
            [name for name in unwanted if name in table.columns],
        )
        for table in tables
    ]


def select_each(tables: Sequence[Table], columns: Names | None, exclude: Names | None) -> list[Table]:
    options = options_for_each(tables, columns, exclude)
    return [table.select(*own) for table, own in zip(tables, options, strict=True)]


def _cells(data: TableLike, role: str) -> tuple[list[tuple[Hashable, Any]], bool]:
    """Each column's name and cells, and whether those names are the user's own."""
    if is_lazy(data):
        raise InputError(f"{role} is a Dask collection, which this task does not take. Compute it, or a sample.")
    if issparse(data):
        if data.ndim == 2 and data.shape[1] > _MAX_DENSIFIED:
            return [(SPARSE, _checked_matrix(data, role))], False
        data = data.toarray()
    if isinstance(data, Mapping) or (isinstance(data, list) and data and isinstance(data[0], Mapping)):
        try:
            data = pd.DataFrame(data)
        except ValueError:
            raise InputError(f"{role} must map each name to a column, and all must be of one length.") from None
    if isinstance(data, pd.DataFrame):
        return list(data.items()), not data.columns.equals(pd.RangeIndex(data.shape[1]))
    # A lone column keeps its name for display, but is matched by position.
    if isinstance(data, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return [(getattr(data, "name", None) or 0, data)], False
    if isinstance(data, pa.RecordBatch):  # Narwhals knows only Arrow's tables
        data = pa.Table.from_batches([data])
    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        raise InputError(f"{role} is a lazy table. Collect it first.")
    if isinstance(frame, nw.DataFrame):
        return [(series.name, _from_narwhals(series)) for series in frame.iter_columns()], True
    if isinstance(frame, nw.Series):
        return [(frame.name or 0, _from_narwhals(frame))], False
    # Lists go through objects, or one text cell would turn every number into text.
    is_list = isinstance(data, list | tuple)
    array = data if np.ma.isMaskedArray(data) else np.asarray(data, dtype=object if is_list else None)
    if is_list and array.shape[:1] == array.shape != (0,) and np.ndim(array[0]):
        raise InputError(f"The rows of {role} differ in length. Fill the short ones with None.")
    if array.ndim not in (1, 2):
        found = f"an array of {array.ndim} dimensions" if array.ndim else type(data).__name__
        raise InputError(f"{role} must be a table, or an array of one or two dimensions, not {found}.")
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {role} must hold real numbers.")
    if array.dtype.names:
        return [(name, array[name]) for name in array.dtype.names], True
    return list(enumerate(array.T if array.ndim == 2 else [array])), False


def _checked_matrix(data: Any, role: str) -> csr_array:
    matrix = csr_array(
        check_array(data, accept_sparse="csr", dtype=float, copy=True, ensure_min_samples=0, input_name=role)
    )
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _read_column(name: Hashable, cells: Any, role: str) -> Column:
    """Stray text among numbers is missing, and rare spellings are merged, unless the column is categorical."""
    column = Column.read(cells)
    if column.kind != "category" or isinstance(getattr(cells, "dtype", None), pd.CategoricalDtype) or is_text(column):
        return column
    if cleaned := column.without_strays():
        if cleaned[1] is not None:
            text = (
                f"Column {name!r} of {role} holds {cleaned[0].kind}s, so text such as {cleaned[1]!r:.60} counts "
                "as missing."
            )
            note("stray_text", text, name)
        return cleaned[0]
    apart = column.common_spellings()
    if rare := [pair for pair in column.variants().items() if pair[0] not in apart]:
        note(
            "merged_spellings",
            f"Column {name!r} of {role} has {rare[0][1]!r} and {rare[0][0]!r}, which differ only in case or "
            "spacing, and count as one. To keep them apart, make the column categorical.",
            name,
        )
    return column.merged(apart)


def _is_long(series: nw.Series[Any]) -> bool:
    """Whether its whole numbers would not survive the way to NumPy, whose integers have neither 128 bits nor NaN."""
    if series.dtype in (nw.Int128, nw.UInt128):
        return True
    return (
        series.dtype in (nw.Int64, nw.UInt64) and 0 < series.null_count() < len(series) and series.abs().max() >= EXACT
    )


def _from_narwhals(series: nw.Series[Any]) -> Any:
    if series.dtype in (nw.Categorical, nw.Enum):
        # Straight to NumPy, Arrow would give a category's missing values a level.
        levels = series.dtype.categories if isinstance(series.dtype, nw.Enum) else None
        return pd.Categorical(series.cast(nw.String).to_numpy(), levels, ordered=levels is not None)
    if _is_long(series):
        return np.array(series.to_list(), object)
    return series.to_list() if series.dtype.is_nested() else series.to_numpy()
