"""Which of two variables causes the other."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.stats import zscore
from sklearn.mixture import GaussianMixture

from ratiokit._core import TINY, Array, InputError, Seed, generator, threads
from ratiokit._core.bases import Basis
from ratiokit._core.kernels import KernelBasis
from ratiokit._core.ranks import mid_ranks
from ratiokit._core.samples import draw
from ratiokit._core.scaling import CLIP_BOUND, standardized
from ratiokit._core.trend import Spread, Trend
from ratiokit._dependence.marginal import marginal_evidence
from ratiokit._dependence.scatter import scatter
from ratiokit._dependence.variables import Variable
from ratiokit._display import Axes, Chart, Result, Section, View, diagnosed, plots, result
from ratiokit._display.progress import stages
from ratiokit._tables import Column, Table, TableLike, read_pair
from ratiokit._tables.screening import check_complete, check_finite

_FITTING_ROWS = 2000  # with more, the model's slightest misfit decides
_DECISIVE = 3.0  # nats: one direction is 20 times as likely
_BUMPS, _NARROWEST = (1, 2, 3, 5), 0.01  # in a mixture, and the least variance of each, so that ties make no spike
_BUMP_CHARGE = 0.75  # times log n: half of BIC's for its three numbers, since they overlap with the other bumps'
_MOST_WEIGHT = 10  # times the median, so that a few quiet rows do not set the trend
_SHIFTS = np.array([0.02, 0.06, 0.2, 0.6, 2])  # of a logarithm's origin, in medians: from very skewed to a little
_SLOPE_PARTNERS = 300  # rows, to which each row's slope is taken
_MISFIT = 7.0  # −log of about 0.001
_MUCH_WORSE = 3  # times the evidence. If the other way has so much, a misfit is only the trend's own error
_TIED, _CLEAR = 0.5, 0.03  # a difference in evidence that chance often gives, and the nats a row that outweigh it
_RELATED = 3.0  # −log of about 0.05
_FEW_VALUES = 10  # a variable with fewer looks like the cause, whichever it is
_CENTERS, _WIDTHS, _PENALTIES = 25, (2.0, 1.0, 0.4), np.logspace(-6, -1, 6)  # from a gentle curve to a few bends


@result
class CausalDirection(Result):
    """The result of `causal_direction`.

    Attributes
    ----------
    direction : {"x->y", "y->x", "undecided"}
    score : float
        By how many nats the pair is likelier from x to y than the other way. Within 3 of 0, the direction is
        undecided, and it may be so at any score.
    dependence : dict
        For each direction, the evidence (about −log p) that its best residuals still depend on its cause. If
        that is more in the likelier direction, or large in both, the direction is undecided.
    diagnostics : list of Diagnostic
    """

    direction: Literal["x->y", "y->x", "undecided"]
    score: float
    dependence: dict[str, float]
    _values: tuple[Array, Array]
    _residuals: tuple[Array, Array]
    _names: tuple[str, str]
    _obstacle: str

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each direction's residuals by the rank of its cause. The true direction's vary only in spread."""
        ax = plots.axes(ax)
        for k, color in enumerate((plots.BLUE, plots.ORANGE)):
            residuals = np.clip(self._residuals[k] / (self._residuals[k].std() or 1), -4, 4)
            plots.dots(ax, 1.1 * k + mid_ranks(self._values[k]), residuals, color)
        cause, effect = (plots.literal(name, 18) for name in self._names)
        ax.set_xticks([0.5, 1.6], [f"{cause} → {effect}", f"{effect} → {cause}"])
        ax.set(xlabel="rank of the supposed cause", ylabel="standardised residual")
        return ax

    def _plot_data(self, ax: Axes) -> None:
        scatter(ax, Column("number", self._values[0]), Column("number", self._values[1]), *self._names)

    def _view(self) -> View:
        (x, y), (forward, backward) = self._names, self.dependence.values()
        headline = {"x->y": f"{x} → {y}", "y->x": f"{y} → {x}", "undecided": "undecided"}[self.direction]
        text = (
            "This assumes additive noise: the effect is a function of the cause plus independent noise, whose "
            "spread may vary with the cause, and nothing else drives both."
        )
        facts = {"Score": f"{self.score:.1f} (positive favours {x} → {y})"}
        facts["Dependence left"] = f"{forward:.1f} for {x} → {y}, {backward:.1f} the other way"
        section = Section("The data, and the residuals each way", charts=[Chart(self._plot_data), Chart(self.plot)])
        return View(
            "Causal direction",
            headline,
            f"{self._obstacle} {text}".strip(),
            "caution" if self._obstacle else "plain",
            facts,
            [section],
        )


@diagnosed
def causal_direction(
    x: TableLike, y: TableLike, *, random_state: Seed = 0, n_jobs: int | None = None, progress: bool = False
) -> CausalDirection:
    """Infer whether x causes y or y causes x, assuming additive noise and no confounder.

    As in independence regression (Yamada and Sugiyama, 2010), each variable is regressed on the other, here
    with a spread that may vary, and the direction whose residuals share less information with their input wins.
    That is also the direction under which the pair is likelier, and is measured so. The answer is "undecided"
    if a test of the residuals' independence disagrees, or shows that the model fits neither way. So it is for a
    line with Gaussian noise, which looks the same both ways, for a pair that shows no dependence, and where the
    seeming cause has under ten values.

    Parameters
    ----------
    x, y : columns
        Paired numbers with no missing values. At most 2,000 rows are used.
    random_state, n_jobs, progress
        As for `density_ratio`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import causal_direction
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> causal_direction(x**3 + noise, x).direction
    'y->x'
    """
    tables, values, names = read_pair(Table.read(x, "x"), y, takes_groups=False), [], []
    rows = draw(len(tables[0]), _FITTING_ROWS, generator(random_state))
    for table in tables:
        name = next(iter(table.columns))
        values.append(_numbers(table, rows))
        names.append(name if isinstance(name, str) else table.role)
    values = _without_wild(values)
    with threads(n_jobs), stages(progress):
        forward, backward = _regress(*values), _regress(*values[::-1])
    obstacle = _obstacle(*values)
    score = 0.0 if obstacle else float(forward.log_likelihood - backward.log_likelihood)
    at = int(score < 0)
    obstacle = obstacle or _objection(
        abs(score), (forward, backward)[at], (backward, forward)[at], values[at], names[at]
    )
    return CausalDirection(
        "undecided" if obstacle else "x->y" if score > 0 else "y->x",
        score,
        {"x->y": forward.dependence, "y->x": backward.dependence},
        (values[0], values[1]),
        (forward.residuals, backward.residuals),
        (names[0], names[1]),
        obstacle,
    )


def _without_wild(values: list[Array]) -> list[Array]:
    """One wild row would set a variable's scale. Clipping would leave a point mass, so such rows are dropped."""
    is_kept = (np.abs(standardized(np.column_stack(values), np.inf)) < CLIP_BOUND).all(axis=1)
    return [value[is_kept] for value in values] if all(np.ptp(value[is_kept]) for value in values) else values


def _obstacle(x: Array, y: Array) -> str:
    """Why the model does not apply to a pair, if it does not."""
    if min(len(np.unique(each)) for each in (x, y)) <= 2:
        return "A variable of two values is no function plus independent noise, so it cannot be judged."
    # Between unrelated variables, a fit to noise would still leave its trace in one direction's residuals.
    first, second = (Variable.of_numbers(each) for each in (x, y))
    return "The two show no dependence." if marginal_evidence([first], second)[0] < _RELATED else ""


class _Regression(NamedTuple):
    log_likelihood: float
    dependence: float
    residuals: Array


def _objection(score: float, likelier: _Regression, other: _Regression, cause: Array, name: str) -> str:
    """Why the likelier direction is not to be believed, if it is not."""
    if score < _DECISIVE:
        return "Both directions fit about equally well."
    if (count := len(np.unique(cause))) < _FEW_VALUES:
        return f"{name} has only {count} values, which would make it look like the cause even if it were the effect."
    if min(likelier.dependence, other.dependence) > _MISFIT and other.dependence < _MUCH_WORSE * likelier.dependence:
        return "The model fits neither way: the residuals depend on the supposed cause in both."
    if likelier.dependence > other.dependence + _TIED * (score > _CLEAR * len(cause)):
        return "The evidence disagrees: the likelier direction leaves the more dependent residuals."
    return ""


def _regress(cause: Array, effect: Array) -> _Regression:
    """effect = trend(cause) + spread(cause) · noise.

    The information that cause and noise share is H(cause) + H(noise) + E[log spread] − H(cause, effect). The last
    term is the same both ways, and the others are minus the model's log-likelihood.
    """
    x, y = zscore(cause)[:, None], zscore(effect)
    centers = np.unique(np.quantile(x, np.linspace(0, 1, _CENTERS)))[:, None]
    bases: list[Basis] = [np.asarray, *(KernelBasis.on(centers, width) for width in _WIDTHS)]
    shares = even = np.full(len(x), 1 / len(x))
    for _ in range(2):  # the second trend trusts each row as the first spread says
        trends = [Trend.fit(basis, x, y, shares, _PENALTIES) for basis in bases]
        trend = trends[np.argmin([shares @ (each.held_out - y) ** 2 for each in trends])]
        spread = Spread.fit(bases[:3], x, y - trend.held_out, even)
        weights = np.minimum(precision := spread(x) ** -2, _MOST_WEIGHT * np.median(precision))
        shares = weights / weights.sum()
    noise = (y - trend.held_out) / spread.held_out
    log_likelihood = _log_likelihood(x[:, 0]) + _log_likelihood(noise) - np.log(spread.held_out).sum()
    # Fitted values, unlike held-out ones, keep tied rows tied.
    residuals = y - trend(x)[0]
    # Where the noise has a sharp peak or edge, its ranks show the slightest error of least squares, but not of a
    # median of slopes (Theil and Sen's).
    runs, rises = (np.subtract.outer(each, each[:: len(y) // _SLOPE_PARTNERS + 1]) for each in (x[:, 0], y))
    straight = y - np.median(rises[runs != 0] / runs[runs != 0]) * x[:, 0]
    variables = [Variable.of_numbers(each) for each in (residuals, residuals / spread(x), straight)]
    dependence = marginal_evidence(variables, Variable.of_numbers(cause)).min()
    return _Regression(float(log_likelihood), float(dependence), residuals)


def _log_likelihood(values: Array) -> float:
    """Of the values, or of the shifted logarithm that makes them most nearly normal: few bumps follow no long tail."""
    n, sides = len(values), (values - values.min(), values.max() - values)
    trials = [
        np.log(side + shift * (np.median(side) + _NARROWEST * side.std() + TINY)) for side in sides for shift in _SHIFTS
    ]
    logs = max(trials, key=lambda each: -n * np.log(each.std() + TINY) - each.sum())  # the sum is the Jacobian
    return max(_mixture_likelihood(values), _mixture_likelihood(logs) - logs.sum() - np.log(n) / 2)


def _mixture_likelihood(values: Array) -> float:
    """Under the mixture of normal bumps that describes the values most briefly, less the charge for its bumps."""
    scale, n = values.std() + TINY, len(values)
    rows = values[:, None] / scale

    def charged(size: int) -> float:
        means = np.quantile(rows, (np.arange(size) + 0.5) / size)[:, None]
        start = {"weights_init": np.full(size, 1 / size), "precisions_init": np.ones(size), "means_init": means}
        mixture = GaussianMixture(
            size, covariance_type="spherical", reg_covar=_NARROWEST, tol=1e-4, max_iter=1000, random_state=0, **start
        )
        return float(n * mixture.fit(rows).score(rows) - _BUMP_CHARGE * (size - 1) * np.log(n))

    return float(max(charged(size) for size in _BUMPS if size <= n) - n * np.log(scale))


def _numbers(table: Table, rows: Array) -> Array:
    """These rows of a table's one column."""
    name, *others = table.columns
    column = table.columns[name].as_kind("number")
    if others or column is None:
        raise InputError(f"{table.role} must be one column of numbers.")
    check_finite(name, column, table.role)
    label = f"Column {name!r}" if isinstance(name, str) else table.role
    check_complete(label, column)
    if not np.ptp(column.values[rows]):
        raise InputError(f"{label} is constant, so it is neither a cause nor an effect.")
    return np.asarray(column.values[rows], dtype=float)
