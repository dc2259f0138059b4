"""Squared-loss mutual information, by least squares on orthonormal features."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from ratiokit._core import Array
from ratiokit._dependence.variables import ORDERS, Variable, moment_design_effects
from ratiokit._tables import Column
from .mixture import mixture_path, side_scores
from .parts import Part, independent_parts

_MAX_ORDERS = 24  # functions of a number's rank
_STRONG = 0.4  # an SMI below which the features hold all of it
_COPULA_ROWS, _COPULA_FITS = 3000, 4  # that check a normal copula, against mixtures of up to 8 components
_COPULA_SLACK = 0.02  # the share of Shannon's information that those may add by chance
_MAX_FEATURES = 150  # on each side; later ones are never worth their noise
_CHARGE = 2.2  # leave-one-out would charge twice the noise; the rest allows for the choice among sizes


def squared_basis(column: Column) -> Variable:
    """More rows resolve a sharper relation."""
    return Variable.of(column, int(np.clip(len(column.values) ** 0.5 / 2, ORDERS, _MAX_ORDERS)), tails=True)


def renyi_information(
    x: Sequence[Variable], y: Sequence[Variable], groups: Array | None, rng: np.random.Generator
) -> float:
    """log(1 + 2 SMI), which is Rényi's information of order 2, and adds up over independent parts."""

    def of_part(part: Part) -> float:
        smi = _squared_information(Variable.joint(part.linked[0]), Variable.joint(part.linked[1]), groups)
        nats = float(np.log1p(2 * smi))
        return max(nats, _of_normal_copula(part.columns, groups, rng)) if smi > _STRONG else nats

    parts = independent_parts(x, y, groups)
    total = sum(map(of_part, parts))
    if any(sum(map(len, part.linked)) == len(x) + len(y) for part in parts):
        return total
    return max(total, float(np.log1p(2 * _squared_information(Variable.joint(x), Variable.joint(y), groups))))


def _of_normal_copula(sides: Sequence[Sequence[Variable]], groups: Array | None, rng: np.random.Generator) -> float:
    """−Σ log(1 − ρ²) over the canonical correlations, if no mixture tells more than one normal distribution; else 0.

    Most of a strong relation's SMI lies in tails that hold no rows, which only a model can reach.
    """
    rows = rng.permutation(len(sides[0][0].features))[:_COPULA_ROWS]
    x, y = side_scores(sides, rows, rng)
    path = mixture_path(x, y, None if groups is None else groups[rows], rng, canonical=True)
    normal, *mixtures = (trial.model for trial in islice(path, _COPULA_FITS))
    return 2 * normal if mixtures and max(mixtures) < (1 + _COPULA_SLACK) * normal else 0.0


def _squared_information(x: Variable, y: Variable, groups: Array | None) -> float:
    """½ Σ (M² − its variance), over the leading features on each side that are worth their noise."""
    (phi, _), (psi, _) = x.nested(_MAX_FEATURES), y.nested(_MAX_FEATURES)
    n = len(phi)
    squares = (phi.T @ psi / n).astype(float) ** 2
    noise = ((phi**2).T @ psi**2 / n - squares) / n * moment_design_effects(phi, psi, groups)
    net = (squares - _CHARGE * noise).cumsum(axis=0).cumsum(axis=1)
    if not net.size or net.max() <= 0:
        return 0.0
    rows, columns = np.unravel_index(net.argmax(), net.shape)
    return float((squares - noise)[: rows + 1, : columns + 1].sum() / 2)
