"""The named models of the command line."""

from typing import Any, Literal

from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

ModelName = Literal["linear", "kernel", "forest", "boosting"]
_PENALTIES = (0.01, 1.0, 100.0)  # light, usual and firm
_CENTERS = 100  # keep each of the many fits quick


def named_model(name: ModelName, classifies: bool, n_rows: int, seed: int) -> tuple[Any, dict[str, Any]]:
    """A model of encoded columns, and the grid to tune it over."""
    from sklearn import ensemble, kernel_approximation, linear_model  # slow imports

    if name == "forest":
        forest = ensemble.RandomForestClassifier if classifies else ensemble.RandomForestRegressor
        return forest(50, min_samples_leaf=5, random_state=seed), {}
    if name == "boosting":
        kinds = ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier
        return kinds[classifies](max_iter=60, max_depth=4, early_stopping=False, random_state=seed), {}
    steps = [("scale", StandardScaler())]
    if name == "kernel":
        centers = min(_CENTERS, n_rows // 2)
        steps.append(("basis", kernel_approximation.Nystroem(n_components=centers, random_state=seed)))
    if classifies:
        grid = {"logistic__C": [1 / penalty for penalty in _PENALTIES]}
        return Pipeline([*steps, ("logistic", linear_model.LogisticRegression(max_iter=1000))]), grid
    return Pipeline([*steps, ("ridge", linear_model.Ridge())]), {"ridge__alpha": _PENALTIES}
