"""How far apart two distributions are."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Literal

import numpy as np
from sklearn.base import clone

from .._core.checks import check_choice, check_number, generator, warn
from .._core.samples import Pool, Sample, draw
from .._core.selection import cross_fitted
from .._core.threads import threads
from .._core.types import Array, Seed
from .._display import plots
from .._display.result import Result, result
from .._display.view import Chart, Section, View, column_facts, number
from .._ratios.base import FITTING_ROWS, MIN_EVIDENCE, RatioEstimator
from .._ratios.lsdd import LSDD
from .._ratios.methods import Components, Method, build
from .._ratios.overlap import uncovered_share
from .._tables.encoding import Encoding
from .._tables.table import Names, Table, TableLike, aligned

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = {"pearson": "Pearson divergence", "kl": "Kullback-Leibler divergence", "l2": "L2 distance"}
_THIN_COVER = 0.15
# A term for each row of p and of q. The two means add up to an estimate.
Terms = tuple[Array, Array]


@result
class Divergence(Result):
    """The result of `divergence`.

    Attributes
    ----------
    estimate : float
    interval : (float, float)
        A 95% interval. It cannot cover a difference that the fitted model is blind to.
    kind : str
    mixing : float
    columns, left_out : dict
        Each used column's kind, and the reason why each other column was left out.
    estimator
        The fitted ratio estimator, or `LSDD`, on the encoded columns.
    """

    estimate: float
    interval: tuple[float, float]
    kind: str
    mixing: float
    columns: dict[Hashable, str]
    left_out: dict[Hashable, str]
    estimator: RatioEstimator | LSDD

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the estimate and its interval."""
        ax = plots.axes(ax, (7.5, 1.3))
        ax.hlines(0, *self.interval, color=plots.BLUE)
        ax.plot(self.estimate, 0, "o", color=plots.BLUE)
        ax.set(yticks=[], xlim=(0, None), xlabel=f"{_TITLES[self.kind]}, with its 95% interval")
        return ax

    def _view(self) -> View:
        title = _TITLES[self.kind] + (f" at mixing {self.mixing:g}" if self.mixing else "")
        return View(
            title,
            number(self.estimate),
            f"95% interval {number(self.interval[0])} to {number(self.interval[1])}.",
            facts=column_facts(self.columns, self.left_out),
            sections=[Section("The estimate", charts=[Chart(self.plot, (7.5, 1.3))])],
        )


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
) -> Divergence:
    """Estimate a divergence between two distributions from a sample of each.

    Each kind is the maximum of a bound over functions (Nguyen, Wainwright and Jordan, 2010), which the
    fitted ratio nearly attains. The bound is too high on the fit's own rows and too low on held-out ones, by
    about the same amount, so the estimate is the mean of the two. At most 20,000 rows of each table are used.

    Parameters
    ----------
    p, q : tables or arrays
        The ratio's numerator and denominator.
    kind : {"pearson", "kl", "l2"}
        ½ E_q[(r − 1)²]; E_p[log r], in nats; or ∫(p − q)², in the data's own units. The last needs numeric columns
        without gaps, and takes no `mixing`, `method` or `n_components`.
    mixing : float in [0, 1)
        β: measure from p to βp + (1 − β)q in place of q. That is finite, and well estimated, even where q has
        no rows.
    method, n_components, columns, exclude, random_state, n_jobs
        As for `density_ratio`.

    Examples
    --------
    >>> from ratiokit import datasets, divergence
    >>> p, q, _ = datasets.make_gaussian_shift(3000, 2000, mean=1.0, spread=1.0)
    >>> round(divergence(p, q, kind="kl").estimate, 1)  # the truth is ½
    0.5
    """
    check_choice("kind", kind, _TITLES)
    mixing, rng = check_number("mixing", mixing, 0, 1, "[)"), generator(random_state)
    if kind == "l2" and (mixing or method != "auto" or n_components is not None):
        raise ValueError(
            "kind='l2' fits a difference, not a ratio, so it takes no mixing, method or n_components."
        )
    tables = aligned([Table.read(p, "p"), Table.read(q, "q")])
    encoding = Encoding.fit(tables, columns=columns, exclude=exclude).check_width()

    def samples(limit: int) -> list[Sample]:
        return [Sample(encoding.encode(table[draw(len(table), limit, rng)])) for table in tables]

    estimator: RatioEstimator | LSDD
    with threads(n_jobs):
        if kind == "l2":
            if other := [name for name, label in encoding.labels if label or encoding.kinds[name] == "flag"]:
                raise ValueError(
                    f"kind='l2' needs numbers without gaps, which column {other[0]!r} is not. Exclude it."
                )
            estimator = LSDD(random_state=random_state)
            own, held_out, unseen = *_difference_terms(estimator, samples(FITTING_ROWS), rng), 0.0
        else:
            estimator = build(method, random_state, n_components, mixing)
            own, held_out, unseen = _ratio_terms(estimator, samples(estimator._fitting_rows), kind, mixing)
    high, low = (sum(side.mean() for side in terms) for terms in (own, held_out))
    variance = sum(
        np.var((one + other) / 2, ddof=1) / len(one) for one, other in zip(own, held_out, strict=True)
    )
    # The correction for optimism is itself uncertain, by about half its size.
    estimate, half = max((high + low) / 2, 0), 1.96 * np.sqrt(variance + ((high - low) / 4) ** 2)
    interval = float(max(estimate - half, 0)), float(max(estimate + half, unseen))
    return Divergence(float(estimate), interval, kind, mixing, encoding.kinds, encoding.left_out, estimator)


def _ratio_terms(
    estimator: RatioEstimator, samples: list[Sample], kind: str, mixing: float
) -> tuple[Terms, Terms, float]:
    """The bound's terms on the fit's own rows and on held-out ones, and a divergence too small to be seen."""
    held_out, sizes = estimator._cross_fit(*samples), [len(sample) for sample in samples]
    if (
        not mixing
        and (share := uncovered_share(held_out, *samples)) > _THIN_COVER
        and held_out.evidence >= MIN_EVIDENCE
    ):
        warn(
            f"{share:.0%} of p lies where q has almost no rows, so the divergence may be far larger than "
            "estimated, or infinite. With mixing=0.5 it is bounded."
        )

    def terms(*ratios: Array) -> Terms:
        left = mixing - estimator._mixing
        top, bottom = (np.maximum(ratio / (left * ratio + 1 - left), 1e-3) for ratio in ratios)
        if kind == "kl":  # E_p[log r] − E_mix[r] + 1
            return np.log(top) - mixing * top + 1, -(1 - mixing) * bottom
        return top - mixing * top**2 / 2 - 0.5, -(1 - mixing) * bottom**2 / 2  # E_p[r] − ½ E_mix[r²] − ½

    # A small divergence D yields D / (1/n_p + 1/n_q) nats of evidence, and may pass for none up to this.
    unseen = 3 * MIN_EVIDENCE * (1 / sizes[0] + 1 / sizes[1]) * (1 - mixing) ** 2
    own = terms(*(estimator.predict(sample.rows) for sample in samples))
    return own, terms(held_out.numerator, held_out.denominator), unseen


def _difference_terms(
    estimator: LSDD, samples: list[Sample], rng: np.random.Generator
) -> tuple[Terms, Terms]:
    """The terms of 2 E_p[f] − 2 E_q[f] − ∫f², on the fit's own rows and on held-out ones."""
    estimator._fit_checked(*samples)
    pool = Pool.draw(samples, FITTING_ROWS, rng)
    fixed = clone(estimator).set_params(
        bandwidth=estimator.bandwidth_, regularization=estimator.regularization_
    )

    def values(model: LSDD) -> Callable[[Array], Array]:
        return lambda rows: np.outer(model.predict(rows), [2, -2]) - model._squared_norm / 2

    held_out = cross_fitted(
        pool, pool.folds(10, rng), lambda part: values(clone(fixed)._fit_checked(*part.samples()))
    )
    own = values(estimator)(pool.rows)
    return (own[pool.units[0], 0], own[pool.units[1], 1]), (
        held_out[pool.units[0], 0],
        held_out[pool.units[1], 1],
    )
