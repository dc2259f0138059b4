"""Shannon's mutual information, by a smooth and a local estimate of p(x, y) / p(x)p(y)."""

from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma

from ratiokit._core import Array
from ratiokit._core.bases import products
from ratiokit._core.newton import Local, damped_newton
from ratiokit._core.samples import first_distinct
from ratiokit._core.selection import Trial, best_of, while_improving
from ratiokit._core.spectrum import ridge_solve
from ratiokit._dependence.variables import Variable, moment_design_effects
from ratiokit._tables import Column

_ORDERS = 12  # functions of a number's rank, at most. A likelihood can use more of them than a test
_MAX_TERMS = 400  # each Newton step is cubic in them
_FITTING_ROWS, _BLOCK_ROWS = 10_000, 500  # each step visits all pairs of rows within a block
_PRECISIONS, _DECAYS = (100, 10, 1, 0.1, 0.01), (2.0, 5.0)  # a term's penalty is precision · roughness^decay
_LEAST_PRECISION = 1e-6  # keeps the Hessian definite
_TOLERANCE = 1e-4  # nats a row
_LOG_RANGE = -30, 20  # within single precision
_NEIGHBOURS, _LOCAL_COLUMNS = 4, 6  # in more columns, neighbours are too far to see anything sharp
_LOCAL_NOISE = 1.0  # over √n: about the local estimate's standard error
_MOST_COPIES = 0.1  # share of the rows. Beyond it the values are coarse, and the smooth fit resolves them
_JITTER = 1e-4  # standard deviations; breaks ties, and adds no information


def shannon_basis(column: Column) -> Variable:
    """With no more products of two such bases than half the rows, or a few rows could be fitted exactly."""
    return Variable.of(column, int(np.clip(np.sqrt(len(column.values) / 2), 2, _ORDERS)))


def shannon_information(x: Variable, y: Variable, groups: Array | None, rng: np.random.Generator) -> float:
    """Both estimates err low, the smooth one where the relation is sharp. The local one is noisier.

    So it counts only as far as it exceeds the smooth one by more than its noise.
    """
    if not (x.width and y.width):
        return 0.0
    rows = rng.permutation(len(x.features))[:_FITTING_ROWS]
    smooth = _smooth_information(x, y, rows, None if groups is None else groups[rows])
    if groups is not None:  # a row's nearest neighbours would be those of its own group
        return smooth
    excess = max(_local_information(x, y, rows, rng) - smooth, 0.0)
    return smooth + excess**3 / (excess**2 + _LOCAL_NOISE**2 / len(rows))


def _local_information(x: Variable, y: Variable, rows: Array, rng: np.random.Generator) -> float:
    """Kraskov, Stögbauer and Grassberger's estimate from nearest neighbours, on normal scores; or 0 if it cannot help.

    Copies of a row would pass for a sharp relation, and count once.
    """
    sides = sorted((each.leading[rows] for each in (x, y)), key=np.ndarray.tobytes)  # symmetric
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
    fourth = np.zeros((a * a, b * b))  # E_product[r φφᵀ ⊗ ψψᵀ]
    for left, right in zip(np.array_split(phi, count), np.array_split(psi, count), strict=True):
        ratio = np.exp(np.clip(left @ theta.reshape(a, b) @ right.T, *_LOG_RANGE).astype(np.float32))
        fourth += products(left, left).T @ (ratio @ products(right, right)) / (ratio.size * count)
    hessian = fourth.reshape(a, a, b, b).transpose(0, 2, 1, 3).reshape(a * b, a * b)
    joint = (phi.T @ psi).ravel() / len(phi)
    # The first feature on each side is 1, so the Hessian's first row holds the first moments.
    return hessian[0, 0] - joint @ theta - 1, hessian[0] - joint, hessian
