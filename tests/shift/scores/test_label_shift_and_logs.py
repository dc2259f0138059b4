import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, recall_score

from ratiokit import RatioWarning, logged_score, target_score


def cases(counts, seed):
    y = np.repeat(np.arange(len(counts)), counts)
    return np.random.default_rng(seed).normal(1.5 * y)[:, None], y


(X, Y), (TARGET, _) = cases([480, 120], seed=0), cases([100, 400], seed=1)
MODEL = LogisticRegression().fit(*cases([800, 200], seed=2))
CUT = -MODEL.intercept_[0] / MODEL.coef_[0, 0]
ACCURACY = 0.2 * norm.cdf(CUT) + 0.8 * norm.sf(CUT - 1.5)
FEW = slice(None, None, 5)  # too few of the rarer class for the slower members of the stack


@pytest.fixture(scope="module")
def by_classes():
    return target_score(MODEL, X, Y, TARGET, cv="prefit", shift="label")


def test_under_label_shift_the_interval_covers_the_exact_accuracy(by_classes):
    assert by_classes.interval[0] < ACCURACY < by_classes.interval[1] < by_classes.source_score - 0.1
    assert (by_classes.shift, by_classes.verdict) == ("label", "usable")


def test_the_default_spans_label_shift_and_gives_both_figures(by_classes):
    with pytest.warns(RatioWarning, match="shares alone explains") as caught:
        found = target_score(MODEL, X, Y, TARGET, cv="prefit")
    assert found.interval[0] < ACCURACY < found.estimate < found.interval[1]
    assert all(f"{each.estimate:.4g}" in str(caught[0].message) for each in (found, by_classes))
    assert "shares alone" in " ".join(repr(found).split())


def test_a_shift_that_no_mixture_explains_brings_no_such_warning():
    narrow = np.random.default_rng(0).normal(0.7, 0.5, (300, 1))
    assert target_score(MODEL, X[::2], Y[::2], narrow, cv="prefit").estimate < MODEL.score(X, Y) - 0.03


def test_label_shift_weights_by_class_alone_so_recall_stays():
    found = target_score(MODEL, X[::3], Y[::3], TARGET, cv="prefit", shift="label", scoring="recall")
    assert_allclose(found.weighted_score, recall_score(Y[::3], MODEL.predict(X[::3])))


@pytest.mark.filterwarnings("ignore:Verdict")
@pytest.mark.parametrize("form", [lambda p: p, lambda p: p[:, 1], lambda p: pd.DataFrame({1: p[:, 1], 0: p[:, 0]})])
def test_logged_probabilities_score_as_their_model_does(form):
    options = {"scoring": "neg_log_loss", "shift": "label", "method": "ulsif"}
    logs = [form(MODEL.predict_proba(each)) for each in (X[FEW], TARGET)]
    found = logged_score(X[FEW], Y[FEW], logs[0], TARGET, logs[1], **options)
    expected = target_score(MODEL, X[FEW], Y[FEW], TARGET, cv="prefit", **options)
    assert_allclose([found.estimate, *found.interval], [expected.estimate, *expected.interval], rtol=1e-5)


def test_the_probabilities_of_many_classes_are_matched_by_name():
    rows, codes = cases([20, 30, 25], seed=0)
    y, chances = np.array(["z", "a", "m"])[codes], LogisticRegression().fit(rows, codes).predict_proba(rows)
    found = logged_score(rows, y, pd.DataFrame(chances, columns=["z", "a", "m"]), rows, scoring="neg_log_loss")
    assert_allclose(found.source_score, -log_loss(codes, chances))


def test_a_few_whole_numbers_are_classes_unless_the_predictions_or_the_scorer_say_otherwise():
    rows, codes = cases([20, 30, 25], seed=0)
    said = np.roll(codes, 1)
    assert logged_score(rows, codes, said, rows).source_score == np.mean(codes == said)
    assert logged_score(rows, codes, said + 0.1, rows).scoring == "r2"
    assert (
        logged_score(rows, codes, said, rows, scoring="neg_mean_absolute_error").source_score
        == -np.abs(codes - said).mean()
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: target_score(Ridge(), X, X[:, 0], TARGET, shift="label"), "response is a number"),
        (lambda: target_score(MODEL, X, Y, TARGET, shift="prior"), "shift must be one of"),
        (lambda: logged_score(X, Y, Y[1:], TARGET), "predictions has 599"),
        (lambda: logged_score(X, Y, Y, TARGET, Y), "target_predictions has 600"),
        (lambda: logged_score(X, Y, Y, TARGET, MODEL.predict_proba(TARGET)), "same number of columns"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
