"""Ratios from a probabilistic classifier, by Bayes' rule."""

from collections.abc import Iterator
from dataclasses import field
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ratiokit._core import Array, InputError, Seed, Tunable, generator, note, refuse_options, with_options
from ratiokit._core.estimators import class_labels
from ratiokit._core.floats import bounded_exp
from ratiokit._core.kernels import KernelBasis
from ratiokit._core.losses import LogisticLoss
from ratiokit._core.newton import LogLinearFit, newton_path
from ratiokit._core.samples import Pool, WeightedRows, thinned
from ratiokit._core.selection import Trial, grid, select, while_improving
from ratiokit._core.weighted_fit import fit_weighted, takes_weights
from .base.protocol import FITTING_ROWS, ratio_score, values_by_label
from .base.scaled import ScaledRatio
from .base.tuning import N_CENTERS, KernelTuning, check_centers

# The options by which scikit-learn, XGBoost and LightGBM change the classes' shares, and their neutral values.
_BALANCING = {"class_weight": None, "priors": None, "class_prior": None, "scale_pos_weight": 1, "is_unbalance": False}
_PENALTIES = np.logspace(-7, 0, 11)  # from all but none to a flat ratio
_TOLERANCE = 1e-3  # nats


@with_options
class ClassifierRatio(KernelTuning, ScaledRatio):
    """The ratio p(numerator | x) / p(denominator | x), divided by the ratio of the samples' sizes.

    The default classifier is kernel logistic regression, tuned by approximate leave-one-out on at most
    20,000 rows of each sample. `fit` also takes more than two labels (each is then fitted against the
    rest), and `predict` gives the ratio between any two of them.

    Parameters
    ----------
    classifier : scikit-learn classifier, optional
        Anything with `predict_proba`. It is cloned, and sees every row. Its probabilities are kept above
        1 / (number of rows), so that the ratio stays finite. An exact 0, as from no vote among k neighbours, counts
        as half of the least that it gives otherwise. If it takes no weights, rows are repeated instead.
    bandwidth, regularization, n_centers
        As for `ULSIF`, with λ/2 times the squared kernel norm added to the mean log-loss. They belong to
        the default classifier, and are refused beside another.
    standardize, random_state, n_jobs
        As for `ULSIF`.

    Attributes
    ----------
    classes_ : array
        The labels, in increasing order.
    bandwidth_, regularization_ : float
        The default classifier's chosen values.
    classifier_
        The fitted clone, if a classifier was given.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import ClassifierRatio
    >>> X = np.random.default_rng(0).normal(np.repeat([0, 1, 2], 300))[:, None]
    >>> model = ClassifierRatio().fit(X, np.repeat(["north", "south", "west"], 300))
    >>> model.predict([[1.0]], numerator="west", denominator="north").round()
    array([1.])
    """

    classifier: Any = field(default=None, kw_only=False)
    bandwidth: Tunable = "auto"
    regularization: Tunable = "auto"
    n_centers: int = N_CENTERS
    standardize: bool = True
    random_state: Seed = 0
    n_jobs: int | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to stacked samples, with a label in `y` for each. There may be more than two."""
        with self._afresh():
            samples = self._by_label(X, y if y is None else class_labels(y), sample_weight, reset=True)
            self._fit_labels(list(samples.values()), generator(self.random_state))
        self.classes_ = np.array(sorted(samples))
        return self

    def predict(self, X: ArrayLike, *, numerator: Any = None, denominator: Any = None) -> Array:
        """The density of the label `numerator` over that of `denominator`.

        With two labels, the greater over the lesser is the default.
        """
        rows, labels = self._rows(X), self.classes_[::-1].tolist()
        if len(labels) == 2 and numerator is None and denominator is None:
            numerator, denominator = labels
        for name, label in (("numerator", numerator), ("denominator", denominator)):
            if label not in labels:
                raise InputError(f"{name} must be one of the labels {labels[::-1]}, not {label!r}.")
        top, bottom = labels.index(numerator), labels.index(denominator)
        return self._in_blocks(lambda block: self._evaluate(block, top, bottom), rows)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """As for every ratio estimator. With more than two labels, the mean over their pairs in `y`."""
        check_is_fitted(self)
        if len(self.classes_) == 2:
            return super().score(X, y, sample_weight)
        labels = list(self._by_label(X, y, sample_weight, reset=False))
        if unknown := [label for label in labels if label not in self.classes_.tolist()]:
            raise InputError(f"y holds the label {unknown[0]!r}, which is not among {self.classes_.tolist()}.")

        def pair_score(top: Any, bottom: Any) -> float:
            ratios = values_by_label(self.predict(X, numerator=top, denominator=bottom), y, sample_weight)
            return ratio_score(ratios[top], ratios[bottom])

        return float(np.mean([pair_score(*each) for each in combinations(labels, 2)]))

    def _fit(self, numerator: WeightedRows, denominator: WeightedRows, rng: np.random.Generator) -> None:
        self._fit_labels([numerator, denominator], rng)
        self.classes_ = np.array([0, 1])

    def _fit_labels(self, samples: list[WeightedRows], rng: np.random.Generator) -> None:
        pool = self._pool(samples, FITTING_ROWS, rng)
        if self.classifier is None:
            self._fit_kernels(pool, rng)
        else:
            self._fit_given(samples)

    def _fit_kernels(self, pool: Pool, rng: np.random.Generator) -> None:
        centers, counts = pool.centers(check_centers(self.n_centers), rng), pool.counts
        penalties = grid("regularization", self.regularization, _PENALTIES)
        # With two labels, one model against the rest says it all.
        owners = counts[:1] if len(counts) == 2 else counts
        losses = [LogisticLoss.between(owner, counts.sum(axis=0) - owner) for owner in owners]

        def path(bandwidth: float) -> Iterator[Trial[tuple[KernelBasis, list[LogLinearFit]]]]:
            basis = KernelBasis.on(centers, bandwidth)
            features = basis(pool.rows)
            paths = [newton_path(features, loss, penalties, tolerance=_TOLERANCE / loss.size) for loss in losses]
            for penalty, *fits in zip(penalties, *paths, strict=True):
                held_out = sum(loss(fit.held_out) for loss, fit in zip(losses, fits, strict=True))
                yield Trial(bandwidth, float(penalty), held_out, (basis, fits))

        best = select(lambda width: while_improving(path(width), patience=3), self._bandwidths(centers))
        self.bandwidth_, self.regularization_ = best.bandwidth, best.regularization
        self._basis, fits = best.model
        if not all(fit.converged for fit in fits):
            note(
                "not_converged", "Kernel logistic regression stopped before it converged. Try a larger regularization."
            )
        self._theta = np.column_stack([fit.coefficients for fit in fits])
        self._intercepts = np.array([fit.intercept + loss.offset for fit, loss in zip(fits, losses, strict=True)])
        self._log_sizes = np.log(counts.sum(axis=1))

    def _fit_given(self, samples: list[WeightedRows]) -> None:
        refuse_options(self, "a classifier of your own", bandwidth="auto", regularization="auto", n_centers=N_CENTERS)
        if not hasattr(self.classifier, "predict_proba"):
            raise InputError(f"classifier must have predict_proba, which {self.classifier!r} lacks.")
        if not takes_weights(self.classifier):
            samples = [WeightedRows(sample.repeated()) for sample in samples]
        sizes = [len(sample) for sample in samples]
        rows = self._scaler(np.vstack([sample.rows for sample in samples]))
        weights = np.concatenate([sample.shares * len(sample) for sample in samples])
        # As in `fit`, the numerator has the greater label.
        labels = np.repeat(np.arange(len(samples))[::-1], sizes)
        self.classifier_ = fit_weighted(_unbalanced(self.classifier), rows, labels, weights)
        self._log_sizes, self._floor = np.log(sizes), 1 / len(rows)
        probabilities = self.classifier_.predict_proba(thinned(rows))
        steps = probabilities[(probabilities > 0) & (probabilities < 0.5)]
        self._no_vote = steps.min() / 2 if len(steps) else 0.0

    def _evaluate(self, rows: Array, top: int = 0, bottom: int = 1) -> Array:
        if self.classifier is None:
            logits = self._intercepts + self._basis.dot(rows, self._theta)
            log_probabilities = log_expit(np.hstack([logits, -logits]) if logits.shape[1] == 1 else logits)
        else:
            probabilities = self.classifier_.predict_proba(rows)[:, ::-1]
            log_probabilities = np.log(
                np.maximum(np.where(probabilities > 0, probabilities, self._no_vote), self._floor)
            )
        log_densities = log_probabilities - self._log_sizes
        return bounded_exp(log_densities[:, top] - log_densities[:, bottom])


def _unbalanced(classifier: Any) -> Any:
    """A clone that takes the classes' shares as they come, since its odds are divided by those."""
    model = clone(classifier)
    names = [
        name
        for name, value in model.get_params().items()
        if value is not None and name.rpartition("__")[2] in _BALANCING
    ]
    return model.set_params(**{name: _BALANCING[name.rpartition("__")[2]] for name in names})
