"""Columns of sentences, and sparse matrices, as counts of their terms."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from ratiokit._core import Array
from ratiokit._core.samples import thinned
from .column import FEW_VALUES, MAX_LEVELS, MIN_COUNT, Column

_UNLISTED = 0.25  # of the answers, which would have no indicator if they were categories
_SENTENCES, _PROBED = 0.4, 200  # of those answers, which must read as sentences; and how many are read
_WORD = re.compile(r"[^\w\s]*([^\W\d_]+(?:['’-][^\W\d_]+)?)[^\w\s]*")
_UNSPACED = re.compile(r"[\u0900-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")  # signs, not words
_MAX_CHARACTERS = 2000  # of a text; so many tell what it is about
_BITS = 15  # of a term's hash: several times the common 2- and 3-grams of a language
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, for Fibonacci hashing


def is_text(*columns: Column) -> bool:
    """Whether in any table the column is a sparse matrix, or holds sentences too varied to be categories."""
    return any(column.kind == "sparse" or (column.kind == "category" and _has_sentences(column)) for column in columns)


def _has_sentences(column: Column) -> bool:
    counts = column.counts
    unlisted = (counts > 0) & (counts < MIN_COUNT)
    unlisted[np.argsort(-counts, kind="stable")[MAX_LEVELS : np.count_nonzero(counts)]] = True
    if unlisted.sum() < FEW_VALUES // 2 or counts @ unlisted < _UNLISTED * counts.sum():
        return False
    probed = thinned(np.flatnonzero(unlisted), _PROBED)
    return bool(np.mean([_is_sentence(column.levels[at][:_PROBED]) for at in probed]) >= _SENTENCES)


def _is_sentence(text: str) -> bool:
    """Names and addresses have a few words, all with capitals. Codes have digits in theirs."""
    words = [match[1] for match in map(_WORD.fullmatch, text.split()) if match]
    plain = sum(word == word.lower() for word in words)
    return len(words) >= (3 if plain >= 2 else 6) or len(_UNSPACED.findall(text)) >= 10


def terms(column: Column, codes: Array) -> csr_array:
    """A row of counts for each of these values of a text or sparse column."""
    return hashed_grams([column.levels[at] for at in codes]) if column.matrix is None else column.matrix[codes]


def hashed_grams(texts: Sequence[str]) -> csr_array:
    """How often each text has each character 2- and 3-gram, which need no rule for words or their endings.

    scikit-learn's `HashingVectorizer` would take them one at a time in Python.
    """
    padded = [f" {' '.join(text[:_MAX_CHARACTERS].casefold().split())} " for text in texts]
    letters = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    owner = np.repeat(np.arange(len(padded), dtype=np.int32), list(map(len, padded)))
    hashes, rows, places = letters * _MIXER, [], []
    for extra in (1, 2):
        hashes = (hashes[:-1] + letters[extra:]) * _MIXER
        within = owner[:-extra] == owner[extra:]
        rows.append(owner[extra:][within])
        places.append((hashes[within] >> np.uint64(64 - _BITS)).astype(np.int32))
    at = np.concatenate(rows), np.concatenate(places)
    return csr_array((np.ones(len(at[0]), np.float32), at), (len(padded), 2**_BITS))


def lengths(column: Column) -> Column:
    """Each row's number of characters, or of entries: what a picture can show of a text."""
    sizes = list(map(len, column.levels)) if column.matrix is None else np.diff(column.matrix.indptr)
    return Column("number", np.r_[sizes, np.nan][column.values])
