import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import LinearRegression

from ratiokit import class_shares, importance_weights, logged_score, prediction_intervals, target_score
from ratiokit._cli.main import main


def log(size, shift):
    rng = np.random.default_rng(size)
    x = rng.normal(shift, 1, size).round(3)
    chance = (1 / (1 + np.exp(-3 * x))).round(4)
    return pd.DataFrame(
        {
            "x": x,
            "cost": (x**2 + rng.normal(0, 0.3, size)).round(3),
            "guess": 2 * x,
            "bought": np.where(rng.random(size) < chance, "yes", "no"),
            "chance": chance,
            "label": np.where(x > 0, "Yes", "No"),
        }
    )


SOURCE, TARGET = log(200, 0), log(150, 0.6)
WEIGHTS = importance_weights(SOURCE[["x"]], TARGET[["x"]], method="ulsif").weights


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SOURCE.to_csv("source.csv", index=False)
    TARGET[["x"]].to_csv("inputs.csv", index=False)
    TARGET[["x", "guess", "cost"]].to_csv("logged.csv", index=False)


@pytest.fixture
def run(capsys):
    def run_command(arguments):
        status = main([*arguments.split(), "--method", "ulsif"])
        out, err = capsys.readouterr()
        assert status == (2 if "error" in err else 0)
        return json.loads(out) if "--json" in arguments else err + out

    return run_command


def test_logged_predictions_score_as_the_model_would(run):
    found = run("score source.csv logged.csv --response cost --prediction guess --json")
    model = LinearRegression().fit(SOURCE[["x"]], SOURCE.guess)
    expected = target_score(model, SOURCE[["x"]], SOURCE.cost, TARGET[["x"]], cv="prefit", method="ulsif")
    assert_allclose([found["estimate"], *found["interval"]], [expected.estimate, *expected.interval])
    assert found["target_predictions"]


def test_without_the_targets_predictions_the_score_is_plainly_weighted(run):
    command = "score source.csv inputs.csv --response cost --prediction guess"
    expected = metrics.r2_score(SOURCE.cost, SOURCE.guess, sample_weight=WEIGHTS)
    assert_allclose(run(f"{command} --json")["estimate"], expected)
    assert "plain weighted score" in run(f"{command} --report score.html")
    assert "plain weighted score" in Path("score.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "measure", "values"),
    [
        ("label", metrics.accuracy_score, SOURCE.x > 0),
        ("label --scoring recall", metrics.recall_score, SOURCE.x > 0),
        ("chance", metrics.roc_auc_score, SOURCE.chance),
        ("chance --scoring accuracy", metrics.accuracy_score, SOURCE.chance > 0.5),
        ("chance --scoring neg_log_loss", metrics.log_loss, SOURCE.chance),
        ("chance --positive no", metrics.roc_auc_score, -SOURCE.chance),
        ("guess", metrics.roc_auc_score, SOURCE.guess),
    ],
)
def test_labels_probabilities_and_scores(run, options, measure, values):
    found = run(f"score source.csv inputs.csv --json --response bought --prediction {options}")
    assert_allclose(abs(found["estimate"]), measure(SOURCE.bought == "yes", values, sample_weight=WEIGHTS))


def test_flags_match_ones_and_zeros(run):
    SOURCE.assign(bought=SOURCE.bought == "yes", label=(SOURCE.x > 0) * 1).to_csv("flags.csv", index=False)
    options = "inputs.csv --json --response bought --prediction label"
    assert run(f"score flags.csv {options}")["estimate"] == run(f"score source.csv {options}")["estimate"]


def test_probabilities_of_the_other_class_are_noticed(run):
    SOURCE.assign(chance=1 - SOURCE.chance).to_csv("other.csv", index=False)
    assert "pass --positive" in run("score other.csv inputs.csv --response bought --prediction chance")


def test_a_score_under_label_shift_is_python_s(run):
    found = run("score source.csv inputs.csv --response bought --prediction label --shift label --json")
    expected = logged_score(SOURCE[["x"]], SOURCE.bought, SOURCE.label, TARGET[["x"]], shift="label", method="ulsif")
    assert found["shift"] == "label"
    assert_allclose([found["estimate"], *found["interval"]], [expected.estimate, *expected.interval])


def test_shares_are_python_s_and_weight_the_labelled_rows(run):
    found = run("shares source.csv inputs.csv --response bought --output out.csv --json")
    expected, written = (
        class_shares(SOURCE[["x"]], SOURCE.bought, TARGET[["x"]], method="ulsif"),
        pd.read_csv("out.csv"),
    )
    assert found["shares"] == pytest.approx(expected.shares)
    assert (written.groupby("bought").weight.sum() / len(SOURCE)).to_dict() == pytest.approx(expected.shares)


def test_intervals_around_logged_predictions_are_the_model_s(run):
    class Doubler:
        def predict(self, X):
            return 2 * X.x

    run("intervals source.csv logged.csv --response cost --prediction guess --alpha 0.2 --prefix p_ --output out.csv")
    expected = prediction_intervals(Doubler(), SOURCE[["x"]], SOURCE.cost, TARGET[["x"]], alpha=0.2, method="ulsif")
    assert_allclose(pd.read_csv("out.csv")[["p_low", "p_high"]].T, [expected.low, expected.high])


def test_adapt_writes_the_targets_rows_with_predictions(run):
    found = run("adapt source.csv logged.csv --response cost --exclude guess --output out.csv --json")
    written = pd.read_csv("out.csv")
    pd.testing.assert_frame_equal(written.iloc[:, :-1], TARGET[["x", "guess", "cost"]])
    assert found["weight_power"] > 0
    plain = LinearRegression().fit(SOURCE[["x"]], SOURCE.cost).predict(TARGET[["x"]])
    assert metrics.r2_score(TARGET.cost, written.prediction) > metrics.r2_score(TARGET.cost, plain) + 0.1


@pytest.mark.parametrize("model", ["kernel", "forest", "boosting"])
def test_each_model_predicts_the_files_own_labels(run, model):
    SOURCE[["x"]][:60].to_csv("same.csv", index=False)
    run(f"adapt source.csv same.csv --response label --model {model} --cv 2 --output o.csv --probabilities")
    written = pd.read_csv("o.csv")
    assert (written.prediction == SOURCE.label[:60]).mean() > 0.9
    assert ((written.prediction_Yes > 0.5) == (written.prediction == "Yes")).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("adapt source.csv inputs.csv --response cots --output o.csv", "Did you mean 'cost'?"),
        ("adapt gappy.csv inputs.csv --response cost --output o.csv", "missing in 1 row(s) of gappy.csv"),
        ("adapt source.csv inputs.csv --response cost --output o.csv --prediction-name X", "already has"),
        ("adapt source.csv inputs.csv --response cost --output o.csv --probabilities", "classes"),
        ("adapt source.csv inputs.csv --response bought --scoring r2", "is for numbers"),
        (
            "adapt source.csv inputs.csv --response bought --positive maybe",
            "--positive names 'maybe', but the values are",
        ),
        ("score source.csv inputs.csv --response cost --prediction guess --output o.csv", "--output"),
        ("score source.csv inputs.csv --response cost --prediction cost", "different columns"),
        ("score source.csv inputs.csv --response cost --prediction label", "holds labels"),
        ("score source.csv logged.csv --response cost --prediction guess --columns guess", "never an input"),
        ("score source.csv inputs.csv --response bought --prediction label --scoring roc_auc", "roc_auc needs"),
        ("score source.csv inputs.csv --response cost --prediction guess --shift label", "response is a number"),
        ("shares source.csv inputs.csv --response cost --output o.csv", "add --categories"),
        ("shares source.csv inputs.csv --response bought --output o.csv --weight-name cost", "already has"),
        ("intervals source.csv inputs.csv --response cost --prediction guess --output o.csv", "inputs.csv"),
        ("intervals source.csv logged.csv --response cost --prediction cost", "different columns"),
        ("intervals source.csv logged.csv --response bought --prediction guess", "need numbers"),
        ("intervals source.csv logged.csv --response cost --prediction guess --alpha 0.001", "at least 1,000"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(run, arguments, message):
    SOURCE.assign(cost=SOURCE.cost.where(SOURCE.index > 0)).to_csv("gappy.csv", index=False)
    said = run(arguments)
    assert message in said
    assert said.count("\n") == 1
    assert not Path("o.csv").exists()


@pytest.mark.parametrize("answers", [SOURCE.x > 0, np.where(SOURCE.x > 0, 7, 3)], ids=["flags", "codes"])
def test_predicted_classes_keep_their_type(run, answers):
    SOURCE[["x"]].assign(y=answers).to_parquet("typed.parquet")
    run("adapt typed.parquet typed.parquet --response y --cv 2 --output out.parquet")
    written = pd.read_parquet("out.parquet")
    assert written.prediction.dtype == written.y.dtype
    assert (written.prediction == written.y).mean() > 0.9
