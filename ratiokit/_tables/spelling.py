"""Names and categories that differ only in case or spacing."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Mapping
from typing import Any

from ratiokit._core import note

MAX_FOLDED = 10_000  # more distinct texts are identifiers, whose case may matter
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f]+")
_JOINS = re.compile(r"(?<=[^\W\d_])[-_](?=[^\W\d_])")  # between letters, these stand for a space
_FULL_STOP = re.compile(r"(?<=[^\W\d_]{2})\.$")  # after a word, and not after a number or an initial


def tidy(text: object) -> str:
    """Text without the differences that people cannot see: spacing, control codes, how accents are stored."""
    return unicodedata.normalize("NFC", _BLANKS.sub(" ", str(text)).strip())


def fold(text: object) -> str:
    """One form for "Home town", "home_town" and "HomeTown."."""
    return _FULL_STOP.sub("", _BLANKS.sub("", _JOINS.sub("", unicodedata.normalize("NFKC", str(text)).casefold())))


def respellings(texts: Collection[Hashable], known: Collection[Hashable]) -> dict[Any, Any]:
    """For those of `texts` that `known` lacks but has in another spelling, that spelling."""
    known, texts = dict.fromkeys(known), dict.fromkeys(texts)
    unmatched = [text for text in texts if text not in known]
    if not unmatched or max(len(unmatched), len(known)) > MAX_FOLDED:
        return {}
    folded = {fold(each): each for each in reversed(known)}
    return {each: folded[fold(each)] for each in unmatched if fold(each) in folded}


def note_respellings(column: Hashable, found: Mapping[Any, Any], roles: tuple[str, str]) -> None:
    """Of a column's levels or, if `column` is None, of the columns' names."""
    if found:
        what = "The columns" if column is None else f"In {column!r},"
        (other, own), *rest = found.items()
        note(
            "merged_spellings",
            f"{what} {own!r} in {roles[0]} and {other!r} in {roles[1]} differ only in case or spacing, and count as one"
            + f", as do {len(rest):,} more pair(s)" * bool(rest)
            + ".",
            column,
        )
