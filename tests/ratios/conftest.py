import pytest
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import ratiokit as rk

_RATIOS = {
    "auto": rk.AutoRatio(),
    "ulsif": rk.ULSIF(),
    "rulsif": rk.RuLSIF(),
    "lsif": rk.LSIF(n_centers=20),
    "kulsif": rk.KuLSIF(),
    "klratio": rk.KLRatio(),
    "kmm": rk.KMM(),
    "classifier": rk.ClassifierRatio(),
    "kde": rk.KDERatio(),
    "subspace": rk.SubspaceRatio(),
    # Small models and short grids keep the slowest estimators quick.
    **{f"kliep-{model}": rk.KLIEP(model=model, n_centers=20) for model in ("kernel", "log-linear")},
    **{
        f"kliep-{model}": rk.KLIEP(model=model, n_centers=1, regularization=0.03)
        for model in ("gaussian-mixture", "pca-mixture")
    },
    **{
        f"bregman-{loss}": rk.BregmanRatio(loss=loss, n_centers=20, bandwidth=[1, 2], regularization=0.01)
        for loss in ("power", "logistic")
    },
}


@pytest.fixture(autouse=True, scope="module")
def serial_blas():
    """On a busy machine, BLAS threads make the small reference solves a hundred times slower."""
    with threadpool_limits(1):
        yield


@pytest.fixture(params=_RATIOS)
def estimator(request):
    """Every ratio estimator, with each model or loss that has its own code."""
    return clone(_RATIOS[request.param]).set_params(n_jobs=1)


@pytest.fixture
def shift():
    """Unequal samples that differ in the first of two columns, and their true ratio."""
    return rk.datasets.make_gaussian_shift(90, 130, n_columns=2)
