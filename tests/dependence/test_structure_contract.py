import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from ratiokit import LICA, LSCDA, SMIC
from ratiokit._dependence import lica, lscda, sufficient


@pytest.mark.filterwarnings("ignore:LICA stopped after:ratiokit.RatioWarning")
@parametrize_with_checks([SMIC(n_neighbors=8), LICA(), LSCDA()])
def test_scikit_learn_contract(estimator, check, monkeypatch):
    # The checks' tiny tables hold no structure, so each search would run to its limit. A short one runs the
    # same code.
    starts, maximize = lscda._starts, sufficient.maximize
    monkeypatch.setattr(lscda, "_starts", lambda x, y: starts(x, y)[:1])
    monkeypatch.setattr(sufficient, "maximize", lambda *given, max_iter: maximize(*given, max_iter=1))
    monkeypatch.setattr(lica, "_MAX_STEPS", 3)
    monkeypatch.setattr(lica, "_ANGLES", np.array([0, 0.1]))
    check(estimator)
