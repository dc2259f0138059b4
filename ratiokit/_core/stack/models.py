"""scikit-learn's learners under the stack's losses. Each is fitted to some examples, and stopped by others.

For classes, the outputs are log-odds less those of the classes' shares, so that they are log-ratios of densities.
"""

import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ratiokit._core.bases import Basis, Chain, plus, projected
from ratiokit._core.floats import log_sum_exp
from ratiokit._core.samples import WeightedRows
from ratiokit._core.selection import Trial, best_of, while_improving
from ratiokit._core.types import Array

# scikit-learn's binning empties the warning filters for a moment, and a second fit would then warn of that.
_ONE_FOREST = threading.Lock()
_HIDDEN = (32, 32)  # units; twice as many gain nothing
_TRAINING = {"batch_size": 512, "learning_rate_init": 1e-2, "alpha": 3e-2}
_ROUND_ROWS = 25_000  # between checks of a network
_MAX_ROUNDS, _PATIENCE = 400, 6  # of those checks
_MEMORY = 0.2  # of the rounds so far, over which a network's weights are averaged
_LEAST_GAIN = 1e-4  # nats a row
_PRECISIONS = 4.0 ** np.arange(3, -4, -1)  # of a multinomial model's prior


@dataclass(frozen=True, kw_only=True)
class Examples(WeightedRows):
    """Weighted rows, each with a number or a class's code. For numbers, `n_classes` is 0."""

    weights: Array
    y: Array
    n_classes: int = 0

    def __getitem__(self, at: Array | slice) -> Self:
        return replace(super().__getitem__(at), y=self.y[at])

    def __add__(self, other: "Examples") -> "Examples":
        names = "rows", "y", "weights"
        return replace(self, groups=None, **{name: np.r_[getattr(self, name), getattr(other, name)] for name in names})

    def through(self, basis: Basis) -> Self:
        return replace(self, rows=basis(self.rows))

    @property
    def totals(self) -> Array:
        return np.bincount(self.y, self.weights, self.n_classes) if self.n_classes else self.weights.sum(keepdims=True)

    def weighted_like(self, other: "Examples") -> Self:
        """With the other's shares of the classes."""
        if not self.n_classes:
            return self
        return replace(self, weights=self.weights * other.totals[self.y] / self.totals[self.y])

    def loss(self, raw: Array) -> float:
        """The mean squared error or log-loss of a model's own outputs."""
        if not self.n_classes:
            return float(np.average((raw - self.y) ** 2, weights=self.weights))
        logits = raw if raw.ndim > 1 else np.c_[np.zeros(len(raw)), raw]
        return float(np.average(log_sum_exp(logits) - logits[np.arange(len(raw)), self.y], weights=self.weights))

    def as_output(self, raw: Basis) -> Basis:
        """From a model that was fitted to these."""
        logs = np.log(self.totals) if self.n_classes else np.zeros(1)
        return Chain(raw, plus(-logs if self.n_classes > 2 else logs[0] - logs[-1]))


Learner = Callable[[Examples, Examples], Basis]


def boosted_trees(options: Mapping[str, Any], train: Examples, check: Examples) -> Basis:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor  # a slow import

    kind = HistGradientBoostingClassifier if train.n_classes else HistGradientBoostingRegressor
    model = kind(**options, early_stopping=True, random_state=0)
    with _ONE_FOREST:
        model.fit(train.rows, train.y, train.weights, X_val=check.rows, y_val=check.y, sample_weight_val=check.weights)
    return model.decision_function if train.n_classes else model.predict


def multinomial(train: Examples, check: Examples) -> Basis:
    """Logistic regression, at the penalty that suits `check` best."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(tol=1e-3, warm_start=True)

    def trials() -> Iterator[Trial[Basis]]:
        for precision in _PRECISIONS:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # `check` scores it as it is
                model.set_params(C=1 / precision).fit(train.rows, train.y, train.weights)
            fit = Chain(projected(model.coef_.T.copy()), plus(model.intercept_.copy()))
            yield Trial(np.nan, precision, check.loss(fit(check.rows)), fit)

    return best_of(while_improving(trials())).model


@dataclass(frozen=True)
class _Network:
    """Each layer's matrix and then its biases."""

    parameters: list[Array]

    def __call__(self, rows: Array) -> Array:
        *hidden, last = zip(self.parameters[::2], self.parameters[1::2], strict=True)
        values = rows.astype(np.float32)
        for matrix, bias in hidden:
            values = np.maximum(values @ matrix + bias, 0)
        values = values @ last[0] + last[1]
        return values if values.shape[1] > 1 else values[:, 0]


def network(train: Examples, check: Examples) -> Basis:
    """Two hidden layers. The running mean of its weights is far steadier than the last ones (Polyak's averaging)."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor  # a slow import

    model = (MLPClassifier if train.n_classes else MLPRegressor)(
        hidden_layer_sizes=_HIDDEN, **_TRAINING, random_state=0
    )
    options = {"classes": np.arange(train.n_classes)} if train.n_classes else {}
    rng, parts = np.random.default_rng(0), -(-len(train) // _ROUND_ROWS)

    def trials() -> Iterator[Trial[Basis]]:
        mean: list[Array] = []
        waiting: list[Array] = []
        for done in range(_MAX_ROUNDS):
            waiting = waiting or np.array_split(rng.permutation(len(train)), parts)
            part = train[waiting.pop()]
            y = part.y if train.n_classes else part.y.astype(np.float32)
            model.partial_fit(
                part.rows.astype(np.float32), y, (part.weights / part.weights.mean()).astype(np.float32), **options
            )
            latest = [each for layer in zip(model.coefs_, model.intercepts_, strict=True) for each in layer]
            mean = [
                old + (new - old) / np.float32(1 + _MEMORY * done)
                for old, new in zip(mean or latest, latest, strict=True)
            ]
            fit = _Network(mean)
            yield Trial(np.nan, np.nan, check.loss(fit(check.rows)) * (1 + _LEAST_GAIN * done), fit)

    return best_of(while_improving(trials(), max(_PATIENCE, parts))).model
