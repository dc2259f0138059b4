"""The least-squares statistics that the two-sample test combines, and the effect size that goes with them.

Each is dᵀ(C + λI)⁻¹d, for the difference d between the samples' means of some features and the pooled
covariance C. That is the uLSIF estimate of a relative Pearson divergence. C does not change when labels are
permuted, so all permutations together cost one matrix product.
"""

from collections.abc import Callable

import numpy as np

from ratiokit._core import TINIEST, TINY, Array
from ratiokit._core.permutation import combine, neg_log_p
from ratiokit._core.ranks import orthonormaliser
from ratiokit._core.spectrum import Spectrum, ridge_solve
from ratiokit._display import LEVEL
from .permuted_sums import Sums

RANK_FEATURES = 6  # a shift, a change of spread, and four waves
# Prior weights, by how often real tables differ so: a shift, a change of spread, the first 2, 4 and all
# features together; and the share of missing values.
_NESTED_WEIGHTS, _MISSING_WEIGHT = [4, 2, 1, 0.6, 0.4], 2
# In mean variances: from a light penalty, as in Hotelling's test, to a heavy one, as in the maximum mean discrepancy.
_PENALTIES = np.array([0.05, 1, 30])
_EFFECT_PENALTY = 1e-3  # in mean variances; it only makes the covariance definite

# Differences of means (1 + n_resamples, p) and the covariance in; the statistics and their prior weights out.
Statistics = Callable[[Array, Array], tuple[Array, Array]]


def nested(differences: Array, covariance: Array) -> tuple[Array, Array]:
    """For a number: a shift, a change of spread, ever finer changes of shape, and one in the share missing."""
    terms, missing = (differences @ orthonormaliser(covariance)) ** 2, differences[:, RANK_FEATURES:] ** 2
    found = np.c_[terms[:, :2], terms.cumsum(axis=1)[:, [1, 3, -1]], missing]
    return found, np.r_[_NESTED_WEIGHTS, np.full(missing.shape[1], _MISSING_WEIGHT)]


def by_level(differences: Array, covariance: Array) -> tuple[Array, Array]:
    """For a category: Pearson's χ² over all levels, and with half as much weight, each level by itself."""
    whole = ((differences @ orthonormaliser(covariance)) ** 2).sum(axis=1)
    return np.c_[whole, differences**2], np.r_[2 * len(covariance), np.ones(len(covariance))]


def ridged(differences: Array, covariance: Array) -> tuple[Array, Array]:
    """All features at once, at each penalty."""
    spectrum = Spectrum.of(covariance)
    shrinkage = spectrum.shrinkage(max(spectrum.values.mean(), TINY) * _PENALTIES)
    return (differences @ spectrum.vectors) ** 2 @ shrinkage, np.ones(len(_PENALTIES))


def local(differences: Array, covariance: Array) -> tuple[Array, Array]:
    """As `ridged`, and with as much weight, each feature by itself: a kernel on one small place, or one product."""
    found, weights = ridged(differences, covariance)
    return np.c_[found, differences**2], np.r_[weights, np.full(len(covariance), weights.sum() / len(covariance))]


def combined_neg_log_p(statistics: Statistics, sums: Sums) -> Array:
    """About −log p of one basis, under each labelling."""
    found, weights = statistics(sums.differences, sums.pooled.covariance)
    found[0] *= studentising_factors(statistics, sums, found)
    return combine(neg_log_p(found), weights)


def studentising_factors(statistics: Statistics, sums: Sums, found: Array) -> Array | float:
    """Each quadratic statistic's null mean under the permutations `found`, over that under the samples' own designs.

    That is Rao and Scott's first-order correction. A rare feature may show no variance in one sample, so the least that
    the weights allow stands in where it is larger.
    """
    if sums.noise is None:
        return 1.0
    (root, least), spectrum = sums.noise, Spectrum.of(covariance := sums.pooled.covariance)
    own, plain = (
        statistics(each, covariance)[0].sum(axis=0) for each in (root, (spectrum.vectors * spectrum.values**0.5).T)
    )
    return found[1:].mean(axis=0) / (np.maximum(own, least * plain) + TINIEST)


def effect_size(sums: Sums, *, by_groups: bool = False) -> float:
    """√(2 PE), for the relative Pearson divergence at β = ½, less what noise would give it.

    This is the correlation between a row's sample and the best guess at it from the features, were the
    samples equally large. Noise is its null mean and two null standard deviations. With groups,
    only the permutations show how large that is.
    """
    a, b = sums.a, sums.b
    covariance, difference = (a.with_weight(1) + b.with_weight(1)).covariance, a.mean - b.mean
    noise = a.covariance / a.weight + b.covariance / b.weight
    if sums.noise is not None:
        noise = sums.noise[0].T @ sums.noise[0] * (sums.pooled.weight / b.weight) ** 2
    elif by_groups:
        permuted = sums.differences[1:] * sums.pooled.weight / b.weight
        noise = permuted.T @ permuted / len(permuted)
    solved = ridge_solve(covariance, np.c_[difference, noise], _EFFECT_PENALTY * np.diag(covariance).mean() + TINY)
    by_chance = np.trace(solved[:, 1:]) + 2 * np.sqrt(2 * abs(np.vdot(solved[:, 1:], solved[:, 1:].T)))
    return float(np.sqrt(np.clip((difference @ solved[:, 0] - by_chance) / 4, 0, 1)))


def largest_effect(effects: list[float], neg_log_ps: Array) -> float:
    """Among the bases that pass Bonferroni's bound. The largest of all would grow with their number, by noise alone."""
    return float(np.max(effects, where=neg_log_ps > np.log(len(effects) / LEVEL), initial=0))
