"""SPSS and Stata files, whose numbers may be the codes of labels."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiokit._files.hints import Hints
from ratiokit._files.spelling import names
from ratiokit._tables.column import label
from ratiokit._tables.spelling import fold
from .source import Source, batch_rows, unless_damaged

LABELLED = {".sav": "SPSS file", ".zsav": "SPSS file", ".dta": "Stata file"}
_SCALE_POINTS = 11  # as from 0 to 10


def open_labelled(path: Path, hints: Hints) -> Source:
    """The codes that the file declares missing are missing values."""
    import pyreadstat

    ending = path.suffix.lower()
    read: Any = pyreadstat.read_dta if ending == ".dta" else pyreadstat.read_sav
    errors = pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError
    with unless_damaged(path, f"{LABELLED[ending]}, or needs encoding=", *errors):
        frame, about = read(path, encoding=hints.encoding)
    header, cautions = list(frame.columns), {}
    categories, na_values = names(hints.categories, header), set(map(fold, hints.na))
    for name, given in about.variable_value_labels.items():
        labels = {code: text for code, text in given.items() if text.strip()}
        codes = frame[name].mask(
            frame[name].isin([code for code in labels if _is_missing(code, labels[code], na_values)])
        )
        seen = sorted(codes.dropna().unique())
        labelled, is_scale = [code for code in seen if code in labels], _is_scale(seen, labels)
        if name in categories or codes.dtype.kind != "f" or (len(labelled) > len(seen) / 2 and not is_scale):
            frame[name] = pd.Categorical(codes.map(_levels(seen, labels)))
            continue
        frame[name] = codes
        if labelled and not is_scale:
            cautions[header.index(name)] = (
                f"is read as numbers, but {label(labelled[0])} has the label {labels[labelled[0]]!r}. "
                "Pass na= with each such label that marks a missing value, or categories=."
            )
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    batches = iter(table.to_batches(batch_rows(len(header))))
    return Source(path, header, batches, lambda: table.columns, cautions=cautions)


def _is_missing(code: Any, text: str, na_values: set[str]) -> bool:
    return fold(text) in na_values or label(code) in na_values


def _is_scale(seen: list[Any], labels: Mapping[Any, str]) -> bool:
    """Whether these are the points of a short scale that has labels at its ends, and none at some point between."""
    if not seen or isinstance(seen[0], str) or all(code in labels for code in seen):
        return False
    # Stata's missing codes are letters.
    ends = sorted(code for code in labels if not isinstance(code, str))
    low = max((code for code in ends if code <= seen[0]), default=-np.inf)
    high = min((code for code in ends if code >= seen[-1]), default=np.inf)
    # Labels side by side are those of a list of answers, or of an end and a code such as "Don't know".
    return low >= 0 and high - low < _SCALE_POINTS and low + 1 not in labels and high - 1 not in labels


def _levels(seen: list[Any], labels: Mapping[Any, str]) -> dict[Any, str]:
    """Each code's label, or else the code. Two codes that share a label stay apart."""
    counts = Counter(labels.values())
    return {
        code: labels[code] + f" ({label(code)})" * (counts[labels[code]] > 1) if code in labels else label(code)
        for code in seen
    }
