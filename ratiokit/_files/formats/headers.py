"""A header of several rows: how to tell one from records, and the names that it gives."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from ratiokit._files.numbers import LONE_FOOTNOTE

Row = list[str]

_FIGURE = re.compile(r"\W*\d(?!.*[^\W\d]{4})")  # a number or a date, perhaps with a short unit or time zone
_MOST_ROWS = 9  # that are sought below the first; statistics offices stack up to about so many
_CHECKED_COLUMNS = 200  # more take longer, and say no more
_ENOUGH_ROWS, _RARE = 8, 0.15  # to know a column's answers; and at most this share of them stand alone
# Each cell that is unlike its column counts 1, or 2 if it is a word above figures.
_NEEDED, _PER_USUAL_CELL = 2, 3
_NO_PART = {"response", "open-ended response"}  # survey tools put these under a question of one part


def count_lower_rows(header: Row, rows: Sequence[Row], na_values: Collection[str]) -> int:
    """How many of the `rows` below a header's first belong to it."""
    filled = [(at, _cells(row, len(header))) for at, row in enumerate(rows) if "".join(row).strip(" -")]
    count = 0
    for rank, (at, row) in enumerate(filled[: min(_MOST_ROWS, len(filled) - 1)]):
        if not _is_header(header, row, [later for _, later in filled[rank + 1 :]], na_values):
            break
        count = at + 1
    return count


def joined(rows: Sequence[Row]) -> Row:
    """The first row's names. Where one is repeated, or spans blank ones, the rows below tell its columns apart."""
    if len(rows) == 1:
        return rows[0]
    width = max(map(len, rows))
    stacks = list(zip(*([cell.strip() for cell in row] + [""] * (width - len(row)) for row in rows), strict=True))
    parts, carried = [], [""] * len(rows)
    for stack in stacks:
        # A blank takes the cell on its left, down to the first row that has one of its own.
        own = next((at for at, cell in enumerate(stack) if cell), 0)
        carried = [*carried[:own], *stack[own:]]
        parts.append([cell for at, cell in enumerate(carried) if cell and not (at and cell.lower() in _NO_PART)])
    names = [" - ".join(part[:1]) for part in parts]
    for depth in range(2, len(rows) + 1):
        counts = Counter(names)
        names = [
            " - ".join(each[:depth]) if counts[name] > 1 else name for name, each in zip(names, parts, strict=True)
        ]
    return names


def _cells(row: Row, width: int) -> Row:
    return [cell.strip().lower() for cell in (row + [""] * width)[: min(width, _CHECKED_COLUMNS)]]


def _is_header(header: Row, row: Row, later: Sequence[Row], na_values: Collection[str]) -> bool:
    """Whether a row's cells are unlike those below them, and hardly any is like them."""
    odd = usual = blank = 0
    for at, cell in enumerate(row):
        column = [each[at] for each in later]
        answers = Counter(each for each in column if each not in na_values)
        # The next rows may be the header's too.
        records = [each for each in column[_MOST_ROWS - 1 :] or column[-1:] if each not in na_values]
        has_figures = sum(bool(_FIGURE.match(record)) for record in records) > len(records) / 2
        is_spanned = at > 0 and not header[at].strip()
        if not cell:
            blank += has_figures and answers.total() == len(column) >= _ENOUGH_ROWS
        elif cell in na_values or LONE_FOOTNOTE.fullmatch(cell):
            continue
        elif cell in answers and len(answers) == 1:  # a box to tick, whose answer is its heading
            odd += is_spanned and answers.total() < len(column)
        elif cell in answers or (has_figures and _FIGURE.match(cell)):
            usual += not is_spanned
        elif has_figures:
            odd += 2
        elif answers.total() >= _ENOUGH_ROWS:
            odd += list(answers.values()).count(1) <= _RARE * answers.total()
    return odd + blank * (not usual) >= _NEEDED + _PER_USUAL_CELL * usual
