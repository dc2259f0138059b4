"""Sentences and sparse matrices count in every task, under their column's name."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import ratiokit as rk

COMMON = ["the", "my", "order", "was", "and", "it", "has", "been", "today", "again", "please", "thanks"]
TOPICS = [["parcel", "courier", "delivery", "late", "tracking"], ["refund", "invoice", "charged", "card", "payment"]]


def messages(size, share, seed):
    """A table of messages, and which of them are about money."""
    rng = np.random.default_rng(seed)
    topic = rng.permutation(size) < share * size
    words = [rng.permutation([*rng.choice(COMMON, 5), *rng.choice(TOPICS[int(each)], 4)]) for each in topic]
    return pd.DataFrame({"message": list(map(" ".join, words))}), topic


def hashed(table):
    return HashingVectorizer(n_features=2**12).transform(table.message)


(SOURCE, MONEY), (TARGET, _) = messages(400, 0.2, 0), messages(300, 0.6, 1)
FORMS = pytest.mark.parametrize("form", [pd.DataFrame, hashed], ids=["sentences", "sparse"])


@pytest.mark.parametrize(
    "values",
    [
        [f"ORD-{each:05}-X{each % 7}" for each in range(0, 3000, 10)],
        [f"{a}son {b}sen" for a in "ABCDEFGHIJKLMNOPQ" for b in "ABCDEFGHIJKLMNOPQ"],
        ["I agree with this", "I do not agree with this", "I have no view on this"] * 100,
    ],
    ids=["codes", "names", "answers"],
)
@pytest.mark.filterwarnings("ignore:.*was left out")
def test_codes_names_and_set_answers_are_no_text(values):
    table = {"x": np.sin(np.arange(len(values))), "other": values}
    assert rk.two_sample_test(table, table, n_resamples=19).columns.get("other") != "text"


@FORMS
def test_weights_restore_a_topic_s_share(form):
    found = rk.importance_weights(form(SOURCE), form(TARGET))
    assert list(found.columns.values()) == ["text"]
    assert_allclose(np.average(MONEY, weights=found.weights), 0.6, atol=0.03)


@FORMS
def test_a_comparison_finds_a_change_of_topic_and_no_other(form):
    assert rk.two_sample_test(form(SOURCE), form(TARGET), n_resamples=99).pvalue == 0.01
    assert rk.two_sample_test(form(SOURCE), form(messages(300, 0.2, 2)[0]), n_resamples=99).pvalue > 0.05


def test_a_comparison_names_the_words_that_moved():
    found = rk.two_sample_test(SOURCE, TARGET, n_resamples=99)
    words = found.moved_words["message"]
    assert set(words) == {*TOPICS[0], *TOPICS[1]}
    assert_allclose(words["refund"], [each.message.str.contains("refund").mean() for each in (SOURCE, TARGET)])
    assert "refund" in found._repr_html_()


@FORMS
def test_a_class_is_learnt_and_ranked(form):
    fresh, topic = messages(100, 0.5, 3)
    assert np.mean(rk.classify(form(SOURCE), MONEY).predict(form(fresh)) == topic) > 0.97
    assert rk.independence_test(form(SOURCE), MONEY, n_resamples=99).pvalue == 0.01


@pytest.mark.filterwarnings("ignore:A change in the classes' shares")  # with two topics, that cannot be ruled out
def test_a_score_allows_for_a_topic_on_which_the_model_fails():
    y = np.random.default_rng(0).random(400) < np.where(MONEY, 0.5, 0.02)
    words = ColumnTransformer([("words", CountVectorizer(), "message")])
    model = make_pipeline(words, LogisticRegression(C=1e-4))  # always says no
    found = rk.target_score(model, SOURCE, y, TARGET)
    assert_allclose(found.estimate, 1 - 0.6 * y[MONEY].mean() - 0.4 * y[~MONEY].mean(), atol=0.03)


def test_a_narrow_sparse_matrix_is_its_dense_one():
    rng = np.random.default_rng(0)
    a, b = rng.poisson(0.3, (200, 5)), rng.poisson(0.5, (150, 5))
    assert_allclose(rk.importance_weights(csr_matrix(a), csr_matrix(b)).weights, rk.importance_weights(a, b).weights)


def test_matrices_of_two_vectorisers_are_refused():
    with pytest.raises(ValueError, match="one vectoriser"):
        rk.two_sample_test(hashed(SOURCE), hashed(TARGET)[:, :3000])


@pytest.mark.with_option("exclude")
def test_every_task_names_a_text_as_one_column(task, tables):
    if task.function is rk.separate_sources:
        pytest.skip("It takes numbers alone.")
    noted = [table.assign(note=messages(len(table), 0.5, len(table))[0].message) for table in tables]
    found = task(*noted).to_dict()
    assert "note" not in found.get("left_out", {})
    assert found.get("columns", {"note": "text"})["note"] == "text"


def test_weights_on_a_text_can_be_calibrated_and_applied():
    found = rk.importance_weights(SOURCE, TARGET, calibrate="message")
    assert_allclose(found.balance.gap_after, 0, atol=1e-6)
    fresh, topic = messages(300, 0.2, 4)
    applied = found.apply(fresh)
    assert applied.balance.category.tolist() == ["(length)", "(components)"]
    assert_allclose(np.average(topic, weights=applied.weights), 0.6, atol=0.06)


def test_sentences_in_a_file_keep_their_spellings(tmp_path):
    shouted = pd.concat([SOURCE, SOURCE.map(str.upper)[:3]])
    shouted.assign(x=range(len(shouted))).to_csv(tmp_path / "messages.csv", index=False)
    assert rk.read_table(tmp_path / "messages.csv").message.tolist() == shouted.message.tolist()
