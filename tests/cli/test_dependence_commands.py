import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ratiokit import independence_test, rank_features, reduce_dimension
from ratiokit._cli.main import main

A, B, NOISE = np.random.default_rng(0).normal(size=(3, 150)).round(3)
TABLE = pd.DataFrame({"a": A, "=<b>": B, "side": np.where(NOISE > 0, "l", "r"), "y": (A**2 + NOISE / 4).round(3)})
INPUTS = TABLE.drop(columns="y")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("t.csv", index=False)


@pytest.fixture
def run(capsys):
    def run_command(arguments):
        assert main([*arguments.split(), "--json", "--output", "out.csv"]) == 0
        return json.loads(capsys.readouterr().out), pd.read_csv("out.csv")

    return run_command


def test_independence_is_the_library_s_test(run):
    data, rows = run("independence t.csv --x A,side --y y --n-resamples 49 --random-state 3")
    assert data == independence_test(TABLE[["a", "side"]], TABLE.y, n_resamples=49, random_state=3).to_dict()
    assert rows.to_dict("records") == [
        pytest.approx({name: value for name, value in data.items() if name not in ("given", "diagnostics")})
    ]


def test_rank_writes_columns_best_first_and_as_text(run):
    data, rows = run("rank t.csv --response y --strategy joint")
    assert data == rank_features(INPUTS, TABLE.y, strategy="joint").to_dict()
    assert list(rows) == ["column", "score", "pvalue", "adjusted_pvalue"]
    assert rows.column.tolist() == ["a", "side", "'=<b>"]


def test_rank_takes_several_responses_and_leaves_columns_out(run):
    assert run("rank t.csv --response y,side --exclude =<b>")[0]["names"] == ["a"]


def test_reduce_adds_the_projection_to_the_rows_of_either_file(run):
    wanted = reduce_dimension(INPUTS, TABLE.y, n_components=1, solver="heuristic").transform(INPUTS)[:, 0]
    command = "reduce t.csv --response y --n-components 1 --solver heuristic"
    assert_allclose(run(command)[1].component_1, wanted, atol=1e-6)
    INPUTS[:3].to_csv("new.csv", index=False)
    assert_allclose(run(f"{command} --apply new.csv --prefix z")[1].z1, wanted[:3], atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("independence t.csv --x a,y --y y", "both name 'y'"),
        ("independence t.csv --x sied --y y", "Did you mean 'side'"),
        ("independence t.csv --x a", "--y"),
        ("rank t.csv --response z", "--response names 'z'"),
        ("rank t.csv --response y --columns y", "never an input"),
        ("reduce t.csv --response y --n-components 9", "from 1 to 4"),
        ("reduce t.csv --response y --apply t.csv", "--apply needs --output"),
        ("reduce t.csv --response y --output t.csv", "overwrite"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(arguments, message, capsys):
    assert main([*arguments.split(), "--report", "r.html"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("r.html").exists()
