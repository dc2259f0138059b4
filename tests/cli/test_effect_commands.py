import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ratiokit import explain_change, treatment_effect
from ratiokit._cli.main import main


def customers(size, shift):
    rng = np.random.default_rng(size)
    age = rng.normal(shift, 1, size).round(3)
    mailed = rng.logistic(size=size) < age / 2
    spent = (age + mailed + rng.normal(size=size)).round(3)
    answers = {"mailed": np.where(mailed, "yes", "no"), "kept": np.where(spent > 0.5, "stayed", "left")}
    return pd.DataFrame({"age": age, "shop": np.arange(size) % 25, "spent": spent, **answers})


OLD, NEW = customers(200, 0), customers(150, 0.3)
EFFECT = "effect old.csv --treatment mailed --outcome spent --columns age"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    OLD.to_csv("old.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    NEW[["age"]].to_csv("ages.csv", index=False)


@pytest.fixture
def run(capsys):
    def run_command(arguments, status=0):
        assert main(arguments.split()) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in arguments else err + out

    return run_command


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--estimand att --treated no", {"estimand": "att", "treated": "no"}),
        ("--target ages.csv --groups shop", {"target": NEW[["age"]], "groups": "shop"}),
    ],
)
def test_effect_gives_what_python_gives(run, flags, options):
    data = run(f"{EFFECT} {flags} --json --output out.csv --prefix mail_")
    found, written = treatment_effect(OLD, "mailed", "spent", columns=["age"], **options), pd.read_csv("out.csv")
    assert_allclose([data["estimate"], *data["interval"]], [found.estimate, *found.interval])
    assert list(written) == [*OLD, "mail_weight", "mail_overlap"]
    assert_allclose(written.mail_weight, found.weights, rtol=1e-5)
    assert written.mail_overlap.tolist() == found.overlap.tolist()


def test_effect_s_summary_and_report_give_the_assumption(run):
    summary = run("effect old.csv --treatment mailed --outcome kept --positive left --columns age --report out.html")
    for text in (" ".join(summary.split()), Path("out.html").read_text(encoding="utf-8")):
        assert "every confounder" in text
        assert "the share of kept = left" in text
        assert "mailed = yes" in text


def test_explain_gives_what_python_gives(run):
    data = run(
        "explain old.csv new.csv --values kept --positive left --exclude spent --groups shop --json --output out.csv"
    )
    found = explain_change(OLD, NEW, "kept", positive="left", exclude="spent", groups="shop")
    assert_allclose(data["remainder_interval"], found.remainder_interval)
    assert data["column_parts"] == pytest.approx(found.column_parts)
    assert_allclose(pd.read_csv("out.csv").weight, found.weights, rtol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("effect old.csv --treatment shop --outcome spent", "--treatment shop has 25 values"),
        ("effect old.csv --treatment maild --outcome spent", "Did you mean 'mailed'"),
        (f"{EFFECT} --treated maybe", "--treated names 'maybe'"),
        ("explain old.csv ages.csv --values spent", "'spent'"),
    ],
)
def test_bad_input_gets_a_message(run, arguments, message):
    assert message in run(arguments, status=2)
