"""The source and its target, read and made ready for a fit: from a table of rows or cells, or from margins."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Self

import numpy as np
import pandas as pd

from ratiokit._core import InputError, check_limit, warn
from ratiokit._display import counted, listing
from ratiokit._shift.bands import banded
from ratiokit._tables import GAP, Column, Encoding, Names, Table, as_names
from ratiokit._tables.features import CategoryFeatures, Features, fit_features
from ratiokit._tables.partitioned import Partitioned
from ratiokit._tables.screening import common_kind
from .balance import Reference, excluded_columns
from .census import as_cells
from .margin_quantities import margin_references
from .margins import Margins
from .quantities import Quantities
from .sampled import Sampled
from .unanswered import unanswered_columns
from .verdict import Chance
from .weighting import MAX_CALIBRATED

_MOST_CODES = 30  # distinct whole numbers that may well be a category's codes
_SHRUNK = 0.2  # the target's share of gaps over the source's, below which those rows all but vanish
_NOTABLE = 0.02  # of the source's rows


@dataclass(frozen=True)
class Populations:
    """`target` is a table, or the size of the sample behind some margins.

    `fitted` has what the weights balance, `calibrated` what must match exactly, and `checks` the rest. `notes` say, by
    subject, how the input was understood, and `doubt` what no weights can balance.
    """

    source: Sampled
    target: Sampled | float
    encoding: Encoding
    fitted: Reference
    calibrated: Reference
    checks: list[Reference]
    notes: dict[str, str]
    doubt: str = ""

    @classmethod
    def of_tables(
        cls,
        source: Sampled,
        target: Sampled,
        calibrate: list[Hashable],
        columns: Names | None,
        exclude: Names | None,
        reserved: dict[Hashable, str],
        rng: np.random.Generator,
    ) -> Self:
        tables = [source.table, target.table]
        for name in calibrate:
            for table in tables:
                table.column(name, "calibrate")
            if name in reserved or name in as_names(exclude):
                raise InputError(f"calibrate names {name!r}, which is also excluded, or a weight, count or group.")
        columns = None if columns is None else [*as_names(columns), *calibrate]
        encoding = Encoding.fit(
            tables, columns=columns, exclude=exclude, keep=calibrate, reserved=reserved
        ).check_width()
        for table in tables:
            if isinstance(table, Partitioned):  # the encoding has seen only its digest
                encoding.check(table)
        given, target = target, as_cells(source, target, encoding, rng)
        target.check_rows()
        if target.counts is not None:  # a level is as common as its count says, though it has a single row
            rows = [source.table, target.draw(rng).table]
            encoding = encoding.with_features([_refitted(each, rows) for each in encoding.features])
        unanswered = unanswered_columns(encoding, *tables)
        texts = {each.name: each for each in encoding.features if each.kind == "text"}
        exact = [
            texts.get(name) or fit_features(name, common_kind(name, tables), MAX_CALIBRATED, min_count=1)
            for name in calibrate
        ]
        calibrated = Quantities.of(encoding.with_features(exact), unanswered)
        check_limit("calibrate names", len(calibrated.labels), "means and shares", MAX_CALIBRATED, "Merge levels.")
        for name in calibrate:
            _warn_of_codes(name, common_kind(name, tables))
        with_bands, doubt = banded(encoding, source.side, target.side)
        fitted = Reference.of(Quantities.of(with_bands, unanswered), target, encoding.kinds)
        checks = (
            [Reference.of(Quantities.of(excluded), target, ())]
            if (excluded := excluded_columns(encoding, tables)).features
            else []
        )
        notes = _note_on_cells(target, is_guessed=target is not given)
        return cls(source, target, encoding, fitted, Reference.of(calibrated, target, calibrate), checks, notes, doubt)

    @classmethod
    def of_margins(
        cls,
        source: Sampled,
        margins: Margins,
        columns: Names | None,
        exclude: Names | None,
        reserved: dict[Hashable, str],
    ) -> Self:
        chosen = source.table.select(columns, exclude).columns
        references = margin_references(margins, source, [name for name in chosen if name not in reserved])
        if not (fitted := [each for each in references if each.fitted.all()]):
            raise InputError("columns and exclude leave none of the margins to match.")
        calibrated = reduce(add, fitted)
        check_limit("The margins have", len(calibrated.mean), "means and shares", MAX_CALIBRATED, "Merge levels.")
        features = {each.name: each for each in calibrated.quantities.encoding.features}
        others = [name for name in source.table.columns if name not in features]
        left_out = {name: reserved.get(name, "no margin" if name in chosen else "excluded") for name in others}
        encoding = replace(calibrated.quantities.encoding, features=list(features.values()), left_out=left_out)
        basis = "taken as exact" if margins.size is None else f"from a sample of {margins.size:,.0f}"
        notes = {"Target": f"{counted(len(fitted), 'margin')}, {basis}"}
        return cls(
            source,
            margins.size or np.inf,
            encoding,
            calibrated,
            calibrated,
            [each for each in references if not each.fitted.all()],
            notes,
        )

    @property
    def target_size(self) -> float:
        return self.target.size if isinstance(self.target, Sampled) else self.target

    @property
    def n_target(self) -> int | None:
        if isinstance(self.target, Sampled):
            return self.target.n_rows
        return None if np.isinf(self.target) else round(self.target)

    def chance(self, source_size: float, *, with_target: bool = True) -> Chance:
        """Of a gap between the target and rows like the source's that are worth `source_size`."""
        quantities, source, target = self.fitted.quantities, self.source, self.target
        variances, freedom = source.design_effects(quantities) / source_size, min(source.freedom, source.size)
        if not with_target:
            return Chance(variances, freedom)
        if isinstance(target, Sampled):
            return Chance(variances + target.design_effects(quantities) / target.size, min(freedom, target.freedom))
        return Chance(variances + 1 / target, freedom)

    def described(self, balance: pd.DataFrame) -> dict[str, str]:
        """The notes, with what the groups, the bands and the gaps did."""
        notes, sides = dict(self.notes), [each for each in (self.source, self.target) if isinstance(each, Sampled)]
        if groups := [f"{each.n_groups:,} in the {each.table.role}" for each in sides if each.n_groups]:
            notes["Groups"] = ", ".join(groups)
        features = self.fitted.quantities.encoding.features
        if names := [str(each.name) for each in features if isinstance(each, CategoryFeatures) and each.pools]:
            notes["Bands"] = (
                f"{listing(names, 5)}. Small levels that need like weights are pooled. Band 1 has those that the "
                "source has most in excess."
            )
        gaps = balance[balance.category == GAP]
        skipped = gaps[gaps.gap_before.isna() & gaps.column.isin([name for name, _ in self.fitted.quantities.labels])]
        if len(skipped):
            notes["Unanswered"] = (
                listing([f"{row.column} ({row.before:.1%})" for row in skipped.itertuples()], 8)
                + ". The target has no such gaps, so these rows keep an ordinary weight, by their other answers, "
                "and the balance is that of the rows that answered."
            )
        for row in gaps[gaps.fitted & (gaps.target < _SHRUNK * gaps.before) & (gaps.before > _NOTABLE)].itertuples():
            warn(
                f"{row.column!r} is missing in {row.before:.1%} of the source and {row.target:.2%} of the target. "
                "Where both have gaps, a gap counts as an answer, so those source rows get little weight. To keep "
                "them, fill or remove the target's gaps."
            )
        return notes


def _refitted(features: Features, tables: list[Table]) -> Features:
    if features.kind == "text":
        return features
    refitted = fit_features(features.name, common_kind(features.name, tables))
    return refitted if (GAP in refitted.labels) == (GAP in features.labels) else features


def _note_on_cells(target: Sampled, *, is_guessed: bool) -> dict[str, str]:
    if target.counts is None:
        return {}
    meaning = "with exact shares" if np.isinf(target.size) else f"that count {target.n_rows:,} rows"
    reason = ", since it lists each combination once. To say so, name its counts in target_count" * is_guessed
    return {"Target": f"read as {len(target.table):,} cells {meaning}{reason}"}


def _warn_of_codes(name: Hashable, columns: list[Column]) -> None:
    values = np.unique(np.concatenate([each.values[~each.gaps] for each in columns]))
    if columns[0].kind == "number" and 2 < len(values) <= _MOST_CODES and (values == values.round()).all():
        warn(
            f"calibrate matches only the mean of {name!r}, whose {len(values)} whole numbers may be codes. To match "
            f"each one's share, make it a category: .astype('category') in pandas, or --categories {name}."
        )
