"""Score tests that point to the few columns in which two samples differ."""

import numpy as np

from ratiokit._core import TINY, Array
from ratiokit._core.losses import LogisticLoss
from ratiokit._core.permutation import chi2_neg_log_p
from ratiokit._core.stack.members import MemberFitter

_ORDERS = np.array([1, 2, 4, 8])  # nested sets of cosines: a trend, a bump, then finer detail
_MAX_PAIRED = 60  # columns; among more pairs, the correction for the search outweighs any find
_MAX_RETESTED = 200  # columns; one that ranks lower by itself seldom leads on the residuals
_RELATIVE_RIDGE, _RIDGE = 1e-4, 0.1  # in rows, so that cosines which ties make alike count once


class Screen:
    """Asks which column, or pair of columns, explains most of what a fit has left unexplained."""

    def __init__(self, fitter: MemberFitter, loss: LogisticLoss) -> None:
        self._loss, self._two_valued = loss, fitter.two_valued
        self._ranks = np.ascontiguousarray(fitter.ranks.T, dtype=np.float32)
        self._scores = fitter.scores.astype(np.float32)
        self.leading = np.argsort(-self._columns(np.zeros(len(fitter.rows)), fitter.every))  # most telling first

    def _columns(self, log_ratio: Array, among: Array) -> Array:
        """−log p of each column `among` these against the residuals of `log_ratio`, on cosines of its ranks."""
        slope, curvature = self._residuals(log_ratio)
        frequencies = np.pi * np.arange(_ORDERS[-1] + 1, dtype=np.float32)[:, None]
        found = np.full(len(self._ranks), -np.inf)
        for j in among:
            waves = np.cos(frequencies[: 2 if self._two_valued[j] else None] * self._ranks[j])
            information = ((waves * curvature) @ waves.T).astype(float)
            # Cholesky orthogonalises the cosines in order, so partial sums test the nested sets.
            root = np.linalg.cholesky(information + (_RELATIVE_RIDGE * information[0, 0] + _RIDGE) * np.eye(len(waves)))
            terms = np.linalg.solve(root, waves @ slope)[1:] ** 2
            orders = _ORDERS[len(terms) >= _ORDERS]
            found[j] = chi2_neg_log_p(np.cumsum(terms)[orders - 1], orders).max() - np.log(len(orders))
        return found

    def best_move(self, log_ratio: Array, chosen: Array) -> tuple[Array, float]:
        """The one or two columns most worth adding to `chosen`, and −log p corrected for the search."""
        single = self._columns(log_ratio, self.leading[:_MAX_RETESTED])
        single[chosen] = -np.inf
        among = np.union1d(np.argsort(-single)[:_MAX_PAIRED], chosen)
        pairs = self._pairs(log_ratio, among)
        taken = np.isin(among, chosen)
        pairs[np.outer(taken, taken)] = -np.inf
        single, pairs = single - np.log(len(single)), pairs - 2 * np.log(len(among))
        if single.max() >= pairs.max():
            return np.array([single.argmax()]), float(single.max())
        pair = among[np.array(np.unravel_index(pairs.argmax(), pairs.shape))]
        return np.setdiff1d(pair, chosen), float(pairs.max())

    def _pairs(self, log_ratio: Array, among: Array) -> Array:
        """−log p of the product of each two columns."""
        found = chi2_neg_log_p(self.product_squares(log_ratio, among), 1)
        np.fill_diagonal(found, -np.inf)
        return found

    def product_squares(self, log_ratio: Array, among: Array) -> Array:
        """The χ² score statistic of the product of each two columns."""
        slope, curvature = self._residuals(log_ratio)
        total = curvature.sum()
        centred = self._scores[:, among] - curvature @ self._scores[:, among] / total
        mean = (centred.T * curvature) @ centred / total
        score = (centred.T * slope) @ centred - slope.sum() * mean
        variance = (centred.T**2 * curvature) @ centred**2 - total * mean**2
        return score.astype(float) ** 2 / (np.maximum(variance, 0) + 1)

    def _residuals(self, log_ratio: Array) -> tuple[Array, Array]:
        slope, curvature = self._loss.derivatives(log_ratio)
        size = self._loss.size
        # A row of weight w has w² times the variance of a plain one, not w times.
        variance = curvature * size * self._loss.both * size
        return (slope * size).astype(np.float32), (variance + TINY).astype(np.float32)
