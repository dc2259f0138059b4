"""Rules that one half of the rows suggests, and the other half confirms."""

import numpy as np

from ratiokit._core import Array
from ratiokit._core.folds import assign_folds
from ratiokit._core.samples import draw
from ratiokit._inference.estimate import Estimate
from ratiokit._tables import Design, Encoding, Table
from ratiokit._tables.column import stacked_column
from ratiokit._tables.groups import FEW_GROUPS
from .rules import Binned, Rule
from .search import Conditions, Search

_ROWS = 30_000  # show a segment of 1% clearly
_MAX_SEGMENTS = 4
_LEAST_ROWS = 30  # of a segment, and half as many in each half
_LEVEL = 0.01  # for both directions together
_CLIP = 0.002  # share of the rows at either end, whose wild values would each make a segment


def confirmed_rules(
    encoding: Encoding, tables: list[Table], at: Array, numerator: Array, denominator: Array, design: Design
) -> list[Rule]:
    """Most important first. Each is sought among the rows that the earlier ones leave.

    The rows are those `at` some conforming tables, one below another. A rule's figure is Σ numerator / Σ denominator.
    """
    rng = np.random.default_rng(0)
    drawn = draw(len(at), _ROWS, rng)
    names = [name for name, kind in encoding.kinds.items() if kind != "text"]
    if not names:
        return []
    cells = [stacked_column([table.columns[name] for table in tables])[at[drawn]] for name in names]
    columns = list(map(Binned.of, names, cells))
    codes = np.column_stack([binned.codes(column) for binned, column in zip(columns, cells, strict=True)])
    numerator, denominator, design = numerator[drawn], denominator[drawn], design[at[drawn]]
    design = Design(design.weights, design.counts, design.groups)
    numerator = np.clip(numerator, *np.quantile(numerator, [_CLIP, 1 - _CLIP], method="nearest"))
    half = assign_folds(len(codes), 2, rng, groups=design.groups)[0]
    left = np.ones(len(codes), bool)
    rules = list[Rule]()

    def search(rows: Array, least_rows: int) -> Search:
        return Search(columns, codes[rows], numerator[rows], denominator[rows], least_rows)

    def contrast(inside: Array, rows: Array) -> Estimate | None:
        """Of the figure inside and outside, among these rows."""
        sides = [np.flatnonzero(rows & each & (denominator > 0)) for each in (inside, ~inside)]
        if min(len(np.unique(side if design.groups is None else design.groups[side])) for side in sides) < FEW_GROUPS:
            return None
        first, second = (
            Estimate.mean(numerator[side] / denominator[side], design, side, denominator[side]) for side in sides
        )
        return first - second

    def suggested(rows: Array, others: Array) -> tuple[float, Conditions]:
        """The one-sided p-value among the `others`, of the rule that these rows give."""
        rule = (own := search(rows, _LEAST_ROWS // 2)).best() if rows.sum() >= _LEAST_ROWS else ()
        seen, tested = (contrast(own.holds(rule, codes), each) if rule else None for each in (rows, others))
        return (tested.pvalue / 2 if seen and tested and seen.value * tested.value > 0 else 1.0), rule

    while len(rules) < _MAX_SEGMENTS:
        pvalue, first = min(suggested(left & half, left & ~half), suggested(left & ~half, left & half))
        if pvalue > _LEVEL / 2:
            break
        # All rows give a better rule, which must be about the one that was confirmed.
        whole = search(left, _LEAST_ROWS)
        confirmed = whole.holds(first, codes) & left
        for rule in (whole.best(), whole.refined(first)[0], first):
            inside = whole.holds(rule, codes) & left
            if rule and 2 * np.sum(inside & confirmed) > min(inside.sum(), confirmed.sum()):
                break
        ordered = sorted(rule, key=lambda each: (columns[whole.owner[each]].kind != "category", each))
        rules.append(
            Rule(encoding, [(columns[whole.owner[each]], tuple(whole.ranges[each].tolist())) for each in ordered])
        )
        left &= ~inside
    return rules
