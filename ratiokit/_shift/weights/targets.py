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
from ratiokit._inference.overlap import MISSED_ROWS
from ratiokit._inference.quantities import Quantities
from ratiokit._tables import MISSING, Encoding, Names, Table, as_names
from ratiokit._tables.design import GROUPS, STRATA
from ratiokit._tables.features import SUMMARIES, fit_features
from ratiokit._tables.identifiers import IDENTIFIER, giveaway
from ratiokit._tables.levels import fitted_between
from ratiokit._tables.lsa import TextFeatures
from ratiokit._tables.partitioned import Partitioned
from ratiokit._tables.screening import common_kind, is_constant
from ratiokit._tables.text import is_text
from .imputation import unanswered_columns
from .margin_quantities import margin_references
from .margins import Margins
from .reference import Reference
from .weighting import MAX_CALIBRATED

_LEVEL_ROWS = 2  # expected in the smaller table. With fewer, chance alone would leave many levels without any
_NOTABLE_BIAS = 0.05  # standard deviations that a mean may stay off: half of what is usually called balanced
_SHRUNK = 0.2  # the target's share of missing values over the source's, below which those rows all but vanish
_NOTABLE = 0.02  # of the source's rows


@dataclass(frozen=True)
class Targets:
    """`fitted` has what the weights balance, `calibrated` what must match exactly, and `checks` the rest.

    They come from a `table`, or else from margins. Either has an effective sample `size`. A ratio is fitted on the
    encoding and the tables in `for_ratio`, whose level propensities are held out.
    """

    table: Table | None
    size: float
    encoding: Encoding
    fitted: Reference
    calibrated: Reference
    checks: list[Reference]
    notes: dict[str, str] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    for_ratio: tuple[Encoding, list[Table]] | None = None

    @classmethod
    def of_table(
        cls, source: Table, target: Table, calibrate: list[Hashable], columns: Names | None, exclude: Names | None
    ) -> Self:
        tables = [source, target]
        for name in calibrate:
            for table in tables:
                table.column(name, "calibrate")
                if table.design.roles.get(name, GROUPS) not in (GROUPS, STRATA) or name in as_names(exclude):
                    raise InputError(f"calibrate names {name!r}, which is also excluded, or a weight or count.")
        columns = None if columns is None else [*as_names(columns), *calibrate]
        encoding = Encoding.fit(tables, columns=columns, exclude=exclude, keep=calibrate).check_width()
        for table in tables:
            if isinstance(table, Partitioned):  # the encoding has seen only its digest
                encoding.check(table)
        unanswered = unanswered_columns(encoding, *tables)
        texts = {features.name: features for features in encoding.features if features.kind == "text"}
        exact = [
            texts.get(name) or fit_features(name, common_kind(name, tables), MAX_CALIBRATED, min_count=1)
            for name in calibrate
        ]
        calibrated = Quantities.of(encoding.with_features(exact), unanswered)
        check_limit("calibrate names", len(calibrated.labels), "means and shares", MAX_CALIBRATED, "Merge levels.")
        learnt, tables = fitted_between(encoding, tables)
        balanced, diagnostics = _balanced_levels(learnt, min(each.effective_size for each in tables))
        fitted = Reference.of(Quantities.of(balanced, unanswered), target, encoding.kinds)
        excluded = _excluded_columns(encoding, tables)
        checks = [Reference.of(Quantities.of(excluded), target, ())] if excluded.features else []
        exactly = Reference.of(calibrated, target, calibrate)
        return cls(target, target.effective_size, encoding, fitted, exactly, checks, {}, diagnostics, (learnt, tables))

    @classmethod
    def of_margins(cls, source: Table, margins: Margins, columns: Names | None, exclude: Names | None) -> Self:
        chosen, roles = source.select(columns, exclude).columns, source.design.roles
        references = margin_references(margins, source, chosen)
        if not (fitted := [reference for reference in references if reference.fitted.all()]):
            raise InputError("columns and exclude leave none of the margins to match.")
        calibrated = reduce(add, fitted)
        check_limit("The margins have", len(calibrated.mean), "means and shares", MAX_CALIBRATED, "Merge levels.")
        features = {each.name: each for each in calibrated.quantities.encoding.features}
        for name in (name for name in features if roles.get(name, GROUPS) not in (GROUPS, STRATA)):
            raise InputError(f"A margin names {name!r}, which is the source's {roles[name]}.")
        others = [name for name in source.columns if name not in features]
        left_out = {name: roles.get(name, "no margin" if name in chosen else "excluded") for name in others}
        encoding = replace(calibrated.quantities.encoding, features=list(features.values()), left_out=left_out)
        basis = "taken as exact" if margins.size is None else f"from a sample of {margins.size:,.0f}"
        checks = [reference for reference in references if not reference.fitted.all()]
        notes = {"Target": f"{counted(len(fitted), 'margin')}, {basis}"}
        return cls(None, margins.size or np.inf, encoding, calibrated, calibrated, checks, notes)

    def described(self, source: Table, balance: pd.DataFrame) -> dict[str, str]:
        """The notes, with what the groups and the missing values did."""
        notes = self.notes | design_facts({"the source": source, "the target": self.table})
        missing = balance[balance.category == MISSING]
        skipped = missing[
            missing.gap_before.isna() & missing.column.isin([name for name, _ in self.fitted.quantities.labels])
        ]
        if len(skipped):
            notes["Unanswered"] = (
                listing([f"{row.column} ({row.before:.1%})" for row in skipped.itertuples()], 8)
                + ". The target has few or no such missing values, so these rows keep an ordinary weight, by their "
                "other answers, and the balance is that of the rows that answered."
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
        if self.table is not None:
            _note_absent_levels(balance, min(self.size, source.effective_size))
        return notes


def _note_absent_levels(balance: pd.DataFrame, size: float) -> None:
    """Of levels that the target lacks, though it has the rows to show them."""
    is_level = balance.fitted & ~balance.category.isin(["", MISSING, *SUMMARIES])
    absent = balance[is_level & (balance.target == 0) & (balance.before * size > MISSED_ROWS)]
    for name, rows in absent.groupby("column", sort=False):
        note(
            "absent_level",
            f"{rows.before.sum():.1%} of the source has a value of {name!r} that the target lacks "
            f"({listing(rows.category.tolist(), 3)}), so those rows get next to no weight. If they belong to the "
            "population, code the column alike in both tables, or make those values missing.",
            name,
        )


def _excluded_columns(encoding: Encoding, tables: Sequence[Table]) -> Encoding:
    """An encoding of the excluded columns that can be compared."""
    features = []
    for name in (name for name, reason in encoding.left_out.items() if reason == "excluded"):
        with suppress(InputError):  # a column may have been excluded for the very fault that this raises
            cells = common_kind(name, tables)
            if not is_constant(cells) and not is_text(*cells) and giveaway(name, cells) != IDENTIFIER:
                features.append(fit_features(name, cells))
    return encoding.with_features(features)


def _balanced_levels(encoding: Encoding, size: float) -> tuple[Encoding, list[Diagnostic]]:
    """The encoding whose means the tilt balances, and a diagnostic if many rows have a level too rare for that.

    `size` is the smaller table's effective one. Balancing the in-sample propensities undoes their shrinkage, as
    post-stratification on the levels would.
    """
    features, diagnostics = list(encoding.features), []
    for at, each in enumerate(features):
        if isinstance(each, TextFeatures) or not each.effects:
            continue
        (effects,) = each.effects
        is_rare = effects.rows < _LEVEL_ROWS
        features[at] = replace(each, effects=(replace(effects, values=effects.values * ~is_rare),))
        spread = np.sqrt(np.average(effects.values[0, -1] ** 2, weights=effects.rows) / effects.reliability)
        if (share := effects.rows @ is_rare / size) * min(spread, 1) > _NOTABLE_BIAS:
            message = (
                f"The shares of {each.name!r} differ, and {is_rare.sum():,} of its levels, with {share:.0%} "
                "of the rows, "
                "are too rare to balance. Use a coarser column, or if they are clusters, name them as groups."
            )
            diagnostics.append(Diagnostic("rare_levels", "warning", each.name, message))
    return encoding.with_features(features), diagnostics
