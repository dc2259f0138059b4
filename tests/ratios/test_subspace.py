import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles

from ratiokit import ULSIF, SubspaceRatio, datasets
from ratiokit._core.samples import Pool, WeightedRows
from ratiokit._ratios.subspace.search import ProjectedDivergence


@pytest.fixture
def search():
    """The objective, a frame, and the same objective written plainly, through its solve."""
    rng = np.random.default_rng(0)
    samples = [
        WeightedRows(rng.normal(0.3, 0.6, (60, 4)), rng.uniform(1, 2, 60)),
        WeightedRows(rng.normal(size=(90, 4))),
    ]
    pool = Pool.draw(samples, 100, rng)
    centers, ridge = pool.centers(10, rng), np.diag([0] + [2 / pool.counts[0].sum()] * 10)

    def plainly(frame):
        values = anp.exp(-anp.sum(anp.dot(pool.rows[:, None] - centers, frame) ** 2, axis=2) / (2 * 0.8**2))
        design = anp.concatenate([np.ones((150, 1)), values], axis=1)
        h = pool.numerator @ design
        return h @ anp.linalg.solve((design.T * pool.mass.mean(axis=0)) @ design + ridge, h) / 2 - 0.5

    return ProjectedDivergence(pool, centers, 0.8), np.linalg.qr(rng.normal(size=(4, 2)))[0], plainly


def test_divergence_and_gradient_match_autograd(search):
    objective, frame, plainly = search
    assert_allclose(objective(frame)[0], plainly(frame), atol=1e-6)
    assert_allclose(objective(frame)[1], autograd.grad(plainly)(frame), atol=1e-5)
    assert_allclose(objective.linearize(frame) @ frame, objective(frame)[1], atol=1e-5)


def test_gradient_matches_finite_differences(search):
    objective, frame, _ = search
    steps = 3e-3 * np.eye(8).reshape(8, 4, 2)  # long, since the values are in single precision
    expected = [(objective(frame + step)[0] - objective(frame - step)[0]) / 6e-3 for step in steps]
    assert_allclose(objective(frame)[1].ravel(), expected, atol=1e-4)


@pytest.mark.parametrize("solver", ["cg", "heuristic"])
def test_a_hidden_direction_is_found_in_the_inputs_units(solver):
    numerator, denominator, truth, direction = datasets.make_hidden_shift(700, 900, n_columns=8)
    units = np.geomspace(0.01, 100, 8)
    samples = numerator * units + 5, denominator * units + 5
    model = SubspaceRatio(solver=solver).fit_samples(*samples)
    assert model.n_components_ == 1
    assert abs(model.components_[0] * units @ direction) == pytest.approx(1, abs=0.05)
    assert_allclose(np.diff(model.transform(samples[0]), axis=0), np.diff(samples[0], axis=0) @ model.components_.T)
    ours, plain = (
        np.abs(m.predict(samples[1]) - truth(denominator)).mean() for m in (model, ULSIF().fit_samples(*samples))
    )
    assert ours < 0.55 * plain


@pytest.mark.parametrize("solver", ["cg", "heuristic"])
def test_two_directions_are_counted_and_found(solver):
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.normal(size=(6, 6)))[0]
    numerator = rng.normal([1, 0, 0, 0, 0, 0], [1, 0.4, 1, 1, 1, 1], (700, 6)) @ turn
    model = SubspaceRatio(solver=solver).fit_samples(numerator, rng.normal(size=(900, 6)))
    assert model.n_components_ == 2
    assert subspace_angles(model.components_.T, turn[:2].T).max() < 0.25


def test_more_components_than_the_columns_span_are_refused(shift):
    with pytest.raises(ValueError, match=r"n_components.*span 2"):
        SubspaceRatio(n_components=3).fit_samples(*(np.c_[rows, rows.sum(axis=1)] for rows in shift[:2]))


@pytest.mark.parametrize("size", [1, 2])
def test_the_plot_names_both_samples(shift, size):
    ax = SubspaceRatio(n_components=size).fit_samples(*shift[:2]).plot(Figure().subplots())
    assert {text.get_text() for text in ax.get_legend().get_texts()} == {"numerator", "denominator"}
