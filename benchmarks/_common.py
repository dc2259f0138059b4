"""What the benchmarks share: the peers that ratiokit is compared with, and the output format."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from densratio import densratio
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from threadpoolctl import threadpool_limits

Array = NDArray[np.float64]
Ratio = Callable[[Array], Array]
Fitter = Callable[[Array, Array], Ratio]  # numerator and denominator in; the fitted ratio out


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print(f"\n{title}\n")
    print(f"| {' | '.join(header)} |")
    print("|---" * len(header) + "|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def ours(estimator: BaseEstimator) -> Fitter:
    return lambda numerator, denominator: estimator.fit_samples(numerator, denominator).predict


def odds(classifier: BaseEstimator) -> Fitter:
    """The ratio from a classifier's odds, by Bayes' rule."""

    def fit(numerator: Array, denominator: Array) -> Ratio:
        labels = np.repeat([1, 0], [len(numerator), len(denominator)])
        # On small samples, scikit-learn's threads cost more than they save.
        with threadpool_limits(1 if len(labels) < 100_000 else None):
            classifier.fit(np.vstack([numerator, denominator]), labels)

        def ratio(rows: Array) -> Array:
            against, towards = np.maximum(classifier.predict_proba(rows), 1 / len(labels)).T
            return towards / against * len(denominator) / len(numerator)

        return ratio

    return fit


def logistic(degree: int) -> Fitter:
    """Logistic regression on polynomial features, with its ridge cross-validated."""
    model = make_pipeline(PolynomialFeatures(degree), StandardScaler(), LogisticRegression(max_iter=1000))
    return _tuned(model, {"logisticregression__C": np.logspace(-3, 2, 6)})


def boosting() -> Fitter:
    """Boosted trees that stop early, with their depth cross-validated."""
    model = HistGradientBoostingClassifier(max_iter=300, early_stopping=True, random_state=0)
    return _tuned(model, {"max_depth": [1, 2, 4]})


def _tuned(model: BaseEstimator, grid: dict) -> Fitter:
    return odds(GridSearchCV(model, grid, scoring="neg_log_loss", cv=3))


def densratio_ulsif(numerator: Array, denominator: Array) -> Ratio:
    """The densratio package's uLSIF, tuned on its default grid."""
    np.random.seed(0)  # noqa: NPY002  (it draws its centres from the global generator)
    with threadpool_limits(1):
        return densratio(numerator, denominator, method="uLSIF", verbose=False).compute_density_ratio
