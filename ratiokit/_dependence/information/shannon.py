"""Shannon's mutual information, by smooth, mixture and local estimates of p(x, y) / p(x)p(y)."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma

from ratiokit._core import Array
from ratiokit._core.bases import pairs
from ratiokit._core.newton import Local, damped_newton
from ratiokit._core.samples import first_distinct
from ratiokit._core.selection import Trial, best_of, while_improving
from ratiokit._core.spectrum import ridge_solve
from ratiokit._dependence.variables import Variable, moment_design_effects
from ratiokit._tables import Column
from .mixture import mixture_information, side_scores
from .parts import Part, independent_parts

_ORDERS = 12  # functions of a number's rank, at most. A likelihood can use more of them than a test
_MAX_TERMS = 400  # each Newton step is quadratic in them at every row
_FITTING_ROWS, _BLOCK_ROWS = 10_000, 250  # each step visits all pairs of rows within a block
_PRECISIONS, _DECAYS = (100, 10, 1, 0.1, 0.01), (2.0, 5.0)  # a term's penalty is precision · roughness^decay
_LEAST_PRECISION = 1e-6  # keeps the Hessian definite
_TOLERANCE = 1e-4  # nats a row
_LOG_RANGE = -30, 20  # within single precision
_NEIGHBOURS, _LOCAL_COLUMNS = 4, 6  # in more columns, neighbours are too far to see anything sharp
_NOISE = 1.0  # over √n: about the standard error of a local or a mixture's estimate
_MOST_COPIES = 0.1  # share of the rows. Beyond it the values are coarse, and the smooth fit resolves them
_JITTER = 1e-4  # standard deviations; breaks ties, and adds no information


def shannon_basis(column: Column) -> Variable:
    """With no more products of two such bases than half the rows, or a few rows could be fitted exactly."""
    return Variable.of(column, int(np.clip(np.sqrt(len(column.values) / 2), 2, _ORDERS)))


def shannon_information(
    x: Sequence[Variable], y: Sequence[Variable], groups: Array | None, rng: np.random.Generator
) -> float:
    """The sum over independent parts, or else what many weak links hold together. Each estimate errs low."""
    parts = independent_parts(x, y, groups)
    rows = rng.permutation(len(x[0].features))[:_FITTING_ROWS]
    groups = None if groups is None else groups[rows]

    def by_mixture(sides: Sequence[Sequence[Variable]], *, canonical: bool) -> float:
        # A held-out level effect has another value in each fold, which so sharp a fit would learn.
        if not all(sides := [[variable for variable in side if not variable.has_effects] for side in sides]):
            return 0.0
        first, second = side_scores(sides, rows, rng)
        return mixture_information(first, second, groups, rng, canonical=canonical)

    def of_part(part: Part) -> float:
        first, second = map(Variable.joint, part.linked)
        others = [by_mixture(part.linked, canonical=False)]
        if sum(map(len, part.columns)) > 2:
            others.append(by_mixture(part.columns, canonical=True))
        if groups is None:  # or a row's nearest neighbours would be those of its own group
            others.append(_local_information(first, second, rows, rng))
        return _raised(_smooth_information(first, second, rows, groups), max(others), len(rows))

    total = sum(map(of_part, parts))
    if any(sum(map(len, part.columns)) == len(x) + len(y) for part in parts):
        return total
    return _raised(total, by_mixture((x, y), canonical=True), len(rows))


def _raised(steady: float, noisy: float, n_rows: int) -> float:
    """The noisier estimate counts only as far as it exceeds the other by more than its noise."""
    excess = max(noisy - steady, 0.0)
    return steady + excess**3 / (excess**2 + _NOISE**2 / n_rows)


def _local_information(x: Variable, y: Variable, rows: Array, rng: np.random.Generator) -> float:
    """Kraskov, Stögbauer and Grassberger's estimate from nearest neighbours, on normal scores; or 0 if it cannot help.

    Copies of a row would pass for a sharp relation, and count once.
    """
    sides = sorted((variable.leading[rows] for variable in (x, y)), key=np.ndarray.tobytes)  # symmetric
    joint = first_distinct(np.hstack(sides).astype(float))
    if joint.shape[1] > _LOCAL_COLUMNS or len(joint) <= max((1 - _MOST_COPIES) * len(rows), _NEIGHBOURS):
        return 0.0
    joint += _JITTER * rng.normal(size=joint.shape)
    radii = np.nextafter(KDTree(joint).query(joint, _NEIGHBOURS + 1, p=np.inf)[0][:, -1], 0)
    counts = [
        KDTree(side).query_ball_point(side, radii, p=np.inf, return_length=True)
        for side in np.hsplit(joint, [sides[0].shape[1]])
    ]
    return float(digamma(_NEIGHBOURS) + digamma(len(joint)) - digamma(counts).sum(axis=0).mean())


def _smooth_information(x: Variable, y: Variable, rows: Array, groups: Array | None) -> float:
    """The likelihood of log r = [1, φ]ᵀΘ[1, ψ], under the smoothness penalty that AIC favours, less its optimism."""
    limits = [_MAX_TERMS // min(other.width, int(_MAX_TERMS**0.5)) for other in (y, x)]
    (phi, left), (psi, right) = x.nested(limits[0]), y.nested(limits[1])
    sides = [np.c_[np.ones(len(rows)), each[rows]] for each in (phi, psi)]
    evaluate = partial(_loss, *sides)
    roughness = np.outer(np.r_[0, left], np.r_[0, right]).ravel()  # 0 for the margins' own terms
    effects = np.pad(moment_design_effects(phi[rows], psi[rows], groups), (1, 0), constant_values=1).ravel()
    theta, local = np.zeros(len(roughness)), None

    def trial(decay: float, precision: float) -> Trial[float]:
        nonlocal theta, local  # each fit starts from the last
        ridge = (precision * roughness**decay + _LEAST_PRECISION) * effects / len(rows)
        found, local = damped_newton(evaluate, theta, ridge, _TOLERANCE, local=local)
        theta, (loss, _, hessian) = found.point, local
        cost = (effects * np.diag(ridge_solve(hessian, hessian, ridge)))[roughness > 0].sum() / len(rows)
        return Trial(np.nan, precision, loss + cost, -loss - cost / 2)

    paths = (while_improving(trial(decay, precision) for precision in _PRECISIONS) for decay in _DECAYS)
    return max(float(best_of(best_of(path) for path in paths).model), 0.0)


def _loss(phi: Array, psi: Array, theta: Array) -> Local:
    """E_product[r] − E_joint[log r] − 1, with its gradient and Hessian.

    The product of the margins is all pairs of rows within blocks, so that cost stays linear in rows.
    """
    a, b, count = phi.shape[1], psi.shape[1], -(-len(phi) // _BLOCK_ROWS)
    (own, own_place), (other, other_place) = map(_distinct_products, (a, b))
    fourth = np.zeros((own.shape[1], other.shape[1]))  # E_product[r φφᵀ ⊗ ψψᵀ]
    for left, right in zip(np.array_split(phi, count), np.array_split(psi, count), strict=True):
        ratio = np.exp(np.clip(left @ theta.reshape(a, b) @ right.T, *_LOG_RANGE).astype(np.float32))
        first, second = left.T[own[0]] * left.T[own[1]], right.T[other[0]] * right.T[other[1]]
        fourth += first @ (ratio @ second.T) / (ratio.size * count)
    hessian = fourth[own_place[:, None, :, None], other_place[:, None]].reshape(a * b, a * b)
    joint = (phi.T @ psi).ravel() / len(phi)
    # The first feature on each side is 1, so the Hessian's first row holds the first moments.
    return hessian[0, 0] - joint @ theta - 1, hessian[0] - joint, hessian


def _distinct_products(width: int) -> tuple[Array, Array]:
    """The pairs of features in a triangle of φφᵀ, and the place of each entry of φφᵀ among them."""
    triangle, places = pairs(np.arange(width), with_self=True), np.empty((width, width), int)
    places[*triangle] = places[*triangle[::-1]] = np.arange(triangle.shape[1])
    return triangle, places
