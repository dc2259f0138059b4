"""SPSS, Stata and SAS files, whose numbers may be the codes of labels."""

import re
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
from .source import Source, unless_damaged

LABELLED = {
    ".sav": ("SPSS file", "read_sav"),
    ".zsav": ("SPSS file", "read_sav"),
    ".dta": ("Stata file", "read_dta"),
    ".xpt": ("SAS transport file", "read_xport"),
    ".sas7bdat": ("SAS file", "read_sas7bdat"),
}
_SCALE_POINTS = 11  # as from 0 to 10
_DAY_MS = 86_400_000
# By display format: the milliseconds in a stored unit, the day from which they count, and what they are.
# pyreadstat knows only some spellings of these formats, and wraps a duration at 24 hours.
_CLOCKS = {
    r"%-?t?d.*": (_DAY_MS, "1960-01-01", pa.date32()),
    r"%-?t[cC].*": (1, "1960-01-01", pa.timestamp("ms")),
    r"([AEJS]?DATE|QYR|MOYR|WKYR)[\d.]*": (1000, "1582-10-14", pa.date32()),
    r"(DATETIME|YMDHMS)[\d.]*": (1000, "1582-10-14", pa.timestamp("ms")),
    r"[DM]?TIME[\d.]*": (1000, "1970-01-01", pa.duration("ms")),
}


def open_labelled(path: Path, hints: Hints) -> Source:
    """The codes that the file declares missing are missing values."""
    import pyreadstat

    form, reader = LABELLED[path.suffix.lower()]
    is_sas = form.startswith("SAS")  # its formats have SPSS's names and other units, so the library converts them
    errors = pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError
    with unless_damaged(path, f"{form}, or needs encoding=", *errors):
        frame, about = getattr(pyreadstat, reader)(
            path, encoding=hints.encoding, disable_datetime_conversion=not is_sas
        )
    header, cautions = list(frame.columns), {}
    categories, na_values = names(hints.categories, header), set(map(fold, hints.na))
    for name, given in about.variable_value_labels.items():
        labels = {code: text for code, text in given.items() if text.strip()}
        codes = frame[name].mask(
            frame[name].isin([code for code in labels if _is_missing(code, labels[code], na_values)])
        )
        seen = sorted(codes.dropna().unique())
        labelled, is_scale = [code for code in seen if code in labels], _is_scale(seen, labels)
        is_text = any(isinstance(code, str) for code in seen)
        if name in categories or is_text or (len(labelled) > len(seen) / 2 and not is_scale):
            levels = _levels(seen, labels)
            # Of two answers, the words say which is the event, and not the codes.
            frame[name] = pd.Categorical(codes.map(levels), [*dict.fromkeys(levels.values())], ordered=len(levels) > 2)
            continue
        far = [] if is_scale else _far_codes(labelled, [code for code in seen if code not in labels])
        frame[name] = pd.to_numeric(codes.mask(codes.isin(far)))
        if not is_scale and (near := [code for code in labelled if code not in far]):
            cautions[header.index(name)] = (
                f"is read as numbers, but {label(near[0])} has the label {labels[near[0]]!r}. "
                "Pass na= with each such label that marks a missing value, or categories=."
            )
    formats = {} if is_sas else about.original_variable_types
    table = pa.table({name: _cells(frame[name], formats.get(name) or "") for name in header})
    return Source.of_table(path, table, cautions)


def _cells(values: pd.Series, display_format: str) -> pa.Array:
    cells = pa.array(values, from_pandas=True)
    for pattern, (unit, epoch, kind) in _CLOCKS.items():
        if re.fullmatch(pattern, display_format) and not pa.types.is_dictionary(cells.type):
            since = np.rint(values.to_numpy(float) * unit).astype("timedelta64[ms]")
            times = since if pa.types.is_duration(kind) else np.datetime64(epoch, "ms") + since
            return pa.array(times, from_pandas=True).cast(kind)
    return cells


def _far_codes(labelled: list[Any], numbers: list[Any]) -> list[Any]:
    """The labelled codes that lie further from the sorted `numbers` than those span. Zero is an amount, "None"."""
    if len(numbers) < 2:
        return []
    low, high = float(numbers[0]), float(numbers[-1])
    return [code for code in labelled if code and not 2 * low - high <= code <= 2 * high - low]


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
