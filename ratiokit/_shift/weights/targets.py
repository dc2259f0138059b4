"""What the weights aim at: the means and shares of a target table, or published margins."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Self

import numpy as np
import pandas as pd

from ratiokit._core import Diagnostic, InputError, check_limit, note
from ratiokit._display import counted, design_facts, listing
from ratiokit._inference.quantities import Quantities
from ratiokit._shift.bands import banded
from ratiokit._tables import MISSING, Column, Encoding, Names, Table, as_names
from ratiokit._tables.design import GROUPS
from ratiokit._tables.features import CategoryFeatures, fit_features
from ratiokit._tables.identifiers import IDENTIFIER, giveaway
from ratiokit._tables.partitioned import Partitioned
from ratiokit._tables.screening import common_kind, is_constant
from ratiokit._tables.text import is_text
from .imputation import unanswered_columns
from .margin_quantities import margin_references
from .margins import Margins
from .reference import Reference
from .weighting import MAX_CALIBRATED

_MOST_CODES = 30  # distinct whole numbers that may well be a category's codes
_SHRUNK = 0.2  # the target's share of missing values over the source's, below which those rows all but vanish
_NOTABLE = 0.02  # of the source's rows


@dataclass(frozen=True)
class Targets:
    """`fitted` has what the weights balance, `calibrated` what must match exactly, and `checks` the rest.

    They come from a `table`, or else from margins. Either has an effective sample `size`.
    """

    table: Table | None
    size: float
    encoding: Encoding
    fitted: Reference
    calibrated: Reference
    checks: list[Reference]
    notes: dict[str, str] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    @classmethod
    def of_table(
        cls, source: Table, target: Table, calibrate: list[Hashable], columns: Names | None, exclude: Names | None
    ) -> Self:
        tables = [source, target]
        for name in calibrate:
            for table in tables:
                table.column(name, "calibrate")
                if table.design.roles.get(name, GROUPS) != GROUPS or name in as_names(exclude):
                    raise InputError(f"calibrate names {name!r}, which is also excluded, or a weight or count.")
        columns = None if columns is None else [*as_names(columns), *calibrate]
        encoding = Encoding.fit(tables, columns=columns, exclude=exclude, keep=calibrate).check_width()
        for table in tables:
            if isinstance(table, Partitioned):  # the encoding has seen only its digest
                encoding.check(table)
        unanswered = unanswered_columns(encoding, *tables)
        texts = {each.name: each for each in encoding.features if each.kind == "text"}
        exact = [
            texts.get(name) or fit_features(name, common_kind(name, tables), MAX_CALIBRATED, min_count=1)
            for name in calibrate
        ]
        calibrated = Quantities.of(encoding.with_features(exact), unanswered)
        check_limit("calibrate names", len(calibrated.labels), "means and shares", MAX_CALIBRATED, "Merge levels.")
        for name in calibrate:
            _note_codes(name, common_kind(name, tables))
        with_bands, diagnostics = banded(encoding, source, target)
        fitted = Reference.of(Quantities.of(with_bands, unanswered), target, encoding.kinds)
        excluded = _excluded_columns(encoding, tables)
        checks = [Reference.of(Quantities.of(excluded), target, ())] if excluded.features else []
        exactly = Reference.of(calibrated, target, calibrate)
        return cls(target, target.effective_size, encoding, fitted, exactly, checks, diagnostics=diagnostics)

    @classmethod
    def of_margins(cls, source: Table, margins: Margins, columns: Names | None, exclude: Names | None) -> Self:
        chosen, roles = source.select(columns, exclude).columns, source.design.roles
        references = margin_references(margins, source, chosen)
        if not (fitted := [each for each in references if each.fitted.all()]):
            raise InputError("columns and exclude leave none of the margins to match.")
        calibrated = reduce(add, fitted)
        check_limit("The margins have", len(calibrated.mean), "means and shares", MAX_CALIBRATED, "Merge levels.")
        features = {each.name: each for each in calibrated.quantities.encoding.features}
        for name in (name for name in features if roles.get(name, GROUPS) != GROUPS):
            raise InputError(f"A margin names {name!r}, which is the source's {roles[name]}.")
        others = [name for name in source.columns if name not in features]
        left_out = {name: roles.get(name, "no margin" if name in chosen else "excluded") for name in others}
        encoding = replace(calibrated.quantities.encoding, features=list(features.values()), left_out=left_out)
        basis = "taken as exact" if margins.size is None else f"from a sample of {margins.size:,.0f}"
        checks = [each for each in references if not each.fitted.all()]
        notes = {"Target": f"{counted(len(fitted), 'margin')}, {basis}"}
        return cls(None, margins.size or np.inf, encoding, calibrated, calibrated, checks, notes)

    def described(self, source: Table, balance: pd.DataFrame) -> dict[str, str]:
        """The notes, with what the groups, the bands and the missing values did."""
        notes = self.notes | design_facts({"the source": source, "the target": self.table})
        features = self.fitted.quantities.encoding.features
        if names := [str(each.name) for each in features if isinstance(each, CategoryFeatures) and each.pools]:
            notes["Bands"] = (
                f"{listing(names, 5)}. Small levels that need like weights are pooled. Band 1 has those that the "
                "source has most in excess."
            )
        missing = balance[balance.category == MISSING]
        skipped = missing[
            missing.gap_before.isna() & missing.column.isin([name for name, _ in self.fitted.quantities.labels])
        ]
        if len(skipped):
            notes["Unanswered"] = (
                listing([f"{row.column} ({row.before:.1%})" for row in skipped.itertuples()], 8)
                + ". The target has no such missing values, so these rows keep an ordinary weight, by their other "
                "answers, and the balance is that of the rows that answered."
            )
        for row in missing[
            missing.fitted & (missing.target < _SHRUNK * missing.before) & (missing.before > _NOTABLE)
        ].itertuples():
            note(
                "missing_values",
                f"{row.column!r} is missing in {row.before:.1%} of the source and {row.target:.2%} of the target. "
                "Where both have missing values, those count as an answer, so such source rows get little weight. To "
                "keep them, fill in or remove the target's.",
                row.column,
            )
        return notes


def _excluded_columns(encoding: Encoding, tables: Sequence[Table]) -> Encoding:
    """An encoding of the excluded columns that can be compared."""
    features = []
    for name in (name for name, reason in encoding.left_out.items() if reason == "excluded"):
        with suppress(InputError):  # a column may have been excluded for the very fault that this raises
            cells = common_kind(name, tables)
            if not is_constant(cells) and not is_text(*cells) and giveaway(name, cells) != IDENTIFIER:
                features.append(fit_features(name, cells))
    return encoding.with_features(features)


def _note_codes(name: Hashable, columns: list[Column]) -> None:
    values = np.unique(np.concatenate([each.values[~each.missing] for each in columns]))
    if columns[0].kind == "number" and 2 < len(values) <= _MOST_CODES and (values == values.round()).all():
        note(
            "possible_codes",
            f"calibrate matches only the mean of {name!r}, whose {len(values)} whole numbers may be codes. To match "
            f"each one's share, make it a category: .astype('category') in pandas, or --categories {name}.",
            name,
        )
