"""How far apart two distributions are."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Literal

import numpy as np
from sklearn.base import clone

from ratiokit._core import (
    TINIEST,
    TINY,
    Array,
    Diagnostic,
    InputError,
    Seed,
    check_choice,
    check_number,
    generator,
    threads,
)
from ratiokit._core.held_out import cross_fitted
from ratiokit._core.samples import Pool, WeightedRows
from ratiokit._display import (
    Axes,
    Chart,
    Result,
    Section,
    View,
    column_facts,
    design_facts,
    diagnosed,
    number,
    plots,
    result,
)
from ratiokit._display.progress import stages
from ratiokit._inference import Estimate, Figures
from ratiokit._inference.overlap import POOR_OVERLAP, check_groups, check_overlap
from ratiokit._ratios.base.held_out import MIN_EVIDENCE, HeldOut, held_out_ratio, implied_divergence, plain_log
from ratiokit._ratios.base.protocol import (
    FITTING_ROWS,
    RatioEstimator,
    as_published,
    fit_to,
    mixing_of,
    ratio_at,
    relative,
)
from ratiokit._ratios.lsdd import LSDD
from ratiokit._ratios.methods import Components, Method, build
from ratiokit._tables import Design, Encoding, Names, TableLike, stacked_design
from ratiokit._tables.features import effects_of
from ratiokit._tables.levels import fitted_between, unfolded
from ratiokit._tables.sampling import PARTS, read_both
from ratiokit._tables.thinning import FEW_CELLS
from .lower_bound import is_unbounded, lower_bound

_TITLES = {"pearson": "Pearson divergence", "kl": "Kullback-Leibler divergence", "l2": "L2 distance"}
_UNBOUNDED = "The divergence may be far larger than estimated, or infinite. With mixing=0.5 it is bounded."
_LEAST_RATIO = 1e-3  # keeps log r finite
_ARROW = 1.5  # times a lower bound, to which its endless interval is drawn
_FOLDS = 10  # many, so that the refits are nearly the fit

# A term for each row of p and of q. The two means add up to a lower bound on the divergence.
Terms = tuple[Array, Array]


@result
class Divergence(Result):
    """The result of `divergence`.

    Attributes
    ----------
    estimate : float
    is_lower_bound : bool
        Whether so much of p lies where q has no rows that the samples show only how large the divergence is at
        least. The estimate is then that bound, and the interval has no upper end.
    interval : (float, float)
        A 95% interval. It cannot cover a difference that the fitted model is blind to.
    standard_error : float
        The one that the interval's width implies; of a lower bound, its own.
    kind : str
    mixing : float
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    estimator
        The fitted ratio estimator, or `LSDD`, on the encoded columns.
    diagnostics : list of Diagnostic
    """

    estimate: float
    is_lower_bound: bool
    interval: tuple[float, float]
    standard_error: float
    kind: str
    mixing: float
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    estimator: RatioEstimator | LSDD
    _facts: dict[str, str]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the estimate and its interval."""
        ax = plots.axes(ax, (7.5, 1.3))
        low, high = self.interval
        ax.hlines(0, low, end := _ARROW * self.estimate if self.is_lower_bound else high, color=plots.BLUE)
        if self.is_lower_bound:
            ax.plot(end, 0, ">", color=plots.BLUE)
            ax.annotate("no upper end", (end, 0), (0, 8), textcoords="offset points", ha="right")
        ax.plot(self.estimate, 0, "o", color=plots.BLUE)
        ax.set(yticks=[], xlim=(0, None), xlabel=f"{_TITLES[self.kind]}, with its 95% interval")
        return ax

    def _view(self) -> View:
        title = _TITLES[self.kind] + (f" at mixing {self.mixing:g}" if self.mixing else "")
        return View(
            title,
            "at least " * self.is_lower_bound + number(self.estimate),
            f"95% interval {number(self.interval[0])} to "
            f"{'infinity' if self.is_lower_bound else number(self.interval[1])}.",
            facts=self._facts | column_facts(self.columns, self.left_out),
            sections=[Section("The estimate", charts=[Chart(self.plot, (7.5, 1.3))])],
        )


@diagnosed
def divergence(
    p: TableLike,
    q: TableLike,
    *,
    kind: Literal["pearson", "kl", "l2"] = "pearson",
    mixing: float = 0.0,
    method: Method = "auto",
    n_components: Components = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Divergence:
    """Estimate a divergence between two distributions from a sample of each.

    The ratio's held-out values are calibrated by logistic regression, and the divergence that they imply is
    summed over the rows of both samples. That is steadier than the variational bound of Nguyen, Wainwright
    and Jordan (2010), whose terms give the interval. The L2 distance is its own bound at `LSDD`'s fit,
    averaged between the fit's own rows, where it is too high, and held-out ones, where it is too low. At most
    20,000 rows of each table are used.

    Parameters
    ----------
    p, q : tables, arrays or Samples
        The ratio's numerator and denominator.
    kind : {"pearson", "kl", "l2"}
        ½ E_q[(r − 1)²]; E_p[log r], in nats; or ∫(p − q)², in the data's own units. The first is half of
        the Pearson divergence in Sugiyama's lecture (2012). The last needs numeric columns with no missing values, and
        takes no `mixing`, `method` or `n_components`.
    mixing : float in [0, 1)
        β: measure from p to βp + (1 − β)q in place of q. That is finite, and well estimated, even where q has
        no rows.
    method, n_components, columns, exclude, random_state, n_jobs, progress
        As for `density_ratio`. With an estimator of `variant="paper"`, the estimate is the published one: the
        variational bound at the fit, on its own rows.

    Examples
    --------
    >>> from ratiokit import datasets, divergence
    >>> p, q, _ = datasets.make_gaussian_shift(8000, 6000, mean=1.0, spread=1.0)
    >>> round(divergence(p, q, kind="kl").estimate, 1)  # the truth is ½
    0.5
    """
    check_choice("kind", kind, _TITLES)
    mixing, rng = check_number("mixing", mixing, 0, 1, "[)"), generator(random_state)
    if kind == "l2" and (mixing or method != "auto" or n_components is not None):
        raise InputError("kind='l2' fits a difference, not a ratio, so it takes no mixing, method or n_components.")
    tables = read_both({"p": p, "q": q}, keep=columns, takes=PARTS, drawn_cells=FEW_CELLS)
    encoding = Encoding.fit(tables, columns=columns, exclude=exclude, may_be_constant=True).check_width()
    diagnostics = [diagnostic for table in tables for diagnostic in check_groups(table, table.role)]
    if kind == "l2" and (other := [name for name, label in encoding.labels if label or encoding.kinds[name] == "flag"]):
        raise InputError(f"kind='l2' needs numbers with none missing, which column {other[0]!r} is not. Exclude it.")
    estimator = LSDD(random_state=random_state) if kind == "l2" else build(method, random_state, n_components, mixing)
    if kind != "l2":
        encoding, tables = fitted_between(encoding, tables)
    drawn = [table[table.draw(getattr(estimator, "max_task_rows", FITTING_ROWS), rng)] for table in tables]
    samples = [encoding.weighted(table) for table in drawn]
    design = stacked_design(drawn)
    with threads(n_jobs), stages(progress):
        if isinstance(estimator, LSDD):
            figures = _by_difference(estimator, samples, design, rng)
        else:
            held_out = held_out_ratio(estimator, *samples)
            has_effects = any(map(effects_of, encoding.features))
            in_sample = [encoding.encode(unfolded(table)) for table in drawn] if has_effects else None
            figures = _by_ratio(estimator, held_out, samples, in_sample, design, kind, mixing)
            overlap = [] if mixing else check_overlap(held_out, samples[0], samples[1], encoding.labels, ("p", "q"))
            if not overlap and figures.interval[1] == np.inf:
                overlap = [Diagnostic(POOR_OVERLAP, "warning", None, "Part of p lies where q has almost no rows.")]
            diagnostics += [replace(diagnostic, message=f"{diagnostic.message} {_UNBOUNDED}") for diagnostic in overlap]
    facts = design_facts(
        {
            table.role: replace(part, drawn_from=table.drawn_from) if table.drawn_from else table
            for table, part in zip(tables, drawn, strict=True)
        }
    )
    estimate, interval, error = figures
    return Divergence(
        estimate,
        interval[1] == np.inf,
        interval,
        error,
        kind,
        mixing,
        encoding.kinds,
        encoding.left_out,
        estimator,
        facts,
        diagnostics=diagnostics,
    )


def _bound(terms: Terms, design: Design) -> Estimate:
    first, second = np.split(np.arange(sum(map(len, terms))), [len(terms[0])])
    return Estimate.mean(terms[0], design, first) + Estimate.mean(terms[1], design, second)


def _with_interval(estimate: float, own: Estimate, held_out: Estimate, unseen: float = 0.0) -> Figures:
    """The interval is symmetric in the square root, since a divergence's variance grows with it.

    Its top allows for the fit's own error, which the distance between the bound on its own rows and on held-out ones
    measures.
    """
    root = np.sqrt(estimate := max(float(estimate), 0.0))
    low, high = held_out.transformed(root, 1 / (2 * max(root, np.sqrt(held_out.standard_error), TINIEST))).interval(0)
    low, high = low**2, float(max(high**2 + max(own.value - held_out.value, 0) / 2, unseen))
    return Figures(estimate, (low, high), float(held_out.implied_error(low, high)))


def _by_ratio(
    estimator: RatioEstimator,
    held_out: HeldOut,
    samples: list[WeightedRows],
    in_sample: list[Array] | None,
    design: Design,
    kind: str,
    mixing: float,
) -> Figures:
    """`in_sample` has the samples' rows under any level effects as learnt from all rows."""

    least = TINY if as_published(estimator) else _LEAST_RATIO

    def bound(*ratios: Array) -> Estimate:
        top, bottom = (np.maximum(relative(ratio, mixing - mixing_of(estimator)), least) for ratio in ratios)
        if kind == "kl":  # E_p[log r] − E_mix[r] + 1
            return _bound((np.log(top) - mixing * top + 1, -(1 - mixing) * bottom), design)
        # E_p[r] − ½ E_mix[r²] − ½
        return _bound((top - mixing * top**2 / 2 - 0.5, -(1 - mixing) * bottom**2 / 2), design)

    # A small divergence D yields D / (1/n_p + 1/n_q) nats of evidence, and may pass for none up to this.
    unseen = 3 * MIN_EVIDENCE * sum(1 / sample.effective_units for sample in samples) * (1 - mixing) ** 2
    own = bound(*(held_out.flattened(ratio_at(estimator, sample.rows)) for sample in samples))
    top, bottom = (
        replace(sample, rows=ratio)
        for sample, ratio in zip(samples, (held_out.numerator, held_out.denominator), strict=True)
    )
    if as_published(estimator):  # the papers' figure is the bound on the fit's own rows
        return _with_interval(own.value, own, bound(top.rows, bottom.rows), unseen)
    if not mixing and held_out.evidence >= MIN_EVIDENCE:
        ratios = np.split(np.exp(plain_log(np.r_[top.rows, bottom.rows], mixing_of(estimator))), [len(top)])
        plain = [replace(sample, rows=ratio) for sample, ratio in zip(samples, ratios, strict=True)]
        if is_unbounded(plain[0], plain[1], kind):
            return lower_bound(plain[0], plain[1], design, kind)
    estimate = implied_divergence(top, bottom, mixing_of(estimator), kind, mixing)
    if in_sample is not None:  # shrunk effects take the bound as far too high on their own rows as too low on others
        seen = bound(*(held_out.flattened(ratio_at(estimator, rows)) for rows in in_sample))
        estimate, own = estimate + max(seen.value - own.value, 0) / 2, seen
    estimate = estimate if estimate > TINY else 0.0  # it has no units, so less is rounding
    return _with_interval(estimate, own, bound(top.rows, bottom.rows), unseen)


def _by_difference(estimator: LSDD, samples: list[WeightedRows], design: Design, rng: np.random.Generator) -> Figures:
    """From the terms of 2 E_p[f] − 2 E_q[f] − ∫f²."""
    fit_to(estimator, *samples)
    pool = Pool.draw(samples, FITTING_ROWS, rng)
    fixed = clone(estimator).set_params(bandwidth=estimator.bandwidth_, regularization=estimator.regularization_)

    def values(model: LSDD) -> Callable[[Array], Array]:
        return lambda rows: np.outer(model.predict(rows), [2, -2]) - model.squared_norm_ / 2

    refitted = cross_fitted(pool, pool.folds(_FOLDS, rng), lambda part: values(fit_to(clone(fixed), *part.samples())))
    estimate, held_out = (
        _bound((each[pool.units[0], 0], each[pool.units[1], 1]), design)
        for each in (values(estimator)(pool.rows), refitted)
    )
    return _with_interval((estimate.value + held_out.value) / 2, estimate, held_out)
