"""p(x, y) / p(x)p(y) from a mixture of normal distributions on the columns' normal scores.

The mean log-ratio is as much too high on a fit's own rows as it is too low on held-out ones, so the estimate is midway.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from ratiokit._core import Array
from ratiokit._core.floats import log_sum_exp
from ratiokit._core.folds import assign_folds
from ratiokit._core.ranks import mid_ranks
from ratiokit._core.selection import Trial, best_of, while_improving
from ratiokit._core.spectrum import whitener
from ratiokit._dependence.variables import Variable

_FOLDS = 3  # each costs a fit
_EM_STEPS = 20  # after each doubling of the components; more hardly change the information
_PRIOR_ROWS = 2.0  # with the components' mean covariance, toward which each one's is shrunk
_LEAST_VARIANCE = 1e-5  # keeps a component from closing in on a line, and single precision definite
_LEAST_ROWS = 1e-3  # of a component, which may come to be empty
_LEAST_LOG_ODDS = -30  # smaller memberships would be subnormal, on which processors crawl
_ROWS_PER_PARAMETER, _ROWS_PER_COMPONENT, _MAX_COMPONENTS = 2, 40, 64
_ROWS_PER_COLUMN = 10  # at least, or a covariance is too rough for that midpoint
_DISTRUST = 0.05  # of the optimism. The midpoint cancels it only to first order
_LEAST_GAIN = 0.005  # nats, for each doubling
_TIE_BREAK = 1e-3  # of the step between two ranks


@dataclass(frozen=True)
class Mixture:
    shares: Array
    means: Array
    covariances: Array

    @classmethod
    def of(cls, rows: Array, memberships: Array) -> Self:
        """EM's maximisation step, from (n_components, n_rows) probabilities."""
        sizes = memberships.sum(axis=1) + _LEAST_ROWS
        means = memberships @ rows / sizes[:, None]
        centred = rows.T - means[:, :, None]
        scatter = (centred * memberships[:, None]) @ centred.mT
        covariances = (scatter + _PRIOR_ROWS * scatter.sum(axis=0) / len(rows)) / (sizes + _PRIOR_ROWS)[:, None, None]
        return cls(sizes / sizes.sum(), means, covariances + _LEAST_VARIANCE * np.eye(rows.shape[1]))

    def doubled(self, rows: Array, rng: np.random.Generator) -> "Mixture":
        """Each component is split toward a random row of its own, and all are fitted again."""
        memberships = self._memberships(rows := np.asfortranarray(rows))  # each step runs along the columns
        anchors = rows[np.argmax(memberships * rng.random(len(rows)), axis=1)]
        sides = np.einsum("kd,kdn->kn", anchors - self.means, rows.T - self.means[:, :, None]) > 0
        mixture = Mixture.of(rows, np.vstack([memberships * sides, memberships * ~sides]))
        for _ in range(_EM_STEPS):
            mixture = Mixture.of(rows, mixture._memberships(rows))
        return mixture

    def log_ratio(self, rows: Array, width: int) -> Array:
        """x is the first `width` columns."""
        sides = slice(None), slice(width), slice(width, None)
        joint, first, second = (log_sum_exp(self._log_terms(rows, at).T) for at in sides)
        return joint - first - second

    def _memberships(self, rows: Array) -> Array:
        terms = self._log_terms(rows, slice(None))
        odds = np.exp(np.maximum(terms - terms.max(axis=0), _LEAST_LOG_ODDS))
        return odds / odds.sum(axis=0)

    def _log_terms(self, rows: Array, at: slice) -> Array:
        """(n_components, n_rows) logs of share × density of the columns `at`, without the power of 2π."""
        roots = np.linalg.cholesky(self.covariances[:, at, at])
        whitened = np.linalg.inv(roots).astype(rows.dtype) @ (rows.T[at] - self.means[:, at, None])
        levels = np.log(self.shares) - np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        return levels.astype(rows.dtype)[:, None] - np.einsum("kdn,kdn->kn", whitened, whitened) / 2


def side_scores(sides: Sequence[Sequence[Variable]], rows: Array, rng: np.random.Generator) -> list[Array]:
    """Each side's normal scores at these rows. Ties are broken at random, which leaves the information as it is."""
    leading = [np.hstack([each.leading[rows] for each in side])[:, : len(rows) // _ROWS_PER_COLUMN] for side in sides]
    ranks = map(mid_ranks, sorted(leading, key=np.ndarray.tobytes))  # symmetric
    return [ndtri(mid_ranks(each + _TIE_BREAK / len(rows) * rng.random(each.shape))) for each in ranks]


def mixture_path(
    x: Array, y: Array, groups: Array | None, rng: np.random.Generator, *, canonical: bool = False
) -> Iterator[Trial[float]]:
    """Shannon's information of two sets of scores by 1, 2, 4, ... components.

    With `canonical`, each fit sees only the canonical variates whose correlation is beyond chance.
    """
    folds = assign_folds(len(x), _FOLDS, rng, groups=groups)
    sides = [_canonical_variates(x, y, ~fold) if canonical else (x, y) for fold in folds]
    fits = [
        (np.hstack(pair, dtype=np.float32), pair[0].shape[1], fold) for pair, fold in zip(sides, folds, strict=True)
    ]
    width = max(rows.shape[1] for rows, _, _ in fits)
    most = min(len(x) / max(_ROWS_PER_PARAMETER * width**2 / 2, _ROWS_PER_COMPONENT), _MAX_COMPONENTS)
    mixtures = [Mixture.of(rows[~fold], np.ones((1, np.sum(~fold)), np.float32)) for rows, _, fold in fits]
    for doublings in range(1 + int(np.log2(max(most, 1)))):
        if doublings:
            mixtures = [each.doubled(rows[~fold], rng) for each, (rows, _, fold) in zip(mixtures, fits, strict=True)]
        logs = [mixture.log_ratio(rows, split) for mixture, (rows, split, _) in zip(mixtures, fits, strict=True)]
        held_out, own = np.mean([(each[at].mean(), each[~at].mean()) for each, at in zip(logs, folds, strict=True)], 0)
        estimate = float(own + held_out) / 2
        yield Trial(np.nan, np.nan, _DISTRUST * (own - held_out) + _LEAST_GAIN * doublings - estimate, estimate)


def mixture_information(
    x: Array, y: Array, groups: Array | None, rng: np.random.Generator, *, canonical: bool = False
) -> float:
    return best_of(while_improving(mixture_path(x, y, groups, rng, canonical=canonical), patience=2)).model


def _canonical_variates(x: Array, y: Array, train: Array) -> tuple[Array, Array]:
    """The first pair, and those whose correlation in the `train` rows exceeds the largest of noise, (√p + √q) / √n."""
    left, right, n = whitener(x[train]), whitener(y[train]), train.sum()
    u, correlations, vt = np.linalg.svd((x[train] @ left).T @ (y[train] @ right) / n, full_matrices=False)
    count = max(np.sum(correlations > (len(u) ** 0.5 + len(vt.T) ** 0.5) / n**0.5), 1)
    return x @ left @ u[:, :count], y @ right @ vt[:count].T
