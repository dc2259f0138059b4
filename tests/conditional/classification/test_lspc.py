import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from ratiokit import LSPC, ULSIF, ImportanceWeighted, classify
from ratiokit._conditional.classification.class_fits import ClassMoments, Expansion
from ratiokit._core.kernels import GaussianKernel, KernelBasis
from ratiokit._core.ridge import kernel_ridge
from ratiokit._core.samples import WeightedRows
from ratiokit._core.scaling import Scaler

MEANS = np.array([[2, 0, 0, 0], [-1, 1.7, 0, 0], [-1, -1.7, 0, 0]])


def draw(size, priors=(0.5, 0.3, 0.2), seed=0):
    """Rows, their classes and their true probabilities."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, size, p=priors)
    X = MEANS[y] + rng.normal(size=(size, 4))
    return X, y, softmax(np.log(priors) - ((X[:, None] - MEANS) ** 2).sum(axis=2) / 2, axis=1)


def excess_loss(model, priors=(0.5, 0.3, 0.2)):
    rows, _, truth = draw(3000, priors, seed=99)
    return np.mean((truth * np.log(truth / model.predict_proba(rows))).sum(axis=1))


X, Y, _ = draw(300)
ROWS, TARGETS, SHARES = X[:30], np.eye(3)[Y[:30]], np.arange(1, 31) / 465


def solve(kept):
    kernel = GaussianKernel(ROWS[kept], 1.2, double=True)
    intercept, alpha, held_out = kernel_ridge(kernel(ROWS[kept]), TARGETS[kept], SHARES[kept], 0.01)
    return Expansion(kernel, intercept, alpha), held_out


def test_leave_one_out_equals_refits():
    refits = [solve(kept)[0](ROWS[~kept])[0] for kept in ~np.eye(30, dtype=bool)]
    assert_allclose(solve(slice(None))[1], refits, atol=1e-8)


def test_the_two_solvers_agree():
    basis, scaler = KernelBasis.on(ROWS, 1.2), Scaler(np.zeros(4), np.ones(4))
    parts = [
        ClassMoments.of(basis, scaler, [WeightedRows(ROWS, SHARES)[part & (Y[:30] == k)] for k in range(3)])
        for part in (np.arange(30) < 2, np.arange(30) >= 2)
    ]
    assert_allclose(Expansion.from_moments(basis, parts, 0.01)(X), solve(slice(None))[0](X), atol=1e-4)


def test_with_the_options_off_it_is_clipped_kernel_ridge():
    model = LSPC(bandwidth=1.2, regularization=0.01, calibration=False, standardize=False)
    outputs = np.maximum(solve(slice(None))[0](X), 0)
    found = model.fit(ROWS, Y[:30], SHARES).predict_proba(X)
    assert_allclose(found, outputs / outputs.sum(axis=1, keepdims=True), atol=1e-4)


def test_input_scaling_shrinks_idle_inputs():
    scales = LSPC().fit(X, Y).input_scales_
    assert scales[2:].max() < scales[:2].min() / 2
    assert (LSPC(input_scaling=False).fit(X, Y).input_scales_ == 1).all()


def test_accuracy_does_not_drop_just_past_the_centres():
    within, past = (
        np.mean([excess_loss(LSPC(n_centers=count).fit(*draw(220, seed=seed)[:2])) for seed in range(5)])
        for count in (220, 200)
    )
    assert past < within + 0.005 < 0.05


@pytest.mark.parametrize("priors", [(0.5, 0.3, 0.2), (0.994, 0.004, 0.002)])
def test_rows_past_the_centres_are_used(priors):
    assert excess_loss(LSPC(n_centers=150).fit(*draw(20_000, priors)[:2]), priors) < 0.005


def test_memory_does_not_hold_a_matrix_for_each_class():
    rows, model = (
        np.random.default_rng(0).normal(size=(600, 20)),
        LSPC(bandwidth=3, regularization=0.01, n_centers=300),
    )
    tracemalloc.start()
    model.fit(rows, np.arange(600) % 60)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * 300**2 * 8


@pytest.mark.parametrize("n_centers", [1500, 100])
class TestOnBothSolvers:
    def test_class_weights_are_sample_weights_of_any_scale(self, n_centers):
        labels = Y.astype(str)
        by_class = LSPC(n_centers=n_centers, class_weight={"2": 4}).fit(X, labels).predict_proba(X)
        by_row = LSPC(n_centers=n_centers).fit(X, labels, np.where(Y == 2, 4, 1) / 1024).predict_proba(X)
        assert_allclose(by_class, by_row, atol=1e-4)

    def test_balanced_weights_give_equal_priors(self, n_centers):
        model = LSPC(n_centers=n_centers, class_weight="balanced").fit(*draw(600, (0.8, 0.1, 0.1))[:2])
        assert excess_loss(model, np.full(3, 1 / 3)) < 0.08

    def test_a_class_with_one_row_and_one_without_weight(self, n_centers):
        chances = LSPC(n_centers=n_centers).fit(X, np.r_[7, Y[1:]], np.r_[1, Y[1:] != 1]).predict_proba(X)
        assert_allclose(chances.sum(axis=1), 1)
        assert not chances[:, 1].any()
        assert 0 < chances[:, 3].mean() < 0.03


def test_it_takes_importance_weights():
    found = ImportanceWeighted(LSPC(), ratio=ULSIF()).fit(X, Y, X_target=X + 0.5)
    assert excess_loss(found) < 0.08
    assert not np.allclose(found.predict_proba(X), LSPC().fit(X, Y).predict_proba(X), atol=1e-3)


def test_classify_takes_raw_tables():
    found = classify({"x": X[:, 0], "side": np.where(X[:, 1] > 0, "up", "down")}, np.array(["a", "b", "c"])[Y])
    new = {"side": ["up", "down", "new"], "x": [-2, -2, 3]}
    assert found.predict(new).tolist() == ["b", "c", "a"]
    assert found.predict_proba({"side": [], "x": []}).shape == (0, 3)
    assert 0.85 < found.to_dict()["accuracy"] < 0.97


@pytest.mark.parametrize(
    ("y", "class_weight", "message"),
    [
        (["a"] * 300, None, "one class"),
        (["a", "b", None] * 100, None, "missing in 100 row"),
        (X[:, 0], None, "continuous"),
        (Y, {0: -1}, r"class_weight\[0\] must be a number"),
        (Y, {5: 2}, "names 5, which is no class"),
        (Y, "equal", "'balanced' or a dict"),
    ],
)
def test_bad_input_is_refused(y, class_weight, message):
    with pytest.raises(ValueError, match=message):
        classify(X, y, class_weight=class_weight)
