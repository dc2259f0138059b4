"""The share of each class in an unlabelled target."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ratiokit._core import TINY, Array, InputError, Seed, Verdict, check_limit, generator, threads, verdict_of
from ratiokit._core.samples import WeightedRows, distinct_rows, effective_size, group_sums
from ratiokit._display import (
    Axes,
    Chart,
    Result,
    Section,
    View,
    column_facts,
    design_facts,
    diagnosed,
    listing,
    plots,
    result,
    tone_of,
)
from ratiokit._display.progress import stages
from ratiokit._display.view import shorten
from ratiokit._inference.overlap import check_groups
from ratiokit._inference.regression import expected
from ratiokit._ratios.base.protocol import FITTING_ROWS, RatioEstimator
from ratiokit._ratios.methods import Components, Method, build
from ratiokit._shift.near_copies import has_near_copies
from ratiokit._tables import Encoding, Names, Outcome, Table, TableLike, stacked_design
from ratiokit._tables.levels import as_response, fitted_to
from ratiokit._tables.outcome import MAX_CLASSES, read_probabilities
from ratiokit._tables.sampling import PARTS, read_both
from .mixture import Mixture, posterior
from .verdict import check_fit, check_lone_score, check_precision, is_lone_score

MIN_CLASS_ROWS = 5  # leave three to learn from when a fold is held out
_WIDEST = 0.5  # the standard deviation that no share can exceed
_TARGET_ROWS = 100_000  # their mean errs far less than the source's


@result
class ClassShares(Result):
    """The result of `class_shares`. Its mappings have the classes in sorted order, as scikit-learn does.

    Attributes
    ----------
    shares, intervals, standard_errors : dict
        Each class's share of the target's population, its 95% interval and its standard error.
    source_shares : dict
        Each class's share of the source.
    verdict : {"usable", "fragile", "no mixture"}
        "fragile" if classes can hardly be told apart, a few rows carry the weight, or rows are near copies.
        "no mixture" if the target is no mixture of the source's classes, so that not even the intervals hold.
    reason : str
        The verdict's reason.
    weights : array
        One for each source row, with mean 1: its class's share of the target over that of the source, times
        any design weight.
    n_target : int
        The target's number of rows.
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    diagnostics : list of Diagnostic
    """

    shares: dict[Any, float]
    intervals: dict[Any, tuple[float, float]]
    standard_errors: dict[Any, float]
    source_shares: dict[Any, float]
    verdict: Verdict
    reason: str
    weights: Array
    n_target: int
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    _mixture: Mixture
    _fitted: Array  # the positions of the source's rows in it
    _row_weights: Array  # of the observed rows
    _facts: dict[str, str]

    def adjust(self, probabilities: TableLike) -> Array:
        """Correct a model's probabilities for the target's shares, by Bayes' rule.

        Parameters
        ----------
        probabilities : table or array
            Calibrated for the source's shares, so not from a model with balanced class weights. A column for
            each class, with the class's name in its own or else in sorted order; or of two classes, the second's alone.
            The answer has the same shape and order.
        """
        given, own = read_probabilities(probabilities, list(self.shares), "probabilities")
        shares, prior = (np.array(list(each.values())) for each in (self.shares, self.source_shares))
        adjusted = posterior(given / prior, shares)[:, own]
        return adjusted[:, 0] if len(own) == 1 and np.ndim(probabilities) == 1 else adjusted

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each class's share of the source, and of the target with its interval. Those that moved most lead."""
        table = self._table().head(plots.LABELLED_ROWS)
        ax = plots.axes(ax, self._size)
        rows = plots.label_rows(ax, table["class"].tolist())
        ax.scatter(table.source, rows, color=plots.ORANGE, marker="s", label="source", zorder=2)
        ax.hlines(rows, table.low, table.high, color=plots.BLUE, zorder=3)
        ax.scatter(table.target, rows, color=plots.BLUE, label="target, with 95% interval", zorder=3)
        ax.set(xlabel="share of rows", xlim=(0, None))
        plots.legend_above(ax)
        return ax

    @property
    def _size(self) -> tuple[float, float]:
        return plots.rows_size(min(len(self.shares), plots.LABELLED_ROWS) + 1)

    def _table(self) -> pd.DataFrame:
        """The class that rose most comes first, and then the others by how far they moved."""
        table = pd.DataFrame({"class": map(str, self.shares), "source": self.source_shares.values()})
        table["target"], table[["low", "high"]] = list(self.shares.values()), list(self.intervals.values())
        change = table.target - table.source
        return table.iloc[np.lexsort([-change.abs(), change < change.max()])].reset_index(drop=True)

    def _view(self) -> View:
        table = self._table()
        name, *shares = table.iloc[0]
        before, after, low, high = (f"{100 * each:.3g}%" for each in shares)
        headline = f"{shorten(name, 30)} is {after} of the target ({low} to {high}), and {before} of the source"
        facts = {
            "Verdict": self.verdict,
            "Rows": f"{len(self.weights):,} in the source, {self.n_target:,} in the target",
            "Weights": f"{self.weights.min():.3g} to {self.weights.max():.3g}, "
            f"for an effective sample size of {effective_size(self._row_weights):,.0f}",
            **self._facts,
        }
        section = Section("Shares, with 95% intervals", table=table.round(4), charts=[Chart(self.plot, self._size)])
        headline = "no mixture of the classes fits the target" if self.verdict == "no mixture" else headline
        facts |= column_facts(self.columns, self.left_out)
        return View("Class shares", headline, self.reason, tone_of(self.diagnostics), facts, [section])


@diagnosed
def class_shares(
    X: TableLike,
    y: Any,
    X_target: TableLike,
    *,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> ClassShares:
    """Estimate each class's share of a target of which only the inputs are known.

    This assumes label shift: the classes' shares have changed, and each class has not. The shares are those
    under which a classifier of the source finds the target likeliest. The assumption is checked: weighted by
    class, the source must pass for the target. Any verdict but "usable" raises a `RatioWarning`.

    Parameters
    ----------
    X, y : table or Sample, and one class for each of its rows
        The labelled source: the ratio's denominator. `X` may be raw columns, or the outputs of a model that was
        not trained on these rows. There may be 2 to 100 classes, with at least 5 rows each.
    X_target : table or Sample
        The same columns of the target: the ratio's numerator.
    method, n_components
        The ratio estimator that checks the assumption, as for `density_ratio`.
    columns, exclude, random_state, n_jobs, progress
        As for `density_ratio`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import class_shares
    >>> rng = np.random.default_rng(0)
    >>> y, hidden = rng.random(1000) < 0.1, rng.random(800) < 0.4
    >>> found = class_shares(rng.normal(3 * y), y, rng.normal(3 * hidden))
    >>> round(found.source_shares[True], 1), round(found.shares[True], 1)
    (0.1, 0.4)
    """
    estimator, rng = build(method, random_state, n_components), generator(random_state)
    source, target = read_both({"X": X, "X_target": X_target}, response=y, keep=columns, takes=PARTS)
    classes, codes = np.unique(Outcome.given(y, source, as_classes=True).labels, return_inverse=True)
    with threads(n_jobs), stages(progress):
        encoding = Encoding.fit([source, target], columns=columns, exclude=exclude)
        encoding.check(target)
        evaluated = target[target.draw(_TARGET_ROWS, rng)]
        shares = shares_in(source, codes, classes.tolist(), evaluated, encoding, estimator, rng)
    return replace(shares, n_target=target.n_observed)


def shares_in(
    source: Table,
    codes: Array,
    classes: Sequence[Any],
    target: Table,
    encoding: Encoding,
    estimator: RatioEstimator,
    rng: np.random.Generator,
    outputs: tuple[Array, Array] | None = None,
) -> ClassShares:
    """`class_shares`, from a bounded target. It does not warn of its verdict.

    A model's `outputs`, on either table, are further features.
    """
    _check_counts(codes, classes)
    encoding.check_width().check(source)
    at = _fitted_rows(codes, rng)
    encoding, folded = fitted_to(encoding, source, as_response(codes, as_classes=True))
    tables, names = [folded[at], target], [name for name, _ in encoding.labels]
    rows = [encoding(encoding.conform(table)) for table in tables]
    if outputs is not None:
        rows = [np.c_[rows[0], outputs[0][at]], np.c_[rows[1], outputs[1]]]
        names += ["model output"] * outputs[0].shape[1]
    sample, other = (table.design.on(each) for table, each in zip(tables, rows, strict=True))
    design = stacked_design(tables)
    probabilities = _probabilities(sample, codes[at], other.rows, rng)
    mixture = Mixture.of(codes[at], probabilities, design)
    shares, prior = mixture.shares.value, np.bincount(codes, source.row_weights) / source.row_weights.sum()
    weights = (shares / prior)[codes] * source.row_weights / source.row_weights.mean()
    weighted = replace(sample, weights=sample.shares * (shares / np.bincount(codes[at], sample.shares))[codes[at]])
    near_copies = sample.groups is None and has_near_copies(sample.rows, weighted.shares, other.rows, rng)
    diagnostics = check_fit(weighted, other, names, estimator, rng) + check_precision(
        mixture, classes, weights, near_copies=near_copies
    )
    intervals, errors = mixture.intervals, mixture.shares.standard_error
    if is_lone_score(sample.rows, len(classes)):
        # Under covariate shift, the classes' probabilities hold in the target as they are.
        rival = other.shares @ probabilities[len(sample) :]
        spanning = np.c_[np.minimum(intervals[:, 0], rival), np.maximum(intervals[:, 1], rival)]
        diagnostics += check_lone_score(intervals, spanning, rival, classes)
        intervals, errors = spanning, errors * np.ptp(spanning, axis=1) / np.maximum(np.ptp(intervals, axis=1), TINY)
    diagnostics += check_groups(source, "the source") + check_groups(target, "the target")
    verdict, reason = verdict_of(
        diagnostics, "Weighted by class, the source cannot be told from the target, as label shift would have it."
    )
    return ClassShares(
        shares=dict(zip(classes, shares.tolist(), strict=True)),
        intervals={name: (low, high) for name, (low, high) in zip(classes, intervals.tolist(), strict=True)},
        standard_errors=dict(zip(classes, np.minimum(errors, _WIDEST).tolist(), strict=True)),
        source_shares=dict(zip(classes, prior.tolist(), strict=True)),
        verdict=verdict,
        reason=reason,
        weights=source.design.to_listed(weights),
        n_target=len(target),
        columns=encoding.kinds,
        left_out=encoding.left_out,
        diagnostics=diagnostics,
        _mixture=mixture,
        _fitted=at,
        _row_weights=weights,
        _facts=design_facts({"the source": source, "the target": target}),
    )


def _check_counts(codes: Array, classes: Sequence[Any]) -> None:
    if len(classes) < 2:
        raise InputError(f"The response has the one class {classes[0]!r}. Shares need labelled rows of two or more.")
    check_limit("The response has", len(classes), "classes", MAX_CLASSES, "Merge rare ones.")
    counts = np.bincount(codes)
    if rare := [f"{classes[at]!r} has {counts[at]}" for at in np.flatnonzero(counts < MIN_CLASS_ROWS).tolist()]:
        raise InputError(
            f"Each class needs at least {MIN_CLASS_ROWS} labelled rows, but {listing(rare, 5)}. "
            "Label more, or merge rare classes."
        )


def _fitted_rows(codes: Array, rng: np.random.Generator) -> Array:
    """The positions of a bounded sample, for which only the commonest classes are thinned."""
    order = rng.permutation(len(codes))
    turns = pd.Series(codes[order]).groupby(codes[order]).cumcount()
    return np.sort(order[np.argsort(turns, kind="stable")[:FITTING_ROWS]])


def _probabilities(source: WeightedRows, codes: Array, target: Array, rng: np.random.Generator) -> Array:
    """The stack knows its own rows too well, so their copies in the target get the held-out probabilities."""
    found = expected(source, codes, target, rng, codes.max() + 1)
    same = distinct_rows(np.vstack([source.rows, target]))[1]
    own, counts = same[: len(source)], np.bincount(same[: len(source)])
    copies = len(source) + np.flatnonzero(same[len(source) :] < len(counts))
    found[copies] = (group_sums(found[: len(source)], own, len(counts)) / counts[:, None])[same[copies]]
    return found
