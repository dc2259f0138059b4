"""Typed names, and a second file's names and categories, in the spelling of the first file."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

from ratiokit._tables import Column
from ratiokit._tables.spelling import fold, respellings, tidy
from .notes import Notes


def spelled(texts: Iterable[str], known: Iterable[Hashable]) -> list[str]:
    """Each text as `known` spells it, if it has it."""
    found = respellings(texts := list(texts), list(map(str, known)))
    return [found.get(text, text) for text in texts]


def names(typed: Iterable[str], known: Sequence[Hashable]) -> list[str]:
    """Typed column names, split at commas unless the comma is part of a name."""
    whole = set(map(fold, known))
    parts = [part for each in typed for part in ([each] if fold(each) in whole else each.split(","))]
    return spelled(map(str.strip, parts), known)


def column_names(header: Mapping[int, str], known: Collection[Hashable]) -> dict[int, str]:
    """The name in a table for each of a file's columns, as `known` spells it."""
    own = [tidy(name) or f"Unnamed: {at}" for at, name in header.items()]
    exact = set(own)
    return dict(zip(header, spelled(own, [name for name in known if name not in exact]), strict=True))


def without(na_values: Sequence[str], column: Column) -> Column:
    """A category with these levels, in any spelling, made missing."""
    if not na_values:
        return column
    folded = set(map(fold, na_values))
    return Column.of_labels(column.values, ["" if fold(level) in folded else level for level in column.levels])


def respelled(column: Column, known: Sequence[str], notes: Notes, *, merge: bool) -> Column:
    """A category in the `known` spellings. With `merge`, any rare other one takes its commonest spelling."""
    column = column.respelled(respellings(column.levels, known))
    if not merge:
        return column
    apart = {*known, *column.common_spellings()}
    if rare := [pair for pair in column.variants().items() if pair[0] not in apart]:
        notes.caution(
            f"has {rare[0][1]!r:.60} and {rare[0][0]!r:.60}, which are read as one. To keep them apart, pass "
            "categories=."
        )
    return column.merged(apart)
