"""Which new rows do not belong with a reference."""

from collections.abc import Hashable
from typing import Literal

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control
from sklearn.base import clone

from ratiokit._core import TINY, Array, Seed, blocks, check_choice, check_number, generator, in_threads, note, threads
from ratiokit._core.folds import N_FOLDS, assign_folds
from ratiokit._core.samples import WeightedRows, draw
from ratiokit._display import Axes, Chart, Result, Section, View, column_facts, diagnosed, plots, result
from ratiokit._display.progress import stages
from ratiokit._ratios.base.protocol import RatioEstimator, fit_to, ratio_at
from ratiokit._ratios.methods import Components, Method, build_unless_default
from ratiokit._tables import MISSING, Encoding, Names, Table, TableLike, aligned, read_sample
from ratiokit._tables.features import EFFECT
from ratiokit._tables.levels import with_frequencies
from ratiokit._tables.sampling import equally_weighted
from .summary_ratio import SummaryRatio

REFERENCE_ROWS = 2500  # every row's distance to each is computed
_HIDDEN_ROWS = 100_000  # give p-values down to 1e-5
_LISTED = 50  # rows in a report
_TIE = 1e-9  # copies of a row get scores that differ by less


@result
class Outliers(Result):
    """The result of `detect_outliers`.

    Attributes
    ----------
    scores : array
        For each new row, the log of new density / reference density. Higher is odder.
    pvalues : array
        The share of reference rows that score as high when hidden among the new ones.
    flags : array of bool
    alpha : float
    correction : str or None
    n_reference : int
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    diagnostics : list of Diagnostic
    """

    scores: Array
    pvalues: Array
    flags: Array
    alpha: float
    correction: str | None
    n_reference: int
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    _oddest: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each new row's p-value, with the flagged ones marked."""
        ax, rows = plots.axes(ax), np.arange(len(self.flags))
        for mask, color, label in ((~self.flags, plots.GREY, "not flagged"), (self.flags, plots.RED, "flagged")):
            ax.plot(rows[mask], self.pvalues[mask], ".", color=color, label=label, rasterized=len(rows) > 3000)
        ax.set(yscale="log", xlabel="position among the new rows", ylabel="p-value")
        ax.invert_yaxis()
        plots.legend_above(ax)
        return ax

    def _view(self) -> View:
        count, size = int(self.flags.sum()), len(self.flags)
        if not self.correction:
            expected = self.alpha * size
            explanation = f"At level {self.alpha:g}, about {expected:,.0f} would be flagged if all were ordinary."
        elif not count and (needed := int(np.ceil(size / (1 + self.n_reference) / self.alpha))) > 1:
            explanation = (
                f"With a reference of this size, the false discovery rule cannot flag fewer than {needed:,} rows, "
                "however odd they are."
            )
        else:
            explanation = f"At most about {100 * self.alpha:g}% of the flagged rows are expected to be ordinary."
        facts = {"Rows": f"{self.n_reference:,} in the reference, {size:,} new"} | column_facts(
            self.columns, self.left_out
        )
        text = "Positions count from 0. The oddest column is the one whose value alone is rarest in the reference."
        sections = [Section("The oddest rows", text, self._oddest, [Chart(self.plot)])]
        return View("Outliers", f"{count:,} of {size:,} rows flagged", explanation, facts=facts, sections=sections)


@diagnosed
def detect_outliers(
    reference: TableLike,
    new: TableLike,
    *,
    alpha: float = 0.05,
    correction: Literal["fdr"] | None = None,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Outliers:
    """Find the new rows that are unlike a reference of ordinary ones.

    Rows are odd where reference density / new density is low. By default that ratio is fitted along a few
    summaries of a row (distances to its neighbours in either table, to the middle, and two projections), which are
    averaged by their evidence. So a group of outliers is found even where it lies inside the reference.
    So is a value, or a whole row, that is rare in the reference and common among the new rows.

    For the p-values, part of the reference is hidden among the new rows and scored with them. Past 5,000
    reference rows that is one split, and the p-values are exact. Below, each fifth is hidden in turn
    (Vovk's cross-conformal method), which holds the level in practice, and provably within a factor of 2.

    Parameters
    ----------
    reference, new : tables or arrays
        At least 10 ordinary rows (the ratio's numerator), and any number to score. No p-value is below
        1 / (1 + the reference rows that are hidden).
    alpha : float in (0, 1)
        The share of ordinary rows that may be flagged.
    correction : "fdr", optional
        Make `alpha` the share of flagged rows that may be ordinary, by Benjamini and Hochberg's procedure.
    method, n_components
        If either is given, that estimator fits the ratio on all columns. It sees only outliers that are
        many enough to move the fit, and can miss a lone one however far it lies.
    columns, exclude, random_state, n_jobs, progress
        As for `density_ratio`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import detect_outliers
    >>> reference, new = np.split(np.random.default_rng(0).normal(size=(600, 3)), [500])
    >>> new[7] = 4
    >>> int(detect_outliers(reference, new).scores.argmax())
    7
    """
    alpha, rng = check_number("alpha", alpha, 0, 1, "()"), generator(random_state)
    if correction is not None:
        check_choice("correction", correction, ["fdr"])
    estimator = build_unless_default(method, random_state, n_components)
    tables = aligned(
        [equally_weighted(read_sample(reference, "reference", keep=columns)), Table.read(new, "new", min_rows=1)]
    )
    encoding = Encoding.fit(tables, columns=columns, exclude=exclude, may_be_constant=True).check_width()
    encoding, tables = with_frequencies(encoding, tables)
    drawn = encoding.sample(tables[0], REFERENCE_ROWS + _HIDDEN_ROWS, rng)
    known, groups = (drawn := drawn[rng.permutation(len(drawn))]).rows, drawn.groups
    rows, is_large = encoding.encode(tables[1]), len(known) > 2 * REFERENCE_ROWS
    # A level's frequency is held out in the reference, so that its rows have other values there.
    exact = np.array([label != EFFECT for _, label in encoding.labels])
    if groups is None:
        hidings = [np.arange(len(known)) >= REFERENCE_ROWS] if is_large else assign_folds(len(known), N_FOLDS, None)
    else:  # a row whose group stayed would look more ordinary than a new one does
        hidings = assign_folds(len(known), 2 if is_large else N_FOLDS, rng, groups=groups)[: 1 if is_large else None]

    def hide(job: tuple[Array, np.random.Generator]) -> tuple[Array, Array]:
        hidden, own = job
        scores = _scores(estimator, known[~hidden], np.vstack([rows, known[hidden]]), exact, own)
        rivals = np.sort(scores[len(rows) :])
        return scores[: len(rows)], len(rivals) - np.searchsorted(rivals, scores[: len(rows)] - _TIE)

    with threads(n_jobs), stages(progress):
        scores, beaten = zip(*in_threads(hide, zip(hidings, rng.spawn(len(hidings)), strict=True)), strict=True)
    pvalues = (1 + np.sum(beaten, axis=0)) / (1 + np.sum(hidings))
    if (least := 1 / (1 + np.sum(hidings))) > alpha:
        note(
            "few_rows",
            f"With {len(known)} reference rows no p-value is below {least:.3g}, "
            f"so none can be flagged at alpha={alpha:g}.",
        )
    flags = (false_discovery_control(pvalues) if correction else pvalues) <= alpha
    score = np.mean(scores, axis=0)
    oddest = _oddest(np.argsort(-score)[:_LISTED], pvalues, flags, known, rows, encoding)
    return Outliers(
        score, pvalues, flags, alpha, correction, tables[0].n_listed, encoding.kinds, encoding.left_out, oddest
    )


def _scores(
    estimator: RatioEstimator | None, reference: Array, mixed: Array, exact: Array, rng: np.random.Generator
) -> Array:
    if estimator is None:
        ratio = SummaryRatio(reference, mixed, rng, exact)
        return np.log(np.concatenate(list(in_threads(lambda at: ratio.excess(mixed[at]), blocks(len(mixed))))))
    fitted = fit_to(
        clone(estimator),
        *(WeightedRows(rows[draw(len(rows), estimator.max_task_rows, rng)]) for rows in (reference, mixed)),
    )
    return -np.log(ratio_at(fitted, mixed) + TINY)


def _oddest(top: Array, pvalues: Array, flags: Array, known: Array, rows: Array, encoding: Encoding) -> pd.DataFrame:
    """The listed rows, each with the column in whose tail it lies farthest. No row's own value is shown."""
    tails = np.array([np.minimum((known <= row).mean(axis=0), (known >= row).mean(axis=0)) for row in rows[top]])
    # Among values that are all beyond the reference's range, the farthest wins.
    remote = np.abs(rows[top] - known.mean(axis=0)) / (known.std(axis=0) + TINY)
    at = (tails - _TIE * np.log1p(remote)).argmin(axis=1)
    labels, is_high = [encoding.labels[each] for each in at], rows[top, at] > np.median(known[:, at], axis=0)
    found = {
        "position": top,
        "p-value": pvalues[top],
        "flagged": flags[top],
        "oddest column": [str(name) for name, _ in labels],
        "is": [
            ("missing" if label == MISSING else "rare") if label else ("low", "high")[int(high)]
            for (_, label), high in zip(labels, is_high, strict=True)
        ],
    }
    return pd.DataFrame(found)
