"""Mutual information, squared-loss and Shannon's."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from .._core.checks import check_choice, generator
from .._core.selection import Trial, best_of, while_improving
from .._core.threads import threads
from .._core.types import Array, Seed
from .._display.result import Result, result
from .._display.view import Chart, Section, View, number
from .._tables.table import TableLike
from .scatter import Scatter
from .variables import Variable, read_pair, whole_variable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = {"squared": "Squared-loss mutual information", "shannon": "Mutual information, in nats"}
_MAX_FEATURES = 150
_MAX_TERMS = 400
_SHANNON_ROWS = 10_000
_BLOCK_ROWS = 500


@result
class MutualInformation(Result):
    """The result of `mutual_information`.

    Attributes
    ----------
    estimate : float
    kind : str
    """

    estimate: float
    kind: str
    _scatter: Scatter

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw y against x; of several columns, the two that depend on each other most."""
        return self._scatter.plot(ax)

    def _view(self) -> View:
        sections = [Section("The data", charts=[Chart(self.plot)])]
        return View(
            _TITLES[self.kind], number(self.estimate), "It is 0 for independent variables.", sections=sections
        )


def mutual_information(
    x: TableLike,
    y: TableLike,
    *,
    kind: Literal["squared", "shannon"] = "squared",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> MutualInformation:
    """Estimate how much two variables depend on each other, from the ratio r = p(x, y) / p(x)p(y).

    Only ranks and categories are used, so the estimate is symmetric, and no increasing change of units
    affects it. It errs low for a strong relation, one among many columns, or a category of many levels.

    Parameters
    ----------
    x, y : columns or tables
        Paired rows of numbers or categories, each with up to 200 columns.
    kind : {"squared", "shannon"}
        ½ E[(r − 1)²] under p(x)p(y), by least squares (LSMI; Suzuki, Sugiyama, Sese and Kanamori, 2009). Or
        E[log r] in nats, by a log-linear fit under the KL loss (Suzuki and others, 2008), on at most
        10,000 rows.
    random_state, n_jobs
        As for `density_ratio`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import mutual_information
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    >>> round(mutual_information(x, x + 0.5 * noise, kind="shannon").estimate, 1)  # ½ log 5
    0.8
    """
    check_choice("kind", kind, _TITLES)
    tables, rng = read_pair(x, y), generator(random_state)
    with threads(n_jobs):
        first, second = (whole_variable(table, tails=kind == "squared") for table in tables)
        estimate = squared_information(first, second) if kind == "squared" else _shannon(first, second, rng)
        return MutualInformation(estimate, kind, Scatter.of(*tables, rng))


def squared_information(x: Variable, y: Variable) -> float:
    """½ Σ (M² − its variance), over the leading features on each side that are worth their noise."""
    (phi, _), (psi, _) = x.nested(_MAX_FEATURES), y.nested(_MAX_FEATURES)
    n = len(phi)
    squares = (phi.T @ psi / n).astype(float) ** 2
    noise = ((phi**2).T @ psi**2 / n - squares) / n
    # Leave-one-out would charge twice the noise. A little more allows for the choice among so many sizes.
    worth = (squares - 2.2 * noise).cumsum(axis=0).cumsum(axis=1)
    if not worth.size or worth.max() <= 0:
        return 0.0
    rows, columns = np.unravel_index(worth.argmax(), worth.shape)
    return float((squares - noise)[: rows + 1, : columns + 1].sum() / 2)


def _shannon(x: Variable, y: Variable, rng: np.random.Generator) -> float:
    """The likelihood of log r = [1, φ]ᵀΘ[1, ψ], under the smoothness penalty that AIC favours, less its optimism."""
    if not (x.width and y.width):
        return 0.0
    limits = [_MAX_TERMS // min(other.width, int(_MAX_TERMS**0.5)) for other in (y, x)]
    (phi, left), (psi, right) = x.nested(limits[0]), y.nested(limits[1])
    rows = rng.permutation(len(phi))[:_SHANNON_ROWS]
    model = _LogLinearRatio(*(np.c_[np.ones(len(rows)), each[rows]] for each in (phi, psi)))
    roughness = np.outer(np.r_[0, left], np.r_[0, right]).ravel()  # 0 for the margins' own terms

    def trial(decay: float, precision: float) -> Trial[float]:
        likelihood, freedom = model.fit((precision * roughness**decay + 1e-6) / len(rows))
        cost = freedom[roughness > 0].sum() / len(rows)
        return Trial(np.nan, precision, cost - likelihood, likelihood - cost / 2)

    paths = (
        while_improving(trial(decay, precision) for precision in (100, 10, 1, 0.1, 0.01))
        for decay in (2.0, 5.0)
    )
    return max(float(best_of(best_of(path) for path in paths).model), 0.0)


class _LogLinearRatio:
    """Maximises E_joint[log r] − E_product[r] + 1 by Newton's method, each fit starting from the last.

    The product of the margins is all pairs of rows within blocks, so that cost stays linear in rows.
    """

    def __init__(self, phi: Array, psi: Array) -> None:
        count = -(-len(phi) // _BLOCK_ROWS)
        self._blocks = list(zip(np.array_split(phi, count), np.array_split(psi, count), strict=True))
        self._joint = phi.T @ psi / len(phi)
        self._theta = np.zeros(self._joint.size)
        self._state = self._evaluate(self._theta)

    def fit(self, ridge: Array) -> tuple[float, Array]:
        """The likelihood, and each coefficient's degrees of freedom."""
        for _ in range(40):
            value, slope, hessian = self._state
            slope, penalised = slope - ridge * self._theta, value - ridge @ self._theta**2 / 2
            step = np.linalg.solve(hessian + np.diag(ridge), slope)
            if slope @ step < 1e-4:
                break
            for length in 0.5 ** np.arange(20):
                self._state = self._evaluate(theta := self._theta + length * step)
                if self._state[0] - ridge @ theta**2 / 2 >= penalised:
                    break
            self._theta = theta
        value, _, hessian = self._state
        return value, np.diag(np.linalg.solve(hessian + np.diag(ridge), hessian))

    def _evaluate(self, theta: Array) -> tuple[float, Array, Array]:
        a, b = self._joint.shape
        fourth = np.zeros((a * a, b * b))  # E_product[r φφᵀ ⊗ ψψᵀ]
        for phi, psi in self._blocks:
            ratio = np.exp(np.clip(phi @ theta.reshape(a, b) @ psi.T, -30, 20).astype(np.float32))
            left, right = ((each[:, :, None] * each[:, None]).reshape(len(each), -1) for each in (phi, psi))
            fourth += left.T @ (ratio @ right) / (ratio.size * len(self._blocks))
        hessian = fourth.reshape(a, a, b, b).transpose(0, 2, 1, 3).reshape(a * b, a * b)
        # The first feature on each side is 1, so the Hessian's first row holds the first moments.
        return (
            float(self._joint.ravel() @ theta - hessian[0, 0] + 1),
            self._joint.ravel() - hessian[0],
            hessian,
        )
