"""Which columns of some tables are used, and the numbers that they become."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from operator import add
from typing import Any, Self, TypeVar

import numpy as np

from ratiokit._core import Array, InputError, blocks, check_limit, in_threads
from ratiokit._core.samples import WeightedRows, draw_others
from .design import GROUPS, STRATA, unwrapped
from .features import SUMMARIES, CategoryFeatures, Features, effects_of, fit_features
from .identifiers import screened_out
from .lsa import TextFeatures
from .screening import check_finite, common_kind, convert, is_constant, note_stray_text
from .spelling import note_respellings, respellings
from .table import Names, Table, TableLike, as_names, hint, options_for_each
from .text import is_text

Answer = TypeVar("Answer")

MAX_FEATURES = 2000  # a cubic step on so many takes seconds
_BLOCK_ENTRIES = 2**18  # 2 MB, which stays in cache


@dataclass(frozen=True)
class Encoding:
    """The features of each used column, and the reason why each other column was left out."""

    features: list[Features]
    left_out: dict[Hashable, str]
    # The first table's columns, to which a table without names is matched by position.
    layout: list[Hashable]
    named: bool

    @classmethod
    def fit(
        cls,
        tables: Sequence[Table],
        *,
        columns: Names | None = None,
        exclude: Names | None = None,
        keep: Sequence[Hashable] = (),
        reserved: dict[Hashable, str] | None = None,
        may_be_constant: bool = False,
        may_be_empty: bool = False,
        response: Table | None = None,
    ) -> Self:
        """Encode the columns that `aligned` tables share.

        Columns named in `columns` or `keep` are used even if they look like identifiers. Those in
        `reserved`, or in a table's design, have another role, which is given as the reason for leaving them out. With
        `may_be_constant`, constant columns are kept if there are no others: "nothing changed" is an answer.
        With `may_be_empty`, there need be no column at all. A `response` to the first table's rows has a say on
        identifiers.
        """
        everywhere = list(dict.fromkeys(name for table in tables for name in table.columns))
        aliases = tables[-1].aliases
        wanted, unwanted = ([aliases.get(name, name) for name in as_names(each)] for each in (columns, exclude))
        for name in wanted:
            for table in tables:
                table.column(name, "columns")
        for name in unwanted:
            if name not in everywhere:
                raise InputError(f"exclude names {name!r}, which no table has.{hint(name, everywhere)}")

        roles = tables[0].role, tables[-1].role
        features: list[Features] = []
        left_out = {name: role for table in tables for name, role in table.design.roles.items()}
        # A stratum is an ordinary column of tables that are compared, and so is any of a design's that is asked for.
        left_out = {
            name: role
            for name, role in left_out.items()
            if not (role in (GROUPS, STRATA) and name in keep) and not (role == STRATA and len(tables) > 1)
        }
        left_out |= {aliases.get(name, name): role for name, role in (reserved or {}).items()}
        for name in (name for name in everywhere if name not in left_out):
            holders = [table.role for table in tables if name in table.columns]
            if len(holders) < len(tables):
                left_out[name] = f"only in {holders[0]}"
            elif name in unwanted or (columns is not None and name not in wanted):
                left_out[name] = "excluded"
            elif is_constant(cells := common_kind(name, tables)):
                left_out[name] = "constant"
            elif is_text(*cells):
                features.append(TextFeatures.fit(name, cells))
            elif (
                name not in wanted
                and name not in keep
                and (reason := screened_out(name, cells, response, is_alone=len(everywhere) == 1))
            ):
                left_out[name] = reason
            else:
                for table, column in zip(tables, cells, strict=True):
                    note_stray_text(name, column, table.role)
                levels = (table.columns[name].used_levels for table in (tables[-1], tables[0]))
                note_respellings(name, respellings(*levels), roles)
                features.append(fit_features(name, cells))
        if not features and may_be_constant:
            constants = [name for name, reason in left_out.items() if reason == "constant"]
            features = [fit_features(name, common_kind(name, tables)) for name in constants]
            left_out = {name: reason for name, reason in left_out.items() if name not in constants}
        if not features and not may_be_empty:
            raise InputError(_nothing_left(tables, left_out))
        return cls(features, left_out, list(tables[0].columns), all(table.named for table in tables))

    def with_features(self, features: list[Features]) -> "Encoding":
        return replace(self, features=features)

    @property
    def labels(self) -> list[tuple[Hashable, str]]:
        """Each feature's column, and its category ("" for a number's own value)."""
        return [(features.name, label) for features in self.features for label in features.labels]

    @property
    def positions(self) -> list[Array]:
        """Where each column's features stand."""
        widths = [len(features.labels) for features in self.features]
        return np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1])[: len(self.features)]

    @property
    def feature_names(self) -> list[str]:
        return [
            f"{features.name}=({label.strip('()s')} {at})"
            if label in SUMMARIES
            else f"{features.name}={label}"
            if label
            else str(features.name)
            for features in self.features
            for at, label in enumerate(features.labels)
        ]

    @property
    def kinds(self) -> dict[Hashable, str]:
        return {features.name: features.kind for features in self.features}

    def check_width(self, limit: int = MAX_FEATURES) -> Self:
        """Refuse more features than a method whose cost is cubic in them can take."""
        check_limit(
            "The columns make",
            len(self.labels),
            "features (one for each number or category)",
            limit,
            "Choose fewer with columns or exclude.",
        )
        return self

    def align(self, data: TableLike, role: str = "X") -> Table:
        """A further table, with its columns named as the fitted ones were."""
        table = Table.read(unwrapped(data), role, min_rows=0)
        if not (table.named and self.named):
            table = table.named_like(self.layout, "the fitted table")
        table = table.spelled_like(self.layout, "the fitted table")
        for features in self.features:
            if isinstance(features, CategoryFeatures) and features.name in table.columns:
                found = respellings(table.columns[features.name].used_levels, features.spellings)
                note_respellings(features.name, found, ("the fitted table", role))
        return table

    def conform(self, table: Table, *, checked: bool = False) -> Table:
        """The used columns of an aligned table in memory, checked and of the fitted kinds."""
        columns = {}
        for each in self.features:
            if each.name not in table.columns:
                raise InputError(f"{table.role} lacks the column {each.name!r}.{hint(each.name, table.columns)}")
            if not checked:
                check_finite(each.name, table.columns[each.name], table.role)
            column = table.columns[each.name]
            if isinstance(each, TextFeatures):
                column = convert(each.name, column, "sparse" if each.is_sparse else "category", table.role)
            else:
                column = convert(each.name, column, each.kind, table.role)
            if isinstance(each, CategoryFeatures):
                column = column.written or column
                column = column.respelled(respellings(column.levels, each.spellings))
            columns[each.name] = column
        return Table(columns, len(table), table.role, table.named, design=table.design)

    def __call__(self, table: Table) -> Array:
        """The (n_rows, n_features) matrix of a conforming table."""
        widths = [len(features.labels) for features in self.features]
        out = np.empty((sum(widths), len(table)))
        for each, end, width in zip(self.features, np.cumsum(widths, dtype=int), widths, strict=True):
            folds = {"folds": table.design.folds} if effects_of(each) else {}
            each.write(table.columns[each.name], out[end - width : end], **folds)
        return out.T

    def encode(self, data: TableLike, role: str = "X") -> Array:
        return self(self.conform(self.align(data, role)))

    def weighted(self, table: Table) -> WeightedRows:
        """A table's features, with the weights and groups of its design."""
        return table.design.on(self.encode(table))

    def sample(self, table: Table, limit: int, rng: np.random.Generator) -> WeightedRows:
        """The features and the design of at most `limit` random rows of an aligned table."""
        drawn = table[table.draw(limit, rng)]
        return drawn.design.on(self(self.conform(drawn)))

    def check(self, table: Table) -> None:
        """Raise for a cell that cannot be encoded, in any part of a table."""
        table.map(lambda part: len(self.conform(part)))

    def total(self, table: Table, work: Callable[..., Any], *per_row: Any, width: int = 1) -> Any:
        """One pass over a checked table: the sum of `work` on each block's features and piece of each array.

        Blocks are sized for the features, or for `width` columns if `work` builds more than those.
        """

        def part_total(part: Table, *pieces: Any) -> list[Any]:
            return (
                [reduce(add, self._blocks(self.conform(part, checked=True), work, pieces, width))] if len(part) else []
            )

        return reduce(add, chain.from_iterable(table.map(part_total, *per_row)))

    def apply(self, table: Table, function: Callable[[Array], Array]) -> Array:
        """`function` of the features at every row of an aligned table, a block at a time."""
        return table.derive(
            lambda part: np.concatenate(list(self._blocks(self.conform(part), function, (), 1)) or [np.empty(0)])
        )

    def _blocks(
        self, table: Table, work: Callable[..., Answer], per_row: Sequence[Any], width: int
    ) -> Iterator[Answer]:
        size = max(_BLOCK_ENTRIES // max(len(self.labels), width), 1024)

        def block(at: slice) -> Answer:
            return work(self(table[at]), *(None if each is None else each[at] for each in per_row))

        return in_threads(block, blocks(len(table), size))


def growing_rows(table: Table, at: Array, features: Callable[[Table], Array], rng: np.random.Generator) -> WeightedRows:
    """The `features` of the rows at these sorted positions, as a sample that can supply more."""

    def rows(positions: Array) -> WeightedRows:
        part = table[positions]
        return part.design.on(features(part))

    return replace(rows(at), others=lambda count: rows(draw_others(len(table), at, count, rng)))


def _nothing_left(tables: Sequence[Table], left_out: dict[Hashable, str]) -> str:
    if len(tables) > 1 and all(reason.startswith("only in") for reason in left_out.values()):
        lists = [f"{table.role} has {', '.join(map(repr, list(table.columns)[:6]))}" for table in tables]
        return f"The tables have no column in common: {'; '.join(lists)}."
    reasons = ", ".join(f"{name!r} ({reason})" for name, reason in list(left_out.items())[:8])
    return f"No column is left to use. Left out: {reasons or 'none, as there were none'}."


def encode_each(
    tables: list[Table],
    columns: Names | None,
    exclude: Names | None,
    *,
    paired: bool = False,
) -> list[Encoding]:
    """An encoding for each of some unlike tables, where a named column may be in any of them.

    Two that are `paired` are each other's response.
    """
    options = zip(tables, options_for_each(tables, columns, exclude), tables[::-1], strict=True)
    return [
        Encoding.fit([table], columns=wanted, exclude=unwanted, response=other if paired else None).check_width()
        for table, (wanted, unwanted), other in options
    ]
