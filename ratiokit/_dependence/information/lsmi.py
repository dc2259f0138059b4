"""Squared-loss mutual information, by least squares on orthonormal features."""

from functools import partial

import numpy as np

from ratiokit._core import Array
from ratiokit._dependence.variables import Variable, moment_design_effects

squared_basis = partial(Variable.of, tails=True)

_MAX_FEATURES = 150  # on each side; later ones are never worth their noise
_CHARGE = 2.2  # leave-one-out would charge twice the noise; the rest allows for the choice among sizes


def squared_information(x: Variable, y: Variable, groups: Array | None = None) -> float:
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
